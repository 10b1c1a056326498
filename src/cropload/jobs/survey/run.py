"""`cropload survey`: from a block's folder to its report."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cropload.core.crops import Crop
from cropload.core.errors import InputError
from cropload.core.types import Detector
from cropload.forecast.block import Block, BlockForecast
from cropload.forecast.plan import ENOUGH_SAMPLES
from cropload.forecast.settings import BlockSettings, Season
from cropload.geometry.layout import Layout
from cropload.io.csv_writer import write_csv
from cropload.io.output import is_edited, output_folder
from cropload.io.settings import validated
from cropload.jobs.detectors import named_detector
from cropload.jobs.forecast import PLAN_FILE, Forecast, forecast_blocks, plan_table, write_forecast
from cropload.jobs.forecast_inputs import Remarks, read_blocks
from cropload.jobs.survey import tables
from cropload.jobs.survey.layout import build_layout
from cropload.jobs.survey.passes import MeasuredPass, Progress, measure_passes
from cropload.jobs.survey.routes import Routes
from cropload.jobs.survey.settings import SETTINGS_FILE, SurveySettings, read_settings
from cropload.report.survey import SurveyPage
from cropload.row.placing import MISNUMBERED
from cropload.runtime.card import shipped_names

_RESULTS = ["report.html", "plants.csv", "refilm.csv", "thinning.csv", "forecast", "map"]
_MOST_OVERLAYS = 4


@dataclass(frozen=True, eq=False)
class Survey:
    """The result of `survey_block`.

    Attributes:
        out: the folder of the results.
        plants: each plant's place, count and yield; NaN where there is none.
        forecast: None until there is a calibration.
        thinning: the content of `thinning.csv`, if there is a forecast and a target.
        refilm: the stretches that were not measured.
    """

    out: Path
    layout: Layout
    passes: list[MeasuredPass]
    plants: pd.DataFrame
    forecast: Forecast | None
    thinning: pd.DataFrame | None
    refilm: pd.DataFrame
    problems: list[str]
    notes: list[str]


def survey_block(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    model: str | Path | Detector | None = None,
    device: str = "cpu",
    workers: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
    true_kg: float | None = None,
) -> Survey:
    """Do all that the folder's `survey.toml` asks, reusing the passes that have not changed.

    Args:
        out: the folder for the results; `results` in the block's folder unless given.
        model: in place of the one in `survey.toml`.
        workers: how many passes to count at once, each in a process of its own.
        scheduler: the address of a Dask scheduler, whose workers count the passes instead.
        progress: told the number of passes done, with a fraction for the one under way, and the total.
        true_kg: a rendered block's true harvest, which the report then shows and calls rendered.
    """
    folder = Path(folder).parent if Path(folder).name == SETTINGS_FILE else Path(folder)
    out, settings = folder / "results" if out is None else Path(out), read_settings(folder)
    settings = settings.model_copy(update={"block": settings.block or folder.resolve().name})
    layout = build_layout(settings.layout, folder)
    area_ha = settings.area_ha or layout.area_ha
    target_kg = settings.thinning.total_kg(layout.plants, area_ha)
    if model is None:
        model = settings.model if settings.model in shipped_names() else folder / settings.model
    detector = named_detector(model, device=device, load=workers == 1 and not scheduler)
    stated = settings.weights.model_dump(include={*Season.model_fields, "harvest_kg"})
    stated |= {"plants": layout.plants, "area_ha": area_ha, "trellis": settings.trellis}
    validated(
        BlockSettings, stated | {"crop": detector.crop.name}, SETTINGS_FILE
    )  # before hours of counting

    inputs = [folder / name for name in settings.files]
    # A plan that has been filled in, or that is named as the samples file, is the grower's.
    plan_is_samples = (out / PLAN_FILE).resolve() == (folder / settings.weights.samples).resolve()
    keeps_plan = is_edited(out, PLAN_FILE) or (plan_is_samples and (out / PLAN_FILE).exists())
    results = _RESULTS if keeps_plan else [*_RESULTS, PLAN_FILE]
    with output_folder(out, "survey", results, inputs, editable=[PLAN_FILE, "plants.csv"]) as draft:
        passes = measure_passes(
            folder, out / "passes", settings, layout, detector, workers, scheduler, progress
        )
        remarks, unit = _pass_remarks(passes), _thinning_unit(detector.crop, settings)
        counts = tables.count_table(layout, passes, settings.block, detector)
        block, forecast = _forecast(counts, settings, stated, folder, remarks)
        made = forecast.blocks[0] if forecast else None
        plants, refilm = tables.plant_table(layout, block, made), tables.refilm_table(layout, passes)
        thinning = (
            _thinning(plants, made, settings, target_kg, unit, remarks) if made and target_kg else None
        )
        calibrated = settings.weights.calibration or settings.weights.harvest_kg
        needs_plan = block.counts.counted.any() and not (keeps_plan or calibrated)
        plan = plan_table([block], ENOUGH_SAMPLES) if needs_plan else None
        if keeps_plan and not (plan_is_samples or block.weighed.any()):
            remarks.notes.append(
                f"{out / PLAN_FILE} is edited. To use its weights, name it as samples in survey.toml."
            )

        for name, table in {
            "plants.csv": counts,
            "refilm.csv": refilm,
            "thinning.csv": thinning,
            PLAN_FILE: plan,
        }.items():
            if table is not None:
                write_csv(draft / name, table.round(3))
        if forecast:
            write_forecast(forecast, draft / "forecast")
        tables.write_maps(draft / "map", layout, plants, made, thinning)
        SurveyPage(
            name=settings.block,
            crop=detector.crop,
            unit=unit,
            layout=layout,
            plants=plants,
            forecast=made,
            confidence=settings.weights.confidence,
            area_from_layout=not settings.area_ha,
            target_kg=target_kg,
            thinning=thinning,
            plan=None if block.weighed.any() else plan,
            refilm=refilm,
            route=Routes.of(folder, settings.camera, layout).on_map(settings.passes),
            sizes=sum((Counter(each.record.sizes) for each in passes), Counter()),
            pass_notes=[(each.settings.label, text) for each in passes for text in each.record.notes],
            overlays=_overlays(passes),
            model=detector.description,
            problems=remarks.problems,
            notes=remarks.notes,
            true_kg=true_kg,
        ).write(draft / "report.html")
    return Survey(
        out, layout, passes, plants, forecast, thinning, refilm, remarks.problems, remarks.notes
    )


def _pass_remarks(passes: list[MeasuredPass]) -> Remarks:
    remarks = Remarks()
    for each in passes:
        label, record = each.settings.label, each.record
        remarks.problems += [f"{label}: {text}" for text in record.problems]
        remarks.notes += [f"{label}: {text}" for text in record.notes if MISNUMBERED in text]
    return remarks


def _forecast(
    counts: pd.DataFrame,
    settings: SurveySettings,
    stated: dict[str, Any],
    folder: Path,
    remarks: Remarks,
) -> tuple[Block, Forecast | None]:
    """The block's merged counts and, if they can be calibrated, its forecast.

    `stated` holds the fields of `BlockSettings`.
    """
    weights = settings.weights
    block = read_blocks(counts, None, None, stated, Remarks())[0]
    if not block.counts.counted.any():
        advice = "" if settings.passes else " List the clips under [[pass]] in survey.toml."
        remarks.notes.append(f"No plant is counted yet.{advice}")
        return block, None
    try:
        if weights.samples:
            block = read_blocks(counts, folder / weights.samples, None, stated, remarks)[0]
        if not (block.weighed.any() or weights.calibration or weights.harvest_kg):
            remarks.notes.append(
                f"There are no kilograms until some plants are weighed. {PLAN_FILE} lists which: "
                "put their weights in the samples file and run the survey again."
            )
            return block, None
        stored = folder / weights.calibration if weights.calibration else None
        return block, forecast_blocks([block], stored, weights.method, weights.confidence, remarks)
    except InputError as error:
        # The forecast's messages name its options, which are keys here.
        text = re.sub(r"(?<=[ (])--([a-z-]+)", lambda option: option[1].replace("-", "_"), str(error))
        remarks.problems += [line for line in text.split("\n") if line not in remarks.problems]
        return block, None


def _thinning_unit(crop: Crop, settings: SurveySettings) -> str:
    """`bunches` or `fruit`. A plug-in that names no crop is taken to count grapes."""
    return "bunches" if crop.in_bunches or not crop.name or settings.thinning.bunch_weight_g else "fruit"


def _thinning(
    plants: pd.DataFrame,
    forecast: BlockForecast,
    settings: SurveySettings,
    target_kg: float,
    unit: str,
    remarks: Remarks,
) -> pd.DataFrame:
    if unit == "fruit":
        unit_kg, needs = (settings.weights.berry_at_harvest_g or np.nan) / 1000, "fruit_weight_g"
    else:
        stated_g = settings.thinning.bunch_weight_g
        unit_kg = stated_g / 1000 if stated_g else tables.bunch_weight_kg(forecast)
        needs = "bunch_weight_g, or the samples' number of bunches"
    if np.isnan(unit_kg):
        remarks.notes.append(f"Thinning in {unit} needs {needs}.")
    return tables.thinning_table(
        plants, forecast, target_kg, unit, unit_kg, settings.thinning.zone_plants
    )


def _overlays(passes: list[MeasuredPass]) -> list[tuple[str, Path]]:
    """A view from the middle of a few passes, spread over the block."""
    views = [
        (each.settings.label, pictures[len(pictures) // 2])
        for each in passes
        if each.record.fingerprint and (pictures := sorted(each.folder.glob("overlays/*.jpg")))
    ]
    return views[:: max(len(views) // _MOST_OVERLAYS, 1)][:_MOST_OVERLAYS]
