"""The size of a photo's fruit in millimetres, from whichever scale there is."""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.types import WELL_SEEN, Detections
from cropload.geometry.marker import Plane, find_marker, focal_from_perspective, marker_plane
from cropload.geometry.scale import (
    Scale,
    Sizes,
    facing_plane,
    flat_sizes,
    focal_35mm_to_px,
    perspective_sizes,
)
from cropload.measure.bunches import bunch_extents, covered_area, group_means

USUAL_FOCAL_35MM = 30  # between a phone's main camera and a standard lens
_THICKEST_BUNCH = 6  # in berry diameters; anything wider is several bunches
# The height of visible berries over a bunch's mean width: the median of 200 rendered bunches.
_HEIGHT_PER_WIDTH = 1.15
_FLAT_LAYER_SHARE = 0.9  # berries that hide so little of each other lie side by side
_ASK_FOCAL = "give --focal-35mm or --focal-px"


@dataclass(frozen=True, eq=False)
class Sizing:
    """A photo's sizes, and how they were reached.

    Attributes:
        sizes: None where the photo has no scale.
        note: why the sizes are missing or in doubt.
        marker: (4, 2) the marker's corners.
        marker_mm_per_px: the scale at the marker's middle.
        offset_mm: how far in front of the marker the fruit was taken to be, on average.
    """

    sizes: Sizes | None = None
    note: str = ""
    marker: Floats | None = None
    marker_mm_per_px: float = np.nan
    offset_mm: float = np.nan


def size_fruit(
    pixels: Pixels, fruit: Detections, scale: Scale, exif_focal_px: float | None = None
) -> Sizing:
    """Size each fruit. A focal length in `scale` goes before that from the photo's EXIF."""
    size = pixels.shape[1], pixels.shape[0]
    focal_px = (
        focal_35mm_to_px(scale.focal_35mm, size) if scale.focal_35mm else scale.focal_px or exif_focal_px
    )
    if scale.mm_per_px:
        return Sizing(flat_sizes(fruit.ellipse, scale.mm_per_px))
    if scale.distance_mm and focal_px:
        return Sizing(
            perspective_sizes(fruit.ellipse, facing_plane(scale.distance_mm), 0, focal_px, size)
        )
    if scale.distance_mm:
        return Sizing(note=f"no millimetres: the photo does not state its focal length; {_ASK_FOCAL}")
    if not scale.marker_mm:
        return Sizing()
    corners, note = find_marker(pixels), ""
    if corners is None:
        return Sizing(note="no millimetres: no marker found")
    if not (focal_px := focal_px or focal_from_perspective(corners, size)):
        focal_px = focal_35mm_to_px(USUAL_FOCAL_35MM, size)
        note = f"focal length unknown, so sizes may be some percent off; {_ASK_FOCAL}"
    plane = marker_plane(corners, scale.marker_mm, focal_px, size)
    if scale.marker_offset_mm is None:
        heights = _resting_heights(fruit, plane, focal_px, size)
    else:
        heights = np.full(len(fruit), scale.marker_offset_mm)
    sizes = perspective_sizes(fruit.ellipse, plane, heights, focal_px, size)
    if (np.isnan(sizes.length_mm) & np.isfinite(fruit.diameter_px)).any():
        return Sizing(None, "no millimetres: the marker and its offset cannot place the fruit", corners)
    offset_mm = group_means(heights, np.zeros(len(fruit), int), 1)[0]
    return Sizing(sizes, note, corners, plane.origin[2] / focal_px, offset_mm)


def _resting_heights(fruit: Detections, plane: Plane, focal_px: float, size: tuple[int, int]) -> Floats:
    """(N,) the height of each fruit's middle if it, or its bunch, rests against the plane.

    A bunch's thickness follows its mean width, which wings hardly change. That width depends on the
    height, hence the loop.
    """
    bunch, bunches = fruit.bunch, int(fruit.bunch.max(initial=-1)) + 1
    in_heap = np.append(~(group_means(fruit.visible_share, bunch, bunches) > _FLAT_LAYER_SHARE), False)[
        bunch
    ]
    shares = np.nan_to_num(fruit.visible_share, nan=WELL_SEEN)
    heights: Floats = np.zeros(len(fruit))
    for _ in range(4):
        sizes = perspective_sizes(fruit.ellipse, plane, heights, focal_px, size)
        berry = group_means(sizes.diameter_mm, bunch, bunches)
        length = bunch_extents(sizes.xy_mm, sizes.diameter_mm, bunch, bunches)[:, 0]
        mean_width = covered_area(sizes.diameter_mm, shares, bunch, bunches) / length
        front = np.clip(_HEIGHT_PER_WIDTH * mean_width, berry / 2, _THICKEST_BUNCH * berry)
        heights = np.where(in_heap, np.append(front, np.nan)[bunch], sizes.width_mm / 2)
    return heights
