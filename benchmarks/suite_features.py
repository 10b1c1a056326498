"""What the suite measures. `inputs`, `floor` and `api` name functions of suite_steps.py."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import suite_web

SIZES = "small", "usual", "tenfold"
THIN_MM_PER_PX, ROW_MM_PER_PX = 2.0, 0.65


@dataclass(frozen=True)
class Feature:
    """Rows of the table, one for each of the `sizes`.

    Attributes:
        floor: the work that no way of doing the job could avoid, such as decoding.
    """

    part: str
    title: str
    unit: str
    sizes: dict[str, int]
    inputs: str
    floor: str
    command: str
    api: str | None = None
    web: Callable[[suite_web.App, Path], None] | None = None


def _sizes(small: int, usual: int) -> dict[str, int]:
    return dict(zip(SIZES, (small, usual, 10 * usual), strict=True))


_COUNT = "count {inputs} --out {out}"
FEATURES = [
    Feature("startup", "`--help`", "run", {"small": 1}, "photos", "import_typer", "--help"),
    Feature("startup", "`count`, start-up", "photo", {"small": 1}, "photos", "compile_model", _COUNT),
    Feature(
        "count",
        "`count`",
        "photos",
        _sizes(5, 57),
        "photos",
        "decode_photos",
        _COUNT,
        "count",
        suite_web.count,
    ),
    Feature(
        "count",
        "`count --no-overlays`",
        "photos",
        {"tenfold": 570},
        "photos",
        "decode_photos",
        f"{_COUNT} --no-overlays",
    ),
    Feature(
        "count", "`count`", "photos of 48 MP", {"usual": 4}, "large_photos", "decode_photos", _COUNT
    ),
    Feature(
        "row",
        "`row`",
        "s of 1080p",
        _sizes(3, 12),
        "clip",
        "decode_clips",
        f"row {{inputs}}/row.mp4 --mm-per-px {ROW_MM_PER_PX} --out {{out}}",
        "row",
    ),
    Feature(
        "survey",
        "`survey`",
        "rows",
        _sizes(1, 3),
        "block",
        "decode_clips",
        "survey {inputs} --out {out}",
        "survey",
        suite_web.survey,
    ),
    Feature(
        "forecast",
        "`forecast`",
        "plants",
        _sizes(120, 2400),
        "plant_tables",
        "read_tables",
        "forecast {inputs}/plants.csv --samples {inputs}/samples.csv --at-harvest --out {out}",
        "forecast",
    ),
    Feature(
        "synth",
        "`synth vines`",
        "photos",
        _sizes(1, 10),
        "photos",
        "encode_photos",
        "synth vines --count {size} --out {out}",
        "synth",
    ),
    Feature(
        "thin",
        "`thin`",
        "photos",
        _sizes(2, 20),
        "date_photos",
        "decode_photos",
        f"thin {{inputs}} --whorl top --period early --mm-per-px {THIN_MM_PER_PX} --out {{out}}",
        "thin",
        partial(suite_web.thin, mm_per_px=THIN_MM_PER_PX),
    ),
    Feature(
        "evaluate",
        "`evaluate`",
        "photos",
        _sizes(2, 20),
        "labelled_photos",
        "decode_photos",
        "evaluate {inputs} --out {out}",
        "evaluate",
    ),
]
