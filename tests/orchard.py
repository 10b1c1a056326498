"""A drawn orchard: green blades, with red balls pasted among them."""

from functools import cache

import cv2
import numpy as np
from cutouts import RED, ball

from cropload.synth.pasting import Cutout, paste_fruit

WIDTH, HEIGHT = 480, 384


@cache
def foliage(seed):
    rng, pixels = np.random.default_rng(seed), np.full((HEIGHT, WIDTH, 3), 25, np.uint8)
    for depth in np.linspace(0.3, 1, 1200):
        blade = rng.uniform(0, (WIDTH, HEIGHT)), rng.uniform((20, 6), (40, 14)), rng.uniform(0, 180)
        colour = depth * rng.uniform(0.5, 1.2) * rng.normal((120, 160, 70), 10)
        cv2.ellipse(
            pixels, (tuple(blade[0]), tuple(blade[1]), blade[2]), colour.tolist(), -1, cv2.LINE_AA
        )
    return pixels


def tree(seed, hidden=0.2):
    """A photo with twelve fruit of 36 px, their labels, and their pixels."""
    rng = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(np.arange(4) + 0.5, np.arange(3) + 0.5), 2).reshape(-1, 2)
    centres = (grid + rng.uniform(-0.2, 0.2, grid.shape)) * (WIDTH / 4, HEIGHT / 3)
    places = np.column_stack([centres, np.full(12, 36), rng.uniform(0, hidden, 12)])
    return paste_fruit(
        foliage(seed), [Cutout.of(*ball(RED))], places, np.zeros((HEIGHT, WIDTH), bool), rng
    )
