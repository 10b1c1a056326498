"""Where a row starts and ends, by its posts, its fruit and the reach of the film."""

from dataclasses import dataclass, replace

import numpy as np

from cropload.core.columns import Floats
from cropload.row.plants import plant_edges, stated_length_m
from cropload.row.settings import RowSettings

_MOST_STRAYS = 15
_STRAY_SHARE = 0.05  # of the fruit of one frame
_OVERHANG = 0.25  # frame widths by which fruit may hang beyond an end post, as are the next two
_RUN_UP = 3  # by which a film may begin before it
_BARE = 0.2  # without fruit at the edge of the film, which show that the row ends there
_AGREEMENT = 0.35  # plants, as is the next
_ROOM_FOR_A_PLANT = 0.9
_CROWNS_USED = 4
_DISTINCT_CROWNS = 0.3  # the strength of the fruit's rhythm; crowns that fill 3/4 of the row have this


@dataclass(frozen=True)
class End:
    """One end of a row. It is `seen` unless the film stops amid fruit, and `sure` to within a plant."""

    at: float
    sure: bool
    seen: bool = True
    is_post: bool = False


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The rising places of the views' middles, the fruit and the posts, in any one unit.

    Attributes:
        panel: from one post to the next.
        frame: the length of row that a view takes in.
    """

    cameras: Floats
    fruit: Floats
    posts: Floats
    panel: float
    frame: float

    def mirrored(self) -> "Landmarks":
        return replace(
            self, cameras=-self.cameras[::-1], fruit=-self.fruit[::-1], posts=-self.posts[::-1]
        )

    @property
    def span(self) -> float:
        return float(np.ptp(self.cameras)) + self.frame


def find_ends(marks: Landmarks, settings: RowSettings, in_metres: bool) -> tuple[End, End]:
    """The row's start and its end."""
    edges, length = plant_edges(settings, 0), stated_length_m(settings)
    if not len(edges) or not (in_metres or length):
        return _both_ends(marks, marks.frame, 0, 0)
    sizes_m = np.array([np.median(np.diff(edges)), edges[0], (length or edges[-1]) - edges[-1]])
    if in_metres or not length:
        return _both_ends(marks, *sizes_m)
    # The plants' size is then known only from the ends. The fruit stops a little short of them.
    extent = float(np.ptp(marks.fruit if len(marks.fruit) > _MOST_STRAYS else marks.cameras))
    extent *= 1 + min(sizes_m[0] / length, 1) / 4
    for _ in range(2):
        start, end = _both_ends(marks, *sizes_m * max(extent, marks.frame) / length)
        extent = end.at - start.at
    return start, end


def _both_ends(marks: Landmarks, plant: float, before: float, after: float) -> tuple[End, End]:
    end = _first_end(marks.mirrored(), plant, after)
    return _first_end(marks, plant, before), replace(end, at=-end.at)


def choose_start(
    start: End, end: End, marks: Landmarks, settings: RowSettings, drift: float
) -> tuple[End, bool]:
    """Where the row starts, in metres, and whether that is measured back from its end.

    `drift` is the share by which a long distance may err.
    """
    length = stated_length_m(settings)
    if not length:
        return start, False
    plant = length / max(len(plant_edges(settings, 0)) - 1, 1)
    from_end = replace(end, at=end.at - length)
    if marks.span < length - plant / 2:  # only a part was filmed
        begun, other = (end, start) if settings.from_end else (start, end)
        by_end = settings.from_end != (other.is_post and not begun.seen)
        return (from_end if by_end else start), by_end
    if abs(from_end.at - start.at) < plant / 2:
        # Fruit stops short of both ends, so the truth lies between what they say.
        at = (start.at + from_end.at) / 2 if start.seen and not start.is_post else start.at
        return replace(start, at=at, sure=True), False
    if not start.sure and end.sure and end.seen and drift * length < plant / 2:
        return from_end, True
    return start, False


def _first_end(marks: Landmarks, plant: float, margin: float) -> End:
    """The end at the low places. Plants are `plant` long, and the first begins `margin` from it."""
    camera, frame, posts = float(marks.cameras[0]), marks.frame, marks.posts
    strays = min(int(_STRAY_SHARE * len(marks.fruit) * frame / marks.span), _MOST_STRAYS)
    fruit = marks.fruit[strays:]
    begins = float(fruit[0]) if len(fruit) else np.inf
    border = _crown_border(fruit, plant)
    if border is not None and len(posts) and abs((posts[0] - border) / plant % 1 - 0.5) < 0.25:
        posts = posts[:0]  # they stand in the middle of the crowns, so they are trunks
    if len(posts) and posts[0] - begins < _OVERHANG * frame:
        sure = posts[0] - camera < _RUN_UP * frame or begins - posts[0] < frame
        return End(float(posts[0]), bool(sure), is_post=True)
    if not len(fruit) or begins - camera < (_BARE - 0.5) * frame:
        edge = camera - frame / 2
        return End(edge if border is None else border - margin, len(fruit) > 0, seen=False)
    at = (begins if border is None else border) - margin
    # A bare or missing first plant goes unnoticed if the film has room for it before the fruit.
    sure = at - camera < _ROOM_FOR_A_PLANT * plant
    if len(posts) > 1:  # the end post was missed, but the others say where it may stand
        post = float(
            posts[0] - np.ceil((posts[0] - at - _AGREEMENT * plant) / marks.panel) * marks.panel
        )
        if at - post < _AGREEMENT * plant:
            return End(post, True)
        if not sure and post > camera - frame / 2:
            return End(post, False)
    return End(at, sure)


def _crown_border(fruit: Floats, plant: float) -> float | None:
    """Where the first plant with fruit begins, if plants bear their fruit in crowns that stand apart."""
    first = fruit[: np.searchsorted(fruit, fruit[0] + _CROWNS_USED * plant)] if len(fruit) else fruit
    if len(first) < _MOST_STRAYS or np.ptp(first) < 2 * plant:
        return None
    rhythm = np.exp(2j * np.pi * (first - first[0]) / plant).mean()
    if abs(rhythm) < _DISTINCT_CROWNS:
        return None
    return float(first[0] + plant * (np.angle(rhythm) / (2 * np.pi) % 1 - 0.5))
