"""A block's GPS logs, against its layout."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog
from cropload.geometry.layout import Layout, Origin, Row
from cropload.io.positions import GPS_ACCURACY_M, LonLat, read_positions
from cropload.io.video import Footage
from cropload.jobs.survey.settings import Camera, Pass
from cropload.row.result import RowResult


@dataclass(frozen=True)
class Routes:
    """Reads the logs of the block in `folder`."""

    folder: Path
    camera: Camera
    origin: Origin | None
    row_spacing_m: float

    @classmethod
    def of(cls, folder: Path, camera: Camera, layout: Layout) -> Self:
        return cls(folder, camera, layout.origin, layout.row_spacing_m or 3)

    def log(self, each: Pass, row: Row) -> PositionLog | None:
        """A pass's log, if it has one; measured along its row if that is on the globe."""
        camera = self.camera
        if not (name := each.gps or camera.gps):
            return None
        ends = self._in_degrees(row.line.path[[0, -1]])
        return read_positions(self.folder / name, camera.clock_offset_s, ends, fps=camera.frames_per_s)

    def on_map(self, passes: Sequence[Pass]) -> Floats:
        """(N, 2) where the GPS logs went, in the layout's metres."""
        logs: list[Floats] = [np.empty((0, 2))]
        if northwards := self._in_degrees(np.array([[0.0, 0], [0, 100]])):
            for name in sorted({self.camera.gps, *(each.gps for each in passes)} - {""}):
                with suppress(InputError):  # the passes that need it say so
                    log = read_positions(self.folder / name, row_ends=northwards)
                    logs += [log.position_m[:, ::-1]] if _is_gps(log) else []
        return np.vstack(logs)

    def strays(self, log: PositionLog | None, result: RowResult, clips: list[Path]) -> str:
        """Why the GPS log says that another row was filmed, if it does."""
        if log is None or not _is_gps(log):
            return ""
        footage = Footage(clips, topics=self.camera.topics)
        time_s = result.track.time_s + ((footage.started_at() or 0) if log.dated else 0)
        across_m = np.abs(np.interp(time_s, log.time_s, log.position_m[:, 1], np.nan, np.nan))
        if np.mean(across_m > self.row_spacing_m + 2 * GPS_ACCURACY_M) < 0.8:
            return ""
        return f"The GPS log runs {np.nanmedian(across_m):.0f} m from this row. Is it another row?"

    def _in_degrees(self, ends_m: Floats) -> tuple[LonLat, LonLat] | None:
        if not self.origin:
            return None
        start, end = self.origin.to_degrees(ends_m).tolist()
        return (start[0], start[1]), (end[0], end[1])


def _is_gps(log: PositionLog) -> bool:
    """Whether the log's places are metres along and across a line on the globe."""
    return log.on_row and log.position_m.shape[1] == 2
