"""Telling the next row's fruit by its size in the picture, for crops whose fruit is much of a size."""

import numpy as np

from cropload.core.columns import Bools, Floats
from cropload.core.types import Detections


def near_diameter(diameter_px: Floats) -> float:
    """The typical diameter of the nearest row's fruit, of which there is at least one.

    It is a median weighted by area squared, so that the many small fruit of far rows do not outvote
    it. One fruit close to the lens, and one more in every 32, counts as only somewhat larger.

    >>> near_diameter(np.array([300, 40, 42, 38, 41, 40, 39, 41, 15, 15, 16, 14, 15, 16, 15]))
    42.0
    """
    ordered = np.sort(diameter_px)
    close_to_lens = min(2 + len(ordered) // 32, len(ordered))
    ordered = np.minimum(ordered, 1.5 * ordered[-close_to_lens])
    weight = np.cumsum(ordered**4.0)
    return float(ordered[np.searchsorted(weight, weight[-1] / 2)])


def on_far_row(fruit: Detections, share: float) -> Bools:
    """Which fruit is smaller than `share` of the near row's."""
    if not len(fruit):
        return np.zeros(0, bool)
    return fruit.diameter_px < share * near_diameter(fruit.diameter_px)
