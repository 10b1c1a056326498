"""The geometry of grape bunches: berries that push each other apart, on a branching stem."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cropload.core.columns import Floats, Ints
from cropload.synth.camera import unit
from cropload.synth.kernel import dot, kernel, plus, vector
from cropload.synth.shapes import Shapes, ellipsoids, join, tubes

DOWN = np.array([0.0, 1.0, 0.0])
_EVEN_STEPS = (0.7549, 0.5698)  # their multiples cover the unit square without clumps


@dataclass(frozen=True)
class Variety:
    """What the bunches of one vineyard share.

    Attributes:
        berry_mm: the typical berry's diameter, as that of the circle with its side view's area.
        aspect: berry length over width.
        packing: the share of a bunch's volume that is berries; 0.15 is loose and 0.6 is tight.
        size_spread: the berries' relative deviation in diameter.
        shot_share: the share of berries that stayed small ("hens and chicks").
        berries: the typical number in a bunch.
        slenderness: bunch length over width.
    """

    berry_mm: float = 14.0
    aspect: float = 1.05
    packing: float = 0.55
    size_spread: float = 0.07
    shot_share: float = 0.0
    berries: float = 90.0
    slenderness: float = 1.9

    @property
    def bunch_length_m(self) -> float:
        """The length of a typical bunch."""
        return float(_lengths(self, np.array(self.berries), self.slenderness, 0.6))


@dataclass(frozen=True, eq=False)
class Bunches:
    """(N, ...) berries, the (lobes, K, 3) curves of the main stems, and each berry's side branch."""

    centre: Floats
    half_axis: Floats
    radius: Floats
    bunch: Ints
    rachis: Floats
    branch: Ints
    branch_root: Floats

    def berries(self, **surface: Any) -> Shapes:
        """The berries, with the given surface properties."""
        return ellipsoids(self.centre, self.half_axis, self.radius, bunch=self.bunch, **surface)

    def stems(self, pedicels: bool, **surface: Any) -> Shapes:
        """The main stems and, with `pedicels`, the branches and stalks that lead to each berry."""
        scale = 0.0004 + 0.1 * float(self.radius.mean()) if len(self.radius) else 0.0
        main = tubes(self.rachis, scale * np.linspace(1.8, 0.6, self.rachis.shape[1]), **surface)
        if not pedicels:
            return main
        _, first, branch = np.unique(self.branch, return_index=True, return_inverse=True)
        base = self.centre - 0.95 * self.half_axis
        middle = (
            np.stack([np.bincount(branch, part) for part in base.T], 1) / np.bincount(branch)[:, None]
        )
        fork = 0.6 * middle + 0.4 * self.branch_root[first]
        stalks = np.stack([fork[branch], base - 0.45 * self.half_axis, base], 1)
        branches = tubes(np.stack([self.branch_root[first], fork], 1), scale, **surface)
        return join(main, branches, tubes(stalks, scale * np.array([0.6, 0.6, 1.3]), **surface))


def _lengths(
    variety: Variety, berries: Floats, slenderness: Floats | float, taper: Floats | float
) -> Floats:
    """The length of the tapering cone that holds so many berries."""
    volume = berries * np.pi / 6 * (variety.berry_mm / 1000) ** 3 / variety.packing
    lengths: Floats = np.cbrt(volume * 4 * slenderness**2 / (np.pi * (1 - taper + taper**2 / 3)))
    return lengths


@dataclass(frozen=True, eq=False)
class _Lobes:
    """Lumpy cones to fill with berries, a row each. A bunch is one main lobe and up to two wings."""

    bunch: Ints
    berries: Ints
    stalk: Floats
    start: Floats
    down: Floats
    sway: Floats
    length: Floats
    radius: Floats
    taper: Floats

    def stem_at(self, lobe: Ints, drop: Floats) -> Floats:
        """Points on the lobes' main stems, from `drop` 0 at the top to 1 at the tip."""
        heading = self.down[lobe] + self.sway[lobe] * drop[..., None]
        points: Floats = self.start[lobe] + (self.length[lobe] * drop)[..., None] * heading
        return points


