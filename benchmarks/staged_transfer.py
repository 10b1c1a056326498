"""The staged-transfer paper's table on pomegranates.

WORK keeps the drawn tables, SAM 2's masks and every stage, so a second run only scores.
Usage: CROPLOAD_DATA=... python benchmarks/staged_transfer.py WORK [MODEL...]
Each MODEL, a name or a folder, gets a row below the paper's.
"""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from sam_masks import write_masks

from cropload import Card, InputError, evaluate_model, read_dataset, read_photo
from cropload.evaluate.pixels import pool_pixels, tally_pixels
from cropload.io.photos import PhotoFile, find_photos, write_image
from cropload.jobs.adapt.paper import Stages, deeplab_card, paper_recipe
from cropload.jobs.adapt.photos import AdaptPhotos
from cropload.jobs.adapt.settings import AdaptSettings
from cropload.synth.tabletop import GROUNDS, draw_table
from cropload.train.picked import label_picked
from cropload.train.staged import CROPS_A_SIDE, Masked, PhotoSet

DATA = Path(os.environ["CROPLOAD_DATA"])
SETTINGS = AdaptSettings("pomegranate", minutes=4)
CARD = Card(
    "pomegranate",
    "CC BY 4.0",
    True,
    [],
    "benchmarks/staged_transfer.py",
    "outline",
    False,
    "pomegranate",
)
TABLES = 40


def draw_tables(crop: str, folder: Path, sunlit: bool) -> list[PhotoFile]:
    """Set the crop's picked fruit on tables, and say how well colour alone labels them."""
    if not folder.exists():
        tiles = [read_photo(file.path).pixels for file in find_photos([DATA / "plain-fruit" / crop])]
        cutouts = [(tile, tile.min(2) < 225) for tile in tiles]
        rng, tallies, counted = np.random.default_rng(10 + sunlit), [], 0
        for number in range(TABLES):
            pixels, truth = draw_table(cutouts, GROUNDS[number % len(GROUNDS)], rng, sunlit=sunlit)
            try:
                numbers = label_picked(pixels)
            except InputError:
                continue
            write_image(folder / f"{number}.png", pixels)
            tallies.append(tally_pixels(numbers > 0, truth > 0))
            counted += numbers.max() == truth.max()
        print(
            f"{crop}, {folder.name}: {len(tallies)} of {TABLES} labelled, {counted} counted right, "
            f"IoU {pool_pixels(tallies).fruit_iou:.3f}"
        )
    return find_photos([folder])


def train_all(work: Path) -> dict[str, Path]:
    """The folder of each of the paper's networks. Both last stages start from the same CE."""
    train, steps = DATA / "pomegranate/train", Counter[str]()
    if not (work / "negatives").exists():
        script = Path(__file__).parents[1] / "recipes/fruitless_crops.py"
        subprocess.run([sys.executable, script, work / "negatives", train], check=True)
    for sunlit, name in enumerate(("picked", "sunlit")):
        draw_tables("apple", work / f"apples-{name}", bool(sunlit))
    photos = AdaptPhotos(
        draw_tables("pomegranate", work / "picked", False),
        draw_tables("pomegranate", work / "sunlit", True),
        find_photos([work / "negatives"]),
        find_photos([train / "images"]),
    )

    def count_step(doing: str, spent_s: float) -> None:
        steps[doing] += "training" in doing

    tables = [read_photo(file.path).pixels for file in photos.picked]
    picked = [(pixels, label_picked(pixels)) for pixels in tables]
    for settings in (replace(SETTINGS, recipe="tna"), replace(SETTINGS, recipe="fia")):
        paper_recipe(photos, picked, work, work, CARD, settings, count_step)
    masked = [
        Masked(pixels := read_photo(photo.path).pixels, photo.read_mask(pixels.shape[1::-1]))
        for photo in read_dataset(write_masks(train, work / "masks/train"))
    ]
    Stages(work, deeplab_card(CARD), SETTINGS, count_step, []).train(
        "supervised", 1, [PhotoSet(masked, 1)]
    )
    for doing, count in (+steps).items():
        print(f"{doing}: {count} steps, {count * CROPS_A_SIDE**2} crops")
    return {
        "CE": work / "2-ce",
        "TNA": work / "3-tna",
        "FIA": work / "3-fia",
        "Supervised": work / "supervised",
    }


def score_row(name: str, model: str | Path, work: Path) -> str:
    """Pixels against SAM 2's masks, and single fruit against the published boxes."""
    val = DATA / "pomegranate/val"
    pixels = evaluate_model(write_masks(val, work / "masks/val"), model=model).pixels
    assert pixels
    shares = [pixels.fruit_iou, pixels.precision, pixels.recall, pixels.f1]
    shares += [pixels.global_accuracy, pixels.mean_accuracy, pixels.mean_iou, pixels.weighted_iou]
    cells = [
        name,
        *(f"{100 * share:.1f}" for share in shares),
        f"{evaluate_model(val, model=model).scores.f1:.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(work: Path, others: list[str]) -> None:
    models: dict[str, str | Path] = {**train_all(work), **{f"`{model}`": model for model in others}}
    print(
        "| Network | Fruit IoU | Precision | Recall | F1 | Global accuracy | Mean accuracy | Mean IoU "
        f"| Weighted IoU | F1 of single fruit |\n{10 * '|---'}|"
    )
    for name, model in models.items():
        print(score_row(name, model, work), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
