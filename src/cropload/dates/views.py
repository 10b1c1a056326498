"""What the two networks are shown, and what their maps mean. Training and use share this.

The locator sees the whole photo, coarsely, and finds a bunch's base and direction. The reader sees that
bunch upright and at a fixed scale. Each of its cells votes on each quantity, with a weight and a doubt.
"""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.runtime.pyramid import Pyramid

STRIDE = 8


class Locator:
    """Channels: whether the base is in the cell, its offset in cells, and the rachis's direction."""

    MM_PER_PX = 8.0
    BASE, OFFSET, DIRECTION, CHANNELS = 0, slice(1, 3), slice(3, 5), 5


class Reader:
    """The view, the quantities voted on, and the channels.

    Places are in cm, rightwards and upwards from where the base was expected. `LEVELS` are the heights
    below which an outer spikelet has `FRUITLETS` on average. `TOTAL` is log(1 + its fruitlets),
    `SPIKELETS` the log of their number over 75, `TURN` the rachis's clockwise lean in radians, and
    `PRESENCE` the log odds that a bunch is there.
    """

    MM_PER_PX, WIDTH, HEIGHT, BASE_PX = 2.75, 256, 320, (128, 236)
    FRUITLETS = (1, 6, 12, 20, 30, 45)
    BASE_X, BASE_Y, TURN, TOTAL, SPIKELETS, PRESENCE, LEVELS, QUANTITIES = (
        0,
        1,
        2,
        3,
        4,
        5,
        slice(6, 12),
        12,
    )
    UNITS = np.array([5, 5, 0.1, 1, 0.3, 3, 5, 5, 5, 7, 10, 10], np.float32)
    TOLERANCES = np.array([1.5, 2, 0.04, 0.2, 0.2, 1, 2, 2, 2, 3, 4, 5], np.float32)  # doubts' units
    VOTES, WEIGHTS, DOUBTS, PARTS, CHANNELS = (
        slice(0, 12),
        slice(12, 24),
        slice(24, 36),
        slice(36, 39),
        39,
    )


def vote_origins() -> Floats:
    """(cells, quantities) what each of the reader's cells counts its votes from."""
    rows, columns = (np.indices((Reader.HEIGHT // STRIDE, Reader.WIDTH // STRIDE)) + 0.5) * STRIDE
    origins = np.zeros((rows.size, Reader.QUANTITIES), np.float32)
    origins[:, Reader.BASE_X] = (columns.ravel() - Reader.BASE_PX[0]) * Reader.MM_PER_PX / 10
    origins[:, Reader.BASE_Y] = (Reader.BASE_PX[1] - rows.ravel()) * Reader.MM_PER_PX / 10
    origins[:, Reader.LEVELS] = origins[:, Reader.BASE_Y, None]
    origins[:, Reader.TOTAL] = 3.5
    return origins


@dataclass(frozen=True, eq=False)
class Axis:
    """A bunch in a photo: its (2,) base, its direction in radians clockwise from up, and the scale."""

    base_px: Floats
    angle: float
    mm_per_px: float

    @property
    def right_and_up(self) -> Floats:
        """(2, 2) the photo's pixels in one cm across the bunch, and in one cm along it."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.asarray(np.array([[cos, sin], [sin, -cos]]) * 10 / self.mm_per_px)

    def place(self, right_cm: float, up_cm: float) -> Floats:
        """The pixel position of a point given from the base."""
        return np.asarray(self.base_px + np.array([right_cm, up_cm]) @ self.right_and_up)

    def moved(self, right_cm: float, up_cm: float, turn: float = 0.0) -> "Axis":
        return Axis(self.place(right_cm, up_cm), self.angle + turn, self.mm_per_px)

    def to_view(
        self, mm_per_px: float, base_px: tuple[float, float], mirrored: bool
    ) -> tuple[Floats, Floats]:
        """The `linear` and `shift` of a view in which this axis rises from `base_px`."""
        signs = np.array([[-1 if mirrored else 1], [-1]])
        linear = signs * self.right_and_up * self.mm_per_px**2 / (10 * mm_per_px)
        return linear, base_px - linear @ self.base_px


def reader_view(photo: Pyramid, axis: Axis, mirrored: bool = False) -> Pixels:
    """The bunch upright, as the reader takes it. What lies outside the photo is black."""
    view = np.empty((Reader.HEIGHT, Reader.WIDTH, 3), np.uint8)
    photo.draw(view, *axis.to_view(Reader.MM_PER_PX, Reader.BASE_PX, mirrored))
    return view
