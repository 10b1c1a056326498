"""A row of vines with known fruit. It runs along x from 0, and side `a` faces -z."""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Columns, Floats, Ints, column
from cropload.synth import plants
from cropload.synth.bunches import Bunches, Variety, grow_bunches, members
from cropload.synth.options import RowOptions, check_seed
from cropload.synth.plants import UP, Season
from cropload.synth.shapes import Shapes, join, take
from cropload.synth.skins import draw_skins

FRUIT_HEIGHT_M = 1.0
BERRY_G_PER_CM3 = 1.08
_CORDON_M, _TOP_M = 0.82, 1.9
_WEAK_SHARE, _WEAK_VIGOUR = 0.04, 0.4
_ROW_SPREAD, _BERRY_SPREAD, _LEAF_SPREAD = 0.08, 0.035, 0.55
# Each wall of the canopy: where its cordon lies across the row, and how far its shoots lean out.
_WALLS = {"vertical": ((0.0, 0.0),), "split-v": ((-0.22, -0.25), (0.22, 0.25))}


@dataclass(frozen=True, eq=False)
class TrueFruit(Columns):
    """Every berry of a row; its row number is its id. `across_m` is negative on side `a`."""

    along_m: Floats = column()
    height_m: Floats = column()
    across_m: Floats = column()
    diameter_mm: Floats = column()
    weight_g: Floats = column()
    plant: Ints = column(dtype=np.int32)
    bunch: Ints = column(dtype=np.int32)


@dataclass(frozen=True, eq=False)
class TruePlants(Columns):
    """Every place for a vine, numbered from 1. A gap has no bunches."""

    plant: Ints = column(dtype=np.int32)
    bunches: Ints = column(dtype=np.int32)
    berries: Ints = column(dtype=np.int32)
    weight_kg: Floats = column(dtype=np.float64)


@dataclass(frozen=True, eq=False)
class VineRow:
    """A row and its truth. `shapes` are sorted by `shape_along_m`; `fruit_id` is -1 where not fruit."""

    seed: int
    number: int
    options: RowOptions
    fruit: TrueFruit
    plants: TruePlants
    posts_m: Floats
    shapes: Shapes
    shape_along_m: Floats
    fruit_id: Ints

    @property
    def length_m(self) -> float:
        """From the first post to the last."""
        return float(self.posts_m[-1])

    @property
    def wall_m(self) -> float:
        """From the row's middle line to the fruit that faces an alley."""
        return _WALLS[self.options.trellis][-1][0] + 0.05


def grow_row(seed: int, options: RowOptions | None = None, number: int = 1) -> VineRow:
    """Grow row `number` of the block `seed`. The rows of a block share their variety and look.

    >>> row = grow_row(0, RowOptions(plants=2, bunches=3))
    >>> row.posts_m.tolist(), int(row.plants.berries.sum()) == len(row.fruit)
    ([0.0, 2.4], True)
    """
    check_seed(seed)
    options, block = options or RowOptions(), np.random.default_rng([seed, 0])
    crop, growth = np.random.default_rng([seed, 1, number]).spawn(2)
    variety = Variety(
        options.berry_mm,
        block.uniform(1.0, 1.1),
        block.uniform(0.5, 0.62),
        berries=block.uniform(75, 100),
        slenderness=1.6,
    )
    season, posts_kind, skins = plants.draw_season(block), *block.spawn(2)

    vigour = _draw_vigour(crop, options)
    owner, bunches = _bear(crop, options, variety, vigour)
    places = np.append(np.arange(0, options.plants, options.plants_per_post), options.plants)
    posts_m = places * options.plant_spacing_m
    shapes = join(
        bunches.berries(**draw_skins(skins, options.colour, bunches.bunch)),
        bunches.stems(False, colour=0.5 * season.stem, marks=0.3),
        plants.posts(posts_kind, np.outer(posts_m, [1, 0, 0]), _TOP_M + 0.1),
        *(_wall(growth, options, season, vigour, *wall) for wall in _WALLS[options.trellis]),
        _trunks(growth, options, season, vigour),
    )

    length_mm, width_mm = 2000 * np.linalg.norm(bunches.half_axis, axis=1), 2000 * bunches.radius
    weight_g, plant = BERRY_G_PER_CM3 * np.pi / 6000 * length_mm * width_mm**2, owner[bunches.bunch]
    x, y, z = bunches.centre.T
    fruit = TrueFruit(x, -y, z, np.sqrt(length_mm * width_mm), weight_g, plant + 1, bunches.bunch)
    totals = TruePlants(
        np.arange(1, options.plants + 1),
        np.bincount(owner, minlength=options.plants),
        np.bincount(plant, minlength=options.plants),
        np.bincount(plant, weight_g, options.plants) / 1000,
    )
    along_m = shapes["origin"][:, 0]
    order = np.argsort(along_m, kind="stable")
    fruit_id = np.where(order < len(fruit), order, -1)
    return VineRow(
        seed, number, options, fruit, totals, posts_m, take(shapes, order), along_m[order], fruit_id
    )


