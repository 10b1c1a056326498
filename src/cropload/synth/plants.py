"""The parts of a vineyard that are not fruit: leaves, canes, old wood, tendrils, wires and posts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cropload.core.columns import Floats
from cropload.synth.camera import unit
from cropload.synth.shapes import LEAF, Shapes, join, leaves, linear, tubes

UP = np.array([0.0, -1.0, 0.0])
_LEAF_GREENS = linear([(40, 78, 48), (54, 104, 64), (72, 116, 44), (108, 150, 52), (128, 150, 62)])
_LEAF_BLOTCHES = linear([(150, 170, 60), (196, 184, 72), (150, 92, 48), (140, 50, 50), (120, 150, 120)])
_CANES = linear([(158, 100, 62), (124, 64, 48), (170, 138, 96), (124, 140, 66), (100, 76, 60)])
_BARKS = linear([(92, 78, 72), (132, 118, 110), (70, 56, 50), (128, 100, 76)])


def _between(rng: np.random.Generator, palette: Floats) -> Floats:
    blend: Floats = rng.dirichlet(np.full(len(palette), 0.35)) @ palette
    return blend


@dataclass(frozen=True, eq=False)
class Season:
    """The linear RGB colours and the leaf size that the vines of one vineyard share."""

    leaf: Floats
    blotch: Floats
    cane: Floats
    bark: Floats
    stem: Floats
    wear: float
    leaf_m: float


def draw_season(rng: np.random.Generator) -> Season:
    """A random look for leaves and wood."""
    leaf, blotch, cane, bark = (
        _between(rng, palette) for palette in (_LEAF_GREENS, _LEAF_BLOTCHES, _CANES, _BARKS)
    )
    stem = linear((132, 152, 62)) + rng.random() ** 3 * (cane - linear((132, 152, 62)))
    return Season(leaf, blotch, cane, bark, stem, 0.6 * rng.random() ** 2, rng.uniform(0.11, 0.18))


def wander(
    rng: np.random.Generator,
    starts: Floats,
    headings: ArrayLike,
    step_m: ArrayLike,
    steps: int,
    bend: float,
) -> Floats:
    """(N, steps + 1, 3) curves that leave `starts` along `headings` and turn by `bend` a step."""
    turns = rng.normal(0, bend, (len(starts), steps, 3)).cumsum(1)
    moves = unit(unit(headings).reshape(-1, 1, 3) + turns) * np.reshape(step_m, (-1, 1, 1))
    return np.concatenate([starts[:, None], starts[:, None] + moves.cumsum(1)], 1)


def foliage(
    rng: np.random.Generator,
    centres: Floats,
    season: Season,
    stalks: bool = True,
    towards: int = -1,
) -> Shapes:
    """A leaf at each of (N, 3) `centres`. Most hang tip down, and face up and `towards` +z or -z."""
    count = len(centres)
    facing = unit(rng.normal([0, -0.35, 0.9 * towards], [0.55, 0.4, 0.3], (count, 3)))
    tip = unit(np.cross(facing, np.cross(rng.normal([0, 1, 0], 0.7, (count, 3)), facing)))
    half_axis = tip * season.leaf_m / 2 * rng.uniform(0.45, 1.25, (count, 1))
    young, dead = rng.random((count, 1)) ** 4, rng.random((count, 1)) < 0.015 + 0.08 * season.wear
    colour = (season.leaf + young * (_LEAF_GREENS[3] - season.leaf)) * rng.lognormal(
        -0.1, 0.3, (count, 1)
    )
    blades = leaves(
        centres,
        half_axis,
        facing,
        colour=np.where(dead, 0.6 * season.cane, colour),
        tint=season.blotch,
        marks=np.minimum(season.wear * rng.uniform(0.3, 1.5, count) + rng.exponential(0.12, count), 1),
        curl=rng.normal(0, 0.4, (count, 2)) * (1 + 2 * dead),
        bloom=rng.uniform(0.03, 0.3) * rng.uniform(0.2, 1.5, count),
        gloss=rng.uniform(0.05, 0.45, count),
        glow=rng.uniform(0.15, 0.7, count) + 0.5 * young[:, 0],
        pattern=rng.random(count),
    )
    if not stalks:
        return blades
    curves = wander(rng, centres - 0.33 * half_axis, -tip - 0.8 * facing, 0.022, 4, 0.15)
    return join(
        blades,
        tubes(curves, 0.0014, colour=season.stem, tint=season.cane, marks=0.1, gloss=0.3, glow=0.2),
    )


def galls(rng: np.random.Generator, foliage: Shapes) -> Shapes:
    """The blisters that mites raise, on a third of the leaves among `foliage`."""
    blades = np.repeat(foliage[foliage["kind"] == LEAF][::3], 14)
    along, across = rng.uniform(-0.45, 0.45, (2, len(blades), 1))
    centres = blades["origin"] + along * blades["axis"] + across * blades["side"]
    radius = rng.uniform(0.0012, 0.004, along.shape)
    curves = wander(rng, centres, blades["axis"], radius, 1, 0.3)
    return tubes(curves, radius, colour=1.2 * blades["colour"], tint=blades["tint"], marks=0.3, glow=0.3)


def canes(
    rng: np.random.Generator, starts: Floats, headings: Floats, length_m: float, season: Season
) -> Shapes:
    """Shoots that zigzag from node to node, with a bud or a cut stub at each."""
    count, joints = len(starts), max(round(length_m / 0.085), 1)
    nodes = wander(rng, starts, headings, rng.uniform(0.065, 0.105, count), joints, 0.11)
    nodes += rng.normal(0, 0.003, nodes.shape)
    shares = np.array([0.0, 0.11, 0.5, 0.89])
    curves = (nodes[:, :-1, None] + np.diff(nodes, axis=1)[:, :, None] * shares[:, None]).reshape(
        count, 4 * joints, 3
    )
    girth = rng.uniform(0.0026, 0.0062, (count, 1))
    radius = girth * np.tile([1.35, 1.03, 0.97, 1.03], joints) * np.linspace(1.1, 0.75, 4 * joints)
    colour = season.cane * rng.lognormal(0, 0.25, (count, 1)) * rng.lognormal(0, 0.08, (count, 3))
    shoots = tubes(
        curves,
        radius,
        colour=colour,
        tint=0.3 * colour + 0.35 * _between(rng, _CANES),
        marks=rng.uniform(0.12, 0.4, count),
        gloss=0.35,
        bloom=0.08,
    )
    roots = nodes[:, :-1].reshape(-1, 3)
    buds = wander(
        rng, roots, rng.normal(size=roots.shape) + UP, rng.uniform(0.006, 0.016, len(roots)), 1, 0
    )
    knots = scraps(rng, buds[::2, 1], season.cane, 0.005)
    return join(
        shoots, knots, tubes(buds, np.array([0.003, 0.0013]), colour=0.6 * season.cane, marks=0.6)
    )


def tendrils(rng: np.random.Generator, starts: Floats, season: Season) -> Shapes:
    """Thin growth that starts straight and ends in coils."""
    count, progress = len(starts), np.linspace(0, 1, 36)[:, None]
    spines = wander(rng, starts, rng.normal(size=(count, 3)), rng.uniform(0.002, 0.005, count), 35, 0.12)
    turn = rng.uniform(8, 30, (count, 1, 1)) * progress**2
    first, second = unit(rng.normal(size=(2, count, 1, 3)))
    curves = spines + 0.008 * progress * (first * np.cos(turn) + second * np.sin(turn))
    colour = np.where(rng.random((count, 1)) < 0.5, season.stem, 0.6 * season.cane)
    return tubes(curves, np.linspace(0.0013, 0.0006, 36), colour=colour, marks=0.2, gloss=0.2)


def scraps(rng: np.random.Generator, centres: Floats, colour: Floats, size_m: float) -> Shapes:
    """Crumpled bits at (N, 3) `centres`: dried flowers, withered berries, or knots in old wood."""
    sizes = size_m * rng.uniform(0.3, 1.0, (len(centres), 1))
    curves = wander(rng, centres, rng.normal(size=centres.shape), sizes, 5, 1.5)
    radius = sizes * rng.uniform(0.15, 0.7, curves.shape[:2])
    return tubes(
        curves, radius, colour=colour * rng.lognormal(0, 0.4, sizes.shape), marks=0.9, gloss=0.1
    )


def old_wood(rng: np.random.Generator, curves: Floats, radius_m: ArrayLike, season: Season) -> Shapes:
    """Gnarled trunks and cordons along (N, K, 3) curves: twisted strands, with shreds of bark."""
    count, points = curves.shape[:2]
    radius = np.broadcast_to(radius_m, (count, points)) * rng.lognormal(0, 0.1, (count, points))
    surface = {"colour": season.bark, "tint": 0.45 * season.bark, "marks": 0.95, "gloss": 0.03}
    knots = rng.random((count, points)) < 0.3
    rinds = curves[knots] + unit(rng.normal(size=(knots.sum(), 3))) * radius[knots, None]
    parts = [tubes(curves, radius, **surface), scraps(rng, rinds, season.bark, 0.011)]
    for girth, stray in ((0.62, 0.55), (0.45, 0.7), (0.3, 0.85), (0.1, 1.1), (0.07, 1.15)):
        offsets = unit(rng.normal(size=(count, 1, 3)) + rng.normal(0, 0.4, curves.shape).cumsum(1))
        strand = curves + offsets * stray * radius[..., None]
        parts.append(
            tubes(
                strand,
                girth * radius * rng.uniform(0.7, 1.3, radius.shape),
                pattern=rng.random(count),
                **surface,
            )
        )
    return join(*parts)


def wires(starts: Floats, ends: Floats, radius_m: float = 0.0013, grey: float = 0.3) -> Shapes:
    """Straight wires or hoses between (N, 3) `starts` and `ends`."""
    pieces = int(np.linalg.norm(ends - starts, axis=1).max() / 0.1) + 2
    curves = np.linspace(starts, ends, pieces, axis=1)
    return tubes(
        curves, radius_m, colour=grey * np.array([0.9, 1.0, 1.15]), marks=0.15, gloss=0.8, bloom=0.2
    )


def posts(rng: np.random.Generator, feet: Floats, height_m: float) -> Shapes:
    """Posts of one kind (wood, concrete or steel) that stand on (N, 3) `feet`."""
    colour, radius, marks = (
        ((150, 132, 112), 0.04, 0.45),
        ((186, 184, 174), 0.042, 0.12),
        ((150, 158, 164), 0.024, 0.06),
    )[rng.integers(3)]
    heads = feet + height_m * (UP + rng.normal(0, 0.012, feet.shape))
    curves = np.linspace(feet, heads, 9, axis=1)
    return tubes(
        curves, radius, colour=linear(colour), tint=0.7 * linear(colour), marks=marks, gloss=0.1
    )
