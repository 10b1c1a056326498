"""Error and interval coverage of the whole job, on rendered blocks of 6 rows of 30 vines.

    python benchmarks/survey_accuracy.py FOLDER

The clips and counts stay in FOLDER, so a second run renders nothing, and counts only with a new model.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_accuracy import forecast_of, score

from cropload import survey_block
from cropload.forecast.counts import MIN_SEEN_SHARE, PlantCounts
from cropload.forecast.plan import choose_plants
from cropload.jobs.demo import render_block
from cropload.synth.options import FilmOptions, RowOptions

ROWS, SAMPLES, DRAWS = 6, 20, 1000
# Leaves enough for an r² of count and weight like the paper's 0.60-0.73.
VINES = RowOptions(plants=30, leafiness=0.45)
BLOCKS = {
    8001: (replace(VINES, leafiness=0.32), FilmOptions(fps=5)),
    8002: (replace(VINES, colour="black"), FilmOptions(fps=5, light="sun")),
    8003: (replace(VINES, colour="red"), FilmOptions(fps=5, side="b")),
}
WAYS = {
    "at random": (False, True),
    "by the plan": (True, True),
    "at random, without berry sizes": (False, False),
}


def counted_block(folder: Path, seed: int) -> pd.DataFrame:
    """Each vine's count from the survey, beside its true weight."""
    vines, camera = BLOCKS[seed]
    if not (folder / "truth.csv").exists():
        render_block(folder, seed, ROWS, vines, [camera])
    survey = survey_block(folder)
    for problem in survey.problems:
        print(f"Block {seed}: {problem}")
    return pd.read_csv(survey.out / "plants.csv").merge(pd.read_csv(folder / "truth.csv"))


def draw_samples(vines: pd.DataFrame, planned: bool, sized: bool) -> pd.Series:
    """Mean scores over many draws of the vines to weigh: by the product's plan, or plainly at random."""
    count = (vines["count"] / vines["seen_share"]).where(vines["seen_share"] >= MIN_SEEN_SHARE)
    plants = PlantCounts(vines["row"].to_numpy() - 1, count.to_numpy(), vines["seen_share"].to_numpy())
    if sized:
        plants = plants.with_diameters(vines["diameter_mm"].to_numpy())
    kg, random, scores = vines["weight_kg"].to_numpy(), np.random.default_rng(0), []
    for draw in range(DRAWS):
        chosen = (
            choose_plants(plants, SAMPLES, seed=draw)
            if planned
            else random.permutation(len(kg))[:SAMPLES]
        )
        weighed_kg = np.full(len(kg), np.nan)
        weighed_kg[chosen] = kg[chosen]
        scores.append(score(forecast_of(plants, weighed_kg), kg))
    return pd.DataFrame(scores).mean()


def main(folder: Path) -> None:
    """Print each block's conditions, and its scores as percentages."""
    blocks = {seed: counted_block(folder / f"block-{seed}", seed) for seed in BLOCKS}
    for seed, vines in blocks.items():
        kg = vines["weight_kg"]
        print(
            f"Block {seed}: {vines['count'].count()} of {len(vines)} vines counted, "
            f"yield CV {kg.std() / kg.mean():.2f}, r² {vines['count'].corr(kg) ** 2:.2f}"
        )
    for name, (planned, sized) in WAYS.items():
        table = pd.DataFrame(
            {seed: draw_samples(vines, planned, sized) for seed, vines in blocks.items()}
        )
        print(f"\n{DRAWS} draws of {SAMPLES} vines, {name}")
        print((100 * table.assign(mean=table.mean(axis=1)).T).round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
