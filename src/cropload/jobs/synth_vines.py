"""`cropload synth vines`: a folder of rendered photos with their labels."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import Labels
from cropload.io.csv_writer import csv_writer
from cropload.io.labels import coco_writer, write_yolo
from cropload.io.output import output_folder
from cropload.io.photos import find_photos, read_photo, write_image
from cropload.jobs.parallel import PixelBudget, map_in_order, usable_cores
from cropload.synth.options import VineOptions, check_seed
from cropload.synth.render import Rendering
from cropload.synth.vines import render_vines

MOST_PHOTOS = 1_000_000
PICTURE_RESULTS = ("images", "instances", "depth", "annotations.json")
_LARGEST_LEVEL = np.iinfo(np.uint16).max
_PIXELS_AT_ONCE = 16_000_000
_PHOTO_COLUMNS = ("image", "seed", "count", "bunches", "mm_per_px", "focal_px", "distance_m")
OUTLINE_COLUMNS = (
    "x_px",
    "y_px",
    "centre_x_px",
    "centre_y_px",
    "length_px",
    "width_px",
    "angle_deg",
    "visible_share",
)
_FRUIT_COLUMNS = (
    "image",
    "instance",
    "bunch",
    *OUTLINE_COLUMNS,
    "diameter_mm",
    "length_mm",
    "width_mm",
    "depth_m",
)


@dataclass(frozen=True)
class SynthResult:
    """Where rendered data was written, and how many pictures and fruit it holds."""

    out: Path
    pictures: int
    fruit: int


def synth_vines(
    out: str | Path,
    count: int = 20,
    seed: int = 0,
    options: VineOptions | None = None,
    *,
    backgrounds: str | Path | None = None,
    yolo: bool = False,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SynthResult:
    """Render `count` labelled photos into `out`. Sets with different seeds share no scene.

    Args:
        backgrounds: a folder of photos without fruit, to put behind the vines.
        yolo: write YOLO boxes as well as COCO labels.
        progress: told the number of photos done, and `count`.
    """
    check_seed(seed)
    if not 1 <= count <= MOST_PHOTOS:
        raise InputError(f"count must be from 1 to {MOST_PHOTOS:,}, not {count}.")
    options, budget, fruit = options or VineOptions(), PixelBudget(_PIXELS_AT_ONCE), 0
    behind = [photo.path for photo in find_photos([backgrounds])] if backgrounds else []
    results = (*PICTURE_RESULTS, "truth.csv", "fruit.csv", "labels", "bunches")
    with (
        output_folder(Path(out), "synth vines", results, behind) as draft,
        coco_writer(draft / "annotations.json") as add_coco,
        csv_writer(
            draft / "truth.csv", _PHOTO_COLUMNS, {"mm_per_px": 6, "focal_px": 2, "distance_m": 4}
        ) as photos,
        csv_writer(draft / "fruit.csv", _FRUIT_COLUMNS, dict.fromkeys(_FRUIT_COLUMNS[3:], 3)) as berries,
    ):

        def draw(number: int) -> tuple[Labels, dict[str, Any], dict[str, Any]]:
            """Write one photo. Only its truth is handed on, which takes little memory."""
            name, scene = f"vines-{seed}-{number:06d}.jpg", seed * MOST_PHOTOS + number
            with budget.holding(options.width * options.height):
                background = read_photo(behind[scene % len(behind)]).pixels if behind else None
                photo = render_vines(scene, options, background)
                write_pictures(draft, name, photo)
            return photo.labels, _photo_columns(name, scene, photo), _fruit_columns(name, photo)

        with closing(map_in_order(draw, range(count), workers or usable_cores())) as drawn:
            for done, (labels, summary, columns) in enumerate(drawn, 1):
                add_coco(f"images/{summary['image']}", (options.width, options.height), labels)
                if yolo:
                    write_yolo(draft, summary["image"], (options.width, options.height), labels)
                photos.write(summary)
                berries.write(columns)
                fruit += len(labels.fruit)
                if progress:
                    progress(done, count)
    return SynthResult(Path(out), count, fruit)


def write_pictures(folder: Path, name: str, photo: Rendering) -> None:
    """Write a photo, with its instance numbers and its depth in millimetres as 16-bit PNGs."""
    if len(photo.labels.fruit) > _LARGEST_LEVEL:
        raise InputError(
            f"{name} shows over {_LARGEST_LEVEL:,} fruit. Choose a smaller picture or larger fruit."
        )
    depth_mm = np.nan_to_num(1000 * photo.depth_m + 0.5).clip(0, _LARGEST_LEVEL)
    write_image(folder / "images" / name, photo.pixels, quality=95)
    for kind, levels in (("instances", photo.instances), ("depth", depth_mm)):
        write_image((folder / kind / name).with_suffix(".png"), levels.astype(np.uint16))


def outline_columns(photo: Rendering) -> dict[str, Any]:
    """Where each fruit shows, its whole outline, and how much of that is seen."""
    fruit = photo.labels.fruit
    values = (*fruit.xy.T, *fruit.ellipse.T[:4], np.degrees(fruit.ellipse[:, 4]), fruit.visible_share)
    return dict(zip(OUTLINE_COLUMNS, values, strict=True))


def _photo_columns(name: str, seed: int, photo: Rendering) -> dict[str, Any]:
    counts = (len(photo.labels.fruit), len(photo.labels.bunch_boxes))
    values = (name, seed, *counts, photo.mm_per_px, photo.camera.focal_px, photo.focus_m)
    return dict(zip(_PHOTO_COLUMNS, values, strict=True))


def _fruit_columns(name: str, photo: Rendering) -> dict[str, Any]:
    return {
        "image": name,
        "instance": np.arange(1, len(photo.size_mm) + 1),
        "bunch": photo.labels.fruit.bunch,
        **outline_columns(photo),
        "diameter_mm": photo.diameter_mm,
        "length_mm": photo.size_mm[:, 0],
        "width_mm": photo.size_mm[:, 1],
        "depth_m": photo.camera.to_view(photo.centre_m)[:, 2],
    }
