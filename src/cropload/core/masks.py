"""Label images: (height, width) numbers, with 0 for the background and i + 1 for the fruit in row i."""

import math

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.shapes import ellipse_boxes
from cropload.core.types import Detections, Detector, Frame

# Of two outlines that overlap, one whose visible share is a quarter higher lies wholly in front.
_IN_FRONT = 4


def segment(detector: Detector, frame: Frame) -> tuple[Detections, Ints]:
    """A frame's fruit and their label image.

    A detector that draws masks has a method `segment(frame)`. Of any other, the outlines are painted.
    """
    if own := getattr(detector, "segment", None):
        drawn: tuple[Detections, Ints] = own(frame)
        return drawn
    fruit = detector(frame)
    return fruit, paint_outlines(fruit.ellipse, fruit.visible_share, frame.pixels.shape[:2])


def paint_outlines(ellipses: Floats, visible_share: Floats, shape: tuple[int, int]) -> Ints:
    """The label image, of `shape` (height, width), of (N, 5) ellipses. NaN rows paint nothing.

    Where outlines overlap, the better-seen fruit lies in front, and equals meet half way.

    >>> paint_outlines(np.array([[2, 0.5, 4, 4, 0], [4, 0.5, 4, 4, 0]]), np.ones(2), (1, 7))
    array([[1, 1, 1, 2, 2, 2, 0]], dtype=int32)
    """
    numbers, nearest = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    fronts = (1 + _IN_FRONT * np.nan_to_num(visible_share, nan=1)).tolist()
    rows = np.flatnonzero(np.isfinite(ellipses).all(1) & (ellipses[:, 2:4] > 0).all(1))
    boxes = (ellipse_boxes(ellipses[rows]) + np.array([0, 0, 1, 1])).clip(0, np.tile(shape[::-1], 2))
    down, across = (np.arange(side, dtype=np.float32) + 0.5 for side in shape)
    for row, (left, top, right, bottom) in zip(rows.tolist(), boxes.astype(int).tolist(), strict=True):
        x, y, length, width, angle = ellipses[row].tolist()
        cos, sin = 2 * math.cos(angle), 2 * math.sin(angle)
        dx, dy = across[left:right] - x, down[top:bottom, None] - y
        off_centre = np.square(dx * (cos / length) + dy * (sin / length))
        off_centre += np.square(dy * (cos / width) - dx * (sin / width))
        box, front = np.s_[top:bottom, left:right], fronts[row] - off_centre
        won = (off_centre < 1) & (front > nearest[box])
        np.copyto(numbers[box], row + 1, where=won)
        np.copyto(nearest[box], front, where=won)
    return numbers
