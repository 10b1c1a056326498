"""Finding a printed ArUco marker, and where it stands before the camera."""

from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels

_DICTIONARY = cv2.aruco.DICT_4X4_50
CELLS = 6  # along a side, with the black border
_SEARCH_SIDES_PX = (1280, 4096)
_LEAST_SIDE_PX = 40  # a smaller marker cannot give 1%
_SQUARE = np.array([[-0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, -0.5, 0], [-0.5, -0.5, 0]])
_GAMMA = 2.2  # lenses blur light, not pixel values
_CORNER_NOISE_PX = 0.1


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane in camera coordinates (x right, y down, z ahead), in mm.

    Attributes:
        axes: (3, 3) columns: two directions in the plane, and its normal towards the camera.
        origin: (3,) a point in it.
    """

    axes: Floats
    origin: Floats

    def depth_mm(self, rays: Floats, height_mm: Floats | float = 0.0) -> Floats:
        """The z at which (N, 3) rays of unit z pass `height_mm` in front of the plane. NaN if never."""
        normal = self.axes[:, 2]
        depth = (self.origin @ normal + height_mm) / np.minimum(rays @ normal, -1e-9)
        return np.where((depth > 0) & (rays @ normal < -0.1), depth, np.nan)


def marker_cells() -> Pixels:
    """The marker that the sheet shows, as (6, 6) cells of 0 or 255."""
    dictionary = cv2.aruco.getPredefinedDictionary(_DICTIONARY)
    return np.asarray(cv2.aruco.generateImageMarker(dictionary, 0, CELLS), np.uint8)


def find_marker(pixels: Pixels) -> Floats | None:
    """The (4, 2) corners of the largest marker's black square, clockwise, or None."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    settings = cv2.aruco.DetectorParameters()
    # By default a marker is merged with its white margin, and lost with it near the photo's edge.
    settings.minMarkerDistanceRate = 0.05
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(_DICTIONARY), settings)
    for shrink in dict.fromkeys(-(-max(grey.shape) // side) for side in _SEARCH_SIDES_PX):
        if min(grey.shape) < _LEAST_SIDE_PX:
            break
        small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        for found in sorted(detector.detectMarkers(small)[0], key=cv2.contourArea, reverse=True):
            corners = _sharpen(grey, (found.reshape(4, 2).astype(float) + 0.5) * shrink)
            if corners is not None:
                return corners
    return None


def _sharpen(grey: Pixels, corners: Floats) -> Floats | None:
    """Fit a line to each side's step from black to white. None unless all four are straight.

    Corner finders are pulled inwards by blur, and leaves now and then pass for a marker.
    """
    lines = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        side = float(np.hypot(*(end - start)))
        if side < _LEAST_SIDE_PX:
            return None
        outwards = np.array([end[1] - start[1], start[0] - end[0]]) / side
        reach = min(0.5 * side / CELLS, 5 + side / 50)
        on_side = start + np.linspace(0.1, 0.9, 48)[:, None] * (end - start)
        for _ in range(2):  # the second pass is centred on the step
            across = on_side[:, None] + np.linspace(-reach, reach, 41)[:, None] * outwards - 0.5
            map_x, map_y = cv2.split(across.astype(np.float32))
            profile = cv2.remap(grey, map_x, map_y, cv2.INTER_LINEAR) ** _GAMMA
            black, white = profile[:, :4].mean(1), profile[:, -4:].mean(1)
            dark_share = (white - np.trapezoid(profile) / 40) / np.maximum(white - black, 1)
            on_side = on_side + (2 * dark_share.clip(0, 1)[:, None] - 1) * reach * outwards
        dx, dy, x, y = (
            cv2.fitLine(on_side.astype(np.float32), cv2.DIST_L1, 0, 0.001, 0.001).ravel().tolist()
        )
        line = np.array([dy, -dx, dx * y - dy * x])
        if np.percentile(np.abs(on_side @ line[:2] + line[2]), 70) > 0.4 + side / 300:
            return None
        lines.append(line)
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    sharp: Floats = crossings[:, :2] / crossings[:, 2:]
    return sharp


def marker_plane(corners: Floats, side_mm: float, focal_px: float, size: tuple[int, int]) -> Plane:
    """The marker's plane, with the origin at its middle, in a photo of that (width, height)."""
    return _pose(corners, side_mm, focal_px, size)[0]


def focal_from_perspective(corners: Floats, size: tuple[int, int]) -> float | None:
    """The focal length in pixels, if the marker is seen obliquely enough to tell it within a quarter."""
    candidates = np.hypot(*size) * np.geomspace(0.25, 4, 81)
    misfit = np.array([_pose(corners, 1, focal, size)[1] for focal in candidates])
    plausible = candidates[misfit < misfit.min() + _CORNER_NOISE_PX]
    inside = candidates[0] < plausible[0] and plausible[-1] < candidates[-1]
    return float(candidates[misfit.argmin()]) if inside and plausible[-1] / plausible[0] < 1.6 else None


def _pose(
    corners: Floats, side_mm: float, focal_px: float, size: tuple[int, int]
) -> tuple[Plane, float]:
    """The plane that fits best, and the corners' distance from it in pixels."""
    square, camera, no_distortion = _SQUARE * side_mm, np.diag([focal_px, focal_px, 1.0]), np.zeros(4)
    centred, fits = corners - np.divide(size, 2), []
    _, turns, shifts, _ = cv2.solvePnPGeneric(
        square, centred, camera, no_distortion, flags=cv2.SOLVEPNP_IPPE
    )
    # The closed form is singular for a marker that exactly faces the camera, so add another start.
    starts = [cv2.solvePnP(square, centred, camera, no_distortion, flags=cv2.SOLVEPNP_SQPNP)[1:]]
    for start in [*starts, *zip(turns, shifts, strict=True)]:
        if np.isfinite(start).all():
            turn, shift = cv2.solvePnPRefineLM(square, centred, camera, no_distortion, *start)
            seen = cv2.projectPoints(square, turn, shift, camera, no_distortion)[0].reshape(4, 2)
            plane = Plane(np.asarray(cv2.Rodrigues(turn)[0], float), np.asarray(shift, float).ravel())
            fits.append((plane, float(np.sqrt(np.mean((seen - centred) ** 2)))))
    return min(fits, key=lambda fit: fit[1])
