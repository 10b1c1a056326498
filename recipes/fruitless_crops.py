"""Cut fruitless squares from labelled orchard photos, for backgrounds and negatives.

Usage: python recipes/fruitless_crops.py OUT DATA...
"""

import sys
from pathlib import Path

import numpy as np

from cropload.core.shapes import box_iou
from cropload.io.labels import read_dataset
from cropload.io.photos import read_photo, write_image

TRIES_PER_MEGAPIXEL = 300


def main(out: Path, folders: list[str]) -> None:
    rng = np.random.default_rng(0)
    for photo in (photo for folder in folders for photo in read_dataset(folder)):
        pixels = read_photo(photo.path).pixels
        extent = np.array(pixels.shape[1::-1])
        taken = photo.labels.fruit.box
        sides = rng.uniform(256, min(640, extent.min()), int(TRIES_PER_MEGAPIXEL * extent.prod() / 1e6))
        for side in np.sort(sides)[::-1].astype(int):
            left, top = rng.integers(extent - side + 1)
            square = np.array([[left, top, left + side, top + side]], float)
            crop = pixels[top : top + side, left : left + side]
            # Rotated photos have black corners.
            if not box_iou(square, taken).any() and (crop.max(2) < 8).mean() < 0.03:
                write_image(out / f"{photo.path.stem}-{left}-{top}.jpg", crop, 95)
                taken = np.vstack([taken, square + side * np.array([0.2, 0.2, -0.2, -0.2])])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
