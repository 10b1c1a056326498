"""Which fruit of one view is which fruit of the next.

Berries look alike, and those of one bunch shift by different amounts. So the sure pairs are found
first, by their surroundings. They tell how the picture moved up or down, which is the same at every
depth, and how far each bunch moved along. The rest are paired by that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints
from cropload.row.features import likeness, moves_with_neighbours, mutual_best
from cropload.row.fitting import robust_fit

# Lengths are in fruit diameters.
NEIGHBOURHOOD = 4.0
_GUIDES = 4
_ACROSS = 0.16
_ALONG = 0.35
_WIDEST_MISS = 0.6
_UNLIKENESS = 0.5
_SIZE_CHANGE = 0.25
_UNGUIDED_COST = 5.0
_HIGHEST_COST = 13.0
_SURE_LIKENESS = 0.8


@dataclass(frozen=True, eq=False)
class Spots:
    """N fruit in one view: (N, 2) places from its centre, diameters, and patches of the surroundings."""

    xy: Floats
    size: Floats
    patches: Floats


@dataclass(frozen=True, eq=False)
class Pairing:
    """The indices of the same fruit in the `old` and `new` views.

    `shift` is (N, 2), for every old fruit: as measured, or else as its neighbours moved. Its first
    column is NaN for a fruit that has no paired neighbours.
    """

    old: Ints
    new: Ints
    shift: Floats


def pair_fruit(old: Spots, new: Spots, shift: Floats, nearness: Floats, width: int) -> Pairing:
    """Pair the fruit of two views `width` pixels wide.

    Args:
        shift: (N, 2) how each old fruit would have moved at the row's depth, by the camera's track.
        nearness: (N,) each old fruit's nearness where earlier views have given it, and else NaN.
    """
    unguided = np.column_stack([np.full(len(shift), np.nan), shift[:, 1]])
    if not len(old.xy) or not len(new.xy):
        return Pairing(np.empty(0, int), np.empty(0, int), unguided)
    travel = float(np.median(shift[:, 0]))
    spread = np.array([3 * max(abs(travel), 0.2 * width), 0.12 * width])
    alike = likeness(old.patches, new.patches, (old.xy + shift) / spread, new.xy / spread)
    i, j = mutual_best(alike, 0.4)
    moved = new.xy[j] - old.xy[i]
    size = float(np.median(old.size))
    slack = size * np.array([0.6, 0.3])
    sure = moves_with_neighbours(old.xy[i], moved, NEIGHBOURHOOD * size, slack, 2)
    sure |= alike[i, j] > _SURE_LIKENESS
    rise = _Rise(old.xy / width, shift, i[sure], moved[sure], size, width)
    sure &= np.abs(moved[:, 1] - rise.of(i, moved[:, 0])) < 0.4 * old.size[i]
    guides = nearby_values(old.xy[i[sure]], moved[sure, 0], old.xy, NEIGHBOURHOOD * size, _GUIDES)
    guides = np.column_stack([guides, nearness * shift[:, 0]])

    everyone = np.arange(len(shift))
    i, j = _level_pairs(old.xy[:, 1] + rise.of(everyone, shift[:, 0]), new.xy[:, 1], 1.2 * size)
    dx = new.xy[j, 0] - old.xy[i, 0]
    within = np.abs(dx - 1.1 * travel) < abs(travel) + size
    i, j, dx = i[within], j[within], dx[within]
    across = (new.xy[j, 1] - old.xy[i, 1] - rise.of(i, dx)) / old.size[i]
    within = np.abs(across) < _WIDEST_MISS
    i, j, dx, across = i[within], j[within], dx[within], across[within]
    along = np.fmin.reduce(np.abs(dx[:, None] - guides[i]), axis=1) / old.size[i]
    cost = (
        (across / _ACROSS) ** 2
        + np.fmin(
            (along / _ALONG) ** 2, _UNGUIDED_COST + ((dx - travel) / (abs(travel) + size) * 3) ** 2
        )
        + ((1 - alike[i, j]) / _UNLIKENESS) ** 2
        + (np.log(new.size[j] / old.size[i]) / _SIZE_CHANGE) ** 2
    )
    i, j = _cheapest_pairs(i, j, cost)

    moved = new.xy[j] - old.xy[i]
    dx = nearby_median(old.xy[i], moved[:, 0], old.xy, NEIGHBOURHOOD * size)
    result = np.column_stack([dx, rise.of(everyone, np.where(np.isnan(dx), shift[:, 0], dx))])
    result[i] = moved
    return Pairing(i, j, result)


class _Rise:
    """How far down a fruit moves, by its place and its shift along: the two views' epipolar lines."""

    def __init__(
        self, xy: Floats, shift: Floats, i: Ints, moved: Floats, size: float, width: int
    ) -> None:
        x, y = xy.T
        self._base = shift[:, 1].copy()
        self._slope = np.zeros(len(xy))
        self._travel = shift[:, 0]
        if len(i):
            flat = np.column_stack([np.ones_like(x), x, y, x * y, x * x, y * y])
            deep = np.column_stack([np.ones_like(x), y]) / width
            terms = np.column_stack([flat[i], deep[i] * (moved[:, :1] - shift[i, :1])])
            spread = width * np.array([0.02, 0.02, 0.03, 0.04, 0.01, 0.01, 0.06, 0.1])
            fit = robust_fit(terms, moved[:, 1] - shift[i, 1], 0.12 * size, spread)
            self._base += flat @ fit[:6]
            self._slope = deep @ fit[6:]

    def of(self, fruit: Ints, dx: Floats) -> Floats:
        rise: Floats = self._base[fruit] + self._slope[fruit] * (dx - self._travel[fruit])
        return rise


def nearby_values(xy: Floats, values: Floats, at: Floats, reach: float, count: int) -> Floats:
    """For each of (M, 2) places, the values of the `count` nearest points within `reach`, or NaN."""
    _, nearest = KDTree(xy).query(at, count, distance_upper_bound=reach)
    found: Floats = np.append(values, np.nan)[nearest]
    return found


def nearby_median(xy: Floats, values: Floats, at: Floats, reach: float) -> Floats:
    """For each of (M, 2) places, the median value of the nearest few points within `reach`, or NaN."""
    found = np.sort(nearby_values(xy, values, at, reach, 5), axis=1)
    middle: Floats = found[np.arange(len(at)), np.isfinite(found).sum(axis=1) // 2]
    return middle


def _level_pairs(first: Floats, second: Floats, reach: float) -> tuple[Ints, Ints]:
    """The indices of all pairs whose values differ by less than `reach`."""
    order = np.argsort(second)
    low, high = np.searchsorted(second[order], [first - reach, first + reach])
    i = np.repeat(np.arange(len(first)), high - low)
    return i, order[np.arange(len(i)) + (high - np.cumsum(high - low))[i]]


def _cheapest_pairs(i: Ints, j: Ints, cost: Floats) -> tuple[Ints, Ints]:
    """Take pairs, cheapest first, in which neither fruit is taken yet."""
    order = np.flatnonzero(cost < _HIGHEST_COST)
    order = order[np.argsort(cost[order])]
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for first, second in zip(i[order].tolist(), j[order].tolist(), strict=True):
        if first not in pairs and second not in taken:
            pairs[first] = second
            taken.add(second)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)
