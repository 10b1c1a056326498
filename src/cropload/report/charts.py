"""Charts as SVG, in the pages' colours."""

import io
import warnings
from collections.abc import Callable

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cropload.report.page import data_uri

ACCENT, SECOND, MUTED, ALERT = "#5b2a6e", "#8fb339", "#686272", "#c9541a"
_STYLE = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cropload",
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b9b3c0",
    "axes.labelcolor": MUTED,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}


def chart(draw: Callable[[Axes], None], width_in: float = 4.8, height_in: float = 3.0) -> str:
    """The address, for an `<img>`, of what `draw` puts on fresh axes."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure, content = Figure((width_in, height_in), layout="constrained"), io.BytesIO()
        draw(figure.add_subplot())
        figure.savefig(
            content, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator", "Type"])
        )
    return data_uri(content.getvalue(), "image/svg+xml")


def label(name: str) -> str:
    """A user's name, made short and printable for an axis."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= 12 else text[:11] + "…"
