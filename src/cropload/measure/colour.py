"""Whether each berry has turned colour."""

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.types import Detections

_SPOTS = np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]], np.float32) * 0.17  # in diameters
_GREEN = 0.03  # the least excess of green, as a share of brightness, in a green or yellow berry
_BURNT_OUT = 240  # white from overexposure, which dark berries hardly reach


def turned(pixels: Pixels, fruit: Detections) -> Floats:
    """(N,) 1 for a pink, red or black berry and 0 for a green or yellow one. NaN in a grey photo.

    Five spots vote, so that a highlight or a stem does not decide.
    """
    spots = fruit.xy[:, None] + np.fmax(fruit.diameter_px, 6)[:, None, None] * _SPOTS
    x, y = (spots[..., axis].astype(np.intp).clip(0, pixels.shape[1 - axis] - 1) for axis in (0, 1))
    red, green, blue = pixels[y, x].T.astype(np.float32)
    if np.array_equal(red, green) and np.array_equal(green, blue):
        return np.full(len(fruit), np.nan)
    votes = (2 * green - red - blue < _GREEN * (red + green + blue)) & (green < _BURNT_OUT)
    return np.where(votes.sum(0) > len(_SPOTS) / 2, 1.0, 0.0)
