"""Where a block's rows and plants are, in metres east and north of its origin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from pyproj import Proj

from cropload.core.columns import Floats, Ints

_OVERRUN_M = 100.0


@dataclass(frozen=True)
class Origin:
    """The point on the globe (WGS 84) that a layout's metres are measured from."""

    longitude: float
    latitude: float

    def to_metres(self, lon_lat: Floats) -> Floats:
        """(N, 2) degrees as (N, 2) metres east and north."""
        return np.column_stack(self._projection(*lon_lat.T.tolist()))

    def to_degrees(self, xy: Floats) -> Floats:
        """(N, 2) metres as (N, 2) longitude and latitude."""
        return np.column_stack(self._projection(xy[:, 0].tolist(), xy[:, 1].tolist(), inverse=True))

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="aeqd", lon_0=self.longitude, lat_0=self.latitude, ellps="WGS84")


@dataclass(frozen=True, eq=False)
class RowLine:
    """A row's course: `path` is (K, 2) metres, from its start to its end, with no point repeated."""

    path: Floats

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.path, axis=0), axis=1).sum())

    def points(self, along_m: Floats) -> Floats:
        """(N, 2) the places at these distances from the start."""
        return np.asarray(
            shapely.get_coordinates(shapely.line_interpolate_point(self._long, along_m + _OVERRUN_M))
        )

    def along_m(self, xy: Floats) -> Floats:
        """(N,) how far from the start these places lie; negative before it."""
        return np.asarray(shapely.line_locate_point(self._long, shapely.points(xy)) - _OVERRUN_M)

    def stretch(self, start_m: float, end_m: float) -> Floats:
        """The path between two distances from the start."""
        corners = self.along_m(self.path)
        return self.points(np.r_[start_m, corners[(corners > start_m) & (corners < end_m)], end_m])

    @cached_property
    def _long(self) -> shapely.LineString:
        """The path, continued straight past both ends."""
        outwards = self.path[[0, -1]] - self.path[[1, -2]]
        tips = self.path[[0, -1]] + _OVERRUN_M * outwards / np.linalg.norm(outwards, axis=1)[:, None]
        return shapely.LineString(np.vstack([tips[0], self.path, tips[1]]))


@dataclass(frozen=True, eq=False)
class Row:
    """A row and its plants, in order from its start. `trunks_m` is each plant's distance from there."""

    name: str
    line: RowLine
    plants: list[str]
    trunks_m: Floats

    @property
    def reach_m(self) -> Floats:
        """(N, 2) where each plant starts and ends. It does not reach into the place of a missing one."""
        steps = np.diff(self.trunks_m)
        usual = np.median(steps) if len(steps) else self.line.length_m
        halves = np.r_[usual, np.where(steps > 1.5 * usual, usual, steps), usual] / 2
        return np.column_stack([self.trunks_m - halves[:-1], self.trunks_m + halves[1:]])


@dataclass(frozen=True, eq=False)
class Layout:
    """A block's rows. Without an `origin` it has no place on the globe."""

    rows: list[Row]
    origin: Origin | None
    stated_spacing_m: float | None = None

    @property
    def plants(self) -> int:
        return sum(len(row.plants) for row in self.rows)

    @cached_property
    def row_spacing_m(self) -> float | None:
        """As stated, or else the usual distance from a row's middle to the nearest other row."""
        if self.stated_spacing_m or len(self.rows) < 2:
            return self.stated_spacing_m
        lines = np.array([shapely.LineString(row.line.path) for row in self.rows])
        middles = shapely.line_interpolate_point(lines, 0.5, normalized=True)
        return float(
            np.median([np.partition(shapely.distance(lines, middle), 1)[1] for middle in middles])
        )

    @property
    def area_ha(self) -> float | None:
        """The rows' length times their spacing."""
        length_m = sum(row.line.length_m for row in self.rows)
        return length_m * self.row_spacing_m / 1e4 if self.row_spacing_m else None


def nearest_line(lines: Sequence[RowLine], xy: Floats) -> tuple[Ints, Floats]:
    """For (N, 2) places, the index of the nearest line and the distance to it."""
    tree = shapely.STRtree([shapely.LineString(line.path) for line in lines])
    pairs, distance = tree.query_nearest(shapely.points(xy), return_distance=True, all_matches=False)
    return pairs[1], distance


def parallel_lines(lengths_m: Sequence[float], spacing_m: float, bearing_deg: float) -> list[RowLine]:
    """Rows that start level with the origin, each `spacing_m` to the right of the last.

    >>> parallel_lines([10, 8], 2.5, bearing_deg=0)[1].path.tolist()
    [[2.5, 0.0], [2.5, 8.0]]
    """
    ahead = np.array([math.sin(math.radians(bearing_deg)), math.cos(math.radians(bearing_deg))])
    right = np.array([ahead[1], -ahead[0]])
    return [
        RowLine(n * spacing_m * right + np.outer([0, length], ahead))
        for n, length in enumerate(lengths_m)
    ]


def in_order(points: Floats) -> Floats:
    """A row's posts in order along it. The order given says only which end is the start."""
    return points[np.argsort(points @ _heading(points))]


def line_through(trunks: Floats) -> RowLine:
    """The straight row through two or more plants, from half a spacing before the first."""
    middle, ahead = trunks.mean(0), _heading(trunks)
    along = np.sort((trunks - middle) @ ahead)
    half = np.median(np.diff(along)) / 2
    return RowLine(middle + np.outer([along[0] - half, along[-1] + half], ahead))


def _heading(points: Floats) -> Floats:
    """The unit vector along the points, the way that most of them follow one another."""
    centred = points - points.mean(0)
    ahead: Floats = np.linalg.svd(centred, full_matrices=False).Vh[0]
    return ahead if np.arange(len(points)) @ centred @ ahead >= 0 else -ahead
