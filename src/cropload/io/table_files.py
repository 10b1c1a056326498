"""A CSV file or a spreadsheet as lines of text cells, within limits of size."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from cropload.core.errors import InputError

Lines: TypeAlias = Iterator[tuple[int, list[str]]]

MAX_FILE_MB, MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 200, 2_000_000, 20_000, 30_000_000
_SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # StringIO would hold four bytes a letter
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def file_readings(path: Path) -> Iterator[tuple[Lines, str]]:
    """Each way to see the file as lines of cells, with its separator: a sheet, or a separator, each."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the table in it.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    _check_bytes(path.name, path.stat().st_size)
    content = path.read_bytes() or b"\n"  # no bytes at all would be logged as undecodable
    if path.suffix.lower() in _SPREADSHEETS:
        yield from ((lines, "") for lines in _sheets(content, path.name))
        return
    rows = max(content.count(b"\n"), content.count(b"\r"), 1)
    check_size(path.name, rows, max(map(content.count, _SEPARATORS.encode())) // rows)
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    for separator in _SEPARATORS:
        yield _csv_lines(text.replace("\0", ""), separator, path.name), separator


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} is over the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} "
            "cells. Split it into smaller tables, or delete stray cells far from the rest."
        )


def as_text(value: Any) -> str:
    """A cell's value as a CSV file would have it."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _check_bytes(name: str, size: int) -> None:
    if size > MAX_FILE_MB * 2**20:
        raise InputError(f"{name} holds over {MAX_FILE_MB} MB. Split it into smaller tables.")


def _csv_lines(text: str, separator: str, name: str) -> Lines:
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)), delimiter=separator, skipinitialspace=True
    )
    try:
        for cells in reader:
            check_size(name, 1, len(cells))
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num} is not CSV: {error}.") from None


def _sheets(content: bytes, name: str) -> Iterator[Lines]:
    try:
        if content.startswith(b"PK"):
            _check_archive(zipfile.ZipFile(io.BytesIO(content)), name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            check_size(name, *(sheet.end or (0, 0)))
            rows = sheet.to_python(skip_empty_area=False)
            yield enumerate(([as_text(value) for value in row] for row in rows), 1)
    except InputError:
        raise
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}.") from None


def _check_archive(book: zipfile.ZipFile, name: str) -> None:
    """A small workbook may unpack to gigabytes, and one stray cell makes room for all before it."""
    _check_bytes(name, sum(part.file_size for part in book.infolist()))
    for part in book.infolist():
        if part.filename.startswith("xl/worksheets/") and (
            last := _LAST_CELL.search(book.open(part).read(4096))
        ):
            check_size(
                name, int(last[2]), reduce(lambda sum_, letter: 26 * sum_ + letter - 64, last[1], 0)
            )
