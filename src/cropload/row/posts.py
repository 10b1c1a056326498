"""From the bars of single views to the posts: placed by triangulation, known by their spacing."""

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
_POST_WIDTH_M = (0.025, 0.2)
_FAINTEST_POSTS = 0.045
_WIDEST_PLANT = 2.5  # frame widths
_STOUTER = 1.1
# In the search for a chain, the clearest posts score 1.
_ENTRY_COST = 0.25
_LEAST_WORTH = 0.8
_MISS_COST = 0.15
_UNEVEN_COST = 0.05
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


@dataclass(frozen=True)
class Expected:
    """What is known of the posts' spacing: in metres, and as a `period` in pixels.

    The period `is_sure` if it comes from a scale, and not merely from the row's stated length.
    """

    spacing_m: float | None = None
    period: float | None = None
    is_sure: bool = False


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
    places: Floats, doubts: Floats, uprights: Uprights, width: int, expected: Expected
) -> tuple[Ints, Ints]:
    """The indices of the uprights that are posts, and each post's number, which skips missed ones.

    Posts are the evenly spaced series that takes in the most of what looks like a post.

    Args:
        places: (N,) rising places along the row, in pixels.
        doubts: (N,) running total of the length that was guessed over lost stretches.
    """
    best, best_worth = (np.empty(0, int), np.empty(0, int)), _LEAST_WORTH
    score = _post_scores(uprights, round(np.ptp(places) / (8 * width))) if len(places) > 1 else None
    if score is None:
        return best
    periods = _PERIODS * width
    if expected.period and expected.is_sure:
        periods = expected.period * np.geomspace(1 / _SCALE_DOUBT, _SCALE_DOUBT, 13)
    for chain, numbers, worth in _best_chains(places, doubts, score, periods, _UNEVENNESS):
        if len(chain) < 2:
            continue
        first, last = places[chain[[0, -1]]]
        panel = (last - first) / numbers[-1]
        worth -= _MISS_COST * ((first - places[0]) // panel + (places[-1] - last) // panel)
        if expected.period and 1 / _SCALE_DOUBT < panel / expected.period < _SCALE_DOUBT:
            worth += 1.5 * _MISS_COST  # enough for one missed post, but not for a film of half the row
        elif np.diff(numbers).min() > 1:
            continue
        elif panel < _WIDEST_PLANT * width:
            chain, numbers = _stoutest(chain, numbers, uprights.score[chain])
        girth = np.median(uprights.width[chain]) * numbers[-1] / np.ptp(places[chain])
        sensible = (
            not expected.spacing_m or _POST_WIDTH_M[0] < girth * expected.spacing_m < _POST_WIDTH_M[1]
        )
        if worth > best_worth and sensible:
            best, best_worth = (chain, numbers), worth
    if len(best[0]) < 5:
        return best
    # Where the posts prove very even, a trunk beside a hidden one is no longer near enough.
    panels = np.diff(places[best[0]]) / np.diff(best[1])
    usual = np.median(panels)
    unevenness = float(np.clip(1.5 * np.median(np.abs(panels / usual - 1)), 0.01, _UNEVENNESS))
    return _best_chains(places, doubts, score, np.array([usual]), unevenness)[0][:2]


def _post_scores(uprights: Uprights, surely_posts: int) -> Floats | None:
    """Scores on which the clearest uprights have 1, or None if even those are too faint for posts."""
    clearest = uprights[np.argsort(-uprights.score)[: max(3, surely_posts)]]
    middle = len(clearest) // 2
    level = float(clearest.score[middle : middle + 2].mean())
    # A row's posts are of one kind, and stand in one line.
    unlike = (np.log(uprights.width / np.median(clearest.width)) / 0.7) ** 2
    unlike += (np.log(uprights.nearness / np.median(clearest.nearness)) / 0.35) ** 2
    score: Floats = np.minimum(uprights.score / level * np.exp(-unlike / 2), 1.5)
    return score if level >= _FAINTEST_POSTS else None


def _best_chains(
    places: Floats, doubts: Floats, score: Floats, periods: Floats, unevenness: float
) -> list[tuple[Ints, Ints, float]]:
    """The best series at each period, and its worth, by dynamic programming over its last member."""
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
        chains.append((chain, np.append(0, np.cumsum(panels)), float(totals.max())))
    return chains


def _stoutest(chain: Ints, numbers: Ints, score: Floats) -> tuple[Ints, Ints]:
    """Keep every n-th member, where those far outshine the rest, which are then trunks or stakes."""
    best, contrast = (chain, numbers), _STOUTER
    for step in range(2, 13):
        for first in range(step):
            member = numbers % step == first
            if member.sum() >= 3 and (~member).sum() >= 4:
                # Groups that mix the two kinds score nothing by this.
                ratio = np.quantile(score[member], 0.25) / np.quantile(score[~member], 0.9)
                ratio -= 1 / member.sum()  # a few may stand out by chance
                if ratio > contrast:
                    best, contrast = (
                        (chain[member], (numbers[member] - numbers[member][0]) // step),
                        ratio,
                    )
    return best
