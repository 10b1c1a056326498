"""The row's scale and its start, from whichever of posts, positions and stated sizes there are."""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.footage import PositionLog
from cropload.row.plants import stated_length_m
from cropload.row.posts import Expected, Uprights, find_chain
from cropload.row.ruler import Ruler, logged_places
from cropload.row.settings import RowSettings

_POST_ERROR_M = 0.005
_GUESS_ERROR = 0.4  # of the length of a lost stretch
_CUT_SPEED = 1.6  # times the usual
_CUT_ERROR = 10  # frame widths
_REPEATED_ERROR = 3  # a receiver errs the same way for many views together
_OVERHANG = 0.25  # frame widths by which fruit may hang beyond an end post
_STRAY_FRUIT = 15
_FEW_POSTS = 5
_RUN_UP = 3  # frame widths that a film may begin before the end post


@dataclass(frozen=True, eq=False)
class Placing:
    """A ruler from the row's start: in metres if it has a `source` of scale, and else in pixels.

    Attributes:
        pixels: how many pixels at the fruit's depth make one of its units.
        frame: the length of row that a frame takes in.
        certain: (2,) the stretch that is measured from a known place without any guess.
    """

    ruler: Ruler
    source: str
    pixels: float
    frame: float
    posts: Uprights
    certain: Floats
    length_known: bool
    notes: tuple[str, ...]
    problems: tuple[str, ...]

    @property
    def metres(self) -> float:
        """How many metres make one of the ruler's units."""
        return 1.0 if self.source else np.nan


def place_row(
    ruler: Ruler,
    width: int,
    depth: float,
    uprights: Uprights,
    fruit: tuple[Ints, Floats],
    time_s: Floats,
    settings: RowSettings,
    log: PositionLog | None,
) -> Placing:
    """Scale and shift a ruler in pixels, whose views were taken at `time_s`.

    Args:
        depth: the fruit's usual nearness.
        fruit: each fruit's view, and its offset along the row from that view's middle.
    """
    notes, problems = [], []
    source = "mm_per_px" if settings.mm_per_px else ""
    ruler = ruler.scaled(depth * (settings.mm_per_px / 1000 if settings.mm_per_px else 1))
    logged = _follow_log(ruler, log, time_s, bool(source)) if log else None
    if logged:
        ruler, source = logged, "positions"
    elif log:
        problems.append("The log of positions shows no travel during the film. Check the clock offset.")
    anchored = bool(logged and log and log.on_row)

    spacing, length = settings.post_spacing_m, stated_length_m(settings)
    doubts = np.zeros(len(time_s)) if logged else _doubts(ruler, time_s, width)
    # The camera goes about a frame's width farther than a row that it films from end to end.
    pixel_m = ruler.unit if source else (length or 0) / max(float(np.ptp(ruler.x)) - width / 2, width)
    expected = Expected(spacing, spacing / pixel_m if spacing and pixel_m else None, bool(source))
    posts, numbers = _find_posts(ruler, doubts, uprights, width, expected)
    offsets = posts.x / posts.nearness
    before = ruler.place(posts.view, offsets)
    ends = _row_ends(ruler, ruler.unit * width / depth, ruler.place(*fruit), before)
    by_posts = bool(spacing and len(posts))
    if spacing and length and by_posts and len(posts) <= min(numbers[-1], _FEW_POSTS):
        # A few posts with gaps can be numbered in several ways, so between end posts the length decides.
        are_ends = np.array_equal(ends, before[[0, -1]])
        by_posts = not are_ends or abs(numbers[-1] * spacing / length - 1) < 0.03
    if spacing and by_posts:
        panel = float(np.median(np.diff(before) / np.diff(numbers)))
        first = round(float(np.median(before / spacing - numbers))) if anchored else 0
        doubts, ruler, source = doubts * spacing / panel, ruler.scaled(spacing / panel), "posts"
        stands = (numbers + first) * float(spacing)
        if length and 0 < stands[-1] - length < spacing / 2:  # the last panel is short
            stands[-1] = length
        for _ in range(3):  # bending also moves each post a little from its view
            misses = stands - ruler.place(posts.view, offsets)
            ruler = ruler.pinned(posts.view, ruler.at[posts.view] + misses, _POST_ERROR_M)
        if missed := numbers[-1] + 1 - len(posts):
            notes.append(f"{missed} of {numbers[-1] + 1} posts were not seen.")
    elif spacing:
        notes.append("No evenly spaced posts were found, so drift is not corrected.")
    if not source and length and len(ruler.at) > 1:
        ruler, source = ruler.scaled(length / (ends[1] - ends[0])), "length"
        notes.append("The scale rests on the film running from one end of the row to the other.")
    if not source:
        notes.append("There is no source of scale, so there are no metres and no plants.")

    frame = ruler.unit * width / depth
    by_end = False
    if not anchored:
        fruit_at, posts_at = np.sort(ruler.place(*fruit)), ruler.place(posts.view, offsets)
        if source and length and settings.from_end and np.ptp(ruler.at) + frame < length:
            # The film stops short of the start, so only the end is known.
            by_end, start = (
                True,
                -_start(-ruler.at[::-1], frame, -fruit_at[::-1], -posts_at[::-1], None) - length,
            )
        else:
            start = _start(ruler.at, frame, fruit_at, posts_at, length if source else None)
        ruler = ruler.from_origin(round(start / spacing) * spacing if spacing and by_posts else start)
    # Posts put a guess right only if it errs by well under half their spacing.
    breaks = np.flatnonzero(np.diff(doubts) > (0.4 * spacing if spacing and by_posts else 0))
    certain = np.array([-np.inf, np.inf])
    if len(breaks):
        edges = ruler.at[breaks[-1] + 1] - frame / 2, ruler.at[breaks[0]] + frame / 2
        certain = np.array([edges[0], np.inf] if by_end else [-np.inf, edges[1]])
        notes.append("The length of a lost stretch is a guess, so plants beyond it may be misnumbered.")
    return Placing(
        ruler,
        source,
        depth / ruler.unit,
        frame,
        posts,
        certain,
        bool(length),
        tuple(notes),
        tuple(problems),
    )


