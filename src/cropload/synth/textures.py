"""Noise and leaf textures, drawn once for each process."""

from functools import cache

import cv2
import numpy as np

from cropload.core.columns import Floats, Ints

TEXTURE_PX = 256
LEAF_FORMS = 8
_STALK = np.array([-0.33, 0.0])  # where the main veins meet, in a leaf that spans -1 to 1
_VEIN_ANGLES = np.radians([0, 50, -50, 102, -102, 148, -148])


def fractal(rng: np.random.Generator, size: int, slope: float, longest_px: float) -> Floats:
    """Square noise that tiles, with mean 0 and deviation 1. A greater `slope` is smoother."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    spectrum = (
        np.fft.rfft2(rng.standard_normal((size, size))) / np.hypot(frequency, 1 / longest_px) ** slope
    )
    values = np.fft.irfft2(spectrum)
    scaled: Floats = ((values - values.mean()) / values.std()).astype(np.float32)
    return scaled


@cache
def noise() -> Floats:
    """(3, 256, 256) tiles: cloudy noise, grainy noise, and sparse specks from 0 to 1."""
    rng = np.random.default_rng(0)
    specks = np.clip(fractal(rng, TEXTURE_PX, 4.0, 9) - 1.7, 0, 1)
    return np.stack([fractal(rng, TEXTURE_PX, 1.7, 48), fractal(rng, TEXTURE_PX, 1.2, 16), specks])


@cache
def leaf_atlas() -> Floats:
    """(4 * forms, 256, 256): per form the distance inside the edge, the veins, and two slopes."""
    return np.concatenate([_leaf(np.random.default_rng(form)) for form in range(LEAF_FORMS)])


def _leaf(rng: np.random.Generator) -> Floats:
    size = 2 * TEXTURE_PX
    veins_at = _VEIN_ANGLES + rng.normal(0, 0.05, 7)
    reach = np.array([1.22, 1.08, 1.08, 0.82, 0.82, 0.62, 0.62]) * rng.uniform(0.92, 1.0, 7)

    angle = np.linspace(-np.pi, np.pi, 900)
    off_vein = np.abs(angle[:, None] - veins_at)
    radius = (reach * (1 - rng.uniform(0.3, 0.6) * off_vein**0.85)).max(1)
    for sinus, depth in ((0.5, 0.45), (-0.5, 0.45), (1.38, 0.3), (-1.38, 0.3)):
        radius *= 1 - depth * rng.random() * np.exp(-(((angle - sinus) / 0.07) ** 2))
    teeth = np.abs(np.cumsum(rng.uniform(0, 0.1, 900)) % 1 - 0.5)
    radius *= (0.95 + 0.18 * teeth) * np.minimum((np.pi - np.abs(angle)) / 0.25, 1) ** 0.6

    def pixels(points: Floats) -> Ints:
        return np.asarray((points + _STALK + 1) * size / 2, np.int32)

    def heading(turn: Floats) -> Floats:
        return np.stack([np.cos(turn), np.sin(turn)], -1)

    blade, veins = np.zeros((2, size, size), np.uint8)
    cv2.fillPoly(blade, [pixels(radius[:, None] * heading(angle))], 255)
    for turn, length in zip(veins_at, reach, strict=True):
        for step, share in enumerate(np.linspace(0.18, 0.85, 9)):
            fork = heading(turn) * length * share
            twig = heading(turn + 0.7 * (-1) ** step) * length * 0.42 * min(share + 0.2, 1.1 - share)
            cv2.polylines(veins, [pixels(np.stack([fork, fork + twig]))], False, 170, 1)
        cv2.polylines(veins, [pixels(np.outer([0, length], heading(turn)))], False, 255, 2)

    def distance(mask: np.ndarray) -> Floats:
        return np.asarray(cv2.distanceTransform(mask, cv2.DIST_L2, 5), np.float32)

    inside = (distance(blade) - distance(~blade)) * 2 / size
    quilt = np.sqrt(np.minimum(distance((veins == 0).astype(np.uint8)), 30))
    fine = [
        cv2.resize(layer, (TEXTURE_PX,) * 2, interpolation=cv2.INTER_AREA)
        for layer in (inside, veins, quilt)
    ]
    net = fractal(rng, TEXTURE_PX, 3.5, 14)
    relief = 0.5 * fine[2] + 0.3 * np.abs(net) + 1.2 * fractal(rng, TEXTURE_PX, 3.5, 90)
    down, across = np.gradient(cv2.GaussianBlur(relief, (0, 0), 0.8))
    lines = fine[1] / 255 + 0.15 * np.exp(-((net / 0.25) ** 2))
    return np.stack([fine[0], lines, across, down]).astype(np.float32)
