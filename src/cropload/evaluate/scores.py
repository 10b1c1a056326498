"""Scores of a detector against labels, for one photo and pooled over a set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.shapes import bunch_boxes
from cropload.core.types import COUNTABLE, WELL_SEEN, Detections, FruitLabels, Labels
from cropload.evaluate.matching import match_boxes, match_fruit


@dataclass(frozen=True)
class Tally:
    """How many things were found, were labelled, and were both. A ratio of nothing is NaN.

    >>> Tally(found=8, labelled=12, hits=6).f1
    0.6
    """

    found: int = 0
    labelled: int = 0
    hits: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.found + other.found, self.labelled + other.labelled, self.hits + other.hits)

    @property
    def precision(self) -> float:
        return _ratio(self.hits, self.found)

    @property
    def recall(self) -> float:
        return _ratio(self.hits, self.labelled)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.hits, self.found + self.labelled)

    @property
    def iou(self) -> float:
        return _ratio(self.hits, self.found + self.labelled - self.hits)


@dataclass(frozen=True, eq=False)
class PhotoScore:
    """One photo's result.

    Attributes:
        pairs: (K, 2) the matched detection and label numbers.
        false: the numbers of the false detections.
        missed: the numbers of the missed labels.
        diameter_errors: found over true diameter, less 1, of the matched fruit that is well seen.
    """

    fruit: Tally
    bunches: Tally
    pairs: Ints
    false: Ints
    missed: Ints
    diameter_errors: Floats


@dataclass(frozen=True)
class Scores:
    """Scores pooled over a set. What the labels cannot tell is NaN.

    Attributes:
        mae: mean absolute error of the count per photo.
        count_bias: total found over total labelled, less 1.
        diameter_error: mean absolute relative error over `diameters_compared` well-seen fruit.
        diameter_bias: the same with its sign.
    """

    photos: int
    found: int
    labelled: int
    precision: float
    recall: float
    f1: float
    mae: float
    count_bias: float
    bunch_precision: float
    bunch_recall: float
    bunch_f1: float
    diameters_compared: int
    diameter_error: float
    diameter_bias: float


def score_photo(
    detections: Detections, labels: Labels, size: tuple[int, int], bunches_labelled: bool = False
) -> PhotoScore:
    """Score the detections in a photo of that (width, height). Bunches count only where labelled."""
    pairs, false, missed = _sort_out(detections, labels.fruit, size[0])
    truth = labels.fruit[pairs[:, 1]]
    true_diameter = np.sqrt(truth.ellipse[:, 2] * truth.ellipse[:, 3])
    sized = (true_diameter > 0) & ~(truth.visible_share < WELL_SEEN)
    errors = detections.diameter_px[pairs[sized, 0]] / true_diameter[sized] - 1
    bunches = Tally()
    if bunches_labelled or len(labels.bunch_boxes):
        boxes = bunch_boxes(detections.xy, detections.ellipse, detections.bunch, size)
        boxes = boxes[np.unique(detections.bunch[detections.bunch >= 0])]
        bunches = Tally(len(boxes), len(labels.bunch_boxes), len(match_boxes(boxes, labels.bunch_boxes)))
    fruit = Tally(len(pairs) + len(false), len(pairs) + len(missed), len(pairs))
    return PhotoScore(fruit, bunches, pairs, false, missed, errors[np.isfinite(errors)])


def _sort_out(detections: Detections, labels: FruitLabels, width: int) -> tuple[Ints, Ints, Ints]:
    """Hits, false detections and misses. A sliver of fruit need not be found, and may be."""
    is_sliver = labels.visible_share < COUNTABLE
    countable = np.flatnonzero(~is_sliver)
    found, label = match_fruit(detections, labels[countable], width).T
    false = np.delete(np.arange(len(detections)), found)
    false = np.delete(false, match_fruit(detections[false], labels[is_sliver], width)[:, 0])
    return np.column_stack([found, countable[label]]), false, np.delete(countable, label)


def pool_scores(photos: Sequence[PhotoScore]) -> Scores:
    """Pool the photos' scores, so that each fruit weighs the same."""
    fruit = sum((photo.fruit for photo in photos), Tally())
    bunches = sum((photo.bunches for photo in photos), Tally())
    errors = np.concatenate([[], *(photo.diameter_errors for photo in photos)])
    return Scores(
        photos=len(photos),
        found=fruit.found,
        labelled=fruit.labelled,
        precision=fruit.precision,
        recall=fruit.recall,
        f1=fruit.f1,
        mae=_ratio(sum(abs(photo.fruit.found - photo.fruit.labelled) for photo in photos), len(photos)),
        count_bias=_ratio(fruit.found, fruit.labelled) - 1,
        bunch_precision=bunches.precision,
        bunch_recall=bunches.recall,
        bunch_f1=bunches.f1,
        diameters_compared=len(errors),
        diameter_error=_ratio(np.abs(errors).sum(), len(errors)),
        diameter_bias=_ratio(errors.sum(), len(errors)),
    )


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
