"""`cropload row`: one pass along a row, from film to tables."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.columns import Columns
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog, Shot
from cropload.core.types import Detector
from cropload.geometry.depth import Intrinsics
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import write_csv
from cropload.io.depth import read_intrinsics
from cropload.io.frames import FOLDER_FPS
from cropload.io.output import output_folder
from cropload.io.photos import write_image
from cropload.io.positions import recorded_positions
from cropload.io.ros_topics import Topics
from cropload.io.video import Footage
from cropload.jobs.detectors import NamedDetector, named_detector
from cropload.report.overlay import draw_overlay
from cropload.report.row_picture import draw_row
from cropload.row.counter import RowCounter
from cropload.row.result import RowResult
from cropload.row.settings import RowSettings
from cropload.row.stereo import stereo_positions

Source = str | os.PathLike[str]

_TABLES = ("fruit", "track", "posts", "gaps")
ROW_RESULTS = (*(f"{name}.csv" for name in (*_TABLES, "plants")), "row.jpg", "overlays", "summary.json")
_DECIMALS = {"m": 3, "px": 1, "mm": 1, "s": 3, "score": 3, "share": 3, "count": 0, "bunches": 0}
_OVERLAY_PX = 1280


@dataclass(frozen=True)
class StereoPair:
    """Two rectified clips that begin at the same moment as the film, which may be one of them."""

    left: Source
    right: Source
    baseline_m: float
    focal_px: float


def measure_row(
    sources: Source | Sequence[Source],
    out: Source | None = None,
    settings: RowSettings | None = None,
    *,
    model: str | Path | Detector = "grape",
    device: str = "cpu",
    positions: PositionLog | StereoPair | None = None,
    depth: Source | None = None,
    intrinsics: Intrinsics | Source | float | None = None,
    topics: Topics | None = None,
    block: str = "",
    row: str = "",
    side: str = "",
    fps: float = FOLDER_FPS,
    progress: Callable[[int, int | None], None] | None = None,
) -> RowResult:
    """Count each fruit of one pass once, and place it along the row and on its plant.

    Args:
        sources: a clip, a folder of frames or a ROS recording, or several that follow one another.
        out: the folder for tables and pictures; nothing is written without it.
        positions: where the camera was, from `read_positions` or a stereo pair. A recording has its own.
        depth: the frames' aligned depth images: their folder, or a name with `{stem}`.
        intrinsics: for depth: a camera, its file, `"fx,fy,cx,cy"` or its focal length in pixels.
        topics: those to read from a recording, where they cannot be found by themselves.
        block, row, side: the names that `plants.csv` gives this pass.
        fps: the rate at which the frames of a folder were taken.
        progress: called with the number of frames read, and about how many there are or None.

    Raises:
        InputError: if no frame can be read or followed. Lesser faults are the result's `problems`.
    """
    footage = Footage(
        [sources] if isinstance(sources, str | os.PathLike) else sources, fps, depth, topics
    )
    if depth and intrinsics is None:
        raise InputError("Depth images need the camera's intrinsics or its focal length.")
    folder = (
        nullcontext()
        if out is None
        else output_folder(Path(out), "row", ROW_RESULTS, footage.parts, ["plants.csv"])
    )
    with folder as draft, ThreadPoolExecutor(1) as worker:
        detector, shots = named_detector(model, device=device), iter(footage)
        log, first = _film_time_log(positions, footage, fps), next(shots)
        camera = _camera(intrinsics, footage, first)
        counter = RowCounter(detector, settings, worker if detector.workers > 1 else None, camera)
        for done, shot in enumerate(chain([first], shots), 1):
            counter.push_shot(shot if camera else replace(shot, depth=None))
            if progress:
                progress(done, footage.frames_expected())
        result = counter.finish(log or _recorded_log(footage))
        result = replace(
            result,
            problems=(*footage.problems, *result.problems),
            notes=(*_recording_notes(footage, camera), *result.notes),
            starts_s=tuple(footage.starts_s),
        )
        if draft:
            write_row(draft, result, detector, {"block": block, "row": row, "side": side})
    return result


def _camera(
    given: Intrinsics | Source | float | None, footage: Footage, first: Shot
) -> Intrinsics | None:
    if given is None:
        return next((each.camera for each in footage.recordings), None)
    height, width = first.rgb().shape[:2]
    if isinstance(given, int | float):
        return Intrinsics.centred((width, height), given)
    return (given if isinstance(given, Intrinsics) else read_intrinsics(given)).resized((width, height))


def _recorded_log(footage: Footage) -> PositionLog | None:
    try:
        return recorded_positions(footage.recordings)
    except InputError as error:  # the count is still worth having
        footage.problems.append(str(error))
        return None


def _recording_notes(footage: Footage, camera: Intrinsics | None) -> list[str]:
    notes = []
    for each in footage.recordings[:1]:
        notes += [f"Topics read: {', '.join(filter(None, vars(each.topics).values()))}.", *each.notes]
        if each.topics.depth and not camera:
            notes.append("Depth is not used: there is no camera info. Give the camera's intrinsics.")
    return notes


def _film_time_log(
    positions: PositionLog | StereoPair | None, footage: Footage, fps: float
) -> PositionLog | None:
    """The log with times from the film's first frame."""
    if isinstance(positions, StereoPair):
        left, right = (Footage([clip], fps) for clip in (positions.left, positions.right))
        return stereo_positions(zip(left, right, strict=False), positions.baseline_m, positions.focal_px)
    if positions is None or not positions.dated:
        return positions
    started_at = footage.started_at()
    if started_at is None:
        raise InputError(
            "The log has dates, but the film has none. Give the film's start, in seconds since 1970, "
            "as the clock offset."
        )
    return replace(positions, time_s=positions.time_s - started_at, dated=False)


