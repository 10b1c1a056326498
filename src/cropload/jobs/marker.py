"""`cropload marker`: the sheet to print."""

from pathlib import Path

from cropload.core.errors import InputError
from cropload.io.atomic import write_bytes
from cropload.report.marker_sheet import marker_sheet


def write_marker_sheet(path: str | Path, side_mm: float = 80, paper: str = "a4") -> None:
    """Write a PDF with the scale marker at true size, on `a4` or `letter` paper."""
    path, sheet = Path(path), marker_sheet(side_mm, paper)
    if path.suffix.lower() != ".pdf":
        raise InputError(f"The sheet is a PDF, so {path.name} must end in .pdf.")
    if path.exists() and path.read_bytes() != sheet:
        raise InputError(f"{path} exists. Delete it or choose another --out.")
    write_bytes(path, sheet)
