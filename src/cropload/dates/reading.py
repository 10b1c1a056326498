"""Finding a bunch in a photo, and reading where its fruit starts and how densely it sits."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Pixels
from cropload.dates.views import STRIDE, Axis, Locator, Reader, reader_view, vote_origins
from cropload.runtime.pyramid import Pyramid

if TYPE_CHECKING:  # a cut from a tape should not load OpenVINO
    from cropload.runtime.network import MapFunction

_CANDIDATES = 4
_LEAST_PEAK = 0.1
# In training the reader seldom meets the places that fool the locator, so it must be very sure here.
_LEAST_PRESENCE = 4.5  # log odds, and one more for each cm of doubt in where the fruit starts
_ORIGINS = vote_origins()


@dataclass(frozen=True, eq=False)
class Reading:
    """What the reader saw of one bunch. Doubts are the errors that it expects of itself, uncalibrated.

    Attributes:
        levels_cm: (6,) the heights above the base with `Reader.FRUITLETS` per outer spikelet below them.
        fruitlets: on a whole outer spikelet.
        fruitlets_doubt, spikelets_doubt: as shares.
    """

    axis: Axis
    levels_cm: Floats
    doubts_cm: Floats
    fruitlets: float
    fruitlets_doubt: float
    spikelets: float
    spikelets_doubt: float
    presence: float


def read_bunches(
    locator: "MapFunction", reader: "MapFunction", pixels: Pixels, mm_per_px: float
) -> list[Reading]:
    """Each bunch whose base shows in an RGB photo, the plainest and most central first."""
    photo, size = Pyramid(pixels), np.array(pixels.shape[1::-1])
    settled = [
        (peak, _settle(reader, photo, axis)) for peak, axis in _candidates(locator, photo, mm_per_px)
    ]
    seen = [
        (peak, r)
        for peak, r in settled
        if r and (r.axis.base_px >= 0).all() and (r.axis.base_px <= size).all()
    ]
    found: list[tuple[float, Reading]] = []
    for peak, reading in sorted(seen, key=lambda item: item[1].doubts_cm[0] / item[0]):
        if not any(_within(reading.axis, r.axis) or _within(r.axis, reading.axis) for _, r in found):
            off_centre = np.hypot(*(reading.axis.place(0, 30) / size - 0.5))
            found.append((peak * np.exp(-4 * off_centre**2), reading))
    return [reading for _, reading in sorted(found, key=lambda item: -item[0])]


def _within(axis: Axis, other: Axis) -> bool:
    """Whether a base lies on the other's bunch."""
    right_cm, up_cm = np.linalg.solve(other.right_and_up.T, axis.base_px - other.base_px)
    return bool(-20 < up_cm < 140 and abs(right_cm) < 15 + 0.15 * up_cm)


def _settle(reader: "MapFunction", photo: Pyramid, axis: Axis) -> Reading | None:
    """Let each look centre the next, then take the mean of six. None if no bunch is there."""
    for _ in range(3):
        reading = _read(reader, photo, [(axis, False)])
        if reading.presence < 0:
            return None
        axis = reading.axis
    views = [(axis.moved(0, up_cm), side) for up_cm, side in product((-3.3, 0, 3.3), (False, True))]
    reading = _read(reader, photo, views)
    return reading if reading.presence > _LEAST_PRESENCE + reading.doubts_cm[0] else None


def _candidates(locator: "MapFunction", photo: Pyramid, mm_per_px: float) -> list[tuple[float, Axis]]:
    """The locator's highest peaks, from 0 to 1."""
    zoom, margin = mm_per_px / Locator.MM_PER_PX, 16
    height, width = (32 * int(side * zoom / 32 + 2) for side in (photo.height, photo.width))
    view = np.empty((height, width, 3), np.uint8)
    photo.draw(view, zoom * np.eye(2), np.full(2, float(margin)))
    maps = locator(view)
    heat = 0.5 + 0.5 * np.tanh(maps[Locator.BASE] / 2)
    rows, columns = np.nonzero((heat >= cv2.dilate(heat, np.ones((5, 5)))) & (heat > _LEAST_PEAK))
    peaks = []
    for best in np.argsort(-heat[rows, columns])[:_CANDIDATES]:
        cell, at = maps[:, rows[best], columns[best]], np.array([columns[best], rows[best]]) + 0.5
        base, (x, y) = ((at + cell[Locator.OFFSET]) * STRIDE - margin) / zoom, cell[Locator.DIRECTION]
        peaks.append((float(heat[rows[best], columns[best]]), Axis(base, np.arctan2(x, -y), mm_per_px)))
    return peaks


def _read(reader: "MapFunction", photo: Pyramid, views: list[tuple[Axis, bool]]) -> Reading:
    """The mean of several looks, each at an expected axis and mirrored or not."""
    looks = []
    for axis, mirrored in views:
        maps = reader(reader_view(photo, axis, mirrored)).reshape(Reader.CHANNELS, -1).T
        weights = np.exp(maps[:, Reader.WEIGHTS] - maps[:, Reader.WEIGHTS].max(0))
        weights /= weights.sum(0)
        said = (weights * (_ORIGINS + Reader.UNITS * maps[:, Reader.VOTES])).sum(0)
        doubts = Reader.TOLERANCES * np.exp((weights * maps[:, Reader.DOUBTS]).sum(0).clip(-9, 9))
        said[Reader.LEVELS] -= said[Reader.BASE_Y]
        side = -1 if mirrored else 1
        seen = axis.moved(side * said[Reader.BASE_X], said[Reader.BASE_Y], side * said[Reader.TURN])
        looks.append((said, doubts, seen.base_px, seen.angle))
    said, doubts, base_px, angle = (np.mean(values, 0) for values in zip(*looks, strict=True))
    return Reading(
        Axis(base_px, float(angle), views[0][0].mm_per_px),
        np.maximum.accumulate(said[Reader.LEVELS]),
        doubts[Reader.LEVELS],
        float(np.expm1(said[Reader.TOTAL].clip(0, 6))),
        float(doubts[Reader.TOTAL]),
        float(75 * np.exp(said[Reader.SPIKELETS].clip(-3, 3))),
        float(doubts[Reader.SPIKELETS]),
        float(said[Reader.PRESENCE]),
    )


def keep_masked(pixels: Pixels, mask: Bools, mm_per_px: float) -> Pixels:
    """The photo, grey where it is over a centimetre from `mask`, which may have another resolution."""
    height, width = pixels.shape[:2]
    coarse = [max(round(side * mm_per_px / 10), 1) for side in (width, height)]
    near = cv2.resize(mask * np.uint8(255), coarse, interpolation=cv2.INTER_AREA)
    kept = cv2.resize(cv2.dilate(near, np.ones((3, 3), np.uint8)), (width, height)) > 0
    return np.where(kept[..., None], pixels, np.uint8(128))
