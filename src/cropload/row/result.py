"""What one pass along a row gives.

Distances run from the row's stated start. What was not measured is NaN: with no source of scale, that
is every length in metres, and there are no plants.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cropload.core.columns import Columns, Floats, Ints, Pixels, column
from cropload.core.types import Detections

Words = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class RowFruit(Columns):
    """Each fruit once, in order along the row.

    Attributes:
        height_m, height_px: above the lower edge of the picture.
        frame, x_px, y_px, score: from the first view that showed it.
        diameter_px: from the view that showed it nearest its middle.
        bunch: from 1, or 0 for fruit in no bunch.
        plant: from 1, or 0 for fruit on no plant.
    """

    along_m: Floats = column()
    height_m: Floats = column()
    along_px: Floats = column()
    height_px: Floats = column()
    frame: Ints = column(dtype=np.int32)
    x_px: Floats = column()
    y_px: Floats = column()
    diameter_px: Floats = column()
    diameter_mm: Floats = column()
    score: Floats = column()
    bunch: Ints = column(dtype=np.int32)
    plant: Ints = column(dtype=np.int32)


@dataclass(frozen=True, eq=False)
class Track(Columns):
    """Where the middle of each frame falls. `status` is ok, lost or unusable; `view` is 1 or 0."""

    frame: Ints = column(dtype=np.int32)
    time_s: Floats = column(dtype=np.float64)
    along_m: Floats = column()
    along_px: Floats = column()
    status: Words = column(dtype=object)
    view: Ints = column(dtype=np.int8)


@dataclass(frozen=True, eq=False)
class Posts(Columns):
    """The posts that were seen. `frame` and `x_px` are of each one's most central view."""

    along_m: Floats = column()
    along_px: Floats = column()
    frame: Ints = column(dtype=np.int32)
    x_px: Floats = column()
    score: Floats = column()


@dataclass(frozen=True, eq=False)
class Plants(Columns):
    """The fruit seen on each plant or panel, not scaled up by `seen_share`, the share of it in view.

    `status` is ok; warning, if partly seen or of doubtful place; or failed, with no count.
    """

    plant: Ints = column(dtype=np.int32)
    start_m: Floats = column()
    end_m: Floats = column()
    count: Floats = column()
    bunches: Floats = column()
    seen_share: Floats = column()
    status: Words = column(dtype=object)


@dataclass(frozen=True, eq=False)
class Gaps(Columns):
    """The stretches to film again. `reason` is tracking lost, unusable image or not filmed."""

    start_m: Floats = column()
    end_m: Floats = column()
    start_px: Floats = column()
    end_px: Floats = column()
    start_s: Floats = column()
    end_s: Floats = column()
    reason: Words = column(dtype=object)


@dataclass(frozen=True, eq=False)
class Sample:
    """One view, with everything that the detector found in it."""

    frame: int
    pixels: Pixels
    fruit: Detections


@dataclass(frozen=True, eq=False)
class Tile:
    """A piece of the row's picture, as the camera saw it, from `start_px` to `end_px` along the row."""

    start_px: float
    end_px: float
    pixels: Pixels


@dataclass(frozen=True, eq=False)
class RowResult:
    """One pass along a row.

    Attributes:
        length_m: from the first place that the camera faced to the last.
        px_per_m: pixels at the fruit's depth.
        scale_source: posts, positions, depth, mm_per_px or length; empty if there was none.
        frame_size: (width, height) in pixels.
        rightwards: whether the row runs from left to right in the pictures.
        problems: input that could not be read or used.
        misfit: why the film does not fit the stated row, whose plants are then unmeasured; or empty.
        notes: what else a user should know.
        capture: how it was filmed, which a calibration must match.
        starts_s: the time at which each of the film's files begins.
    """

    fruit: RowFruit
    track: Track
    posts: Posts
    plants: Plants
    gaps: Gaps
    length_m: float
    px_per_m: float
    scale_source: str
    frame_size: tuple[int, int]
    rightwards: bool
    model_id: str = ""
    tiles: tuple[Tile, ...] = ()
    samples: tuple[Sample, ...] = ()
    problems: tuple[str, ...] = ()
    misfit: str = ""
    capture: str = "video"
    notes: tuple[str, ...] = ()
    starts_s: tuple[float, ...] = ()
