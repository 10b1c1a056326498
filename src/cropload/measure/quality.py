"""Whether a photo is good enough to count."""

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.crops import Crop
from cropload.core.types import Detections
from cropload.measure.faults import Fault

_LEAST_BERRY_PX, _LEAST_LONE_PX = 12, 9  # berries that touch run together sooner
_UNCOUNTABLE_PX = 7.5
_LEAST_BRIGHTNESS = 40  # of 255, in the brightest hundredth of the photo
_LEAST_SHARPNESS = 0.088  # here a fruit's edge is smeared over about a fifth of its width
_PATCHES, _PATCH_PX, _LAG = 16, 32, 4


def photo_faults(pixels: Pixels, fruit: Detections, crop: Crop) -> list[Fault]:
    """The reasons to doubt the count of this photo."""
    sized = np.sort(fruit.diameter_px[np.isfinite(fruit.diameter_px)])
    diameter = float(sized[len(sized) // 2]) if len(sized) else max(pixels.shape) / 60
    faults = []
    if brightness(pixels) < _LEAST_BRIGHTNESS:
        faults.append(Fault.DARK)
    elif (sharp := sharpness(pixels, fruit.xy, diameter)) < _LEAST_SHARPNESS:
        faults.append(Fault.BLURRED)
    elif np.isnan(sharp) and not len(fruit):
        faults.append(Fault.BLANK)
    if len(sized) and diameter < (_LEAST_LONE_PX if crop.plant == "tree" else _LEAST_BERRY_PX):
        faults.append(Fault.TOO_DISTANT if diameter < _UNCOUNTABLE_PX else Fault.DISTANT)
    if not len(fruit):
        faults.append(Fault.NO_FRUIT)
    return faults


def brightness(pixels: Pixels) -> int:
    """The level that the brightest hundredth reaches, so that lamp-lit fruit at night is not dark."""
    levels = cv2.resize(pixels, (48, 48), interpolation=cv2.INTER_NEAREST).ravel()
    return int(np.searchsorted(np.bincount(levels).cumsum(), 0.99 * len(levels)))


def sharpness(pixels: Pixels, xy: Floats, diameter_px: float) -> float:
    """How abrupt edges are around the fruit, in the worst direction: 1/4 for a step, 1/16 for a slope.

    It compares the change over 1/16 of a fruit with that over 1/4, so enlarging a photo does not alter
    it and a soft background does not count. With no fruit it looks all over. NaN with no edges at all.
    """
    height, width = pixels.shape[:2]
    # A smeared bunch can pass for one huge berry, so the yardstick has a limit.
    side = min(round(2 * max(min(diameter_px, max(height, width) / 12), _PATCH_PX / 2)), height, width)
    if not len(xy):
        xy = (np.indices((4, 4)).reshape(2, -1).T + 0.5) / 4 * (width, height)
    middles = xy[np.linspace(0, len(xy) - 1, min(_PATCHES, len(xy))).astype(int)]
    corners = (middles - side / 2).clip(0, (width - side, height - side)).astype(int).tolist()
    twice = (2 * _PATCH_PX, 2 * _PATCH_PX)
    strip = np.vstack([cv2.resize(pixels[y : y + side, x : x + side], twice) for x, y in corners])
    grey = cv2.resize(cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY), None, fx=0.5, fy=0.5)
    patches = grey.reshape(-1, _PATCH_PX, _PATCH_PX).astype(np.float32)

    def change(down: int, right: int) -> float:
        rows, left, columns = _PATCH_PX - _LAG, _LAG, _PATCH_PX - 2 * _LAG
        here = patches[:, :rows, left : left + columns]
        step = patches[:, down : down + rows, left + right : left + right + columns] - here
        return float(np.einsum("ijk,ijk->", step, step))

    changes = [
        (change(*way), change(*np.multiply(way, _LAG))) for way in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    return min((fine / coarse for fine, coarse in changes if coarse), default=np.nan)
