"""Drawing where to cut a date bunch."""

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.dates.cuts import Cut
from cropload.dates.views import Axis
from cropload.report.overlay import OVERLAY_SIDE_PX, Canvas

_CUT, _AXIS, _WHITE = (255, 60, 220), (0, 230, 255), (255, 255, 255)


def draw_cut(pixels: Pixels, axis: Axis, cut: Cut, headline: str, caution: str) -> Pixels:
    """The base and the start of the fruit in cyan; the cut, boxed by its interval, in magenta."""
    canvas = Canvas(pixels, OVERLAY_SIDE_PX)
    fine = max(round(2 * canvas.text_size), 1)

    def box(half_cm: float, low_cm: float, high_cm: float) -> Floats:
        corners = [(-half_cm, low_cm), (half_cm, low_cm), (half_cm, high_cm), (-half_cm, high_cm)]
        return np.array([[axis.place(*corner) for corner in corners]])

    for outline in (
        box(6, 0, 0),
        box(3, cut.bare_cm, cut.bare_cm),
        box(0, 0, cut.cut_cm or cut.bare_cm),
    ):
        canvas.outlines(outline, _AXIS, fine)
    if cut.cut_cm is not None and cut.low_cm is not None and cut.high_cm is not None:
        canvas.outlines(box(22, cut.low_cm, cut.high_cm), _CUT, fine)
        canvas.outlines(box(30, cut.cut_cm, cut.cut_cm), _CUT, 2 * fine)
    canvas.label(caution, (0, len(pixels)), _WHITE)
    canvas.text_size *= 1.4
    canvas.label(headline, (0, 0), _WHITE)
    return canvas.pixels


def draw_review(before: Pixels, after: Pixels, disc: Floats | None, captions: tuple[str, str]) -> Pixels:
    """A bunch with the (K, 2) outline of its cutting disc, and beside it the same bunch thinned."""
    left, right = Canvas(before, OVERLAY_SIDE_PX), Canvas(after, OVERLAY_SIDE_PX)
    if disc is not None:
        left.outlines(disc[None], _CUT, 2)
    for canvas, caption in zip((left, right), captions, strict=True):
        canvas.label(caption, (0, len(before)), _WHITE)
    return np.hstack([left.pixels, right.pixels])


def draw_box(pixels: Pixels, corners: Floats) -> Pixels:
    """A bunch in the (4, 2) corners of its smallest box."""
    canvas = Canvas(pixels, OVERLAY_SIDE_PX)
    canvas.outlines(corners[None], _CUT, 2)
    return canvas.pixels
