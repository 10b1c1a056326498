"""The published recipe: First CE and CE on picked fruit, then TNA (negatives) or FIA (field)."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cropload.core.columns import Bools, Ints, Pixels
from cropload.core.errors import InputError
from cropload.detect.deeplab import SMALLEST_FRUIT_PX, WORKING_PX, fruit_probability
from cropload.geometry.blobs import label_image
from cropload.io.photos import PhotoFile, read_photo, write_image
from cropload.jobs.adapt.photos import AdaptPhotos
from cropload.jobs.adapt.settings import AdaptSettings, OnStep
from cropload.report.masks import draw_regions
from cropload.report.overlay import shrink
from cropload.runtime.card import FILES, Card, Thresholds, write_card
from cropload.runtime.network import Network
from cropload.train.mask_cleaning import clean_mask
from cropload.train.picked import WORKING_PX as TABLE_PX
from cropload.train.picked import label_picked
from cropload.train.resnet import ENCODER
from cropload.train.staged import CROP_PX, Masked, PhotoSet, train_segmenter

FRUIT_PX = 48
# Crops come from each set in the proportion of its photos in the paper.
PICKED_PHOTOS, SUNLIT_PHOTOS, THIRD_STAGE_PHOTOS = 174, 136, 100
FRUIT_LEVEL = 0.5
PICTURES = 24
ENCODER_CREDIT = f"Encoder {ENCODER} (Apache-2.0), pretrained on ImageNet-1k"
_NETWORK = FILES["deeplab"]["segmenter"]


@dataclass
class Stages:
    """Trains one network after another, each from the last, into folders that are models themselves.

    Attributes:
        field: unlabelled pixels, which only set the ranges of the int8 values.
    """

    work: Path
    card: Card
    settings: AdaptSettings
    on_step: OnStep
    field: Sequence[Pixels]
    last: Path | None = None
    spent_s: float = 0.0

    def train(self, name: str, share: float, sets: Sequence[PhotoSet]) -> Path:
        """Spend that share of the minutes. The last of the `sets` is the new one, and is drawn."""
        folder, seconds, new = self.work / name, 60 * share * self.settings.minutes, sets[-1].photos
        for index in _spread(len(new), PICTURES):
            write_image(folder / f"pictures/{index + 1:03}.jpg", draw_regions(*new[index]))
        train_segmenter(
            sets,
            self.field,
            folder / _NETWORK,
            start=self.last and self.last / _NETWORK,
            seconds=seconds,
            device=self.settings.device,
            seed=self.settings.seed,
            on_step=lambda spent_s, loss: self.on_step(
                f"Stage {name}: training", self.spent_s + spent_s
            ),
        )
        write_card(folder, replace(self.card, name=f"{self.card.name}, stage {name}"))
        self.last, self.spent_s = folder, self.spent_s + seconds
        return folder

    def label(self, photos: Sequence[Pixels], finish: Callable[[Bools], Bools]) -> list[Masked]:
        """Photos with the last network's masks, as `finish` leaves them."""
        assert self.last
        self.on_step(f"Stage {self.last.name}: labelling", self.spent_s)
        chance = partial(fruit_probability, Network(self.last / _NETWORK))
        return [Masked(pixels, finish(chance(pixels) > FRUIT_LEVEL)) for pixels in photos]


def paper_recipe(
    photos: AdaptPhotos,
    picked: Iterable[tuple[Pixels, Ints]],
    work: Path,
    draft: Path,
    card: Card,
    settings: AdaptSettings,
    on_step: OnStep,
) -> Card:
    """Train what `work` does not hold yet, and copy the last stage's network into `draft`.

    `picked` yields the picked photos that could be labelled by colour, each with its label image.
    """
    with_field = settings.recipe == "fia"
    if not (photos.field if with_field else photos.negatives):
        raise InputError(
            f"The recipe {settings.recipe} needs {'--field' if with_field else '--negatives'}."
        )
    sets = [PhotoSet([_at_fruit_size(*labelled) for labelled in picked], PICKED_PHOTOS)]
    sunlit = [_sunlit_pixels(file) for file in photos.sunlit]
    third = _read_some(photos.field if with_field else photos.negatives, THIRD_STAGE_PHOTOS)
    stages = Stages(work, deeplab_card(card), settings, on_step, _read_some(photos.field, 16) or third)

    stages.train("1-first-ce", 0.25 if sunlit else 0.5, sets)
    if sunlit:
        sets.append(PhotoSet(stages.label(sunlit, _cleaned), SUNLIT_PHOTOS))
        stages.train("2-ce", 0.25, sets)
    if with_field:
        added = stages.label(third, lambda mask: mask)
    else:
        added = [Masked(pixels, np.zeros(pixels.shape[:2], bool)) for pixels in third]
    last = stages.train(f"3-{settings.recipe}", 0.5, [*sets, PhotoSet(added, THIRD_STAGE_PHOTOS)])
    shutil.copyfile(last / _NETWORK, draft / _NETWORK)
    return stages.card


def deeplab_card(card: Card) -> Card:
    """A card with the names and credits of `card`, for this recipe's kind of model."""
    return replace(
        card,
        kind="deeplab",
        files=FILES["deeplab"].copy(),
        sizes="outline",
        bunches=False,
        thresholds=Thresholds(fruit=FRUIT_LEVEL),
        fruit_px=[SMALLEST_FRUIT_PX, 3 * FRUIT_PX],
        data=[*card.data, ENCODER_CREDIT],
    )


def _spread(count: int, most: int) -> list[int]:
    return [index * count // min(count, most) for index in range(min(count, most))]


def _read_some(files: Sequence[PhotoFile], most: int) -> list[Pixels]:
    return [
        shrink(read_photo(files[index].path).pixels, WORKING_PX) for index in _spread(len(files), most)
    ]


def _at_fruit_size(pixels: Pixels, numbers: Ints) -> Masked:
    """A table whose median fruit is `FRUIT_PX` across. A small one gets more of its ground around it."""
    area = np.median(np.bincount(numbers.ravel())[1:])
    zoom = min(FRUIT_PX / np.sqrt(4 / np.pi * area), WORKING_PX / max(numbers.shape))
    ground = np.median(pixels[::2, ::2][numbers[::2, ::2] == 0], 0).tolist()
    small, mask = (
        cv2.resize(image, None, None, zoom, zoom, cv2.INTER_AREA)
        for image in (pixels, 255 * (numbers > 0).view(np.uint8))
    )
    margin = max(CROP_PX - min(mask.shape), 0) // 2
    small = cv2.copyMakeBorder(small, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=ground)
    return Masked(np.asarray(small, np.uint8), np.pad(mask, margin) > 127)


def _sunlit_pixels(file: PhotoFile) -> Pixels:
    """Colour gives only the scale of these photos, where it can. The first network labels them."""
    pixels = shrink(read_photo(file.path).pixels, WORKING_PX)
    try:
        return _at_fruit_size(pixels, label_picked(pixels)).pixels
    except InputError:
        return shrink(pixels, TABLE_PX)


def _cleaned(mask: Bools) -> Bools:
    return label_image(clean_mask(mask), mask.shape) > 0
