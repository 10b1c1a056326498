"""What people bring into a photo, and a detector must learn to pass over: boards, print and hands."""

import numpy as np

from cropload.core.columns import Floats
from cropload.synth.camera import unit
from cropload.synth.plants import wander
from cropload.synth.shapes import Shapes, join, linear, panel, tubes

_TOWARDS = np.array([0.0, 0.0, -1.0])
_BOARDS = linear(
    [(230, 230, 228), (220, 224, 206), (170, 200, 228), (50, 90, 180), (28, 28, 30), (140, 140, 140)]
)
_SKINS = linear([(226, 176, 160), (204, 150, 126), (170, 122, 88), (110, 74, 54), (90, 130, 200)])
_INK = (0.012, 0.012, 0.015)


def board(rng: np.random.Generator, middle: Floats, half_m: float) -> Shapes:
    """A square board, which may have a black frame, a ruler, a marker, lettering and drops of water."""
    colour, turn = _BOARDS[rng.integers(len(_BOARDS))], rng.normal(0, 0.15)
    axes = np.array([[np.cos(turn), np.sin(turn), 0], [-np.sin(turn), np.cos(turn), 0]])
    across, down = axes
    ink = _INK if colour[1] > 0.15 else (0.7, 0.7, 0.7)

    def on_board(places: Floats, raised_m: float = 0.001) -> Floats:
        return np.asarray(middle + places @ axes + raised_m * _TOWARDS)

    parts = [
        panel(
            middle,
            half_m * down,
            half_m * across,
            colour=colour,
            tint=0.8 * colour,
            marks=rng.uniform(0, 0.7),
            gloss=0.05,
        )
    ]
    if rng.random() < 0.5:
        outer_m = half_m + rng.uniform(0.01, 0.03)
        parts.append(
            panel(middle - 0.002 * _TOWARDS, outer_m * down, outer_m * across, colour=_INK, gloss=0.5)
        )
    if rng.random() < 0.5:
        marks = np.arange(-int(500 * half_m), int(500 * half_m))
        feet = np.stack([0.002 * marks, np.full(len(marks), rng.uniform(-0.9, 0.9) * half_m)], 1)
        heads = feet + np.where(marks % 5, 0.003, 0.006)[:, None] * [0, 1]
        ticks = np.stack([feet, heads], 1)[..., :: rng.choice([1, -1])]
        parts.append(tubes(on_board(ticks), 0.0002, colour=ink))
    if rng.random() < 0.4:
        cell_m, black = (
            half_m * rng.uniform(0.03, 0.07),
            np.pad(rng.random((4, 4)) < 0.5, 1, constant_values=True),
        )
        cells = on_board(half_m * rng.uniform(-0.9, 0.45, 2) + cell_m * np.argwhere(black))
        parts.append(panel(cells, 0.52 * cell_m * down, 0.52 * cell_m * across, colour=ink))
    for _ in range(rng.poisson(1.2)):
        parts.append(
            tubes(
                on_board(
                    half_m * rng.uniform(-0.9, 0.4, 2)
                    + _lettering(rng, half_m * rng.uniform(0.03, 0.09))
                ),
                half_m * rng.uniform(0.002, 0.006),
                colour=ink,
            )
        )
    drops = on_board(rng.uniform(-half_m, half_m, (int(80 * rng.random() ** 3), 2)), 0)
    radius = rng.uniform(0.0005, 0.003, (len(drops), 1))
    return join(
        *parts, tubes(wander(rng, drops, down, radius, 1, 0.5), radius, colour=0.8 * colour, gloss=1)
    )


def _lettering(rng: np.random.Generator, size_m: float) -> Floats:
    """(N, K, 2) loops and strokes in a line, which look like a written label."""
    count = rng.integers(3, 8)
    phase = rng.uniform(0, 7, (count, 1, 1)) + np.linspace(0, 2 * np.pi, 13)[:, None] * rng.uniform(
        0.6, 1, (count, 1, 1)
    )
    letters = np.sin(phase * rng.choice([1, 1, 1, 2], (count, 1, 2)) + [0, np.pi / 2]) * [0.35, 0.5]
    return np.asarray(size_m * (letters + np.arange(count)[:, None, None] * [0.9, 0]))


def hand(rng: np.random.Generator, tip: Floats, pointing: Floats) -> Shapes:
    """A bare or gloved hand whose forefinger reaches along `pointing` to `tip`."""
    forward = unit(pointing)
    aside = np.cross(forward, _TOWARDS) * rng.choice([-1, 1])
    # The thumb, then four fingers. Their roots are distances forward and aside.
    roots = np.array([[-0.12, -0.02], [-0.075, 0], [-0.072, 0.02], [-0.077, 0.039], [-0.087, 0.056]]) @ [
        forward,
        aside,
    ]
    lengths = np.array([0.08, 0.075, 0.08, 0.073, 0.06]) * rng.uniform(0.6, 1.05, 5)
    headings = forward + np.array([[-0.6], [-0.1], [0], [0.1], [0.25]]) * aside
    fingers = wander(rng, tip + roots, headings, lengths / 4, 4, 0.1)
    palm = np.stack(
        [
            fingers[:, 0],
            tip - 0.17 * forward + 0.015 * aside + 0.25 * roots,
            tip - 0.4 * forward + 0.15 * roots,
        ],
        1,
    )
    skin = _SKINS[rng.choice(len(_SKINS), p=[0.3, 0.3, 0.2, 0.12, 0.08])] * rng.uniform(0.6, 1.0)
    surface = {
        "colour": skin,
        "tint": skin * [0.9, 0.68, 0.68],
        "marks": 0.05,
        "gloss": 0.15,
        "glow": 0.25,
    }
    girth = rng.uniform(0.008, 0.0105)
    nails = (
        fingers[:, -1:]
        + np.array([[-0.3], [0.1]]) * (fingers[:, -1:] - fingers[:, -2:-1])
        + 0.5 * girth * _TOWARDS
    )
    return join(
        tubes(fingers, girth * np.array([1.3, 1.1, 1.15, 1.0, 0.9]), **surface),
        tubes(palm, np.array([1.5 * girth, 0.028, 0.034]), **surface),
        tubes(nails, 0.58 * girth, colour=0.7 * skin + [0.18, 0.15, 0.15], gloss=0.5),
    )
