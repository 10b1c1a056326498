"""What is known about a row and how it was filmed."""

import math
from dataclasses import dataclass
from typing import Literal

from cropload.core.errors import InputError

MAX_PLANTS = 100_000
_RANGES = {
    "mm_per_px": (0.01, 100),
    "post_spacing_m": (0.3, 100),
    "plant_spacing_m": (0.05, 100),
    "length_m": (0.3, 50_000),
    "plants": (1, MAX_PLANTS),
    "first_plant_m": (-100, 1000),
    "max_depth_m": (0.1, 100),
    "camera_height_m": (0.1, 20),
}


@dataclass(frozen=True)
class RowSettings:
    """Every field is optional. Metres need one of the first three, depth frames or positions.

    Attributes:
        mm_per_px: the size of a pixel at the fruit's depth.
        post_spacing_m: the distance from one post to the next.
        length_m: the distance from the row's start to its end.
        plant_spacing_m: the distance from one plant to the next. Without it, panels are counted.
        plants: how many plants the row has, missing ones included.
        first_plant_m: from the row's start to its first trunk; half the plant spacing unless given.
        plant_positions_m: every trunk's distance from the row's start, in place of the three above.
        from_end: whether filming began at the row's end rather than at its start.
        both_sides: whether the other side is filmed too, and so counts the fruit beyond the posts.
        overlap: how each fruit is counted once. `strips` suits only a flat canopy.
        max_depth_m: with depth frames, fruit beyond this is another row's. By default it is found.
        camera_height_m: of a level camera, to leave out fallen fruit without depth frames.
    """

    mm_per_px: float | None = None
    post_spacing_m: float | None = None
    length_m: float | None = None
    plant_spacing_m: float | None = None
    plants: int | None = None
    first_plant_m: float | None = None
    plant_positions_m: tuple[float, ...] = ()
    from_end: bool = False
    both_sides: bool = False
    overlap: Literal["matching", "strips"] = "matching"
    max_depth_m: float | None = None
    camera_height_m: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} is {value:g}; it must be between {low:g} and {high:g}.")
        if self.overlap not in ("matching", "strips"):
            raise InputError(f"overlap is {self.overlap!r}; it must be 'matching' or 'strips'.")
        trunks = self.plant_positions_m
        if not all(map(math.isfinite, trunks)) or sorted(set(trunks)) != list(trunks):
            raise InputError("plant_positions_m must rise from each plant to the next.")
