"""From tables of counts and weights to a harvest forecast."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cropload.core.errors import InputError
from cropload.core.ids import id_key
from cropload.core.units import HA_PER_ACRE, KG_PER_LB, KG_PER_US_TON
from cropload.forecast.block import Block, BlockForecast, from_calibration, from_harvest, from_samples
from cropload.forecast.calibration import Calibration, CalibrationFile
from cropload.forecast.fit import MIN_SAMPLES, Method
from cropload.forecast.plan import ENOUGH_SAMPLES, choose_plants
from cropload.forecast.predict import Yields
from cropload.forecast.rows import ENOUGH_ROWS
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import write_csv
from cropload.io.output import output_folder
from cropload.io.tables import TableSource
from cropload.jobs.forecast_inputs import Remarks, read_blocks, read_calibration, some
from cropload.runtime.card import model_folder, model_id, read_card, shipped_names

PLAN_FILE = "sample_plan.csv"
_EDITABLE = ["forecast.csv", "calibration.json"]
_DECIMALS = dict.fromkeys(
    ["yield_kg", "low_kg", "high_kg", "yield_lb", "yield_t_ha", "yield_us_tons_acre"], 3
)


@dataclass(frozen=True, eq=False)
class Forecast:
    """The result of `forecast_yield`.

    Attributes:
        table: the content of `forecast.csv`. A block without a calibration has empty kilograms.
        blocks: the blocks that have a forecast, with all it rests on.
        problems: input that could not be used, and blocks that have no forecast.
        notes: what else a reader of the figures should know.
    """

    table: pd.DataFrame
    blocks: list[BlockForecast]
    confidence: float
    problems: list[str]
    notes: list[str]

    @property
    def calibration(self) -> CalibrationFile:
        """The calibrations, to be used again."""
        named = [each.calibration.model_copy(update={"block": each.block.name}) for each in self.blocks]
        return CalibrationFile(version=1, blocks=named)


def forecast_yield(
    plants: TableSource,
    samples: TableSource | None = None,
    *,
    calibration: str | os.PathLike[str] | CalibrationFile | None = None,
    blocks: TableSource | None = None,
    out: str | os.PathLike[str] | None = None,
    method: Method = "regression",
    confidence: float = 0.9,
    **settings: float | str | None,
) -> Forecast:
    """Forecast the harvest of each plant, row and block. Tables are paths or DataFrames.

    `settings` are the fields of `BlockSettings`, for all blocks, with `block_plants` for `plants`.
    With `out`, the table, the calibration and a report are written there.

    >>> plants = pd.DataFrame({"plant": [1, 2, 3, 4], "count": [400, 500, 600, 800]})
    >>> samples = plants.drop(1).assign(weight_kg=[2.0, 3.0, 4.0])
    >>> table = forecast_yield(plants, samples, growth_factor=2).table
    >>> round(table.query("level == 'block'")["yield_kg"].item())
    23
    """
    if not 0.5 <= confidence <= 0.999:
        raise InputError(f"The confidence is {confidence:g}; it must be a share from 0.5 to 0.999.")
    if method not in ("regression", "ratio"):
        raise InputError(f"The method is {method!r}; it must be 'regression' or 'ratio'.")
    remarks, inputs = Remarks(), _paths(plants, samples, blocks, calibration)
    settings["plants"] = settings.pop("block_plants", None)
    given = {name: value for name, value in settings.items() if value is not None}
    found = read_blocks(plants, samples, blocks, given, remarks)
    forecast = forecast_blocks(found, calibration, method, confidence, remarks)
    if out is not None:
        _save(forecast, Path(out), inputs)
    return forecast


def forecast_blocks(
    blocks: list[Block],
    stored: str | os.PathLike[str] | CalibrationFile | None,
    method: Method,
    confidence: float,
    remarks: Remarks,
) -> Forecast:
    """Forecast blocks that have been read, adding to `remarks`. Raises if none has a calibration."""
    if isinstance(stored, str | os.PathLike):
        stored = read_calibration(Path(stored))
    outcomes = _outcomes(blocks, stored.blocks if stored else [], method, confidence)
    made, failures = [], []
    for block, outcome in zip(blocks, outcomes, strict=True):
        prefix = f"Block {block.name}: " if len(blocks) > 1 else ""
        if isinstance(outcome, str):
            failures.append(prefix + outcome)
        else:
            made.append(outcome)
            remarks.notes += [prefix + note for note in _notes(outcome)]
    if not made:
        raise InputError("\n".join([*remarks.problems, *failures][:6]))
    remarks.problems += failures
    table = pd.concat(map(_block_table, blocks, outcomes), ignore_index=True)
    return Forecast(table, made, confidence, remarks.problems, remarks.notes)


def plan_samples(
    plants: TableSource,
    size: int = ENOUGH_SAMPLES,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    crop: str | None = None,
) -> pd.DataFrame:
    """Choose `size` plants to weigh in each block, as a samples' table with the weights left empty."""
    if size < 1 or seed < 0:
        raise InputError("A plan needs at least one plant, and a seed that is not negative.")
    plan = plan_table(read_blocks(plants, None, None, {"crop": crop or ""}, Remarks()), size, seed)
    if plan.empty:
        raise InputError("No plant has any fruit counted, so there is none to weigh.")
    if out is not None:
        with output_folder(Path(out), "forecast", [PLAN_FILE], _paths(plants), [PLAN_FILE]) as draft:
            write_csv(draft / PLAN_FILE, plan)
    return plan


