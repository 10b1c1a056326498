"""A photo's sizes and its far row, from its depth image."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cropload.core.columns import Bools
from cropload.core.errors import InputError
from cropload.core.types import Detections
from cropload.geometry.depth import DepthImage, Intrinsics, RangedFruit, range_fruit
from cropload.geometry.ground import find_ground, on_ground
from cropload.geometry.scale import focal_35mm_to_px
from cropload.measure.sizing import USUAL_FOCAL_35MM, Sizing

_LEAST_HANGING = 0.25  # for each fruit on the ground


class _Lens(Protocol):
    def resized(self, size: tuple[int, int]) -> Intrinsics: ...


@dataclass(frozen=True)
class DepthCamera:
    """How to read depth images. The attributes are those of `cropload.Depth`."""

    intrinsics: _Lens | None = None
    focal_px: float | None = None
    focal_35mm: float | None = None
    max_depth_m: float | None = None
    unit_mm: float = 1.0

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.intrinsics, self.focal_px, self.focal_35mm)) > 1:
            raise InputError("Give only one of --intrinsics, --focal-px and --focal-35mm.")
        for option, value, least, most in (
            ("--focal-px", self.focal_px, 50, 100_000),
            ("--focal-35mm", self.focal_35mm, 10, 2000),
            ("--max-depth-m", self.max_depth_m, 0.05, 100),
            ("--depth-unit-mm", self.unit_mm, 0.01, 10),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(f"{option} must be from {least:,} to {most:,}.")

    def size_near_fruit(
        self, fruit: Detections, depth: DepthImage, size: tuple[int, int], exif_focal_px: float | None
    ) -> tuple[Bools, Sizing]:
        """(N,) which fruit hangs in the near row, and the sizes of that fruit alone."""
        focal_px = focal_35mm_to_px(self.focal_35mm, size) if self.focal_35mm else self.focal_px
        focal_px = focal_px or exif_focal_px
        if self.intrinsics:
            camera = self.intrinsics.resized(size)
        else:  # the far row can be told with any focal length
            camera = Intrinsics.centred(size, focal_px or focal_35mm_to_px(USUAL_FOCAL_35MM, size))
        if self.unit_mm != 1 and depth.dtype.kind != "f":
            depth = np.where(depth == np.iinfo(np.uint16).max, 0, depth) * np.float32(
                self.unit_mm / 1000
            )
        ranged = range_fruit(fruit, depth, camera, self.max_depth_m and 1000 * self.max_depth_m)
        counts = ~ranged.far & ~_fallen(ranged, depth, camera)
        near = ranged[counts]
        if len(near) and np.isnan(near.depth_mm).all():
            sizing = Sizing(note="no millimetres, and no row left out: the depth has holes at all fruit")
        elif not (self.intrinsics or focal_px):
            sizing = Sizing(note="no millimetres: give --intrinsics or --focal-px")
        else:
            sizing = Sizing(near)
        return counts, sizing


def _fallen(ranged: RangedFruit, depth: DepthImage, camera: Intrinsics) -> Bools:
    """(N,) which fruit lies on the ground. If nearly all does, it was laid out to be measured."""
    ground = find_ground(depth, camera)
    lying = np.zeros(len(ranged), bool) if ground is None else on_ground(ranged, ground)
    hanging = np.isfinite(ranged.depth_mm) & ~ranged.far & ~lying
    return lying if hanging.sum() > _LEAST_HANGING * lying.sum() else np.zeros_like(lying)
