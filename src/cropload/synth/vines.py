"""Still photos of grapes: on a trellis, in a hedge, or before a breeder's board."""

from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.synth import plants
from cropload.synth.backdrop import draw_landscape, landscape_view, picture_view, with_bokeh
from cropload.synth.bunches import Variety, grow_bunches
from cropload.synth.camera import Camera
from cropload.synth.faults import Faults, blurred, draw_faults
from cropload.synth.light import Light, draw_light
from cropload.synth.options import BerryColour, LightKind, Setting, Stage, check_seed
from cropload.synth.options import VineOptions as VineOptions
from cropload.synth.plants import UP, Season
from cropload.synth.raster import rasterise
from cropload.synth.render import Rendering, illuminate, render
from cropload.synth.shapes import Shapes, join, linear, panel
from cropload.synth.skins import COLOUR_SHARES, draw_skins

_Value = TypeVar("_Value")

_BERRY_MM = {"set": (3.0, 5.5), "pea": (6.5, 10.0), "full": (11.0, 18.0)}
_PACKING = {"set": (0.04, 0.14), "pea": (0.14, 0.45), "full": (0.2, 0.45)}
_BOARDS = (
    (235, 235, 232),
    (228, 228, 220),
    (170, 200, 228),
    (50, 90, 180),
    (28, 28, 30),
    (140, 140, 140),
)


@dataclass(frozen=True, eq=False)
class _Window:
    """The part of the fruit's plane that the camera sees."""

    middle: Floats
    width_m: float
    height_m: float

    def area(self, margin_m: float) -> float:
        return (self.width_m + 2 * margin_m) * (self.height_m + 2 * margin_m)

    def scatter(
        self, rng: np.random.Generator, per_m2: float, margin_m: float, near_m: float, far_m: float
    ) -> Floats:
        """Random (N, 3) points over the window and its margin, between two depths."""
        x, y = self.width_m / 2 + margin_m, self.height_m / 2 + margin_m
        return self.middle + rng.uniform(
            [-x, -y, near_m], [x, y, far_m], (rng.poisson(per_m2 * self.area(margin_m)), 3)
        )


def _given(value: _Value | None, drawn: _Value) -> _Value:
    return drawn if value is None else value


