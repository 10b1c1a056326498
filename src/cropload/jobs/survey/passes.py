"""Measuring a block's passes, each again only when something that it depends on has changed."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from cropload import __version__
from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog
from cropload.core.ids import id_key
from cropload.geometry.layout import Layout, Row
from cropload.io.atomic import write_bytes
from cropload.io.output import result_files
from cropload.io.positions import GPS_ACCURACY_M, read_positions
from cropload.io.video import Footage
from cropload.jobs.detectors import NamedDetector
from cropload.jobs.row import measure_row
from cropload.jobs.survey.settings import Pass, SurveySettings
from cropload.row.result import RowResult
from cropload.row.settings import RowSettings

Progress = Callable[[int, int | None], None]

_RECORD = "pass.json"


class PassRecord(BaseModel):
    """What the survey keeps of a measured pass.

    Attributes:
        fingerprint: a hash of all that the measurement depends on, this program's version included.
        count, seen_share, diameter_mm: for each of the row's plants; NaN if not measured.
        gaps: the start and end in metres of each stretch to film again, and why.
        sizes: how many fruit have each diameter, in tenths of a millimetre.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    version: int = 1
    fingerprint: str = ""
    count: list[float]
    seen_share: list[float]
    diameter_mm: list[float]
    gaps: list[tuple[float, float, str]]
    sizes: dict[int, int] = {}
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
class PassMeasurer:
    """Measures the passes of the block in `folder`, each into its own folder below `out`."""

    folder: Path
    out: Path
    settings: SurveySettings
    layout: Layout
    detector: NamedDetector

    def measure_all(self, progress: Progress | None) -> list[MeasuredPass]:
        """Every pass. One that cannot be measured has no counts, and says why."""
        rows, passes = {id_key(row.name): row for row in self.layout.rows}, self.settings.passes
        if unknown := [each.row for each in passes if id_key(each.row) not in rows]:
            first, last = self.layout.rows[0].name, self.layout.rows[-1].name
            raise InputError(
                f"A pass is of row {unknown[0]}, but the layout has rows {first} to {last}."
            )
        measured = []
        for done, each in enumerate(passes):
            if progress:
                progress(done, len(passes))
            measured.append(self._measure(each, rows[id_key(each.row)]))
        return measured

    def logged_route(self) -> Floats:
        """(N, 2) where the GPS logs went, in the layout's metres."""
        logs: list[Floats] = [np.empty((0, 2))]
        if origin := self.layout.origin:
            northwards = _pair(origin.to_degrees(np.array([[0.0, 0], [0, 100]])))
            for name in sorted(
                {self.settings.camera.gps, *(each.gps for each in self.settings.passes)} - {""}
            ):
                with suppress(InputError):  # the passes that need it say so
                    log = read_positions(self.folder / name, row_ends=northwards)
                    logs += [log.position_m[:, ::-1]] if _is_gps(log) else []
        return np.vstack(logs)

    def _measure(self, each: Pass, row: Row) -> MeasuredPass:
        clips = [self.folder / clip for clip in each.clips]
        out = self.out / _folder_name(each, row)
        try:
            settings = self._row_settings(each, row)
            fingerprint = self._fingerprint(each, row, settings)
            if (record := _earlier_record(out)) and record.fingerprint == fingerprint:
                return MeasuredPass(each, row, out, record, reused=True)
            positions = self._positions(each, row)
            run = partial(measure_row, block=self.settings.block, row=row.name, side=each.side)
            fps = self.settings.camera.frames_per_s
            result = run(clips, out, settings, model=self.detector, positions=positions, fps=fps)
        except (InputError, OSError) as error:
            return MeasuredPass(each, row, out, _unmeasured(row, str(error), "could not be read"))
        if (
            misfit := result.misfit
            or _lacks_plants(result, row)
            or self._strays(positions, result, clips)
        ):
            record = _unmeasured(row, " ".join([*result.problems, misfit]), "does not fit the layout")
        else:
            record = _record_of(result)
        record.fingerprint = fingerprint
        write_bytes(out / _RECORD, record.model_dump_json().encode())
        return MeasuredPass(each, row, out, record)

    def _row_settings(self, each: Pass, row: Row) -> RowSettings:
        return RowSettings(
            mm_per_px=self.settings.camera.mm_per_px,
            post_spacing_m=self.settings.layout.post_spacing_m,
            length_m=round(row.line.length_m, 4),
            plants=len(row.plants),
            plant_positions_m=tuple(row.trunks_m.round(7).tolist()),
            from_end=each.begins == "end",
            both_sides=self.settings.both_sides,
        )

    def _positions(self, each: Pass, row: Row) -> PositionLog | None:
        camera, origin = self.settings.camera, self.layout.origin
        if not (name := each.gps or camera.gps):
            return None
        ends = _pair(origin.to_degrees(row.line.path[[0, -1]])) if origin else None
        return read_positions(self.folder / name, camera.clock_offset_s, ends, fps=camera.frames_per_s)

    def _fingerprint(self, each: Pass, row: Row, settings: RowSettings) -> str:
        log = each.gps or self.settings.camera.gps
        files = [_file_stamps(self.folder / name) for name in (*each.clips, log) if name]
        place = (self.layout.origin, row.line.path.round(3).tolist()) if log else None
        facts = __version__, self.detector.model_id, settings, self.settings.camera, files, place
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def _strays(self, log: PositionLog | None, result: RowResult, clips: list[Path]) -> str:
        """Why the GPS log says that another row was filmed, if it does."""
        if log is None or not _is_gps(log):
            return ""
        time_s = result.track.time_s + ((Footage(clips).started_at() or 0) if log.dated else 0)
        across_m = np.abs(np.interp(time_s, log.time_s, log.position_m[:, 1], np.nan, np.nan))
        limit_m = (self.layout.row_spacing_m or 3) + 2 * GPS_ACCURACY_M
        if np.mean(across_m > limit_m) < 0.8:
            return ""
        return f"The GPS log runs {np.nanmedian(across_m):.0f} m from this row. Is it another row?"


