"""`cropload synth dates`: a folder of rendered date bunches, with their labels and true cuts."""

import io
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cropload.core.columns import Pixels
from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.core.medjool import PER_CLUSTER, TABLE
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import CsvWriter, csv_writer
from cropload.io.date_variables import variables_text
from cropload.io.gltf import encode_glb
from cropload.io.output import output_folder
from cropload.io.photos import encode_jpeg, encode_levels, find_photos, read_photo
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.jobs.synth_vines import MOST_PHOTOS, SynthResult
from cropload.report.cut_picture import draw_review
from cropload.synth.date_mesh import bunch_meshes
from cropload.synth.date_options import DateOptions
from cropload.synth.date_scene import DatePhoto, render_dates
from cropload.synth.options import check_seed

_RESULTS = ("images", "parts", "depth", "fruitlets", "models", "review", "truth.csv", "variables.toml")
_DRAWN = {
    f"{variable.symbol}_{name}": name
    for name, variable in TABLE.items()
    if variable.symbol and name not in (*PER_CLUSTER, "fruitlets")
}
_WHOLE = ("seed", "spikelets", "outer_spikelets", "fruitlets", "fruitlets_after")
_MEASURED = (
    "per_outer_spikelet",
    "base_x_px",
    "base_y_px",
    "angle_deg",
    "focal_px",
    "distance_m",
    *_DRAWN,
)
_TRUTH = ("image", "cut_cm", "mm_per_px", "whorl", "period", *_WHOLE, *_MEASURED)
_FRUITLET_DECIMALS = {"x_px": 1, "y_px": 1, "x_cm": 2, "y_cm": 2, "z_cm": 2, "diameter_cm": 2}
_PIXELS_AT_ONCE = 16_000_000


def synth_dates(
    out: str | Path,
    count: int = 20,
    seed: int = 0,
    options: DateOptions | None = None,
    *,
    policy: Policy | None = None,
    backgrounds: str | Path | None = None,
    reviews: int = 10,
    models: int = 3,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SynthResult:
    """Render `count` labelled bunches into `out`. Sets with different seeds share no bunch.

    Args:
        policy: decides the true cut.
        backgrounds: a photo or a folder of them, to set the bunches into.
        reviews, models: for how many of the first bunches to write a review picture, and a 3D model.
        scheduler: the address of a Dask scheduler to render on.
    """
    check_seed(seed)
    if not 1 <= count <= MOST_PHOTOS:
        raise InputError(f"count must be from 1 to {MOST_PHOTOS:,}, not {count}.")
    options, policy, fruitlets = options or DateOptions(), policy or Policy(), 0
    behind = [photo.path for photo in find_photos([backgrounds])] if backgrounds else []
    studio = _Studio(seed, options, policy, behind, reviews, models, PixelBudget(_PIXELS_AT_ONCE))
    decimals = dict.fromkeys(["cut_cm", *_MEASURED], 3) | {"mm_per_px": 6}
    with (
        output_folder(Path(out), "synth dates", _RESULTS, behind, editable=["variables.toml"]) as draft,
        csv_writer(draft / "truth.csv", _TRUTH, decimals) as truth,
        closing(
            map_in_order(studio, range(count), workers, scheduler=scheduler, shared=behind[:1])
        ) as drawn,
    ):
        write_bytes(draft / "variables.toml", variables_text(options.variables).encode())
        for done, (row, files) in enumerate(drawn, 1):
            for name, content in files.items():
                write_bytes(draft / name, content)
            truth.write(row)
            fruitlets += row["fruitlets"]
            if progress:
                progress(done, count)
    return SynthResult(Path(out), count, fruitlets)


@dataclass(frozen=True)
class _Studio:
    """Makes one bunch's row of truth and its files, on any worker."""

    seed: int
    options: DateOptions
    policy: Policy
    backgrounds: list[Path]
    reviews: int
    models: int
    budget: PixelBudget

    def __call__(self, number: int) -> tuple[dict[str, Any], dict[str, bytes]]:
        options, scene, behind = self.options, self.seed * MOST_PHOTOS + number, self.backgrounds
        name = f"dates-{options.whorl}-{options.period}-{self.seed}-{number:06d}"
        with self.budget.holding(options.width * options.height):
            background = read_photo(behind[scene % len(behind)]).pixels if behind else None
            photo = render_dates(scene, options, background)
            row = {"image": f"{name}.jpg", "seed": scene} | _truth(photo, options, self.policy)
            files = {
                f"images/{name}.jpg": encode_jpeg(photo.pixels, 95),
                f"parts/{name}.png": cv2.imencode(".png", photo.parts)[1].tobytes(),
                f"depth/{name}.png": encode_levels(
                    np.nan_to_num(1000 * photo.depth_m + 0.5).astype(int)
                ),
                f"fruitlets/{name}.csv": _fruitlet_table(photo),
            }
            if number < self.models:
                files[f"models/{name}.glb"] = encode_glb(bunch_meshes(photo.bunch, photo.palette))
            if number < self.reviews:
                after = render_dates(scene, options, background, self.policy).pixels
                files[f"review/{name}.jpg"] = encode_jpeg(_review(photo, after, row))
        return row, files


def _truth(photo: DatePhoto, options: DateOptions, policy: Policy) -> dict[str, Any]:
    bunch, load = photo.bunch, photo.bunch.load
    cut_cm = policy.cut_cm(load, options.variables)
    return {
        "cut_cm": cut_cm,
        "mm_per_px": photo.mm_per_px,
        "whorl": options.whorl,
        "period": options.period,
        "spikelets": len(bunch.curves),
        "outer_spikelets": int(load.spikelets[0]),
        "fruitlets": len(bunch.centres),
        "fruitlets_after": round(policy.fruitlets_after(load, cut_cm)),
        "per_outer_spikelet": bunch.per_outer_spikelet,
        "base_x_px": photo.base_px[0],
        "base_y_px": photo.base_px[1],
        "angle_deg": np.degrees(photo.angle),
        "focal_px": photo.camera.focal_px,
        "distance_m": photo.pose.base_m[2],
    } | {column: bunch.drawn[name] for column, name in _DRAWN.items()}


def _fruitlet_table(photo: DatePhoto) -> bytes:
    bunch, text = photo.bunch, io.StringIO()
    places = (*photo.project(bunch.centres).T, *bunch.centres.T, bunch.diameters)
    columns: dict[str, Any] = {
        "cluster": bunch.cluster[bunch.spikelet],
        "spikelet": bunch.spikelet,
        "seen_px": photo.seen_px,
    }
    columns |= zip(_FRUITLET_DECIMALS, places, strict=True)
    CsvWriter(text, list(columns), _FRUITLET_DECIMALS).write(columns)
    return text.getvalue().encode()


def _review(photo: DatePhoto, after: Pixels, row: dict[str, Any]) -> Pixels:
    cut_cm, before = row["cut_cm"], f"Before: {row['fruitlets']:,} fruitlets"
    if cut_cm is None:
        return draw_review(photo.pixels, after, None, (before, "No cut"))
    centres, turn = photo.bunch.centres, np.linspace(0, 2 * np.pi, 48)
    radius_cm = 5 + np.hypot(*centres[centres[:, 1] <= cut_cm, ::2].T).max(initial=0)
    disc = np.column_stack(
        [radius_cm * np.cos(turn), np.full(len(turn), cut_cm), radius_cm * np.sin(turn)]
    )
    captions = before, f"After a cut at {cut_cm:.1f} cm: {row['fruitlets_after']:,} fruitlets"
    return draw_review(photo.pixels, after, photo.project(disc), captions)
