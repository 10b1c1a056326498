"""What surrounds the fruit in a still photo: the vine or a board, and the vineyard behind."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cropload.core.columns import Floats
from cropload.synth import plants, props
from cropload.synth.backdrop import draw_landscape, landscape_view, out_of_focus
from cropload.synth.bunches import Variety, grow_bunches
from cropload.synth.camera import Camera
from cropload.synth.light import Light
from cropload.synth.options import BerryColour, Setting
from cropload.synth.plants import UP, Season
from cropload.synth.raster import rasterise
from cropload.synth.render import illuminate
from cropload.synth.shapes import Shapes, join
from cropload.synth.skins import draw_skins


@dataclass(frozen=True, eq=False)
class Window:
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


def board_behind(rng: np.random.Generator, window: Window, variety: Variety, season: Season) -> Shapes:
    """A board a little behind one bunch, often held by hand, with the vine's leaves behind it."""
    length_m = variety.bunch_length_m
    behind_m = 0.75 * length_m / variety.slenderness + rng.uniform(0.01, 0.06)
    half_m = max(0.6 * length_m, rng.uniform(0.3, 0.8) * max(window.width_m, window.height_m))
    middle = window.middle + np.array([*rng.normal(0, 0.1 * half_m, 2), behind_m])
    leaves = window.scatter(rng, 300 * rng.random(), 0.1, behind_m + 0.1, behind_m + 0.3)
    hands = [_hand(rng, window, behind_m - 0.03) for chance in (0.7, 0.3) if rng.random() < chance]
    return join(props.board(rng, middle, half_m), plants.foliage(rng, leaves, season), *hands)


def _hand(rng: np.random.Generator, window: Window, depth_m: float) -> Shapes:
    """A hand that reaches in from the picture's edge."""
    turn = rng.uniform(0, 2 * np.pi)
    outward = np.array([np.cos(turn), np.sin(turn), 0])
    tip = window.middle + outward * [window.width_m, window.height_m, 0] * rng.uniform(0.15, 0.45)
    return props.hand(rng, tip + np.array([0, 0, depth_m]), rng.normal(-outward, [0.4, 0.4, 0.05]))


def vine_around(
    rng: np.random.Generator, window: Window, season: Season, leafiness: float, setting: Setting
) -> Shapes:
    """Wood, wires and leaves around the fruit, and now and then a hand."""
    hedge, layer = setting == "hedge", 1 / (0.3 * season.leaf_m**2)
    # In a close-up one leaf would hide everything.
    front = window.scatter(rng, leafiness * layer * min(window.height_m / 0.2, 1), 0.1, -0.13, 0.02)
    layers_behind = rng.uniform(1.0, 2.6) if hedge else 1.1 * rng.random() ** 2
    back = window.scatter(rng, layer * layers_behind, 0.1, 0.06, 0.4)
    above = window.scatter(rng, 1.5 * layer, 0.25, -0.12, 0.25)
    above = above[above[:, 1] < window.middle[1] - window.height_m * rng.uniform(0.25, 0.7) - 0.04]
    leaves = plants.foliage(rng, np.vstack([front, back]), season)
    starts = window.scatter(rng, rng.uniform(12, 45), 0.2, -0.08, 0.16) - 0.25 * UP
    headings = rng.normal(UP, [0.9 if hedge else 0.33, 0.1, 0.1], starts.shape)
    feet = window.scatter(rng, 0.35 * (window.width_m + 0.1) / window.area(0.05), 0.05, 0.08, 0.2)
    parts = [
        leaves,
        plants.foliage(rng, above, season, stalks=False),
        plants.canes(rng, starts, headings, 0.6, season),
        plants.tendrils(rng, window.scatter(rng, rng.uniform(0, 30), 0.05, -0.05, 0.12), season),
        plants.posts(rng, feet * [1, 0, 1], 1.2 - window.middle[1]),
    ]
    for start in window.scatter(rng, 2 / window.area(0.1), 0.1, -0.04, 0.25):
        span = np.array([[1.4 * window.width_m + 0.3, rng.normal(0, 0.02), 0]])
        hose_or_wire = (0.008, 0.015) if rng.random() < 0.15 else (0.0013, rng.uniform(0.08, 0.5))
        parts.append(plants.wires(start - span, start + span, *hose_or_wire))
    if rng.random() < 0.7:
        parts.append(_cordon(rng, window, season))
    if rng.random() < 0.2:
        parts.append(plants.galls(rng, leaves))
    if rng.random() < 0.07:
        parts.append(_hand(rng, window, rng.uniform(-0.04, 0.05)))
    return join(*parts)


