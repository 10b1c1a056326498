"""Which fruit of one view is which fruit of the next.

Berries look alike, and those of one bunch shift by different amounts. But each can only have moved along
its ray, and neighbours shift by about as much. So every pair that lies level gets odds, from its looks
and from how many likely pairs near it moved as it did, and the odds are refined.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints
from cropload.row.features import count_agreeing, likeness, mutual_best
from cropload.row.parallax import Move, along_rays, share_at

NEIGHBOURHOOD = 4.0  # fruit diameters, as are the next five
_WIDEST_MISS = 0.7
_FELLOW_SHIFT = (0.8, 0.3)  # how differently neighbours move, along and down
_WHOLE_ERROR = 0.025  # of the centre of a fruit that shows whole
_HIDDEN_ERROR = 0.12  # what hiding adds to that at most
_UNKNOWN_ERROR = 0.08  # where the detector does not say how much shows
_USUALLY_SHOWN = 0.7
_SWAY = 0.015  # frame widths by which a depth may move down against another, until pairs show it
_SURE_LIKENESS = 0.8
_LEAST_CHANGES = np.array([[0.7], [0.04], [0.01]])  # of level, size and hue
_CROWDED = 10  # level partners for each fruit
_ROUNDS = 3
_CHOICES = 6
# What each kind of evidence adds to a pair's log odds; rounded from a regression on rendered rows.
_WEIGHTS = {
    "start": 0.3,
    "shown": 7.0,
    "level": -0.35,
    "size": -0.35,
    "hue": -0.6,
    "unlike": -2.6,
    "large": 3.0,
    "depth by size": -0.8,
    "depth known": 1.4,
    "depth missed": -1.7,
    "guess missed": -0.3,
    "hidden": -0.6,
    "room": 1.5,
}
_SUPPORT_WEIGHT = 1.5
_NO_SUPPORT = 0.15
_ALONE = 2.0  # the support of fruit that has no neighbour to ask, and none to be taken for
_LEAST_LIKELY = 0.17  # low, since a pair with the wrong partner still says that the fruit is not new


@dataclass(frozen=True, eq=False)
class Spots:
    """N fruit, as they were last seen.

    Attributes:
        ray: (N, 2, 3) in the latest view.
        ranged: (N,) how likely it is, by an earlier pair, that the fruit is at the ray's first point.
        hidden: (N,) views since it was seen.
        shown: (N,) the share of it that showed, or NaN.
        hue: (N, 2) colour without brightness.
        patch: (N, D) the surroundings.
    """

    ray: Floats
    ranged: Floats
    hidden: Ints
    size: Floats
    shown: Floats
    hue: Floats
    patch: Floats


@dataclass(frozen=True, eq=False)
class Pairing:
    """The indices of the same fruit in the `old` and `new` views, and how `likely` each pair is."""

    old: Ints
    new: Ints
    likely: Floats
    nearness: Floats
    move: Move


def pair_fruit(old: Spots, new: Spots, move: Move, size: float) -> Pairing:
    """Pair the fruit of two views, in which the row's own fruit is `size` pixels across."""
    nobody = np.empty(0, int)
    if not len(old.ray) or not len(new.ray) or not move.travel:
        return Pairing(nobody, nobody, np.empty(0), np.empty(0), move)
    judge = _Judge(old, new, move, size)
    i, j = judge.lookalikes()
    # Those are mostly of the nearest fruit, so they do not yet show how far down deeper fruit moved.
    for sway in (_SWAY, 0):
        judge.learn(i, j, sway)
        i, j = judge.candidates()
        likely = judge.beliefs(i, j)
        chosen = _best_pairs(i, j, likely)
        pairs = i[chosen], j[chosen], likely[chosen]
        i, j = i[likely > 0.5], j[likely > 0.5]
    return Pairing(*pairs, judge.met(*pairs[:2])[:, 2], judge.move)


