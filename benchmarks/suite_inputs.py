"""The suite's inputs: real photos that no model or threshold was chosen on, and fresh renders.

Each function fills `folder` with an input of that `size`. `scratch` keeps what several sizes share.
"""

import os
import shutil
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import ExifTags, Image
from row_speed import looped
from row_wall import HEIGHT, SHAKE_PX, WALKING_PX_S, WIDTH, Pan, Wall
from suite_features import THIN_MM_PER_PX

import cropload
from cropload.jobs.demo import render_block
from cropload.synth.date_options import DateOptions

REAL = sorted(Path(os.environ["CROPLOAD_DATA"], "wgisd/test").glob("*.jpg"))
SEED = 7919
CLIP_S, NOISE = 3, 6
PLANTS_A_ROW = 60


def photos(size: int, folder: Path, scratch: Path, originals: Sequence[Path] = REAL) -> None:
    """A number after its end makes each copy another file, so that no cache can know it."""
    for number, original in zip(range(size), cycle(originals)):
        (folder / f"{number}{original.suffix}").write_bytes(original.read_bytes() + str(number).encode())


def labelled_photos(size: int, folder: Path, scratch: Path) -> None:
    photos(size, folder, scratch)
    for number, original in zip(range(size), cycle(REAL)):
        shutil.copyfile(original.with_name(f"{original.stem}-berries.txt"), folder / f"{number}.txt")


def large_photos(size: int, folder: Path, scratch: Path) -> None:
    """Stored sideways: one with large berries, and one tiled full of small ones."""
    photo, sideways = Image.open(REAL[0]), Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    tiled = Image.fromarray(np.tile(np.asarray(photo), (6, 4, 1))[:6000, :8000])
    originals = [scratch / "enlarged.jpg", scratch / "tiled.jpg"]
    for image, path in zip((photo.resize((8000, 6000)), tiled), originals, strict=True):
        image.save(path, exif=sideways)
    photos(size, folder, scratch, originals)


def date_photos(size: int, folder: Path, scratch: Path) -> None:
    if not (rendered := scratch / "dates").exists():
        options = DateOptions(width=1280, height=960, mm_per_px=THIN_MM_PER_PX)
        cropload.synth_dates(rendered, 8, SEED, options, reviews=0, models=0)
    photos(size, folder, scratch, sorted((rendered / "images").iterdir()))


def clip(size: int, folder: Path, scratch: Path) -> None:
    """A walk at 1 m/s along real photos, with sensor noise, played over and over."""
    if not (once := scratch / "walk.mp4").exists():
        height = HEIGHT + 2 * SHAKE_PX
        pictures = [cropload.read_photo(path).pixels for path in REAL[::12]]
        strip = np.hstack(
            [cv2.resize(one, (one.shape[1] * height // len(one), height)) for one in pictures]
        )
        wall = Wall(strip[:, : round(WIDTH + CLIP_S * WALKING_PX_S)].astype(np.uint8), np.empty((0, 2)))
        Pan().film(wall, once, NOISE)
    shutil.move(looped(once, size // CLIP_S), folder / "row.mp4")


def block(size: int, folder: Path, scratch: Path) -> None:
    """Every row gets a copy of one rendered clip of 12 vines."""
    if not (one := scratch / "one-row").exists():
        vines = cropload.RowOptions(plants=12, plant_spacing_m=1.0, plants_per_post=4)
        render_block(one, SEED, 1, vines, [cropload.FilmOptions(fps=4, distance_m=0.9)])
    layout, _, first_pass = (one / "survey.toml").read_text().partition("[[pass]]")
    [film], settings = (one / "clips").iterdir(), layout.replace("rows = 1\n", f"rows = {size}\n")
    (folder / "clips").mkdir()
    for row in range(1, size + 1):
        # An empty box after its end makes each copy another file.
        padding = (8 + row).to_bytes(4) + b"free" + bytes(row)
        (folder / "clips" / f"{row}.mp4").write_bytes(film.read_bytes() + padding)
        settings += "[[pass]]" + first_pass.replace("row = 1", f"row = {row}").replace(
            film.stem, str(row)
        )
    (folder / "survey.toml").write_text(settings)


def plant_tables(size: int, folder: Path, scratch: Path) -> None:
    rng = np.random.default_rng(SEED)
    row, plant = np.divmod(np.arange(size), PLANTS_A_ROW)
    weight_kg = rng.lognormal(1.2, 0.35, size)
    count = (300 * weight_kg * rng.lognormal(0, 0.2, size)).round()
    table = pd.DataFrame({"block": "north", "row": row + 1, "plant": plant + 1})
    table.assign(count=count).to_csv(folder / "plants.csv", index=False)
    table.assign(weight_kg=weight_kg).sample(20, random_state=SEED).to_csv(
        folder / "samples.csv", index=False
    )
