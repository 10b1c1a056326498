"""Berry diameters on real photos, against the outlines that SAM 2 draws from the `wgisd/val` dots.

The outlines are model-labelled. Needs `transformers`, and fetches facebook/sam2.1-hiera-tiny once.
Usage: python benchmarks/sam_outlines.py [MODEL]
"""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from cropload.core.columns import Floats, Pixels
from cropload.core.types import WELL_SEEN, Frame, FruitLabels
from cropload.evaluate.matching import match_fruit
from cropload.io.labels import read_dataset
from cropload.io.photos import read_photo
from cropload.jobs.models import load_model

CROP_PX = 256  # SAM 2 draws masks 256 px wide, so here they have the photo's own resolution
DOTS_PER_PHOTO = 40


@cache
def sam() -> tuple[Any, Any]:
    from transformers import Sam2Model, Sam2Processor

    name = "facebook/sam2.1-hiera-tiny"
    return Sam2Processor.from_pretrained(name), Sam2Model.from_pretrained(name).eval()


@torch.no_grad()
def outline_diameters(pixels: Pixels, dots: Floats) -> tuple[Floats, Floats]:
    """Some dots in the photo's densest part that SAM 2 outlines as a whole berry, and the diameters."""
    crowd = (np.abs(dots[:, None] - dots).max(2) < 0.4 * CROP_PX).sum(1)
    corner = (
        (dots[crowd.argmax()] - CROP_PX / 2).clip(0, np.array(pixels.shape[1::-1]) - CROP_PX).astype(int)
    )
    inside = dots[(np.abs(dots - corner - CROP_PX / 2) < 0.42 * CROP_PX).all(1)]
    inside = np.random.default_rng(0).permutation(inside)[:DOTS_PER_PHOTO]
    processor, model = sam()
    crop = pixels[corner[1] : corner[1] + CROP_PX, corner[0] : corner[0] + CROP_PX].copy()
    points = [[[point] for point in (inside - corner).tolist()]]
    answer = model(**processor(images=crop, input_points=points, return_tensors="pt"))
    diameters = np.full(len(inside), np.nan)
    for index, (masks, trust) in enumerate(zip(answer.pred_masks[0], answer.iou_scores[0], strict=True)):
        for choice in trust.argsort(descending=True):
            mask = (masks[choice] > 0).numpy()
            spread = np.linalg.eigvalsh(np.cov(np.nonzero(mask))) if mask.sum() > 50 else np.zeros(2)
            width, length = 4 * np.sqrt(spread.clip(0))
            # A whole berry is round, fills the ellipse of its moments, and is not the bunch.
            if width > 0.8 * length and mask.sum() > 0.985 * np.pi / 4 * width * length and length < 70:
                diameters[index] = 2 * np.sqrt(mask.sum() / np.pi)
                break
    return inside[diameters > 0], diameters[diameters > 0]


def main() -> None:
    model = load_model(*sys.argv[1:2])
    rows = []
    for photo in read_dataset(Path(os.environ["CROPLOAD_DATA"], "wgisd/val")):
        frame = read_photo(photo.path)
        dots, outlined = outline_diameters(frame.pixels, photo.labels.fruit.xy)
        columns = np.full((len(dots), 3), np.nan)
        columns[:, 0] = outlined
        for zoom in (1, 2):
            enlarged = cv2.resize(frame.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            found = model(Frame(np.asarray(enlarged, np.uint8)))
            found = found[found.visible_share >= WELL_SEEN]
            detection, label = match_fruit(found, FruitLabels(dots * zoom), enlarged.shape[1]).T
            columns[label, zoom] = found.diameter_px[detection] / zoom
        rows.append(columns[np.isfinite(columns).all(1)])
    outlined, ours, enlarged_ours = np.concatenate(rows).T
    print(f"{len(ours)} well-seen berries")
    print(f"median diameter against SAM 2: {np.median(ours) / np.median(outlined) - 1:+.1%}")
    print(f"mean difference per berry: {np.abs(ours / outlined - 1).mean():.1%}")
    print(f"median diameter, photo enlarged 2x: {np.median(enlarged_ours) / np.median(ours) - 1:+.1%}")


if __name__ == "__main__":
    main()