def _pick(rng: np.random.Generator, shares: dict[_Value, float]) -> _Value:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def render_vines(
    seed: int, options: VineOptions | None = None, background: Pixels | None = None
) -> Rendering:
    """Draw one photo of grapes with its exact truth. `background` is an RGB picture to put behind them.

    >>> photo = render_vines(1, VineOptions(width=160, height=120, berry_px=16))
    >>> photo.pixels.shape, len(photo.labels.fruit) == int(photo.instances.max())
    ((120, 160, 3), True)
    """
    check_seed(seed)
    options = options or VineOptions()
    # Separate streams, so that a change of colour or light moves nothing in the scene.
    choices, fruit, growth, colours, lights, behind, lens = np.random.default_rng(seed).spawn(7)
    berry_px = _given(options.berry_px, float(np.exp(choices.uniform(np.log(12), np.log(60)))))
    board = 0.04 if berry_px < 25 else 0.15 if berry_px < 60 else 0.3
    settings: dict[Setting, float] = {
        "trellis": 0.65 * (1 - board),
        "hedge": 0.35 * (1 - board),
        "board": board,
    }
    stages: dict[Stage, float] = {"set": 0.04, "pea": 0.09, "full": 0.87}
    kinds: dict[LightKind, float] = {"shade": 0.52, "sun": 0.38, "lamp": 0.1}
    setting, stage = (
        _given(options.setting, _pick(choices, settings)),
        _given(options.stage, _pick(choices, stages)),
    )
    drawn = _pick(choices, COLOUR_SHARES)
    colour = _given(options.colour, drawn if stage == "full" else "green")
    variety, season = _draw_variety(choices, stage, options), plants.draw_season(growth)

    px_per_m = berry_px * 1000 / variety.berry_mm
    window = _Window(np.zeros(3), options.width / px_per_m, options.height / px_per_m)
    window = replace(window, middle=UP * (choices.uniform(0.7, 1.1) + 0.4 * window.height_m))
    usual_m = choices.uniform(0.6, 1.6) * min((25 / berry_px) ** 0.4, 1)
    distance_m = _given(
        options.distance_m, max(usual_m, 0.8 * max(window.width_m, window.height_m), 0.3)
    )
    turn, dip = choices.normal([0, 0.16], [0.18, 0.17]) * (0.4 if setting == "board" else 1)
    position = window.middle - distance_m * np.array(
        [np.sin(turn) * np.cos(dip), np.sin(dip), np.cos(turn) * np.cos(dip)]
    )
    position[1] = min(position[1], -0.2)
    camera = Camera(options.width, options.height, px_per_m * distance_m).aimed(
        position, window.middle, choices.normal(0, 0.05)
    )
    light = draw_light(lights, _given(options.light, _pick(choices, kinds)), distance_m)

    share = _given(options.fruit_share, choices.uniform(0.28, 0.55) * (1 if stage == "full" else 1.7))
    tops = _hang(fruit, window, variety, share, setting)
    bunches = grow_bunches(fruit, tops, variety, fruit.lognormal(-0.05, 0.4, len(tops)))
    pedicels = berry_px > (8 if variety.packing < 0.4 else 45)
    stem = season.stem * (0.95 - variety.packing)
    stems = bunches.stems(pedicels, colour=stem, tint=0.4 * (stem + season.cane), marks=0.35, glow=0.2)
    withered = bunches.centre + 1.2 * bunches.half_axis
    withered = withered[fruit.random(len(withered)) < 0.06 * fruit.random() ** 3]
    stems = join(stems, plants.scraps(fruit, withered, 0.5 * season.cane, 0.00025 * variety.berry_mm))
    leafiness = _given(
        options.leafiness, choices.random() ** 1.5 * (0.7 if setting == "hedge" else 0.35)
    )
    rest = (
        _board(growth, window, variety)
        if setting == "board"
        else _vine(growth, window, season, leafiness, setting)
    )
    shapes = join(bunches.berries(**draw_skins(colours, colour, bunches.bunch)), stems, rest)

    faults = draw_faults(lens, berry_px) if options.faults else Faults()
    blur_px = max(berry_px * 0.3 * behind.random() ** 2.2, 1.1 * faults.defocus_px) * options.faults
    if background is None:
        backdrop = _far_vineyard(behind, camera, light, season, blur_px, colour if share else None)
    else:
        backdrop = blurred(picture_view(behind, background, camera), 0.1 + 0.3 * blur_px)
    return render(shapes, camera, light, distance_m, backdrop, faults)


def _draw_variety(rng: np.random.Generator, stage: Stage, options: VineOptions) -> Variety:
    table, tight = rng.random() < 0.17, rng.random() < 0.72
    aspect = 1 + (1.2 * rng.random() ** 1.6 if table else 0.14 * rng.random())
    loose_packing, tight_packing = rng.uniform(*_PACKING[stage]), rng.uniform(0.5, 0.68)
    return Variety(
        berry_mm=_given(options.berry_mm, rng.uniform(*_BERRY_MM[stage]) * (1.35 if table else 1)),
        aspect=_given(options.aspect, aspect),
        packing=_given(options.packing, tight_packing if tight and stage == "full" else loose_packing),
        size_spread=rng.uniform(0.04, 0.11) * (1 if stage == "full" else 1.6),
        shot_share=rng.uniform(0.1, 0.45) if rng.random() < 0.12 else rng.uniform(0, 0.025),
        berries=rng.uniform(55, 160) * (0.7 if table else 1),
        slenderness=rng.uniform(1.15, 2.1),
    )


