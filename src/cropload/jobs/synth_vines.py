"""`cropload synth vines`: a folder of rendered photos with their labels."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import FruitLabels, Labels
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import csv_writer
from cropload.io.kept import Kept, Key, Piece, file_stamp, fingerprint
from cropload.io.labels import coco_writer, write_yolo
from cropload.io.output import output_folder, owning
from cropload.io.photos import encode_jpeg, encode_levels, find_photos, read_photo
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.synth.options import VineOptions, check_seed
from cropload.synth.render import Rendering
from cropload.synth.vines import render_vines

MOST_PHOTOS = 1_000_000
_PICTURES = ("images", "instances", "depth")
PICTURE_RESULTS = (*_PICTURES, "annotations.json")
_PIXELS_AT_ONCE = 16_000_000
_PHOTO_COLUMNS = ("image", "seed", "count", "bunches", "mm_per_px", "focal_px", "distance_m")
_PHOTO_DECIMALS = {"mm_per_px": 6, "focal_px": 2, "distance_m": 4}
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
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SynthResult:
    """Render `count` labelled photos into `out`. Sets with different seeds share no scene.

    A run that was cut short goes on where it stopped.

    Args:
        backgrounds: a folder of photos without fruit, to put behind the vines.
        yolo: write YOLO boxes as well as COCO labels.
        scheduler: the address of a Dask scheduler, whose workers then render.
        progress: told the number of photos done, and `count`.
    """
    check_seed(seed)
    if not 1 <= count <= MOST_PHOTOS:
        raise InputError(f"count must be from 1 to {MOST_PHOTOS:,}, not {count}.")
    behind = [photo.path for photo in find_photos([backgrounds])] if backgrounds else []
    scenes, kept, fruit = _Scenes(seed, options or VineOptions(), behind), Kept(Path(out)), 0
    size = scenes.options.width, scenes.options.height
    render = partial(map_in_order, scenes.draw, workers=workers, scheduler=scheduler, shared=behind[:1])
    results = (*PICTURE_RESULTS, "truth.csv", "fruit.csv", "labels", "bunches")
    with owning(Path(out), "synth vines"):
        with (
            output_folder(Path(out), "synth vines", results, behind) as draft,
            coco_writer(draft / "annotations.json") as add_coco,
            csv_writer(draft / "truth.csv", _PHOTO_COLUMNS, _PHOTO_DECIMALS) as photos,
            csv_writer(
                draft / "fruit.csv", _FRUIT_COLUMNS, dict.fromkeys(_FRUIT_COLUMNS[3:], 3)
            ) as berries,
            closing(kept.resume(render, range(count), scenes.key)) as drawn,
        ):
            for number, piece in drawn:
                name, tables = piece.facts["image"], piece.tables
                for kind, path in _picture_paths(name).items():
                    piece.place(kind, draft / path)
                labels = Labels(FruitLabels(**tables["labels"]), tables["bunches"]["boxes"])
                add_coco(f"images/{name}", size, labels)
                if yolo:
                    write_yolo(draft, name, size, labels)
                photos.write(piece.facts)
                berries.write({"image": name, **tables["fruit"]})
                fruit += len(labels.fruit)
                if progress:
                    progress(number + 1, count)
        kept.drop_all()
    return SynthResult(Path(out), count, fruit)


@dataclass(frozen=True)
class _Scenes:
    """The photos of one set, by number."""

    seed: int
    options: VineOptions
    backgrounds: list[Path]
    budget: PixelBudget = field(default_factory=lambda: PixelBudget(_PIXELS_AT_ONCE))

    def draw(self, number: int) -> Piece:
        scene, behind = self._scene(number)
        with self.budget.holding(self.options.width * self.options.height):
            photo = render_vines(scene, self.options, read_photo(behind).pixels if behind else None)
            labels, name = photo.labels, f"vines-{self.seed}-{number:06d}.jpg"
            return Piece(
                _photo_columns(name, scene, photo),
                {
                    "labels": vars(labels.fruit),
                    "bunches": {"boxes": labels.bunch_boxes},
                    "fruit": _fruit_columns(photo),
                },
                _pictures(photo),
            )

    def key(self, number: int) -> Key:
        scene, behind = self._scene(number)
        made_from = fingerprint(scene, self.options, behind, behind and file_stamp(behind))
        return Key(str(number), made_from, _PICTURES)

    def _scene(self, number: int) -> tuple[int, Path | None]:
        scene = self.seed * MOST_PHOTOS + number
        return scene, self.backgrounds[scene % len(self.backgrounds)] if self.backgrounds else None


def write_pictures(folder: Path, name: str, photo: Rendering) -> None:
    """Write a photo, with its instance numbers and its depth in millimetres as 16-bit PNGs."""
    pictures = _pictures(photo)
    for kind, path in _picture_paths(name).items():
        write_bytes(folder / path, pictures[kind])


def _pictures(photo: Rendering) -> dict[str, bytes]:
    depth_mm = np.nan_to_num(1000 * photo.depth_m + 0.5).clip(0, np.iinfo(np.uint16).max)
    contents = (
        encode_jpeg(photo.pixels, 95),
        encode_levels(photo.instances),
        encode_levels(depth_mm.astype(np.uint16)),
    )
    return dict(zip(_PICTURES, contents, strict=True))


def _picture_paths(name: str) -> dict[str, str]:
    as_png = name.removesuffix(".jpg") + ".png"
    return {kind: f"{kind}/{name if kind == 'images' else as_png}" for kind in _PICTURES}


def outline_columns(photo: Rendering) -> dict[str, Any]:
    """Where each fruit shows, its whole outline, and how much of that is seen."""
    fruit = photo.labels.fruit
    values = (*fruit.xy.T, *fruit.ellipse.T[:4], np.degrees(fruit.ellipse[:, 4]), fruit.visible_share)
    return dict(zip(OUTLINE_COLUMNS, values, strict=True))


def _photo_columns(name: str, seed: int, photo: Rendering) -> dict[str, Any]:
    counts = (len(photo.labels.fruit), len(photo.labels.bunch_boxes))
    values = (name, seed, *counts, *map(float, (photo.mm_per_px, photo.camera.focal_px, photo.focus_m)))
    return dict(zip(_PHOTO_COLUMNS, values, strict=True))


def _fruit_columns(photo: Rendering) -> dict[str, Any]:
    return {
        "instance": np.arange(1, len(photo.size_mm) + 1),
        "bunch": photo.labels.fruit.bunch,
        **outline_columns(photo),
        "diameter_mm": photo.diameter_mm,
        "length_mm": photo.size_mm[:, 0],
        "width_mm": photo.size_mm[:, 1],
        "depth_m": photo.camera.to_view(photo.centre_m)[:, 2],
    }
