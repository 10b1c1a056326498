"""What depth frames say of each view's fruit: its distance, its size, and whether it has fallen."""

from array import array
from collections import deque
from statistics import median

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.types import Detections
from cropload.geometry.depth import Intrinsics, range_fruit, row_limit_mm
from cropload.geometry.ground import find_ground, on_ground
from cropload.row.views import Seen, View

_RECENT_VIEWS = 15


class Ranger:
    """Measures the views that have a depth frame. Fruit on the ground is taken out."""

    def __init__(self, camera: Intrinsics | None) -> None:
        self._camera = camera
        self._diameters_mm: deque[float] = deque(maxlen=_RECENT_VIEWS)
        self._limits_mm = array("d")
        self._ground: Floats | None = None

    @property
    def row_limit_mm(self) -> float:
        """The depth at which the row ends, as most views have it. Some show only the next row."""
        return median(self._limits_mm or [np.inf])

    def measure(self, view: View, rgb: Pixels, fruit: Detections) -> Seen:
        if view.depth is None or self._camera is None or not len(fruit):
            return Seen(view, rgb, fruit, np.full((len(fruit), 2), np.nan))
        camera = self._camera.resized((rgb.shape[1], rgb.shape[0]))
        typical_mm = median(self._diameters_mm) if len(self._diameters_mm) > 2 else None
        ranged = range_fruit(fruit, view.depth, camera, np.inf, typical_mm)
        if (ground := find_ground(view.depth, camera)) is not None:
            self._ground = ground  # it is still there when low branches hide it
        if self._ground is not None:
            hanging = ~on_ground(ranged, self._ground)
            fruit, ranged = fruit[hanging], ranged[hanging]
        if (sized := np.isfinite(ranged.diameter_mm)).any():
            self._diameters_mm.append(float(np.median(ranged.diameter_mm[sized])))
        if np.isfinite(ranged.depth_mm).any():
            self._limits_mm.append(row_limit_mm(ranged.depth_mm, view.depth))
        return Seen(view, rgb, fruit, np.column_stack([ranged.depth_mm, ranged.diameter_mm]))
