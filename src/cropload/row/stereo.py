"""The camera's path from a stereo pair, which may face along the row or across it."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog, Shot
from cropload.row.features import Features, brightness, find_features, match_features

_PIXELS = 60_000
_INTERVAL_S = 0.09
_LEAST_POINTS = 12
_LEAST_DISPARITY = 1.5  # reduced pixels, as are the next two
_LEVEL = 1.5
_KEY_SHIFT = 20.0
_ACCURACY_M = 0.02


@dataclass(frozen=True, eq=False)
class _Key:
    """A left frame, its corners' (N, 3) places before the camera (or NaN), and its (4, 4) pose."""

    features: Features
    points: Floats
    pose: Floats


def stereo_positions(
    pairs: Iterable[tuple[Shot, Shot]], baseline_m: float, focal_px: float
) -> PositionLog:
    """Follow a rectified pair of cameras through their (left, right) frames."""
    if not (0 < baseline_m < 10 and 0 < focal_px < 1e6):
        raise InputError("A stereo pair needs its baseline in metres and its focal length in pixels.")
    key: _Key | None = None
    path: list[Floats] = []  # time, x, y and z
    for left, right in pairs:
        if path and left.time_s < path[-1][0] + _INTERVAL_S:
            continue
        features = find_features(brightness(left), _PIXELS)
        pose, shift = _locate(key, features, focal_px) if key else (None, np.inf)
        if pose is None:
            pose = np.eye(4) if key is None else key.pose.copy()
            if len(path) < 2:
                path.clear()
            else:  # go on as before until the cameras see again
                rate = (path[-1] - path[-2]) / (path[-1][0] - path[-2][0])
                pose[:3, 3] = (path[-1] + rate * (left.time_s - path[-1][0]))[1:]
        path.append(np.append(left.time_s, pose[:3, 3]))
        if shift > _KEY_SHIFT * features.pixel:
            key = _Key(features, _triangulate(features, brightness(right), baseline_m, focal_px), pose)
    if len(path) < 2:
        raise InputError("The stereo pair could not be followed. Are left and right swapped?")
    rows = np.array(path)
    return PositionLog(rows[:, 0], rows[:, 1:], _ACCURACY_M)


def _triangulate(left: Features, right: Pixels, baseline_m: float, focal_px: float) -> Floats:
    matches = match_features(left, find_features(right, _PIXELS))
    dx, dy = matches.shift.T / left.pixel
    matches = matches[(-dx > _LEAST_DISPARITY) & (np.abs(dy) < _LEVEL)]
    points = np.full((len(left.corners), 3), np.nan)
    rays = np.column_stack([matches.xy, np.full(len(matches), focal_px)])
    points[matches.first] = rays * baseline_m / -matches.shift[:, :1]
    return points


def _locate(key: _Key, features: Features, focal_px: float) -> tuple[Floats | None, float]:
    """The frame's pose if it can be found, and how far the nearer corners have shifted since the key."""
    matches = match_features(key.features, features)
    matches = matches[np.isfinite(key.points[matches.first, 0])]
    if len(matches) < _LEAST_POINTS:
        return None, np.inf
    camera = np.diag([focal_px, focal_px, 1.0])
    found, turn, move, inliers = cv2.solvePnPRansac(
        key.points[matches.first],
        matches.xy + matches.shift,
        camera,
        None,
        reprojectionError=1.5 * features.pixel,
    )
    if not found or len(inliers) < _LEAST_POINTS:
        return None, np.inf
    step = np.eye(4)
    step[:3, :3], step[:3, 3:] = cv2.Rodrigues(turn)[0], move
    return key.pose @ np.linalg.inv(step), float(np.percentile(np.hypot(*matches.shift.T), 75))
