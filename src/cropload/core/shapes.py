"""Arithmetic on boxes and ellipses."""

import numpy as np

from cropload.core.columns import Bools, Floats, Ints


def box_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of (N, 4) and (M, 4) boxes, as (N, M)."""
    a, b = first.T[:, :, None], second.T[:, None]
    width, height = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    shared = width * height
    iou: Floats = shared / np.maximum(areas - shared, 1e-9)
    return iou


def rotation(angle: float) -> Floats:
    """The (2, 2) matrix that turns by `angle` radians, from +x towards +y."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def ellipse_boxes(ellipses: Floats) -> Floats:
    """The (N, 4) upright boxes around (N, 5) ellipses."""
    length, width, angle = ellipses[:, 2:].T
    cos, sin = np.cos(angle), np.sin(angle)
    half = np.stack([np.hypot(length * cos, width * sin), np.hypot(length * sin, width * cos)], 1) / 2
    return np.hstack([ellipses[:, :2] - half, ellipses[:, :2] + half])


def moment_ellipses(x: Floats, y: Floats, xx: Floats, xy: Floats, yy: Floats) -> Floats:
    """The (N, 5) ellipses of patches, from the means of their pixels' indices and of their products."""
    # A pixel is a square, with a variance of 1/12 of its own.
    xx, xy, yy = xx - x * x + 1 / 12, xy - x * y, yy - y * y + 1 / 12
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    axes = 4 * np.sqrt([mean + spread, mean - spread])
    return np.column_stack([x + 0.5, y + 0.5, *axes, np.arctan2(2 * xy, xx - yy) / 2])


def mask_ellipse(mask: Bools) -> Floats:
    """The (5,) ellipse with the same moments as a mask."""
    y, x = np.nonzero(mask)
    ellipse: Floats = moment_ellipses(*np.mean([x, y, x * x, x * y, y * y], 1, keepdims=True))[0]
    return ellipse


def group_boxes(boxes: Floats, group: Ints) -> Floats:
    """The box around each group's boxes, a row per group number from 0. Group -1 is left out."""
    joined = np.tile([np.inf, np.inf, -np.inf, -np.inf], (int(group.max(initial=-1)) + 1, 1))
    member = group >= 0
    np.minimum.at(joined[:, :2], group[member], boxes[member, :2])
    np.maximum.at(joined[:, 2:], group[member], boxes[member, 2:])
    return joined


def ellipse_outlines(ellipses: Floats, corners: int = 16) -> Floats:
    """(N, corners, 2) points around (N, 5) ellipses."""
    x, y, length, width, angle = ellipses.T[..., None]
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    along, across = length / 2 * np.cos(turn), width / 2 * np.sin(turn)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([x + along * cos - across * sin, y + along * sin + across * cos], axis=-1)


def bunch_boxes(xy: Floats, ellipses: Floats, bunch: Ints, size: tuple[int, int]) -> Floats:
    """The box around each bunch's outlines, or else its dots, within a (width, height) photo."""
    boxes = ellipse_boxes(ellipses)
    boxes = np.where(np.isnan(boxes), np.tile(xy, 2), boxes)
    return group_boxes(boxes, bunch).clip(0, np.tile(size, 2))


def pairs_within(x: Floats, low: Floats, high: Floats) -> tuple[Ints, Ints]:
    """All index pairs (i, j) with low[i] <= x[j] < high[i], for ascending `x`."""
    start = np.searchsorted(x, low)
    partners = np.maximum(np.searchsorted(x, high) - start, 0)
    first = np.repeat(np.arange(len(low)), partners)
    return first, np.arange(len(first)) + np.repeat(start - partners.cumsum() + partners, partners)
