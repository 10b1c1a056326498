"""`cropload thin-study`: the experiment of Bar-Shira et al. 2023, beside answering the mean."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.core.medjool import Period, Whorl
from cropload.dates import paper
from cropload.io.csv_writer import csv_writer
from cropload.io.output import output_folder
from cropload.jobs.parallel import map_in_order
from cropload.jobs.synth_vines import MOST_PHOTOS
from cropload.report.cut_picture import draw_box
from cropload.report.date_study import write_study_report
from cropload.synth.date_options import BarePer, DateOptions
from cropload.synth.date_scene import fitting_scale, render_dates
from cropload.synth.options import check_seed

_GROUPS: tuple[tuple[Whorl, Period], ...] = (("top", "early"), ("middle", "middle"))
_LEAST, _MOST = 20, 20_000
_ROOM = 1.5  # so that the longest strays are in the picture, and so in the box


@dataclass(frozen=True)
class Study:
    """A trial for each way to draw the bare length and each group; for each way, the groups' ANOVA."""

    trials: list[paper.Trial]
    anovas: dict[str, tuple[float, float]]


def run_date_study(
    out: str | Path,
    count: int = 1000,
    seed: int = 0,
    *,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Study:
    """Render `count` bunches for each of six trials. Write `features.csv`, `errors.csv` and a report."""
    check_seed(seed)
    if not _LEAST <= count <= _MOST:
        raise InputError(f"count must be from {_LEAST} to {_MOST:,}, not {count}.")
    plans, trials, pictures = list(product(get_args(BarePer)[::-1], _GROUPS)), [], []
    with (
        output_folder(Path(out), "thin-study", ("features.csv", "errors.csv", "report.html")) as draft,
        csv_writer(
            draft / "features.csv",
            ("bare_per", "group", *paper.FEATURES),
            dict.fromkeys(paper.FEATURES, 2),
        ) as table,
    ):
        for index, (bare_per, (whorl, period)) in enumerate(plans):
            options = DateOptions(
                whorl,
                period,
                {},
                bare_per,
                tilt_deg=0,
                distance_m=3,
                centred=True,
                light="even",
                colour_spread=0,
                faults=False,
            )
            options = replace(options, mm_per_px=_ROOM * fitting_scale(options))
            first = seed * MOST_PHOTOS + index * count
            rows: list[Floats] = []
            with closing(
                map_in_order(partial(_measure, options), range(first, first + count), workers)
            ) as drawn:
                for features, pixels, corners in drawn:
                    if not rows and bare_per == "bunch":
                        pictures.append(draw_box(pixels, corners))
                    rows.append(features)
                    if progress:
                        progress(index * count + len(rows), len(plans) * count)
            names = {"bare_per": bare_per, "group": f"{whorl}-{period}"}
            table.write(names | dict(zip(paper.FEATURES, np.transpose(rows), strict=True)))
            trials.append(paper.run_trial(bare_per, names["group"], np.array(rows)))
        study = Study(trials, paper.compare_groups(trials))
        summaries = [trial.summary() for trial in trials]
        with csv_writer(
            draft / "errors.csv", list(summaries[0]), dict.fromkeys(list(summaries[0])[3:], 3)
        ) as errors:
            for summary in summaries:
                errors.write(summary)
        write_study_report(draft / "report.html", trials, study.anovas, pictures)
    return study


def _measure(options: DateOptions, seed: int) -> tuple[Floats, Pixels, Floats]:
    """One bunch's `paper.FEATURES`, its picture and its box."""
    photo, variables = render_dates(seed, options), options.variables
    spikelets = paper.without_rachis(paper.colour_mask(photo.pixels), variables, photo.mm_per_px)
    corners = paper.smallest_box(spikelets)
    truth = np.array([len(photo.bunch.centres), Policy().cut_cm(photo.bunch.load, variables)], float)
    return np.append(paper.box_features(corners, photo.mm_per_px), truth), photo.pixels, corners