class _Judge:
    """Says how likely pairs are, after learning from sure ones how the views differ."""

    def __init__(self, old: Spots, new: Spots, move: Move, size: float) -> None:
        self.move, self._rays = move, move(old.ray)
        self._old, self._new, self._size, self._xy = old, new, size, new.ray[:, 0, :2]
        spread = np.array([3 * max(abs(move.travel), 0.2 * move.width), 0.12 * move.width])
        self._alike = likeness(old.patch, new.patch, self._rays[:, 0, :2] / spread, self._xy / spread)
        self._errors = [
            np.nan_to_num(_WHOLE_ERROR + _HIDDEN_ERROR * (1 - spots.shown) ** 2, nan=_UNKNOWN_ERROR)
            for spots in (old, new)
        ]
        others = (
            KDTree(self._xy).query_ball_point(self._xy, NEIGHBOURHOOD * size, return_length=True) - 1
        )
        self._least_support = _NO_SUPPORT + _ALONE * 0.5**others
        self._usual_changes = 2 * _LEAST_CHANGES
        self._usual_nearness, self._sway, self._unfitted, self._room = 1.0, 0.0, 0.0, 0.0

    def lookalikes(self) -> tuple[Ints, Ints]:
        """The pairs that their looks alone make sure, or their looks and their neighbours'."""
        i, j = mutual_best(self._alike, 0.4)
        before, slack = self._old.ray[i, 0, :2], self._size * np.array([0.6, 0.3])
        agreeing = count_agreeing(before, self._xy[j] - before, NEIGHBOURHOOD * self._size, slack)
        sure = (agreeing >= 2) | (self._alike[i, j] > _SURE_LIKENESS)
        return i[sure], j[sure]

    def learn(self, i: Ints, j: Ints, sway: float) -> None:
        """Fit the move between the views, and find how much a fruit's measures change."""
        self._sway, self._unfitted = sway, _SWAY / (1 + len(i))
        if not len(i):
            return
        rays, (x, y), noise = self._old.ray[i], self._xy[j].T, 2 * self._error(i, j)
        if (ranged := self._old.ranged[i] > 0).sum() >= 3:
            self.move = self.move.fit_depths(rays[ranged, 0], x[ranged], 2 * noise[ranged])
        self.move = self.move.fit_rise(along_rays(rays, share_at(self.move(rays), 0, x)), y, noise)
        self._rays = self.move(self._old.ray)
        met = self.met(i, j)
        self._usual_nearness = float(np.median(met[:, 2]))
        if len(i) >= 8:
            usual = np.median(self._changes(i, j, met), 1, keepdims=True)
            self._usual_changes = np.maximum(usual, _LEAST_CHANGES)

    def met(self, i: Ints, j: Ints) -> Floats:
        """(N, 3) the points of the old fruit's rays that lie straight above or below the new fruit."""
        rays = self._rays[i]
        return along_rays(rays, share_at(rays, 0, self._xy[j, 0]))

    def candidates(self) -> tuple[Ints, Ints]:
        """Each new fruit's few best partners among those that lie level with it."""
        reach = 1.3 * self._size + 2 * self._unfitted * self.move.width
        i, j = _level_pairs(self._rays[:, 0, 1], self._xy[:, 1], reach)
        met = self.met(i, j)
        widest = _WIDEST_MISS * self._old.size[i] + 2 * self._slack(met)
        within = (np.abs(met[:, 2] - 1) < 0.9) & (np.abs(met[:, 1] - self._xy[j, 1]) < widest)
        i, j = i[within], j[within]
        self._room = max(np.log(_CROWDED * len(self._xy) / max(len(i), len(self._xy))), 0)
        order = np.lexsort((-self._odds(i, j, met[within]), j))
        i, j = i[order], j[order]
        best = np.arange(len(j)) - np.searchsorted(j, j) < _CHOICES
        return i[best], j[best]

    def beliefs(self, i: Ints, j: Ints) -> Floats:
        """How likely these pairs are, by their own odds and by the likely pairs that moved alike."""
        met = self.met(i, j)
        shift = np.column_stack([met[:, 2] * self.move.travel, met[:, 1] - self._xy[j, 1]])
        first, second, closeness = _fellows(self._xy[j] / self._size, shift / self._size, i, j)
        odds, least = self._odds(i, j, met), self._least_support[j]
        likely = _beliefs(i, j, odds + _SUPPORT_WEIGHT * np.log(1 + least))
        for _ in range(_ROUNDS - 1):
            support = np.bincount(first, closeness * likely[second], len(i))
            likely = _beliefs(i, j, odds + _SUPPORT_WEIGHT * np.log(support + least))
        return likely

    def _odds(self, i: Ints, j: Ints, met: Floats) -> Floats:
        old = self._old
        level, size, hue = np.minimum(self._changes(i, j, met) / self._usual_changes, 8)
        shown = np.nan_to_num(np.minimum(old.shown[i], self._new.shown[j]), nan=_USUALLY_SHOWN)
        large, ranged = old.size[i] / self._size, old.ranged[i]
        error = 4 * np.hypot(self._error(i, j), self._unfitted * self.move.width)
        missed = np.log1p(np.abs(self._rays[i, 0, 0] - self._xy[j, 0]) / error)
        evidence = {
            "start": 1,
            "shown": shown,
            "level": level,
            "size": size * shown,  # the looks of a half-hidden fruit say little
            "hue": hue * shown,
            "unlike": (1 - self._alike[i, j]) * shown,
            "large": np.log(large),
            "depth by size": np.minimum(((met[:, 2] - large) / 0.25) ** 2, 4),
            "depth known": ranged,
            "depth missed": missed * ranged,
            "guess missed": np.minimum(missed, 3.5) * (ranged == 0),
            "hidden": old.hidden[i],
            "room": self._room,  # where few lie level with each other, few do so by chance
        }
        return np.asarray(sum(weight * evidence[name] for name, weight in _WEIGHTS.items()))

    def _error(self, i: Ints, j: Ints) -> Floats:
        """By how many pixels the two centres of one fruit may differ."""
        error: Floats = np.hypot(self._errors[0][i], self._errors[1][j]) * self._size
        return error

    def _slack(self, met: Floats) -> Floats:
        """By how many pixels the fitted move may still miss these points' heights."""
        slack: Floats = self._sway * np.abs(met[:, 2] - self._usual_nearness) + self._unfitted
        return slack * self.move.width

    def _changes(self, i: Ints, j: Ints, met: Floats) -> Floats:
        old, new = self._old, self._new
        level = (met[:, 1] - self._xy[j, 1]) / np.hypot(self._error(i, j), self._slack(met))
        hue = np.hypot(*(new.hue[j, axis] - old.hue[i, axis] for axis in (0, 1)))
        return np.abs([level, np.log(new.size[j] / old.size[i]), hue])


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


def _fellows(xy: Floats, shift: Floats, i: Ints, j: Ints) -> tuple[Ints, Ints, Floats]:
    """Every two pairs of other fruit that lie near each other and moved alike, and how closely."""
    points = np.column_stack([xy / NEIGHBOURHOOD, shift / _FELLOW_SHIFT])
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


def _best_pairs(i: Ints, j: Ints, likely: Floats) -> Ints:
    """The indices of the pairs to keep: the best first, while neither of its fruit is taken."""
    order = np.flatnonzero(likely > _LEAST_LIKELY)
    order = order[np.argsort(-likely[order])]
    chosen, taken_old, taken_new = [], set(), set()
    for pair, first, second in zip(order.tolist(), i[order].tolist(), j[order].tolist(), strict=True):
        if first not in taken_old and second not in taken_new:
            chosen.append(pair)
            taken_old.add(first)
            taken_new.add(second)
    return np.array(chosen, int)
