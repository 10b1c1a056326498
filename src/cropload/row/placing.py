"""The row's scale and its start, from whichever of posts, positions and stated sizes there are."""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.footage import PositionLog
from cropload.row.ends import Landmarks, choose_start, find_ends
from cropload.row.plants import stated_length_m
from cropload.row.posts import Expected, Uprights, find_chain
from cropload.row.ruler import Ruler, logged_places
from cropload.row.settings import RowSettings

MISNUMBERED = "may be misnumbered"
_POST_ERROR_M = 0.005
_GUESS_ERROR = 0.4  # of the length of a lost stretch
_CUT_SPEED = 1.6  # times the usual
_CUT_ERROR = 10  # frame widths
_REPEATED_ERROR = 3  # a receiver errs the same way for many views together
_FEW_POSTS = 5
_DRIFTS = {"mm_per_px": 0.05, "depth": 0.02}  # of any distance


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


@dataclass(frozen=True, eq=False)
class Evidence:
    """What N views in order along the row showed, in the pixels of the camera's track.

    Attributes:
        time_s: (N,) when each was taken.
        front: the fruit's usual nearness.
        fruit: each fruit's view, and its offset along the row from that view's middle.
        pixel_m: the length of a pixel of the track, if depth frames gave it.
    """

    time_s: Floats
    width: int
    front: float
    uprights: Uprights
    fruit: tuple[Ints, Floats]
    pixel_m: float | None = None


def place_row(ruler: Ruler, seen: Evidence, settings: RowSettings, log: PositionLog | None) -> Placing:
    """Scale and shift a ruler that is in pixels."""
    placer = _Placer(ruler, seen, settings)
    if log:
        placer.follow_log(log)
    placer.follow_posts()
    placer.stretch_to_length()
    placer.find_start()
    return placer.placing()


