"""The radial symmetry transform (Loy and Zelinsky 2003), as Nuske et al. (2011) use it."""

import cv2
import numpy as np
from numba import njit

from cropload.core.columns import Floats, Pixels
from cropload.core.types import Detections
from cropload.detect.counter import drop_repeats

FRUIT_PX = 24.0
"""The berry diameter for which the radii are chosen."""
RADII_PX = np.array([8.5, 10.0, 12.0, 14.0])
SPREAD_PER_RADIUS = 0.13
LEAST_GRADIENT = 0.3
# Grey levels per pixel that count as no contrast, so that the noise of a flat place does not vote.
FLAT_GRADIENT = 1.0
# Most berries are brighter than the gaps around them, which are often round too.
DOWNHILL_VOTE = 0.75
# In votes per pixel. It is generous, because the next stage sorts out what is no berry.
LEAST_RESPONSE = 3.2


def normalised_gradient(pixels: Pixels) -> Floats:
    """(2, height, width) slopes along x and y, in units of the mean slope around each pixel."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    dx, dy = (cv2.Scharr(grey, cv2.CV_32F, *order, scale=1 / 32) for order in ((1, 0), (0, 1)))
    usual = cv2.blur(cv2.magnitude(dx, dy), (5, 5)) + FLAT_GRADIENT
    return np.stack([dx, dy]) / usual


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def cast_votes(gradient: Floats, radii: Floats) -> Floats:
    """(radii, height, width) votes: each strong gradient votes a radius away, up and down its slope."""
    _, height, width = gradient.shape
    votes = np.zeros((len(radii), height, width), np.float32)
    for y in range(height):
        for x in range(width):
            dx, dy = gradient[0, y, x], gradient[1, y, x]
            strength = np.sqrt(dx * dx + dy * dy)
            if strength > LEAST_GRADIENT:
                dx, dy = dx / strength, dy / strength
                for index in range(len(radii)):
                    for step, vote in ((radii[index], 1.0), (-radii[index], DOWNHILL_VOTE)):
                        col, row = x + 0.5 + step * dx, y + 0.5 + step * dy
                        if 0 <= col < width and 0 <= row < height:
                            votes[index, int(row), int(col)] += vote
    return votes


def find_round_places(pixels: Pixels) -> Detections:
    """Circles at the peaks of radial symmetry, scored by the logarithm of its strength."""
    responses = cast_votes(normalised_gradient(pixels), RADII_PX)
    for response, radius in zip(responses, RADII_PX, strict=True):
        cv2.GaussianBlur(response, (0, 0), SPREAD_PER_RADIUS * radius, response)
    best = responses.max(0)
    is_peak = (best >= LEAST_RESPONSE) & (best >= cv2.dilate(best, np.ones((7, 7), np.uint8)))
    y, x = np.divmod(np.flatnonzero(is_peak), best.shape[1])
    # A small circle's votes lie closer together, which would favour it.
    weights = (RADII_PX[:, None] * responses[:, y, x]) ** 6
    diameter = 2 * RADII_PX @ weights / weights.sum(0)
    circles = np.column_stack([x + 0.5, y + 0.5, diameter, diameter, np.zeros(len(x))])
    return drop_repeats(Detections(circles[:, :2], np.log(best[y, x]), circles))
