"""Covering the places that may hold fruit with few rectangles, each at its fruit's own scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Ints
from cropload.core.maps import Counter
from cropload.detect.scout import FruitMap
from cropload.runtime.tiling import PACKING_GRID, PAGE_WIDTH, round_up

HALO_PX = 12
# Fruit within this ratio of sizes is counted at one scale.
BAND_RATIO = 2.6
SMALLEST_FRUIT_PX = 6.0
_LONGEST_CORE_PX = PAGE_WIDTH - 2 * HALO_PX - 2 * PACKING_GRID


@dataclass(frozen=True)
class Patch:
    """A rectangle of the photo as enlarged by `scale`, in the pixels of that enlargement."""

    scale: float
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Cover:
    """Patches, and for each cell of the fruit map the index of the patch that counts it, or -1."""

    patches: list[Patch]
    owner: Ints
    cell_px: float

    def owns(self, patch: Ints, xy: Floats, slack_px: Floats) -> Bools:
        """Whether each point is within `slack_px` of its patch's cells, so none falls between two."""
        corners = xy[:, None] + slack_px[:, None, None] * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
        cells = (corners / self.cell_px).astype(int).clip(0, np.array(self.owner.shape[::-1]) - 1)
        owned: Bools = (self.owner[cells[..., 1], cells[..., 0]] == patch[:, None]).any(1)
        return owned


def cover_fruit(fruit_map: FruitMap, threshold: float, fruit_px: float = Counter.FRUIT_PX) -> Cover:
    """Patches that show fruit at `fruit_px`, over every cell whose chance of it is above `threshold`."""
    typical = max(float(fruit_map.fruit_diameters([0.5], by_area=True)[1][0]), SMALLEST_FRUIT_PX)
    possible = (fruit_map.presence > threshold) & (fruit_map.log_diameter > math.log(SMALLEST_FRUIT_PX))
    bands = np.round((fruit_map.log_diameter - math.log(typical)) / math.log(BAND_RATIO))
    # Sizes are least sure where fruit is least likely, at the rim of a bunch: go by its inside.
    inside = fruit_map.presence**4 * possible
    weight = cv2.GaussianBlur(inside, (5, 5), 0).clip(1e-12)
    bands = np.round(cv2.GaussianBlur(bands * inside, (5, 5), 0) / weight)

    patches: list[Patch] = []
    owner = np.zeros(possible.shape, np.float32)
    # The typical size comes last, and so wins the cells that two patches could claim.
    for band in sorted(np.unique(bands[possible]), key=abs, reverse=True):
        in_band = possible & (bands == band)
        diameter = typical if band == 0 else math.exp(np.median(fruit_map.log_diameter[in_band]))
        scale = fruit_px / diameter
        cell_px = fruit_map.cell_px * scale
        _, regions, boxes, _ = cv2.connectedComponentsWithStats(in_band.view(np.uint8))
        for region, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1):
            cells = regions[y : y + height, x : x + width] == region
            if fruit_map.presence[y : y + height, x : x + width][cells].max() < min(2 * threshold, 0.9):
                continue
            for left, top, part in _rectangles(cells, x, y, cell_px):
                rows, columns = part.shape
                patches.append(_patch(scale, cell_px, left, top, columns, rows))
                owner[top : top + rows, left : left + columns][part] = len(patches)
    # A fruit's centre may lie just outside the cells that gave it away.
    owner = np.where(owner > 0, owner, cv2.dilate(owner, np.ones((3, 3), np.uint8)))
    return Cover(patches, owner.astype(np.int32) - 1, fruit_map.cell_px)


def _rectangles(cells: Bools, left: int, top: int, cell_px: float) -> Iterator[tuple[int, int, Bools]]:
    """Halve a region until its parts fit a page and fill their rectangles well."""
    rows, columns = np.flatnonzero(cells.any(1)), np.flatnonzero(cells.any(0))
    if not len(rows):
        return
    cells = cells[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    left, top = left + int(columns[0]), top + int(rows[0])
    height, width = cells.shape
    empty_px = (cells.size - np.count_nonzero(cells)) * cell_px**2
    fits = max(height, width) * cell_px <= _LONGEST_CORE_PX
    if fits and empty_px < 8 * HALO_PX * min(height, width) * cell_px + 64**2:
        yield left, top, cells
    elif width >= height:
        yield from _rectangles(cells[:, : width // 2], left, top, cell_px)
        yield from _rectangles(cells[:, width // 2 :], left + width // 2, top, cell_px)
    else:
        yield from _rectangles(cells[: height // 2], left, top, cell_px)
        yield from _rectangles(cells[height // 2 :], left, top + height // 2, cell_px)


def _patch(scale: float, cell_px: float, left: int, top: int, columns: int, rows: int) -> Patch:
    width, height = (round_up(n * cell_px + 2 * HALO_PX, PACKING_GRID) for n in (columns, rows))
    centre_x, centre_y = (left + columns / 2) * cell_px, (top + rows / 2) * cell_px
    return Patch(scale, round(centre_x - width / 2), round(centre_y - height / 2), width, height)
