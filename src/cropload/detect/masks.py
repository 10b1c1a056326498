"""Which pixels within each outline are fruit, and which the leaves in front of it."""

import cv2
import numpy as np

from cropload.core.columns import Ints, Pixels
from cropload.core.masks import paint_outlines
from cropload.core.types import Detections

_BINS = 24
# How far beyond its outline a fruit's own pixels may lie, and the foliage is sampled.
_SLACK, _AROUND = 1.08, 1.7


def visible_pixels(pixels: Pixels, fruit: Detections) -> Ints:
    """The label image of the fruit, less the pixels whose colour is more usual around it.

    The colours are this photo's own. Where fruit and leaves are alike, the outlines decide.
    """

    def painted(scale: float) -> Ints:
        ellipses = fruit.ellipse * (1, 1, scale, scale, 1)
        return paint_outlines(ellipses, fruit.visible_share, pixels.shape[:2])

    numbers = painted(_SLACK)
    if not numbers.any():
        return numbers
    near = painted(_AROUND) > 0
    rows, columns = np.nonzero(near)
    lab = cv2.cvtColor(pixels[rows, columns][None], cv2.COLOR_RGB2LAB)[0].astype(int)
    bins = np.column_stack([lab[:, 0] // 64, ((lab[:, 1:] - 128) // 5 + _BINS // 2).clip(0, _BINS - 1)])
    colour = np.ravel_multi_index(tuple(bins.T), (4, _BINS, _BINS))
    number = numbers[rows, columns]

    # Each pixel's chance of being fruit, first from its place alone and then from its colour too.
    share = np.concatenate([[0], np.nan_to_num(fruit.visible_share, nan=1).clip(0.3, 0.9)])[number]
    prior = np.where(painted(0.96)[rows, columns] > 0, share, 0.3 * share)
    chance = prior
    for _ in range(5):
        of_fruit, of_rest = (np.bincount(colour, weights) + 1 for weights in (chance, 1 - chance))
        odds = (of_fruit / of_fruit.sum() / (of_rest / of_rest.sum()))[colour]
        chance = prior * odds / (prior * odds + 1 - prior)
    mask = np.zeros(numbers.shape, np.float32)
    mask[rows, columns] = chance
    smoothed = cv2.GaussianBlur(mask, (0, 0), 0.03 * float(np.nanmedian(fruit.diameter_px)))
    return np.where(smoothed > 0.5, numbers, 0)
