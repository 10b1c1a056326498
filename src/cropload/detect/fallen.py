"""Telling fallen fruit from the crop, by the scout, which alone sees enough of the ground."""

import cv2
import numpy as np

from cropload.core.columns import Bools
from cropload.core.types import Detections
from cropload.detect.scout import FruitMap

# The scout is surer than this of nearly all hanging fruit that is in plain view.
HANGING, PLAIN_VIEW = 0.75, 0.5
FEWEST_HANGING = 5


def has_fallen(fruit: Detections, fruit_map: FruitMap) -> Bools:
    """Which fruit is in plain view, yet doubted by the scout, and below nearly all that it trusts."""
    presence = cv2.dilate(fruit_map.presence, np.ones((3, 3), np.uint8))
    column, row = (
        (fruit.xy // fruit_map.cell_px).astype(int).clip(0, np.array(presence.shape[::-1]) - 1).T
    )
    hanging, y = presence[row, column] >= HANGING, fruit.xy[:, 1]
    if hanging.sum() < FEWEST_HANGING:
        return np.zeros(len(fruit), bool)
    fallen: Bools = (
        ~hanging
        & (fruit.visible_share > PLAIN_VIEW)
        & (y > np.quantile(y[hanging], 0.9) + fruit.diameter_px)
    )
    return fallen
