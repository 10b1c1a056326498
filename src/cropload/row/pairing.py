"""Which fruit of one view is which fruit of the next.

Berries look alike, and those of one bunch shift by different amounts. But the picture moves up or down
in one way for all of them, and neighbours shift by about as much. So every pair that lies level gets
odds, from its looks and from how many likely pairs near it moved as it did, and the odds are refined.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints
from cropload.row.features import count_agreeing, likeness, mutual_best
from cropload.row.fitting import robust_fit

NEIGHBOURHOOD = 4.0  # fruit diameters, as are the next three
_WIDEST_MISS = 0.6
_BUNCH_DEPTH = 0.8
_OWN_DEPTH = 0.3
_SURE_LIKENESS = 0.8
_LEAST_CHANGES = np.array([[0.05], [0.04], [0.01]])  # of level, size and hue
_ROUNDS = 3
_CHOICES = 6
# What each kind of evidence adds to a pair's log odds; rounded from a regression on rendered rows.
_WEIGHTS = {
    "start": 3.0,
    "level": -0.5,
    "size": -0.35,
    "hue": -0.35,
    "unlike": -2.3,
    "depth by size": -0.5,
    "depth known": 1.2,
    "depth missed": -0.9,
    "was hidden": -0.5,
    "support": 1.0,
}
_LEAST_ODDS = -2.7  # low, since a pair with the wrong partner still says that the fruit is not new
_NO_SUPPORT = 0.15


@dataclass(frozen=True, eq=False)
class Spots:
    """N fruit in one view.

    Attributes:
        xy: (N, 2) from the view's centre.
        hue: (N, 2) colour without brightness.
        patch: (N, D) the surroundings.
        nearness: (N,) where earlier views have given it, and else NaN.
        lag: (N, 2) for fruit that this view hides, whose `xy` has gone on as if its nearness were 1:
            how much farther it has moved for each unit of nearness above that.
    """

    xy: Floats
    size: Floats
    hue: Floats
    patch: Floats
    lag: Floats
    nearness: Floats


@dataclass(frozen=True, eq=False)
class Pairing:
    """The indices of the same fruit in the `old` and `new` views, and how `likely` each pair is.

    Attributes:
        nearness: each pair's.
        rise: (N,) for every old fruit, how far down it would have moved if its nearness were 1.
        slope: (N,) how much farther down, for each pixel that it moved farther along.
    """

    old: Ints
    new: Ints
    likely: Floats
    nearness: Floats
    rise: Floats
    slope: Floats


def pair_fruit(old: Spots, new: Spots, shift: Floats, width: int, size: float) -> Pairing:
    """Pair the fruit of two views `width` pixels wide, in which the row's own fruit is `size` across.

    `shift` is (N, 2): how each old fruit would have moved at the row's depth, by the camera's track.
    """
    nobody = np.empty(0, int)
    if not len(old.xy) or not len(new.xy) or not shift[0, 0]:
        return Pairing(nobody, nobody, np.empty(0), np.empty(0), shift[:, 1], np.zeros(len(shift)))
    travel = float(shift[0, 0])
    spread = np.array([3 * max(abs(travel), 0.2 * width), 0.12 * width])
    alike = likeness(old.patch, new.patch, (old.xy + shift) / spread, new.xy / spread)
    i, j = mutual_best(alike, 0.4)
    slack = size * np.array([0.6, 0.3])
    agreeing = count_agreeing(old.xy[i], new.xy[j] - old.xy[i], NEIGHBOURHOOD * size, slack)
    sure = (agreeing >= 2) | (alike[i, j] > _SURE_LIKENESS)
    judge = _Judge(old, new, shift, alike, width, size)
    judge.learn(i[sure], j[sure])

    i, j = judge.candidates()
    first, second, closeness = _fellows(new.xy[j], judge.nearness(i, j) * travel, i, j, size)
    support: Floats = np.ones(len(i))
    for _ in range(_ROUNDS):
        likely = _beliefs(i, j, judge.odds(i, j, support))
        support = np.bincount(first, closeness * likely[second], len(i)).astype(float)
        judge.learn(i[likely > 0.5], j[likely > 0.5])
    odds = judge.odds(i, j, support)
    chosen = _best_pairs(i, j, odds)
    i, j, likely = i[chosen], j[chosen], _beliefs(i, j, odds)[chosen]

    return Pairing(i, j, likely, judge.nearness(i, j), judge.rise, judge.slope)


class _Judge:
    """Gives odds to pairs, after learning from sure ones how the views differ."""

    def __init__(
        self, old: Spots, new: Spots, shift: Floats, alike: Floats, width: int, size: float
    ) -> None:
        self._old, self._new, self._alike, self._width, self._size = old, new, alike, width, size
        self._travel, self._tracked_rise = float(shift[0, 0]), shift[:, 1]
        x, y = old.xy.T / width
        self._terms = np.column_stack([np.ones_like(x), x, y, x * y, x * x, y * y])
        self.rise, self.slope = self._tracked_rise, np.zeros_like(x)
        self._baseline = self._travel + old.lag[:, 0]
        self._expected = old.nearness.copy()
        self._usual_changes = 2 * _LEAST_CHANGES

    def learn(self, i: Ints, j: Ints) -> None:
        """Fit the views' epipolar lines, and find how much a fruit's measures change between them."""
        if not len(i):
            return
        nearness = self.nearness(i, j)
        dy = self._new.xy[j, 1] - self._old.xy[i, 1] - (nearness - 1) * self._old.lag[i, 1]
        deep = self._terms[:, [0, 2]] / self._width
        terms = np.column_stack([self._terms[i], deep[i] * (nearness - 1)[:, None] * self._travel])
        spread = self._width * np.array([0.02, 0.02, 0.03, 0.04, 0.01, 0.01, 0.06, 0.1])
        fit = robust_fit(terms, dy - self._tracked_rise[i], 0.12 * self._size, spread)
        self.rise, self.slope = self._tracked_rise + self._terms @ fit[:6], deep @ fit[6:]
        if len(i) >= 8:
            self._usual_changes = np.maximum(
                np.median(self._changes(i, j), 1, keepdims=True), _LEAST_CHANGES
            )
        known = np.isfinite(self._expected[i])
        if known.sum() >= 3:  # a turn of the camera moves all depths alike, and a slant skews them
            terms = self._terms[:, :3]
            misses = (nearness - self._expected[i])[known] * self._travel
            fit = robust_fit(terms[i[known]], misses, 0.2 * self._size, 2 * spread[:3])
            self._expected += terms @ fit / self._travel

    def nearness(self, i: Ints, j: Ints) -> Floats:
        """The nearness that these pairs would have."""
        beyond: Floats = self._new.xy[j, 0] - self._old.xy[i, 0] - self._travel
        return 1 + beyond / self._baseline[i]

    def _off_level(self, i: Ints, j: Ints) -> Floats:
        """By how many diameters these pairs miss their epipolar lines."""
        by_depth = (self.slope * self._travel + self._old.lag[:, 1])[i] * (self.nearness(i, j) - 1)
        miss: Floats = self._new.xy[j, 1] - (self._old.xy[:, 1] + self.rise)[i] - by_depth
        return np.abs(miss) / self._old.size[i]

    def candidates(self) -> tuple[Ints, Ints]:
        """Each new fruit's few best partners among those that lie level with it."""
        old, new = self._old, self._new
        i, j = _level_pairs(old.xy[:, 1] + self.rise, new.xy[:, 1], self._size)
        within = np.abs(self.nearness(i, j) - 1) < 0.9
        i, j = i[within], j[within]
        within = self._off_level(i, j) < _WIDEST_MISS
        i, j = i[within], j[within]
        order = np.lexsort((-self.odds(i, j, np.ones(len(i))), j))
        i, j = i[order], j[order]
        best = np.arange(len(j)) - np.searchsorted(j, j) < _CHOICES
        return i[best], j[best]

    def odds(self, i: Ints, j: Ints, support: Floats) -> Floats:
        """The log odds of these pairs, given how many likely neighbours moved as each did."""
        evidence = self.evidence(i, j, support)
        return np.asarray(sum(weight * evidence[name] for name, weight in _WEIGHTS.items()))

    def evidence(self, i: Ints, j: Ints, support: Floats) -> dict[str, Floats]:
        level, size, hue = np.minimum(self._changes(i, j) / self._usual_changes, 8)
        nearness, diameter = self.nearness(i, j), self._old.size[i]
        by_size = (nearness - diameter / self._size) / 0.25
        missed = np.abs((nearness - self._expected[i]) * self._travel) / (_OWN_DEPTH * diameter)
        return {
            "start": np.ones(len(i)),
            "level": level,
            "size": size,
            "hue": hue,
            "unlike": 1 - self._alike[i, j],
            "depth by size": np.minimum(by_size**2, 4),
            "depth known": np.isfinite(missed) * 1.0,
            "depth missed": np.nan_to_num(np.minimum(missed, 5)),
            "was hidden": (self._old.lag[i, 0] != 0) * 1.0,
            "support": np.log(support + _NO_SUPPORT),
        }

    def _changes(self, i: Ints, j: Ints) -> Floats:
        old, new = self._old, self._new
        hue = np.hypot(*(new.hue[j, axis] - old.hue[i, axis] for axis in (0, 1)))
        return np.abs([self._off_level(i, j), np.log(new.size[j] / old.size[i]), hue])


