"""What is known of each photo of a date bunch, and reading the bunch in it."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.errors import InputError
from cropload.core.medjool import group_variables
from cropload.core.types import Frame
from cropload.dates.reading import Reading, keep_masked
from cropload.geometry.marker import find_marker
from cropload.geometry.scale import Scale
from cropload.io.photo_tags import tags_from_table
from cropload.io.photos import PhotoFile, find_photos, read_label_image, read_photo
from cropload.jobs.thin_model import DateModel

if TYPE_CHECKING:
    from cropload.io.tables import TableSource

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_SHARP_MM_PER_PX, _COARSEST_MM_PER_PX = 4.5, 8.0
_NARROWEST_M, _WIDEST_M = 0.2, 15.0
_SCALE_COLUMNS = ("mm_per_px", "marker_mm")


@dataclass(frozen=True, eq=False)
class Subject:
    """One photo, with its group, one source of scale, a mask and its measured cut, as far as known."""

    photo: PhotoFile | Frame
    whorl: str | None = None
    period: str | None = None
    mm_per_px: float | None = None
    marker_mm: float | None = None
    mask: Path | Bools | None = None
    cut_cm: float | None = None

    def check(self) -> None:
        """Refuse options that no photo could be read with."""
        if not (self.whorl and self.period):
            raise InputError("Give --whorl and --period, or those columns in a table of photos.")
        group_variables(self.whorl, self.period)
        if not Scale(self.mm_per_px, marker_mm=self.marker_mm).given:
            raise InputError("A cut needs a scale: give --mm-per-px or --marker-mm.")


def gather_subjects(
    inputs: Paths, masks: str | Path | None, table: "TableSource | None", **common: Any
) -> list[Subject]:
    """The photos, each with the `common` values unless its row in `table` has others."""
    photos = find_photos([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    of_photo = _pair_masks(photos, Path(masks)) if masks else {}
    mask_files = set(of_photo.values())
    subjects = [
        Subject(photo, mask=of_photo.get(photo), **common)
        for photo in photos
        if photo.path not in mask_files
    ]
    if table is None:
        Subject(photos[0], **common).check()
        return subjects
    from cropload.io.tables import read_table

    tags = tags_from_table([photo.path.as_posix() for photo in photos], table)
    cells = read_table(table, [tags.columns[0]])
    numbers = {
        column: dict(zip(cells.text(column), cells.numbers(column).tolist(), strict=True))
        for column in (*_SCALE_COLUMNS, "cut_cm")
    }

    def described(subject: Subject) -> Subject:
        assert isinstance(subject.photo, PhotoFile)
        row = tags.of_photo.get(subject.photo.path.as_posix(), {})
        own: dict[str, Any] = {name: numbers[name][row[name]] for name in numbers if name in row}
        own = {name: value for name, value in own.items() if not math.isnan(value)}
        if own.keys() & set(_SCALE_COLUMNS):
            own = dict.fromkeys(_SCALE_COLUMNS) | own
        own |= {name: row[name].lower() for name in ("whorl", "period") if row.get(name)}
        return replace(subject, **own)

    return [described(subject) for subject in subjects]


def _pair_masks(photos: list[PhotoFile], masks: Path) -> dict[PhotoFile, Path]:
    """A file is the mask of the only photo. In a folder, a mask has its photo's name."""
    if masks.is_file():
        others = [photo for photo in photos if photo.path.resolve() != masks.resolve()]
        if len(others) != 1:
            raise InputError("One mask serves one photo. For several, give a folder of masks.")
        return {others[0]: masks.absolute()}
    by_stem = defaultdict(list)
    for mask in find_photos([masks]):
        by_stem[mask.path.stem.casefold().removesuffix("_mask").removesuffix("-mask")].append(mask)
    paired = {}
    for photo in photos:
        fitting = [mask for mask in by_stem[photo.path.stem.casefold()] if mask.path != photo.path]
        if len(fitting) > 1:
            fitting = [mask for mask in fitting if Path(mask.name).parent == Path(photo.name).parent]
        # Where a.jpg and a.png share a folder, the second is the mask.
        if len(fitting) == 1 and (
            photo.path.suffix.lower() != ".png" or fitting[0].path.suffix.lower() == ".png"
        ):
            paired[photo] = fitting[0].path
    if not paired:
        raise InputError(
            f"No mask in {masks} has the name of a photo, such as {photos[0].path.stem}.png."
        )
    return paired


def read_subject(model: DateModel, subject: Subject) -> tuple[Pixels, Reading, list[str]]:
    """The photo, its bunch, and any doubts about it.

    Raises:
        InputError: if the photo cannot be read, has no scale or shows no bunch.
    """
    subject.check()
    pixels = (subject.photo if isinstance(subject.photo, Frame) else read_photo(*subject.photo)).pixels
    mm_per_px = subject.mm_per_px or _marker_scale(pixels, subject.marker_mm or 0)
    span_m = max(pixels.shape[:2]) * mm_per_px / 1000
    if mm_per_px > _COARSEST_MM_PER_PX:
        raise InputError(
            f"At {mm_per_px:.3g} mm a pixel, fruitlets cannot be seen. Check the scale, or go closer."
        )
    if not _NARROWEST_M <= span_m <= _WIDEST_M:
        raise InputError(
            f"At {mm_per_px:.3g} mm a pixel, the photo spans {span_m:.3g} m. Check the scale."
        )
    shown = (
        pixels if subject.mask is None else keep_masked(pixels, _mask(subject.mask, pixels), mm_per_px)
    )
    found = model(shown, mm_per_px)
    if not found:
        raise InputError(
            "No date bunch was found. The photo must show it from the side, with the place where its "
            "spikelets leave the stalk, and the scale must be right."
        )
    doubts = {
        "There are several bunches, and the one marked was measured: a mask chooses another.": len(found)
        > 1,
        "The photo is coarse: go closer.": mm_per_px > _SHARP_MM_PER_PX,
    }
    return pixels, found[0], [doubt for doubt, holds in doubts.items() if holds]


def _marker_scale(pixels: Pixels, marker_mm: float) -> float:
    corners = find_marker(pixels)
    if corners is None:
        raise InputError("No marker was found. It must be whole, flat, and at least 40 pixels across.")
    sides: Floats = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) @ corners / 2
    # However the marker is turned, one direction in it is not foreshortened.
    return float(marker_mm / np.linalg.norm(sides, 2))


def _mask(given: Path | Bools, pixels: Pixels) -> Bools:
    mask = (read_label_image(given) if isinstance(given, Path) else np.asarray(given)) != 0
    if mask.ndim != 2 or not mask.any():
        raise InputError("The mask must be a picture that is black except on the bunch.")
    if not math.isclose(mask.shape[1] / len(mask), pixels.shape[1] / len(pixels), rel_tol=0.02):
        raise InputError("The mask does not have the shape of the upright photo.")
    return np.asarray(mask)
