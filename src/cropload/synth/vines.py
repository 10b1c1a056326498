"""Still photos of grapes: on a trellis, in a hedge, or before a breeder's board."""

from typing import TypeVar

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.synth import plants
from cropload.synth.backdrop import picture_view
from cropload.synth.bunches import Bunches, Variety, grow_bunches
from cropload.synth.camera import Camera
from cropload.synth.faults import Faults, blurred, draw_faults
from cropload.synth.light import draw_light
from cropload.synth.options import LightKind, Setting, Stage, check_seed
from cropload.synth.options import VineOptions as VineOptions
from cropload.synth.plants import UP, Season
from cropload.synth.render import Rendering, render
from cropload.synth.scenery import Window, board_behind, far_vineyard, vine_around
from cropload.synth.shapes import Shapes, join
from cropload.synth.skins import COLOUR_SHARES, draw_skins

_Value = TypeVar("_Value")

_STAGE_SHARES: dict[Stage, float] = {"set": 0.05, "pea": 0.1, "full": 0.85}
_LIGHT_SHARES: dict[LightKind, float] = {"shade": 0.52, "sun": 0.38, "lamp": 0.1}
_BERRY_MM = {"set": (3.0, 5.5), "pea": (6.5, 10.0), "full": (11.0, 18.0)}
_PACKING = {"set": (0.04, 0.14), "pea": (0.14, 0.45), "full": (0.12, 0.45)}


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
    setting = _given(options.setting, _draw_setting(choices, berry_px))
    stage = _given(options.stage, _pick(choices, _STAGE_SHARES))
    ripe_colour = _pick(choices, COLOUR_SHARES)
    colour = _given(options.colour, ripe_colour if stage == "full" else "green")
    variety, season = _draw_variety(choices, stage, setting, options), plants.draw_season(growth)
    window, camera, distance_m = _frame(choices, options, berry_px, variety, setting)
    light = draw_light(lights, _given(options.light, _pick(choices, _LIGHT_SHARES)), distance_m)
    if lights.random() < 0.45 and not light.beam:
        light = light.under_leaves(lights.uniform(0.33, 0.85))
    share = _given(options.fruit_share, choices.uniform(0.22, 0.58) * (1 if stage == "full" else 1.7))
    leafiness = _given(
        options.leafiness, choices.random() ** 1.5 * (0.7 if setting == "hedge" else 0.35)
    )

    tops = _hang(fruit, window, variety, share, setting)
    # Some bunches are of a second crop: a few berries, and smaller ones.
    late = (fruit.random(len(tops)) < 0.25) & (np.arange(len(tops)) > 0)
    sizes = fruit.lognormal(np.where(late, -1.6, 0), 0.4)
    bunches = grow_bunches(fruit, tops, variety, sizes, 1 - late * 0.4 * fruit.random(len(tops)) ** 2)
    berries = bunches.berries(**draw_skins(colours, colour, bunches.bunch))
    if setting == "board":
        around = board_behind(growth, window, variety, season)
    else:
        around = vine_around(growth, window, season, leafiness, setting)
    shapes = join(berries, _stems(fruit, bunches, variety, season, berry_px), around)

    faults = draw_faults(lens, berry_px) if options.faults else Faults()
    blur_px = max(berry_px * 0.27 * behind.random() ** 1.4, 1.1 * faults.defocus_px) * options.faults
    if background is None:
        backdrop = far_vineyard(behind, camera, light, season, blur_px, colour if share else None)
    else:
        backdrop = blurred(picture_view(behind, background, camera), 0.1 + 0.3 * blur_px)
    return render(shapes, camera, light, distance_m, backdrop, faults)


def _draw_setting(rng: np.random.Generator, berry_px: float) -> Setting:
    board = 0.08 if berry_px < 25 else 0.18 if berry_px < 60 else 0.35
    shares: dict[Setting, float] = {
        "trellis": 0.65 * (1 - board),
        "hedge": 0.35 * (1 - board),
        "board": board,
    }
    return _pick(rng, shares)


def _frame(
    rng: np.random.Generator, options: VineOptions, berry_px: float, variety: Variety, setting: Setting
) -> tuple[Window, Camera, float]:
    """What is in view, the camera, and its distance, such that a typical berry is `berry_px` across."""
    px_per_m = berry_px * 1000 / variety.berry_mm
    width_m, height_m = options.width / px_per_m, options.height / px_per_m
    window = Window(UP * (rng.uniform(0.7, 1.1) + 0.4 * height_m), width_m, height_m)
    usual_m = rng.uniform(0.6, 1.6) * min((25 / berry_px) ** 0.4, 1)
    distance_m = _given(options.distance_m, max(usual_m, 0.8 * width_m, 0.8 * height_m, 0.3))
    turn, dip = rng.normal([0, 0.16], [0.18, 0.17]) * (0.4 if setting == "board" else 1)
    forward = np.array([np.sin(turn) * np.cos(dip), np.sin(dip), np.cos(turn) * np.cos(dip)])
    position = window.middle - distance_m * forward
    position[1] = min(position[1], -0.2)  # above the ground
    camera = Camera(options.width, options.height, px_per_m * distance_m)
    return window, camera.aimed(position, window.middle, rng.normal(0, 0.05)), distance_m


def _stems(
    rng: np.random.Generator, bunches: Bunches, variety: Variety, season: Season, berry_px: float
) -> Shapes:
    """The stems, with each berry's stalk where it could be seen, and withered bits among the berries."""
    pedicels = berry_px > (8 if variety.packing < 0.4 else 45)
    colour = season.stem * (0.95 - variety.packing)
    stems = bunches.stems(
        pedicels, colour=colour, tint=0.4 * (colour + season.cane), marks=0.35, glow=0.2
    )
    tips = bunches.centre + 1.2 * bunches.half_axis
    withered = tips[rng.random(len(tips)) < 0.06 * rng.random() ** 3]
    return join(stems, plants.scraps(rng, withered, 0.5 * season.cane, 0.00025 * variety.berry_mm))


def _draw_variety(
    rng: np.random.Generator, stage: Stage, setting: Setting, options: VineOptions
) -> Variety:
    table, tight, uneven = rng.random(3) < (0.27, 0.45 if setting == "board" else 0.72, 0.25)
    aspect = 1 + (0.2 + rng.random() ** 1.6 if table else 0.14 * rng.random())
    loose_packing, tight_packing = rng.uniform(*_PACKING[stage]), rng.uniform(0.5, 0.68)
    return Variety(
        berry_mm=_given(options.berry_mm, rng.uniform(*_BERRY_MM[stage]) * (1.35 if table else 1)),
        aspect=_given(options.aspect, aspect),
        packing=_given(options.packing, tight_packing if tight and stage == "full" else loose_packing),
        size_spread=rng.uniform(0.15, 0.33) if uneven else rng.uniform(0.04, 0.13),
        shot_share=rng.uniform(0.1, 0.45) if rng.random() < 0.12 else rng.uniform(0, 0.025),
        berries=rng.uniform(45, 160) * (0.7 if table else 1),
        slenderness=rng.uniform(1.15, 2.1 if tight else 3.0),
    )


def _hang(
    rng: np.random.Generator, window: Window, variety: Variety, share: float, setting: Setting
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
    tops: Floats = np.array(centres) + np.array([0, -0.45 * length, 0.3 * width])
    return tops if share else tops[:0]
