"""Reading the tables of plants, samples and blocks, and joining them by name."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.errors import InputError
from cropload.core.ids import id_key, natural_order
from cropload.core.units import TO_HA, TO_KG
from cropload.forecast.block import Block
from cropload.forecast.calibration import CalibrationFile, Setup
from cropload.forecast.counts import combine_views
from cropload.forecast.settings import BlockSettings
from cropload.io.settings import validated
from cropload.io.tables import Table, TableSource, read_table
from cropload.measure.faults import UNCOUNTABLE

_MAX_SIDES, _MAX_CALIBRATION_MB = 8, 20
_SIDE_WORDS = {word: word[0] for word in ("left", "right", "north", "south", "east", "west")}
_WEIGHT_WORDS = ("weight", "crop_weight", "harvest_weight", "yield", "mass")
_COUNT_WORDS = ["berries", "berry_count", "fruit_count", "apples", "pomegranates"]
_WHOLE_BLOCK = ("plants", "area_ha", "harvest_kg")


def _with_units(words: Iterable[str], units: Iterable[str]) -> list[str]:
    return [f"{word}{end}" for word in words for end in (*(f"_{unit}" for unit in units), "")]


_FRUIT_WEIGHTS = ("berry_weight_g", "harvest_berry_weight_g", "berry_weight_error")
SAMPLE_ALIASES = {
    # Last, and never in grams, since "fruit weight" is more often that of one fruit.
    "weight": [
        *_with_units(_WEIGHT_WORDS, TO_KG),
        *TO_KG,
        *_with_units(["fruit_weight", "fruit"], [unit for unit in TO_KG if TO_KG[unit] > 0.1]),
    ],
    "bunches": ["clusters", "bunch_count", "cluster_count"],
}
_BLOCK_ALIASES = {
    "plants": [
        form.format(word)
        for word in ("plant", "vine", "tree")
        for form in ("{}s", "number_of_{}s", "{}_count")
    ],
    **{name: [name.replace("berry", "fruit")] for name in _FRUIT_WEIGHTS},
    "area": _with_units(["area"], TO_HA) + list(TO_HA),
    "harvest": _with_units(["harvest"], [*TO_KG, "t", "tons"])[:-1],
}


@dataclass
class Remarks:
    """What a reader should know: `problems` are input that could not be used, `notes` the rest."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def some(names: list[str]) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def read_blocks(
    plants: TableSource,
    samples: TableSource | None,
    blocks: TableSource | None,
    settings: Mapping[str, Any],
    remarks: Remarks,
) -> list[Block]:
    """Each block of the plants' table. The blocks' table goes before the shared `settings`."""
    table = read_table(plants, ["plant", "count"], {"count": _COUNT_WORDS}, "The plants' table")
    if not len(table):
        raise InputError(f"{table.name} lists no plants.")
    views = _Views(table)
    if len(views.lines) > 1 and (given := [name for name in _WHOLE_BLOCK if settings.get(name)]):
        raise InputError(
            f"{table.name} has several blocks. Give each its {given[0]} in a --blocks table."
        )
    shared = validated(BlockSettings, settings, "Settings")
    own = {} if blocks is None else _read_block_settings(blocks, list(views.lines), settings, remarks)
    found = {
        key: views.block(key, own.get(key, shared), remarks)
        for key in sorted(views.lines, key=natural_order)
    }
    if samples is not None:
        _add_samples(samples, found, remarks)
    return list(found.values())


def read_calibration(path: Path) -> CalibrationFile:
    """Load a `calibration.json`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the calibration.json in it.")
    if path.is_file() and path.stat().st_size > _MAX_CALIBRATION_MB * 2**20:
        raise InputError(f"{path.name} is over {_MAX_CALIBRATION_MB} MB, which no calibration is.")
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as a calibration.json: {error}.") from None
    return validated(CalibrationFile, content, f"{path.name} is no calibration of this version")


def _names(table: Table, column: str) -> list[str]:
    """A column of names, which is either filled in or, unless it names the plants, wholly empty."""
    names = table.text(column)
    if "" in names and (column == "plant" or any(names)):
        table.fail(names.index(""), f"the {column} is empty. Fill it in on every line.")
    return names


def _ranks(names: list[str]) -> Ints:
    """Each name's place from 0 in natural order. Spellings of one name share a place."""
    keys = {name: id_key(name) for name in dict.fromkeys(names)}
    place = {key: n for n, key in enumerate(sorted(dict.fromkeys(keys.values()), key=natural_order))}
    return np.array([place[keys[name]] for name in names])


def _amounts(table: Table, column: str, units: Mapping[str, float] | None = None) -> Floats:
    values = table.numbers(column, units)
    if np.any(values < 0):
        table.fail(int(np.argmax(values < 0)), f"the {column} is negative.")
    return values