def nearby_median(xy: Floats, values: Floats, at: Floats, reach: float) -> Floats:
    """For each of (M, 2) places, the median value of the nearest few points within `reach`, or NaN."""
    _, nearest = KDTree(xy).query(at, 5, distance_upper_bound=reach)
    found = np.sort(np.append(values, np.nan)[nearest], axis=1)
    middle: Floats = found[np.arange(len(at)), np.isfinite(found).sum(axis=1) // 2]
    return middle


def _level_pairs(first: Floats, second: Floats, reach: float) -> tuple[Ints, Ints]:
    """The indices of all pairs whose values differ by less than `reach`."""
    order = np.argsort(second)
    low, high = np.searchsorted(second[order], [first - reach, first + reach])
    i = np.repeat(np.arange(len(first)), high - low)
    return i, order[np.arange(len(i)) + (high - np.cumsum(high - low))[i]]


def _fellows(xy: Floats, dx: Floats, i: Ints, j: Ints, size: float) -> tuple[Ints, Ints, Floats]:
    """Every two pairs of other fruit that lie near each other and moved alike, and how closely."""
    points = np.column_stack([xy / NEIGHBOURHOOD, dx / _BUNCH_DEPTH]) / size
    a, b = KDTree(points).query_pairs(1, output_type="ndarray").T
    distance = np.sqrt(sum((axis[a] - axis[b]) ** 2 for axis in np.ascontiguousarray(points.T)))
    closeness = (1 - distance) * ((i[a] != i[b]) & (j[a] != j[b]))
    return np.append(a, b), np.append(b, a), np.tile(closeness, 2)


def _beliefs(i: Ints, j: Ints, log_odds: Floats) -> Floats:
    """Each pair's probability, given that a fruit has one partner at most (loopy belief propagation)."""
    odds, free = np.exp(np.minimum(log_odds, 20)), np.ones(len(i))
    for _ in range(3):
        claim = odds / (1 + np.bincount(i, odds * free)[i] - odds * free)
        free = 1 / (1 + np.bincount(j, claim)[j] - claim)
    beliefs: Floats = claim / (1 + np.bincount(j, claim)[j])
    return beliefs


def _best_pairs(i: Ints, j: Ints, log_odds: Floats) -> Ints:
    """The indices of the pairs to keep: the best first, while neither of its fruit is taken."""
    order = np.flatnonzero(log_odds > _LEAST_ODDS)
    order = order[np.argsort(-log_odds[order])]
    chosen, taken_old, taken_new = [], set(), set()
    for pair, first, second in zip(order.tolist(), i[order].tolist(), j[order].tolist(), strict=True):
        if first not in taken_old and second not in taken_new:
            chosen.append(pair)
            taken_old.add(first)
            taken_new.add(second)
    return np.array(chosen, int)
