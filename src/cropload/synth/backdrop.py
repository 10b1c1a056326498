"""What lies behind the vines: ground, hills and sky, or a picture of the user's."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.synth.camera import Camera
from cropload.synth.kernel import clamp, kernel, mixed, sample, scaled, times, vector
from cropload.synth.raster import turned
from cropload.synth.shapes import linear
from cropload.synth.textures import fractal, noise

_TILE_PX = 512
_BUSHES = (0.07, 0.12, 0.045)
# Soil colour, then the strokes of straw, the blades of grass and the stones that lie on a tile.
_GROUNDS = (
    ((176, 132, 108), 1400, 300, 700),
    ((140, 112, 88), 7000, 200, 0),
    ((96, 84, 56), 700, 10000, 0),
    ((150, 140, 128), 100, 300, 4000),
    ((168, 140, 112), 3000, 3000, 300),
    ((112, 90, 72), 300, 1100, 1600),
)


@dataclass(frozen=True, eq=False)
class Landscape:
    """Flat ground at y = 0 under a sky. Colours are linear RGB. Softer ground flickers less in video."""

    ground: int
    tile_m: float
    tint: Floats
    sky: Floats
    shift: Floats
    softness_px: float = 0.4


def draw_landscape(rng: np.random.Generator) -> Landscape:
    """Random ground, and a white or blue sky."""
    sky = (
        np.array([1.8, 1.9, 2.0])
        if rng.random() < 0.6
        else np.array([0.3, 0.5, 0.95]) * rng.uniform(0.8, 1.6)
    )
    tint = rng.uniform(0.7, 1.7) * rng.lognormal(0, 0.07, 3)
    return Landscape(
        int(rng.integers(len(_GROUNDS))), rng.uniform(0.7, 2.0), tint, sky, rng.uniform(0, _TILE_PX, 2)
    )


def landscape_view(land: Landscape, camera: Camera, daylight: Floats) -> Floats:
    """The (H, W, 3) linear light from the landscape."""
    view, scale = np.empty((camera.height, camera.width, 3), np.float32), _TILE_PX / land.tile_m
    eye = camera.position_m * scale + np.array([land.shift[0], 0, land.shift[1]])
    colours = np.array([land.tint, _BUSHES, land.sky]) * daylight
    to_scene = np.ascontiguousarray(camera.rotation.T)
    _draw_landscape(
        view,
        to_scene,
        eye,
        float(camera.focal_px),
        _ground_tile(land.ground, land.softness_px),
        noise(),
        colours,
    )
    return view


@kernel
def _draw_landscape(
    view: Floats,
    to_scene: Floats,
    eye: Floats,
    focal: float,
    ground: Floats,
    tiles: Floats,
    colours: Floats,
) -> None:
    """`eye` is in pixels of the ground tile, and `colours` are of ground, bushes and sky."""
    height, width = view.shape[:2]
    for row in range(height):
        for column in range(width):
            x, y, z = turned(to_scene, (column + 0.5 - width / 2, row + 0.5 - height / 2, focal))
            inverse = 1.0 / max(abs(z), 0.2 * focal)
            bearing, dip = x * inverse, y * inverse
            near, colour = clamp(25.0 * dip - 0.6), (0.0, 0.0, 0.0)
            if near < 1.0:
                bush = sample(tiles, 0, 500.0 * bearing, 800.0 * dip) + sample(
                    tiles, 1, 500.0 * bearing, 800.0 * dip
                )
                sky = clamp(
                    -focal * (dip + 0.04 + 0.012 * sample(tiles, 0, 50.0 * bearing, 0.0) + 0.003 * bush)
                )
                colour = mixed(
                    scaled(vector(colours[1]), 0.2 + (1.0 + 0.3 * bush) ** 2), vector(colours[2]), sky
                )
            if near > 0.0:
                # The tile is stretched away from the camera, so that grass seems to stand.
                u, v = eye[0] - eye[1] * x / y, 0.35 * (eye[2] - eye[1] * z / y)
                soil = (sample(ground, 0, u, v), sample(ground, 1, u, v), sample(ground, 2, u, v))
                patch = 1.0 + 0.2 * sample(tiles, 0, 0.043 * u, 0.15 * v)
                colour = mixed(colour, scaled(times(soil, vector(colours[0])), patch), near)
            view[row, column, 0], view[row, column, 1], view[row, column, 2] = colour


def picture_view(rng: np.random.Generator, picture: Pixels, camera: Camera) -> Floats:
    """A random part of an RGB picture, as (H, W, 3) linear light."""
    height, width = picture.shape[:2]
    zoom = min(width / camera.width, height / camera.height) * rng.uniform(0.5, 1.0)
    across, down = max(int(camera.width * zoom), 1), max(int(camera.height * zoom), 1)
    left, top = rng.integers(width - across + 1), rng.integers(height - down + 1)
    part = picture[top : top + down, left : left + across]
    method = cv2.INTER_AREA if zoom > 1 else cv2.INTER_LINEAR
    return linear(cv2.resize(part, (camera.width, camera.height), interpolation=method))


def out_of_focus(rng: np.random.Generator, view: Floats, radius_px: float) -> Floats:
    """Blur as a lens does, which turns each glint into a disc that could be taken for fruit."""
    if radius_px > 2:
        sparkle = rng.uniform(0.0, 1.5)
        view = (
            view
            * np.exp(sparkle * (rng.standard_normal(view.shape[:2], np.float32) - sparkle / 2))[
                ..., None
            ]
        )
    steps = np.arange(-int(radius_px + 0.5), int(radius_px + 0.5) + 1)
    disc = np.clip(max(radius_px, 0.5) + 0.5 - np.hypot(steps, steps[:, None]), 0, 1)
    return np.asarray(cv2.filter2D(view, -1, disc / disc.sum()), np.float32)


@cache
def _ground_tile(kind: int, softness_px: float) -> Floats:
    soil, straws, blades, stones = _GROUNDS[kind]
    rng = np.random.default_rng(kind)
    patches = fractal(rng, _TILE_PX, 2.0, 300)
    shading = 1 + 0.08 * patches + 0.13 * fractal(rng, _TILE_PX, 1.1, 40)
    tile = np.clip(shading[..., None] * soil, 0, 255).astype(np.uint8)
    for spot in rng.integers(_TILE_PX, size=(stones, 2)):
        axes, turn = (
            (rng.exponential(2.6) * np.array([1, rng.uniform(0.4, 1)])).astype(int) + 1,
            rng.normal(0, 25),
        )
        for shift, colour in (
            ((1, -2), np.multiply(soil, 0.45)),
            ((0, 0), np.multiply(soil, rng.uniform(0.7, 1.35))),
        ):
            cv2.ellipse(
                tile,
                (spot + shift).tolist(),
                axes.tolist(),
                turn,
                0,
                360,
                colour.tolist(),
                -1,
                cv2.LINE_AA,
            )
    for count, colour, spread, side in (
        (straws, (214, 194, 150), (14, 6), 1),
        (blades, (116, 156, 66), (4, 9), -1),
    ):
        roots = rng.integers(_TILE_PX, size=(2 * count, 2))
        roots = roots[side * patches[roots[:, 1], roots[:, 0]] > rng.normal(0, 0.8, len(roots))]
        strokes = (
            roots[:, None]
            + rng.normal(0, spread, (len(roots), 1, 2)) * [[0], [0.6], [1]]
            + rng.normal(0, 1.2, (len(roots), 3, 2))
        ).astype(np.int32)
        for batch in np.array_split(strokes, 40):
            shade = np.multiply(colour, rng.uniform(0.35, 1.2) * rng.normal(1, 0.04, 3))
            cv2.polylines(tile, list(batch), False, shade.tolist(), 1, cv2.LINE_AA)
    shadows = np.clip(1.1 + 0.9 * fractal(rng, _TILE_PX, 1.6, 120) + 0.8 * (kind % 2), 0.3, 1)
    return np.ascontiguousarray(
        linear(cv2.GaussianBlur(tile, (0, 0), softness_px)).transpose(2, 0, 1) * shadows, np.float32
    )
