"""Grouping berries into bunches: each votes for its bunch's box, and like votes make a bunch."""

from collections.abc import Iterator

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.maps import Scout
from cropload.core.shapes import box_iou, pairs_within
from cropload.core.types import Detections
from cropload.detect.scout import Look, sigmoid

SAME_BUNCH_IOU = 0.33
FEWEST_BERRIES = 8
LEAST_FIT = 0.45
# A berry may lie this many diameters outside its bunch's voted box.
MARGIN = 0.25
# A berry in no bunch is more often a leaf or a tendril, so it must score this much.
STRAY_SCORE = 0.6
TOUCHING, ADOPTION_ROUNDS = 1.5, 4


def group_bunches(fruit: Detections, looks: list[Look]) -> Ints:
    """A bunch number for each fruit, which must be sorted by x; -1 for a stray. Left to right from 0."""
    votes, fit = _votes(fruit, looks)
    x, y = np.ascontiguousarray(fruit.xy.T, float)
    margin = MARGIN * fruit.diameter_px
    widest = margin.max(initial=0)
    bunch, claim = np.full(len(fruit), -1), np.zeros(len(fruit))
    for number, box in enumerate(sorted(_elect_boxes(x, votes, fit), key=lambda box: box[0] + box[2])):
        near = slice(*np.searchsorted(x, (box[0] - widest, box[2] + widest)))
        outside = np.maximum.reduce(
            [box[0] - x[near], box[1] - y[near], x[near] - box[2], y[near] - box[3]]
        )
        strength = box_iou(box[None], votes[near])[0] * (outside < margin[near])
        bunch[near][strength > claim[near]] = number
        np.maximum(claim[near], strength, out=claim[near])
    # Numbered without gaps, and only where enough berries stayed.
    kept = np.append(np.bincount(bunch + 1)[1:] >= FEWEST_BERRIES, False)
    numbers: Ints = np.where(kept, kept.cumsum() - 1, -1)
    return _adopt_strays(fruit, numbers[bunch])


def _adopt_strays(fruit: Detections, bunch: Ints) -> Ints:
    """Join sure strays to a bunch that they touch: the tip of a loose bunch lies outside its box."""
    diameter = fruit.diameter_px
    for _ in range(ADOPTION_ROUNDS):
        strays = np.flatnonzero((bunch < 0) & (fruit.score >= STRAY_SCORE))
        reach = TOUCHING * diameter[strays]
        stray, other = pairs_within(
            fruit.xy[:, 0], fruit.xy[strays, 0] - reach, fruit.xy[strays, 0] + reach
        )
        apart = np.hypot(*(fruit.xy[strays[stray]] - fruit.xy[other]).T)
        touches = (apart < reach[stray]) & (bunch[other] >= 0)
        if not touches.any():
            break
        bunch[strays[stray[touches]]] = bunch[other[touches]]
    return bunch


def _elect_boxes(x: Floats, votes: Floats, fit: Floats) -> Iterator[Floats]:
    """The mean of each set of like votes, led by the most trusted."""
    open_votes = np.ones(len(x), bool)
    for leader in np.argsort(-fit)[: np.count_nonzero(fit > LEAST_FIT)].tolist():
        if open_votes[leader]:
            near = slice(*np.searchsorted(x, votes[leader, ::2]))
            agree = box_iou(votes[leader, None], votes[near])[0] > SAME_BUNCH_IOU
            members = near.start + np.flatnonzero(agree & open_votes[near])
            open_votes[members] = False
            if len(members) >= FEWEST_BERRIES:
                yield fit[members] @ votes[members] / fit[members].sum()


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
