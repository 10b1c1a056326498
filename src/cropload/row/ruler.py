"""From the camera's track in pixels to metres from the row's start."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_banded
from scipy.ndimage import gaussian_filter1d, median_filter

from cropload.core.columns import Bools, Floats, Ints
from cropload.core.footage import PositionLog

_GAUGE_VIEWS = 20
_GAUGE_TRUST = 0.7
_DRIFT = 0.03  # of each step between views
_LONGEST_SILENCE_S = 15.0


@dataclass(frozen=True, eq=False)
class Ruler:
    """Where each of N views lies along the row, in pixels or in metres.

    Attributes:
        x: (N,) rising places on the camera's track, in its pixels.
        at: (N,) the places that those stand for.
        unit: the usual length of one pixel of the track.
        guessed: (N - 1,) which steps cross a lost stretch.
    """

    x: Floats
    at: Floats
    unit: float
    guessed: Bools

    def place(self, view: Ints, offset_px: Floats) -> Floats:
        """The places that lie `offset_px` further along than the middles of these views."""
        units = np.where(self.guessed, self.unit, np.diff(self.at) / np.diff(self.x))
        units = np.pad(units, 1, constant_values=self.unit)
        places: Floats = self.at[view] + units[view + (offset_px > 0)] * offset_px
        return places

    def along_track(self, x: Floats) -> Floats:
        """The places of any points on the track."""
        places: Floats = np.interp(x, self.x, self.at - self.unit * self.x) + self.unit * x
        return places

    def scaled(self, factor: float) -> "Ruler":
        return replace(self, at=self.at * factor, unit=self.unit * factor)

    def from_origin(self, origin: float) -> "Ruler":
        return replace(self, at=self.at - origin)

    def pinned(self, view: Ints, places: Floats, error: float) -> "Ruler":
        """Bend the ruler where it is least sure, so that these views fall at about `places`.

        Drift is a random walk, so a correction fades out at the next pins.
        """
        steps = np.diff(self.at)
        stiffness = 1 / (np.where(self.guessed, 10, _DRIFT) * steps + 1e-6) ** 2
        pull = np.bincount(view, minlength=len(self.at)) / error**2
        target = np.bincount(view, places - self.at[view], len(self.at)) / error**2
        left, right = np.append(0, stiffness), np.append(stiffness, 0)
        bend = solve_banded((1, 1), [-left, pull + left + right, -right], target)
        return replace(self, at=np.maximum.accumulate(self.at + bend))

    def slope(self, view: Ints, places: Floats) -> float:
        """How fast `places` grow along the ruler, measured within stretches; NaN if none tells."""
        stretch = np.append(0, np.cumsum(self.guessed))[view]
        x, y = (
            v - (np.bincount(stretch, v) / np.bincount(stretch).clip(1))[stretch]
            for v in (self.at[view], places)
        )
        return float(x @ y / (x @ x)) if x.any() else np.nan


def steady_ruler(x: Floats, gauge: Floats, guessed: Bools) -> Ruler:
    """Even out the track of views at rising `x`, whose pixels change with the canopy's distance.

    Only the quick changes of `gauge` are believed. Its slow ones are drift, or a camera held askew.
    """
    if len(x) < 3:
        return Ruler(x, x, 1.0, guessed)
    level = gauge - np.median(np.diff(gauge)) * np.arange(len(x))
    level -= gaussian_filter1d(median_filter(level, 2 * _GAUGE_VIEWS + 1), _GAUGE_VIEWS / 4)
    factors = np.exp(_GAUGE_TRUST * (level[1:] + level[:-1]) / 2)
    return Ruler(x, x[0] + np.append(0, np.cumsum(np.diff(x) * factors)), 1.0, guessed)


def depth_ruler(x: Floats, sweep: Floats, depth_m: Floats, guessed: Bools) -> tuple[Ruler, float]:
    """A ruler by the views' poses, some of which have a depth, and the depth that its pixels are at."""
    usual_m = float(np.nanmedian(depth_m))
    steps_m = np.diff(sweep) / np.diff(x)
    measured = ~guessed & np.isfinite(depth_m[1:] + depth_m[:-1]) & (steps_m > 0.1 * usual_m)
    steps_m = np.where(measured, steps_m, np.nan_to_num(np.fmax(depth_m[1:], depth_m[:-1]), nan=usual_m))
    return Ruler(
        x, x[0] + np.append(0, np.cumsum(np.diff(x) * steps_m / usual_m)), 1.0, guessed
    ), usual_m


def logged_places(log: PositionLog, time_s: Floats) -> tuple[Ints, Floats]:
    """The indices of those times that the log covers, and the distance along the row at each.

    Unless the log is `on_row`, the row is the line that the camera followed, in either direction.
    """
    after = np.searchsorted(log.time_s, time_s).clip(1, len(log.time_s) - 1)
    inside = (time_s >= log.time_s[0]) & (time_s <= log.time_s[-1])
    covered = np.flatnonzero(inside & (log.time_s[after] - log.time_s[after - 1] <= _LONGEST_SILENCE_S))
    places = np.column_stack([np.interp(time_s[covered], log.time_s, axis) for axis in log.position_m.T])
    if log.on_row or not len(covered):
        return covered, places[:, 0]
    places -= places.mean(axis=0)
    return covered, places @ np.linalg.svd(places, full_matrices=False).Vh[0]
