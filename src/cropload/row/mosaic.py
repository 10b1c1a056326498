"""The middle strip of every view, kept small, for the picture of the whole row."""

from collections import deque
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cropload.core.columns import Pixels
from cropload.row.features import shrink
from cropload.row.views import View

HEIGHT_PX = 270
_MOST_BYTES = 12_000_000


@dataclass(frozen=True, eq=False)
class Strip:
    """Part of the view whose middle is at `x`: from `left` to `right` of that, in the frame's pixels."""

    x: float
    left: float
    right: float
    pixels: Pixels

    def cut(self, left: float, right: float) -> "Strip":
        """The part between two offsets from the view's middle."""
        left, right = max(left, self.left), min(right, self.right)
        columns = self.pixels.shape[1]
        first, last = (
            round((edge - self.left) / (self.right - self.left) * columns) for edge in (left, right)
        )
        first = min(first, columns - 1)
        return Strip(self.x, left, right, self.pixels[:, first : max(last, first + 1)].copy())


class Mosaic:
    """`strips` run from left to right. They are halved whenever they outgrow their memory."""

    def __init__(self) -> None:
        self.strips: deque[Strip] = deque()
        self._height = HEIGHT_PX
        self._bytes = 0

    def add(self, view: View, rgb: Pixels) -> None:
        """Add a view, given its picture at any size. It meets its neighbour half way."""
        width = view.grey.shape[1]
        strip = Strip(view.pose.x, -width / 2, width / 2, shrink(rgb, self._height / len(rgb)).copy())
        if self.strips:
            end = -1 if view.side > 0 else 0
            neighbour = self.strips[end]
            half = (strip.x - neighbour.x) / 2
            self.strips[end] = neighbour.cut(*sorted((half, -view.side * np.inf)))
            strip = strip.cut(*sorted((-half, view.side * np.inf)))
            self._bytes += self.strips[end].pixels.nbytes
        (self.strips.append if view.side > 0 else self.strips.appendleft)(strip)
        if self._bytes > _MOST_BYTES:
            self._height, self._bytes = max(self._height // 2, 1), self._bytes // 4
            self.strips = deque(replace(strip, pixels=_halved(strip.pixels)) for strip in self.strips)


def _halved(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.resize(pixels, [(side + 1) // 2 for side in pixels.shape[1::-1]]), np.uint8)
