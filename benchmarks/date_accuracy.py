"""The date bunch model against Table A1, and `cropload thin` against rendered truth.

Usage: python benchmarks/date_accuracy.py [BUNCHES_PER_GROUP] [SEED] [MODEL]
With CROPLOAD_DATA set, it also counts the real photos without a date bunch that are refused.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cropload.core.columns import Pixels
from cropload.core.cutting import Policy
from cropload.core.medjool import GROUPS, group_variables
from cropload.dates.cuts import cut_from_reading
from cropload.io.photos import find_photos, read_photo
from cropload.jobs.parallel import map_in_order
from cropload.jobs.thin_model import SHIPPED_MODEL, DateModel, load_date_model
from cropload.report.overlay import shrink
from cropload.synth.date_bunch import grow_bunch
from cropload.synth.date_options import DateOptions
from cropload.synth.date_scene import render_dates
from cropload.synth.options import VineOptions
from cropload.synth.palm import render_fronds
from cropload.synth.vines import render_vines

SHORT = {"bare_cm": [5, 8]}
POLICIES = {"12 a spikelet": Policy(), "20 a spikelet": Policy(20), "450 a bunch": Policy(per_bunch=450)}
# Each case's options, and its share of the bunches asked for.
CASES: dict[str, tuple[dict[str, Any], float]] = {
    "plain": ({}, 1),
    "fronds": ({"setting": "fronds"}, 1),
    "plain, bare 5-8 cm": ({"overrides": SHORT}, 0.5),
    "fronds, bare 5-8 cm": ({"overrides": SHORT, "setting": "fronds"}, 0.5),
    "bare length by spikelet": ({"bare_per": "spikelet"}, 0.15),
    "hanging, 900 x 1200": ({"angle_deg": 170, "width": 900, "height": 1200}, 0.15),
    "0.9 flowers a cm": ({"overrides": {"flowers_per_cm": 0.9}}, 0.15),
    "1.8 flowers a cm": ({"overrides": {"flowers_per_cm": 1.8}}, 0.15),
    "0.9 flowers a cm, --set": ({"overrides": {"flowers_per_cm": 0.9}}, 0.15),
    "tilted 25 degrees": ({"tilt_deg": 25}, 0.15),
}
REAL_SETS = ("wgisd/val", "other-varieties", "closeups", "pomegranate/val/images", "apple/val/images")


def bunch_model() -> pd.DataFrame:
    rows = []
    for group in GROUPS:
        variables = group_variables(*group)
        bunches = [grow_bunch(np.random.default_rng(seed), variables) for seed in range(300)]
        cuts_cm = np.array([Policy().cut_cm(bunch.load, variables) for bunch in bunches], float)
        fruitlets = np.mean([bunch.per_outer_spikelet for bunch in bunches])
        rows.append(
            (*group, fruitlets, variables["fruitlets"], np.nanmean(cuts_cm), np.isnan(cuts_cm).mean())
        )
    return pd.DataFrame(rows, columns=["whorl", "period", "fruitlets", "p13", "cut_cm", "no_cut"])


def estimate(model: DateModel, job: tuple[str, DateOptions, int]) -> list[dict[str, Any]]:
    """One bunch's true and estimated cut under each policy."""
    case, options, seed = job
    photo, rows = render_dates(seed, options), []
    # Only where the case says so is `thin` told of the variables that differ.
    told = options.variables if "--set" in case else group_variables(options.whorl, options.period)
    found = model(photo.pixels, photo.mm_per_px)
    for name, policy in POLICIES.items():
        row = {
            "case": case,
            "group": f"{options.whorl}-{options.period}",
            "policy": name,
            "refused": not found,
        }
        cut = vars(cut_from_reading(found[0], model.readout, policy, told)) if found else {}
        rows.append(row | cut | {"true_cm": policy.cut_cm(photo.bunch.load, options.variables)})
    return rows


def scores(table: pd.DataFrame) -> pd.Series:
    """The baseline answers the mean true cut of the very bunches of each group."""
    both = table.dropna(subset=["true_cm", "cut_cm"])
    errors, mean_cm = (both.cut_cm - both.true_cm).abs(), both.groupby("group").true_cm.transform("mean")
    answered = table[~table.refused]
    return pd.Series(
        {
            "bunches": len(table),
            "refused": table.refused.sum(),
            "no_cut": table.true_cm.isna().sum(),
            "cut_or_not_wrong": (answered.true_cm.isna() != answered.cut_cm.isna()).sum(),
            "error_cm": errors.mean(),
            "error_pct": 100 * (errors / both.true_cm).mean(),
            "baseline_pct": 100 * ((mean_cm - both.true_cm).abs() / both.true_cm).mean(),
            "held_pct": 100 * both.true_cm.between(both.low_cm, both.high_cm).mean(),
            "width_cm": (both.high_cm - both.low_cm).mean(),
        }
    )


def without_bunches(seed: int) -> dict[str, Callable[[], Iterator[Pixels]]]:
    sets: dict[str, Callable[[], Iterator[Pixels]]] = {
        "rendered fronds": lambda: (render_fronds(seed + index) for index in range(100)),
        "rendered vines": lambda: (
            render_vines(seed + i, VineOptions(640, 480)).pixels for i in range(30)
        ),
    }
    if data := os.environ.get("CROPLOAD_DATA"):
        photos = find_photos([Path(data, name) for name in REAL_SETS])
        sets["real vines and orchards"] = lambda: (shrink(read_photo(*p).pixels, 1024) for p in photos)
    return sets


def main(count: int = 40, seed: int = 79, name: str = SHIPPED_MODEL) -> None:
    pd.set_option("display.width", 200, "display.max_columns", 20, "display.precision", 2)
    print(bunch_model(), end="\n\n")
    model, first = load_date_model(name), seed * 1_000_000
    plans = [
        (case, DateOptions(*group, **options))
        for case, (options, share) in CASES.items()
        for group in GROUPS * max(round(share * count), 2)
    ]
    jobs = [(*plan, first + index) for index, plan in enumerate(plans)]
    table = pd.DataFrame([row for rows in map_in_order(partial(estimate, model), jobs) for row in rows])
    usual, main_cases = table.policy == "12 a spikelet", table.case.isin(["plain", "fronds"])
    for rows, keys in (
        (usual, ["case"]),
        (usual & main_cases, ["case", "group"]),
        (main_cases, ["case", "policy"]),
    ):
        print(table[rows].groupby(keys, sort=False)[table.columns].apply(scores), end="\n\n")
    for title, photos in without_bunches(first).items():
        refused = [not model(p, span_mm / max(p.shape)) for p in photos() for span_mm in (1000, 2000)]
        print(f"Refused, {title}, each taken to span 1 m and 2 m: {sum(refused)} of {len(refused)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])  # type: ignore[arg-type]
