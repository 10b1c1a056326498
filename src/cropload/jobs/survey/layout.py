"""A block's layout, from its settings and the files that they name."""

import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.core.ids import id_key, natural_order
from cropload.geometry.layout import (
    Layout,
    Origin,
    Row,
    RowLine,
    in_order,
    line_through,
    nearest_line,
    parallel_lines,
)
from cropload.io.geo import Features, read_features
from cropload.jobs.survey.settings import MAX_PLANTS, MAX_ROWS, LayoutSettings, read_settings

_ROW_NAMES = ["row_id", "row_no", "row_num", "row_number", "row_name"]
_POINT_NAMES = ["pole_number", "post_number", "pole", "post", "order", "end", "id"]
_PLANT_NAMES = [
    f"{word}{end}" for word in ("plant", "vine", "tree") for end in ("", "_id", "_no", "_number")
]
_ROW_AND_PLANT = re.compile(
    r"r(?:ow)?[\W_]*(\d+)[\W_]*(?:vine|plant|tree|[vpt])[\W_]*(\d+)", re.IGNORECASE
)
_ENDS = {"s": "0", "start": "0", "e": "z", "end": "z"}
_MAX_BLOCK_M, _MAX_OFF_LINE_M = 20_000, 3.0

_Points = dict[str, list[tuple[str, Floats]]]


def read_layout(folder: str | os.PathLike[str]) -> Layout:
    """The rows and plants that a block's `survey.toml` describes."""
    return build_layout(read_settings(Path(folder)).layout, Path(folder))


def build_layout(settings: LayoutSettings, folder: Path) -> Layout:
    """Lay the rows out. Files are looked for from `folder`."""
    if not (settings.rows_file or settings.plants_file):
        return _from_spacings(settings)
    rows = plants = None
    if settings.rows_file:
        rows = read_features(
            folder / settings.rows_file, {"row": _ROW_NAMES, "point": _POINT_NAMES}, settings.crs
        )
    if settings.plants_file:
        aliases = {"row": _ROW_NAMES, "plant": [*_PLANT_NAMES, "name", "id"]}
        plants = read_features(folder / settings.plants_file, aliases, settings.crs)
    given = [features for features in (rows, plants) if features]
    if given[0].on_globe != given[-1].on_globe:
        raise InputError("Only one of rows_file and plants_file is on the globe. Give the other's crs.")
    origin = Origin(*given[0].paths[0][0].tolist()) if given[0].on_globe else None
    lines = _lines(rows, origin) if rows else {}
    laid = _surveyed_rows(plants, lines, origin) if plants else _spaced_rows(lines, settings)
    _check_size(len(laid), sum(len(row.plants) for row in laid))
    return Layout(laid, origin, settings.row_spacing_m)


def _from_spacings(settings: LayoutSettings) -> Layout:
    assert settings.plant_spacing_m and settings.row_spacing_m
    _refuse_repeats(settings.rows, "layout.rows has more than one row")
    spacing, origin = settings.plant_spacing_m, None
    ends_m = spacing if settings.first_plant_m is None else 2 * settings.first_plant_m
    lengths = [
        max((plants - 1) * spacing + ends_m, 0.3)
        for plants in _plants_per_row(settings, len(settings.rows))
    ]
    across_m = settings.row_spacing_m * (1 if settings.next_row == "right" else -1)
    lines = parallel_lines(
        lengths, across_m, 90 if settings.bearing_deg is None else settings.bearing_deg
    )
    if settings.longitude is not None and settings.latitude is not None:
        origin = Origin(settings.longitude, settings.latitude)
    return Layout(
        _spaced_rows(dict(zip(settings.rows, lines, strict=True)), settings), origin, abs(across_m)
    )


