"""The pixels that a label covers: polygons, and COCO's run lengths."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Ints
from cropload.io.photos import MAX_PIXELS

_SUBPIXEL_BITS = 4


class Runs(NamedTuple):
    """Lengths of background and fruit in turn, down the columns of a (height, width) `shape`."""

    lengths: Ints
    shape: tuple[int, int]


Region = Runs | list[Floats]
"""Run lengths, or the (N, 2) polygons of a fruit's pieces."""


def read_runs(counts: str | Sequence[int], shape: Sequence[int]) -> Runs:
    """Read COCO's run lengths, as numbers or in its text form.

    >>> read_runs("52203", [4, 4]).lengths.tolist()
    [5, 2, 2, 2, 5]
    """
    lengths = np.array(_unpacked(counts) if isinstance(counts, str) else counts, float)
    height, width = map(int, shape)
    if height * width > MAX_PIXELS:
        raise ValueError("a mask is larger than any photo")
    if not (lengths >= 0).all() or lengths.sum() != height * width:
        raise ValueError("a mask's run lengths do not add up to its size")
    return Runs(lengths.astype(np.int64), (height, width))


def _unpacked(text: str) -> list[int]:
    """Five bits a character, the sixth for "more follows". From the fourth on, numbers are changes."""
    lengths: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - ord("0")
        value, bits = value | (code & 31) << bits, bits + 5
        if bits > 40:
            raise ValueError("a mask's run is too long")
        if not code & 32:
            value -= (1 << bits) if code & 16 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = bits = 0
    return lengths


def paint_regions(regions: Sequence[Region], size: tuple[int, int]) -> Bools:
    """The pixels of a (width, height) photo that lie in any region."""
    mask = np.zeros(size[::-1], np.uint8)
    for polygon in (piece for region in regions if isinstance(region, list) for piece in region):
        # OpenCV counts from a pixel's centre, and also fills the pixels that the outline touches.
        outward = polygon - polygon.mean(0)
        inner = polygon - 0.5 - 0.45 * outward / np.hypot(*outward.T).clip(1)[:, None]
        fixed = (inner.clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        cv2.fillPoly(mask, [fixed], 1, shift=_SUBPIXEL_BITS)
    coded = [region for region in regions if isinstance(region, Runs)]
    for height, width in {runs.shape for runs in coded}:
        columns = np.zeros(height * width, bool)
        for runs in (runs for runs in coded if runs.shape == (height, width)):
            ends = runs.lengths.cumsum().tolist()
            for start, end in zip(ends[::2], ends[1::2], strict=False):
                columns[start:end] = True
        mask |= fit_mask(columns.reshape(width, height).T, size)
    return mask.view(bool)


def fit_mask(mask: Bools, size: tuple[int, int]) -> Bools:
    """A mask that was drawn on a resized copy, at the photo's (width, height)."""
    return np.asarray(
        cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT), bool
    )
