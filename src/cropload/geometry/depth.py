"""Each fruit's distance, size and row, from a depth image that is aligned to its photo."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropload.core.columns import Bools, Floats, column
from cropload.core.errors import InputError
from cropload.core.types import Detections
from cropload.geometry.scale import Sizes, head_on_axes

DepthImage = NDArray[Any]
"""(height, width) distances along the camera's axis: whole millimetres, or floating-point metres.

0, 65535, NaN and infinity are holes. It shows the same view as its photo, at any resolution.
"""

_SPOTS = 48
_REACH = 0.75  # of the radius; nearer the rim, a pixel mixes the fruit with what is behind it
_LEAST_SHARE = 0.2  # of a fruit's spots, for a surface to count as one
_NOISE = 0.004  # of the distance
_DOT_RADIUS_PX = 2.0
_SIZE_SPREAD = 2.0  # no fruit is more than twice, or less than half, as wide as its typical neighbour
_LEAST_PEERS = 3
_ALLEY_MM = 1000.0
# A camera in an alley is within a row spacing of its row, so the next is twice as far or more.
_BEYOND_ALLEY = 1.7


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera without distortion, in the pixels of a photo of `size` (width, height).

    Attributes:
        focal_px: along x and y.
        centre_px: the principal point, with the first pixel's centre at (0.5, 0.5).
    """

    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]

    def __post_init__(self) -> None:
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        if not (20 < fx < 1e6 and 0.8 < fy / fx < 1.25):
            raise InputError(f"{fx:g} and {fy:g} are not a camera's focal lengths in pixels.")
        if not (0 < cx < self.size[0] and 0 < cy < self.size[1]):
            raise InputError(
                f"The principal point ({cx:g}, {cy:g}) lies outside a picture of {_shape(self.size)}."
            )

    @classmethod
    def centred(cls, size: tuple[int, int], focal_px: float) -> Self:
        """A camera with square pixels that looks through the photo's middle."""
        return cls(size, (focal_px, focal_px), (size[0] / 2, size[1] / 2))

    @classmethod
    def from_matrix(cls, size: tuple[int, int], matrix: ArrayLike) -> Self:
        """From the nine numbers of OpenCV's or ROS's `K`, whose first pixel's centre is (0, 0)."""
        (fx, _, cx), (_, fy, cy), _ = np.reshape(matrix, (3, 3)).tolist()
        return cls(size, (fx, fy), (cx + 0.5, cy + 0.5))

    def resized(self, size: tuple[int, int]) -> Self:
        """The same view at another resolution."""
        x, y = zoom(self.size, size, "The camera's calibration")
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return type(self)(size, (fx * x, fy * y), (cx * x, cy * y))


@dataclass(frozen=True, eq=False)
class RangedFruit(Sizes):
    """`Sizes` from depth, with `xy_mm` measured from the camera's axis. All NaN where depth is a hole.

    Attributes:
        depth_mm: (N,) how far ahead the fruit's centre is, not its front.
        far: (N,) whether it hangs behind the row. Known for holes too, by how small the fruit looks.
    """

    depth_mm: Floats = column(missing=np.nan)
    far: Bools = column(dtype=bool, missing=False)


def range_fruit(
    fruit: Detections,
    depth: DepthImage,
    camera: Intrinsics,
    max_depth_mm: float | None = None,
    typical_mm: float | None = None,
) -> RangedFruit:
    """Measure each fruit of a photo taken by `camera`.

    Args:
        max_depth_mm: fruit beyond it is far. By default that is fruit across an alley.
        typical_mm: the usual diameter, if other photos have shown it. By default this photo's median.

    >>> ball = Detections(xy=[[50, 50]], ellipse=[[50, 50, 20, 20, 0]])
    >>> front = np.full((100, 100), 965, np.uint16)
    >>> range_fruit(ball, front, Intrinsics.centred((100, 100), 250)).diameter_mm.round().tolist()
    [80.0]
    """
    if depth.ndim != 2 or not (depth.dtype.kind == "f" or depth.dtype.itemsize > 1):
        raise InputError("A depth image has one channel, of 16-bit millimetres or of metres as floats.")
    focal_px = math.sqrt(math.prod(camera.focal_px))
    centres = np.where(np.isfinite(fruit.ellipse[:, :2]), fruit.ellipse[:, :2], fruit.xy)
    slope = (centres - camera.centre_px) / camera.focal_px
    axes = head_on_axes(fruit.ellipse, slope) / focal_px
    axes /= np.hypot(1, axes[1] / 2)  # from close by, less than half of a ball shows
    across = np.sqrt(axes.prod(0))  # the diameter, as a share of the depth
    depth_mm = _centre_depths(fruit, depth, camera.size, np.nan_to_num(across / 2))

    diameters = (across * depth_mm)[np.isfinite(across * depth_mm)]
    if typical_mm is None and len(diameters) >= _LEAST_PEERS:
        typical_mm = float(np.median(diameters))
    by_size = (typical_mm or np.nan) / across
    # An impossible size means that the depth is a leaf's, or the background's.
    depth_mm[np.abs(np.log(depth_mm / by_size)) > math.log(_SIZE_SPREAD)] = np.nan
    if max_depth_mm is None:
        max_depth_mm = row_limit_mm(depth_mm, depth)
    far = np.where(np.isnan(depth_mm), by_size, depth_mm) > max_depth_mm
    length_mm, width_mm = axes * depth_mm
    return RangedFruit(
        slope * depth_mm[:, None], length_mm, width_mm, depth_mm / focal_px, depth_mm, far
    )


