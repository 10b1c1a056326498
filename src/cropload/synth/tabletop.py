"""Cut-outs of picked fruit, set on a drawn table."""

from collections.abc import Sequence
from typing import Literal, get_args

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Ints, Pixels

Ground = Literal["paper", "wood", "cloth", "concrete"]
GROUNDS: tuple[Ground, ...] = get_args(Ground)
_COLOURS = {
    "paper": [(235, 233, 228), (200, 200, 204)],
    "wood": [(196, 160, 112), (140, 100, 66)],
    "cloth": [(60, 84, 150), (44, 44, 48), (214, 204, 180)],
    "concrete": [(160, 158, 152), (118, 118, 120)],
}


def draw_table(
    cutouts: Sequence[tuple[Pixels, Bools]],
    ground: Ground,
    rng: np.random.Generator,
    *,
    sunlit: bool = False,
    fruit: int = 8,
    fruit_px: float = 64,
    size: tuple[int, int] = (512, 384),
) -> tuple[Pixels, Ints]:
    """A photo of up to `fruit` fruit, some touching, and its label image. Stems are ground.

    Every fruit casts a shadow: a soft one indoors, and a long, hard, blue one if `sunlit`.
    """
    layer, numbers = np.zeros((*size[::-1], 3), np.float32), np.zeros(size[::-1], np.int32)
    stems = np.zeros(size[::-1], np.uint8)
    for number, (x, y, radius) in enumerate(_places(fruit, fruit_px / 2, size, rng), 1):
        pixels, mask = cutouts[int(rng.integers(len(cutouts)))]
        middle, turn = np.argwhere(mask).mean(0)[::-1], rng.uniform(0, 2 * np.pi)
        matrix = cv2.getRotationMatrix2D(middle, np.degrees(turn), radius / np.sqrt(mask.sum() / np.pi))
        matrix[:, 2] += (x, y) - middle
        inside = (
            cv2.warpAffine(255 * cv2.erode(mask.view(np.uint8), np.ones((3, 3))), matrix, size) > 127
        )
        layer[inside], numbers[inside] = cv2.warpAffine(pixels, matrix, size)[inside], number
        if rng.random() < 0.5:
            tip = round(x + 1.5 * radius * np.cos(turn)), round(y + 1.5 * radius * np.sin(turn))
            cv2.line(stems, (round(x), round(y)), tip, 1, max(round(radius / 10), 1))
    covered = (numbers > 0) | (stems > 0)
    layer[covered & (numbers == 0)] = (84, 58, 30)
    table = _ground(ground, size, rng) * _shadows(covered, fruit_px, sunlit, rng)
    photo = cv2.GaussianBlur(np.where(covered[..., None], layer, table), (0, 0), 0.7)
    light = (1.1 if sunlit else 0.95) + (0.16 if sunlit else 0.08) * _noise(size, (3, 2), rng)
    photo = photo * light * rng.uniform(0.95, 1.05, 3) + rng.normal(0, 2, photo.shape)
    return photo.clip(0, 255).astype(np.uint8), numbers


def _places(count: int, radius: float, size: tuple[int, int], rng: np.random.Generator) -> Floats:
    """(N, 3) centres and radii."""
    places = np.empty((0, 3))
    for _ in range(30 * count):
        own = radius * rng.uniform(0.85, 1.15)
        xy = rng.uniform(1.5 * own, np.array(size) - 1.5 * own)
        if len(places) and rng.random() < 0.3:
            turn = rng.uniform(0, 2 * np.pi)
            xy = places[-1, :2] + 0.95 * (own + places[-1, 2]) * np.array([np.cos(turn), np.sin(turn)])
        is_free = (np.hypot(*(places[:, :2] - xy).T) > 0.94 * (own + places[:, 2])).all()
        if is_free and len(places) < count and (own < xy).all() and (xy < np.array(size) - own).all():
            places = np.vstack([places, [*xy, own]])
    return places


def _noise(size: tuple[int, int], cells: tuple[int, int], rng: np.random.Generator) -> Floats:
    coarse = rng.standard_normal(cells[::-1], np.float32)
    return np.asarray(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC), np.float32)[..., None]


def _ground(ground: Ground, size: tuple[int, int], rng: np.random.Generator) -> Floats:
    colour = rng.choice(_COLOURS[ground]) * rng.uniform(0.96, 1.04, 3)
    speckle = _noise(size, (size[0] // 2, size[1] // 2), rng)
    if ground == "wood":  # darker grain is also redder
        grain = 0.08 * _noise(size, (5, size[1] // 4), rng) + 0.06 * _noise(size, (2, 9), rng)
        grain[rng.integers(size[1], size=2)] = -0.9
        texture = grain * [0.8, 1, 1.4]
    elif ground == "cloth":
        texture = 0.06 * speckle + 0.07 * _noise(size, (12, 3), rng)
    elif ground == "concrete":
        texture = 0.08 * speckle + 0.05 * _noise(size, (14, 10), rng) * [0.9, 1, 1.2]
    else:
        texture = 0.01 * speckle
    pixels: Floats = colour * np.exp(texture)
    return pixels


def _shadows(covered: Bools, fruit_px: float, sunlit: bool, rng: np.random.Generator) -> Floats:
    """(height, width, 3) the share of the light that reaches the table."""
    turn, reach = (
        rng.uniform(0, 2 * np.pi),
        fruit_px * rng.uniform(*(0.3, 0.7) if sunlit else (0.05, 0.25)),
    )
    solid = covered.astype(np.float32)
    shift = np.array([[1, 0, reach * np.cos(turn)], [0, 1, reach * np.sin(turn)]])
    cast = cv2.warpAffine(solid, shift, covered.shape[::-1])
    cast = cv2.GaussianBlur(cast, (0, 0), fruit_px * (0.02 if sunlit else 0.1))[..., None]
    contact = cv2.GaussianBlur(solid, (0, 0), 0.08 * fruit_px)[..., None]
    darkness = rng.uniform(0.5, 0.68) * np.array([1.06, 1, 0.88]) if sunlit else rng.uniform(0.25, 0.5)
    light: Floats = (1 - darkness * cast) * (1 - 0.4 * contact)
    return light
