"""Arithmetic on boxes and ellipses."""

import numpy as np

from cropload.core.columns import Floats, Ints


def box_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of (N, 4) and (M, 4) boxes, as (N, M)."""
    near = np.maximum(first[:, None, :2], second[None, :, :2])
    far = np.minimum(first[:, None, 2:], second[None, :, 2:])
    sides = np.maximum(far - near, 0)
    shared = sides[..., 0] * sides[..., 1]
    areas = [(b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1]) for b in (first, second)]
    iou: Floats = shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-9)
    return iou


def ellipse_boxes(ellipses: Floats) -> Floats:
    """The (N, 4) upright boxes around (N, 5) ellipses."""
    length, width, angle = ellipses[:, 2:].T
    cos, sin = np.cos(angle), np.sin(angle)
    half = np.stack([np.hypot(length * cos, width * sin), np.hypot(length * sin, width * cos)], 1) / 2
    return np.hstack([ellipses[:, :2] - half, ellipses[:, :2] + half])


def group_boxes(boxes: Floats, group: Ints) -> Floats:
    """The box around each group's boxes, a row per group number from 0. Group -1 is left out."""
    joined = np.tile([np.inf, np.inf, -np.inf, -np.inf], (int(group.max(initial=-1)) + 1, 1))
    member = group >= 0
    np.minimum.at(joined[:, :2], group[member], boxes[member, :2])
    np.maximum.at(joined[:, 2:], group[member], boxes[member, 2:])
    return joined
