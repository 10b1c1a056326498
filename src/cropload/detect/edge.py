"""Berries as the connected patches of a berry, edge and background map (Zabawa et al. 2019)."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numba import njit
from scipy.spatial import KDTree

from cropload.core.columns import Bools, Columns, Floats, Ints, Pixels, column
from cropload.core.edge_classes import BERRY, CLASSES, EDGE, FRUIT_PX, STRIDE
from cropload.core.shapes import moment_ellipses
from cropload.core.types import Detections
from cropload.detect.counter import read_patches
from cropload.detect.detector import ScoutedModel
from cropload.detect.patches import cover_fruit
from cropload.detect.scout import FruitMap
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid

WINDOW_PX = 256
SMALLEST_AREA_PX = 25
# Training weighs the edge class up, so the network draws it wider than it is labelled.
RIM_PER_EDGE = 1.5
NEIGHBOURS = 12
# A vote outweighs the tie-breaking depths of all the windows that could oppose it.
_VOTE = 1024


@dataclass(frozen=True, eq=False)
class Components(Columns):
    """Connected patches of the berry class.

    Attributes:
        ellipse: (N, 5) the ellipse with the same moments.
        edge_share: (N,) how much of the outline borders on the edge class.
    """

    ellipse: Floats = column(5)
    area_px: Floats = column()
    edge_share: Floats = column()


@dataclass(frozen=True)
class Filters:
    """The least that a berry has of: width over length, area over its circle's, and outline on edge."""

    axis: float = 0.3
    area: float = 0.3
    edge: float = 0.4

    def passed(self, parts: Components) -> Bools:
        length, width = parts.ellipse[:, 2:4].T
        circle = np.pi * ((length + width) / 4) ** 2
        is_round: Bools = (width >= self.axis * length) & (parts.area_px >= self.area * circle)
        return is_round & (parts.edge_share >= self.edge)


@dataclass(frozen=True)
class EdgeModel(ScoutedModel):
    """A berry's score is the share of its outline that borders on the edge class."""

    segmenter: MapFunction

    def look_closer(self, photo: Pyramid, fruit_map: FruitMap) -> Detections:
        cover = cover_fruit(fruit_map, self.card.thresholds.region, FRUIT_PX)
        berries = read_patches(self.read_page, photo, cover)
        return replace(berries, visible_share=visible_shares(berries)) if len(berries) else berries

    def read_page(self, pixels: Pixels) -> Detections:
        """The berries in pixels that show them at `FRUIT_PX`."""
        assert self.card.edge_px
        parts = find_components(segment(self.segmenter, pixels))
        parts = parts[Filters(edge=self.card.thresholds.fruit).passed(parts)]
        with_rim = parts.ellipse + 2 * RIM_PER_EDGE * self.card.edge_px * np.array([0, 0, 1, 1, 0])
        return Detections(with_rim[:, :2], parts.edge_share, with_rim)


def visible_shares(berries: Detections) -> Floats:
    """Each outline's area over that of its larger neighbours, which are taken to be in full view."""
    area = berries.diameter_px**2
    nearest = KDTree(berries.xy).query(berries.xy, range(1, min(NEIGHBOURS, len(berries)) + 1))[1]
    shares: Floats = np.minimum(area / np.quantile(area[nearest], 0.85, axis=1), 1)
    return shares


def segment(network: MapFunction, pixels: Pixels, window_px: int = WINDOW_PX) -> Pixels:
    """Each pixel's class, by majority of windows that overlap by half.

    A tie goes to the windows in which the pixel lies deepest. Black windows are background.
    """
    height, width = pixels.shape[:2]
    pixels = np.pad(pixels, ((0, max(window_px - height, 0)), (0, max(window_px - width, 0)), (0, 0)))
    tops, lefts = (
        [*range(0, side - window_px, window_px // 2), side - window_px] for side in pixels.shape[:2]
    )
    votes = np.zeros((*pixels.shape[:2], CLASSES), np.uint16)
    for window in (np.s_[y : y + window_px, x : x + window_px] for y in tops for x in lefts):
        if pixels[window].any():
            _cast_votes(network(pixels[window]), votes[window])
    classes: Pixels = _winners(votes[:height, :width])
    return classes


@njit(cache=True, nogil=True)
def _cast_votes(logits: Floats, votes: Ints) -> None:
    side = len(votes)
    for y in range(side):
        for phase in range(STRIDE):
            channel = y % STRIDE * STRIDE + phase
            for cell in range(side // STRIDE):
                x, own, best = cell * STRIDE + phase, logits[channel :: STRIDE**2, y // STRIDE, cell], 0
                for rival in range(1, CLASSES):
                    best = rival if own[rival] > own[best] else best
                votes[y, x, best] += _VOTE + min(x, y, side - 1 - x, side - 1 - y)


@njit(cache=True, nogil=True)
def _winners(votes: Ints) -> Pixels:
    classes = np.zeros(votes.shape[:2], np.uint8)
    for y in range(votes.shape[0]):
        for x in range(votes.shape[1]):
            for rival in range(1, CLASSES):
                if votes[y, x, rival] > votes[y, x, classes[y, x]]:
                    classes[y, x] = rival
    return classes


def find_components(classes: Pixels) -> Components:
    """The patches of the berry class that have at least `SMALLEST_AREA_PX`."""
    count, numbers = cv2.connectedComponents((classes == BERRY).view(np.uint8), connectivity=4)
    sums = _sum_components(numbers, classes, count)
    area, *moments, outline, on_edge = sums[sums[:, 0] >= SMALLEST_AREA_PX].T
    return Components(moment_ellipses(*np.array(moments) / area), area, on_edge / outline.clip(1))


@njit(cache=True, nogil=True)
def _sum_components(numbers: Ints, classes: Pixels, count: int) -> Floats:
    """By number: area, the sums of x, y, xx, xy and yy, the outline, and its part on edge."""
    sums = np.zeros((count, 8))
    height, width = numbers.shape
    for y in range(height):
        for x in range(width):
            number = numbers[y, x]
            if number:
                for index, term in enumerate((1, x, y, x * x, x * y, y * y)):
                    sums[number, index] += term
                for row, col in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    if min(row, col) >= 0 and row < height and col < width:
                        sums[number, 6] += classes[row, col] != BERRY
                        sums[number, 7] += classes[row, col] == EDGE
    return sums
