"""The printable sheet with the scale marker."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from cropload.core.errors import InputError
from cropload.geometry.marker import CELLS, marker_cells

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
_SIDES_MM = (20, 150)
_RULER_MM = 100


def marker_sheet(side_mm: float, paper: str) -> bytes:
    """A one-page PDF with the marker at true size, a ruler to check the print, and instructions."""
    if not _SIDES_MM[0] <= side_mm <= _SIDES_MM[1]:
        raise InputError(f"The marker's side must be from {_SIDES_MM[0]} to {_SIDES_MM[1]} mm.")
    if paper.lower() not in PAPERS_MM:
        raise InputError(f"The paper must be one of: {', '.join(PAPERS_MM)}.")
    width, height = PAPERS_MM[paper.lower()]
    figure = Figure(figsize=(width / 25.4, height / 25.4))
    page = figure.add_axes((0, 0, 1, 1), xlim=(-width / 2, width / 2), ylim=(height, 0))
    page.set_axis_off()

    cell, middle = side_mm / CELLS, 110
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    black = (np.argwhere(marker_cells() == 0)[:, None, ::-1] + square - CELLS / 2) * cell + (0, middle)
    # One path for all cells leaves no hairlines between them.
    page.add_patch(PathPatch(Outline.make_compound_path_from_polys(black), color="black", linewidth=0))
    cut = (square[[0, 1, 2, 3, 0]] - 0.5) * (side_mm + 1.6 * cell) + (0, middle)
    page.plot(cut[:, 0], cut[:, 1], color="0.7", linewidth=0.5, linestyle="--")

    ticks = np.arange(0, _RULER_MM + 1, 10) - _RULER_MM / 2
    page.vlines(ticks, 214, 218, color="black", linewidth=0.5)
    page.hlines(218, ticks[0], ticks[-1], color="black", linewidth=0.5)
    instructions = (
        f"Print at 100% (actual size). The ruler must measure {_RULER_MM} mm "
        f"and the black square {side_mm:g} mm.\n"
        "If not, measure the square and give that side instead.\n"
        "Keep the white margin.\nFix the marker flat, beside the fruit, "
        "on the board that the fruit rests against.\n\n"
        f"cropload count PHOTOS --marker-mm {side_mm:g}"
    )
    page.text(0, 225, instructions, ha="center", va="top", fontsize=9, linespacing=1.6)
    content = io.BytesIO()
    figure.savefig(content, format="pdf", metadata={"CreationDate": None, "Title": "cropload marker"})
    return content.getvalue()
