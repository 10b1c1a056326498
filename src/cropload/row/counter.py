"""The streaming counter: frames go in one at a time, and the row comes out."""

from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from statistics import median

import cv2
import numpy as np

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog, Shot
from cropload.core.types import Detections, Detector, Frame
from cropload.geometry.depth import DepthImage, Intrinsics, zoom
from cropload.row.assemble import assemble
from cropload.row.film import Film
from cropload.row.findings import Findings
from cropload.row.ranging import Ranger
from cropload.row.result import RowResult
from cropload.row.settings import RowSettings
from cropload.row.views import View, ViewChooser

_WAITING_VIEWS = 2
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
    """Counts each fruit of a row once, from frames pushed in order. It keeps only a few of them.

    With an `executor`, the detector runs there while the next frames are tracked, to the same result.
    Depth frames need the `camera`.

    >>> wall = np.random.default_rng(0).integers(0, 255, (30, 90, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    >>> counter = RowCounter(lambda frame: Detections([]), RowSettings(mm_per_px=10))
    >>> for step in range(11):
    ...     progress = counter.push(wall[:, 20 * step :][:, :160], time_s=step / 5)
    >>> round(counter.finish().length_m, 1)
    2.0
    """

    def __init__(
        self,
        detector: Detector,
        settings: RowSettings | None = None,
        executor: Executor | None = None,
        camera: Intrinsics | None = None,
    ) -> None:
        self._detector, self._settings, self._executor = detector, settings or RowSettings(), executor
        self._chooser, self._findings = ViewChooser(), Findings(self._settings.overlap == "strips")
        self._camera, self._ranger = camera, Ranger(camera)
        self._waiting: deque[tuple[View, Pixels, Future[Detections]]] = deque()
        self._clarities: deque[float] = deque(maxlen=_RECENT_VIEWS)
        self._counts: deque[int] = deque(maxlen=_RECENT_VIEWS)
        self._unusable = array("i")
        self._poses, self._pose_size = array("d"), 0
        self._time_s = -np.inf

    def push(
        self,
        pixels: Pixels,
        time_s: float,
        position_m: float | Sequence[float] | None = None,
        depth: DepthImage | None = None,
    ) -> Progress:
        """Take an RGB frame of shape (height, width, 3), which the caller is then free to overwrite.

        `position_m` is where the camera was: a distance from the row's start, or (x, y) or (x, y, z)
        in any fixed frame. `depth` is aligned to the frame, in uint16 millimetres or in float metres.
        """
        position = None if position_m is None else np.atleast_1d(np.asarray(position_m, float))
        if position is not None and position.shape not in (
            [(self._pose_size,)] if self._pose_size else [(1,), (2,), (3,)]
        ):
            raise InputError("Positions must all be one number, or all (x, y), or all (x, y, z).")
        shot = Shot(time_s, Frame(pixels).pixels.copy().view)
        if depth is not None:
            if depth.ndim != 2 or depth.dtype.kind not in "uif" or depth.itemsize == 1 or not depth.size:
                raise InputError("A depth frame is (height, width) uint16 millimetres or float metres.")
            zoom(depth.shape[::-1], pixels.shape[1::-1], "The depth frame")
            shot = replace(shot, depth=depth.copy().view)
        progress = self.push_shot(shot)
        if position is not None and np.isfinite(position).all():
            self._pose_size = len(position)
            self._poses.extend((time_s, *position))
        return progress

    def push_shot(self, shot: Shot) -> Progress:
        """Take a frame whose pixels are converted only if needed."""
        if not self._time_s < shot.time_s < np.inf:
            raise InputError(
                f"Frames must come in order of time: {shot.time_s} s follows {self._time_s} s."
            )
        if shot.depth and not self._camera:
            raise InputError("Depth frames need the camera's intrinsics.")
        self._time_s = shot.time_s
        self._search(self._chooser.offer(shot))
        pose = self._chooser.pose
        return Progress(pose is not None, pose.x if pose else np.nan, self._findings.count)

    def finish(self, positions: PositionLog | None = None) -> RowResult:
        """The row so far, placed by `positions` if given. More frames may be pushed afterwards."""
        self._search(self._chooser.last_views())
        self._collect(leave=0)
        found = self._findings
        if not found.views:
            raise InputError("No frame shows enough to follow the row. Are they dark, blurred or blank?")
        if positions is None and len(self._poses) > 1 + self._pose_size:
            poses = np.array(self._poses).reshape(-1, 1 + self._pose_size)
            positions = PositionLog(poses[:, 0], poses[:, 1:], on_row=self._pose_size == 1)
        time_s, x = self._chooser.track()
        unusable = np.array(self._unusable, int)
        size, strips = self._chooser.size, found.mosaic.strips
        film = Film(size, time_s, x, unusable, found.views, found.sightings(), strips)
        if self._camera:
            focal_px = self._camera.resized(size).focal_px[0]
            film = replace(film, focal_px=focal_px, row_limit_mm=self._ranger.row_limit_mm)
        model_id = str(getattr(self._detector, "model_id", ""))
        return replace(
            assemble(film, self._settings, positions), model_id=model_id, samples=tuple(found.samples)
        )

    def _search(self, views: Iterable[View]) -> None:
        for view in views:
            rgb, clarity = view.shot.rgb(), _clarity(view.grey)
            fruit = self._detect(Frame(rgb, str(view.frame), view.shot.time_s))
            if self._is_usable(clarity, fruit):
                self._clarities.append(clarity)
                self._chooser.accept(view)
                self._waiting.append((view, rgb, fruit))
                self._collect(leave=_WAITING_VIEWS if self._executor else 0)
            else:
                self._unusable.append(view.frame)

    def _detect(self, frame: Frame) -> Future[Detections]:
        if self._executor:
            return self._executor.submit(self._detector, frame)
        done: Future[Detections] = Future()
        done.set_result(self._detector(frame))
        return done

    def _collect(self, leave: int) -> None:
        while len(self._waiting) > leave:
            view, rgb, fruit = self._waiting.popleft()
            self._counts.append(len(fruit.result()))
            self._findings.add(self._ranger.measure(view, rgb, fruit.result()))

    def _is_usable(self, clarity: float, fruit: Future[Detections]) -> bool:
        """An unusable view is blurred or dark, and also shows little fruit. Either alone is no fault."""
        if clarity > max(_DULLER * median(self._clarities or [0]), _DULLEST):
            return True
        self._collect(leave=0)
        return len(fruit.result()) > _FEWER * median(self._counts or [0])


def _clarity(grey: Pixels) -> float:
    """The contrast of fine detail over that of coarse detail, along the row. Darkness lowers it too."""
    rows, gap = np.ascontiguousarray(grey[:: max(len(grey) // 64, 1)]), max(grey.shape[1] // 640, 1)
    fine, coarse = (cv2.mean(cv2.absdiff(rows[:, step:], rows[:, :-step]))[0] for step in (gap, 8 * gap))
    return fine / (coarse + 4)