def members(counts: Ints) -> tuple[Ints, Ints]:
    """For groups of the given sizes, each member's group and its rank in it.

    >>> [part.tolist() for part in members(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts)[group]


def grow_bunches(
    rng: np.random.Generator,
    tops: Floats,
    variety: Variety,
    sizes: Floats | float = 1.0,
    swell: Floats | float = 1.0,
) -> Bunches:
    """Hang a bunch from each of (B, 3) `tops`.

    Each has `sizes` times the variety's number of berries, at `swell` times their diameter.
    """
    lobes, berry_m = _draw_lobes(rng, tops, variety, sizes), variety.berry_mm / 1000
    lobe, rank = members(lobes.berries)
    count, bunch, down = len(lobe), lobes.bunch[lobe], lobes.down[lobe]
    drop, turn, reach = _fill_cones(rng, lobes, variety.packing)
    first = unit(np.cross(down, [0.1, 0.0, 1.0]))
    outward = np.cos(turn)[:, None] * first + np.sin(turn)[:, None] * np.cross(down, first)
    centre = lobes.stem_at(lobe, drop) + reach[:, None] * outward
    centre += rng.normal(0, 0.025 * berry_m / variety.packing, (count, 3))

    size = np.clip(rng.normal(1, variety.size_spread, count), 0.45, 1.6)
    size *= (swell * rng.normal(1, 0.04, len(tops)))[bunch]
    size *= np.where(rng.random(count) < variety.shot_share, rng.uniform(0.35, 0.7, count), 1)
    aspect = 1 + (variety.aspect - 1) * rng.uniform(0.7, 1.2, count) + rng.uniform(0, 0.04, count)
    radius = size * berry_m / 2 / np.sqrt(aspect)
    droop = 1.3 * drop[:, None] - 0.6 + 0.5 * variety.aspect
    axis = unit(outward + droop * down + rng.normal(0, 0.3, (count, 3)))

    # The berries of a tight bunch are drawn inwards, and press into each other as soft fruit does.
    tightness = float(np.clip((variety.packing - 0.38) / 0.22, 0, 1))
    inward = -0.07 * tightness * berry_m * (outward + 0.6 * (drop[:, None] - 0.5) * down)
    for pull in (1.0, 0.6, 0.0) if tightness else (0.0,):
        tree = cKDTree(centre, balanced_tree=False, compact_nodes=False)
        pairs = tree.query_pairs(
            (1.25 + 1.6 * variety.size_spread) * berry_m * variety.aspect**0.4, output_type="ndarray"
        )
        _settle(centre, axis, radius * (0.98 - 0.06 * tightness), aspect, pairs, pull * inward)

    every = np.arange(len(lobes.bunch))[:, None]
    rachis = lobes.stem_at(every, np.linspace(-0.1, 0.88, 7)[None])
    rachis[:, 0] = lobes.stalk
    # A side branch carries a third of the berries at one level.
    branch = (np.arange(count) - rank % 14) * 3 + (turn / (2 * np.pi) % 1 * 3).astype(int)
    roots = lobes.stem_at(lobe, np.maximum(drop - 0.14, -0.1))
    return Bunches(centre, axis * (radius * aspect)[:, None], radius, bunch, rachis, branch, roots)


def _draw_lobes(
    rng: np.random.Generator, tops: Floats, variety: Variety, sizes: Floats | float
) -> _Lobes:
    winged = [np.flatnonzero(rng.random(len(tops)) < chance) for chance in (0.55, 0.2)]
    bunch = np.concatenate([np.arange(len(tops)), *winged])
    count, wing = len(bunch), np.arange(len(bunch)) >= len(tops)
    share = np.where(wing, rng.uniform(0.1, 0.3, count), 0.85) * np.broadcast_to(sizes, len(tops))[bunch]
    berries, taper = np.maximum(variety.berries * share, 2), rng.uniform(0.35, 0.75, count)
    slenderness = np.where(wing, 1.3, variety.slenderness) * rng.lognormal(0, 0.15, count)
    length = _lengths(variety, berries, slenderness, taper)
    aside = unit(rng.normal(size=(count, 3)) * [1, 0, 0.7])
    lean = np.where(wing, rng.uniform(0.4, 1.8, count), rng.exponential(0.14, count))
    return _Lobes(
        bunch=bunch,
        berries=berries.astype(int),
        stalk=tops[bunch]
        - 0.01 * DOWN
        + ~wing[:, None] * rng.normal([0, -0.015, 0.005], 0.01, (count, 3)),
        start=tops[bunch] + (wing * 0.5 * length)[:, None] * aside,
        down=unit(DOWN + lean[:, None] * aside),
        sway=rng.normal(0, 0.08, (count, 3)),
        length=length,
        radius=length / slenderness / 2,
        taper=taper,
    )


def _fill_cones(
    rng: np.random.Generator, lobes: _Lobes, packing: float
) -> tuple[Floats, Floats, Floats]:
    """Each berry's drop down its lobe, turn about the stem and distance from it, spread evenly."""
    lobe, rank = members(lobes.berries)
    taper, phase = lobes.taper[lobe], rng.uniform(0, 100, len(lobes.bunch))[lobe]
    drop = (1 - np.cbrt(1 - (rank + 0.5) / lobes.berries[lobe] * (1 - (1 - taper) ** 3))) / taper
    turn = 2 * np.pi * (_EVEN_STEPS[0] * rank + phase + rng.normal(0, 0.04, len(lobe)))
    lumps = 1 + 0.25 * np.sin(turn + 9 * drop + phase) * np.sin(2 * turn - 7 * drop + 3 * phase)
    outline = lobes.radius[lobe] * (1 - taper * drop) * np.minimum(0.65 + 3 * drop, 1) * lumps
    return drop, turn, outline * ((_EVEN_STEPS[1] * rank + phase) % 1) ** (0.3 + 0.3 * packing)


@kernel
def _settle(
    centre: Floats, axis: Floats, radius: Floats, aspect: Floats, pairs: Ints, inward: Floats
) -> None:
    """Draw berries in by steps of `inward`, while those that overlap push each other apart."""
    for _ in range(6):
        for berry in range(len(centre)):
            for k in range(3):
                centre[berry, k] += inward[berry, k]
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            gap = plus(vector(centre[b]), vector(centre[a]), -1.0)
            squared = dot(gap, gap) + 1e-12
            if squared > (radius[a] * aspect[a] + radius[b] * aspect[b]) ** 2:
                continue
            touch = radius[a] * (1 + (aspect[a] - 1) * dot(gap, vector(axis[a])) ** 2 / squared)
            touch += radius[b] * (1 + (aspect[b] - 1) * dot(gap, vector(axis[b])) ** 2 / squared)
            push = 0.55 * max(touch / math.sqrt(squared) - 1, 0.0)
            for k in range(3):
                centre[a, k] -= push * gap[k]
                centre[b, k] += push * gap[k]
