"""Render the scenes that the `medjool` model is trained on, far more varied than the paper's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cropload.core.cutting import Policy
from cropload.core.medjool import GROUPS, Period, Whorl, group_variables, mean
from cropload.dates.views import Axis, Reader
from cropload.io.atomic import replacing
from cropload.io.photos import encode_jpeg, find_photos, read_photo, write_image
from cropload.jobs.parallel import map_in_order
from cropload.report.overlay import shrink
from cropload.synth.date_options import DateOptions
from cropload.synth.date_scene import DatePhoto, Part, render_dates
from cropload.synth.options import VineOptions
from cropload.synth.palm import render_fronds
from cropload.synth.vines import render_vines
from cropload.train.date_tasks import PARTS_REDUCTION, Scene

FIRST_SEED = 10**12  # far from any that `cropload synth dates` is likely to be given
SHARD = 250
# Shards of all kinds, then of the groups whose base is hardest to find, then of any density.
MIXED_SHARDS, FIRST_SHARDS, SHARDS = 40, 46, 58
NARROW = [GROUPS[0]] * 3 + [GROUPS[3]]  # top and middle whorl, early
OPEN_SETS = ("apple", "pomegranate", "table-grapes")


def _other_variables(rng: np.random.Generator) -> dict[str, Any]:
    """A bunch of no group: its variables are mixed and stretched, so that none betrays another."""
    overrides: dict[str, Any] = {}
    for name in (
        "rachis_width_cm",
        "rachis_hidden_cm",
        "spikelets",
        "spikelet_cm",
        "reach_cm",
        "fruitlet_cm",
    ):
        other = group_variables(*GROUPS[rng.integers(len(GROUPS))])
        overrides[name] = mean(other[name]) * rng.uniform(0.75, 1.25)
    overrides["fruitlet_cm"] *= rng.choice([1, 1, 1, 1.6])
    return overrides | {
        "spikelet_radius_mm": rng.uniform(1.3, 3.2),
        "flowers_per_cm": 1.3 * float(np.clip(rng.lognormal(0, 0.25), 0.4, 2)),
        "shed_pct": rng.uniform(0, 72),
        "bending": rng.uniform(0, 0.35),
        "arc": rng.uniform(0.55, 1.2),
        "disorder": rng.uniform(0.2, 1.3),
        "fruitlet_aspect": 1 + 0.5 * rng.random() ** 3,
    }


def draw_options(
    rng: np.random.Generator, of_group: bool, groups: Sequence[tuple[Whorl, Period]]
) -> DateOptions:
    bare_cm, scatter_cm = rng.uniform(3, 47), rng.choice([0, 0, 0, rng.uniform(0, 12)])
    if of_group and rng.random() < 0.4:
        bare_cm = rng.triangular(20, 27, 45)
    overrides = {} if of_group else _other_variables(rng)
    overrides["bare_cm"] = [max(bare_cm - scatter_cm, 0), bare_cm, bare_cm + 1.5 * scatter_cm]
    if rng.random() < (0.3 if of_group else 0.85):
        overrides["rachis_shown_cm"] = rng.uniform(8, 50)
    mm_per_px = float(np.exp(rng.uniform(np.log(1.9), np.log(3.6 if rng.random() < 0.85 else 5.5))))
    span_mm = rng.uniform(950, 1250 if rng.random() < 0.75 else 2000)
    side = 4 * int(np.clip(span_mm / mm_per_px, 256, 520) / 4)
    options = DateOptions(
        *groups[int(rng.integers(len(groups)))],
        overrides,
        "spikelet",
        "fronds" if rng.random() < 0.45 else "plain",
        side,
        side,
        mm_per_px,
        angle_deg=rng.uniform(-180, 180) if rng.random() < 0.5 else None,
        leafiness=rng.choice([0.3, 1, 1, 1.5]),
        colour_spread=rng.choice([1, 1, 2, 5]),
        faults=rng.random() < 0.85,
    )
    if not of_group:
        options = replace(options, tilt_deg=rng.normal(0, 8), distance_m=rng.uniform(1.2, 4))
    return (
        replace(options, light=rng.choice(["even", "even", "lamp"])) if rng.random() < 0.15 else options
    )


def _any_density(rng: np.random.Generator, options: DateOptions) -> DateOptions:
    """A bunch with the looks of its group, which say nothing of how densely its fruit sits."""
    per_cm = float(np.exp(rng.uniform(np.log(0.3 if rng.random() < 0.75 else 0.06), np.log(1.7))))
    overrides = {**options.overrides, "flowers_per_cm": 2 * per_cm, "shed_pct": 50}
    setting = options.setting if rng.random() < 0.6 else "plain"
    return replace(options, overrides=overrides, setting=setting)


def _labels(photo: DatePhoto, options: DateOptions, stretch: float) -> list[float]:
    truth, load = np.zeros(Reader.QUANTITIES), photo.bunch.load
    truth[Reader.LEVELS] = [Policy(count).cut_cm(load, options.variables) for count in Reader.FRUITLETS]
    truth[Reader.TOTAL] = np.log1p(photo.bunch.per_outer_spikelet)
    truth[Reader.SPIKELETS], truth[Reader.PRESENCE] = np.log(load.spikelets.sum() / 75), 1
    return [*photo.base_px, photo.angle, photo.mm_per_px, stretch, *truth]


def write_shard(path: Path, shard: int, backgrounds: list[Path]) -> None:
    """Render `SHARD` scenes into one file."""
    arrays: dict[str, Any] = {}
    for index in range(SHARD):
        seed = FIRST_SEED + shard * SHARD + index
        rng, of_group = np.random.default_rng([seed, 1]), shard >= MIXED_SHARDS or index % 5 < 3
        options = draw_options(rng, of_group, NARROW if MIXED_SHARDS <= shard < FIRST_SHARDS else GROUPS)
        options = _any_density(rng, options) if shard >= FIRST_SHARDS else options
        pasted = options.setting == "plain" and rng.random() < 0.3
        background = read_photo(backgrounds[rng.integers(len(backgrounds))]).pixels if pasted else None
        photo = render_dates(seed, options, background)
        masks = cv2.merge([cv2.inRange(photo.parts, p, p) for p in range(Part.RACHIS, Part.OTHER)])
        zoom = 1 / PARTS_REDUCTION
        arrays[f"parts{index}"] = cv2.resize(masks, None, None, zoom, zoom, cv2.INTER_AREA)
        arrays[f"jpeg{index}"] = np.frombuffer(encode_jpeg(photo.pixels, 95), np.uint8)
        arrays[f"labels{index}"] = np.array(
            _labels(photo, options, 0.02 if of_group else 0.14), np.float32
        )
    with replacing(path) as draft:
        np.savez(draft, **arrays)


def read_shard(path: Path) -> list[Scene]:
    with np.load(path) as arrays:
        rows = [[arrays[f"{name}{i}"] for name in ("jpeg", "parts", "labels")] for i in range(SHARD)]
    return [
        Scene(
            jpeg.tobytes(), Axis(labels[:2], *labels[2:4].tolist()), parts, labels[5:], float(labels[4])
        )
        for jpeg, parts, labels in rows
    ]


def write_others(folder: Path, data: Path) -> None:
    """Photos with no date bunch: openly licensed real ones, and rendered vines, fronds and sheets."""
    for name in OPEN_SETS:
        for photo in find_photos([data / name / "train" / "images"]):
            write_image(folder / name / f"{photo.path.stem}.jpg", shrink(read_photo(*photo).pixels, 768))
    rng = np.random.default_rng(0)
    for index in range(200):
        write_image(folder / "fronds" / f"{index}.jpg", render_fronds(FIRST_SEED + index, 416, 416))
    for index in range(100):
        vines = render_vines(FIRST_SEED + index, VineOptions(384, 384, berry_px=rng.uniform(5, 20)))
        write_image(folder / "vines" / f"{index}.jpg", vines.pixels)
    for index in range(20):
        sheet = rng.normal(rng.uniform(0, 255, 3), rng.uniform(0, 12), (256, 256, 3))
        write_image(folder / "sheets" / f"{index}.jpg", sheet.clip(0, 255).astype(np.uint8))


def training_scenes(work: Path, data: Path) -> tuple[list[Scene], list[Scene]]:
    """Scenes with a bunch, and those without. What is already in `work` is not rendered again."""
    others = work / "others"
    if not (others / "sheets" / "19.jpg").exists():
        write_others(others, data)
    backgrounds = [photo.path for photo in find_photos([others / name for name in OPEN_SETS[:2]])]
    shards = [work / f"scenes-{shard}.npz" for shard in range(SHARDS)]
    missing = [shard for shard, path in enumerate(shards) if not path.exists()]
    list(map_in_order(lambda shard: write_shard(shards[shard], shard, backgrounds), missing))
    without = [Scene(photo.path.read_bytes()) for photo in find_photos([others])]
    return [scene for path in shards for scene in read_shard(path)], without
