"""What a real camera does to the light: blur, exposure, noise, sharpening and compression."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels


@dataclass(frozen=True)
class Faults:
    """The defaults are a flawless camera.

    Attributes:
        gain: exposure and white balance, for red, green and blue.
        veil: stray light added everywhere.
        defocus_px: the blur of things a fifth farther or nearer than the focus.
        motion_px: how far the picture moves, in x and y, while the shutter is open.
        noise: deviation, in 8-bit levels.
        jpeg_quality: None for no compression.
    """

    gain: tuple[float, float, float] = (1.0, 1.0, 1.0)
    veil: float = 0.0
    contrast: float = 0.0
    saturation: float = 1.0
    blur_px: float = 0.0
    defocus_px: float = 0.0
    motion_px: tuple[float, float] = (0.0, 0.0)
    noise: float = 0.0
    sharpening: float = 0.0
    jpeg_quality: int | None = None
    seed: int = 0


def draw_faults(rng: np.random.Generator, fruit_px: float) -> Faults:
    """A random camera, whose blur leaves fruit `fruit_px` across still countable."""
    red, green, blue = np.exp(rng.normal(0.08, 0.26) + rng.normal(0, [0.06, 0.02, 0.11]))
    motion = rng.normal(0, [0.13, 0.06]) * min(fruit_px, 40) * (rng.random() < 0.1)
    return Faults(
        gain=(red, green, blue),
        veil=0.04 * rng.random() ** 7,
        contrast=rng.uniform(0.0, 0.6),
        saturation=rng.uniform(0.8, 1.2),
        blur_px=0.3 + fruit_px * 0.033 * rng.random() ** 3,
        defocus_px=fruit_px * 0.09 * rng.random() * (rng.random() < 0.6),
        motion_px=(motion[0], motion[1]),
        noise=0.6 + 5 * rng.random() ** 3,
        sharpening=max(rng.uniform(-0.5, 1.1), 0.0),
        jpeg_quality=int(rng.uniform(60, 98)),
        seed=int(rng.integers(2**31)),
    )


def blurred(image: Floats, sigma_px: float) -> Floats:
    """Gaussian blur, done on a smaller copy when it is wide."""
    height, width = image.shape[:2]
    shrink = min(int(sigma_px / 1.5), height, width)
    if shrink < 2:
        size = 2 * int(2.5 * sigma_px + 0.5) + 1
        return np.asarray(cv2.GaussianBlur(image, (size, size), sigma_px), np.float32)
    small = cv2.resize(image, (width // shrink, height // shrink), interpolation=cv2.INTER_AREA)
    return np.asarray(
        cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / shrink), (width, height)), np.float32
    )


def develop(light: Floats, depth_m: Floats, focus_m: float, faults: Faults) -> Pixels:
    """Turn (H, W, 3) linear light into an 8-bit photo."""
    if faults.defocus_px > 0.6:
        light = _defocus(light, depth_m, focus_m, faults.defocus_px)
    if max(map(abs, faults.motion_px)) >= 1:
        light = np.asarray(cv2.filter2D(light, -1, _streak(*faults.motion_px)), np.float32)
    grey = np.tile([0.25, 0.65, 0.1], (3, 1))
    colour = (grey + faults.saturation * (np.eye(3) - grey)) * faults.gain
    exposed = cv2.transform(light, np.column_stack([colour, np.full(3, faults.veil)]))
    # Level k stands for the light (k / 128)^2: fine steps in the shadows, and room above white.
    levels = cv2.convertScaleAbs(np.sqrt(np.maximum(exposed, 0, out=exposed), out=exposed), alpha=128)
    pixels = cv2.LUT(levels, _tone_curve(faults.contrast))
    if faults.blur_px:
        pixels = cv2.GaussianBlur(pixels, (0, 0), faults.blur_px)
    if faults.noise:
        pixels = cv2.addWeighted(
            pixels, 1, _grain(pixels.shape, faults.seed), faults.noise / 32, -4 * faults.noise
        )
    if faults.sharpening:
        soft = cv2.GaussianBlur(pixels, (5, 5), 1.2)
        pixels = cv2.addWeighted(pixels, 1 + faults.sharpening, soft, -faults.sharpening, 0)
    if faults.jpeg_quality:
        encoded = cv2.imencode(
            ".jpg",
            cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR),
            [cv2.IMWRITE_JPEG_QUALITY, faults.jpeg_quality],
        )[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)
    return np.asarray(pixels, np.uint8)


def _defocus(light: Floats, depth_m: Floats, focus_m: float, defocus_px: float) -> Floats:
    """Fade to a blurred copy away from the focus. The backdrop brings its own blur."""
    coarse = depth_m[::2, ::2]
    away = np.where(coarse < 100, np.minimum(np.abs(coarse - focus_m) * (5 / focus_m), 1), 0)
    share = cv2.resize(np.minimum(1.3 * blurred(away, defocus_px / 2), 1), depth_m.shape[::-1])
    return np.asarray(cv2.blendLinear(blurred(light, defocus_px), light, share, 1 - share), np.float32)


def _streak(across_px: float, down_px: float) -> Floats:
    reach = [int(abs(length) / 2) + 1 for length in (down_px, across_px)]
    points = np.linspace(-0.5, 0.5, 64)
    edges = [np.arange(-side - 0.5, side + 1) for side in reach]
    return np.asarray(np.histogram2d(points * down_px, points * across_px, edges)[0] / len(points))


def _tone_curve(contrast: float) -> Pixels:
    light = (np.arange(256) / 128) ** 2
    level = np.minimum(1.03 * light / (1 + light**3) ** (1 / 3), 1) ** (1 / 2.2)
    level += contrast * (level * level * (3 - 2 * level) - level)
    return np.asarray(np.round(255 * level), np.uint8)


@cache
def _grain_tile() -> Pixels:
    rng = np.random.default_rng(0)
    grain = cv2.GaussianBlur(
        rng.normal(size=(512, 512, 1)) + 0.5 * rng.normal(size=(512, 512, 3)), (0, 0), 0.5
    )
    return np.asarray(np.clip(128.5 + 32 * grain / grain.std(), 0, 255), np.uint8)


def _grain(shape: tuple[int, ...], seed: int) -> Pixels:
    top, left = np.random.default_rng(seed).integers(512, size=2)
    tiled = cv2.repeat(_grain_tile(), int(top + shape[0]) // 512 + 1, int(left + shape[1]) // 512 + 1)
    return np.asarray(tiled[top : top + shape[0], left : left + shape[1]], np.uint8)
