"""The colour and finish of grape berries."""

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.synth.options import BerryColour
from cropload.synth.shapes import linear

COLOUR_SHARES: dict[BerryColour, float] = {
    "green": 0.45,
    "yellow": 0.11,
    "pink": 0.07,
    "red": 0.08,
    "black": 0.17,
    "turning": 0.12,
}

# The sRGB skin colours that berries pass through, from ripeness 0 upwards in steps of 1.
_WHITE_GRAPES = [
    (92, 128, 42),
    (128, 158, 54),
    (158, 178, 70),
    (184, 184, 84),
    (192, 170, 88),
    (164, 124, 76),
]
_DARK_GRAPES = [
    (120, 156, 64),
    (166, 164, 92),
    (176, 122, 108),
    (126, 58, 78),
    (72, 34, 66),
    (30, 22, 42),
    (17, 16, 26),
]
# For each colour: its ramp, the range of a vineyard's mean ripeness, and the spread between berries.
_RIPENESS = {
    "green": (_WHITE_GRAPES, 0.0, 2.3, 0.2),
    "yellow": (_WHITE_GRAPES, 2.5, 4.2, 0.45),
    "pink": (_DARK_GRAPES, 1.5, 2.5, 0.45),
    "red": (_DARK_GRAPES, 2.8, 4.1, 0.45),
    "black": (_DARK_GRAPES, 4.6, 6.0, 0.3),
    "turning": (_DARK_GRAPES, -2.5, 4.5, 2.2),
}


def draw_skins(rng: np.random.Generator, colour: BerryColour, bunch: Ints) -> dict[str, Floats]:
    """The surface properties of berries, given each one's bunch number."""
    ramp, low, high, spread = _RIPENESS[colour]
    count, bunches = len(bunch), int(bunch.max(initial=0)) + 1
    ripeness = rng.uniform(low, high) + spread * (
        rng.normal(0, 0.8, bunches)[bunch] + rng.normal(0, rng.uniform(0.4, 1.1), count)
    )
    cast = np.exp(
        rng.normal(0, [0.07, 0.03, 0.2])
        + rng.normal(-0.04, 0.2, (bunches, 1))[bunch]
        + rng.normal(0, 0.05, (count, 1))
    )

    def skin(level: Floats) -> Floats:
        return np.stack([np.interp(level, range(len(ramp)), part) for part in linear(ramp).T], 1)

    blush = rng.uniform(0.1, 0.7)
    return {
        "colour": cast * skin(ripeness - blush / 2),
        "tint": cast * skin(ripeness + blush / 2),
        "bloom": rng.uniform(*((0.03, 0.7) if ramp is _WHITE_GRAPES else (0.14, 1.0)))
        * rng.uniform(0.7, 1.15, count),
        "marks": np.clip(rng.random() ** 1.5 * 0.8 + rng.normal(0, 0.12, count), 0, 1),
        "gloss": rng.random() ** 1.7 * rng.uniform(0.7, 1.1, count),
        "glow": rng.uniform(0.12, 0.7) * rng.uniform(0.85, 1.15, count),
    }