def row_limit_mm(fruit_mm: Floats, depth: DepthImage) -> float:
    """The depth at which the nearest row ends: the middle of the first alley behind it.

    An alley is a stretch without fruit. So a deep tree, or a row seen along its length, is kept whole.
    """
    measured = np.sort(fruit_mm[np.isfinite(fruit_mm)])
    strays = len(measured) // 50
    # The row is the nearest fruit, or the foliage if that is nearer. Before a wall of leaves, a few
    # close fruit are on a twig of that row. With no such wall, they are where the row ends.
    foliage_mm = _foliage_mm(depth)
    few = strays if math.isinf(foliage_mm) else len(measured) // 10
    row_mm = min([foliage_mm, *measured[max(few, _LEAST_PEERS - 1) :][:1].tolist()])
    if math.isinf(row_mm):
        return math.inf
    behind = np.append(row_mm, measured[measured > row_mm])
    fronts, backs = behind[: len(behind) - strays - 1], behind[strays + 1 :]
    alleys = (backs - fronts > min(_ALLEY_MM, row_mm)) & (backs > _BEYOND_ALLEY * row_mm)
    if alleys.any():
        steps = np.diff(behind)[(first := alleys.argmax()) : first + strays + 1]
        return float(behind[first + steps.argmax()] + steps.max() / 2)
    return max(float(behind[-1]), _BEYOND_ALLEY * row_mm) + min(_ALLEY_MM, row_mm) / 2


def _foliage_mm(depth: DepthImage) -> float:
    """The depth within which a third of the view lies. The sky and the ground are left out."""
    step = max(min(depth.shape) // 64, 1)
    band = millimetres(depth[len(depth) // 4 : len(depth) - len(depth) // 4 : step, ::step]).ravel()
    return float(np.sort(np.where(np.isnan(band), np.inf, band))[len(band) // 3])


def _centre_depths(
    fruit: Detections, depth: DepthImage, size: tuple[int, int], radius: Floats
) -> Floats:
    """(N,) depths in mm of balls whose `radius` is a share of their depth.

    Each spot inside an outline says where the centre would be if the spot lay on the fruit. Spots on
    one surface agree. Leaves can only be in front, so the fruit is the farthest surface of some size.
    """
    spots, bulge = _spots(fruit)
    x, y = np.moveaxis(
        np.floor(spots * zoom(size, depth.shape[::-1], "The photo")).astype(np.intp), -1, 0
    )
    inside = (x >= 0) & (x < depth.shape[1]) & (y >= 0) & (y < len(depth))
    surface = np.where(inside, millimetres(depth[y * inside, x * inside]), np.nan)
    votes = (surface / (1 - radius[:, None] * bulge)).astype(np.float32)
    tolerance = (votes * (radius[:, None] / 3 + _NOISE)).astype(np.float32)
    agree = np.abs(votes[:, :, None] - votes[:, None]) <= tolerance[:, :, None]
    support = agree.sum(2) / np.maximum(inside.sum(1, keepdims=True), 1)
    farthest = np.where(support >= _LEAST_SHARE, votes, 0).argmax(1)
    # That spot lies at the back of its surface. The best-supported one near it lies in the middle.
    rows = np.arange(len(fruit))
    middle = np.where(agree[rows, farthest], support, 0).argmax(1)
    on_fruit = agree[rows, middle]
    mean = np.where(on_fruit, votes, 0).sum(1) / np.maximum(on_fruit.sum(1), 1)
    return np.where(support.max(1) >= _LEAST_SHARE, mean, np.nan)


def _spots(fruit: Detections) -> tuple[Floats, Floats]:
    """(N, spots, 2) points spread within each outline, and (spots,) a unit ball's height there."""
    number = np.arange(_SPOTS)
    out, turn = _REACH * np.sqrt((number + 0.5) / _SPOTS), number * np.pi * (3 - math.sqrt(5))
    dots = np.hstack([fruit.xy, np.tile([2 * _DOT_RADIUS_PX, 2 * _DOT_RADIUS_PX, 0], (len(fruit), 1))])
    x, y, length, width, angle = np.where(np.isfinite(fruit.ellipse), fruit.ellipse, dots).T[..., None]
    offsets = out / 2 * (length * np.cos(turn) + 1j * width * np.sin(turn)) * np.exp(1j * angle)
    return np.stack([x + offsets.real, y + offsets.imag], -1), np.sqrt(1 - out**2)


def millimetres(values: DepthImage) -> Floats:
    """Values of a depth image in mm, with NaN for holes."""
    mm = values.astype(float) * (1000 if values.dtype.kind == "f" else 1)
    return np.where((mm > 0) & (mm < np.iinfo(np.uint16).max), mm, np.nan)


def zoom(size: tuple[int, ...], to: tuple[int, ...], what: str) -> tuple[float, float]:
    """The factors from one (width, height) to another of the same view. `what` names the first."""
    x, y = to[0] / size[0], to[1] / size[1]
    if not math.isclose(x, y, rel_tol=0.02):
        raise InputError(f"{what} is of {_shape(size)}, which is not the same view as {_shape(to)}.")
    return x, y


def _shape(size: tuple[int, ...]) -> str:
    return f"{size[0]}x{size[1]} px"