def _is_gps(log: PositionLog) -> bool:
    """Whether the log's places are metres along and across a line on the globe."""
    return log.on_row and log.position_m.shape[1] == 2


def _pair(lon_lat: Floats) -> tuple[tuple[float, float], tuple[float, float]]:
    start, end = lon_lat.tolist()
    return (start[0], start[1]), (end[0], end[1])


def _folder_name(each: Pass, row: Row) -> str:
    """Readable, safe on any system, and the same wherever the pass stands in the list."""
    words = re.findall(r"[a-z0-9]+", f"row {row.name[:30]} {each.side[:30]}".lower())
    return "-".join(
        [*words, hashlib.sha256(ascii((row.name, each.side, each.clips[0])).encode()).hexdigest()[:6]]
    )


def _file_stamps(path: Path) -> list[tuple[str, int, int]]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()
    ]


def _earlier_record(out: Path) -> PassRecord | None:
    with suppress(OSError, ValueError):
        if all((out / name).is_file() for name in result_files(out)):
            return PassRecord.model_validate_json((out / _RECORD).read_bytes())
    return None


def _lacks_plants(result: RowResult, row: Row) -> str:
    if len(result.plants) == len(row.plants):
        return ""
    return "Nothing gives the film a scale. Set post_spacing_m, mm_per_px or gps."


def _unmeasured(row: Row, problem: str, reason: str) -> PassRecord:
    none, unseen = [np.nan] * len(row.plants), [0.0] * len(row.plants)
    gaps = [(0.0, row.line.length_m, reason)]
    return PassRecord(count=none, seen_share=unseen, diameter_mm=none, gaps=gaps, problems=[problem])


def _record_of(result: RowResult) -> PassRecord:
    diameters, gaps = result.fruit.diameter_mm, result.gaps
    by_plant = pd.Series(diameters).groupby(result.fruit.plant).median()
    tenths, fruit = np.unique(
        np.round(10 * diameters[np.isfinite(diameters)]).astype(int), return_counts=True
    )
    return PassRecord(
        count=result.plants.count.tolist(),
        seen_share=result.plants.seen_share.tolist(),
        diameter_mm=by_plant.reindex(range(1, len(result.plants) + 1)).tolist(),
        gaps=list(zip(gaps.start_m.tolist(), gaps.end_m.tolist(), gaps.reason.tolist(), strict=True)),
        sizes=dict(zip(tenths.tolist(), fruit.tolist(), strict=True)),
        problems=list(result.problems),
        notes=list(result.notes),
    )
