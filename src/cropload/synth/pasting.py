"""Setting cut-out fruit into a photo of foliage: in its light and haze, and behind its own leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.masks import paint_outlines
from cropload.core.shapes import mask_ellipse, rotation
from cropload.core.types import FruitLabels
from cropload.synth.textures import TEXTURE_PX, noise

SKIN_PX = 64
# A cut-out's square, and the window that it is pasted into, are this many diameters wide.
WINDOW = 1.5


@dataclass(frozen=True)
class Cutout:
    """One fruit, centred in a square and lying along x.

    Attributes:
        skin: (SKIN_PX, SKIN_PX, 4) linear RGB, whose strongest channel averages 1, and opacity.
        stretch: its length over its width.
        misfit: the area between its outline and that ellipse, as a share of its own.
    """

    skin: Floats
    stretch: float
    misfit: float

    @classmethod
    def of(cls, pixels: Pixels, mask: Bools) -> "Cutout":
        """The fruit under `mask`, with most of its own shading taken out."""
        x, y, length, width, angle = mask_ellipse(mask)
        side = round(WINDOW * np.sqrt(length * width))
        matrix = cv2.getRotationMatrix2D((x - 0.5, y - 0.5), np.degrees(angle), 1)
        matrix[:, 2] += side / 2 - np.array([x, y])
        colour, shape = (
            cv2.resize(
                cv2.warpAffine(layer, matrix, (side, side)), (SKIN_PX,) * 2, None, 0, 0, cv2.INTER_AREA
            )
            for layer in (pixels, mask.astype(np.float32))
        )
        # The rim is mixed with the table, so it takes its colour from further in.
        inner = cv2.erode((shape > 0.99).astype(np.float32), np.ones((3, 3)))[..., None]
        linear = _to_linear(colour)
        spread, broad = (
            _blur(linear * inner, px) / _blur(inner, px)[..., None].clip(1e-9) for px in (2, 5)
        )
        linear = np.where(inner, linear, spread) / broad.max(2, keepdims=True).clip(1e-3) ** 0.65
        linear /= linear[shape > 0.5].mean(0).max()
        oval = paint_outlines(np.array([[x, y, length, width, angle]]), np.ones(1), mask.shape) > 0
        skin = np.dstack([linear.clip(0, 4), shape]).astype(np.float32)
        return cls(skin, float(length / width), float((oval != mask).sum() / mask.sum()))


def paste_fruit(
    photo: Pixels, cutouts: Sequence[Cutout], places: Floats, in_front: Bools, rng: np.random.Generator
) -> tuple[Pixels, FruitLabels, Bools]:
    """Paste fruit at `places`, back to front, and behind the photo's pixels that are `in_front`.

    Args:
        places: (N, 4) x, y, diameter, and the share of the fruit that leaves should hide.

    Returns:
        The new photo, the pasted fruit, and the pixels at which it shows.
    """
    beyond = np.maximum(-places[:, :2], places[:, :2] - photo.shape[1::-1]).max(initial=0)
    margin = int(WINDOW * places[:, 2].max(initial=1) + beyond) + 4
    behind = np.pad(photo, ((margin, margin), (margin, margin), (0, 0)), "reflect")
    pixels, free = behind.copy(), np.pad(~in_front, margin)
    owner = np.zeros(free.shape, np.int32)
    light = _Light.draw(rng)
    ellipse, windows = np.zeros((len(places), 5)), []
    for index, (x, y, diameter, hidden) in enumerate(places.tolist()):
        half = int(WINDOW * diameter / 2) + 1
        column, row = int(x) + margin, int(y) + margin
        window = np.s_[row - half : row + half, column - half : column + half]
        around = behind[row - 2 * half : row + 2 * half, column - 2 * half : column + 2 * half]
        skin, shape = _posed(cutouts[int(rng.integers(len(cutouts)))], diameter, 2 * half, rng)
        colour = light.on(skin[..., :3], diameter, around, rng)
        shown = (
            skin[..., 3]
            * ~_leaves_before(behind[window], skin[..., 3] > 0.5, hidden, rng)
            * free[window]
        )
        opacity = _blur(shown, light.edge_px)[..., None]
        pixels[window] = pixels[window] + opacity * (colour - pixels[window]) + 0.5
        owner[window][shown > 0.5] = index + 1
        ellipse[index] = int(x), int(y), *shape
        windows.append(window)

    xy, share = ellipse[:, :2].copy(), np.zeros(len(places))
    for index, window in enumerate(windows):
        rows, columns = np.nonzero(owner[window] == index + 1)
        if len(rows):
            xy[index] = columns.mean() + window[1].start, rows.mean() + window[0].start
            xy[index] += 0.5 - margin
            share[index] = min(len(rows) / (np.pi / 4 * places[index, 2] ** 2), 1)
    inside = np.s_[margin:-margin, margin:-margin]
    return (
        pixels[inside].copy(),
        FruitLabels(xy, ellipse=ellipse, visible_share=share),
        owner[inside] > 0,
    )


def _posed(
    cutout: Cutout, diameter: float, side: int, rng: np.random.Generator
) -> tuple[Floats, tuple[float, float, float]]:
    """The cut-out turned, mirrored and a little stretched, and its length, width and angle then."""
    angle, stretch = rng.uniform(0, 2 * np.pi), np.exp(rng.uniform(-np.log(cutout.stretch) / 4, 0.04))
    skin, scale = cutout.skin, diameter * WINDOW / SKIN_PX
    while scale < 0.6:
        skin, scale = np.asarray(cv2.resize(skin, None, None, 0.5, 0.5), np.float32), 2 * scale
    linear = scale * rotation(angle) @ np.diag([stretch, rng.choice([-1, 1]) / stretch])
    shift = (side - 1) / 2 - linear.sum(1) * (len(skin) - 1) / 2
    longer = stretch * np.sqrt(cutout.stretch)
    posed = np.asarray(cv2.warpAffine(skin, np.column_stack([linear, shift]), (side, side)), np.float32)
    return posed, (diameter * longer, diameter / longer, angle % np.pi)


@dataclass(frozen=True)
class _Light:
    """What all fruit of one photo share: the sun, the ripeness, and the camera."""

    sun: Floats
    sunny_share: float
    exposure: float
    tint: Floats
    bloom: float
    edge_px: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "_Light":
        sun = np.array([rng.normal(0, 0.7), -abs(rng.normal(0.5, 0.4)), rng.uniform(-0.5, 1.2)])
        return cls(
            sun / np.linalg.norm(sun),
            rng.choice([0, 0.3, 0.8]),
            np.exp(rng.normal(0, 0.35)),
            np.exp(rng.normal(0, (0.1, 0.2, 0.25))),
            np.exp(rng.uniform(np.log(0.01), np.log(0.22))),
            rng.uniform(0.45, 0.9),
        )

    def on(self, skin: Floats, diameter: float, around: Pixels, rng: np.random.Generator) -> Floats:
        """`skin` as a ball in the light of the pixels `around` it, from 0 to 255."""
        side = len(skin)
        step = max(len(around) // 20, 1)
        haze, bright = _to_linear(np.sort(around[::step, ::step].reshape(-1, 3), 0))[
            (np.array([0.02, 0.7]) * len(around[::step]) ** 2).astype(int)
        ]
        # Against the sky the darkest pixel is no sign of haze.
        haze = np.minimum(haze, 0.22) * (haze.min() < 0.4)
        level = (
            float(np.clip(1.3 * (bright[1] - haze[1]), 0.04, 0.42))
            * self.exposure
            * np.exp(rng.normal(0, 0.4))
        )

        across = ((np.arange(side) + 0.5 - side / 2) / (diameter / 2)).astype(np.float32)
        x, y = across[None], across[:, None]
        z = np.sqrt(np.clip(1 - x**2 - y**2, 0, 1))
        shade = 0.75 - rng.uniform(0.1, 0.45) * y + 0.25 * z + 0.1 * _cloud(side, rng)
        gloss = self.bloom * np.exp(rng.normal(0, 0.4)) * shade + rng.uniform(0, 0.2) * (1 - z) ** 2 * (
            1 - y
        )
        if rng.random() < self.sunny_share:
            sun = self.sun + rng.normal(0, 0.15, 3)
            sunlit = np.clip(3 * (_cloud(side, rng) + rng.normal(0.5, 0.9)), 0, 1)
            direct = np.clip(sun[0] * x + sun[1] * y + sun[2] * z, 0, 1) * sunlit
            shade = shade * rng.uniform(0.3, 0.8) + rng.uniform(2, 5) * direct
            glint = np.exp(
                -(np.square(x - sun[0] / 2) + np.square(y - sun[1] / 2)) / rng.uniform(0.01, 0.08)
            )
            gloss = gloss + direct * (rng.uniform(0, 2.5) * glint + 2 * self.bloom)
        tint = self.tint * np.exp(rng.normal(0, 0.1, 3))
        linear = haze + level * (skin * tint * shade[..., None] + gloss[..., None] * (1, 0.95, 1.1))
        # A camera's highlights turn pale before they clip.
        linear += 0.12 * np.clip(linear.max(2, keepdims=True) - 0.8, 0, 3)
        grain = 1.5 * _cloud(side, rng, grainy=True)[..., None]
        lit: Floats = np.clip(255 * np.sqrt(linear.clip(0, 1)) + grain, 0, 255)
        return lit


def _leaves_before(behind: Pixels, fruit: Bools, hidden: float, rng: np.random.Generator) -> Bools:
    """The pixels that hide that share of the fruit: the brightest leaves, as the nearest, or blades."""
    if not hidden or not fruit.any():
        return np.zeros_like(fruit)
    side = len(fruit)
    red, green, blue = _blur(behind.astype(np.float32), side / 50).transpose(2, 0, 1)
    leafy = 1.5 * green - 0.2 * red - blue
    across = np.linspace(-1, 1, side, dtype=np.float32)
    lean = rng.normal(0, 1.0, 2)
    nearness = (leafy - leafy.mean()) / (leafy.std() + 3) + lean[0] * across + lean[1] * across[:, None]
    for _ in range(rng.choice([0, 0, 1, 2, 4])):
        centre, length = rng.uniform(0.1, 0.9, 2) * side, rng.uniform(0.4, 1) * side
        blade = tuple(centre), (length, length * rng.uniform(0.06, 0.5)), rng.uniform(0, 180)
        nearness += cv2.ellipse(np.zeros((side, side), np.float32), blade, 3, -1)
    covered: Bools = nearness > np.sort(nearness[fruit])[int((1 - hidden) * (fruit.sum() - 1))]
    return covered


def _cloud(side: int, rng: np.random.Generator, grainy: bool = False) -> Floats:
    """(side, side) noise: patches as wide as leaves' shadows, or a sensor's grain."""
    span = min(side, TEXTURE_PX // 2) if grainy else 32
    top, left = rng.integers(TEXTURE_PX - span, size=2)
    tile = noise()[int(grainy), top : top + span, left : left + span]
    return np.asarray(cv2.resize(tile - tile.mean(), (side, side)), np.float32)


def _blur(image: np.ndarray, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def _to_linear(pixels: np.ndarray) -> Floats:
    linear: Floats = np.square(pixels / np.float32(255), dtype=np.float32)
    return linear
