"""How much of the gap from `grape-open` to `grape` five checked photos close, on real photos.

The photos' published dots stand in for a person: they decide which detections are removed, and where
fruit is added. Training is on the clock, so run this on an idle machine.

Usage: CROPLOAD_DATA=... python benchmarks/improve.py [MINUTES] [SEED]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from cropload import TrainSettings, evaluate_model, load_model, read_dataset, read_photo
from cropload.core.types import Detections, Labels
from cropload.evaluate.matching import match_fruit
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.app.sets import PhotoSet
from cropload.jobs.corrections import Correction, Marks, Origin, photo_key
from cropload.jobs.improve import improve_model

START, GOAL, PHOTOS = "grape-open", "grape", 5


def corrected(found: Detections, labels: Labels, width: int) -> Marks:
    """The detections that hit a dot, and a click on each other dot."""
    hit, dot = match_fruit(found, labels, width).T
    xy = np.delete(labels.fruit.xy, dot, axis=0)
    diameter = found.diameter_px[np.linalg.norm(xy[:, None] - found.xy, axis=2).argmin(1)]
    circles = np.column_stack([xy, diameter, diameter, 0 * diameter])
    added = Marks(xy, ellipse=circles, origin=np.full(len(xy), Origin.ADDED))
    return Marks.concatenate([Marks.of(found[hit]), added])


def main(minutes: float = 5, seed: float = 0) -> None:
    data, model = Path(os.environ["CROPLOAD_DATA"], "wgisd"), load_model(START)
    photos = read_dataset(data / "train")
    with tempfile.TemporaryDirectory() as scratch:
        app = AppFolder.open(scratch)
        folder = PhotoSet.create(app, "vineyard", START).folder
        for index in np.random.default_rng(int(seed)).permutation(len(photos))[:PHOTOS]:
            photo = photos[index]
            frame, key = read_photo(photo.path), photo_key(Path(shutil.copy(photo.path, folder)))
            fruit = corrected(model(frame), photo.labels, frame.pixels.shape[1])
            app.corrections.save(key, Correction(model.model_id, fruit, checked=True))
            print(f"Checked {photo.name}: {len(fruit)} berries")
        result = improve_model(scratch, settings=TrainSettings(minutes=minutes))
        verdict = "kept" if result.model else "not kept"
        print(
            f"Held aside: F1 {result.before.f1:.3f} to {result.after.f1:.3f}; the new model is {verdict}"
        )
        models: list[str | Path] = [START, result.model or START, GOAL]
        start, tuned, goal = (evaluate_model(data / "val", model=each).scores.f1 for each in models)
    print(f"wgisd/val F1: {START} {start:.3f}, improved {tuned:.3f}, {GOAL} {goal:.3f}")
    print(f"Share of the gap closed: {(tuned - start) / (goal - start):.0%}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
