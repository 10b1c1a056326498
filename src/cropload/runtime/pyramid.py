"""Views of a photo at any scale, each drawn from the nearest of its halvings."""

import math
from typing import cast

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels


class Pyramid:
    """A photo and its halvings, made when first needed."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]
        self._levels = [pixels]

    def _level(self, scale: float) -> tuple[Pixels, int]:
        """The smallest halving with at least `scale` of the resolution, and its reduction."""
        wanted = max(0, math.floor(0.1 - math.log2(scale)))
        while len(self._levels) <= wanted and min(self._levels[-1].shape[:2]) >= 2:
            last = self._levels[-1]
            height, width = last.shape[0] // 2, last.shape[1] // 2
            # An exact factor of two takes OpenCV's fast path.
            half = cv2.resize(
                last[: 2 * height, : 2 * width], (width, height), None, 0, 0, cv2.INTER_AREA
            )
            self._levels.append(cast(Pixels, half))
        index = min(wanted, len(self._levels) - 1)
        return self._levels[index], 2**index

    def draw(self, view: Pixels, linear: Floats, shift: Floats) -> None:
        """Fill `view` so that the photo's point `p` lies at `linear @ p + shift`; black outside it."""
        (a, b), (c, d) = linear.tolist()
        level, reduction = self._level(math.sqrt(abs(a * d - b * c)))
        a, b, c, d = a * reduction, b * reduction, c * reduction, d * reduction
        # OpenCV counts from the first pixel's centre, we from its corner.
        matrix = np.array([[a, b, shift[0] + (a + b - 1) / 2], [c, d, shift[1] + (c + d - 1) / 2]])
        cv2.warpAffine(level, matrix, view.shape[1::-1], view, cv2.INTER_LINEAR)
