"""The frames and the fruit behind one plant's count, from a finished survey."""

import json
import os
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cropload.core.columns import Floats, Pixels
from cropload.core.errors import InputError
from cropload.core.ids import id_key
from cropload.io.video import Footage
from cropload.jobs.survey.layout import build_layout
from cropload.jobs.survey.passes import pass_folder
from cropload.jobs.survey.settings import read_settings

_ROUNDING_S = 0.001  # of the times in track.csv


@dataclass(frozen=True, eq=False)
class PlantView:
    """An upright RGB frame, with the (N, 2) places and (N,) sizes of the plant's fruit counted in it."""

    side: str
    frame: int
    time_s: float
    pixels: Pixels
    xy: Floats
    diameter_px: Floats


def plant_views(
    folder: str | os.PathLike[str],
    row: str,
    plant: str,
    most: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> list[PlantView]:
    """The frames in which a plant's fruit was first found. Each counted fruit is in exactly one.

    Args:
        most: keep only this many frames of each pass, those with most fruit.
        out: the survey's results, if they are not in the block's `results`.
    """
    folder = Path(folder)
    settings = read_settings(folder)
    rows = {id_key(each.name): each for each in build_layout(settings.layout, folder).rows}
    names = [id_key(name) for name in rows[id_key(row)].plants] if id_key(row) in rows else []
    if id_key(plant) not in names:
        raise InputError(f"The layout has no plant {plant} in row {row}.")
    views, camera = [], settings.camera
    for each in [each for each in settings.passes if id_key(each.row) == id_key(row)]:
        tables = Path(out or folder / "results", "passes", pass_folder(each, rows[id_key(row)]))
        if not (tables / "summary.json").is_file() or "plant" not in (
            fruit := pd.read_csv(tables / "fruit.csv")
        ):
            continue
        fruit = fruit[fruit["plant"] == names.index(id_key(plant)) + 1]
        times_s = pd.read_csv(tables / "track.csv")["time_s"]
        starts_s = json.loads((tables / "summary.json").read_bytes())["starts_s"]
        footage = Footage(
            [folder / clip for clip in each.clips], camera.frames_per_s, topics=camera.topics
        )
        for frame in sorted(fruit["frame"].value_counts().index[:most]):
            here, time_s = fruit[fruit["frame"] == frame], float(times_s[frame])
            pixels = _frame_at(footage, starts_s, time_s)
            xy, sizes = here[["x_px", "y_px"]].to_numpy(), here["diameter_px"].to_numpy()
            views.append(PlantView(each.side, frame, time_s, pixels, xy, sizes))
    return views


def _frame_at(footage: Footage, starts_s: list[float], time_s: float) -> Pixels:
    if len(starts_s) == len(footage.parts):
        part = bisect_right(starts_s, time_s + _ROUNDING_S) - 1
        for shot in footage.open(footage.parts[part]).shots(
            starts_s[part], max(time_s - starts_s[part] - _ROUNDING_S, 0)
        ):
            if shot.time_s > time_s - _ROUNDING_S:
                return shot.rgb()
    raise InputError("The clips are away, or have changed since the survey.")
