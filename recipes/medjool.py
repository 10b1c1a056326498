"""Make the `medjool` model, from rendered bunches and openly licensed photos without any.

Usage: CROPLOAD_DATA=... python recipes/medjool.py WORK OUT [MINUTES]    (run it again to resume)
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from medjool_scenes import FIRST_SEED, FIRST_SHARDS, SHARD, training_scenes

from cropload.core.cutting import PER_SPIKELET, Policy
from cropload.core.medjool import GROUPS, Variables, group_variables
from cropload.dates.cuts import Readout, fit_readout
from cropload.dates.prior import fit_typical, weighed
from cropload.jobs.thin_model import load_date_model, write_readout
from cropload.runtime.card import FILES, Card, write_card
from cropload.synth.date_bunch import grow_bunch
from cropload.synth.date_options import DateOptions, DateSetting
from cropload.synth.date_scene import render_dates
from cropload.train.date_networks import train_date_networks

HELD_OUT, MINUTES = 720, 27.0
CARD = Card(
    name="medjool",
    licence="CC BY 4.0",
    commercial_use=True,
    data=[
        "Date bunches, fronds and vines rendered by cropload. No real date photo: validated on rendered "
        "bunches only",
        "Backgrounds and negatives from AppleBBCH81, LatHort orchard, Dobele (CC BY 4.0)",
        "Backgrounds and negatives from pomegranate trees by Tenenboim, Edan et al. (CC BY 4.0)",
        "Negatives from table grapes by IAGI, universe.roboflow.com/iagi/iagi (CC BY 4.0)",
    ],
    command="python recipes/medjool.py work medjool",
    sizes="none",
    bunches=False,
    crop="date",
    kind="thinning",
    files=FILES["thinning"],
)


def typical_density(variables: Variables) -> list[float]:
    loads = [grow_bunch(np.random.default_rng(FIRST_SEED + seed), variables).load for seed in range(200)]
    heights = np.array(
        [[Policy(n).cut_cm(load, variables) for n in (1, PER_SPIKELET)] for load in loads], float
    )
    return fit_typical(*heights[np.isfinite(heights[:, 1])].T)


def calibrate(out: Path) -> None:
    """Fit the read-out to bunches that training did not see, and write the card."""
    write_card(out, CARD)
    write_readout(out, CARD, Readout())
    typical = {
        "-".join(group): typical_density(group_variables(*group, {"p14": [5, 45]})) for group in GROUPS
    }
    model, readings, cuts_cm = load_date_model(out), [], []
    for index in range(HELD_OUT):
        overrides = {"bare_cm": [5, 5, 45]} if index % 5 < 2 else {}
        setting: DateSetting = "fronds" if index % 2 else "plain"
        options = DateOptions(*GROUPS[index % len(GROUPS)], overrides, setting=setting)
        photo = render_dates(2 * FIRST_SEED + index, options)
        cut_cm = Policy().cut_cm(photo.bunch.load, options.variables)
        if cut_cm and (found := model(photo.pixels, photo.mm_per_px)):
            readings.append(weighed(found[0], typical, options.variables))
            cuts_cm.append(cut_cm)
    readout, errors_cm = fit_readout(readings, np.array(cuts_cm), PER_SPIKELET)
    write_readout(out, CARD, replace(readout, typical=typical))
    scores = {"bunches": len(readings), "left_out_error_cm": round(float(np.abs(errors_cm).mean()), 2)}
    write_card(out, replace(CARD, scores=scores))


def main(work: Path, out: Path, minutes: float) -> None:
    bunches, others = training_scenes(work, Path(os.environ["CROPLOAD_DATA"]))
    first, dense_or_sparse = bunches[: FIRST_SHARDS * SHARD], bunches[FIRST_SHARDS * SHARD :]
    train_date_networks(first, others, work / "first", work / "first", seconds=47 * minutes, rate=0.007)
    # So far the reader could tell the density by a group's looks. Now it must count.
    mixed = [scene for index, scene in enumerate(first) if scene.stretch > 0.1 or index % 3 == 0]
    train_date_networks(
        mixed + 2 * dense_or_sparse,
        others,
        out,
        work / "second",
        seconds=13 * minutes,
        rate=0.004,
        locator_share=0,
        start=work / "first" / FILES["thinning"]["weights"],
    )
    calibrate(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]) if sys.argv[3:] else MINUTES)
