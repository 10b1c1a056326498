"""The first look at a photo: where its fruit is, and how large, at whatever distance it was taken."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Floats
from cropload.core.maps import Scout
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid
from cropload.runtime.tiling import run_tiled

FIRST_LOOK_PX = 384
SMALLEST_LOOK_PX = 40
LOOK_STEP = 3.0
# At this scale the smallest fruit that can be counted is well in the scout's view.
FINEST_SCALE = 0.8
# Fewer fruit than this may be leaves that look like berries from afar.
CONVINCING_FRUIT = 25
MAX_LOOKS = 10


@dataclass(frozen=True)
class Look:
    """The scout's maps of a photo at one scale."""

    scale: float
    maps: Floats

    @property
    def cell_px(self) -> float:
        return Scout.STRIDE / self.scale

    def belief(self) -> Floats:
        """(rows, columns, 3): chance of fruit, weight of this look's word on it, log diameter in px."""
        presence, size = sigmoid(self.maps[Scout.PRESENCE]), self.maps[Scout.SIZE]
        weight = presence**2 * np.exp(-np.square(size - 0.15))
        return np.dstack([presence, weight, size + math.log(Scout.FRUIT_PX / self.scale)])


@dataclass(frozen=True)
class FruitMap:
    """For square cells of `cell_px`: the chance of fruit, and the log of its diameter in pixels."""

    cell_px: float
    presence: Floats
    log_diameter: Floats
    looks: list[Look]

    def fruit_diameters(self, shares: list[float], by_area: bool = False) -> tuple[float, Floats]:
        """About how many fruit there are, and the diameters below which `shares` of them lie."""
        likely = self.presence > 0.4
        diameter = np.exp(self.log_diameter[likely])
        if not len(diameter):
            return 0, np.full(len(shares), self.cell_px)
        fruit = self.presence[likely] * np.square(self.cell_px / diameter)
        weights = self.presence[likely] if by_area else fruit
        return float(fruit.sum()), np.quantile(diameter, shares, weights=weights, method="inverted_cdf")


def sigmoid(logits: Floats) -> Floats:
    chance: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chance


def map_fruit(scout: MapFunction, photo: Pyramid) -> FruitMap:
    """Look at the photo from coarse to fine, until its fruit has been seen at the scout's best size.

    The scales depend on the fruit, not on the pixel count, so an enlarged photo gets the same looks.
    """

    def look(scale: float) -> Look:
        return Look(scale, run_tiled(scout, photo, scale, Scout.STRIDE))

    long_side = max(photo.width, photo.height)
    looks = [look(min(FIRST_LOOK_PX / long_side, FINEST_SCALE))]
    while looks[-1].scale * long_side / LOOK_STEP >= SMALLEST_LOOK_PX:
        looks.append(look(looks[-1].scale / LOOK_STEP))
    while True:
        fruit_map = _fuse(looks)
        finest = max(look.scale for look in looks)
        count, (small, typical) = fruit_map.fruit_diameters([0.15, 0.5])
        wanted = min(
            max(Scout.FRUIT_PX / typical, 0.6 * Scout.FRUIT_PX / small), LOOK_STEP * finest, 1.0
        )
        if count < CONVINCING_FRUIT and finest < 0.75 * FINEST_SCALE:
            wanted = min(LOOK_STEP * finest, FINEST_SCALE)
        elif not count:
            return fruit_map
        if len(looks) == MAX_LOOKS or any(abs(math.log(wanted / look.scale)) < 0.25 for look in looks):
            return fruit_map
        looks.append(look(wanted))


def _fuse(looks: list[Look]) -> FruitMap:
    """Give each cell of the finest look the word of the look that sees its fruit best."""
    finest, *coarser = sorted(looks, key=lambda look: -look.scale)
    best = finest.belief()
    rows, columns = best.shape[:2]
    for look in coarser:
        zoom = finest.scale / look.scale
        belief = cv2.warpAffine(
            look.belief(),
            np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]]),
            (columns, rows),
            borderMode=cv2.BORDER_REPLICATE,
        )
        # Fruit that a finer look could see well is that look's to find: its outlines are tighter.
        too_large = belief[..., 2] > math.log(2.2 * Scout.FRUIT_PX / finest.scale)
        surer = (belief[..., 0] > 0.5) & (belief[..., 1] > best[..., 1])
        np.copyto(best, belief, where=(too_large & surer)[..., None])
    return FruitMap(finest.cell_px, best[..., 0], best[..., 2], looks)
