"""Random crops of labelled photos, with the faults of other cameras and other light."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.shapes import rotation
from cropload.train.examples import Example

# Rows: brightness and two colour-difference axes.
_TO_OPPONENT = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FROM_OPPONENT = np.linalg.inv(_TO_OPPONENT)
_LEVELS = np.linspace(0, 1, 256)
_NOISE = np.random.default_rng(0).standard_normal((512, 512, 3)).astype(np.float32)


@dataclass(frozen=True)
class Crop:
    """A square view of an example, in which the photo's point `p` lies at `linear @ p + shift`."""

    pixels: Pixels
    example: Example
    linear: Floats
    shift: Floats

    @property
    def scale(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.linear))))

    def place(self, points: Floats) -> Floats:
        return points @ self.linear.T + self.shift

    def crushed(self, xy: Floats) -> Bools:
        """Which of the crop's points are pure black, so that a label there would teach guessing."""
        x, y = xy.astype(int).clip(0, len(self.pixels) - 1).T
        black: Bools = self.pixels[y, x].max(1) < 5
        return black

    def doubtful(self, stride: int) -> Bools:
        """Which of the crop's cells may hold fruit that is not labelled, and so teach nothing."""
        cells, grid, photo = len(self.pixels) // stride, self.example.doubtful, self.example.photo
        if grid is None:
            return np.zeros((cells, cells), bool)
        linear = self.linear * (photo.width / grid.shape[1], photo.height / len(grid)) / stride
        matrix = np.column_stack([linear, self.shift / stride + (linear.sum(1) - 1) / 2])
        return cv2.warpAffine(grid, matrix, (cells, cells), flags=cv2.INTER_NEAREST) > 0


def cut_crop(
    example: Example,
    side: int,
    fruit_px: float,
    on_fruit: float,
    upright: bool,
    rng: np.random.Generator,
) -> Crop:
    """Cut `side` pixels square, scaled so that a fruit drawn at random is `fruit_px` across.

    The crop holds that fruit with probability `on_fruit`. An `upright` crop turns only by about a
    right angle, so that boxes stay boxes.
    """
    fruit, photo = example.labels.fruit, example.photo
    extent = np.array([photo.width, photo.height])
    centre = rng.uniform(0.1, 0.9, 2) * extent
    if len(fruit):
        chosen = rng.integers(len(fruit))
        scale = fruit_px / example.diameter[chosen]
        if rng.random() < on_fruit:
            centre = fruit.xy[chosen] + rng.uniform(-0.35, 0.35, 2) * side / scale
    else:
        scale = np.exp(rng.uniform(np.log(min(side / extent.min(), 1.0)), np.log(1.5)))
    margin = np.minimum(0.42 * side / scale, extent / 2)
    centre = centre.clip(margin, extent - margin)

    angle = rng.normal(0, 0.07 if upright else 0.3)
    if rng.random() < (0.12 if upright else 0.35):
        angle += rng.integers(1, 4) * np.pi / 2
    stretch = np.exp(rng.normal(0, 0.05))
    linear = scale * np.diag([stretch * rng.choice([-1, 1]), 1 / stretch]) @ rotation(angle)
    shift = side / 2 - linear @ centre
    pixels = np.empty((side, side, 3), np.uint8)
    photo.draw(pixels, linear, shift)
    return Crop(_degrade(recolour(pixels, rng), fruit_px, rng), example, linear, shift)


def recolour(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    strength = rng.choice([0.3, 1.0])
    hue = rng.uniform(-np.pi, np.pi) if rng.random() < 0.12 else rng.normal(0, 0.25 * strength)
    saturation = 0.0 if rng.random() < 0.04 else np.exp(rng.normal(0, 0.3 * strength))
    opponent = np.eye(3)
    opponent[1:, 1:] = saturation * rotation(hue)
    gains = np.exp(rng.normal(0, 0.07 * strength, 3) + rng.normal(0, 0.25 * strength))
    if rng.random() < 0.08:
        gains *= rng.uniform(0.25, 0.6)
    mixed = cv2.transform(pixels, gains[:, None] * (_FROM_OPPONENT @ opponent @ _TO_OPPONENT))
    haze = rng.uniform(0, 0.3) if rng.random() < 0.12 else 0.0
    curve = haze + (1 - haze) * _LEVELS ** np.exp(rng.normal(0, 0.28 * strength))
    return cast(Pixels, cv2.LUT(mixed, (curve * 255).round().astype(np.uint8)))


def _degrade(pixels: Pixels, fruit_px: float, rng: np.random.Generator) -> Pixels:
    """Blur, noise and compression, at times at the lower resolution of a distant photo."""
    side = len(pixels)
    image: cv2.typing.MatLike = pixels
    if fruit_px > 9 and rng.random() < 0.2:
        small = round(side * max(rng.uniform(7, min(fruit_px, 14)) / fruit_px, 0.3))
        image = cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA)
    fault = rng.random()
    if fault < 0.1:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1))
    elif fault < 0.16:
        smear = int(rng.choice([3, 5])) if fruit_px * len(image) / side > 12 else 3
        image = cv2.blur(image, (smear, 1) if rng.random() < 0.7 else (1, smear))
    elif fault < 0.28:
        amount = rng.uniform(0.3, 1.2)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 0), -amount, 0)
    if rng.random() < 0.2:
        top, left = rng.integers(len(_NOISE) - len(image), size=2)
        noise = _NOISE[top : top + len(image), left : left + len(image)]
        image = cv2.addWeighted(image, 1, noise, rng.uniform(1, 7), 0, dtype=cv2.CV_8U)
    if rng.random() < 0.15:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        image = cast(Pixels, cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return cast(Pixels, cv2.resize(image, (side, side)))
