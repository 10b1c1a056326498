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
SMALLEST_LOOK_PX = 32
LOOK_STEP = 3.0
SCALE_STEP = LOOK_STEP ** (1 / 5)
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
        diameter = np.exp(np.sort(self.log_diameter[self.presence > 0.5]))
        if not len(diameter):
            return 0, np.full(len(shares), self.cell_px)
        fruit = np.cumsum(np.square(self.cell_px / diameter))
        below = np.arange(1, len(diameter) + 1) if by_area else fruit
        return float(fruit[-1]), diameter[np.searchsorted(below, np.multiply(shares, below[-1]))]


def sigmoid(logits: Floats) -> Floats:
    chance: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return chance


def map_fruit(scout: MapFunction, photo: Pyramid, first_scale: float = 0) -> FruitMap:
    """Look at the photo from coarse to fine, until its fruit has been seen at the scout's best size.

    The scales depend on the fruit, not on the pixel count, so an enlarged photo gets the same looks.
    """

    def look(scale: float) -> Look:
        return Look(scale, run_tiled(scout, photo, scale, Scout.STRIDE))

    long_side = max(photo.width, photo.height)
    looks = [look(min(first_scale or FIRST_LOOK_PX / long_side, FINEST_SCALE))]
    while True:
        fruit_map = _fuse(looks)
        scales = [look.scale for look in looks]
        wanted = _next_scale(fruit_map, min(scales), max(scales), long_side)
        # Scales come in steps, because the runtime prepares anew for each shape.
        scale = min(scales[0] * SCALE_STEP ** round(math.log(wanted / scales[0], SCALE_STEP)), 1)
        if len(looks) == MAX_LOOKS or any(abs(math.log(scale / seen)) < 0.2 for seen in scales):
            return fruit_map
        looks.append(look(scale))


def finer_scale(fruit_map: FruitMap) -> float | None:
    """The next scale at which fruit could still be hiding, if there is one."""
    finest = max(look.scale for look in fruit_map.looks)
    return min(LOOK_STEP * finest, FINEST_SCALE) if finest < 0.7 * FINEST_SCALE else None


def _next_scale(fruit_map: FruitMap, coarsest: float, finest: float, long_side: int) -> float:
    """The scale that would tell most now; one already seen if there is no more to learn."""
    count, (small, typical) = fruit_map.fruit_diameters([0.15, 0.5])
    large = fruit_map.fruit_diameters([0.9], by_area=True)[1][0]
    unconvinced = count < CONVINCING_FRUIT
    may_be_larger = unconvinced or large * coarsest > 2 * Scout.FRUIT_PX
    if may_be_larger and coarsest * long_side / LOOK_STEP >= SMALLEST_LOOK_PX:
        return coarsest / LOOK_STEP
    if unconvinced and (finer := finer_scale(fruit_map)):
        return finer
    if not count:
        return finest
    return float(min(max(Scout.FRUIT_PX / typical, 0.6 * Scout.FRUIT_PX / small), LOOK_STEP * finest, 1))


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
