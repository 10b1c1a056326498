"""`cropload synth row`: video along rendered rows, with the truth for each frame, fruit and vine."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.columns import Columns, Floats
from cropload.core.errors import InputError
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import csv_writer, write_csv
from cropload.io.labels import coco_writer
from cropload.io.output import output_folder
from cropload.io.video import video_writer
from cropload.jobs.parallel import map_in_order
from cropload.jobs.synth_vines import (
    OUTLINE_COLUMNS,
    PICTURE_RESULTS,
    SynthResult,
    outline_columns,
    write_pictures,
)
from cropload.synth.film import Film, RowFrame
from cropload.synth.options import FilmOptions, RowOptions
from cropload.synth.render import Rendering
from cropload.synth.vine_row import TrueFruit, TruePlants, VineRow, grow_row

MOST_ROWS = 1000
_VERSION = 1
_STARTED_AT = datetime(2026, 8, 1, 9, tzinfo=UTC).timestamp()
# The first row runs east from this longitude and latitude, and the others lie north of it.
_ORIGIN_DEG, _METRES_PER_DEGREE = np.array([8.0, 45.0]), np.array([78846.8, 111131.7])
_GPS_HZ = 5
_ROW_COLUMNS = ("row", "length_m", "start_longitude", "start_latitude", "end_longitude", "end_latitude")


@dataclass(frozen=True)
class _Frames:
    """Draws a film's frames. It travels to a worker as its seed, which is far smaller than its row."""

    film: Film

    def __call__(self, number: int) -> RowFrame:
        return self.film[number]

    def __reduce__(self) -> tuple[Any, ...]:
        row = self.film.row
        return _regrown, (row.seed, row.options, row.number, self.film.options)


def _regrown(seed: int, options: RowOptions, number: int, camera: FilmOptions) -> _Frames:
    return _Frames(Film(grow_row(seed, options, number), camera))


def write_film(
    film: Film,
    path: Path,
    *,
    right: Path | None = None,
    started_at: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_frame: Callable[[int, RowFrame], None] | None = None,
) -> None:
    """Write a pass as an H.264 clip, and the second camera of a stereo pair to `right`."""
    if film.options.width % 2 or film.options.height % 2:
        raise InputError("A video's width and height must be even.")
    with ExitStack() as stack:
        clips = [
            stack.enter_context(video_writer(to, film.options.fps, started_at=started_at))
            for to in (path, right)
            if to
        ]
        frames = map_in_order(_Frames(film), range(len(film)), workers, scheduler=scheduler)
        for number, frame in enumerate(stack.enter_context(closing(frames))):
            for write, pixels in zip(clips, (frame.photo.pixels, frame.right), strict=False):
                write(pixels)
            if on_frame:
                on_frame(number, frame)