def write_row(out: Path, result: RowResult, detector: NamedDetector, names: dict[str, str]) -> None:
    """Write a pass's tables and pictures. `names` are its block, row and side."""
    unwanted = set() if result.scale_source else {"diameter_mm", "plant"}
    if not (detector.crop.in_bunches or result.fruit.bunch.any()):
        unwanted |= {"bunch", "bunches"}
    for name in _TABLES:
        _write_table(
            out / f"{name}.csv", _columns(getattr(result, name), bool(result.scale_source), unwanted)
        )
    plants = _columns(result.plants, True, unwanted - {"plant"})
    first = {
        "block": names["block"],
        "row": names["row"],
        "plant": plants["plant"],
        "side": names["side"],
    }
    first |= {name: plants[name] for name in ("count", "seen_share", "status")}
    last = {"capture": result.capture, "crop": detector.crop.name}
    _write_table(out / "plants.csv", first | {"model_id": result.model_id} | plants | last)
    write_image(out / "row.jpg", draw_row(result), quality=85)
    for sample in result.samples:
        overlay = draw_overlay(sample.pixels, sample.fruit, side_px=_OVERLAY_PX)
        write_image(out / "overlays" / f"frame-{sample.frame:06d}.jpg", overlay, quality=85)
    summary = {
        "version": 1,
        "count": len(result.fruit),
        "length_m": round(result.length_m, 3) if result.scale_source else None,
        "model": detector.description,
        **{
            name: getattr(result, name)
            for name in ("model_id", "scale_source", "problems", "misfit", "notes", "starts_s")
        },
    }
    write_bytes(out / "summary.json", json.dumps(summary, indent=2).encode())


def _columns(table: Columns, in_metres: bool, unwanted: set[str]) -> dict[str, Any]:
    """A table's columns, with places along the row either in metres or in pixels."""
    columns = {spec.name: getattr(table, spec.name) for spec in fields(table)}
    for name in list(columns):
        if name.endswith("_m") and f"{name[:-2]}_px" in columns:
            del columns[f"{name[:-2]}_px" if in_metres else name]
    return {name: values for name, values in columns.items() if name not in unwanted}


def _write_table(path: Path, columns: dict[str, Any]) -> None:
    for name in {"bunch", "plant"} & columns.keys():
        columns[name] = np.where(columns[name] > 0, columns[name], np.nan)
    write_csv(path, columns, {name: _DECIMALS.get(name.rpartition("_")[2], 0) for name in columns})
