"""Which sightings of fruit count: those of a strip's best view, of this row, and of this side."""

import numpy as np

from cropload.core.columns import Bools, Floats, Ints

_WIDE_CANOPY = 0.8  # the nearness of its middle, against that of its front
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

    A canopy reaches as far behind its posts as before them. Without posts, it may be a wide one.
    """
    middle = float(np.median(posts_nearness)) if len(posts_nearness) else _WIDE_CANOPY * front
    back = 2 / min(middle, front) - 1 / front
    near: Bools = nearness > 1 / (back + _CLEARANCE / front)
    return near


def this_side(nearness: Floats, posts_nearness: Floats) -> Bools:
    """Mark the fruit on the camera's side of a divided canopy, or all of it in an undivided one.

    The divide is at the posts; without posts, it is the emptiest depth behind the nearest fruit.
    """
    if not len(nearness):
        return np.zeros(0, bool)
    behind = np.percentile(nearness, 80) * np.linspace(0.85, 0.65, 9)
    middles = [float(np.median(posts_nearness))] if len(posts_nearness) else behind
    crowding = [np.mean(np.abs(nearness / middle - 1) < _MIDDLE) for middle in middles]
    in_front: Bools = nearness > middles[int(np.argmin(crowding))]
    divided = min(crowding) < _FEW_IN_THE_MIDDLE and in_front.mean() > 0.3
    return in_front if divided else np.ones(len(nearness), bool)
