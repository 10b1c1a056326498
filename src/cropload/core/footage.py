"""A moment of footage, whose pixels are converted only if they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass

from cropload.core.columns import Pixels


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame of a film. Most are never looked at, and converting one costs as much as decoding it.

    Attributes:
        time_s: seconds from the film's first frame.
        rgb: returns the upright (height, width, 3) pixels.
        grey: returns the upright (height, width) brightness, where that is cheaper than `rgb`.
    """

    time_s: float
    rgb: Callable[[], Pixels]
    grey: Callable[[], Pixels] | None = None
