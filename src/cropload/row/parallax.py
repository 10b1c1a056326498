"""How a point at any depth moves from one view to the next.

A *point* is `x, y` from a view's centre, and its nearness. A *ray* is two points on a line of sight:
where a fruit was seen, at two depths. Later views see that line from the side.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from cropload.core.columns import Floats
from cropload.row.fitting import robust_fit
from cropload.row.motion import Pose

_RAY_LENGTH = 0.1
# How far each of `_terms` may move a point, in frame widths, down and along.
_RISE_SPREAD = np.array([0.02, 0.02, 0.03, 0.04, 0.01, 0.01, 0.03, 0.04, 0.005])
_DEPTH_SPREAD = np.array([0.04, 0.04, 0.02, 0.02, 0.04, 0.002, 0.05, 0.01, 0.05])


@dataclass(frozen=True, eq=False)
class Move:
    """From one view to another, both `width` pixels wide.

    The track gives the `travel`, `lift` and `roll` of the row's picture. The fruit gives the rest.

    Attributes:
        rise: coefficients of how much farther down a point moves.
        deepening: of how much farther along than its last nearness says.
    """

    width: int
    travel: float
    lift: float
    roll: float
    rise: Floats = field(default_factory=lambda: np.zeros(len(_RISE_SPREAD)))
    deepening: Floats = field(default_factory=lambda: np.zeros(len(_DEPTH_SPREAD)))

    @classmethod
    def between(cls, start: Pose, end: Pose, width: int) -> "Move":
        return cls(width, start.x - end.x, start.y - end.y, end.roll - start.roll)

    def __call__(self, points: Floats) -> Floats:
        """Where (..., 3) points of the first view are in the second."""
        x, y, nearness = np.moveaxis(points, -1, 0)
        terms = self._terms(points)
        if self.travel:
            nearness = nearness + terms @ self.deepening / self.travel
        along = nearness * self.travel
        down = self.lift + self.roll * (x + along / 2) + terms @ self.rise
        return np.stack([x + along - self.roll * y, y + down, nearness], -1)

    def fit_rise(self, points: Floats, y: Floats, noise: Floats) -> "Move":
        """The move that brings (N, 3) points to these heights, each to within its `noise`."""
        misses = y - self(points)[:, 1]
        return replace(self, rise=self._refit(points, misses, noise, self.rise, _RISE_SPREAD))

    def fit_depths(self, points: Floats, x: Floats, noise: Floats) -> "Move":
        """The move that brings (N, 3) points of known nearness to these places along the picture."""
        misses = x - self(points)[:, 0]
        return replace(self, deepening=self._refit(points, misses, noise, self.deepening, _DEPTH_SPREAD))

    def _refit(
        self, points: Floats, misses: Floats, noise: Floats, fit: Floats, spread: Floats
    ) -> Floats:
        terms = self._terms(points)
        return robust_fit(terms, misses + terms @ fit, noise, spread * self.width)

    def _terms(self, points: Floats) -> Floats:
        """A turn of the camera moves all depths alike, and a sway moves the nearer ones more."""
        x, y, depth = np.moveaxis(points / (self.width, self.width, 1) - (0, 0, 1), -1, 0)
        return np.stack([np.ones_like(x), x, y, x * y, x * x, y * y, depth, depth * y, depth * x], -1)


def rays_through(xy: Floats, nearness: Floats) -> Floats:
    """The (N, 2, 3) rays through (N, 2) places. Their first points are at `nearness`."""
    return np.stack([np.column_stack([xy, nearness + step]) for step in (0, _RAY_LENGTH)], 1)


def along_rays(rays: Floats, share: Floats) -> Floats:
    """The (N, 3) points that lie these shares of the way from each ray's first point to its second."""
    points: Floats = rays[:, 0] + share[:, None] * (rays[:, 1] - rays[:, 0])
    return points


def share_at(rays: Floats, axis: int, value: Floats) -> Floats:
    """How far along each ray its x (`axis` 0) or its nearness (2) has this value."""
    share: Floats = (value - rays[:, 0, axis]) / (rays[:, 1, axis] - rays[:, 0, axis])
    return share
