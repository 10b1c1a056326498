"""Measuring a block's passes, each again only when something that it depends on has changed."""

import hashlib
import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from cropload import __version__
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog
from cropload.core.ids import id_key
from cropload.geometry.layout import Layout, Row
from cropload.io.atomic import write_bytes
from cropload.io.kept import file_stamp
from cropload.io.output import output_folder, result_files
from cropload.jobs.detectors import NamedDetector
from cropload.jobs.parallel import map_in_order
from cropload.jobs.row import ROW_RESULTS, StereoPair, measure_row, write_row
from cropload.jobs.survey.routes import Routes
from cropload.jobs.survey.settings import Camera, Pass, SurveySettings
from cropload.row.result import RowResult
from cropload.row.settings import RowSettings

Progress = Callable[[float, int | None], None]

RECORD = "pass.json"


class PassRecord(BaseModel):
    """What the survey keeps of a measured pass.

    Attributes:
        fingerprint: a hash of all that the measurement depends on, this program's version included.
        count, seen_share, status, diameter_mm: for each of the row's plants; NaN if not measured.
        gaps: the start and end in metres of each stretch to film again, and why.
        sizes: how many fruit have each diameter, in tenths of a millimetre.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    version: int = 2
    fingerprint: str = ""
    count: list[float]
    seen_share: list[float]
    status: list[str]
    diameter_mm: list[float]
    gaps: list[tuple[float, float, str]]
    sizes: dict[int, int] = {}
    capture: str = ""
    problems: list[str] = []
    notes: list[str] = []


@dataclass(frozen=True, eq=False)
class MeasuredPass:
    """A pass, its row, and the folder with its tables and pictures. `reused` is from an earlier run."""

    settings: Pass
    row: Row
    folder: Path
    record: PassRecord
    reused: bool = False


@dataclass(frozen=True, eq=False)
class _Task:
    """One pass, with all that a worker on another machine needs besides the block's `folder`."""

    folder: Path
    block: str
    camera: Camera
    each: Pass
    row: Row
    settings: RowSettings
    routes: Routes

    def fingerprint(self, detector: NamedDetector) -> str:
        log = self.each.gps or self.camera.gps
        names = filter(None, (*self.each.files, log, self.camera.intrinsics))
        files = [_file_stamps(self.folder / name) for name in names]
        place = (self.routes.origin, self.row.line.path.round(3).tolist()) if log else None
        facts = __version__, detector.model_id, self.settings, self.camera, self.each.depth, files, place
        return hashlib.sha256(ascii(facts).encode()).hexdigest()


