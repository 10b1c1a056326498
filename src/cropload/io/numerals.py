"""Numbers as people type them: decimal commas, grouped thousands, a unit behind."""

import re
import unicodedata
from collections.abc import Iterable

_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null"}
_NUMERAL = re.compile(r"([+-]?[\d.,](?:[\d.,]|[ '’](?=\d{3}))*)(e[+-]?\d+)? ?([^\W\d]*)\.?")
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d*)?"),
}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells show beyond doubt, or None if they show neither or both.

    >>> decimal_mark(["1,234", "4,5"]), decimal_mark(["1,234", "12"])
    (',', None)
    """
    shown = set()
    for cell in cells:
        if ("," in cell or "." in cell) and (found := _NUMERAL.fullmatch(_plain(cell))):
            marks = _possible_marks(found[1])
            shown.update(marks if len(marks) == 1 else [])
    return shown.pop() if len(shown) == 1 else None


def parse_number(cell: str, mark: str | None) -> tuple[float, str]:
    """A cell's value (NaN if empty) and its unit, if any. `mark` decides what `1,234` means.

    Raises ValueError with the end of a sentence that starts with the cell.

    >>> parse_number("1.234,5 kg", None)
    (1234.5, 'kg')
    """
    text = _plain(cell)
    if text in _MISSING:
        return float("nan"), ""
    found = _NUMERAL.fullmatch(text)
    marks = _possible_marks(found[1]) if found else []
    if not found or not marks or not any(map(str.isdigit, found[1])):
        raise ValueError("is not a number")
    digits, exponent, unit = found.groups("")
    if not _TWO_READINGS.fullmatch(digits):
        mark = marks[0]
    elif mark is None:
        whole, part = re.split("[.,]", digits)
        raise ValueError(f"has two readings: write {whole}{part}, or {digits}0 for the fraction")
    return float(re.sub(rf"[^\d{mark}+-]", "", digits).replace(",", ".") + exponent), unit


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-")


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, pattern in _WITH_DECIMAL_MARK.items() if pattern.fullmatch(digits)]
