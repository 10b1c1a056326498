"""Telling berries from other round places by colour and texture (Nuske et al. 2011)."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.types import Detections

PATCH_PX = 20
PATCH_DIAMETERS = 1.4
WAVELENGTHS_PX = (4.0, 6.5, 10.0, 16.0)
ORIENTATIONS = 6
NEAREST = 3
# In the order of `describe`. Unweighted, the many texture features would drown the rest.
WEIGHTS = np.repeat([3.5, 1, 2, 4.5, 1], [6, 2 * len(WAVELENGTHS_PX) * ORIENTATIONS, 1, 1, 1])
FEATURES = len(WEIGHTS)
_ROWS_AT_ONCE = 256


@cache
def _gabor_bank() -> Floats:
    """(pixels, 2 * filters): the even and the odd kernel of each filter, at a patch's middle."""
    y, x = np.indices((PATCH_PX, PATCH_PX)).reshape(2, -1, 1) - (PATCH_PX - 1) / 2
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    wavelength, angle = np.array(list(product(WAVELENGTHS_PX, angles))).T
    bell = np.exp(-(x**2 + y**2) / (2 * (0.45 * wavelength) ** 2))
    bell /= bell.sum(0)
    wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength)
    kernels = bell * (wave - (bell * wave).sum(0))  # blind to a patch's brightness
    bank: Floats = kernels.astype(np.complex64).view(np.float32)
    return bank


def describe(pixels: Pixels, places: Detections) -> Floats:
    """(N, FEATURES) for circles: RGB, L*a*b*, Gabor responses, their contrast, score and diameter."""
    if not len(places):
        return np.empty((0, FEATURES), np.float32)
    steps = ((np.arange(PATCH_PX, dtype=np.float32) + 0.5) / PATCH_PX - 0.5) * PATCH_DIAMETERS
    x, y = (along[:, None] - 0.5 + places.diameter_px[:, None] * steps for along in places.xy.T)
    maps = np.tile(x, PATCH_PX), np.repeat(y, PATCH_PX, axis=1)
    smooth = cv2.GaussianBlur(pixels, (3, 3), 0)
    patches = cv2.remap(smooth, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    on_berry = (np.hypot(steps[:, None], steps) < 0.42).ravel()
    rgb = patches[:, on_berry].mean(1, np.float32) / 255
    lab = cv2.cvtColor(rgb[None], cv2.COLOR_RGB2Lab)[0]
    texture = np.log(cv2.cvtColor(patches, cv2.COLOR_RGB2GRAY).astype(np.float32) + 10) @ _gabor_bank()
    contrast = np.sqrt(np.square(texture).mean(1, keepdims=True)) + 0.002
    return np.column_stack(
        [rgb, lab, texture / contrast, np.log(contrast), places.score, places.diameter_px]
    )


class Appearance:
    """The nearest-neighbour rule over `examples`: rows of features, then 1 for a berry or else 0."""

    def __init__(self, examples: Floats) -> None:
        if examples.shape[1:] != (FEATURES + 1,) or not np.isfinite(examples).all():
            raise ValueError(f"examples are rows of {FEATURES + 1} numbers")
        features, is_berry = examples[:, :-1].astype(np.float32), examples[:, -1] == 1
        if min(is_berry.sum(), (~is_berry).sum()) < NEAREST:
            raise ValueError(f"there must be {NEAREST} examples of each kind")
        self._middle = features.mean(0)
        self._gain = WEIGHTS.astype(np.float32) / (features.std(0) + 1e-6)
        scaled = (features - self._middle) * self._gain
        # With its square appended, one product gives an example's distance, less a constant.
        columns = np.column_stack([-2 * scaled, np.square(scaled).sum(1)]).T
        self._berries, self._others = columns[:, is_berry], columns[:, ~is_berry]

    def score(self, features: Floats) -> Floats:
        """From 0 to 1; above 0.5 where the nearest berries are nearer, on average, than the others."""
        scaled = (features - self._middle) * self._gain
        parts = np.split(scaled, range(_ROWS_AT_ONCE, len(scaled), _ROWS_AT_ONCE))
        berries, others = (
            np.concatenate([_mean_nearest(part, examples) for part in parts])
            for examples in (self._berries, self._others)
        )
        score: Floats = others / (berries + others).clip(1e-9)
        return score


def _mean_nearest(points: Floats, examples: Floats) -> Floats:
    squares = np.pad(points, ((0, 0), (0, 1)), constant_values=1) @ examples
    rows, own, total = np.arange(len(points)), np.square(points).sum(1), np.zeros(len(points))
    for _ in range(NEAREST):
        nearest = squares.argmin(1)
        total += np.sqrt((squares[rows, nearest] + own).clip(0))
        squares[rows, nearest] = np.inf
    return total / NEAREST
