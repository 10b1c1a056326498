"""Grouping berries into bunches: each votes for its bunch's box, and like votes make a bunch."""

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.maps import Scout
from cropload.core.shapes import box_iou
from cropload.core.types import Detections
from cropload.detect.scout import Look, sigmoid

SAME_BUNCH_IOU = 0.4
FEWEST_BERRIES = 6


def group_bunches(fruit: Detections, looks: list[Look]) -> Ints:
    """A bunch number for each fruit, which must be sorted by x; -1 for a stray. Left to right from 0."""
    votes, fit = _votes(fruit, looks)
    x = np.ascontiguousarray(fruit.xy[:, 0])
    bunch = np.full(len(fruit), -1)
    voted = np.zeros(len(fruit), bool)
    boxes: list[Floats] = []
    for leader in np.argsort(-fit).tolist():
        if voted[leader]:
            continue
        near = slice(*np.searchsorted(x, votes[leader, ::2]))
        agree = box_iou(votes[leader, None], votes[near])[0] > SAME_BUNCH_IOU
        members = near.start + np.flatnonzero(agree & ~voted[near])
        voted[members] = True
        if len(members) >= FEWEST_BERRIES:
            bunch[members] = len(boxes)
            boxes.append(fit[members] @ votes[members] / fit[members].sum())
    return bunch


def _votes(fruit: Detections, looks: list[Look]) -> tuple[Floats, Floats]:
    """Each fruit's (N, 4) box for its bunch and (N,) trust in it, from the look that saw it best."""
    scales = np.array([look.scale for look in looks])
    best = np.abs(np.log(fruit.diameter_px[:, None] * scales / Scout.FRUIT_PX)).argmin(1)
    votes, fit = np.empty((len(fruit), 4)), np.empty(len(fruit))
    for index in np.unique(best):
        look, mine = looks[index], best == index
        cells = (fruit.xy[mine] / look.cell_px).astype(int).clip(0, np.array(look.maps.shape[:0:-1]) - 1)
        answers = look.maps[:, cells[:, 1], cells[:, 0]].T
        sides = np.exp(answers[:, Scout.BUNCH_SIDES]) * Scout.BUNCH_PX / look.scale
        votes[mine] = np.tile((cells + 0.5) * look.cell_px, 2) + sides * [-1, -1, 1, 1]
        fit[mine] = sigmoid(answers[:, Scout.BUNCH_FIT])
    return votes, fit
