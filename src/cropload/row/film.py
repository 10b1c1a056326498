"""All that is kept of a pass until its end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cropload.core.columns import Floats, Ints
from cropload.row.bars import Bars
from cropload.row.ledger import Sightings
from cropload.row.mosaic import Strip
from cropload.row.motion import Pose


@dataclass(frozen=True, eq=False)
class SearchedView:
    """What is kept of a view besides its fruit."""

    frame: int
    pose: Pose
    bars: Bars


@dataclass(frozen=True, eq=False)
class Film:
    """A pass in the camera's own terms.

    Attributes:
        size: the frames' (width, height).
        time_s, x: every frame's time and place on the track, which is NaN where that was lost.
        unusable: the frames that were due as views, but too blurred or dark.
        focal_px, row_limit_mm: the focal length and how deep the row reaches, for depth frames.
    """

    size: tuple[int, int]
    time_s: Floats
    x: Floats
    unusable: Ints
    views: Sequence[SearchedView]
    sightings: Sightings
    strips: Sequence[Strip]
    focal_px: float = math.nan
    row_limit_mm: float = math.inf