def plan_table(blocks: list[Block], size: int, seed: int = 0) -> pd.DataFrame:
    """The plants to weigh in each block, with empty columns to fill in."""
    lines = [
        (
            block.name,
            block.row_names[block.counts.row[i]],
            block.plant_names[i],
            round(block.counts.count[i]),
        )
        for block in blocks
        for i in choose_plants(block.counts, size, seed=seed)
    ]
    plan = pd.DataFrame(lines, columns=["block", "row", "plant", "count"]).assign(weight_kg=np.nan)
    maybe_grapes = any(block.crop.in_bunches or not block.crop.name for block in blocks)
    return plan.assign(bunches=np.nan) if maybe_grapes else plan


def write_forecast(forecast: Forecast, folder: Path) -> None:
    """Write `forecast.csv` and `calibration.json`."""
    write_csv(folder / "forecast.csv", forecast.table, _DECIMALS)
    write_bytes(folder / "calibration.json", forecast.calibration.model_dump_json(indent=1).encode())


def _save(forecast: Forecast, out: Path, inputs: list[Path]) -> None:
    from cropload.report.forecast import write_report  # Matplotlib is slow to import.

    with output_folder(out, "forecast", [*_EDITABLE, "report.html"], inputs, _EDITABLE) as draft:
        write_forecast(forecast, draft)
        remarks = forecast.problems, forecast.notes
        write_report(
            draft / "report.html", forecast.blocks, forecast.confidence, *remarks, _models(forecast)
        )


def _models(forecast: Forecast) -> list[str]:
    """The models that made the counts, with their licences where they are shipped ones."""
    cards = {folder: read_card(folder) for folder in map(model_folder, shipped_names())}
    shipped = {model_id(folder, card): f"{card.name}, {card.licence}" for folder, card in cards.items()}
    used = sorted({each.block.setup.model_id for each in forecast.blocks} - {""})
    return [f"{name} ({shipped.get(name, 'not a shipped model: see its own licence')})" for name in used]


def _paths(*sources: object) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def _outcomes(
    blocks: list[Block], stored: list[Calibration], method: Method, confidence: float
) -> list[BlockForecast | str]:
    """Each block's forecast, or why it has none. Its own weights come before a borrowed calibration."""

    def own(block: Block) -> BlockForecast:
        if block.settings.harvest_kg:
            return from_harvest(block, block.settings.harvest_kg, confidence)
        if block.weighed.any():
            return from_samples(block, method, confidence)
        raise InputError(
            "No calibration, no kilograms. Give --samples (--plan 20 chooses the plants to weigh), "
            "a --calibration for this block, or another block's name under `like` in --blocks."
        )

    def borrowed(block: Block) -> BlockForecast:
        name = id_key(block.settings.like or block.name)
        if name not in lenders and block.settings.like:
            raise InputError(
                f"There is no calibration for block {block.settings.like}, which it is like."
            )
        return from_calibration(block, lenders[name] if name in lenders else stored[0], confidence)

    def attempt(way: Callable[[Block], BlockForecast], block: Block) -> BlockForecast | str:
        try:
            return way(block) if block.counts.counted.any() else "No plant has a count."
        except InputError as error:
            return str(error)

    outcomes = [attempt(own, block) for block in blocks]
    fresh = [outcome.calibration for outcome in outcomes if isinstance(outcome, BlockForecast)]
    lenders = {id_key(each.block): each for each in stored + fresh}
    for index, block in enumerate(blocks):
        may_borrow = block.settings.like or id_key(block.name) in lenders or len(stored) == 1
        if isinstance(outcomes[index], str) and may_borrow and block.weighed.sum() < MIN_SAMPLES:
            outcomes[index] = attempt(borrowed, block)
    return outcomes


