"""Exact depth images and outlines of balls before a pinhole camera."""

import numpy as np

from cropload import Detections
from cropload.geometry.depth import Intrinsics

CAMERA = Intrinsics((640, 480), (600.0, 600.0), (310.0, 250.0))


def ball_scene(balls, camera=CAMERA):
    """(depth in mm, label image, Detections) of balls given as (x, y, z, diameter) in mm."""
    y, x = np.indices(camera.size[::-1]) + 0.5
    rays = np.dstack([(np.dstack([x, y]) - camera.centre_px) / camera.focal_px, np.ones_like(x)])
    depth, numbers, ellipses = np.zeros(x.shape), np.zeros(x.shape, np.int32), []
    length = (rays**2).sum(2)
    for number, (*centre, diameter) in enumerate(balls, 1):
        along = rays @ centre
        room = along**2 - length * (np.dot(centre, centre) - diameter**2 / 4)
        hit = room > 0
        depth[hit], numbers[hit] = (along[hit] - np.sqrt(room[hit])) / length[hit], number
        points = np.stack([x[hit], y[hit]])
        spread, ways = np.linalg.eigh(np.cov(points) + np.eye(2) / 12)
        ellipses.append([*points.mean(1), *4 * np.sqrt(spread[::-1]), np.arctan2(*ways[::-1, 1])])
    return depth, numbers, Detections(np.array(ellipses)[:, :2], ellipse=ellipses)


def ball_photo(numbers):
    """Red on green, as `discs.find_discs` finds it."""
    palette = np.array([(70, 140, 60), (220, 30, 60)], np.uint8)
    return palette[np.sign(numbers)]


def two_rows(near_mm=1500, far_mm=4500):
    """Four 80 mm balls in the near row, then five in the far one."""
    near = [
        (x * near_mm, -0.1 * near_mm, near_mm + 40 * n, 80) for n, x in enumerate((-0.3, -0.1, 0.1, 0.3))
    ]
    return near + [(x * far_mm, 0.1 * far_mm, far_mm, 80) for x in (-0.4, -0.2, 0, 0.2, 0.4)]
