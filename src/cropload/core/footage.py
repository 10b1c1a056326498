"""A moment of footage, and a log of where the camera was."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from cropload.core.columns import Floats, Pixels

MAX_FRAME_PIXELS = 8192 * 8192


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame of a film. Most are never looked at, and converting one costs as much as decoding it.

    Attributes:
        time_s: seconds from the film's first frame.
        rgb: returns the upright (height, width, 3) pixels.
        grey: returns the upright (height, width) brightness, where that is cheaper than `rgb`.
        depth: returns the aligned uint16 millimetres or float metres, or None if they are damaged.
    """

    time_s: float
    rgb: Callable[[], Pixels]
    grey: Callable[[], Pixels] | None = None
    depth: Callable[[], NDArray[Any] | None] | None = None


@dataclass(frozen=True, eq=False)
class PositionLog:
    """Where the camera was, by GPS, a robot's poses or a stereo pair.

    Attributes:
        time_s: (N,) rising times, in seconds from the film's first frame, or since 1970 if `dated`.
        position_m: (N, K) places in any fixed frame of K dimensions.
        accuracy_m: the typical error of a place.
        on_row: whether the first coordinate is the distance from the row's start.
    """

    time_s: Floats
    position_m: Floats
    accuracy_m: float = 0.02
    on_row: bool = False
    dated: bool = False
