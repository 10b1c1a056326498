"""Corners of a frame, and which of them are the same in another frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Columns, Floats, Ints, Pixels, column
from cropload.core.footage import Shot
from cropload.geometry.depth import DepthImage, millimetres

# At 240 x 135 a patch holds whole leaves, which look the same after a long step, and through blur.
TRACKING_PIXELS = 32_400
_CORNERS = 800
_PATCH = 11
_NOISE_LEVEL = 5.0  # keeps sky and darkness from being stretched into texture
_LOG_LEVELS = (60 * np.log(np.arange(256) + 15)).astype(np.float32)
_MIN_LIKENESS = 0.45
_RISE_COST = 0.0003  # of likeness, per squared pixel up or down
_NEIGHBOURHOOD_PX = 30
_AGREEING_NEIGHBOURS = 3
_BESIDE = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])


@dataclass(frozen=True, eq=False)
class Features:
    """(N, 2) corners of a small, evenly lit `image`, and their (N, D) patches.

    Attributes:
        pixel: the size of that image's pixels in those of the frame.
        depth_m: (N,) each corner's distance, or NaN.
    """

    image: Pixels
    corners: Floats
    patches: Floats
    pixel: float
    depth_m: Floats


@dataclass(frozen=True, eq=False)
class Matches(Columns):
    """The N corners that two frames share: their index in each, their (N, 2) place in the first, from
    its centre, and their (N, 2) shift to the second. Lengths are in pixels of the frame."""

    first: Ints = column(dtype=np.intp)
    second: Ints = column(dtype=np.intp)
    xy: Floats = column(2, dtype=np.float64)
    shift: Floats = column(2, dtype=np.float64)


def brightness(shot: Shot) -> Pixels:
    """A frame's (height, width) grey levels, by the cheapest way."""
    return shot.grey() if shot.grey else np.asarray(cv2.cvtColor(shot.rgb(), cv2.COLOR_RGB2GRAY))


def shrink(image: Pixels, factor: float) -> Pixels:
    """Reduce an image by about `factor`, which is below 1. Halving is much the fastest way down."""
    width, height = (max(round(side * factor), 1) for side in image.shape[1::-1])
    while image.shape[1] >= 1.9 * width and image.shape[0] >= 2:
        image = np.asarray(cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2)))
    return image if image.shape[1] < 1.05 * width else np.asarray(cv2.resize(image, (width, height)))


def find_features(
    grey: Pixels, area: int = TRACKING_PIXELS, depth: DepthImage | None = None
) -> Features:
    """Corners spread over a (height, width) image, in its shade as in its light."""
    small = shrink(grey, math.sqrt(area / grey.size))
    smooth = cv2.GaussianBlur(cv2.LUT(small, _LOG_LEVELS), (3, 3), 0.6)
    detail = smooth - cv2.blur(smooth, (9, 9))
    even = detail / np.sqrt(cv2.blur(detail * detail, (15, 15)) + _NOISE_LEVEL**2)
    found = cv2.goodFeaturesToTrack(even, _CORNERS, 0.03, 2)
    corners = np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)
    inside = (corners >= 3) & (corners < np.array(small.shape[::-1]) - 3)
    corners = corners[inside.all(axis=1)].astype(np.float32)
    image = np.asarray(cv2.convertScaleAbs(even, alpha=40, beta=128), np.uint8)
    depth_m = np.full(len(corners), np.nan) if depth is None else _depths_m(depth, corners, small.shape)
    patches = cut_patches(even, corners, _PATCH)
    return Features(image, corners, patches, grey.shape[1] / small.shape[1], depth_m)


def _depths_m(depth: DepthImage, corners: Floats, shape: tuple[int, ...]) -> Floats:
    """Corners often lie on an outline, and then belong to the nearer side."""
    around = (corners[:, None] + _BESIDE + 0.5) * np.divide(depth.shape, shape)[::-1]
    x, y = around.astype(int).T
    depths: Floats = np.fmin.reduce(millimetres(depth[y, x])) / 1000
    return depths


def cut_patches(image: Pixels | Floats, centres: Floats, side: int) -> Floats:
    """(N, side * side) patches around (N, 2) pixels, whose dot products are their correlations."""
    half = side // 2
    padded = cv2.copyMakeBorder(image, half, half, half, half, cv2.BORDER_REPLICATE)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side))
    x, y = np.rint(centres).astype(int).clip(0, np.array(image.shape[::-1]) - 1).T
    patches = windows[y, x].reshape(-1, side * side).astype(np.float32, copy=False)
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.sqrt(np.einsum("ij,ij->i", patches, patches))[:, None] + 1e-6
    return patches


def match_features(first: Features, second: Features) -> Matches:
    """Pair the corners of two frames. This needs no guess of the motion, and favours no depth."""
    rows = (f.corners[:, 1:] * math.sqrt(_RISE_COST) for f in (first, second))
    i, j = mutual_best(likeness(first.patches, second.patches, *rows), _MIN_LIKENESS)
    start, end = first.corners[i], second.corners[j]
    slack = 2.5 + np.abs(end - start) * (0.05, 0)
    agreed = count_agreeing(start, end - start, _NEIGHBOURHOOD_PX, slack) >= _AGREEING_NEIGHBOURS
    i, j, start, end = i[agreed], j[agreed], start[agreed], end[agreed]
    if len(i):
        refined, found, _ = cv2.calcOpticalFlowPyrLK(
            first.image,
            second.image,
            start,
            end.copy(),
            winSize=(8, 8),
            maxLevel=0,
            criteria=(cv2.TERM_CRITERIA_COUNT, 3, 0),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        end = np.where((found > 0) & (np.abs(refined - end) < 1.5), refined, end)
    centre = (np.array(first.image.shape[::-1]) - 1) / 2
    return Matches(i, j, (start - centre) * first.pixel, (end - start) * first.pixel)


def likeness(first: Floats, second: Floats, first_at: Floats, second_at: Floats) -> Floats:
    """The (N, M) correlations of two sets of patches, less the squared distances between them.

    The square is written out as more columns, so that one matrix product does it all.
    """
    left = [first, 2 * first_at, -(first_at**2).sum(axis=1), -np.ones(len(first))]
    right = [second, second_at, np.ones(len(second)), (second_at**2).sum(axis=1)]
    wide = (np.column_stack([np.asarray(part, np.float32) for part in side]) for side in (left, right))
    scores: Floats = next(wide) @ next(wide).T
    return scores


def mutual_best(scores: Floats, least: float) -> tuple[Ints, Ints]:
    """The row and column indices of the entries above `least` that are the best of both."""
    if not scores.size:
        return np.empty(0, int), np.empty(0, int)
    rows, best = np.arange(len(scores)), scores.argmax(axis=1)
    value = scores[rows, best]
    mutual = (value > least) & (value >= scores.max(axis=0)[best])
    return rows[mutual], best[mutual]


def count_agreeing(xy: Floats, shift: Floats, reach: float, slack: Floats) -> Ints:
    """For each of N points, how many others within `reach` shift as it does, to within `slack`."""
    places, shifts, slacks = (np.array(part.T, np.float32, order="C") for part in (xy, shift, slack))
    agree = np.ones((len(xy), len(xy)), bool)
    for axis in (0, 1):
        agree &= np.abs(places[axis, :, None] - places[axis]) < reach
        agree &= np.abs(shifts[axis, :, None] - shifts[axis]) < slacks[axis, ..., None]
    others: Ints = agree.sum(axis=1, dtype=np.int16) - 1
    return others
