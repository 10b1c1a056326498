"""Covering the places that may hold fruit with few rectangles, each at its fruit's own scale."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Ints
from cropload.detect.scout import FruitMap
from cropload.runtime.tiling import PACKING_GRID, PAGE_WIDTH, round_up

HALO_PX = 7
# Somewhat above the counter's usual size, which helps it with small and half-hidden fruit.
COUNTING_PX = 26.0
# Fruit that hangs alone varies more in distance, and is told by what surrounds it.
LONE_PX, LONE_HALO_PX = 31.0, 16
# Fruit within this ratio of sizes is counted at one scale.
BAND_RATIO = 2.6
SMALLEST_FRUIT_PX = 6.0
# A region is counted if the scout is this sure of it somewhere. Leaves pass for fruit of an odd size.
CONVINCING, CONVINCING_ODD_SIZE = 0.5, 0.8
# Below this threshold those two fall with it, for fruit that hangs singly and half hidden.
USUAL_REGION = 0.2
# A rectangle is halved if it has more empty area than these halos and one more patch would cost.
SPLIT_HALOS, PATCH_COST_PX = 8, 60**2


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


def cover_fruit(
    fruit_map: FruitMap, threshold: float, fruit_px: float = COUNTING_PX, halo_px: int = HALO_PX
) -> Cover:
    """Patches that show fruit at `fruit_px`, over every cell whose chance of it is above `threshold`."""
    presence, log_diameter = fruit_map.presence, fruit_map.log_diameter
    typical = fruit_map.fruit_diameters([0.5], by_area=True)[1][0]
    possible = (presence > threshold) & (log_diameter > math.log(SMALLEST_FRUIT_PX))
    # Sizes are least sure where fruit is least likely, at the rim of a bunch: go by its inside.
    trust = presence**4 * possible
    bands = np.round((log_diameter - math.log(typical)) / math.log(BAND_RATIO))
    bands = np.round(
        cv2.GaussianBlur(bands * trust, (5, 5), 0) / cv2.GaussianBlur(trust, (5, 5), 0).clip(1e-12)
    )

    patches: list[Patch] = []
    owner = np.zeros(possible.shape, np.float32)

    def cover(cells: Bools, left: int, top: int) -> None:
        """Halve a region until its parts fit a page and fill their rectangles well."""
        x, y, columns, rows = cv2.boundingRect(cells.view(np.uint8))
        cells, left, top = cells[y : y + rows, x : x + columns], left + x, top + y
        window = np.s_[top : top + rows, left : left + columns]
        weights = trust[window][cells]
        scale = fruit_px / math.exp(weights @ log_diameter[window][cells] / weights.sum())
        cell_px = fruit_map.cell_px * scale
        fits = max(rows, columns) * cell_px <= PAGE_WIDTH - 2 * halo_px - 2 * PACKING_GRID
        empty_px = (cells.size - len(weights)) * cell_px**2
        if fits and empty_px < SPLIT_HALOS * halo_px * min(rows, columns) * cell_px + PATCH_COST_PX:
            patches.append(_patch(scale, cell_px, halo_px, left, top, columns, rows))
            owner[window][cells] = len(patches)
        elif columns >= rows:
            cover(cells[:, : columns // 2], left, top)
            cover(cells[:, columns // 2 :], left + columns // 2, top)
        else:
            cover(cells[: rows // 2], left, top)
            cover(cells[rows // 2 :], left, top + rows // 2)

    # The typical size comes last, and so wins the cells that two patches could claim.
    for band in sorted(set(bands[possible].tolist()), key=abs, reverse=True):
        in_band = possible & (bands == band)
        least_peak = (CONVINCING_ODD_SIZE if band else CONVINCING) * min(threshold / USUAL_REGION, 1)
        _, regions, boxes, _ = cv2.connectedComponentsWithStats(in_band.view(np.uint8))
        for region, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1):
            cells = regions[y : y + height, x : x + width] == region
            if presence[y : y + height, x : x + width][cells].max() > least_peak:
                cover(cells, x, y)
    # A fruit's centre may lie just outside the cells that gave it away.
    owner = np.where(owner > 0, owner, cv2.dilate(owner, np.ones((3, 3), np.uint8)))
    return Cover(patches, owner.astype(np.int32) - 1, fruit_map.cell_px)


def _patch(
    scale: float, cell_px: float, halo_px: int, left: int, top: int, columns: int, rows: int
) -> Patch:
    width, height = (round_up(n * cell_px + 2 * halo_px, PACKING_GRID) for n in (columns, rows))
    centre_x, centre_y = (left + columns / 2) * cell_px, (top + rows / 2) * cell_px
    return Patch(scale, round(centre_x - width / 2), round(centre_y - height / 2), width, height)
