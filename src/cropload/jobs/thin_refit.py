"""`cropload thin-refit`: fit a date model's read-out to bunches that were photographed and measured."""

import math
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cropload.core.cutting import PER_SPIKELET, Policy
from cropload.core.errors import InputError
from cropload.dates.cuts import fit_readout, levels_for
from cropload.dates.reading import Reading
from cropload.io.output import output_folder
from cropload.io.photos import PhotoFile, photo_size
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.jobs.thin_model import SHIPPED_MODEL, load_date_model, write_readout
from cropload.jobs.thin_photos import Paths, Subject, gather_subjects, read_subject
from cropload.runtime.card import CARD_FILE, FILES, write_card

if TYPE_CHECKING:
    from cropload.io.tables import TableSource

_CUTS_CM = (3, 150)


@dataclass(frozen=True)
class Refit:
    """Mean errors before, and after with each bunch left out in turn; and why photos were not used."""

    bunches: int
    before_cm: float
    after_cm: float
    unused: dict[str, str]


def refit_dates(
    inputs: Paths,
    measured: "TableSource",
    out: str | Path,
    *,
    mm_per_px: float | None = None,
    marker_mm: float | None = None,
    masks: str | Path | None = None,
    per_spikelet: float = PER_SPIKELET,
    model: str | Path = SHIPPED_MODEL,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Refit:
    """Write to `out` a model whose lengths and intervals fit the user's own bunches.

    Args:
        measured: a table of `image` and `cut_cm`, the length that leaves `per_spikelet` fruitlets on an
            outer spikelet. It may give each photo's `mm_per_px` or `marker_mm`.
    """
    Policy(per_spikelet)
    # The read-out is one for all groups.
    common = {"whorl": "top", "period": "early", "mm_per_px": mm_per_px, "marker_mm": marker_mm}
    subjects = [s for s in gather_subjects(inputs, masks, measured, **common) if s.cut_cm is not None]
    if not subjects:
        raise InputError("The table gives no photo a cut_cm.")
    start, budget = load_date_model(model), PixelBudget()

    def read(subject: Subject) -> Reading | str:
        assert isinstance(subject.photo, PhotoFile)
        if not _CUTS_CM[0] <= (subject.cut_cm or 0) <= _CUTS_CM[1]:
            return f"cut_cm must be from {_CUTS_CM[0]} to {_CUTS_CM[1]}."
        try:
            with budget.holding(math.prod(photo_size(subject.photo.path))):
                return read_subject(start, subject)[1]
        except InputError as error:
            return str(error)

    readings, cuts_cm, unused = [], [], {}
    with closing(map_in_order(read, subjects, workers)) as results:
        for done, (subject, reading) in enumerate(zip(subjects, results, strict=True), 1):
            if isinstance(reading, str):
                unused[subject.photo.name] = reading
            else:
                readings.append(reading)
                cuts_cm.append(subject.cut_cm)
            if progress:
                progress(done, len(subjects))
    try:
        readout, errors_cm = fit_readout(readings, np.array(cuts_cm), per_spikelet)
    except InputError as error:
        raise InputError(
            " ".join([str(error), *(f"{n}: {why}" for n, why in list(unused.items())[:1])])
        ) from None
    before = levels_for(readings, per_spikelet, start.readout) - np.array(cuts_cm)
    refit = Refit(len(readings), float(np.abs(before).mean()), float(np.abs(errors_cm).mean()), unused)

    card = replace(
        start.card,
        name=Path(out).resolve().name,
        data=[*start.card.data, f"Read-out refitted to {refit.bunches} of the user's measured bunches"],
        command=f"cropload thin-refit --model {start.card.name} --per-spikelet {per_spikelet:g}",
        scores={"bunches": refit.bunches, "left_out_error_cm": round(refit.after_cm, 2)},
        files=FILES["thinning"],
    )
    with output_folder(
        Path(out), "thin-refit", [CARD_FILE, *card.files.values()], [start.folder / CARD_FILE]
    ) as draft:
        for name, file in card.files.items():
            shutil.copyfile(start.folder / start.card.files[name], draft / file)
        write_readout(draft, card, replace(readout, own_bunches=refit.bunches))
        write_card(draft, card)
    return refit
