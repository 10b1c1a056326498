"""From a mask of fruit to single fruit."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Ints

NECK = 0.88
"""Two discs are two fruit if the way between them narrows to this share of the smaller one."""
# A bulge smaller than this share of the disc beside it is a crown or a stem.
_SMALLEST_NEIGHBOUR = 0.35
_ALONG = np.linspace(0, 1, 24)[:, None, None]


class Blob(NamedTuple):
    """A part of a picture: `mask` covers its `box`, a pair of slices."""

    box: tuple[slice, slice]
    mask: Bools

    @property
    def corner(self) -> Ints:
        return np.array([self.box[1].start, self.box[0].start])

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def part(self, mask: Bools) -> "Blob":
        """The blob of a mask that covers the same box."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        x, y = self.corner + np.array([left, top])
        return Blob(np.s_[y : y + height, x : x + width], mask[top : top + height, left : left + width])


def connected(mask: Bools, smallest_area: float = 1) -> Iterator[Blob]:
    """The connected parts of a mask that have at least that many pixels."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    for number in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= smallest_area) + 1:
        left, top, width, height, _ = stats[number].tolist()
        box = np.s_[top : top + height, left : left + width]
        yield Blob(box, numbers[box] == number)


def depth(mask: Bools) -> Floats:
    """Each pixel's distance from the outside, which includes all beyond the mask's box."""
    distance = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.asarray(distance, np.float32)[1:-1, 1:-1]


def split_touching(blob: Blob, smallest_radius: float = 2.5) -> list[Blob]:
    """Cut a blob at its necks. Each pixel goes to the nearest of the discs that fit inside."""
    radius = depth(blob.mask)
    is_peak = (radius >= cv2.dilate(radius, np.ones((5, 5), np.uint8))) & (radius >= smallest_radius)
    peaks = np.argwhere(is_peak)[np.argsort(-radius[is_peak], kind="stable")]
    discs = peaks[:1]
    for peak in peaks[1:]:
        own, radii = radius[*peak], radius[*discs.T]
        gaps = np.hypot(*(discs - peak).T) - radii
        if gaps.min() > 0 and own >= _SMALLEST_NEIGHBOUR * radii[gaps.argmin()]:
            ways = (peak + _ALONG * (discs - peak)).round().astype(int)
            if radius[ways[..., 0], ways[..., 1]].min(0).max() < min(NECK * own, own - 1):
                discs = np.vstack([discs, peak])
    if len(discs) < 2:
        return [blob]
    owner = np.zeros(blob.mask.shape, np.int32)
    # Shrunk by the same length, so that overlapping discs meet half way.
    radii = radius[*discs.T] - 0.8 * radius[*discs.T].min()
    for number, ((y, x), reach) in enumerate(zip(discs.tolist(), radii, strict=True), 1):
        cv2.circle(owner, (x, y), round(reach), number, -1)
    nearest = cv2.distanceTransformWithLabels(
        (owner == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    owner = owner[owner > 0][np.asarray(nearest) - 1] * blob.mask
    return [blob.part(own) for number in range(len(discs)) if (own := owner == number + 1).any()]


def label_image(blobs: list[Blob], shape: tuple[int, ...]) -> Ints:
    """Blob i as the number i + 1. Where blobs overlap, the earlier one lies in front."""
    numbers = np.zeros(shape, np.int32)
    for number, blob in reversed(list(enumerate(blobs, 1))):
        numbers[blob.box][blob.mask] = number
    return numbers


def enlarge(numbers: Ints, shape: tuple[int, ...]) -> Ints:
    """A label image at a larger (height, width), with smooth outlines."""
    if numbers.shape == shape:
        return numbers
    inside = cv2.resize(cv2.blur(255 * (numbers > 0).view(np.uint8), (3, 3)), shape[::-1]) > 127
    grown = np.where(numbers, numbers, cv2.dilate(numbers.astype(np.float32), np.ones((3, 3), np.uint8)))
    large = cv2.resize(grown.astype(np.int32), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(large * inside, np.int32)
