"""Which pixels within each outline are fruit, and which the leaves in front of it."""

import cv2
import numpy as np

from cropload.core.columns import Ints, Pixels
from cropload.core.masks import paint_outlines
from cropload.core.types import Detections

_BINS = 24
# How far out, in radii, a fruit surely reaches, its pixels may lie, and the foliage is sampled.
_CORE, _SLACK, _AROUND = 0.96, 1.08, 1.5
_LAB_BINS = np.stack([np.arange(256) // 64, *[((np.arange(256) - 68) // 5).clip(0, _BINS - 1)] * 2], 1)


def visible_pixels(pixels: Pixels, fruit: Detections) -> Ints:
    """The label image of the fruit, less the pixels whose colour is more usual around it.

    The colours are this photo's own. Where fruit and leaves are alike, the outlines decide.
    """
    outlines = fruit.ellipse * (1, 1, _SLACK, _SLACK, 1)
    numbers = paint_outlines(outlines, fruit.visible_share, pixels.shape[:2])
    zones = np.zeros(numbers.shape, np.uint8)
    for zone, reach in ((1, _AROUND), (2, _CORE)):
        for x, y, length, width, angle in fruit.ellipse[np.isfinite(fruit.diameter_px)].tolist():
            cv2.ellipse(
                zones, ((x - 0.5, y - 0.5), (reach * length, reach * width), np.degrees(angle)), zone, -1
            )
    near = np.flatnonzero(zones > 0)
    if not len(near):
        return numbers
    lab = cv2.cvtColor(pixels.reshape(1, -1, 3).take(near, 1), cv2.COLOR_RGB2LAB)
    colour = cv2.LUT(lab, _LAB_BINS[None].astype(np.uint8))[0] @ np.array([_BINS**2, _BINS, 1], np.int32)

    # Each pixel's chance of being fruit, first from its place alone and then from its colour too.
    number = numbers.take(near)
    share = np.insert(np.nan_to_num(fruit.visible_share, nan=1).clip(0.3, 0.9), 0, 0)[number]
    chance = prior = np.where(zones.take(near) == 2, share, 0.3 * share)
    of_all = np.bincount(colour) + 2.0
    for _ in range(4):
        of_fruit = np.bincount(colour, chance) + 1
        odds = of_fruit / (of_all - of_fruit) * (of_all.sum() / of_fruit.sum() - 1)
        weighed = prior * odds.astype(np.float32).take(colour)
        chance = weighed / (weighed + 1 - prior)
    zones.put(near, (255 * chance).astype(np.uint8))
    across = int(0.05 * np.nanmedian(fruit.diameter_px)) * 2 + 1
    numbers.put(near, number * (cv2.blur(zones, (across, across)).take(near) > 127))
    return numbers
