"""A grape model's accuracy on real photos at several sizes, on bare canopy, and on rendered scenes.

Usage: CROPLOAD_DATA=... python benchmarks/accuracy.py [MODEL] [test|val]
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cropload import (
    Frame,
    VineOptions,
    evaluate_model,
    load_model,
    read_dataset,
    read_photo,
    render_vines,
)
from cropload.core.columns import Pixels
from cropload.core.shapes import box_iou
from cropload.core.types import Detector, Labels
from cropload.evaluate.scores import pool_scores, score_photo

CANOPY_PX, CLEARANCE_PX = 384, 40
UNSEEN_SEEDS = range(900_000_000, 900_000_060)


def resized(pixels: Pixels, zoom: float) -> Frame:
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return Frame(np.asarray(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method), np.uint8))


def bare_canopy(pixels: Pixels, labels: Labels) -> Iterator[Frame]:
    """The squares of a grid that are clear of every labelled berry and bunch."""
    fruit = np.vstack([labels.bunch_boxes, np.tile(labels.fruit.xy, 2)]) + CLEARANCE_PX * np.array(
        [-1, -1, 1, 1]
    )
    for top in range(0, pixels.shape[0] - CANOPY_PX + 1, CANOPY_PX):
        for left in range(0, pixels.shape[1] - CANOPY_PX + 1, CANOPY_PX):
            if not box_iou(
                np.array([[left, top, left + CANOPY_PX, top + CANOPY_PX]], float), fruit
            ).any():
                yield Frame(pixels[top : top + CANOPY_PX, left : left + CANOPY_PX])


def on_real_photos(model: Detector, data: Path, split: str) -> None:
    for name, bunches in ((f"wgisd/{split}", data / "wgisd/bunches"), ("table-grapes/val", None)):
        s = evaluate_model(data / name, model=model, bunches=bunches).scores
        print(
            f"{name}: precision {s.precision:.3f}, recall {s.recall:.3f}, F1 {s.f1:.3f}, "
            f"MAE {s.mae:.1f}, count {s.count_bias:+.1%}, bunch F1 {s.bunch_f1:.3f}"
        )
    totals, false = dict.fromkeys((1, 2, 3, 0.5), 0), []
    for photo in read_dataset(data / "wgisd" / split, data / "wgisd/bunches"):
        pixels = read_photo(photo.path).pixels
        for zoom in totals:
            totals[zoom] += len(model(resized(pixels, zoom)))
        false += [len(model(square)) for square in bare_canopy(pixels, photo.labels)]
    print(
        "total count, resized:", ", ".join(f"{z}x {n / totals[1] - 1:+.1%}" for z, n in totals.items())
    )
    print(f"bare canopy: {1e6 * np.mean(false) / CANOPY_PX**2:.2f} false berries per MP")


def on_renders(model: Detector) -> None:
    photos, totals = [], dict.fromkeys(("green", "black", "red"), 0)
    for seed in UNSEEN_SEEDS:
        scene = render_vines(seed, VineOptions())
        photos.append(
            score_photo(
                model(Frame(scene.pixels)), scene.labels, (scene.camera.width, scene.camera.height)
            )
        )
        for colour in totals:
            options = replace(VineOptions(stage="full"), colour=colour)  # type: ignore[arg-type]
            totals[colour] += len(model(Frame(render_vines(seed, options).pixels)))
    s = pool_scores(photos)
    print(
        f"unseen renders: F1 {s.f1:.3f}; diameter of {s.diameters_compared} well-seen berries: "
        f"error {s.diameter_error:.1%}, bias {s.diameter_bias:+.1%}"
    )
    print(
        "count by colour:", ", ".join(f"{c} {n / totals['green'] - 1:+.1%}" for c, n in totals.items())
    )


def main(name: str = "grape", split: str = "test") -> None:
    model = load_model(name)
    on_real_photos(model, Path(os.environ["CROPLOAD_DATA"]), split)
    on_renders(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