def _hang(
    rng: np.random.Generator, window: _Window, variety: Variety, share: float, setting: Setting
) -> Floats:
    """(B, 3) tops of bunches that cover about `share` of the window, and sometimes touch."""
    length = variety.bunch_length_m
    width = length / variety.slenderness
    # The first bunch is always in view, so that a close-up never misses.
    slack = np.array([max(window.width_m, width), max(window.height_m, 0.8 * length), 0]) * (
        0.12 if setting == "board" else 0.35
    )
    centres = [window.middle + rng.uniform(-1, 1, 3) * slack]
    if setting != "board":
        per_m2 = -np.log(1 - 0.9 * share) / (0.8 * length * width)
        spots = window.scatter(rng, 4 * per_m2, 0.4 * length, -0.03, 0.12)
        wanted, spots = len(spots) / 4, np.vstack([centres, spots])
        taken = np.zeros(len(spots), bool)
        for index, spot in enumerate(spots):
            gaps = (spots[taken] - spot) / [0.85 * width, 0.9 * length, 1.2 * width]
            taken[index] = not (np.einsum("ij,ij->i", gaps, gaps) < 1).any()
            if taken.sum() >= wanted:
                break
        centres = list(spots[taken])
    return np.array(centres)[: None if share else 0] + np.array([0, -0.45 * length, 0.3 * width])


def _board(rng: np.random.Generator, window: _Window, variety: Variety) -> Shapes:
    behind_m = 0.75 * variety.bunch_length_m / variety.slenderness + rng.uniform(0.02, 0.07)
    half_m = max(
        0.8 * variety.bunch_length_m, rng.uniform(0.4, 1.1) * max(window.width_m, window.height_m)
    )
    colour, turn = linear(_BOARDS[rng.integers(len(_BOARDS))]), rng.normal(0, 0.12)
    down, across = half_m * np.array([[np.sin(turn), np.cos(turn), 0], [np.cos(turn), -np.sin(turn), 0]])
    return panel(
        window.middle + np.array([0, 0, behind_m]),
        down,
        across,
        colour=colour,
        tint=0.85 * colour,
        marks=rng.uniform(0, 0.6),
        gloss=0.05,
    )


def _vine(
    rng: np.random.Generator, window: _Window, season: Season, leafiness: float, setting: Setting
) -> Shapes:
    """Wood, wires and leaves around the fruit."""
    hedge, layer = setting == "hedge", 1 / (0.3 * season.leaf_m**2)
    # In a close-up one leaf would hide everything.
    front = window.scatter(rng, leafiness * layer * min(window.height_m / 0.2, 1), 0.1, -0.13, 0.02)
    back = window.scatter(
        rng, layer * (rng.uniform(1.0, 2.6) if hedge else 1.1 * rng.random() ** 2), 0.1, 0.06, 0.4
    )
    above = window.scatter(rng, 1.5 * layer, 0.25, -0.12, 0.25)
    above = above[above[:, 1] < window.middle[1] - window.height_m * rng.uniform(0.25, 0.7) - 0.04]
    parts = [
        plants.foliage(rng, np.vstack([front, back]), season),
        plants.foliage(rng, above, season, stalks=False),
    ]

    starts = window.scatter(rng, rng.uniform(12, 40), 0.2, -0.05, 0.18) - 0.25 * UP
    parts.append(
        plants.canes(
            rng,
            starts,
            UP + rng.normal(0, 1, starts.shape) * [0.9 if hedge else 0.33, 0.1, 0.1],
            0.6,
            season,
        )
    )
    parts.append(
        plants.tendrils(rng, window.scatter(rng, rng.uniform(0, 30), 0.05, -0.05, 0.12), season)
    )

    half_width, bottom = (
        window.width_m * 0.7 + 0.15,
        window.middle - UP * window.height_m * rng.uniform(0.1, 0.6),
    )
    left = bottom + np.array([-half_width, 0, rng.uniform(0.04, 0.12)])
    if rng.random() < 0.75:
        cordon = np.linspace(
            left, left + np.array([2 * half_width, rng.normal(0, 0.05), 0]), int(half_width / 0.018)
        )
        cordon += rng.normal(0, 0.004, cordon.shape).cumsum(0) * [0, 1, 0.4]
        girth, spurs = rng.uniform(0.01, 0.028), cordon[rng.random(len(cordon)) < 0.22]
        parts.append(plants.old_wood(rng, cordon[None], girth, season))
        parts.append(
            plants.old_wood(
                rng,
                plants.wander(rng, spurs, UP, 0.017, 4, 0.45),
                girth * np.linspace(0.9, 0.5, 5),
                season,
            )
        )
        trunks = cordon[rng.random(len(cordon)) < 0.03]
        parts.append(
            plants.old_wood(rng, plants.wander(rng, trunks, -UP, 0.04, 24, 0.07), 1.2 * girth, season)
        )
    for start in window.scatter(rng, 2 / window.area(0.1), 0.1, -0.04, 0.25):
        hose, span = rng.random() < 0.2, np.array([[2 * half_width, rng.normal(0, 0.02), 0]])
        parts.append(
            plants.wires(
                start - span,
                start + span,
                0.008 if hose else 0.0013,
                0.015 if hose else rng.uniform(0.08, 0.5),
            )
        )
    feet = window.scatter(rng, 0.35 * (window.width_m + 0.1) / window.area(0.05), 0.05, 0.08, 0.2) * [
        1,
        0,
        1,
    ]
    return join(*parts, plants.posts(rng, feet, 1.2 - window.middle[1]))


