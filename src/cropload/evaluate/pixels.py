"""Scores of a fruit mask against a labelled one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Bools
from cropload.evaluate.scores import Tally


@dataclass(frozen=True)
class PixelTally:
    """The pixels of both classes.

    >>> tally_pixels(np.array([1, 1, 0, 0], bool), np.array([0, 1, 1, 0], bool)).fruit.iou
    0.3333333333333333
    """

    fruit: Tally
    background: Tally


@dataclass(frozen=True)
class PixelScores:
    """Pooled over all pixels, but for precision, recall and F1, which are means over the photos.

    Attributes:
        fruit_accuracy: the share of the fruit's pixels that is found.
        mean_accuracy: the mean of that and `background_accuracy`.
        weighted_iou: both classes' IoU, weighted by their size. It is high even if nothing is found.
    """

    photos: int
    fruit_iou: float
    precision: float
    recall: float
    f1: float
    global_accuracy: float
    fruit_accuracy: float
    background_accuracy: float
    mean_accuracy: float
    mean_iou: float
    weighted_iou: float


def tally_pixels(found: Bools, labelled: Bools) -> PixelTally:
    fruit = Tally(*(int(np.count_nonzero(mask)) for mask in (found, labelled, found & labelled)))
    either = fruit.found + fruit.labelled - fruit.hits
    return PixelTally(
        fruit, Tally(*(found.size - part for part in (fruit.found, fruit.labelled, either)))
    )


def pool_pixels(photos: Sequence[PixelTally]) -> PixelScores:
    """The scores of one photo or more. A photo has no part in a mean that it leaves undefined."""
    fruit = sum((photo.fruit for photo in photos), Tally())
    background = sum((photo.background for photo in photos), Tally())
    present = [one for one in (fruit, background) if one.labelled]
    pixels = fruit.labelled + background.labelled
    return PixelScores(
        photos=len(photos),
        fruit_iou=fruit.iou,
        precision=_mean(photo.fruit.precision for photo in photos),
        recall=_mean(photo.fruit.recall for photo in photos),
        f1=_mean(photo.fruit.f1 for photo in photos),
        global_accuracy=(fruit.hits + background.hits) / pixels,
        fruit_accuracy=fruit.recall,
        background_accuracy=background.recall,
        mean_accuracy=_mean((fruit.recall, background.recall)),
        mean_iou=_mean((fruit.iou, background.iou)),
        weighted_iou=sum(one.iou * one.labelled for one in present) / pixels,
    )


def _mean(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return sum(defined) / len(defined) if defined else math.nan
