"""Label images: (height, width) numbers, with 0 for the background and i + 1 for the fruit in row i."""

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
    fronts = _IN_FRONT * np.nan_to_num(visible_share, nan=1)
    rows = np.flatnonzero(np.isfinite(ellipses).all(1) & (ellipses[:, 2:4] > 0).all(1))
    boxes = (ellipse_boxes(ellipses[rows]) + np.array([0, 0, 1, 1])).clip(0, np.tile(shape[::-1], 2))
    for row, (left, top, right, bottom) in zip(rows, boxes.astype(int), strict=True):
        x, y, length, width, angle = ellipses[row]
        across, down = np.arange(left, right) + 0.5 - x, np.arange(top, bottom)[:, None] + 0.5 - y
        cos, sin = 2 * np.cos(angle), 2 * np.sin(angle)
        depth = 1 - ((across * cos + down * sin) / length) ** 2
        depth -= ((down * cos - across * sin) / width) ** 2
        box = np.s_[top:bottom, left:right]
        won = (depth > 0) & (depth + fronts[row] > nearest[box])
        numbers[box][won], nearest[box][won] = row + 1, depth[won] + fronts[row]
    return numbers
