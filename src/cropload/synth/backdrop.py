"""What lies behind the vines: ground, hills and sky, or a picture of the user's."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.synth.camera import Camera
from cropload.synth.shapes import linear
from cropload.synth.textures import fractal, noise

_TILE_PX = 768
# Soil colour, then the strokes of straw, the blades of grass and the stones that lie on a tile.
_GROUNDS = (
    ((176, 132, 108), 3000, 600, 1500),
    ((140, 112, 88), 16000, 500, 0),
    ((96, 84, 56), 1500, 22000, 0),
    ((150, 140, 128), 300, 600, 9000),
    ((168, 140, 112), 7000, 7000, 600),
    ((112, 90, 72), 600, 2500, 3500),
)


@dataclass(frozen=True, eq=False)
class Landscape:
    """Flat ground at y = 0 under a sky. Colours are linear RGB."""

    ground: int
    tile_m: float
    tint: Floats
    sky: Floats
    shift: Floats


def draw_landscape(rng: np.random.Generator) -> Landscape:
    """Random ground, and a white or blue sky."""
    sky = (
        np.array([1.8, 1.9, 2.0])
        if rng.random() < 0.6
        else np.array([0.3, 0.5, 0.95]) * rng.uniform(0.8, 1.6)
    )
    tint = rng.uniform(0.7, 1.7) * rng.lognormal(0, 0.07, 3)
    return Landscape(
        int(rng.integers(len(_GROUNDS))), rng.uniform(1.2, 3.0), tint, sky, rng.uniform(0, _TILE_PX, 2)
    )


def landscape_view(land: Landscape, camera: Camera, daylight: Floats) -> Floats:
    """The (H, W, 3) linear light from the landscape."""
    to_ray = camera.rotation.T @ [
        [1, 0, (1 - camera.width) / 2],
        [0, 1, (1 - camera.height) / 2],
        [0, 0, camera.focal_px],
    ]
    (ray_x, ray_y, ray_z), (x, y, z), scale = (
        to_ray / camera.focal_px,
        camera.position_m,
        _TILE_PX / land.tile_m,
    )
    # The tile is stretched away from the camera, so that grass seems to stand rather than lie.
    across = (x * scale + land.shift[0]) % _TILE_PX * ray_y - y * scale * ray_x
    away = (0.35 * z * scale + land.shift[1]) % _TILE_PX * ray_y - 0.35 * y * scale * ray_z
    size, tile = (camera.width, camera.height), _ground_tile(land.ground)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    ground = cv2.warpPerspective(
        tile, np.stack([across, away, ray_y]), size, flags=flags, borderMode=cv2.BORDER_WRAP
    )

    columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    dip = (ray_y[0] * columns + ray_y[2]).astype(np.float32) + np.float32(ray_y[1]) * rows
    bearing = 60 * (ray_x[0] * columns + ray_x[2]) + land.shift[0]
    hills = 0.035 + 0.012 * np.interp(bearing, np.arange(256), noise()[0, 0], period=256).astype(
        np.float32
    )
    near, sky = (
        np.clip(14 * dip - 0.6, 0, 1),
        np.clip(-(dip + hills) * np.float32(camera.focal_px), 0, 1),
    )
    far = np.array([0.13, 0.19, 0.12])
    mix = np.column_stack([np.diag(land.tint), -far, land.sky - far, far]) * daylight[:, None]
    layers = [channel * near for channel in cv2.split(ground)]
    return (np.stack([*layers, near, sky, np.ones_like(sky)], -1) @ mix.T.astype(np.float32)).astype(
        np.float32
    )


def picture_view(rng: np.random.Generator, picture: Pixels, camera: Camera) -> Floats:
    """A random part of an RGB picture, as (H, W, 3) linear light."""
    height, width = picture.shape[:2]
    zoom = min(width / camera.width, height / camera.height) * rng.uniform(0.5, 1.0)
    across, down = max(int(camera.width * zoom), 1), max(int(camera.height * zoom), 1)
    left, top = rng.integers(width - across + 1), rng.integers(height - down + 1)
    part = picture[top : top + down, left : left + across]
    method = cv2.INTER_AREA if zoom > 1 else cv2.INTER_LINEAR
    return linear(np.arange(256))[cv2.resize(part, (camera.width, camera.height), interpolation=method)]


@cache
def _ground_tile(kind: int) -> Floats:
    soil, straws, blades, stones = _GROUNDS[kind]
    rng = np.random.default_rng(kind)
    patches = fractal(rng, _TILE_PX, 2.0, 300)
    shading = 1 + 0.08 * patches + 0.11 * fractal(rng, _TILE_PX, 1.1, 40)
    tile = np.clip(shading[..., None] * soil, 0, 255).astype(np.uint8)
    for spot in rng.integers(_TILE_PX, size=(stones, 2)):
        axes, turn = rng.exponential([3.0, 1.6]).astype(int) + 1, rng.normal(0, 25)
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
    return linear(np.arange(256))[tile]
