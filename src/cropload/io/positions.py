"""Logs of where the camera was: GPX tracks, tables, photos' EXIF and ROS recordings."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from dateutil.parser import parse as parse_date
from PIL import ExifTags, Image

from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.core.footage import PositionLog
from cropload.io.frames import FOLDER_FPS, frame_files
from cropload.io.ros import Recording
from cropload.io.table_files import MAX_FILE_MB
from cropload.io.tables import Table, read_table

LonLat = tuple[float, float]

GPS_ACCURACY_M = 2.0
_POSE_ACCURACY_M = 0.02
_YEAR_1980_S = 315_532_800
_SPREADSHEET_1970 = 25_569
_ALIASES = {
    "time": [
        "time_s",
        "timestamp",
        "time_stamp",
        "datetime",
        "date_time",
        "time_utc",
        "utc",
        "ros_time_stamp",
        "t",
    ],
    "latitude": ["lat", "latitude_deg", "lat_deg"],
    "longitude": ["lon", "long", "lng", "longitude_deg", "lon_deg"],
    "x_m": ["x", "easting", "easting_m"],
    "y_m": ["y", "northing", "northing_m"],
    "z_m": ["z"],
}


def read_positions(
    path: str | os.PathLike[str],
    clock_offset_s: float = 0,
    row_ends: tuple[LonLat, LonLat] | None = None,
    accuracy_m: float | None = None,
    fps: float = FOLDER_FPS,
) -> PositionLog:
    """Read a GPX file, a table, or the EXIF of a folder of frames taken at `fps`.

    A table has `time`, and `latitude` and `longitude`, or `x_m` and `y_m`, or `along_m`.

    Args:
        clock_offset_s: what the log's clock reads, less what the camera's does.
        row_ends: the (longitude, latitude) of the row's start and end, to measure GPS fixes along.
        accuracy_m: the typical error; 2 m for GPS and 2 cm for poses unless given.
    """
    path = Path(path)
    if not np.isfinite(clock_offset_s) or not (accuracy_m is None or 0 < accuracy_m < 1000):
        raise InputError("The clock offset must be a number, and the accuracy between 0 and 1000 m.")
    if path.is_dir():
        rows, kind = _exif_fixes(path, fps), "gps"
    elif path.suffix.lower() == ".gpx":
        rows, kind = _gpx_fixes(path), "gps"
    else:
        rows, kind = _table_fixes(read_table(path, ["time"], _ALIASES))
    log = _log_of(rows, kind, path.name, row_ends)
    time_s = log.time_s - clock_offset_s
    return replace(
        log, time_s=time_s, dated=bool(time_s[0] > _YEAR_1980_S), accuracy_m=accuracy_m or log.accuracy_m
    )


def recorded_positions(recordings: Sequence[Recording]) -> PositionLog | None:
    """The odometry or GPS fixes of recordings that have been played, in the film's time."""
    logged = [each for each in recordings if each.fixes]
    if not logged:
        return None
    rows = np.concatenate([each.fixes for each in logged if each.is_gps == logged[0].is_gps]).reshape(
        -1, 4
    )
    if not logged[0].is_gps:
        return _log_of(rows, "pose", logged[0].topics.position)
    stated_m = rows[np.isfinite(rows).all(axis=1), 3]
    log = _log_of(rows[:, :3], "gps", logged[0].topics.position)
    error_m = float(np.median(stated_m)) if len(stated_m) else 0
    return replace(log, accuracy_m=max(error_m, _POSE_ACCURACY_M)) if error_m else log


