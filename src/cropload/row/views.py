"""Which frames to track, and which to search for fruit. Both go by distance travelled, not by time."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.footage import Shot
from cropload.core.types import Detections
from cropload.geometry.depth import DepthImage
from cropload.row.features import brightness, find_features
from cropload.row.motion import Pose, Tracker

VIEW_STEP = 1 / 3  # frame widths, so that each fruit can be seen from three places
_LOOK_STEP = VIEW_STEP / 3
_NEAR_ENOUGH = 0.02
_LAST_VIEW_STEP = 0.04
_LONGEST_WAIT_S = 0.19
_RETRY_S = 0.09


@dataclass(frozen=True, eq=False)
class View:
    """A frame chosen for finding fruit. `side` is 1 if it is the farthest right so far, -1 if left."""

    frame: int
    shot: Shot
    grey: Pixels
    pose: Pose
    side: int
    depth: DepthImage | None = None


@dataclass(frozen=True, eq=False)
class Seen:
    """A view and its N fruit. `by_depth` is (N, 2): millimetres of distance and diameter, or NaN."""

    view: View
    rgb: Pixels
    fruit: Detections
    by_depth: Floats


class ViewChooser:
    """Tracks the camera, and offers a view whenever it reaches a new part of the row.

    Attributes:
        size: the frames' (width, height), once one has come.
        pose: that of the last frame looked at, or None if it could not be placed.
    """

    def __init__(self) -> None:
        self.size = (0, 0)
        self.pose: Pose | None = None
        self._tracker = Tracker(1)
        self._times = array("d")
        self._looks = array("d")  # frame, x and stretch of each frame looked at
        self._reached: dict[int, float] = {}  # how far the views go, on each side
        self._farthest: dict[int, View] = {}  # the tracked frames beyond them

    def offer(self, shot: Shot) -> Iterator[View]:
        """Take the next frame. Yield the views that are due; each is offered until one is `accept`ed."""
        self._times.append(shot.time_s)
        if not self._is_due():
            return
        grey = brightness(shot)
        if not self._looks:
            self.size = grey.shape[1], grey.shape[0]
            self._tracker = Tracker(grey.shape[1])
        depth, pose = shot.depth() if shot.depth else None, None
        if grey.shape[::-1] == self.size:
            pose = self._tracker.locate(find_features(grey, depth=depth), shot.time_s)
        self.pose = pose
        frame = len(self._times) - 1
        self._looks.extend((frame, pose.x, pose.stretch) if pose else (frame, np.nan, np.nan))
        if pose is None:
            return
        if any(view.pose.stretch != pose.stretch for view in self._farthest.values()):
            yield from self.last_views()
        for side in (1, -1):
            view = View(frame, shot, grey, pose, side, depth)
            if not self._reached or self._is_at_next_view(pose.x, side):
                yield view
            elif side * pose.x > side * self._edge(side):
                self._farthest[side] = view

    def last_views(self) -> Iterator[View]:
        """Yield the views that take in what lies beyond the last full step."""
        while self._farthest:
            side, view = self._farthest.popitem()
            if side * (view.pose.x - self._reached[side]) > _LAST_VIEW_STEP * self.size[0]:
                yield view

    def accept(self, view: View) -> None:
        """Note that the row has been searched as far as `view`."""
        self._reached.setdefault(-view.side, view.pose.x)
        self._reached[view.side] = view.pose.x
        self._farthest.pop(view.side, None)

    def track(self) -> tuple[Floats, Floats]:
        """Each frame's time and `x`, which is NaN where the track was lost."""
        times = np.array(self._times)
        frames, x, stretch = np.array(self._looks).reshape(-1, 3).T
        before = np.searchsorted(frames, np.arange(len(times)), "right") - 1
        after = np.minimum(np.searchsorted(frames, np.arange(len(times))), len(frames) - 1)
        places = np.interp(times, times[frames.astype(int)], np.nan_to_num(x))
        return times, np.where(stretch[before] == stretch[after], places, np.nan)

    def _edge(self, side: int) -> float:
        return self._farthest[side].pose.x if side in self._farthest else self._reached[side]

    def _half_frame(self) -> float:
        """Half the travel from one frame to the next: a nearer frame than this will not come."""
        interval_s = self._times[-1] - self._times[-2]
        return min(abs(self._tracker.speed) * interval_s, VIEW_STEP * self.size[0]) / 2

    def _is_at_next_view(self, x: float, side: int) -> bool:
        step = VIEW_STEP * self.size[0]
        target = (round(side * self._reached[side] / step) + 1) * step
        early = max(self._half_frame(), _NEAR_ENOUGH * self.size[0]) if len(self._times) > 1 else 0
        return side * x >= max(target - early, side * self._reached[side] + step / 4)

    def _is_due(self) -> bool:
        if len(self._times) <= 3:
            return True
        waited_s = self._times[-1] - self._times[int(self._looks[-3])]
        if self.pose is None or not self._reached:
            return waited_s >= _RETRY_S
        travel = self._tracker.speed * waited_s
        return (
            waited_s >= _LONGEST_WAIT_S
            or abs(travel) + self._half_frame() >= _LOOK_STEP * self.size[0]
            or self._is_at_next_view(self.pose.x + travel, 1 if travel > 0 else -1)
        )
