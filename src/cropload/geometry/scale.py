"""From pixels to millimetres."""

import math
from dataclasses import dataclass, fields

import numpy as np

from cropload.core.columns import Columns, Floats, column
from cropload.core.errors import InputError
from cropload.geometry.marker import Plane

_FILM_DIAGONAL_MM = math.hypot(36, 24)


@dataclass(frozen=True)
class Scale:
    """Where millimetres come from: one of the first three, or nowhere.

    Attributes:
        mm_per_px: the scale at the fruit, in the photo at full size.
        distance_mm: from the camera to the fruit.
        marker_mm: the side of the black square of a marker in each photo.
        marker_offset_mm: how far the middles of the visible fruit stand in front of the marker; negative
            for behind. By default the fruit is taken to rest against the marker's plane.
        focal_px: the focal length, for a distance or a marker. By default it comes from EXIF.
        focal_35mm: the same as a 35 mm equivalent.
    """

    mm_per_px: float | None = None
    distance_mm: float | None = None
    marker_mm: float | None = None
    marker_offset_mm: float | None = None
    focal_px: float | None = None
    focal_35mm: float | None = None

    def __post_init__(self) -> None:
        given = {spec.name for spec in fields(self) if getattr(self, spec.name) is not None}
        least = {
            "distance_mm": 20,
            "marker_mm": 5,
            "focal_px": 50,
            "focal_35mm": 10,
            "marker_offset_mm": -1e6,
        }
        for name in sorted(given):
            if not least.get(name, 0) < getattr(self, name) < 1e6:
                raise InputError(
                    f"{_option(name)} must be above {least.get(name, 0):,.0f} and below a million."
                )
        for rivals in ({"mm_per_px", "distance_mm", "marker_mm"}, {"focal_px", "focal_35mm"}):
            if len(given & rivals) > 1:
                raise InputError(
                    f"Give only one of {' and '.join(map(_option, sorted(given & rivals)))}."
                )
        if given & {"focal_px", "focal_35mm"} and not given & {"distance_mm", "marker_mm"}:
            raise InputError("A focal length gives a scale only with --distance-mm or --marker-mm.")
        if "marker_offset_mm" in given and "marker_mm" not in given:
            raise InputError("--marker-offset-mm needs --marker-mm.")

    @property
    def given(self) -> bool:
        return bool(self.mm_per_px or self.distance_mm or self.marker_mm)


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, eq=False)
class Sizes(Columns):
    """Each fruit in millimetres. NaN where it has no outline or no scale.

    Attributes:
        xy_mm: (N, 2) its place in the plane of the fruit, from an arbitrary origin.
        mm_per_px: (N,) its distance ahead over the focal length.
    """

    xy_mm: Floats = column(2)
    length_mm: Floats = column(missing=np.nan)
    width_mm: Floats = column(missing=np.nan)
    mm_per_px: Floats = column(missing=np.nan)

    @property
    def diameter_mm(self) -> Floats:
        """The diameter of the circle with the outline's area."""
        return np.sqrt(self.length_mm * self.width_mm)

    @property
    def volume_ml(self) -> Floats:
        """The volume of the outline turned about its long axis."""
        return np.pi / 6000 * self.length_mm * self.width_mm**2


def focal_35mm_to_px(focal_mm: float, size: tuple[int, int]) -> float:
    """Turn a 35 mm-equivalent focal length into pixels of a photo of that (width, height)."""
    return focal_mm * math.hypot(*size) / _FILM_DIAGONAL_MM


def flat_sizes(ellipses: Floats, mm_per_px: float) -> Sizes:
    """The sizes of (N, 5) outlines at one scale."""
    mm = ellipses[:, :4] * mm_per_px
    return Sizes(mm[:, :2], mm[:, 2], mm[:, 3], np.full(len(mm), mm_per_px))


def facing_plane(distance_mm: float) -> Plane:
    """The plane that faces the camera at that distance."""
    return Plane(np.diag([1.0, -1.0, -1.0]), np.array([0, 0, distance_mm]))


def perspective_sizes(
    ellipses: Floats, plane: Plane, height_mm: Floats | float, focal_px: float, size: tuple[int, int]
) -> Sizes:
    """The sizes of fruit that stands `height_mm` in front of a plane, from its (N, 5) outlines."""
    slope = (ellipses[:, :2] - np.divide(size, 2)) / focal_px
    rays = np.column_stack([slope, np.ones(len(slope))])
    depth = plane.depth_mm(rays, height_mm)
    xy_mm = (rays * depth[:, None] - plane.origin) @ plane.axes[:, :2]
    length_mm, width_mm = head_on_axes(ellipses, slope) * depth / focal_px
    return Sizes(xy_mm, length_mm, width_mm, depth / focal_px)


def head_on_axes(ellipses: Floats, slope: Floats) -> Floats:
    """(2, N) the length and width in pixels of fruit seen along rays of (N, 2) `slope`.

    Away from the middle of a photo, a ball's outline is drawn out towards the edge. That is undone.
    """
    length, width = ellipses[:, 2:4].T.astype(float)
    from_radial = ellipses[:, 4] - np.arctan2(slope[:, 1], slope[:, 0])
    squeeze = 1 / (1 + (slope**2).sum(1))  # the squared cosine of the angle off the axis
    radial_extent = (length * np.cos(from_radial)) ** 2 + (width * np.sin(from_radial)) ** 2
    # The squeezed ellipse's axes follow from the sum of their squares and from their product.
    squares = length**2 + width**2 - (1 - squeeze) * radial_extent
    product = length * width * np.sqrt(squeeze)
    total, difference = np.sqrt(squares + 2 * product), np.sqrt(np.maximum(squares - 2 * product, 0))
    axes: Floats = np.array([total + difference, total - difference]) / 2
    return axes
