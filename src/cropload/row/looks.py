"""What a fruit and its surroundings look like in a view."""

import numpy as np

from cropload.core.columns import Bools, Floats, Pixels
from cropload.row.features import cut_patches, shrink
from cropload.row.views import View

PATCH = 13
_FRUIT_PX = 5.0
_AROUND = np.argwhere(np.ones((3, 3))) - 1
_UNCHANGED = 0.8


class Picture:
    """A view, reduced until fruit that was `size` pixels across has five. Places are from its centre."""

    def __init__(self, view: View, size: float) -> None:
        self.pose = view.pose
        self._half = np.array(view.grey.shape[::-1]) / 2
        self._small = shrink(view.grey, _FRUIT_PX / size).copy()
        self._scale = self._small.shape[::-1] / (2 * self._half)

    def patches(self, xy: Floats) -> Floats:
        """The (N, PATCH * PATCH) surroundings of (N, 2) places."""
        return cut_patches(self._small, (xy + self._half) * self._scale - 0.5, PATCH)

    def shows(self, patches: Floats, xy: Floats) -> Bools:
        """Which of N patches of another view are here too, unchanged, at about these places."""
        shown: Bools = (np.abs(xy) < self._half - PATCH / 4 / self._scale).all(axis=1)
        around = self.patches((xy[shown, None] + _AROUND / self._scale).reshape(-1, 2))
        alike = around.reshape(-1, len(_AROUND), PATCH**2) @ patches[shown, :, None]
        shown[shown] = alike.max(axis=(1, 2), initial=0) > _UNCHANGED
        return shown


def hues(rgb: Pixels, xy: Floats, size: float) -> Floats:
    """(N, 2) red and blue against green in the middle of fruit `size` across, whatever the light."""
    x, y = (xy[:, None] + size / 7 * _AROUND).astype(int).clip(0, np.array(rgb.shape[1::-1]) - 1).T
    colour = np.log(rgb[y, x].mean(axis=0) + 8)
    hue: Floats = (colour[:, ::2] - colour[:, 1:2]) / 2
    return hue
