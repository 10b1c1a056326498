"""A photo, and the fruit in it.

Positions are in pixels of the upright photo at full size. (0, 0) is its top-left corner, so the
first pixel's centre is (0.5, 0.5). A box is `left, top, right, bottom`. An ellipse is `x, y, length,
width, angle`: full axes, and the long axis's angle in radians from +x towards +y.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cropload.core.columns import Columns, Floats, Ints, Pixels, column
from cropload.core.errors import InputError

COUNTABLE = 0.2
"""The visible share from which a person would dot a fruit, and a detector should find it."""
WELL_SEEN = 0.7
"""The least visible share at which a fruit counts towards size statistics."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One upright photo or video frame: `pixels` is uint8 RGB of shape (height, width, 3)."""

    pixels: Pixels
    name: str = ""
    time_s: float | None = None

    def __post_init__(self) -> None:
        shape, dtype = self.pixels.shape, self.pixels.dtype
        if dtype != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
            raise InputError(f"A frame is uint8 RGB of shape (height, width, 3), not {dtype} {shape}.")


@dataclass(frozen=True, eq=False)
class Detections(Columns):
    """The fruit of one frame, a row each. What was not measured is NaN.

    Attributes:
        xy: (N, 2) the middle of the part that shows.
        score: (N,) confidence from 0 to 1.
        ellipse: (N, 5) the whole outline, hidden parts included.
        visible_share: (N,) how much of that outline's area shows, from 0 to 1.
        bunch: (N,) bunch number from 0, or -1 for fruit in no bunch.

    >>> fruit = Detections(xy=[[10, 20], [40, 20]], score=[0.9, 0.4])
    >>> len(fruit[fruit.score > 0.5])
    1
    """

    xy: Floats = column(2)
    score: Floats = column(missing=1.0)
    ellipse: Floats = column(5, missing=np.nan)
    visible_share: Floats = column(missing=np.nan)
    bunch: Ints = column(dtype=np.int32, missing=-1)

    @property
    def diameter_px(self) -> Floats:
        """(N,) the diameter of the circle with each outline's area."""
        return np.sqrt(self.ellipse[:, 2] * self.ellipse[:, 3])


Detector = Callable[[Frame], Detections]
"""Any callable from a frame to its fruit. Its `model_id` attribute names it in tables."""


@dataclass(frozen=True, eq=False)
class FruitLabels(Columns):
    """The labelled fruit of one photo, a row each. What the labels do not give is NaN.

    Attributes:
        xy: (N, 2) a dot, or the middle of a box or of the part that shows.
        box: (N, 4) the box of the part that shows; NaN for dots.
        ellipse: (N, 5) the whole outline, hidden parts included.
        visible_share: (N,) how much of that outline's area shows.
        bunch: (N,) the row of `Labels.bunch_boxes` that holds the fruit, or -1 if not known.
    """

    xy: Floats = column(2)
    box: Floats = column(4, missing=np.nan)
    ellipse: Floats = column(5, missing=np.nan)
    visible_share: Floats = column(missing=np.nan)
    bunch: Ints = column(dtype=np.int32, missing=-1)


@dataclass(frozen=True, eq=False)
class Labels:
    """The truth for one photo. `bunch_boxes` is (M, 4), and empty where bunches are not labelled."""

    fruit: FruitLabels
    bunch_boxes: Floats = field(default_factory=lambda: np.empty((0, 4), np.float32))
