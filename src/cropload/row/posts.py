"""From the bars seen in single views to the row's posts: placed by triangulation, known by their spacing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Columns, Floats, Ints, column
from cropload.row.bars import Bars

_NEARNESSES = np.arange(0.15, 1.6, 0.05)
_FARTHEST = 0.42
_VIEWS_AROUND = 4
_SAME_BAR = 0.035  # frame widths
_PERIODS = np.geomspace(0.7, 30, 96)  # frame widths
_SCALE_DOUBT = 1.25
_POST_WIDTH_M = (0.02, 0.2)
_FAINTEST_POSTS = 0.07
# In the search for a chain, the clearest posts score 1.
_ENTRY_COST = 0.2
_MISS_COST = 0.1
_UNEVEN_COST = 0.03
_UNEVENNESS = 0.05
_MOST_PANELS = 5
_LOOK_BACK = 80


@dataclass(frozen=True, eq=False)
class Uprights(Columns):
    """Bars that stand in the row. `view` shows each nearest its middle, at `x` pixels from it."""

    view: Ints = column(dtype=np.intp)
    x: Floats = column(dtype=np.float64)
    nearness: Floats = column(dtype=np.float64)
    width: Floats = column()
    score: Floats = column()


def triangulate(cameras: Floats, bars: Sequence[Bars], width: int) -> Uprights:
    """Join the bars that are one thing seen from several `cameras`, and leave out those of far rows."""
    seen = Bars.concatenate(bars)
    view = np.repeat(np.arange(len(bars)), [len(found) for found in bars])
    free = np.ones(len(seen), bool)
    rows = []
    for seed in np.argsort(-seen.score):
        if not free[seed]:
            continue
        free[seed] = False
        others = np.arange(
            *np.searchsorted(view, view[seed] + np.array([-_VIEWS_AROUND, _VIEWS_AROUND + 1]))
        )
        others = others[free[others] & (view[others] != view[seed])]
        travel = cameras[view[seed]] - cameras[view[others]]
        misses = (seen.x[others] - seen.x[seed] - _NEARNESSES[:, None] * travel) / (_SAME_BAR * width)
        support = np.maximum(1 - misses**2, 0) * seen.score[others]
        joined = others[support[support.sum(axis=1).argmax()] > 0]
        if not len(joined):
            continue
        free[joined] = False
        group = np.append(seed, joined)
        slope, _ = np.polyfit(cameras[view[group]] - cameras[view[seed]], seen.x[group], 1)
        central = group[np.abs(seen.x[group]).argmin()]
        score = (seen.score[seed] + seen.score[joined].max()) / 2
        if -slope > _FARTHEST:
            rows.append((view[central], seen.x[central], -slope, seen.width[seed], score))
    return Uprights(*np.array(rows).reshape(-1, 5).T)


def find_chain(
    places: Floats,
    doubts: Floats,
    uprights: Uprights,
    width: int,
    spacing_m: float | None,
    period: float | None,
) -> tuple[Ints, Ints]:
    """The indices of the uprights that are posts, and each post's number, which skips missed ones.

    Posts are the evenly spaced series that most outshines whatever stands between its members.

    Args:
        places: (N,) rising places along the row, in pixels.
        doubts: (N,) running total of the length that was guessed over lost stretches.
        period: the posts' spacing in pixels, if another source of scale gives it roughly.
    """
    none = np.empty(0, int), np.empty(0, int)
    if len(places) < 2:
        return none
    clearest = np.sort(uprights.score)[::-1][: max(2, round(np.ptp(places) / (12 * width)))]
    if clearest.mean() < _FAINTEST_POSTS:
        return none
    score = np.minimum(uprights.score / clearest.mean(), 1.2)
    periods = period * np.geomspace(1 / _SCALE_DOUBT, _SCALE_DOUBT, 13) if period else _PERIODS * width
    best, best_contrast = none, 0.0
    for chain, numbers in _best_chains(places, doubts, score, periods, _UNEVENNESS):
        if len(chain) < 2 or np.diff(numbers).min() > (2 if period else 1):
            continue
        if spacing_m:
            post_m = np.median(uprights.width[chain]) * spacing_m * numbers[-1] / np.ptp(places[chain])
            if not _POST_WIDTH_M[0] < post_m < _POST_WIDTH_M[1]:
                continue
        contrast = _contrast(places, score, chain, numbers)
        if contrast > best_contrast:
            best, best_contrast = (chain, numbers), contrast
    if len(best[0]) < 5:
        return best
    # Where the posts prove very even, a trunk beside a hidden one is no longer near enough.
    panels = np.diff(places[best[0]]) / np.diff(best[1])
    usual = np.median(panels)
    unevenness = float(np.clip(np.median(np.abs(panels / usual - 1)), 0.01, _UNEVENNESS))
    return _best_chains(places, doubts, score, np.array([usual]), unevenness)[0]


def _best_chains(
    places: Floats, doubts: Floats, score: Floats, periods: Floats, unevenness: float
) -> list[tuple[Ints, Ints]]:
    """The best series at each period, by dynamic programming over its last member."""
    total = np.tile(score - _ENTRY_COST, (len(periods), 1)).astype(float)
    previous = np.full(total.shape, -1)
    each, period = np.arange(len(periods)), periods[:, None]
    for last in range(1, len(places)):
        first = max(last - _LOOK_BACK, 0)
        gap, doubt = places[last] - places[first:last], doubts[last] - doubts[first:last]
        panels = np.maximum(np.rint(gap / period), 1)
        uneven = (gap - panels * period) ** 2 / (panels * (unevenness * period) ** 2 + doubt**2)
        missed = np.maximum(panels - 1 - doubt // period, 0)
        before = total[:, first:last] - _UNEVEN_COST * uneven - _MISS_COST * missed
        before[(missed >= _MOST_PANELS) | (gap < period / 2)] = -np.inf
        choice = before.argmax(axis=1)
        gain = before[each, choice]
        total[:, last] += np.maximum(gain, 0)
        previous[:, last] = np.where(gain > 0, first + choice, -1)
    chains = []
    for totals, links, step in zip(total, previous, periods, strict=True):
        members = [int(totals.argmax())]
        while links[members[-1]] >= 0:
            members.append(links[members[-1]])
        chain = np.array(members[::-1])
        panels = np.maximum(np.rint(np.diff(places[chain]) / step), 1).astype(int)
        chains.append((chain, np.append(0, np.cumsum(panels))))
    return chains


def _contrast(places: Floats, score: Floats, chain: Ints, numbers: Ints) -> float:
    """How much more the series shows, per post that the row should have, than its best rival per panel."""
    period = np.ptp(places[chain]) / numbers[-1]
    panel = np.floor((places - places[chain[0]]) / period).astype(int)
    rivals = np.zeros(np.ptp(panel) + 1)
    np.maximum.at(rivals, np.delete(panel - panel.min(), chain), np.delete(score, chain) ** 2)
    expected = max(numbers[-1] + 1, np.ptp(places) // period)
    return float(((score[chain] ** 2).sum() - rivals.sum()) / expected * (1 - 1 / len(chain)))
