"""The ground in a depth image, and the fruit that lies on it."""

import numpy as np

from cropload.core.columns import Bools, Floats
from cropload.geometry.depth import DepthImage, Intrinsics, RangedFruit, millimetres

_LOWEST_PART = 0.2  # of the picture
_SAMPLES = (16, 48)
_TRIALS = 200
_LEVEL = 0.85  # the cosine of the steepest angle at which a camera looks down
_ROUGHNESS = 0.06  # of the camera's height
_LEAST_SHARE = 0.35
_MOST_BELOW = 0.05
_GRASS_MM = 50.0


def find_ground(depth: DepthImage, camera: Intrinsics) -> Floats | None:
    """The `plane` whose points, in millimetres from the camera, have `point @ plane == 1`; or None.

    The ground is about level, fills much of the picture's lowest part, and has nothing below it.
    """
    down, across = np.meshgrid(
        np.linspace(1 - _LOWEST_PART, 0.999, _SAMPLES[0]), np.linspace(0, 0.999, _SAMPLES[1])
    )
    shares = np.column_stack([across.ravel(), down.ravel()])
    x, y = (shares * depth.shape[::-1]).astype(int).T
    slopes = (shares * camera.size - camera.centre_px) / camera.focal_px
    points = np.column_stack([slopes, np.ones(len(x))]) * millimetres(depth[y, x])[:, None]
    points = points[np.isfinite(points[:, 2])]
    if len(points) < _LEAST_SHARE * len(x):
        return None
    triples = points[np.random.default_rng(0).integers(len(points), size=(_TRIALS, 3))]
    planes = np.linalg.pinv(triples).sum(axis=2)
    below = planes @ points.T - 1
    on_plane = np.abs(below) < _ROUGHNESS
    possible = (below > 2 * _ROUGHNESS).mean(axis=1) < _MOST_BELOW
    best = (on_plane.sum(axis=1) * possible).argmax()
    if not possible[best] or on_plane[best].mean() < _LEAST_SHARE:
        return None
    ground = points[on_plane[best]]
    plane: Floats = np.linalg.lstsq(ground / ground[:, 2:], 1 / ground[:, 2])[0]
    return plane if plane[1] > _LEVEL * np.linalg.norm(plane) else None


def on_ground(fruit: RangedFruit, plane: Floats) -> Bools:
    """Mark the fruit that lies on the ground from `find_ground`. Fruit in a hole is not marked."""
    height_mm = (1 - np.column_stack([fruit.xy_mm, fruit.depth_mm]) @ plane) / np.linalg.norm(plane)
    fallen: Bools = height_mm < np.nan_to_num(fruit.diameter_mm) + _GRASS_MM
    return fallen
