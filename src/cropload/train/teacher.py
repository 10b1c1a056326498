"""Filling in what labels leave out from the starting model, so that fine-tuning does not unlearn it."""

from dataclasses import replace

import numpy as np

from cropload.core.shapes import bunch_boxes
from cropload.core.types import COUNTABLE, Detections, Labels
from cropload.evaluate.matching import match_fruit

# A model that finds less of a photo's fruit than this does not know the crop well enough to teach.
TRUSTED_RECALL = 0.5
# Its outlines count for little beside labelled ones, or its errors would be learned as truth.
OUTLINE_WEIGHT = 0.15


def complete_labels(labels: Labels, found: Detections, size: tuple[int, int]) -> Labels:
    """Give dots and boxes the outlines of their detections, and a photo without bunches the model's.

    `size` is the photo's (width, height). Which fruit there is, and where, stays as labelled.
    """
    fruit = labels.fruit
    detection, label = match_fruit(found, labels, size[0]).T
    if len(label) < TRUSTED_RECALL * len(fruit) or not len(label):
        return labels
    ellipse, visible_share = fruit.ellipse.copy(), fruit.visible_share.copy()
    bare = np.isnan(ellipse[label, 0])
    ellipse[label[bare]] = found.ellipse[detection[bare]]
    unknown = np.isnan(visible_share[label])
    # A labelled fruit was seen, however little of it the model thinks there is.
    visible_share[label[unknown]] = found.visible_share[detection[unknown]].clip(COUNTABLE)
    fruit = replace(fruit, ellipse=ellipse, visible_share=visible_share)
    if len(labels.bunch_boxes):
        return Labels(fruit, labels.bunch_boxes)
    return Labels(fruit, bunch_boxes(found.xy, found.ellipse, found.bunch, size))
