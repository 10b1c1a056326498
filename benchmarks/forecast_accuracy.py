"""Error and interval coverage of the forecast, on simulated blocks and on a real harvest.

CROPLOAD_DATA=FOLDER python benchmarks/forecast_accuracy.py [BLOCKS]
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from cropload.core.columns import Floats
from cropload.forecast.block import Block, BlockForecast, from_samples
from cropload.forecast.calibration import Setup
from cropload.forecast.counts import PlantCounts
from cropload.forecast.settings import BlockSettings

VINES, YIELD_CV, R2 = 600, 0.35, 0.65


@dataclass(frozen=True)
class Condition:
    """How a simulated block departs from the plain one."""

    name: str
    rows: int = 6
    samples: int = 20
    berry_error: float = 0.0
    counted: float = 1.0
    one_row: bool = False
    row_effects_on: Literal["", "counts", "weights", "both"] = ""
    additive_noise: bool = False
    gaps: float = 0.0
    diameter_noise: float = 0.0
    slip: float = 1.0


CONDITIONS = [
    Condition("plain"),
    Condition("10% berry-weight error", berry_error=0.1),
    Condition("a tenth of the vines counted", counted=0.1),
    Condition("one row sampled, 8% row effects on weight", one_row=True, row_effects_on="weights"),
    Condition("one row sampled, 8% row effects on counts", one_row=True, row_effects_on="counts"),
    Condition("20 rows of 30", rows=20),
    Condition("20 rows of 30, a tenth counted", rows=20, counted=0.1),
    Condition("normal yields, noise of one size", additive_noise=True),
    Condition("8% row effects on both", row_effects_on="both"),
    Condition("8% row effects on counts", row_effects_on="counts"),
    Condition("8% row effects on weight", row_effects_on="weights"),
    Condition("diameters that are 5% noise and nothing else", diameter_noise=0.05),
    Condition("5 samples", samples=5),
    Condition("15% gaps, none sampled", gaps=0.15),
    Condition("one weight typed 10 times too large", slip=10),
    Condition("one weight typed 10 times too small", slip=0.1),
]


def forecast_of(plants: PlantCounts, weighed_kg: Floats, berry_error: float = 0.0) -> BlockForecast:
    """The product's forecast for a block given as arrays."""
    settings = BlockSettings(growth_factor=1, berry_weight_error=berry_error)
    return from_samples(Block("", [], [], plants, weighed_kg, Setup(), settings, np.empty(0)))


def score(forecast: BlockForecast, true_kg: Floats) -> dict[str, float]:
    """Mean errors and the share of intervals that hold the truth. Weighed plants are not scored."""
    assert forecast.samples_only is not None
    row_kg, others = np.bincount(forecast.block.counts.row, true_kg), ~forecast.block.weighed
    levels = {
        "plant": (forecast.plants[others], true_kg[others]),
        "row": (forecast.rows, row_kg),
        "block": (forecast.total, true_kg.sum()),
    }
    return {
        "block error": abs(forecast.total.kg[0] / true_kg.sum() - 1),
        "samples alone": abs(forecast.samples_only.kg[0] / true_kg.sum() - 1),
        "row error": np.abs(forecast.rows.kg / row_kg - 1).mean(),
    } | {
        f"{level} held": np.mean((yields.low_kg <= truth) & (truth <= yields.high_kg))
        for level, (yields, truth) in levels.items()
    }


def simulate(condition: Condition, random: np.random.Generator) -> dict[str, float]:
    """Score one block whose visible counts explain R2 of the variance of its yields."""
    row = np.arange(VINES) * condition.rows // VINES
    noise = YIELD_CV * np.sqrt(1 / R2 - 1)
    if condition.additive_noise:
        kg = np.maximum(random.normal(1, YIELD_CV, VINES), 0.05)
        count = np.maximum(kg + random.normal(0, noise, VINES), 0)
    else:
        kg = random.gamma(YIELD_CV**-2, YIELD_CV**2, VINES)
        shape = (1 + YIELD_CV**2) / noise**2
        count = kg * random.gamma(shape, 1 / shape, VINES)
    effect = random.normal(1, 0.08, condition.rows)[row]
    present = random.random(VINES) >= condition.gaps
    kg = 6 * kg * present * (effect if condition.row_effects_on in ("weights", "both") else 1)
    count = 900 * count * present * (effect if condition.row_effects_on in ("counts", "both") else 1)
    count[random.permutation(VINES)[round(condition.counted * VINES) :]] = np.nan

    eligible = present & ~np.isnan(count) & ((row == 0) | (not condition.one_row))
    chosen = random.choice(np.flatnonzero(eligible), condition.samples, replace=False)
    weighed_kg = np.full(VINES, np.nan)
    weighed_kg[chosen] = kg[chosen]
    weighed_kg[chosen[0]] *= condition.slip
    plants = PlantCounts(row, count)
    if condition.diameter_noise:
        plants = plants.with_diameters(random.normal(1, condition.diameter_noise, VINES))
    forecast = forecast_of(plants, weighed_kg, condition.berry_error)
    return score(forecast, kg * random.normal(1, condition.berry_error))


def uruguay(folder: Path, draws: int) -> pd.Series:
    """Predict the other 23 of 33 weighed sectors from 10, by the fruit area that cameras saw."""
    areas = pd.read_csv(folder / "pixel_area_by_sector.csv", sep=";", decimal=",")
    ends = np.sort(areas[["Start", "Finish"]].to_numpy())
    area = areas["Mean"].groupby(np.array([f"{start}-{end}" for start, end in ends])).mean()
    sectors = pd.read_csv(folder / "lines_sectors_weights.csv", index_col="sector_id").join(
        area, how="inner"
    )
    row, kg = pd.factorize(sectors["line_id"])[0], sectors["weight"].to_numpy()
    random, results = np.random.default_rng(0), []
    for _ in range(draws):
        chosen = random.permutation(len(kg)) < 10
        forecast = forecast_of(
            PlantCounts(row, sectors["Mean"].to_numpy()), np.where(chosen, kg, np.nan)
        )
        others = abs(forecast.plants.kg[~chosen].sum() / kg[~chosen].sum() - 1)
        alone = abs(kg[chosen].mean() / kg[~chosen].mean() - 1)
        results.append(
            {"other sectors": others, "other sectors, samples alone": alone} | score(forecast, kg)
        )
    return pd.DataFrame(results).mean().rename(f"{len(kg)} sectors")


def main(blocks: int) -> None:
    """Print every figure as a percentage."""
    table = {}
    for condition in CONDITIONS:
        random = np.random.default_rng(0)
        table[condition.name] = pd.DataFrame(simulate(condition, random) for _ in range(blocks)).mean()
    print(f"{blocks} simulated blocks each, 90% intervals")
    print((100 * pd.DataFrame(table).T).round(2).to_string())
    if data := os.environ.get("CROPLOAD_DATA"):
        print(f"\nUruguay, {5 * blocks} draws of 10 samples")
        print((100 * uruguay(Path(data) / "tables/uruguay", 5 * blocks)).round(2).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
