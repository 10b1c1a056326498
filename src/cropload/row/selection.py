"""Which sightings of fruit count: those of a strip's best view, of this row, and of this side."""

import numpy as np

from cropload.core.columns import Bools, Floats, Ints

_DEPTHS = np.linspace(1.9, 2.9, 11)  # at which a canopy may end, as multiples of its front's
_NEARLY_EMPTY = 0.005
_CLEARANCE = 0.7  # of the distance to the row, as is the next
_MIDDLE = 0.06
_FEW_IN_THE_MIDDLE = 0.1


def best_strips(cameras: Floats, view: Ints, along: Floats) -> Bools:
    """Cut the row into strips, and mark the fruit that the view with the most of it shows in each.

    Args:
        cameras: (V,) rising places of the views' middles, in pixels.
        view, along: (N,) each sighting's view and place.
    """
    cuts = np.sort(np.concatenate([cameras, (cameras[1:] + cameras[:-1]) / 2]))
    strip = np.searchsorted(cuts, along)
    pairs, index, counts = np.unique(
        strip * len(cameras) + view, return_inverse=True, return_counts=True
    )
    strips = pairs // len(cameras)
    order = np.lexsort((-counts, strips))
    best = np.zeros(len(pairs), bool)
    best[order[np.diff(strips[order], prepend=-1) > 0]] = True
    return best[index]


def in_row(nearness: Floats, front: float, posts_nearness: Floats) -> Bools:
    """Mark the fruit that is not the next row's, given the nearness of this row's `front`.

    A canopy reaches as far behind its posts as before them. Without posts, it may be as deep as a tree,
    and ends at the first depth that is about as empty as any.
    """
    if len(posts_nearness):
        back = 2 / min(float(np.median(posts_nearness)), front) - 1 / front
        limit = 1 / (back + _CLEARANCE / front)
    else:
        crowding = _crowding(nearness, front / _DEPTHS)
        limit = front / _DEPTHS[np.argmax(crowding <= crowding.min() + _NEARLY_EMPTY)]
    near: Bools = nearness > limit
    return near


def this_side(nearness: Floats, posts_nearness: Floats) -> Bools:
    """Mark the fruit on the camera's side of a divided canopy, or all of it in an undivided one.

    The divide is at the posts; without posts, it is the emptiest depth behind the nearest fruit.
    """
    if not len(nearness):
        return np.zeros(0, bool)
    behind = np.percentile(nearness, 80) * np.linspace(0.85, 0.65, 9)
    middles = np.median(posts_nearness, keepdims=True) if len(posts_nearness) else behind
    crowding = _crowding(nearness, middles)
    in_front: Bools = nearness > middles[int(np.argmin(crowding))]
    divided = min(crowding) < _FEW_IN_THE_MIDDLE and in_front.mean() > 0.3
    return in_front if divided else np.ones(len(nearness), bool)


def _crowding(nearness: Floats, layers: Floats) -> Floats:
    """The share of the fruit that lies at about each layer's nearness."""
    close = [np.count_nonzero(np.abs(nearness / layer - 1) < _MIDDLE) for layer in layers.tolist()]
    return np.array(close) / max(len(nearness), 1)