class _Placer:
    """Improves a ruler step by step, with each source that there is."""

    def __init__(self, ruler: Ruler, seen: Evidence, settings: RowSettings) -> None:
        self._seen, self._settings, self._length = seen, settings, stated_length_m(settings)
        self._source = "depth" if seen.pixel_m else "mm_per_px" if settings.mm_per_px else ""
        self._ruler = ruler.scaled(seen.pixel_m or seen.front * (settings.mm_per_px or 1000) / 1000)
        self._doubts = _doubts(self._ruler, seen.time_s, seen.width)
        self._posts, self._numbers = seen.uprights[:0], np.empty(0, int)
        self._anchored = self._by_end = False  # whether a log gives the start, or the row's end does
        self._sure = True
        self._notes: list[str] = []
        self._problems: list[str] = []

    def follow_log(self, log: PositionLog) -> None:
        if logged := _pinned_to_log(self._ruler, log, self._seen.time_s, bool(self._source)):
            self._ruler, self._source, self._anchored = logged, "positions", log.on_row
            self._doubts = np.zeros_like(self._doubts)
        else:
            self._problems.append(
                "The log of positions shows no travel during the film. Check the clock offset."
            )

    def follow_posts(self) -> None:
        """Find the posts and, if their spacing is stated, put each where it should stand."""
        self._find_posts()
        if not (spacing := self._settings.post_spacing_m):
            return
        if not len(self._posts) or self._are_posts_misnumbered(spacing):
            self._notes.append("No evenly spaced posts were found, so drift is not corrected.")
            return
        marks, numbers, view = self._landmarks(), self._numbers, self._posts.view
        first = round(float(np.median(marks.posts / spacing - numbers))) if self._anchored else 0
        stands = (numbers + first) * float(spacing)
        if self._length and 0 < stands[-1] - self._length < spacing / 2:  # the last panel is short
            stands[-1] = self._length
        self._rescale(spacing / marks.panel, "posts")
        for _ in range(3):  # bending also moves each post a little from its view
            misses = stands - self._post_places()
            self._ruler = self._ruler.pinned(view, self._ruler.at[view] + misses, _POST_ERROR_M)
        if missed := numbers[-1] + 1 - len(numbers):
            self._notes.append(f"{missed} of {numbers[-1] + 1} posts were not seen.")

    def stretch_to_length(self) -> None:
        """Lay the stated length between the row's ends, for want of a scale or to mend its drift."""
        if not self._length or len(self._ruler.at) < 2 or self._source not in ("", *_DRIFTS):
            return
        marks = self._landmarks()
        start, end = find_ends(marks, self._settings, bool(self._source))
        factor = self._length / max(end.at - start.at, marks.frame)
        if not self._source:
            self._sure = start.sure and end.sure and end.at - start.at > marks.frame
            self._notes.append(
                "The scale rests on the film running from one end of the row to the other."
            )
        elif not (start.is_post and end.is_post and abs(factor - 1) < 2 * _DRIFTS[self._source]):
            return
        self._rescale(factor, "length")
        self._ruler, self._anchored = self._ruler.from_origin(factor * start.at), True

    def find_start(self) -> None:
        if self._anchored:
            return
        marks = self._landmarks()
        start, end = find_ends(marks, self._settings, bool(self._source))
        if self._source:
            drift = _DRIFTS.get(self._source, 0)
            start, self._by_end = choose_start(start, end, marks, self._settings, drift)
            self._sure = start.sure
            if not start.seen:
                self._notes.append(
                    "The row's end is not in the film, so plants count from where it begins."
                )
        else:
            self._notes.append("There is no source of scale, so there are no metres and no plants.")
        panel = self._stated_panel
        self._ruler = self._ruler.from_origin(round(start.at / panel) * panel if panel else start.at)

    def placing(self) -> Placing:
        certain = self._certain_stretch()
        return Placing(
            self._ruler,
            self._source,
            self._seen.front / self._ruler.unit,
            self._frame,
            self._posts,
            certain,
            bool(self._length),
            tuple(self._notes),
            tuple(self._problems),
        )

    def _certain_stretch(self) -> Floats:
        if not self._sure:
            self._notes.append(
                "No end post was found, and the row may begin or end with bare plants, "
                f"so every plant {MISNUMBERED}. Check row.jpg."
            )
            return np.array([np.inf, -np.inf])
        # Posts put a guess right only if it errs by well under half their spacing.
        breaks = np.flatnonzero(np.diff(self._doubts) > 0.4 * self._stated_panel)
        if not len(breaks):
            return np.array([-np.inf, np.inf])
        self._notes.append(
            f"The length of a lost stretch is a guess, so plants beyond it {MISNUMBERED}."
        )
        at, half = self._ruler.at, self._frame / 2
        return np.array(
            [at[breaks[-1] + 1] - half, np.inf] if self._by_end else [-np.inf, at[breaks[0]] + half]
        )

    @property
    def _frame(self) -> float:
        return self._ruler.unit * self._seen.width / self._seen.front

    @property
    def _stated_panel(self) -> float:
        """The posts' spacing if the ruler follows it, and else 0."""
        return (self._source == "posts" and self._settings.post_spacing_m) or 0

    def _rescale(self, factor: float, source: str) -> None:
        self._ruler, self._doubts, self._source = (
            self._ruler.scaled(factor),
            self._doubts * factor,
            source,
        )

    def _post_places(self) -> Floats:
        return self._ruler.place(self._posts.view, self._posts.x / self._posts.nearness)

    def _landmarks(self) -> Landmarks:
        posts, fruit = self._post_places(), np.sort(self._ruler.place(*self._seen.fruit))
        panel = float(np.median(np.diff(posts) / np.diff(self._numbers))) if len(posts) else np.nan
        return Landmarks(self._ruler.at, fruit, posts, panel, self._frame)

    def _find_posts(self) -> None:
        ruler, width, spacing = self._ruler, self._seen.width, self._settings.post_spacing_m
        # The camera goes about a frame's width farther than a row that it films from end to end.
        travel = max(float(np.ptp(ruler.x)) - width / 2, width)
        pixel_m = ruler.unit if self._source else (self._length or 0) / travel
        expected = Expected(
            spacing, spacing / pixel_m if spacing and pixel_m else None, bool(self._source)
        )
        self._posts = self._seen.uprights
        places = self._post_places() / ruler.unit
        order = np.argsort(places)
        uprights = self._posts[order]
        doubts = self._doubts[uprights.view] / ruler.unit
        chain, self._numbers = find_chain(places[order], doubts, uprights, width, expected)
        self._posts = uprights[chain]

    def _are_posts_misnumbered(self, spacing: float) -> bool:
        """A few posts with gaps can be numbered in several ways. Between end posts, length decides."""
        panels = self._numbers[-1]
        if not self._length or len(self._posts) > min(panels, _FEW_POSTS):
            return False
        ends = find_ends(self._landmarks(), self._settings, bool(self._source))
        return (
            all(end.is_post and end.sure for end in ends)
            and abs(panels * spacing / self._length - 1) > 0.03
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


def _pinned_to_log(ruler: Ruler, log: PositionLog, time_s: Floats, scaled: bool) -> Ruler | None:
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
