"""Pairing detections with labels, one to one."""

import itertools

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints
from cropload.core.shapes import box_iou
from cropload.core.types import Detections, FruitLabels, Labels

DOT_REACH = 12 / 2048  # as a share of the photo's width
BUNCH_IOU = 0.5


def match_fruit(detections: Detections, labels: Labels | FruitLabels, photo_width: int) -> Ints:
    """Pair as many detections with labels as possible, and of those ways the nearest.

    A box takes a detection whose centre is inside it. A dot takes one within 12 px at a photo width of
    2048, scaled with the photo.

    Returns:
        (K, 2) rows of detection number and label number.

    >>> match_fruit(Detections(xy=[[10, 10], [90, 10]]), FruitLabels(xy=[[85, 10]]), 2048).tolist()
    [[1, 0]]
    """
    truth = labels.fruit if isinstance(labels, Labels) else labels
    found, box = detections.xy.astype(float), truth.box.astype(float)
    is_dot, reach = np.isnan(box[:, 0]), DOT_REACH * photo_width
    middle = np.where(is_dot[:, None], truth.xy, (box[:, :2] + box[:, 2:]) / 2)
    radius = np.where(is_dot, reach, np.hypot(*(box[:, 2:] - middle).T) + 1e-3)
    near = KDTree(found).query_ball_point(middle, radius)
    label = np.repeat(np.arange(len(truth)), [len(hits) for hits in near])
    detection = np.fromiter(itertools.chain.from_iterable(near), np.intp)
    inside = ((found[detection] >= box[label, :2]) & (found[detection] <= box[label, 2:])).all(1)
    allowed = is_dot[label] | inside
    detection, label = detection[allowed], label[allowed]
    distance = np.hypot(*(found[detection] - truth.xy[label]).T)
    return _assign(detection, label, distance / (distance.max(initial=0) + 1))


def match_boxes(found: Floats, truth: Floats) -> Ints:
    """Pair (N, 4) with (M, 4) boxes that overlap by `BUNCH_IOU` or more, as (K, 2) row numbers."""
    iou = box_iou(found, truth)
    first, second = np.nonzero(iou >= BUNCH_IOU)
    return _assign(first, second, 1 - iou[first, second])


def _assign(first: Ints, second: Ints, cost: Floats) -> Ints:
    """The largest, then cheapest, one-to-one choice among allowed pairs that cost under 1 each."""
    if not len(cost):
        return np.empty((0, 2), np.intp)
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    # Each row may take a spare column of its own, at more than all real pairs cost together.
    spare = np.arange(rows)
    weights = np.concatenate([cost + 1, np.full(rows, 2.0 * rows + 2)])
    places = np.concatenate([first, spare]), np.concatenate([second, columns + spare])
    graph = csr_array((weights, tuple(place.astype(np.int32) for place in places)))
    pairs = np.stack(min_weight_full_bipartite_matching(graph), axis=1)
    real: Ints = pairs[pairs[:, 1] < columns]
    return real