def _draw_vigour(rng: np.random.Generator, options: RowOptions) -> Floats:
    """Each vine's crop against a typical one's: neighbours are alike, some are weak, and gaps are 0."""
    count, weak_share = options.plants, _WEAK_SHARE * min(options.yield_cv / 0.35, 1)
    # What gaps, weak vines, rows, berry sizes and bunch sizes add to the variance is left out here.
    others = (
        options.missing_share
        + weak_share * (1 - _WEAK_VIGOUR) ** 2
        + _ROW_SPREAD**2
        + (3 * _BERRY_SPREAD) ** 2
    )
    spread = np.sqrt(max(np.log1p(options.yield_cv**2) - others - 0.1 / max(options.bunches, 1), 0))
    soil = np.convolve(rng.normal(size=count + 4), np.full(5, 5**-0.5), "valid")
    vigour = np.exp(
        spread * (0.6 * soil + 0.8 * rng.normal(size=count)) - spread**2 / 2 + rng.normal(0, _ROW_SPREAD)
    )
    vigour *= np.where(rng.random(count) < weak_share, _WEAK_VIGOUR, 1)
    return np.where(rng.random(count) < options.missing_share, 0, vigour)


def _bear(
    rng: np.random.Generator, options: RowOptions, variety: Variety, vigour: Floats
) -> tuple[Ints, Bunches]:
    """The bunches, and each one's vine counted from 0. Strong vines have more and larger bunches."""
    counts = np.round(options.bunches * vigour**0.7).astype(int)
    owner, rank = members(counts)
    total = len(owner)
    margin = 0.07 / options.plant_spacing_m
    place = margin + (1 - 2 * margin) * (rank + rng.random(total)) / counts[owner]
    across = (-1) ** (rank + owner) * (_WALLS[options.trellis][-1][0] + 0.04) + rng.normal(
        0, 0.035, total
    )
    tops = np.stack(
        [(owner + place) * options.plant_spacing_m, -_CORDON_M - rng.uniform(0.1, 0.4, total), across], 1
    )
    sizes = vigour[owner] ** 0.3 * rng.lognormal(-0.045, 0.3, total)
    return owner, grow_bunches(
        rng, tops, variety, sizes, rng.normal(1, _BERRY_SPREAD, options.plants)[owner]
    )


def _wall(
    rng: np.random.Generator,
    options: RowOptions,
    season: Season,
    vigour: Floats,
    across_m: float,
    lean: float,
) -> Shapes:
    """One wall of the canopy: cordons, shoots, leaves and wires."""
    spacing, living = options.plant_spacing_m, np.flatnonzero(vigour)

    def scatter(
        per_m: Floats | float, low_m: float, high_m: float, out_m: float, spread_m: float
    ) -> Floats:
        owner = np.repeat(living, rng.poisson(per_m * spacing * np.minimum(vigour[living] + 0.3, 1)))
        height = rng.uniform(low_m, high_m, len(owner))
        across = across_m + lean * (height - _CORDON_M) + rng.normal(out_m, spread_m, len(owner))
        return np.stack([(owner + rng.random(len(owner))) * spacing, -height, across], 1)

    layer, zone_m = 1 / (0.3 * season.leaf_m**2), 0.55
    shelter = options.leafiness * rng.lognormal(-(_LEAF_SPREAD**2) / 2, _LEAF_SPREAD, len(living))
    parts = []
    for side in (-1, 1):
        inner = side * across_m < 0
        before = scatter(
            layer * zone_m * shelter * (0.3 if inner else 1),
            _CORDON_M - 0.07,
            _CORDON_M - 0.07 + zone_m,
            0.14 * side,
            0.025,
        )
        above = scatter(0.9 * layer, _CORDON_M + 0.42, _TOP_M, 0.08 * side, 0.05)
        parts += [plants.foliage(rng, np.vstack([before, above]), season, stalks=False, towards=side)]
    parts.append(
        plants.foliage(rng, scatter(0.15 * layer, _CORDON_M + 0.1, _CORDON_M + 0.45, 0, 0.01), season)
    )
    feet = scatter(9, _CORDON_M, _CORDON_M + 0.02, 0, 0.01)
    parts.append(
        plants.canes(rng, feet, rng.normal([0, -1, lean], [0.15, 0, 0.04], feet.shape), 0.7, season)
    )

    spans = (living[:, None] + np.linspace(0.06, 0.94, int(spacing / 0.06))) * spacing
    cordons = rng.normal([0, -_CORDON_M, across_m], [0, 0.006, 0.004], (*spans.shape, 3)) + spans[
        ..., None
    ] * [1, 0, 0]
    rises = np.array([0.0, 0.35, 0.7])
    starts = np.stack([0 * rises, -_CORDON_M - rises, across_m + lean * rises], 1)
    wires = plants.wires(starts, starts + np.array([options.plants * spacing, 0, 0]))
    return join(*parts, plants.old_wood(rng, cordons, 0.013, season), wires)


def _trunks(rng: np.random.Generator, options: RowOptions, season: Season, vigour: Floats) -> Shapes:
    """A crooked trunk in the middle of each vine's place, with an arm to each wall."""
    feet = np.outer((np.flatnonzero(vigour) + 0.5) * options.plant_spacing_m, [1, 0, 0])
    rise = np.linspace(0, 1, 12)[:, None]
    stems = (
        feet[:, None]
        + _CORDON_M * rise * UP
        + rng.normal(0, 0.012, (len(feet), 12, 3)).cumsum(1) * [1, 0, 0.3]
    )
    arms = [
        stems + np.maximum(rise - 0.7, 0) / 0.3 * [0, 0, across_m]
        for across_m, _ in _WALLS[options.trellis]
    ]
    return plants.old_wood(rng, np.concatenate(arms), 0.021, season)
