"""The default detector: a scout that finds the fruit's place and scale, then a counter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cropload.core.columns import Ints, Pixels
from cropload.core.types import Detections, Frame
from cropload.detect.counter import decode_maps, read_patches
from cropload.detect.fallen import has_fallen
from cropload.detect.far_row import on_far_row
from cropload.detect.grouping import STRAY_SCORE, group_bunches
from cropload.detect.masks import visible_pixels
from cropload.detect.outlines import snap_outlines
from cropload.detect.patches import COUNTING_PX, HALO_PX, LONE_HALO_PX, LONE_PX, cover_fruit
from cropload.detect.scout import CONVINCING_FRUIT, FruitMap, finer_scale, map_fruit
from cropload.runtime.card import Card
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid


@dataclass(frozen=True)
class Model(ABC):
    """A loaded model. Call it on a `Frame`, from any number of threads, to get its `Detections`."""

    card: Card
    model_id: str

    @abstractmethod
    def __call__(self, frame: Frame) -> Detections: ...


@dataclass(frozen=True)
class ScoutedModel(Model):
    """A model that looks closely only where its scout sees fruit."""

    scout: MapFunction
    stray_score: ClassVar[float] = 0.0

    @abstractmethod
    def look_closer(self, photo: Pyramid, fruit_map: FruitMap) -> Detections:
        """The fruit in the places that the scout points out, sorted by x."""

    def __call__(self, frame: Frame) -> Detections:
        photo = Pyramid(np.ascontiguousarray(frame.pixels))
        fruit_map = map_fruit(self.scout, photo)
        fruit = self.look_closer(photo, fruit_map)
        # From afar, whole bunches can pass for berries, which the close look then fails to find.
        tried = fruit_map
        while len(fruit) < CONVINCING_FRUIT and (scale := finer_scale(tried)):
            tried = map_fruit(self.scout, photo, scale)
            if len(again := self.look_closer(photo, tried)) > len(fruit) + CONVINCING_FRUIT:
                fruit, fruit_map = again, tried
        if self.card.bunches:
            fruit = replace(fruit, bunch=group_bunches(fruit, fruit_map.looks))
            fruit = fruit[(fruit.bunch >= 0) | (fruit.score >= self.stray_score)]
        if self.card.thresholds.far:  # only models of tree crops know of the ground and of a far row
            fruit = fruit[~has_fallen(fruit, fruit_map)]
            fruit = fruit[~on_far_row(fruit, self.card.thresholds.far)]
        # What its labels did not teach, the model does not measure.
        if self.card.sizes == "box":
            circles = np.column_stack(
                [fruit.xy, fruit.diameter_px, fruit.diameter_px, np.zeros(len(fruit))]
            )
            return Detections(fruit.xy, fruit.score, circles, bunch=fruit.bunch)
        if self.card.sizes == "none":
            return Detections(fruit.xy, fruit.score, bunch=fruit.bunch)
        return fruit


@dataclass(frozen=True)
class CounterModel(ScoutedModel):
    counter: MapFunction
    stray_score: ClassVar[float] = STRAY_SCORE

    def segment(self, frame: Frame) -> tuple[Detections, Ints]:
        """The fruit, and its label image: the pixels at which each one shows."""
        fruit = self(frame)
        return fruit, visible_pixels(frame.pixels, fruit)

    def look_closer(self, photo: Pyramid, fruit_map: FruitMap) -> Detections:
        view = (COUNTING_PX, HALO_PX) if self.card.bunches else (LONE_PX, LONE_HALO_PX)
        cover = cover_fruit(fruit_map, self.card.thresholds.region, *view)

        def read_page(page: Pixels) -> Detections:
            fruit = decode_maps(self.counter(page), self.card.thresholds.fruit)
            # Around lone fruit the strongest edges are often those of leaves.
            snaps = self.card.sizes == "outline" and self.card.bunches
            return snap_outlines(page, fruit) if snaps else fruit

        return read_patches(read_page, photo, cover)