def _block_keys(table: Table, known: list[str]) -> list[str]:
    """Each line's block. Where there is only one, either table may leave it unnamed."""
    keys = [id_key(name) for name in _names(table, "block")]
    if len(known) == 1 and len(set(keys)) == 1 and "" in (known[0], keys[0]):
        return known * len(keys)
    if "" in keys:
        raise InputError(f"{table.name} needs a block column, as the plants are in several blocks.")
    return keys


def _is_unusable(status: str, note: str) -> bool:
    """`counts.csv` may be given too, where only the note says that a photo's count is worthless."""
    return status.lower() in ("failed", "unmeasured") or not UNCOUNTABLE.isdisjoint(note.split("; "))


class _Views:
    """The plants' table: a line for each time a side of a plant was counted."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = {column: _names(table, column) for column in ("block", "row", "plant")}
        self.text = {column: table.text(column) for column in ("side", "model_id", "capture", "crop")}
        self.review = np.array([sys.intern(review.lower()) for review in table.text("review")], object)
        self.count = _amounts(table, "count")
        self.count[list(map(_is_unusable, table.text("status"), table.text("note")))] = np.nan
        self.model_count = _amounts(table, "model_count")
        self.diameter = _amounts(table, "diameter_mm")
        self.seen = np.nan_to_num(_amounts(table, "seen_share"), nan=1.0)
        if np.any(self.seen > 1.001):
            table.fail(int(self.seen.argmax()), "seen_share is a share from 0 to 1.")
        self.lines: dict[str, list[int]] = defaultdict(list)
        for line, name in enumerate(self.names["block"]):
            self.lines[id_key(name)].append(line)

    def block(self, key: str, settings: BlockSettings, remarks: Remarks) -> Block:
        lines, rows, plants = self.lines[key], self.names["row"], self.names["plant"]
        row_rank, plant_rank = (
            _ranks([rows[line] for line in lines]),
            _ranks([plants[line] for line in lines]),
        )
        _, first, plant = np.unique(
            row_rank * len(lines) + plant_rank, return_index=True, return_inverse=True
        )
        row_names = [rows[lines[index]] for index in np.unique(row_rank, return_index=True)[1]]
        name = self.names["block"][lines[0]]
        if settings.plants and settings.plants < len(first):
            raise InputError(
                f"{self.table.name} lists {len(first)} plants in block {name!r}, "
                f"which is said to have only {settings.plants}."
            )
        count, checked = self._treated_alike(lines, name, remarks)
        counted = np.array(lines)[~np.isnan(count)].tolist()
        settings = settings.model_copy(update={"crop": settings.crop or self._only("crop", lines)})
        counts, sides = combine_views(
            row_rank[first],
            plant,
            self._sides(lines, counted),
            count,
            self.seen[lines],
        )
        sized = np.nan_to_num(count * (self.diameter[lines] > 0))
        summed = np.bincount(plant, sized * np.nan_to_num(self.diameter[lines]))
        counts = counts.with_diameters(summed / np.maximum(np.bincount(plant, sized), 1e-9))
        capture = self._only("capture", counted) or settings.capture
        setup = Setup(
            model_id=self._only("model_id", counted),
            capture=f"checked {capture or 'photos'}" if checked else capture,
            sides=sides,
            trellis=settings.trellis,
        )
        plant_names = [plants[lines[index]] for index in first]
        weights, bunches = np.full((2, len(first)), np.nan)
        return Block(name, row_names, plant_names, counts, weights, setup, settings, bunches)

    def _treated_alike(self, lines: list[int], block: str, remarks: Remarks) -> tuple[Floats, bool]:
        """A block's counts, and whether a person checked them all. Otherwise they are the model's own.

        Samples that were corrected would calibrate the other plants' uncorrected counts too low.
        """
        count, review = self.count[lines], self.review[lines]
        touched, checked = review != "", review == "checked"
        if not touched.any() or "model_count" not in self.table.cells:
            return count, False
        if checked[~np.isnan(count)].all():
            return count, True
        share = f"{checked.sum():,} of {np.isfinite(count).sum():,}"
        remarks.notes.append(
            f"Corrections{f' in block {block}' if block else ''} are not used, as only {share} counts "
            "are checked. The samples and the rest must be counted alike."
        )
        return np.where(touched, self.model_count[lines], count), False

    def _sides(self, lines: list[int], counted: list[int]) -> Ints:
        written = self.text["side"]
        side = {
            name: _SIDE_WORDS.get(id_key(name), id_key(name))
            for name in {written[line] for line in counted}
        }
        numbers = {name: n for n, name in enumerate(sorted(set(side.values())))}
        if "" in numbers and len(numbers) > 1:
            line = next(line for line in counted if not side[written[line]])
            self.table.fail(line, "the side is empty, though other lines of its block name one.")
        if len(numbers) > _MAX_SIDES:
            raise InputError(f"{self.table.name} names over {_MAX_SIDES} sides: {some(list(numbers))}.")
        return np.array([numbers.get(side.get(written[line], ""), 0) for line in lines])

    def _only(self, column: str, lines: list[int]) -> str:
        values = {id_key(value): value for line in lines if (value := self.text[column][line])}
        if len(values) > 1:
            raise InputError(
                f"{self.table.name} has several values of {column} in one block: {some(list(values))}. "
                "One calibration cannot serve them all: count the block one way."
            )
        return next(iter(values.values()), "")


def _read_block_settings(
    source: TableSource, known: list[str], shared: Mapping[str, Any], remarks: Remarks
) -> dict[str, BlockSettings]:
    table = read_table(source, ["block"], _BLOCK_ALIASES, "The blocks' table")
    plain = ["plants", "growth_factor", *_FRUIT_WEIGHTS]
    columns: dict[str, list[Any]] = {
        **{name: table.numbers(name).tolist() for name in plain},
        **{name: table.text(name) for name in ("trellis", "capture", "crop", "like", "at_harvest")},
        "area_ha": table.numbers("area", TO_HA).tolist(),
        "harvest_kg": table.numbers("harvest", TO_KG | {"t": 1000}).tolist(),
    }
    if unused := sorted(set(table.cells) - {*columns, "block", *_BLOCK_ALIASES}):
        remarks.notes.append(f"{table.name}: these columns are not used: {some(unused)}.")
    settings: dict[str, BlockSettings] = {}
    for line, key in enumerate(_block_keys(table, known)):
        given = {name: v[line] for name, v in columns.items() if v[line] != "" and v[line] == v[line]}
        own = validated(BlockSettings, {**shared, **given}, f"{table.name}, line {table.lines[line]}")
        if settings.setdefault(key, own) != own:
            table.fail(line, "this block is listed twice.")
    if known == [""] and len(settings) > 1:
        raise InputError(
            f"{table.name} has several blocks, but the plants' table names none. Add a block column."
        )
    unlisted = [key for key in known if key not in settings]
    uncounted = [key for key in settings if key not in known]
    if unlisted and uncounted:
        remarks.problems.append(
            f"{table.name} has no line for block {some(unlisted)}. Is it misspelt as {some(uncounted)}?"
        )
    elif uncounted:
        remarks.notes.append(f"{table.name} has blocks with no listed plants: {some(uncounted)}.")
    return settings


def _add_samples(source: TableSource, blocks: dict[str, Block], remarks: Remarks) -> None:
    table = read_table(source, ["plant", "weight"], SAMPLE_ALIASES, "The samples' table")
    weights, bunches = _amounts(table, "weight", TO_KG), _amounts(table, "bunches")
    rows, plants = _names(table, "row"), _names(table, "plant")
    places: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    # Counts of one pass or one folder name no row. Plant numbers from several rows cannot be theirs.
    needs_row = len(set(map(id_key, rows))) > 1 and any(id_key(name).isdecimal() for name in plants)
    by_row = {key: any(rows) and (needs_row or any(block.row_names)) for key, block in blocks.items()}
    weighed_names = set(map(id_key, plants))
    for key, block in blocks.items():
        for index, plant in enumerate(map(id_key, block.plant_names)):
            if plant in weighed_names:
                row = block.row_names[block.counts.row[index]] if by_row[key] else ""
                places[key, id_key(row), plant].append(index)

    unknown, keys = [], _block_keys(table, list(blocks))
    for line, key in enumerate(keys):
        row_key = id_key(rows[line]) if by_row.get(key) else ""
        matches = places.get((key, row_key, id_key(plants[line])), [])
        if np.isnan(weights[line]):
            continue
        if len(matches) > 1:
            table.fail(line, f"several rows have a plant {plants[line]}. Add a row column.")
        if not matches:
            unknown.append(
                f"line {table.lines[line]} ({' / '.join(filter(None, [key, rows[line], plants[line]]))})"
            )
            continue
        block, index = blocks[key], matches[0]
        if not np.isnan(block.weighed_kg[index]) and block.weighed_kg[index] != weights[line]:
            table.fail(
                line, f"{block.label(index)} has two weights. Keep one, or add them if both are parts."
            )
        block.weighed_kg[index], block.bunches[index] = weights[line], bunches[line]
    if unknown and not set(keys) & set(blocks):
        listed = some([block.name for block in blocks.values()])
        remarks.problems.append(f"{table.name} is of block {keys[0]}, but the plants are in {listed}.")
    elif unknown:
        remarks.problems.append(f"{table.name}: left out, as no such plant is listed: {some(unknown)}.")
    if empty := [f"line {table.lines[line]}" for line in np.flatnonzero(np.isnan(weights)).tolist()]:
        remarks.notes.append(f"{table.name}: left out, as the weight is empty: {some(empty)}.")
