"""A cheap row of flat layers with exact truth: leaves, berries and posts before a far row."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from cropload import Detections, RowCounter, RowSettings

WIDTH, HEIGHT, MM_PER_PX = 320, 180, 4.0
LEAD_PX, PLANT_PX, POST_PX, BERRY_PX = 200, 250, 750, 8
FAR = 0.3
METRES = {"post_spacing_m": 3, "plant_spacing_m": 1}


@dataclass(frozen=True)
class Scene:
    near: np.ndarray
    far: np.ndarray
    berries: np.ndarray
    far_berries: np.ndarray
    plants: int

    @property
    def end_px(self):
        return self.plants * PLANT_PX

    @property
    def counts(self):
        return np.bincount(
            ((self.berries[:, 0] - LEAD_PX) // PLANT_PX).astype(int), minlength=self.plants
        )

    def _lefts(self, x):
        return round(x) + LEAD_PX - WIDTH // 2, round(FAR * (x + LEAD_PX))

    def frame(self, x):
        """The picture whose middle is `x` pixels from the first post."""
        left, far_left = self._lefts(x)
        near = self.near[:, left : left + WIDTH]
        return np.where(near.any(axis=2, keepdims=True), near, self.far[:, far_left : far_left + WIDTH])

    def fruit(self, x):
        left, far_left = self._lefts(x)
        near, far = self.berries - (left, 0), self.far_berries - (far_left, 0)
        near, far = (xy[(xy[:, 0] >= 0) & (xy[:, 0] < WIDTH)] for xy in (near, far))
        far = far[~self.near[far[:, 1], far[:, 0] + left].any(axis=1)]
        xy, size = (
            np.vstack([near, far]) + 0.5,
            np.repeat([BERRY_PX, FAR * BERRY_PX], [len(near), len(far)]),
        )
        return Detections(xy, ellipse=np.column_stack([xy, size, size, 0 * size]))

    def walk(self, *shares, step_px=40):
        """Places of a walk through these shares of the row."""
        stops = np.array(shares or (0, 1)) * self.end_px
        ends = np.append(0, np.cumsum(np.abs(np.diff(stops))))
        return np.interp(np.append(np.arange(0, ends[-1], step_px), ends[-1]), ends, stops)

    def detector(self, places):
        return lambda frame: self.fruit(places[int(frame.name)])

    def count(self, places=None, spoil=None, fps=5, log=None, detector=None, **settings):
        """Count a walk. `spoil(x, pixels)` may change each picture."""
        places = self.walk() if places is None else places
        counter = RowCounter(detector or self.detector(places), RowSettings(**settings))
        for number, x in enumerate(places):
            pixels = self.frame(x)
            counter.push(spoil(x, pixels) if spoil else pixels, number / fps)
        return counter.finish(log)


def _leaves(rng, image, xs, radius):
    for x in xs:
        colour = (rng.uniform(0.25, 1) * np.array([80, 200, 60])).tolist()
        axes = rng.integers(radius // 2, radius + 1, 2).tolist()
        cv2.ellipse(
            image, (int(x), int(rng.integers(HEIGHT))), axes, rng.uniform(0, 180), 0, 360, colour, -1
        )


@cache
def grow(plants=9, bare=(), hidden_posts=(), stakes=False, seed=0):
    """`bare` plants (from 1) have neither leaves nor fruit; `stakes` stand at every plant's border."""
    rng = np.random.default_rng(seed)
    length = plants * PLANT_PX + 2 * LEAD_PX
    near, far = (
        np.zeros((HEIGHT, length, 3), np.uint8),
        np.full((HEIGHT, length, 3), (60, 110, 50), np.uint8),
    )
    _leaves(rng, far, rng.uniform(0, length, 2 * length), 4)
    far_berries = np.column_stack(
        [rng.integers(length, size=length // 6), rng.integers(80, 120, length // 6)]
    )
    berries = []
    for plant in sorted(set(range(plants)) - {number - 1 for number in bare}):
        left = LEAD_PX + plant * PLANT_PX
        _leaves(rng, near, rng.uniform(left, left + PLANT_PX, 260), 9)
        for x in left + np.array([50, 125, 200]):
            grid = np.argwhere(rng.random((4, 5)) < rng.uniform(0.4, 0.9)) * (BERRY_PX + 1)
            berries += list(grid + rng.integers(-1, 2, grid.shape) + (x - 14, rng.integers(50, 110)))
    for post in range(plants + 1):
        x, is_post = LEAD_PX + post * PLANT_PX, post % 3 == 0
        if (is_post and post // 3 not in hidden_posts) or (stakes and not is_post):
            near[0 if is_post else 90 :, x - 7 : x + 7] = 150
    for xy in berries:
        cv2.circle(near, xy.tolist(), BERRY_PX // 2, rng.integers(40, 220, 3).tolist(), -1)
    return Scene(near, far, np.array(berries), far_berries, plants)
