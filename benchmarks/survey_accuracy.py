"""Error and interval coverage of the whole job, on rendered blocks of 6 rows of 30 vines.

    python benchmarks/survey_accuracy.py FOLDER

The clips and counts stay in FOLDER, so a second run renders nothing, and counts only with a new model.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_accuracy import forecast_of, score

from cropload import survey_block
from cropload.forecast.counts import PlantCounts
from cropload.forecast.plan import choose_plants
from cropload.jobs.demo import render_block
from cropload.synth.options import FilmOptions, RowOptions

ROWS, SAMPLES, DRAWS = 6, 20, 1000
BLOCKS = {
    7001: (RowOptions(plants=30), FilmOptions(fps=5)),
    7002: (RowOptions(plants=30, colour="black"), FilmOptions(fps=5, light="sun")),
    7003: (RowOptions(plants=30, colour="red"), FilmOptions(fps=5, side="b")),
}


def counted_block(folder: Path, seed: int) -> pd.DataFrame:
    """Each vine's count from the survey, beside its true weight."""
    vines, camera = BLOCKS[seed]
    if not (folder / "truth.csv").exists():
        render_block(folder, seed, ROWS, vines, [camera])
    survey = survey_block(folder)
    for problem in survey.problems:
        print(f"Block {seed}: {problem}")
    return survey.plants.astype({"row": int, "plant": int}).merge(pd.read_csv(folder / "truth.csv"))


def draw_samples(vines: pd.DataFrame, planned: bool) -> pd.Series:
    """Mean scores over many draws of the vines to weigh: by the product's plan, or plainly at random."""
    row, count, kg = (vines[name].to_numpy() for name in ("row", "count", "weight_kg"))
    plants, random, scores = PlantCounts(row - 1, count), np.random.default_rng(0), []
    for draw in range(DRAWS):
        chosen = (
            choose_plants(plants, SAMPLES, seed=draw)
            if planned
            else random.permutation(len(kg))[:SAMPLES]
        )
        weighed_kg = np.full(len(kg), np.nan)
        weighed_kg[chosen] = kg[chosen]
        scores.append(score(forecast_of(plants.row, count, weighed_kg), kg))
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
    for planned in (False, True):
        table = pd.DataFrame({seed: draw_samples(vines, planned) for seed, vines in blocks.items()})
        print(f"\n{DRAWS} draws of {SAMPLES} vines, {'by the plan' if planned else 'at random'}")
        print((100 * table.assign(mean=table.mean(axis=1)).T).round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
