"""The shape of each bunch, from its berries' outlines."""

import cv2
import numpy as np

from cropload.core.columns import Floats, Ints


def group_means(values: Floats, group: Ints, groups: int) -> Floats:
    """The mean of each group's finite values, NaN where it has none. Group -1 is left out.

    >>> group_means(np.array([1.0, 3.0, np.nan, 9.0]), np.array([0, 0, 1, -1]), 2).tolist()
    [2.0, nan]
    """
    used = np.isfinite(values) & (group >= 0)
    members = np.bincount(group[used], minlength=groups)
    return np.bincount(group[used], values[used], groups) / np.where(members, members, np.nan)


def bunch_extents(xy: Floats, diameter: Floats, bunch: Ints, bunches: int) -> Floats:
    """(bunches, 2) the length along each bunch's main axis and the width across it, rim to rim."""
    sized = (bunch >= 0) & np.isfinite(diameter)
    bunch, radius = bunch[sized], diameter[sized] / 2
    x, y = (axis - group_means(axis, bunch, bunches)[bunch] for axis in xy[sized].T)
    spread = (np.bincount(bunch, moment, bunches) for moment in (2 * x * y, x * x - y * y))
    angle = np.arctan2(*spread)[bunch] / 2
    cos, sin = np.cos(angle), np.sin(angle)
    along, across = x * cos + y * sin, y * cos - x * sin
    reach = np.full((4, bunches), -np.inf)
    for farthest, offset in zip(reach, (along, across, -along, -across), strict=True):
        np.maximum.at(farthest, bunch, offset + radius)
    extents = -np.sort(-(reach[:2] + reach[2:]).T)
    return np.where(np.isfinite(extents), extents, np.nan)


def covered_area(diameter: Floats, visible_share: Floats, bunch: Ints, bunches: int) -> Floats:
    """(bunches,) the area that each bunch's berries show."""
    members = np.bincount(bunch[bunch >= 0], minlength=bunches)
    return members * group_means(np.pi / 4 * diameter**2 * visible_share, bunch, bunches)


def compactness(
    xy: Floats, diameter: Floats, visible_share: Floats, bunch: Ints, bunches: int
) -> Floats:
    """(bunches,) the share of each bunch's convex outline that its berries cover, from 0 to 1."""
    covered = covered_area(diameter, visible_share, bunch, bunches)
    radius, enclosed = group_means(diameter / 2, bunch, bunches), np.full(bunches, np.nan)
    for number in np.flatnonzero(np.isfinite(covered) & (covered > 0)):
        # The hull of the middles, grown by a berry's radius.
        hull = cv2.convexHull(xy[(bunch == number) & np.isfinite(diameter)].astype(np.float32))
        rim = cv2.arcLength(hull, closed=True) * radius[number] + np.pi * radius[number] ** 2
        enclosed[number] = cv2.contourArea(hull) + rim
    shares: Floats = np.minimum(covered / enclosed, 1)
    return shares