def _doubts(ruler: Ruler, time_s: Floats, width: int) -> Floats:
    """For each view, by how much the guesses across lost stretches before it may err in all."""
    if not ruler.guessed.any():
        return np.zeros(len(time_s))
    steps, seconds = np.diff(ruler.at), np.abs(np.diff(time_s))
    # A jump that took no time is a cut in the film, which may hide any length of row.
    cut = steps > _CUT_SPEED * np.median(steps / seconds) * seconds
    errors = np.where(cut, _CUT_ERROR * width * ruler.unit, _GUESS_ERROR * steps)
    return np.append(0, np.cumsum(errors * ruler.guessed))


def _follow_log(ruler: Ruler, log: PositionLog, time_s: Floats, scaled: bool) -> Ruler | None:
    """Pin a ruler to the log, taking its scale from it too unless it is `scaled` already."""
    views, places = logged_places(log, time_s)
    if len(views) < 2 or np.ptp(places) < 2 * log.accuracy_m:
        return None
    slope = ruler.slope(views, places)
    if not abs(slope) > 0:
        return None
    exact = np.ptp(places) > 100 * log.accuracy_m
    ruler = ruler if scaled and not exact else ruler.scaled(abs(slope))
    return ruler.pinned(
        views, places * (1 if log.on_row else np.sign(slope)), _REPEATED_ERROR * log.accuracy_m
    )


def _find_posts(
    ruler: Ruler, doubts: Floats, uprights: Uprights, width: int, expected: Expected
) -> tuple[Uprights, Ints]:
    """The uprights that are posts, in order, and their numbers from 0."""
    places = ruler.place(uprights.view, uprights.x / uprights.nearness) / ruler.unit
    order = np.argsort(places)
    uprights = uprights[order]
    chain, numbers = find_chain(
        places[order], doubts[uprights.view] / ruler.unit, uprights, width, expected
    )
    return uprights[chain], numbers


def _row_ends(ruler: Ruler, frame: float, fruit: Floats, posts: Floats) -> tuple[float, float]:
    """Where the row seems to start and end, at the places of its fruit and its rising posts."""
    near = _row_end(ruler.at, frame, np.sort(fruit), posts)
    far = -_row_end(-ruler.at[::-1], frame, np.sort(-fruit), -posts[::-1])
    return (near, far) if far - near > frame else (float(ruler.at[0]), float(ruler.at[-1]))


def _begins_at_post(frame: float, fruit: Floats, posts: Floats) -> bool:
    """Whether there is a first post with no more than stray fruit before it."""
    return bool(len(posts) and np.searchsorted(fruit, posts[0] - _OVERHANG * frame) <= _STRAY_FRUIT)


def _row_end(cameras: Floats, frame: float, fruit: Floats, posts: Floats) -> float:
    """The first post, if the film begins near it and no fruit comes before it; else the first view."""
    if _begins_at_post(frame, fruit, posts) and posts[0] - cameras[0] < _RUN_UP * frame:
        return float(posts[0])
    return float(cameras[0])


def _start(cameras: Floats, frame: float, fruit: Floats, posts: Floats, length: float | None) -> float:
    """Where the row starts, given the rising places of views `frame` wide, of fruit and of posts."""
    first, last = cameras[0] - frame / 2, cameras[-1] + frame / 2
    if _begins_at_post(frame, fruit, posts):
        return float(posts[0])
    if not length or last - first < length:
        return float(first)
    centred = (first + last - length) / 2
    if len(fruit) <= 2 * _STRAY_FRUIT:
        return float(centred)
    # Of the starts that leave no fruit outside the row, the nearest to that.
    return float(np.clip(centred, *sorted((fruit[-_STRAY_FRUIT] - length, fruit[_STRAY_FRUIT]))))