def _plants_per_row(settings: LayoutSettings, rows: int) -> list[int]:
    """Each row's stated number of plants, or 0."""
    stated = settings.plants_per_row or [0]
    if len(stated) not in (1, rows):
        raise InputError(f"plants_per_row has {len(stated)} numbers for {rows} rows.")
    return stated * (rows // len(stated))


def _spaced_rows(lines: dict[str, RowLine], settings: LayoutSettings) -> list[Row]:
    rows, total = [], 0
    for (name, line), stated in zip(lines.items(), _plants_per_row(settings, len(lines)), strict=True):
        spacing = settings.plant_spacing_m or line.length_m / stated
        first = spacing / 2 if settings.first_plant_m is None else settings.first_plant_m
        plants = stated or max(int((line.length_m - first) / spacing + 1.01), 1)
        _check_size(len(lines), total := total + plants)
        trunks = first + spacing * np.arange(plants, dtype=float)
        if trunks[-1] > line.length_m + spacing:
            raise InputError(f"Row {name} is {line.length_m:.1f} m long, too short for {plants} plants.")
        rows.append(Row(name, line, [str(number + 1) for number in range(plants)], trunks))
    return rows


def _in_metres(features: Features, origin: Origin | None) -> list[Floats]:
    xy = np.vstack(features.paths)
    xy = origin.to_metres(xy) if origin else xy
    if np.ptp(xy, axis=0).max() > _MAX_BLOCK_M or (origin and np.abs(xy).max() > _MAX_BLOCK_M):
        far = int(np.argmax(np.linalg.norm(xy - np.median(xy, 0), axis=1)))
        index = int(np.searchsorted(np.cumsum([len(path) for path in features.paths]), far, "right"))
        features.table.fail(
            index, f"this lies over {_MAX_BLOCK_M // 1000} km from the rest of the block."
        )
    return np.split(xy, np.cumsum([len(path) for path in features.paths])[:-1])


def _lines(features: Features, origin: Origin | None) -> dict[str, RowLine]:
    """Each row's line, or if the file has none, the line through each row's ends or posts."""
    table, paths = features.table, _in_metres(features, origin)
    if drawn := [index for index, path in enumerate(paths) if len(path) > 1]:
        column = next((name for name in ("row", "name", "point", "feature_number") if name in table), "")
        names = table.text(column)
        _refuse_repeats(
            [names[index] for index in drawn], f"{table.name} has more than one line for row"
        )
        courses = {names[index]: paths[index] for index in drawn}
    else:
        courses = {
            row: in_order(np.array([xy for _, xy in sorted(points, key=_post_order)]))
            for row, points in _by_row(table.text("row"), table.text("point"), paths).items()
        }
    if "" in courses:
        raise InputError(f"{table.name} must name the row of every line or point, in a column `row`.")
    lines = {}
    for name in sorted(courses, key=natural_order):
        moved = np.r_[True, np.linalg.norm(np.diff(courses[name], axis=0), axis=1) > 1e-3]
        lines[name] = RowLine(path := courses[name][moved])
        if len(path) < 2 or lines[name].length_m > 2 * np.linalg.norm(path[-1] - path[0]):
            raise InputError(f"{table.name}: row {name} needs two or more points, in order along it.")
    return lines


def _post_order(point: tuple[str, Floats]) -> tuple[str, ...]:
    return natural_order(_ENDS.get(id_key(point[0]), point[0]))


def _by_row(rows: list[str], names: list[str], paths: list[Floats]) -> _Points:
    spelling: dict[str, str] = {}
    points: _Points = defaultdict(list)
    for row, name, path in zip(rows, names, paths, strict=True):
        points[spelling.setdefault(id_key(row), row)].append((name, path[0]))
    return points


def _surveyed_rows(features: Features, lines: dict[str, RowLine], origin: Origin | None) -> list[Row]:
    table, paths = features.table, _in_metres(features, origin)
    rows, names = table.text("row"), table.text("plant")
    if any(len(path) > 1 for path in paths):
        raise InputError(f"{table.name} has lines. A plants_file has one point for each plant.")
    for index, name in enumerate(names):
        if both := _ROW_AND_PLANT.fullmatch(name):
            rows[index], names[index] = rows[index] or both[1], both[2]
    if "" in rows:
        if not lines:
            table.fail(rows.index(""), "the plant has no row. Add a column `row`, or give a rows_file.")
        nearest, line_names = (
            nearest_line(list(lines.values()), np.vstack(paths))[0].tolist(),
            list(lines),
        )
        rows = [row or line_names[index] for row, index in zip(rows, nearest, strict=True)]

    drawn = {id_key(name): (name, line) for name, line in lines.items()}
    laid = []
    for row, points in _by_row(rows, names, paths).items():
        points.sort(key=lambda point: natural_order(point[0]))
        trunks = np.array([xy for _, xy in points])
        if id_key(row) not in drawn and (lines or np.ptp(trunks, axis=0).max() < 0.3):
            raise InputError(f"{table.name}: row {row} needs a line in a rows_file.")
        row, line = drawn.pop(id_key(row)) if lines else (row, line_through(trunks))
        laid.append(_place_plants(row, line, [name for name, _ in points], trunks, table.name))
    if drawn:
        raise InputError(
            f"{table.name} has no plants in row {next(iter(drawn.values()))[0]} of the rows_file."
        )
    return sorted(laid, key=lambda row: natural_order(row.name))


def _place_plants(row: str, line: RowLine, names: list[str], trunks: Floats, file: str) -> Row:
    along = line.along_m(trunks)
    off_line = np.linalg.norm(line.points(along) - trunks, axis=1)
    if off_line.max() > _MAX_OFF_LINE_M:
        raise InputError(
            f"{file}: plant {names[off_line.argmax()]} lies {off_line.max():.1f} m off row {row}. "
            "Correct it, or if the row bends, draw it in a rows_file."
        )
    order = np.argsort(along, kind="stable")
    names = [names[index] or str(place + 1) for place, index in enumerate(order.tolist())]
    _refuse_repeats(names, f"{file}: row {row} has more than one plant")
    # Two plants surveyed at one spot still need an order.
    return Row(row, line, names, along[order] + 1e-6 * np.arange(len(order)))


def _refuse_repeats(names: list[str], message: str) -> None:
    seen = set()
    for name in names:
        if name and id_key(name) in seen:
            raise InputError(f"{message} {name}.")
        seen.add(id_key(name))


def _check_size(rows: int, plants: int) -> None:
    if rows > MAX_ROWS or plants > MAX_PLANTS:
        raise InputError(
            f"A block may have up to {MAX_ROWS:,} rows and {MAX_PLANTS:,} plants. Split it."
        )
