"""What is believed of a field photo that has no labels: its fruit, its look-alikes, and the doubts."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.masks import paint_outlines
from cropload.core.types import COUNTABLE, Detections, Detector, Frame, FruitLabels
from cropload.detect.counter import drop_repeats
from cropload.detect.far_row import near_diameter
from cropload.io.photos import PhotoFile
from cropload.train.likeness import CELL_PX, FRUIT_LEVEL, Likeness

DOUBT_CELL_PX = 4
# A fruit's belief is its mean score over the views, weighted by the teacher's word.
SURE, REFUTED = 0.25, 0.12
GROUND_LEVEL = 0.6


@dataclass(frozen=True)
class Beliefs:
    """A field photo, and what training may take for true of it.

    Attributes:
        fruit: a row with a visible share of 0 is a look-alike, which training seeks out.
        doubtful: 1 for each cell of `DOUBT_CELL_PX` that teaches nothing.
        fruit_px: the diameter of its near fruit.
    """

    file: PhotoFile
    likeness: Likeness
    fruit: FruitLabels
    doubtful: Pixels
    fruit_px: float


def first_beliefs(files: list[PhotoFile], likenesses: list[Likeness]) -> list[Beliefs]:
    """Before there is a model, no fruit is known, and all that looks like fruit is doubtful."""
    widths = []
    for likeness in likenesses:
        blobs = (_enlarged(likeness.fruit) > 0.7).astype(np.uint8)
        inward = cv2.distanceTransform(blobs, cv2.DIST_L2, 3)
        widths.append(inward[(inward == cv2.dilate(inward, np.ones((5, 5)))) & (inward > 0)])
    across = 2 * DOUBT_CELL_PX * np.concatenate(widths)
    fruit_px = near_diameter(across) if len(across) else 2.0 * CELL_PX
    nothing = FruitLabels.concatenate([])
    return [
        Beliefs(
            file, like, nothing, (_enlarged(like.fruit) > 0.8 * FRUIT_LEVEL).astype(np.uint8), fruit_px
        )
        for file, like in zip(files, likenesses, strict=True)
    ]


def revise(beliefs: Beliefs, pixels: Pixels, model: Detector) -> Beliefs:
    """Believe the fruit that `model` finds in several views of the photo, if the teacher agrees."""
    found = agreed_fruit(pixels, model)
    like_fruit = _at(beliefs.likeness.fruit, found.xy, pixels)
    like_ground = _at(beliefs.likeness.ground, found.xy, pixels)
    belief = found.score * np.clip(0.3 + like_fruit, 0.3, 1.1) * (like_ground < GROUND_LEVEL)
    sure, refuted = belief >= SURE, (belief < REFUTED) & (like_fruit < FRUIT_LEVEL)
    refuted |= like_ground >= GROUND_LEVEL
    share = np.where(sure, found.visible_share.clip(COUNTABLE), 0)
    fruit = FruitLabels(found.xy, ellipse=found.ellipse, visible_share=share)[sure | refuted]

    unexplained = (_enlarged(beliefs.likeness.fruit) > 2 * FRUIT_LEVEL) & (
        _enlarged(beliefs.likeness.ground) < GROUND_LEVEL
    )
    unsure = found[~sure & ~refuted]
    cores = np.column_stack([unsure.xy, np.outer(unsure.diameter_px, [0.6, 0.6, 0])])
    zoom = unexplained.shape[1] / pixels.shape[1]
    doubtful = unexplained & ~covered(found.ellipse[sure], zoom, unexplained.shape)
    doubtful |= covered(cores, zoom, unexplained.shape)
    fruit_px = near_diameter(found.diameter_px[sure]) if sure.sum() >= 3 else beliefs.fruit_px
    return replace(beliefs, fruit=fruit, doubtful=doubtful.astype(np.uint8), fruit_px=fruit_px)


def agreed_fruit(pixels: Pixels, model: Detector) -> Detections:
    """The fruit of the photo and of three altered copies, each scored by its mean over the four."""
    views = []
    for mirrored, zoom, gamma in ((False, 1, 1), (True, 0.9, 1), (False, 0.8, 0.75), (True, 1.1, 1.25)):
        tones = (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)
        altered = cv2.LUT(
            cv2.resize(cv2.flip(pixels, 1) if mirrored else pixels, None, None, zoom, zoom), tones
        )
        fruit = model(Frame(np.asarray(altered, np.uint8)))
        xy, ellipse = fruit.xy / zoom, fruit.ellipse / (zoom, zoom, zoom, zoom, 1)
        if mirrored:
            xy[:, 0], ellipse[:, 0] = pixels.shape[1] - xy[:, 0], pixels.shape[1] - ellipse[:, 0]
            ellipse[:, 4] *= -1
        views.append(replace(fruit, xy=xy, ellipse=ellipse))
    fruit = drop_repeats(Detections.concatenate(views))
    anchors, scores = KDTree(fruit.xy), np.zeros((len(views), len(fruit)))
    for view, score in zip(views, scores, strict=True):
        if len(view):
            np.maximum.at(score, anchors.query(view.xy)[1], view.score)
    return replace(fruit, score=scores.mean(0))


def covered(ellipses: Floats, zoom: float, shape: tuple[int, ...]) -> Bools:
    """The cells of a grid, `zoom` times the photo's size, that lie within any of the ellipses."""
    scaled = ellipses * (zoom, zoom, zoom, zoom, 1)
    return paint_outlines(scaled, np.ones(len(scaled)), (shape[0], shape[1])) > 0


def _enlarged(grid: Floats) -> Floats:
    zoom = CELL_PX / DOUBT_CELL_PX
    return np.asarray(cv2.resize(grid, None, None, zoom, zoom), np.float32)


def _at(grid: Floats, xy: Floats, pixels: Pixels) -> Floats:
    fine = _enlarged(grid)
    last = np.array(fine.shape[::-1]) - 1
    column, row = (xy / pixels.shape[1::-1] * fine.shape[::-1]).astype(int).clip(0, last).T
    values: Floats = fine[row, column]
    return values