def _cordon(rng: np.random.Generator, window: Window, season: Season) -> Shapes:
    """The vine's arm across the lower half of the picture, with its spurs and trunks."""
    middle = window.middle + np.array(
        [0, window.height_m * rng.uniform(0.1, 0.6), rng.uniform(0.04, 0.12)]
    )
    span = np.array([0.7 * window.width_m + 0.15, rng.normal(0, 0.025), 0])
    arm = np.linspace(middle - span, middle + span, int(span[0] / 0.018))
    arm += rng.normal(0, 0.004, arm.shape).cumsum(0) * [0, 1, 0.4]
    spurs = plants.wander(rng, arm[rng.random(len(arm)) < 0.22], UP, 0.017, 4, 0.45)
    trunks = plants.wander(rng, arm[rng.random(len(arm)) < 0.03], -UP, 0.04, 24, 0.07)
    girth = rng.uniform(0.01, 0.028)
    return join(
        plants.old_wood(rng, arm[None], girth, season),
        plants.old_wood(rng, spurs, girth * np.linspace(0.9, 0.5, 5), season),
        plants.old_wood(rng, trunks, 1.2 * girth, season),
    )


def far_vineyard(
    rng: np.random.Generator,
    camera: Camera,
    light: Light,
    season: Season,
    blur_px: float,
    colour: BerryColour | None,
) -> Floats:
    """The ground and the next row, out of focus, as (H, W, 3) linear light."""
    factor = 1 / max(0.75 * blur_px, 1.25)
    small, daylight = camera.resized(factor), light.open_air
    view = landscape_view(draw_landscape(rng), small, daylight)
    if rng.random() < 0.75:
        reach_m = (rng.uniform(1.8, 4.0) - camera.position_m[2]) / camera.rotation[2, 2]
        seen_m = reach_m / camera.focal_px
        window = Window(
            camera.position_m + reach_m * camera.rotation[2],
            1.3 * camera.width * seen_m,
            1.2 * camera.height * seen_m,
        )
        # Smaller leaves stand for rows that are farther off.
        shrink = max(rng.uniform(0.4, 1.2), min(200 * seen_m, 1))
        centres = window.scatter(rng, rng.uniform(150, 520) / shrink**2, 0.15, -0.25, 0.25)
        skirt_m = rng.uniform(0.1, 0.9)
        centres = centres[np.abs(-centres[:, 1] - skirt_m - 0.7) < rng.normal(0.7, 0.1, len(centres))]
        feet = window.scatter(rng, (window.width_m + 0.2) / window.area(0.1), 0.1, 0, 0.1) * [1, 0, 1]
        span = np.array([window.width_m, 0, 0])
        strung = window.middle * [1, 0, 1] + UP * np.array([[0.35], [skirt_m]])
        leaves = plants.foliage(
            rng, centres, replace(season, leaf_m=shrink * season.leaf_m), stalks=False
        )
        leaves["colour"] *= rng.lognormal(0, rng.uniform(0.2, 0.8), (len(leaves), 1))
        shapes = join(
            leaves,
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
            sky=daylight * rng.uniform(0.6, 1.8),
            ground=0.3 * daylight,
            key=np.zeros(3),
            hollow=0.9,
        )
        view = illuminate(shapes, rasterise(shapes, small), small, soft, reach_m, view)
    view = out_of_focus(rng, view, 2 * blur_px * factor)
    return np.asarray(cv2.resize(view, (camera.width, camera.height)), np.float32)
