"""The one reader of users' tables: CSV, spreadsheets and DataFrames, as people really save them."""

import os
import re
import sys
import unicodedata
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from cropload.core.errors import InputError
from cropload.io.csv_writer import unguard
from cropload.io.numerals import decimal_mark, parse_number
from cropload.io.table_files import Lines, as_text, check_size, file_readings

if TYPE_CHECKING:
    from pandas import DataFrame

TableSource: TypeAlias = Union[str, os.PathLike[str], "DataFrame"]

_HEADER_LINES = 50
_PLANT_ALIASES = {
    name: [f"{word}{end}" for word in words for end in ("", "_id", "_no", "_number", "_name")]
    for name, words in {"block": ["block"], "row": ["row"], "plant": ["plant", "vine", "tree"]}.items()
}
_SUMMARY = re.compile(r"((grand |block |row |sub[- ]?)?totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as text, by column. `"side" in table` asks for a column; `len` counts rows.

    Attributes:
        name: what messages call the table.
        cells: each column's cells, under its plain name: lower case, words joined by `_`.
        headings: each column's own heading in that form, before aliases.
        lines: each row's line in the file.
        point_is_decimal: whether `1.234` is a fraction even if no other cell shows the decimal mark.
        line_word: what messages call a line.
    """

    name: str
    cells: dict[str, Sequence[str]]
    headings: dict[str, str]
    lines: Sequence[int]
    point_is_decimal: bool
    line_word: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def fail(self, row: int, problem: str) -> NoReturn:
        """Raise an InputError that names the file and the line of `row`."""
        raise InputError(f"{self.name}, {self.line_word} {self.lines[row]}: {problem}")

    def text(self, column: str) -> list[str]:
        """The column's cells without surrounding spaces; all empty if the table lacks it."""
        return [unguard(cell.strip()) for cell in self.cells.get(column, [""] * len(self))]

    def numbers(self, column: str, units: Mapping[str, float] | None = None) -> NDArray[np.float64]:
        """The column's values, NaN where empty; all NaN if the table lacks it.

        With `units`, such as `{"kg": 1, "g": 0.001}`, each value is multiplied by the factor of the
        unit in its cell, or else of the one that ends the heading.
        """
        cells = self.cells.get(column, [""] * len(self))
        distinct = dict.fromkeys(cells, np.nan)
        mark = decimal_mark(distinct)
        if mark is None:
            has_commas = any("," in cell for cell in distinct)
            mark = "." if self.point_is_decimal and not has_commas else self._table_mark
        for cell in distinct:
            try:
                distinct[cell] = self._value(cell, column, mark, units)
            except ValueError as error:
                self.fail(cells.index(cell), f"{column} {cell.strip()[:40]!r} {error}.")
        return np.array([distinct[cell] for cell in cells], np.float64)

    def _value(
        self, cell: str, column: str, mark: str | None, units: Mapping[str, float] | None
    ) -> float:
        value, unit = parse_number(cell, mark)
        if np.isnan(value):
            return value
        if abs(value) > 1e30:
            raise ValueError("is too large")
        heading_unit = self.headings[column].rpartition("_")[2]
        if units is None:
            if unit not in ("", heading_unit):
                raise ValueError("is not a plain number")
            return value
        if (unit or heading_unit) not in units:
            names = ", ".join(f"{column}_{known}" for known in units)
            raise ValueError(f"has no known unit: name the column one of {names}")
        return value * units[unit or heading_unit]

    @cached_property
    def _table_mark(self) -> str | None:
        return decimal_mark(chain.from_iterable(cells[:200] for cells in self.cells.values()))


def read_table(
    source: TableSource,
    required: Sequence[str],
    aliases: Mapping[str, Iterable[str]] | None = None,
    name: str = "The table",
) -> Table:
    """Read the table that has the `required` columns.

    Its header is the first line, on any sheet and with any separator, that names them all. Headings
    are compared in plain form, so `Weight (kg)` is `weight_kg`. `aliases` gives a column's other
    plain names, best first; `vine` and `tree` are always `plant`. Empty rows and totals are skipped.
    `name` stands for a DataFrame in messages.
    """
    spellings = {**_PLANT_ALIASES, **(aliases or {})}
    if isinstance(source, str | os.PathLike):
        name, readings = Path(source).name, file_readings(Path(source))
    else:
        readings = iter([(_frame_lines(source), "")])
    rejected = []
    for lines, separator in readings:
        for _, header in islice(lines, _HEADER_LINES):
            headings = [plain_name(cell) for cell in header]
            names = _apply_aliases(headings, spellings)
            missing = [column for column in required if column not in names]
            if any(headings) and not missing:
                return _gather(name, names, headings, lines, separator)
            if any(headings):
                rejected.append((missing, [cell.strip()[:30] for cell in header[:20]]))
    if not rejected:
        raise InputError(f"{name} is empty.")
    missing, header = min(rejected, key=lambda line: (len(line[0]), -len(line[1])))
    raise InputError(f"{name} has no column {' or '.join(missing)}. Its headings are {header}.")


def plain_name(heading: str) -> str:
    """A heading in lower case, with `_` between its words."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).casefold()))


def _apply_aliases(headings: list[str], aliases: Mapping[str, Iterable[str]]) -> list[str]:
    names = list(headings)
    for column, others in aliases.items():
        if found := next((other for other in (column, *others) if other in names), None):
            names = [column if name == found else name for name in names]
    return names


def _gather(name: str, names: list[str], headings: list[str], lines: Lines, separator: str) -> Table:
    width = max(index for index, column in enumerate(names) if column) + 1
    places = [index for index, column in enumerate(names) if column in _PLANT_ALIASES]
    numbers, by_column = array("q"), [list[str]() for _ in range(width)]
    for number, cells in lines:
        check_size(name, len(numbers), width)
        first = next((cell.strip() for cell in cells if cell.strip()), "")
        if not first or _SUMMARY.fullmatch(first) or first == "```":
            continue
        if separator == "," and any(cell.strip().isdigit() for cell in cells[width:]):
            raise InputError(
                f"{name}, line {number} has more cells than the header. "
                "With decimal commas, separate the cells by semicolons."
            )
        cells = cells[:width] + [""] * (width - len(cells))
        if any(_SUMMARY.fullmatch(cells[index].strip()) for index in places):
            continue
        if plain_name(first) not in headings or [plain_name(c) for c in cells] != headings[:width]:
            numbers.append(number)
            for gathered, cell in zip(by_column, cells, strict=True):
                gathered.append(sys.intern(cell))  # names repeat, and are then held once
    columns: dict[str, Sequence[str]] = {}
    for column, cells in zip(names, by_column, strict=False):
        if column and columns.setdefault(column, cells) != cells:
            raise InputError(f"{name} has two columns named {column}. Rename or remove one.")
    return Table(name, columns, dict(zip(names, headings, strict=True)), numbers, separator != ";")


def _frame_lines(frame: "DataFrame") -> Lines:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), "").itertuples(index=False, name=None)
    return enumerate(([as_text(value) for value in row] for row in chain([frame.columns], rows)), 1)
