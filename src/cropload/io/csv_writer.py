"""Writing CSV files in batches, atomically, with text that no spreadsheet runs as a formula."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from cropload.io.atomic import replacing

_NEEDS_GUARD = re.compile(r"'*[=+\-@\s]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_BATCH_ROWS = 10_000


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return "'" + text if _NEEDS_GUARD.match(text) else text


def unguard(cell: str) -> str:
    """Undo `guard`."""
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell, 1) else cell


class CsvWriter:
    """The open table that `csv_writer` yields."""

    def __init__(self, file: TextIO, names: Sequence[str], decimals: Mapping[str, int]) -> None:
        self._file, self._names, self._decimals = file, names, decimals
        file.write(",".join(_cell(name, "") for name in names) + "\n")

    def write(self, columns: Mapping[str, Any]) -> None:
        """Append rows. A value is a sequence, or one scalar for all rows; only scalars make one row.

        None, NaN and columns left out are written as empty cells.
        """
        if unknown := set(columns) - set(self._names):
            raise ValueError(f"Columns {sorted(unknown)} are not in the header.")
        patterns, arrays = [], []
        for name in self._names:
            values = columns.get(name)
            number = self._number_pattern(name, values)
            if values is None or np.isscalar(values):
                patterns.append(_cell(values, number).replace("%", "%%"))
                continue
            array = np.asarray(values, None if hasattr(values, "dtype") else object)
            plain = array.dtype.kind in "iuf" and bool(np.isfinite(array).all())
            patterns.append(("%d" if array.dtype.kind in "iu" else number) if plain else "%s")
            arrays.append(array if plain else _cells(array, number))
        self._write_rows(",".join(patterns) + "\n", arrays)

    def _number_pattern(self, name: str, values: Any) -> str:
        if name in self._decimals:
            return f"%.{self._decimals[name]}f"
        return "%.7g" if getattr(values, "dtype", None) == np.float32 else "%.14g"

    def _write_rows(self, pattern: str, arrays: list[NDArray[Any]]) -> None:
        # One `%` for a whole batch keeps the loop over cells in C.
        for start in range(0, max(map(len, arrays), default=1), _BATCH_ROWS):
            batch = [array[start : start + _BATCH_ROWS].tolist() for array in arrays]
            rows = len(batch[0]) if batch else 1
            self._file.write(pattern * rows % tuple(chain.from_iterable(zip(*batch, strict=True))))


def _cells(values: NDArray[Any], number_pattern: str) -> NDArray[Any]:
    if values.dtype.kind != "f":
        return np.array([_cell(value, number_pattern) for value in values.tolist()], object)
    cells, known = np.full(len(values), "", object), np.isfinite(values)
    cells[known] = (f"{number_pattern} " * int(known.sum()) % tuple(values[known].tolist())).split()
    return cells


def _cell(value: Any, number_pattern: str) -> str:
    if isinstance(value, float | np.floating):
        return number_pattern % value if math.isfinite(value) else ""
    if value is None or isinstance(value, int | np.integer):
        return "" if value is None else str(value)
    text = guard(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


@contextmanager
def csv_writer(
    path: Path, names: Sequence[str], decimals: Mapping[str, int] | None = None
) -> Iterator[CsvWriter]:
    """Open a UTF-8 table with these columns. It replaces `path` only if the block succeeds."""
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield CsvWriter(file, names, decimals or {})


def write_csv(path: Path, columns: Mapping[str, Any], decimals: Mapping[str, int] | None = None) -> None:
    """Write a whole table, given as a mapping of columns or a DataFrame."""
    names = list(columns)
    with csv_writer(path, names, decimals) as table:
        table.write({name: columns[name] for name in names})
