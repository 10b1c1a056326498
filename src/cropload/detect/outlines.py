"""Moving the outlines of well-seen fruit onto the edges in the picture.

The network's outlines lean towards the size of a fruit's neighbours. The edges do not.
"""

from dataclasses import replace

import cv2
import numpy as np

from cropload.core.columns import Pixels
from cropload.core.types import Detections

SNAPPED_SHARE = 0.6
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False, dtype=np.float32)
_RADII = np.linspace(0.7, 1.22, 9, dtype=np.float32)
# How far from the current outline, in radii, an edge still counts in each round.
_REACHES = (0.18, 0.09)
# How strongly the network's own answer is held to.
_STIFFNESS = 0.05
_TONES = (16 * np.sqrt(np.arange(256) + 8) - 45).astype(np.uint8)

_RAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
_SAMPLES = np.vstack(
    [np.ones(len(_RADII) * len(_RAYS), np.float32), (_RADII[:, None, None] * _RAYS).reshape(-1, 2).T]
)
_BETWEEN = ((_RADII[1:] + _RADII[:-1]) / 2 - 1)[:, None, None]
# A change of (radius, x, y) moves the outline along each ray by this much.
_EFFECT = np.column_stack([np.ones_like(_ANGLES), _RAYS])
_EFFECT_PAIRS = (_EFFECT[:, :, None] * _EFFECT[:, None]).reshape(-1, 9) + _STIFFNESS * np.eye(3).ravel()


def snap_outlines(pixels: Pixels, fruit: Detections) -> Detections:
    """Shift and scale each well-seen ellipse to fit the edges that rays from its centre cross."""
    chosen = np.flatnonzero(fruit.visible_share > SNAPPED_SHARE)
    if not len(chosen):
        return fruit
    x, y, length, width, angle = fruit.ellipse[chosen].T
    cos, sin = np.cos(angle) / 2, np.sin(angle) / 2
    to_x, to_y = (
        np.stack([x - 0.5, length * cos, -width * sin]),
        np.stack([y - 0.5, length * sin, width * cos]),
    )
    seen = cv2.remap(
        pixels, _SAMPLES.T @ to_x, _SAMPLES.T @ to_y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    seen = cv2.LUT(seen, _TONES)
    steps = cv2.absdiff(seen[len(_RAYS) :], seen[: -len(_RAYS)]).astype(np.float32)
    # (radii, rays, fruit). Each ray has about one vote, however strong its contrast.
    edges = cv2.transform(steps, np.ones((1, 3))).reshape(len(_BETWEEN), len(_RAYS), -1)
    per_ray = edges.mean(0)
    edges = np.square(edges / (per_ray + 0.3 * per_ray.mean(0) + 0.1))

    change = np.zeros((3, len(chosen)), np.float32)
    for reach in _REACHES:
        votes = edges * np.exp(np.square(_BETWEEN - _EFFECT @ change) * np.float32(-0.5 / reach**2))
        normal = (votes.sum(0).T @ _EFFECT_PAIRS).reshape(-1, 3, 3) + 1e-3 * np.eye(3)
        pull = (votes * _BETWEEN).sum(0).T @ _EFFECT
        change = np.linalg.solve(normal, pull[..., None])[..., 0].T.astype(np.float32)

    ellipse = fruit.ellipse.copy()
    ellipse[chosen, 0] += (to_x[1:] * change[1:]).sum(0)
    ellipse[chosen, 1] += (to_y[1:] * change[1:]).sum(0)
    ellipse[chosen, 2:4] *= 1 + change[0, :, None]
    return replace(fruit, ellipse=ellipse)