def measure_passes(
    folder: Path,
    out: Path,
    settings: SurveySettings,
    layout: Layout,
    detector: NamedDetector,
    workers: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> list[MeasuredPass]:
    """Every pass, each in its own folder below `out`. One that cannot be measured says why."""
    tasks = _tasks(folder.absolute(), settings, layout)
    folders = {task: out / pass_folder(task.each, task.row) for task in tasks}
    prints = {task: task.fingerprint(detector) for task in tasks}
    records = {
        task: record
        for task in (tasks if detector.identified else ())
        if (record := _earlier_record(folders[task])) and record.fingerprint == prints[task]
    }
    reused, waiting = set(records), [task for task in tasks if task not in records]

    def tell(frames: int = 0, total: int | None = None) -> None:
        if progress:
            progress(len(records) + (min(frames / total, 0.99) if total else 0), len(tasks))

    here = workers == 1 and not scheduler
    work = partial(_measure, detector, tell if here else None)
    tell()
    outcomes = map_in_order(
        work, waiting, workers, processes=not here, scheduler=scheduler, shared=[folder]
    )
    with closing(outcomes):
        for task, (record, files) in zip(waiting, outcomes, strict=False):
            if files:
                record.fingerprint = prints[task]
                _keep(folders[task], record, files)
            records[task] = record
            tell()
    return [MeasuredPass(t.each, t.row, folders[t], records[t], t in reused) for t in tasks]


def _tasks(folder: Path, settings: SurveySettings, layout: Layout) -> list[_Task]:
    rows, camera = {id_key(row.name): row for row in layout.rows}, settings.camera
    if unknown := [each.row for each in settings.passes if id_key(each.row) not in rows]:
        first, last = layout.rows[0].name, layout.rows[-1].name
        raise InputError(f"A pass is of row {unknown[0]}, but the layout has rows {first} to {last}.")
    tasks, both_sides, routes = [], settings.both_sides, Routes.of(folder, camera, layout)
    for each in settings.passes:
        row = rows[id_key(each.row)]
        known = RowSettings(
            mm_per_px=camera.mm_per_px,
            post_spacing_m=settings.layout.post_spacing_m,
            length_m=round(row.line.length_m, 4),
            plants=len(row.plants),
            plant_positions_m=tuple(row.trunks_m.round(7).tolist()),
            from_end=each.begins == "end",
            both_sides=both_sides,
            max_depth_m=camera.max_depth_m,
            camera_height_m=camera.height_m,
        )
        tasks.append(_Task(folder, settings.block, camera, each, row, known, routes))
    return tasks


def _measure(
    detector: NamedDetector, progress: Callable[[int, int | None], None] | None, task: _Task
) -> tuple[PassRecord, dict[str, bytes]]:
    """A pass's record and, unless it could not be read, its files. It writes nothing that stays."""
    each, camera, row, folder = task.each, task.camera, task.row, task.folder
    clips = [folder / clip for clip in each.clips]
    try:
        log = task.routes.log(each, row)
        result = measure_row(
            clips,
            settings=task.settings,
            model=detector,
            positions=_positions(task, log),
            depth=each.depth if "{stem}" in each.depth or not each.depth else folder / each.depth,
            intrinsics=folder / camera.intrinsics if camera.intrinsics else camera.focal_px,
            topics=camera.topics,
            fps=camera.frames_per_s,
            progress=progress,
        )
        misfit = result.misfit or _lacks_plants(result, row) or task.routes.strays(log, result, clips)
    except (InputError, OSError) as error:
        return _unmeasured(row, str(error), "could not be read"), {}
    with TemporaryDirectory() as draft:
        write_row(
            Path(draft), result, detector, {"block": task.block, "row": row.name, "side": each.side}
        )
        written = [path for path in Path(draft).rglob("*") if path.is_file()]
        files = {path.relative_to(draft).as_posix(): path.read_bytes() for path in written}
    if misfit:
        return _unmeasured(row, " ".join([*result.problems, misfit]), "does not fit the layout"), files
    return _record_of(result), files


def _positions(task: _Task, log: PositionLog | None) -> PositionLog | StereoPair | None:
    camera, stereo = task.camera, task.each.stereo
    if not (stereo and camera.baseline_m and camera.focal_px):
        return log
    return StereoPair(
        task.folder / stereo[0], task.folder / stereo[1], camera.baseline_m, camera.focal_px
    )


def _keep(out: Path, record: PassRecord, files: dict[str, bytes]) -> None:
    """The record goes first and comes back last, so that it never vouches for another run's files."""
    (out / RECORD).unlink(missing_ok=True)
    with output_folder(out, "row", ROW_RESULTS) as draft:
        for name, content in files.items():
            write_bytes(draft / name, content)
    write_bytes(out / RECORD, record.model_dump_json().encode())


def pass_folder(each: Pass, row: Row) -> str:
    """Readable, safe on any system, and the same wherever the pass stands in the list."""
    words = re.findall(r"[a-z0-9]+", f"row {row.name[:30]} {each.side[:30]}".lower())
    return "-".join(
        [*words, hashlib.sha256(ascii((row.name, each.side, each.clips[0])).encode()).hexdigest()[:6]]
    )


def _file_stamps(path: Path) -> list[tuple[str, int, int]]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(file.name, *file_stamp(file)) for file in files if file.is_file()]


def _earlier_record(out: Path) -> PassRecord | None:
    with suppress(OSError, ValueError):
        if all((out / name).is_file() for name in result_files(out)):
            return PassRecord.model_validate_json((out / RECORD).read_bytes())
    return None


def _lacks_plants(result: RowResult, row: Row) -> str:
    if len(result.plants) == len(row.plants):
        return ""
    return "Nothing gives the film a scale. Set post_spacing_m, mm_per_px or gps."


def _unmeasured(row: Row, problem: str, reason: str) -> PassRecord:
    none, unseen = [np.nan] * len(row.plants), [0.0] * len(row.plants)
    gaps = [(0.0, row.line.length_m, reason)]
    return PassRecord(
        count=none,
        seen_share=unseen,
        status=["failed"] * len(none),
        diameter_mm=none,
        gaps=gaps,
        problems=[problem],
    )


def _record_of(result: RowResult) -> PassRecord:
    diameters, gaps = result.fruit.diameter_mm, result.gaps
    by_plant = pd.Series(diameters).groupby(result.fruit.plant).median()
    tenths, fruit = np.unique(
        np.round(10 * diameters[np.isfinite(diameters)]).astype(int), return_counts=True
    )
    return PassRecord(
        capture=result.capture,
        count=result.plants.count.tolist(),
        seen_share=result.plants.seen_share.tolist(),
        status=result.plants.status.tolist(),
        diameter_mm=by_plant.reindex(range(1, len(result.plants) + 1)).tolist(),
        gaps=list(zip(gaps.start_m.tolist(), gaps.end_m.tolist(), gaps.reason.tolist(), strict=True)),
        sizes=dict(zip(tenths.tolist(), fruit.tolist(), strict=True)),
        problems=list(result.problems),
        notes=list(result.notes),
    )
