"""A cheap row of deep, round trees with exact truth and depth: discs in space, over grass."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.ndimage import center_of_mass

from cropload import Detections, RowCounter, RowSettings
from cropload.geometry.depth import Intrinsics

WIDTH, HEIGHT, FOCAL_PX, FPS = 400, 300, 260.0, 5
CAMERA = Intrinsics.centred((WIDTH, HEIGHT), FOCAL_PX)
TREES, SPACING_M, CROWN_M, AWAY_M, ROWS_APART_M, HEIGHT_M, FRUIT_M = 4, 3.0, 1.1, 2.6, 5.0, 1.1, 0.09
PLACES_M = np.arange(-0.3, TREES * SPACING_M + 0.4, 0.3)
LEAF, FALLEN, FAR = -1, -2, -3


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    depth: np.ndarray
    fruit: Detections
    discs: np.ndarray


@cache
def _discs():
    """Back to front: x, y (down from the camera), z, radius, the tree or kind, and the colour."""
    rng, parts = np.random.default_rng(0), []

    def add(places, radius, kind, colour):
        tones = rng.uniform(0.3, 1, (len(places), 1)) * rng.normal(colour, 12, (len(places), 3))
        parts.append(np.column_stack([places, np.tile([radius, kind], (len(places), 1)), tones]))

    def crown(middle, count):
        places = rng.normal(size=(count, 3))
        places *= (
            CROWN_M * rng.uniform(0.3, 1, (count, 1)) ** 0.4 / np.linalg.norm(places, axis=1)[:, None]
        )
        return middle + places * (1, 0.8, 1)

    for tree in range(TREES):
        middle = np.array([(tree + 0.5) * SPACING_M, -0.2, AWAY_M])
        for shift, kind in ((0, tree), (np.array([1, 0, ROWS_APART_M]), FAR)):
            add(crown(middle + shift, 450), 0.05, LEAF, (70, 190, 60))
            add(crown(middle + shift, 30 + 8 * tree), FRUIT_M / 2, kind, (230, 60, 40))
        fallen = crown(middle + np.array([0, 0, 0.9]), 8) * (1, 0, 1) + (0, HEIGHT_M - FRUIT_M / 2, 0)
        add(fallen, FRUIT_M / 2, FALLEN, (230, 60, 40))
    discs = np.vstack(parts)
    return discs[np.argsort(-discs[:, 2])], rng.integers(60, 160, (64, 64), np.uint8)


@cache
def picture(number):
    (discs, grass), along_m = _discs(), PLACES_M[number]
    y, x = (np.mgrid[:HEIGHT, :WIDTH] + 0.5 - [[[HEIGHT / 2]], [[WIDTH / 2]]]) / FOCAL_PX
    ground_m = np.where(y > 0.08, HEIGHT_M / np.maximum(y, 0.08), 0)
    tufts = grass[
        (7 * ground_m).astype(int) % 64, np.floor(7 * (along_m + x * ground_m)).astype(int) % 64
    ]
    pixels = np.where(ground_m[..., None] > 0, tufts[..., None] * (0.7, 1, 0.4), 220).astype(np.uint8)
    xy = (discs[:, :2] - (along_m, 0)) * FOCAL_PX / discs[:, 2:3] + (WIDTH / 2, HEIGHT / 2)
    radius, owner = FOCAL_PX * discs[:, 3] / discs[:, 2], np.full((HEIGHT, WIDTH), -1, np.int32)
    for i in np.flatnonzero(np.abs(xy[:, 0] - WIDTH / 2) < WIDTH / 2 + 10).tolist():
        cv2.circle(
            owner,
            np.rint(16 * xy[i] - 8).astype(int).tolist(),
            round(16 * radius[i] - 8),
            i,
            -1,
            shift=4,
        )
    pixels[owner >= 0] = discs[owner[owner >= 0], 5:].clip(0, 255)
    depth = np.where(owner >= 0, (discs[:, 2] - 0.8 * discs[:, 3])[owner], ground_m)
    depth[np.random.default_rng(number).random(depth.shape) < 0.1] = 0

    shown = np.minimum(np.bincount(owner[owner >= 0], minlength=len(discs)) / (np.pi * radius**2), 1)
    found = np.flatnonzero((discs[:, 4] != LEAF) & (shown > 0.5))
    # Off the camera's axis, a ball's outline is longer than it is wide.
    slope = (xy[found] - (WIDTH / 2, HEIGHT / 2)) / FOCAL_PX
    length, width = 2 * radius[found] * np.hypot(1, np.hypot(*slope.T)), 2 * radius[found]
    centres = xy[found] + np.random.default_rng(number).normal(0, 0.04, (len(found), 2)) * width[:, None]
    ellipse = np.column_stack([centres, length, width, np.arctan2(*slope.T[::-1])])
    middles = np.array(center_of_mass(owner >= 0, owner + 1, found + 1)).reshape(-1, 2)[:, ::-1] + 0.5
    fruit = Detections(middles, ellipse=ellipse, visible_share=shown[found])
    return Picture(pixels, (1000 * depth).astype(np.uint16), fruit, found)


def detect(frame):
    return picture(int(frame.name)).fruit


detect.crop, detect.model_id = "apple", "discs"


def seen_on_trees(result):
    """How many of each tree's fruit the result's views showed."""
    views = result.track.frame[result.track.view > 0]
    kinds = _discs()[0][np.unique(np.concatenate([picture(int(n)).discs for n in views])), 4]
    return np.bincount(kinds[kinds >= 0].astype(int))


def count(depth=lambda depth: depth, **settings):
    """Count the walk. `depth` changes each depth frame, or is None to leave them out."""
    counter = RowCounter(detect, RowSettings(plant_spacing_m=SPACING_M, **settings), camera=CAMERA)
    for number in range(len(PLACES_M)):
        each = picture(number)
        counter.push(each.pixels, number / FPS, depth=depth(each.depth) if depth else None)
    return counter.finish()
