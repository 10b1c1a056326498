"""A pinhole camera. Scenes are in metres, with x to the right, y down and z away from the viewer."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from cropload.core.columns import Floats


def unit(vectors: ArrayLike) -> Floats:
    """Scale (..., 3) vectors to length 1."""
    given = np.asarray(vectors, float)
    scaled: Floats = given / np.sqrt(np.einsum("...i,...i", given, given) + 1e-24)[..., None]
    return scaled


@dataclass(frozen=True, eq=False)
class Camera:
    """Looks through the middle of the picture. The rows of `rotation` are its right, down and forward.

    >>> Camera(640, 480, focal_px=500.0).project([[0.1, 0.0, 1.0]]).tolist()
    [[370.0, 240.0]]
    """

    width: int
    height: int
    focal_px: float
    position_m: Floats = field(default_factory=lambda: np.zeros(3))
    rotation: Floats = field(default_factory=lambda: np.eye(3))

    def aimed(self, position_m: ArrayLike, target_m: ArrayLike, roll: float = 0.0) -> "Camera":
        """This camera at `position_m`, facing `target_m`, turned by `roll` radians about its axis."""
        position = np.asarray(position_m, float)
        forward = unit(np.asarray(target_m) - position)
        level = unit([forward[2], 0.0, -forward[0]])
        right = np.cos(roll) * level + np.sin(roll) * np.cross(forward, level)
        rotation = np.stack([right, np.cross(forward, right), forward])
        return replace(self, position_m=position, rotation=rotation)

    def resized(self, factor: float) -> "Camera":
        """The same view with `factor` times as many pixels each way."""
        width, height = (max(round(side * factor), 2) for side in (self.width, self.height))
        return replace(self, width=width, height=height, focal_px=self.focal_px * factor)

    def to_view(self, points_m: ArrayLike) -> Floats:
        """(..., 3) scene points in the camera's own axes."""
        return np.asarray(np.subtract(points_m, self.position_m) @ self.rotation.T)

    def project(self, points_m: ArrayLike) -> Floats:
        """The (..., 2) pixel positions of (..., 3) scene points."""
        seen = self.to_view(points_m)
        return self._pixels(seen[..., :2] / seen[..., 2:])

    def _pixels(self, slopes: Floats) -> Floats:
        return np.asarray(slopes * self.focal_px + np.array([self.width, self.height]) / 2)

    def outlines(self, centre_m: Floats, half_axis_m: Floats, radius_m: Floats) -> Floats:
        """The exact (N, 5) ellipses that spheroids cast, from the dual conic of each one's cone."""
        centre, axis = self.to_view(centre_m), half_axis_m @ self.rotation.T
        along, squared = unit(axis), radius_m.astype(float)[:, None, None] ** 2
        dual = _outer(axis) + squared * (np.eye(3) - _outer(along)) - _outer(centre)
        dual /= dual[:, 2:, 2:]
        middle = dual[:, :2, 2]
        (xx, xy), (_, yy) = (_outer(middle) - dual[:, :2, :2]).transpose(1, 2, 0)
        mean, gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        sizes = 2 * self.focal_px * np.sqrt(np.stack([mean + gap, mean - gap], 1))
        return np.column_stack([self._pixels(middle), sizes, np.arctan2(2 * xy, xx - yy) / 2])


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]
