"""The streaming counter: frames go in one at a time, and the row comes out."""

from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from statistics import median

import cv2
import numpy as np

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog, Shot
from cropload.core.types import Detections, Detector, Frame
from cropload.row.assemble import Film, SearchedView, assemble
from cropload.row.bars import find_bars
from cropload.row.features import shrink
from cropload.row.ledger import FAR_ROW, SIGHTING, Ledger, Sightings
from cropload.row.mosaic import Mosaic
from cropload.row.result import RowResult, Sample
from cropload.row.settings import RowSettings
from cropload.row.views import View, ViewChooser

_SAMPLES = 4
_SMALL_SIDE_PX = 270
_RECENT_VIEWS = 15
_DULLER = 0.7
_FEWER = 0.4
_DULLEST = 0.1


@dataclass(frozen=True)
class Progress:
    """How a pass stands, before posts and logs have corrected it.

    Attributes:
        tracking: whether the camera's place is known.
        travelled_px: from the first frame, positive to the right; NaN while not tracking.
        count: the fruit that has passed out of sight.
    """

    tracking: bool
    travelled_px: float
    count: int


class RowCounter:
    """Counts each fruit of a row once, from frames pushed in order. It keeps no more than a few of them.

    Example:
        counter = RowCounter(detector, RowSettings(plant_spacing_m=1.8))
        for pixels, time_s, xy_m in camera:
            counter.push(pixels, time_s, xy_m)
        plants = counter.finish().plants
    """

    def __init__(self, detector: Detector, settings: RowSettings | None = None) -> None:
        self._detector, self._settings = detector, settings or RowSettings()
        self._chooser, self._mosaic = ViewChooser(), Mosaic()
        self._ledgers: dict[int, Ledger] = {}
        self._bunch_numbers = count()
        self._first: tuple[View, Pixels, Detections] | None = None
        self._views: list[SearchedView] = []
        self._recent: deque[tuple[float, int]] = deque(maxlen=_RECENT_VIEWS)
        self._unusable = array("i")
        self._sightings = bytearray()
        self._count = 0
        self._samples: list[Sample] = []
        self._fruitful_views, self._sample_step = 0, 1
        self._poses, self._pose_size = array("d"), 0
        self._time_s = -np.inf

    def push(
        self, pixels: Pixels, time_s: float, position_m: float | Sequence[float] | None = None
    ) -> Progress:
        """Take an RGB frame of shape (height, width, 3), which the caller is then free to overwrite.

        `position_m` is where the camera was: a distance from the row's start, or (x, y) or (x, y, z)
        in any fixed frame.
        """
        progress = self.push_shot(Shot(time_s, Frame(pixels).pixels.copy().view))
        if position_m is not None:
            position = np.atleast_1d(np.asarray(position_m, float))
            self._pose_size = self._pose_size or len(position)
            if position.shape != (self._pose_size,) or self._pose_size > 3:
                raise InputError("Every position must be one number, or (x, y), or (x, y, z).")
            if np.isfinite(position).all():
                self._poses.extend((time_s, *position))
        return progress

    def push_shot(self, shot: Shot) -> Progress:
        """Take a frame whose pixels are converted only if needed."""
        if not self._time_s < shot.time_s < np.inf:
            raise InputError(
                f"Frames must come in order of time: {shot.time_s} s follows {self._time_s} s."
            )
        self._time_s = shot.time_s
        self._search(self._chooser.offer(shot))
        pose = self._chooser.pose
        return Progress(pose is not None, pose.x if pose else np.nan, self._count)

    def finish(self, positions: PositionLog | None = None) -> RowResult:
        """The row so far, placed by `positions` if given. More frames may be pushed afterwards."""
        self._search(self._chooser.last_views())
        if not self._views:
            raise InputError("No frame shows enough to follow the row. Are they dark, blurred or blank?")
        followed = [ledger.close() for ledger in self._ledgers.values()]
        if self._first and not self._ledgers:
            followed = [Ledger(self._bunch_numbers).add(*self._first)[0]]
        elif self._settings.overlap == "strips":
            followed = []
        if positions is None and len(self._poses) > 1 + self._pose_size:
            poses = np.array(self._poses).reshape(-1, 1 + self._pose_size)
            positions = PositionLog(poses[:, 0], poses[:, 1:], on_row=self._pose_size == 1)
        film = Film(
            self._chooser.size,
            *self._chooser.track(),
            np.array(self._unusable, int),
            self._views,
            np.concatenate([np.frombuffer(self._sightings, SIGHTING), *followed]),
            list(self._mosaic.strips),
        )
        model_id = str(getattr(self._detector, "model_id", ""))
        return replace(
            assemble(film, self._settings, positions), model_id=model_id, samples=tuple(self._samples)
        )

    def _search(self, views: Iterable[View]) -> None:
        for view in views:
            rgb = view.shot.rgb()
            fruit = self._detector(Frame(rgb, str(view.frame), view.shot.time_s))
            clarity = _clarity(view.grey)
            if not self._is_usable(clarity, len(fruit)):
                self._unusable.append(view.frame)
                continue
            self._recent.append((clarity, len(fruit)))
            self._chooser.accept(view)
            small = shrink(rgb, _SMALL_SIDE_PX / min(rgb.shape[:2]))
            self._mosaic.add(view, small)
            self._views.append(SearchedView(view.frame, view.pose, find_bars(small, rgb.shape[1])))
            self._follow(view, rgb, fruit)
            if len(fruit):
                self._keep_sample(Sample(view.frame, rgb, fruit))

    def _is_usable(self, clarity: float, found: int) -> bool:
        """A view is unusable if it is blurred or dark, and shows little fruit. Either alone is no fault."""
        if not self._recent:
            return found > 0 or clarity > _DULLEST
        usual_clarity, usual_found = (median(values) for values in zip(*self._recent, strict=True))
        return clarity > max(_DULLER * usual_clarity, _DULLEST) or found > _FEWER * usual_found

    def _follow(self, view: View, rgb: Pixels, fruit: Detections) -> None:
        """Each direction has a ledger, which starts from the first view. The first to start counts that."""
        if self._first is None:
            self._first = view, rgb, fruit
            return
        if view.side not in self._ledgers:
            ledger, counted = Ledger(self._bunch_numbers), bool(self._ledgers)
            shown, passed = ledger.add(*self._first, counted)
            self._keep(shown[: 0 if counted else None], passed)
            self._ledgers[view.side] = ledger
        self._keep(*self._ledgers[view.side].add(view, rgb, fruit))

    def _keep(self, shown: Sightings, passed: Sightings) -> None:
        self._count += int((passed["nearness"] > FAR_ROW).sum())
        kept = shown if self._settings.overlap == "strips" else passed
        self._sightings += kept[kept["nearness"] > FAR_ROW].tobytes()

    def _keep_sample(self, sample: Sample) -> None:
        """Keep a few views, evenly spread over however many there come to be."""
        if self._fruitful_views % self._sample_step == 0:
            self._samples.append(sample)
        if len(self._samples) > _SAMPLES:
            self._samples, self._sample_step = self._samples[::2], 2 * self._sample_step
        self._fruitful_views += 1


def _clarity(grey: Pixels) -> float:
    """The contrast of fine detail over that of coarse detail, along the row. Darkness lowers it too."""
    rows, gap = np.ascontiguousarray(grey[:: max(len(grey) // 64, 1)]), max(grey.shape[1] // 640, 1)
    fine, coarse = (cv2.mean(cv2.absdiff(rows[:, step:], rows[:, :-step]))[0] for step in (gap, 8 * gap))
    return fine / (coarse + 4)
