"""`cropload thin`: where to cut each photographed date bunch."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cropload.core.columns import Bools, Pixels
from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.core.medjool import checked_overrides, group_variables
from cropload.core.types import Frame
from cropload.dates.advice import COLUMNS, DECIMALS, RESULTS, Advice
from cropload.dates.cuts import check_confidence, cut_from_reading
from cropload.io.csv_writer import csv_writer
from cropload.io.output import PictureNames, output_folder
from cropload.io.photos import PhotoFile, photo_size, write_image
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.jobs.thin_model import SHIPPED_MODEL, DateModel, load_date_model
from cropload.jobs.thin_photos import Paths, Subject, gather_subjects, read_subject
from cropload.report.cut_picture import draw_cut

if TYPE_CHECKING:
    from cropload.io.tables import TableSource


@dataclass(frozen=True)
class Thinning:
    """Each photo's advice, without its overlay, and what the model's lengths were checked against."""

    advice: list[Advice]
    validation: str


def advise_cut(
    photo: str | os.PathLike[str] | Pixels,
    whorl: str,
    period: str,
    *,
    mm_per_px: float | None = None,
    marker_mm: float | None = None,
    mask: str | Path | Bools | None = None,
    policy: Policy | None = None,
    overrides: Mapping[str, Any] | None = None,
    confidence: float = 0.9,
    model: str | Path = SHIPPED_MODEL,
) -> Advice:
    """Where to cut the bunch in one file or RGB array. A bad photo, or one with no bunch, is `failed`.

    Args:
        mm_per_px: the scale at the stalk.
        marker_mm: instead, the side of a marker that is held as far away as the stalk.
        mask: a picture or array that is 0 except on the bunch.
        overrides: variables of the bunch model that differ from Table A1.
    """
    source = Frame(photo) if isinstance(photo, np.ndarray) else PhotoFile(Path(photo), Path(photo).name)
    subject = Subject(
        source, whorl, period, mm_per_px, marker_mm, Path(mask) if isinstance(mask, str) else mask
    )
    subject.check()
    return _Adviser(load_date_model(model), policy or Policy(), overrides or {}, confidence, True)(
        subject
    )


def thin_photos(
    inputs: Paths,
    out: str | Path | None = None,
    *,
    whorl: str | None = None,
    period: str | None = None,
    mm_per_px: float | None = None,
    marker_mm: float | None = None,
    masks: str | Path | None = None,
    photo_table: "TableSource | None" = None,
    policy: Policy | None = None,
    overrides: Mapping[str, Any] | None = None,
    confidence: float = 0.9,
    model: str | Path = SHIPPED_MODEL,
    overlays: bool = True,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Thinning:
    """As `advise_cut`, for files and folders. With `out`, also write `cuts.csv` and overlays.

    Args:
        masks: one photo's mask, or a folder of masks named like their photos.
        photo_table: a table of `image` and any of `whorl`, `period`, `mm_per_px` and `marker_mm`.
    """
    common = {"whorl": whorl, "period": period, "mm_per_px": mm_per_px, "marker_mm": marker_mm}
    subjects, loaded = gather_subjects(inputs, masks, photo_table, **common), load_date_model(model)
    adviser = _Adviser(
        loaded, policy or Policy(), overrides or {}, confidence, overlays and out is not None
    )
    read = [s.photo.path for s in subjects if isinstance(s.photo, PhotoFile)]
    read += [Path(given) for given in (masks, photo_table) if isinstance(given, str | Path)]
    names, found = PictureNames(), []
    with (
        output_folder(Path(out), "thin", RESULTS, read) if out else nullcontext() as draft,
        closing(map_in_order(adviser, subjects, workers)) as results,
    ):
        for subject, advice in zip(subjects, results, strict=True):
            if masks and subject.mask is None and advice.cut:
                advice = replace(advice, note=f"{advice.note} It has no mask.".strip())
            if draft and advice.overlay is not None:
                write_image(draft / "overlays" / names.take(advice.name), advice.overlay)
            found.append(replace(advice, overlay=None))
            if progress:
                progress(len(found), len(subjects))
        if draft:
            source = {
                "model": f"{loaded.card.name} ({loaded.card.licence})",
                "validation": loaded.validation,
            }
            with csv_writer(draft / "cuts.csv", ("image", *COLUMNS, "note", *source), DECIMALS) as table:
                for advice in found:
                    table.write({"image": advice.name} | advice.row() | source)
    return Thinning(found, loaded.validation)


@dataclass(frozen=True)
class _Adviser:
    model: DateModel
    policy: Policy
    overrides: Mapping[str, Any]
    confidence: float
    draws: bool
    budget: PixelBudget = field(default_factory=PixelBudget)

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        checked_overrides(self.overrides)

    def __call__(self, subject: Subject) -> Advice:
        try:
            size = photo_size(subject.photo.path) if isinstance(subject.photo, PhotoFile) else (0, 0)
            with self.budget.holding(math.prod(size)):
                return self._advise(subject)
        except InputError as error:
            return Advice(subject.photo.name, None, str(error))

    def _advise(self, subject: Subject) -> Advice:
        pixels, reading, doubts = read_subject(self.model, subject)
        variables = group_variables(subject.whorl or "", subject.period or "", self.overrides)
        cut = cut_from_reading(reading, self.model.readout, self.policy, variables, self.confidence)
        end = reading.axis.place(0, cut.cut_cm or cut.bare_cm)
        if (end < 0).any() or (end > pixels.shape[1::-1]).any():
            raise InputError("The cut would lie outside the photo. Take in more of the bunch.")
        advice = Advice.of(subject.photo.name, cut, doubts)
        if not self.draws:
            return advice
        return replace(
            advice, overlay=draw_cut(pixels, reading.axis, cut, advice.headline, self.model.validation)
        )