def _notes(forecast: BlockForecast) -> list[str]:
    block, notes = forecast.block, []
    if slips := [
        f"{block.label(i)} ({block.weighed_kg[i]:g} kg)" for i in np.flatnonzero(forecast.slips)
    ]:
        notes.append(f"Left out, as the weight looks mistyped: {some(slips)}.")
    if not block.settings.plants:
        notes.append(
            f"The total is that of the {len(block.counts):,} listed {block.crop.plants}. "
            f"The block's total, and t/ha, need its number of {block.crop.plants}."
        )
    if forecast.source == "samples":
        if len(np.unique(block.counts.row[forecast.samples])) < ENOUGH_ROWS and len(block.row_names) > 1:
            notes.append(
                f"The samples come from fewer than {ENOUGH_ROWS} rows, which widens the intervals."
            )
        if uncounted := [block.label(i) for i in np.flatnonzero(block.weighed & ~block.counts.counted)]:
            notes.append(f"Weighed but not counted, so of no use to the calibration: {some(uncounted)}.")
    elif block.weighed.any():
        notes.append(
            f"The samples ({block.weighed.sum()}) are not used, as the calibration comes from elsewhere."
        )
    if forecast.source == "borrowed" and not block.settings.berry_at_harvest_g:
        notes.append(
            f"No {block.settings.word} weight was given, so it is assumed to be the calibration's."
        )
    return notes


def _block_table(block: Block, outcome: BlockForecast | str) -> pd.DataFrame:
    counts, rows, settings = block.counts, len(block.row_names), block.settings
    basis = np.where(counts.counted, "counted", "estimated")
    if isinstance(outcome, str):
        yields, total_basis = Yields(*np.full((3, 1 + rows + len(counts)), np.nan)), "no calibration"
        basis = np.full(len(counts), total_basis)
    else:
        yields = Yields.concatenate([outcome.total, outcome.rows, outcome.plants])
        total_basis = "whole block" if settings.plants else "listed plants"
        basis = np.where(
            block.weighed & ~outcome.slips & (outcome.source == "samples"), "weighed", basis
        )
    kg_ha = np.full(len(yields), np.nan)
    kg_ha[0] = yields.kg[0] / settings.area_ha if settings.plants and settings.area_ha else np.nan
    row_basis = "no calibration" if isinstance(outcome, str) else "listed plants"
    counted = counts.counted.astype(int)
    return pd.DataFrame(
        {
            "level": ["block"] + ["row"] * rows + ["plant"] * len(counts),
            "block": block.name,
            "row": ["", *block.row_names, *(block.row_names[row] for row in counts.row)],
            "plant": [""] * (1 + rows) + block.plant_names,
            "yield_kg": yields.kg,
            "low_kg": yields.low_kg,
            "high_kg": yields.high_kg,
            "yield_lb": yields.kg / KG_PER_LB,
            "yield_t_ha": kg_ha / 1000,
            "yield_us_tons_acre": kg_ha / KG_PER_US_TON * HA_PER_ACRE,
            "plants": np.r_[block.plants, np.bincount(counts.row), np.ones_like(counted)],
            "counted_plants": np.r_[
                counted.sum(), np.bincount(counts.row, counted).astype(int), counted
            ],
            "basis": [total_basis] + [row_basis] * rows + basis.tolist(),
        }
    )
