"""Drawn cut-outs of fruit, for tables."""

import numpy as np

RED, GREEN, YELLOW, PLUM = (190, 30, 40), (130, 170, 50), (235, 205, 50), (60, 20, 60)


def ball(colour, side=64):
    """A shaded ball with a highlight on white, and its mask."""
    y, x = (np.mgrid[:side, :side] + 0.5) / side * 2 - 1
    mask = np.hypot(x, y) < 0.97
    lit = np.multiply.outer(1 - 0.3 * np.hypot(x + 0.3, y + 0.3), colour)
    lit += 200 * np.exp(-((x + 0.3) ** 2 + (y + 0.3) ** 2) / 0.015)[..., None]
    return np.where(mask[..., None], lit.clip(0, 255), 255).astype(np.uint8), mask