def _log_of(
    rows: Floats, kind: str, name: str, row_ends: tuple[LonLat, LonLat] | None = None
) -> PositionLog:
    """The log of `rows` of a time and a place, which may be out of order, repeated or incomplete."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    rows = rows[np.argsort(rows[:, 0])]
    if kind == "gps":
        rows = rows[rows[:, 1:].any(axis=1)]  # receivers write 0, 0 until they have a fix
    times, index, repeats = np.unique(rows[:, 0], return_inverse=True, return_counts=True)
    if len(times) < 2:
        raise InputError(f"{name} has fewer than two positions with a time.")
    places = _in_metres(rows[:, 1:], row_ends, name) if kind == "gps" else rows[:, 1:]
    return PositionLog(
        times,
        np.column_stack([np.bincount(index, axis) / repeats for axis in places.T]),
        GPS_ACCURACY_M if kind == "gps" else _POSE_ACCURACY_M,
        on_row=kind == "along" or (kind == "gps" and row_ends is not None),
    )


def _in_metres(lon_lat: Floats, row_ends: tuple[LonLat, LonLat] | None, name: str) -> Floats:
    """(N, 2) metres along and across the row, or else north and east of the first fix."""
    from pyproj import Geod

    if (np.abs(np.vstack([lon_lat, *(row_ends or ())])) > (180, 90)).any():
        raise InputError(f"{name}: longitude and latitude must be in degrees, within ±180 and ±90.")
    earth = Geod(ellps="WGS84")
    heading = earth.inv(*row_ends[0], *row_ends[1])[0] if row_ends else 0
    origin = np.tile(row_ends[0] if row_ends else lon_lat[0], (len(lon_lat), 1))
    bearing, _, distance = earth.inv(origin[:, 0], origin[:, 1], lon_lat[:, 0], lon_lat[:, 1])
    angle = np.radians(bearing - heading)
    return np.column_stack([distance * np.cos(angle), distance * np.sin(angle)])


def _table_fixes(table: Table) -> tuple[Floats, str]:
    kinds = {"along": ["along_m"], "gps": ["longitude", "latitude"], "pose": ["x_m", "y_m"]}
    for kind, names in kinds.items():
        if all(name in table for name in names):
            names += ["z_m"] * (kind == "pose" and "z_m" in table)
            return np.column_stack([_table_times(table), *map(table.numbers, names)]), kind
    raise InputError(f"{table.name} needs latitude and longitude, or x_m and y_m, or along_m.")


def _table_times(table: Table) -> Floats:
    cells = table.text("time")
    if not any(":" in cell for cell in cells):
        times = table.numbers("time")
        known = times[np.isfinite(times)]
        if len(known) and 30_000 < known.min() < 80_000 and np.ptp(known) < 1:  # a spreadsheet's days
            return np.round((times - _SPREADSHEET_1970) * 86_400, 3)
        while np.nanmax(times, initial=0) > 1e11:  # milli-, micro- or nanoseconds since 1970
            times = times / 1000
        return times
    times = np.full(len(table), np.nan)
    for row, (date, time) in enumerate(zip(table.text("date"), cells, strict=True)):
        text = f"{date} {time}".strip()
        try:
            times[row] = _seconds(text) if time else np.nan
        except (ValueError, OverflowError):
            table.fail(
                row, f"time {text[:40]!r} is unclear. Write seconds, or 2025-02-28 14:30:05+01:00."
            )
    return times


def _seconds(text: str) -> float:
    """Seconds since 1970, of a date and time that is in UTC unless it says otherwise."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        parse = partial(parse_date, text, tzinfos=_zone)
        moment = parse(default=datetime.min)
        day_first = moment if text[:4].isdigit() else parse(dayfirst=True)
        if moment.year == 1 or moment != day_first:
            raise
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _zone(name: str | None, offset_s: int | None) -> int | None:
    if name and offset_s is None:
        raise ValueError("a zone's name can stand for several offsets")
    return offset_s


def _gpx_fixes(path: Path) -> Floats:
    if not path.is_file() or path.stat().st_size > MAX_FILE_MB * 1e6:
        raise InputError(f"{path} does not exist, or is larger than the limit of {MAX_FILE_MB} MB.")
    fixes = []
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag.rpartition("}")[2] == "trkpt":
                if time := element.findtext("{*}time"):
                    fixes.append(
                        (_seconds(time), float(element.attrib["lon"]), float(element.attrib["lat"]))
                    )
                element.clear()
    except (ElementTree.ParseError, ValueError, OverflowError, LookupError) as error:
        raise InputError(f"{path.name} is not a GPX track, or is damaged ({error}).") from error
    return np.array(fixes).reshape(-1, 3)


def _exif_fixes(folder: Path, fps: float) -> Floats:
    files, tag = frame_files(folder), ExifTags.GPS
    fixes = np.full((len(files), 3), np.nan)
    for number, photo in enumerate(files):
        try:
            with Image.open(photo.path) as image:
                gps = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
            fixes[number] = (
                number / fps,
                *(
                    np.array(gps[angle], float)
                    @ (1, 1 / 60, 1 / 3600)
                    * (-1 if gps[side] in ("W", "S") else 1)
                    for angle, side in (
                        (tag.GPSLongitude, tag.GPSLongitudeRef),
                        (tag.GPSLatitude, tag.GPSLatitudeRef),
                    )
                ),
            )
        except (KeyError, ValueError, TypeError, OSError):  # the frames around this one stand in for it
            continue
    return fixes
