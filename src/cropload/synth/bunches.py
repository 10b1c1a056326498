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
    # A bunch is one main lobe and up to two wings, each a lumpy cone filled with berries.
    winged = np.concatenate([np.flatnonzero(rng.random(len(tops)) < chance) for chance in (0.55, 0.2)])
    bunch = np.concatenate([np.arange(len(tops)), winged])
    lobes, wing = len(bunch), np.arange(len(bunch)) >= len(tops)
    share = np.where(wing, rng.uniform(0.1, 0.3, lobes), 0.85)
    counts = np.maximum(variety.berries * np.broadcast_to(sizes, len(tops))[bunch] * share, 2).astype(
        int
    )
    taper, slenderness = (
        rng.uniform(0.35, 0.75, lobes),
        np.where(wing, 1.3, variety.slenderness) * rng.lognormal(0, 0.15, lobes),
    )
    length = _lengths(variety, counts.astype(float), slenderness, taper)
    outward = unit(rng.normal(size=(lobes, 3)) * [1, 0, 0.7])
    down = unit(
        DOWN
        + outward * np.where(wing, rng.uniform(0.4, 1.8, lobes), rng.exponential(0.14, lobes))[:, None]
    )
    start = tops[bunch] + (wing * 0.5 * length)[:, None] * outward
    sway = rng.normal(0, 0.08, (lobes, 3))

    def stem_at(lobe: Ints, drop: Floats) -> Floats:
        point: Floats = start[lobe] + (length[lobe] * drop)[..., None] * (
            down[lobe] + sway[lobe] * drop[..., None]
        )
        return point

    lobe = np.repeat(np.arange(lobes), counts)
    total, rank = len(lobe), np.arange(len(lobe)) - np.repeat(counts.cumsum() - counts, counts)
    narrowing, phase = taper[lobe], rng.uniform(0, 100, lobes)[lobe]
    drop = (1 - np.cbrt(1 - (rank + 0.5) / counts[lobe] * (1 - (1 - narrowing) ** 3))) / narrowing
    turn = 2 * np.pi * (0.7549 * rank + phase + rng.normal(0, 0.04, total))
    lumps = 1 + 0.25 * np.sin(turn + 9 * drop + phase) * np.sin(2 * turn - 7 * drop + 3 * phase)
    reach = ((0.5698 * rank + phase) % 1) ** (0.3 + 0.3 * variety.packing) * lumps
    reach *= (length / slenderness / 2)[lobe] * (1 - narrowing * drop) * np.minimum(0.65 + 3 * drop, 1)
    first = unit(np.cross(down, [0.1, 0.0, 1.0]))
    radial = np.cos(turn)[:, None] * first[lobe] + np.sin(turn)[:, None] * np.cross(down, first)[lobe]
    centre = stem_at(lobe, drop) + reach[:, None] * radial
    centre += rng.normal(0, 0.025 * variety.berry_mm / 1000 / variety.packing, (total, 3))

    size = (
        np.clip(rng.normal(1, variety.size_spread, total), 0.55, 1.4)
        * (swell * rng.normal(1, 0.04, len(tops)))[bunch[lobe]]
    )
    size *= np.where(rng.random(total) < variety.shot_share, rng.uniform(0.35, 0.7, total), 1)
    aspect = 1 + (variety.aspect - 1) * rng.uniform(0.7, 1.2, total) + rng.uniform(0, 0.04, total)
    radius = size * variety.berry_mm / 2000 / np.sqrt(aspect)
    axis = unit(
        radial
        + (1.3 * drop[:, None] - 0.6 + 0.5 * variety.aspect) * down[lobe]
        + rng.normal(0, 0.3, (total, 3))
    )
    pairs = cKDTree(centre, balanced_tree=False).query_pairs(
        1.7 * variety.berry_mm / 1000 * variety.aspect**0.4, output_type="ndarray"
    )
    tightness = float(np.clip((variety.packing - 0.38) / 0.22, 0, 1))
    inward = (
        -0.07 * tightness * variety.berry_mm / 1000 * (radial + 0.6 * (drop[:, None] - 0.5) * down[lobe])
    )
    _settle(centre, axis, radius * (0.98 - 0.06 * tightness), aspect, pairs, inward)

    rachis = stem_at(np.arange(lobes)[:, None], np.tile(np.linspace(-0.1, 0.88, 7), (lobes, 1)))
    rachis[:, 0] = (
        tops[bunch] - 0.01 * DOWN + ~wing[:, None] * rng.normal([0, -0.015, 0.005], 0.01, (lobes, 3))
    )
    level = rank // 14
    branch = (lobe * 1000 + level) * 3 + (turn / (2 * np.pi) % 1 * 3).astype(int)
    return Bunches(
        centre,
        axis * (radius * aspect)[:, None],
        radius,
        bunch[lobe],
        rachis,
        branch,
        stem_at(lobe, np.maximum(drop - 0.14, -0.1)),
    )


@kernel
def _settle(
    centre: Floats, axis: Floats, radius: Floats, aspect: Floats, pairs: Ints, inward: Floats
) -> None:
    """Draw berries in by steps of `inward`, while those that overlap push each other apart."""
    for step in range(16):
        for berry in range(len(centre) if step < 13 else 0):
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
