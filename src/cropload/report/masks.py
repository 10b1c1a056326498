"""Pictures of masks."""

import cv2
import numpy as np

from cropload.core.columns import Bools, Ints, Pixels

# By 2 * labelled + found: neither, false, missed, hit.
_ERROR_COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 255), (255, 255, 255)], np.uint8)
_RIM_COLOUR = (0, 230, 255)


def draw_regions(pixels: Pixels, numbers: Ints | Bools) -> Pixels:
    """A copy of a photo with each region of its mask or label image outlined, and the rest dimmed."""
    brush = np.ones(2 * [max(numbers.shape) // 1000 + 2], np.uint8)
    picture = np.where(numbers[..., None] > 0, pixels, pixels - pixels // 3)
    picture[cv2.morphologyEx(numbers.astype(np.uint16), cv2.MORPH_GRADIENT, brush) > 0] = _RIM_COLOUR
    return picture


def draw_pixel_errors(found: Bools, labelled: Bools) -> Pixels:
    """Hits white, misses magenta, false pixels green, and the rest black."""
    return _ERROR_COLOURS[2 * labelled.view(np.uint8) + found]
