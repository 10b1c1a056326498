"""The clean-up of a mask of picked fruit: noise, holes and stems."""

import cv2
import numpy as np

from cropload.core.columns import Bools
from cropload.core.shapes import mask_ellipse
from cropload.geometry.blobs import Blob, connected, depth, split_touching

SMALLEST_FRUIT = 0.02  # across, as a share of the picture's longer side
EROSION = 0.35  # as a share of the fruit's radius
MAX_ECCENTRICITY = 0.93
_GAP_SOLIDITY = 0.8


def clean_mask(mask: Bools) -> list[Blob]:
    """The single fruit of a mask, without specks, holes and stems."""
    radius = max(SMALLEST_FRUIT * max(mask.shape) / 2, 4)
    bodies = [
        _without_stem(part)
        for blob in connected(mask, np.pi * radius**2)
        for part in split_touching(Blob(blob.box, _filled(blob.mask)), radius)
    ]
    return [body for body in bodies if body.area >= np.pi * radius**2]


def _filled(mask: Bools) -> Bools:
    """Highlights, blemishes and shaded parts are filled in. Gaps between touching fruit stay."""
    filled = mask.astype(np.uint8)
    outlines, family = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [outline for outline, (*_, parent) in zip(outlines, family[0], strict=True) if parent >= 0]
    cv2.fillPoly(filled, [hole for hole in holes if not _is_gap(hole)], 1)
    return filled.view(bool)


def _is_gap(hole: cv2.typing.MatLike) -> bool:
    """Fruit bulge into a gap from three sides or more, and smoothly."""
    area, hull = cv2.contourArea(hole), cv2.convexHull(hole)
    if not 20 < area < _GAP_SOLIDITY * cv2.contourArea(hull):
        return False
    corners = cv2.approxPolyDP(hull, 0.25 * area**0.5, True)[:, 0]
    middles = ((corners + np.roll(corners, 1, 0)) / 2).tolist()
    bulges = sum(cv2.pointPolygonTest(hole, middle, True) < -0.5 for middle in middles)
    return bulges >= 3 and cv2.arcLength(hole, True) < 1.2 * cv2.arcLength(hull, True)


def _without_stem(blob: Blob) -> Blob:
    """Erode until stems part from the fruit, drop the eccentric parts, and dilate again."""
    deep = depth(blob.mask)
    reach = EROSION * deep.max()
    core = max(connected(deep > reach), key=lambda part: part.area)
    length, width = mask_ellipse(core.mask)[2:4] + 2 * reach
    outside = np.ones(blob.mask.shape, np.uint8)
    outside[core.box] = ~core.mask | (1 - (width / length) ** 2 > MAX_ECCENTRICITY**2)
    near = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_5) <= reach + 1
    return blob.part(near & blob.mask)
