"""`cropload demo`: the whole job on a small rendered block, whose true harvest is known."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from cropload.core.types import Detector
from cropload.io.csv_writer import write_csv
from cropload.io.output import output_folder
from cropload.jobs.detectors import named_detector
from cropload.jobs.forecast import plan_samples
from cropload.jobs.survey.passes import Progress
from cropload.jobs.survey.run import Survey, survey_block
from cropload.jobs.survey.settings import SETTINGS_FILE
from cropload.jobs.synth_row import write_film
from cropload.synth.film import Film
from cropload.synth.options import FilmOptions, RowOptions
from cropload.synth.vine_row import grow_row

Steps = Callable[[int, int], None]

_ROWS, _SAMPLES, _GROWTH, _TARGET_SHARE = 5, 15, 1.4, 0.8
_VINES = RowOptions(plants=12, plant_spacing_m=1.0, plants_per_post=4, row_spacing_m=2.0)
_CAMERA = FilmOptions(fps=4, width=960, height=540, distance_m=0.9)
_WEIGHTS = """
[weights]
samples = "samples.csv"
growth_factor = {growth}
berry_weight_error = 0  # only a rendered block's growth is known for sure

[thinning]
target_kg = {target_kg}
zone_plants = 4
"""


@dataclass(frozen=True, eq=False)
class Demo:
    """The survey of a rendered block, and the harvest that the renderer gave it."""

    survey: Survey
    true_kg: float


def run_demo(
    out: str | os.PathLike[str] = "results/demo",
    seed: int = 0,
    *,
    model: str | Path | Detector = "grape",
    progress: Steps | None = None,
) -> Demo:
    """Render and film a block in `out`, weigh the vines that its counts suggest, and survey it."""
    out, detector = Path(out), named_detector(model)

    def stage(number: int) -> Progress:
        return lambda done, _: progress(number * _ROWS + int(done), 2 * _ROWS) if progress else None

    editable = [SETTINGS_FILE, "samples.csv"]
    with output_folder(out, "demo", ["clips", "truth.csv", *editable], editable=editable) as draft:
        truth = render_block(draft, seed, _ROWS, _VINES, [_CAMERA], stage(0))
        survey_block(draft, out / "results", model=detector, progress=stage(1))
        plan = plan_samples(out / "results/plants.csv", _SAMPLES, seed=seed)
        write_csv(draft / "samples.csv", plan[["row", "plant"]].astype(int).merge(truth).round(2))
        true_kg = _GROWTH * float(truth["weight_kg"].sum())
        with (draft / SETTINGS_FILE).open("a") as settings:
            settings.write(_WEIGHTS.format(growth=_GROWTH, target_kg=round(_TARGET_SHARE * true_kg, -1)))
    return Demo(survey_block(out, model=detector, true_kg=true_kg), true_kg)


def render_block(
    folder: Path,
    seed: int,
    rows: int,
    vines: RowOptions,
    cameras: Sequence[FilmOptions],
    progress: Steps | None = None,
) -> pd.DataFrame:
    """Write the clips, `survey.toml` and `truth.csv` of a block, filmed up one row and down the next.

    Returns each vine's row, plant, weight_kg and bunches.
    """
    settings = (
        f'block = "Rendered block"\ntrellis = "{vines.trellis}"\n\n[layout]\nrows = {rows}\n'
        f"plants_per_row = {vines.plants}\nplant_spacing_m = {vines.plant_spacing_m}\n"
        f"row_spacing_m = {vines.row_spacing_m}\n"
        f"post_spacing_m = {vines.plants_per_post * vines.plant_spacing_m:g}\n"
        "latitude = 45.0\nlongitude = 8.0\nbearing_deg = 70\n"
    )
    truth = []
    for number in range(1, rows + 1):
        if progress:
            progress(number - 1, rows)
        row = grow_row(seed, vines, number)
        truth.append(
            pd.DataFrame({"row": number, **vars(row.plants)})[["row", "plant", "weight_kg", "bunches"]]
        )
        for turn, camera in enumerate(cameras, number):
            clip, from_end = f"clips/row{number}-{camera.side}.mp4", turn % 2 == 0
            write_film(Film(row, replace(camera, from_end=from_end)), folder / clip)
            begins = "end" if from_end else "start"
            settings += f'\n[[pass]]\nrow = {number}\nside = "{camera.side}"\n'
            settings += f'from = "{begins}"\nclips = ["{clip}"]\n'
    (folder / SETTINGS_FILE).write_text(settings)
    write_csv(folder / "truth.csv", table := pd.concat(truth, ignore_index=True))
    return table