def synth_row(
    out: str | Path,
    count: int = 1,
    seed: int = 0,
    options: RowOptions | None = None,
    passes: Sequence[FilmOptions] = (FilmOptions(),),
    *,
    gps_error_m: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SynthResult:
    """Grow `count` rows of one block, and film each of them in every one of `passes`.

    Args:
        gps_error_m: write a GPS log for each pass, whose positions stray by this deviation.
        scheduler: the address of a Dask scheduler, whose workers then draw the frames.
        progress: told the number of frames done, and the number in all.
    """
    if not 1 <= count <= MOST_ROWS:
        raise InputError(f"count must be from 1 to {MOST_ROWS:,}, not {count}.")
    if not passes or len({shot.side for shot in passes}) < len(passes):
        raise InputError("Film one side or both, and each of them once.")
    if gps_error_m is not None and not 0 <= gps_error_m <= 100:
        raise InputError(f"gps_error_m must be from 0 to 100, not {gps_error_m}.")
    results = (*PICTURE_RESULTS, "passes", "truth.csv", "fruit.csv", "posts.csv", "rows.csv")
    frames, total, fruit, started_at = 0, 0, 0, _STARTED_AT
    with (
        output_folder(Path(out), "synth row", results) as draft,
        coco_writer(draft / "annotations.json") as add_coco,
        csv_writer(draft / "truth.csv", ["row", *_names(TruePlants)], {"weight_kg": 4}) as plants,
        csv_writer(draft / "fruit.csv", ["row", "fruit", *_names(TrueFruit)]) as berries,
        csv_writer(draft / "posts.csv", ["row", "along_m"]) as posts,
        csv_writer(draft / "rows.csv", _ROW_COLUMNS) as rows,
    ):

        def keep(name: str, photo: Rendering) -> None:
            write_pictures(draft, name, photo)
            add_coco(f"images/{name}", (photo.camera.width, photo.camera.height), photo.labels)

        def tick() -> None:
            nonlocal frames
            frames += 1
            if progress:
                progress(frames, total)

        for number in range(1, count + 1):
            row = grow_row(seed, options, number)
            plants.write({"row": number, **vars(row.plants)})
            berries.write({"row": number, "fruit": np.arange(len(row.fruit)), **vars(row.fruit)})
            posts.write({"row": number, "along_m": row.posts_m})
            ends = _degrees(_on_map(row, np.array([[0, 0, 0], [row.length_m, 0, 0]])))
            rows.write(dict(zip(_ROW_COLUMNS, (number, row.length_m, *ends.flat), strict=True)))
            films = [Film(row, shot) for shot in passes]
            total = count * sum(map(len, films))

            for film in films:
                folder = draft / "passes" / f"row-{number}-{film.options.side}"
                write = partial(write_film, started_at=started_at, workers=workers, scheduler=scheduler)
                _write_pass(folder, film, write, keep, tick)
                if gps_error_m is not None:
                    _write_gps(folder / "gps.csv", film, started_at, gps_error_m)
                started_at += int(film.duration_s) + 30
            fruit += len(row.fruit)
    return SynthResult(Path(out), frames, fruit)


def _names(table: type[Columns]) -> list[str]:
    return [spec.name for spec in fields(table)]


def _on_map(row: VineRow, points_m: Floats) -> Floats:
    """(N, 2) metres east and north of the first row's start."""
    return np.asarray(points_m[:, ::2] + [0, (row.number - 1) * row.options.row_spacing_m])


def _degrees(on_map_m: Floats) -> Floats:
    degrees: Floats = _ORIGIN_DEG + on_map_m / _METRES_PER_DEGREE
    return degrees


def _write_pass(
    folder: Path,
    film: Film,
    write: Callable[..., None],
    keep: Callable[[str, Rendering], None],
    tick: Callable[[], None],
) -> None:
    """Write the clips and their truth, and `keep` one labelled still for each metre of the row."""
    kept: set[int] = set()
    names = ("frame", "fruit", "far_row", *OUTLINE_COLUMNS)
    with csv_writer(folder / "sightings.csv", names, dict.fromkeys(OUTLINE_COLUMNS, 2)) as sightings:

        def record(number: int, frame: RowFrame) -> None:
            far = frame.fruit_id < 0
            ids = {"fruit": np.where(far, np.nan, frame.fruit_id), "far_row": far.astype(int)}
            sightings.write({"frame": number, **ids, **outline_columns(frame.photo)})
            if 0 <= frame.along_m < film.row.length_m and int(frame.along_m) not in kept:
                kept.add(int(frame.along_m))
                keep(f"{folder.name}-{number:06d}.jpg", frame.photo)
            tick()

        right = folder / "right.mp4" if film.options.baseline_m else None
        write(film, folder / "clip.mp4", right=right, on_frame=record)
    poses = _poses(film, np.arange(len(film)) / film.options.fps)
    write_csv(folder / "poses.csv", {"frame": np.arange(len(film)), **poses}, dict.fromkeys(poses, 4))
    facts = {"version": _VERSION, "focal_px": film.focal_px, "mm_per_px": film.mm_per_px}
    settings = {"film": asdict(film.options), "row": asdict(film.row.options)}
    write_bytes(folder / "camera.json", json.dumps(facts | settings, indent=2).encode())


def _poses(film: Film, times_s: Floats) -> dict[str, Any]:
    cameras = [film.camera_at(time_s) for time_s in times_s]
    position = np.array([camera.position_m for camera in cameras])
    right, down, forward = np.stack([camera.rotation for camera in cameras], 2)
    east, north = _on_map(film.row, position).T
    return {
        "time_s": times_s,
        "along_m": position[:, 0],
        "x_m": east,
        "y_m": north,
        "height_m": -position[:, 1],
        "heading_deg": np.degrees(np.arctan2(forward[0], forward[2])),
        "pitch_deg": np.degrees(np.arcsin(-forward[1])),
        "roll_deg": np.degrees(np.arctan2(right[1], down[1])),
    }


def _write_gps(path: Path, film: Film, started_at: float, error_m: float) -> None:
    """A log from just before the clip to just after it, whose error drifts over seconds."""
    poses = _poses(film, np.arange(-1, film.duration_s + 1, 1 / _GPS_HZ))
    rng, window = np.random.default_rng([film.row.seed, int(started_at)]), 10 * _GPS_HZ
    steps = rng.normal(0, error_m / window**0.5, (len(poses["time_s"]) + window, 2)).cumsum(0)
    longitude, latitude = _degrees(
        np.column_stack([poses["x_m"], poses["y_m"]]) + steps[window:] - steps[:-window]
    ).T
    times = [
        datetime.fromtimestamp(started_at + time_s, UTC).isoformat("T", "milliseconds")
        for time_s in poses["time_s"]
    ]
    write_csv(path, {"time": times, "latitude": latitude, "longitude": longitude})
