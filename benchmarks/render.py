"""The renderer's speed on one core, and how well a rendered vine's visible berries tell its weight.

python benchmarks/render.py [speed] [rows]
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from cropload.core.columns import Floats
from cropload.synth.film import Film
from cropload.synth.options import FilmOptions, RowOptions, Trellis, VineOptions
from cropload.synth.raster import rasterise
from cropload.synth.render import label_fruit
from cropload.synth.vine_row import VineRow, grow_row
from cropload.synth.vines import render_vines

PICTURES = 40
COUNTABLE_SHARE = 0.3


def cpu_seconds_each(draw: Callable[[int], object]) -> float:
    """The mean over `PICTURES`, on the second run: the first compiles and fills the texture caches."""
    for _ in range(2):
        start = time.process_time()
        for number in range(PICTURES):
            draw(number)
    return (time.process_time() - start) / PICTURES


def speed() -> None:
    cv2.setNumThreads(1)
    for berry_px in (8, 20, 60):
        seconds = cpu_seconds_each(partial(render_vines, options=VineOptions(768, 576, berry_px)))
        print(
            f"768x576 photos, berries of {berry_px} px: {768 * 576 / seconds / 1e6:.1f} MP a CPU-second"
        )
    print(f"960x540 row frames: {1 / cpu_seconds_each(Film(grow_row(0)).__getitem__):.1f} a CPU-second")


def visible_counts(row: VineRow) -> Floats:
    """For each vine, the berries that show well enough to count in some frame, from one side."""
    film, best = (
        Film(row, FilmOptions(fps=2, width=640, height=360, far_row=False)),
        np.zeros(len(row.fruit)),
    )
    for frame in range(len(film)):
        camera = film.camera_at(frame / film.options.fps)
        shapes, fruit_id = film.in_view(camera)
        labels, rows = label_fruit(shapes, rasterise(shapes, camera), camera)
        np.maximum.at(best, fruit_id[rows], labels.fruit.visible_share)
    return np.bincount(row.fruit.plant - 1, best >= COUNTABLE_SHARE, len(row.plants)).astype(float)


def rows() -> None:
    cases: list[tuple[Trellis, float]] = [
        ("vertical", 0.0),
        ("vertical", RowOptions.leafiness),
        ("split-v", RowOptions.leafiness),
    ]
    for trellis, leafiness in cases:
        options, scores = RowOptions(plants=30, trellis=trellis, leafiness=leafiness), []
        for seed in range(3):
            block = [grow_row(seed, options, number) for number in (1, 2, 3)]
            seen = np.concatenate([visible_counts(row) for row in block])
            weight = np.concatenate([row.plants.weight_kg for row in block])
            berries = sum(len(row.fruit) for row in block)
            scores.append(
                (
                    weight.std() / weight.mean(),
                    seen.sum() / berries,
                    np.corrcoef(seen, weight)[0, 1] ** 2,
                )
            )
        spread, share, fit = np.round(scores, 2).T
        print(f"{trellis}, leafiness {leafiness}: yield CV {spread}, share seen {share}, r² {fit}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "rows"):
        {"speed": speed, "rows": rows}[part]()
