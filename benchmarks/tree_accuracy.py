"""A tree crop's model on real photos: its scores, other distances, fallen fruit and other plants.

CROPLOAD_DATA=FOLDER python benchmarks/tree_accuracy.py MODEL
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from cropload import Frame, Model, evaluate_model, load_model, read_dataset, read_photo
from cropload.io.photos import find_photos
from cropload.jobs.adapt.default import cut_out
from cropload.jobs.adapt.run import labelled_tables
from cropload.synth.pasting import paste_fruit

DATA = Path(os.environ["CROPLOAD_DATA"])
FALLEN_PER_PHOTO = 10


def fallen_share(model: Model) -> float:
    """The share that is counted of picked fruit pasted on the ground of the pomegranate photos."""
    picked = find_photos([DATA / "plain-fruit" / model.card.crop])[::4]
    with tempfile.TemporaryDirectory() as pictures:
        cutouts = cut_out(labelled_tables(picked, Path(pictures), []))
    rng, counted = np.random.default_rng(0), []
    for photo in read_dataset(DATA / "pomegranate" / "val"):
        pixels, boxes = read_photo(photo.path).pixels, photo.labels.fruit.box
        height, width = pixels.shape[:2]
        ground = max(boxes[:, 3].max() + 100, 0.8 * height)
        if ground > height - 40:
            continue
        xy = rng.uniform((20, ground), (width - 20, height - 20), (FALLEN_PER_PHOTO, 2))
        diameter = np.median(boxes[:, 2] - boxes[:, 0])
        places = np.column_stack([xy, np.tile([diameter, 0.1], (len(xy), 1))])
        found = model(
            Frame(paste_fruit(pixels, cutouts, places, np.zeros((height, width), bool), rng)[0])
        )
        counted += list(KDTree(found.xy).query(xy)[0] < diameter / 2)
    return float(np.mean(counted))


def main() -> None:
    model = load_model(sys.argv[1])
    val = DATA / model.card.crop / "val"
    scores = evaluate_model(val, model=model).scores
    print(f"F1 {scores.f1:.3f} (precision {scores.precision:.3f}, recall {scores.recall:.3f})")
    print(
        f"MAE {scores.mae:.1f} of {scores.labelled / scores.photos:.0f}; total {scores.count_bias:+.1%}"
    )
    photos = [read_photo(photo.path).pixels for photo in read_dataset(val)]
    for zoom, method in ((2, cv2.INTER_CUBIC), (0.5, cv2.INTER_AREA)):
        total = sum(len(model(Frame(cv2.resize(p, None, None, zoom, zoom, method)))) for p in photos)
        print(f"at {zoom}x the size: {total / scores.found - 1:+.1%}")
    print(f"fruit pasted on the ground that is counted: {fallen_share(model):.1%}")
    vines = [len(model(read_photo(photo.path))) for photo in find_photos([DATA / "row-day"])[::8]]
    print(f"false fruit in a frame of a vineyard: {np.mean(vines):.1f}")


if __name__ == "__main__":
    main()