def _far_vineyard(
    rng: np.random.Generator,
    camera: Camera,
    light: Light,
    season: Season,
    blur_px: float,
    colour: BerryColour | None,
) -> Floats:
    """The ground and the next row, out of focus, as (H, W, 3) linear light."""
    factor = 1 / max(1.2 * blur_px, 1.25)
    small, daylight = camera.resized(factor), light.open_air
    view = landscape_view(draw_landscape(rng), small, daylight)
    if rng.random() < 0.7:
        reach_m = (rng.uniform(1.8, 4.0) - camera.position_m[2]) / camera.rotation[2, 2]
        seen_m = reach_m / camera.focal_px
        window = _Window(
            camera.position_m + reach_m * camera.rotation[2],
            1.3 * camera.width * seen_m,
            1.2 * camera.height * seen_m,
        )
        centres = window.scatter(rng, rng.uniform(120, 380), 0.15, -0.25, 0.25)
        skirt_m = rng.uniform(0.1, 0.9)
        centres = centres[np.abs(-centres[:, 1] - skirt_m - 0.7) < rng.normal(0.7, 0.1, len(centres))]
        feet = window.scatter(rng, (window.width_m + 0.2) / window.area(0.1), 0.1, 0, 0.1) * [1, 0, 1]
        span = np.array([window.width_m, 0, 0])
        strung = window.middle * [1, 0, 1] + UP * np.array([[0.35], [skirt_m]])
        shapes = join(
            plants.foliage(rng, centres, season, stalks=False),
            plants.old_wood(rng, plants.wander(rng, feet, UP, 0.09, 12, 0.08), 0.022, season),
            plants.wires(strung - span, strung + span, 0.007, rng.uniform(0.01, 0.2)),
            plants.posts(rng, feet[::3] + np.array([0.4, 0, 0]), 2.0),
        )
        # Far bunches are unlabelled, so they are drawn only where blur melts their berries together.
        if colour and blur_px * seen_m > 0.005:
            tops = window.scatter(rng, 8 * window.width_m / window.area(0), 0, -0.3, 0)
            tops[:, 1] = -skirt_m - rng.uniform(0, 0.25, len(tops))
            far = grow_bunches(rng, tops, Variety(berries=70))
            shapes = join(shapes, far.berries(**draw_skins(rng, colour, far.bunch)))
        soft = replace(
            light,
            sky=daylight * rng.uniform(0.6, 1.5),
            ground=0.3 * daylight,
            key=np.zeros(3),
            hollow=0.9,
        )
        view = illuminate(shapes, rasterise(shapes, small), small, soft, reach_m, view)
    if blur_px > 2 and rng.random() < 0.25:
        view, blur_px = with_bokeh(rng, view, 2.2 * blur_px * factor), 0.4 * blur_px
    view = blurred(view, 0.3 + 0.8 * blur_px * factor)
    return np.asarray(cv2.resize(view, (camera.width, camera.height)), np.float32)
