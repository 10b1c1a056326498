"""Drawing what was found, and what was wrong, on a photo."""

from collections.abc import Sequence

import cv2
import numpy as np

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.shapes import bunch_boxes, ellipse_outlines
from cropload.core.types import WELL_SEEN, Detections, FruitLabels

Colour = tuple[int, int, int]

OVERLAY_SIDE_PX = 3072
# Bright colours that no leaf or berry has.
_BUNCH_COLOURS = [
    (255, 60, 220),
    (0, 230, 255),
    (255, 150, 0),
    (255, 255, 0),
    (255, 70, 70),
    (130, 150, 255),
]
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_FALSE, _MISSED, _MARKER = (0, 230, 255), (255, 0, 255), (0, 255, 60)
_FAR = (70, 110, 255)
_SUBPIXEL_BITS = 4
_BOX_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])


def shrink(pixels: Pixels, side_px: int) -> Pixels:
    """A copy whose longer side is at most `side_px`."""
    scale = min(side_px / max(pixels.shape), 1)
    size = max(round(pixels.shape[1] * scale), 1), max(round(pixels.shape[0] * scale), 1)
    if scale == 1:
        return pixels.copy()
    while pixels.shape[1] >= 2 * size[0] and len(pixels) >= 2 * size[1]:  # far quicker than INTER_AREA
        pixels = np.asarray(cv2.resize(pixels, None, fx=0.5, fy=0.5), np.uint8)
    return np.asarray(cv2.resize(pixels, size), np.uint8)


class Canvas:
    """A copy of a photo, drawn on in the photo's own coordinates."""

    def __init__(self, pixels: Pixels, side_px: int) -> None:
        self.pixels = shrink(pixels, side_px)
        self.scale = self.pixels.shape[1] / pixels.shape[1]
        self.text_size = max(max(self.pixels.shape) / 2400, 0.4)

    def outlines(self, points: Floats, colour: Colour, thickness: int = 1) -> None:
        """Draw (N, corners, 2) closed lines."""
        fixed = ((points * self.scale - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        cv2.polylines(self.pixels, list(fixed), True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def fruit(self, fruit: Detections, *colours: Colour, shade: Ints | None = None) -> None:
        """Draw outlines, bolder for well-seen fruit, and a small ring where there is no outline.

        With several `colours`, `shade` (N,) picks each fruit's.
        """
        shade = np.zeros(len(fruit), int) if shade is None else shade
        sized = np.isfinite(fruit.ellipse).all(1)
        across = float(np.median(fruit.diameter_px[sized])) * self.scale if sized.any() else 0
        bold, corners = int(np.clip(across / 16, 1, 4)), int(np.clip(2.6 * across**0.5, 12, 32))
        # Thin rings side by side take less time than a thick one, whose every corner is rounded.
        rings = np.where(fruit.visible_share < WELL_SEEN, max(bold // 2, 1), bold) * sized
        row, ring = np.nonzero(np.arange(bold) < rings[:, None])
        grown = fruit.ellipse[row] + np.outer(ring / self.scale, [0, 0, 2, 2, 0])
        points = ellipse_outlines(grown, corners)
        for number, colour in enumerate(colours):
            self.outlines(points[shade[row] == number], colour)
            if (dots := ~sized & (shade == number)).any():
                self.rings(fruit.xy[dots], colour)

    def rings(self, xy: Floats, colour: Colour) -> None:
        across = 12 * self.text_size / self.scale
        self.outlines(
            ellipse_outlines(np.hstack([xy, np.tile([across, across, 0], (len(xy), 1))])), colour, 2
        )

    def crosses(self, fruit: Detections, colour: Colour) -> None:
        reach = np.fmax(fruit.diameter_px, 12 * self.text_size / self.scale)[:, None, None] / 3
        for stroke in ([[-1, -1], [1, 1]], [[-1, 1], [1, -1]]):
            self.outlines(fruit.xy[:, None] + reach * stroke, colour, 2)

    def label(self, text: str, corner: Sequence[float], colour: Colour) -> int:
        """Write on a tab above `corner`, kept within the picture. Returns the tab's right edge."""
        font, weight = cv2.FONT_HERSHEY_SIMPLEX, max(round(self.text_size * 1.6), 1)
        (width, height), margin = (
            cv2.getTextSize(text, font, self.text_size, weight)[0],
            round(6 * self.text_size),
        )
        left = min(round(corner[0] * self.scale), self.pixels.shape[1] - width - 2 * margin)
        bottom = max(round(corner[1] * self.scale), height + 2 * margin)
        cv2.rectangle(
            self.pixels,
            (left, bottom - height - 2 * margin),
            (left + width + 2 * margin, bottom),
            colour,
            -1,
        )
        cv2.putText(
            self.pixels,
            text,
            (left + margin, bottom - margin),
            font,
            self.text_size,
            _BLACK,
            weight,
            cv2.LINE_AA,
        )
        return int(left + width + 2 * margin)


def draw_overlay(
    pixels: Pixels,
    fruit: Detections,
    marker: Floats | None = None,
    side_px: int = OVERLAY_SIDE_PX,
    far: Detections | None = None,
) -> Pixels:
    """Outline each fruit in its bunch's colour, number each bunch, and frame the (4, 2) marker.

    `far` fruit, which is not counted, is crossed out.
    """
    canvas = Canvas(pixels, side_px)
    boxes = bunch_boxes(fruit.xy, fruit.ellipse, fruit.bunch, (pixels.shape[1], pixels.shape[0]))
    shades = len(_BUNCH_COLOURS)
    canvas.fruit(
        fruit, *_BUNCH_COLOURS, _WHITE, shade=np.where(fruit.bunch < 0, shades, fruit.bunch % shades)
    )
    bunches, members = np.unique(fruit.bunch[fruit.bunch >= 0], return_counts=True)
    for shade, colour in enumerate(_BUNCH_COLOURS):
        canvas.outlines(boxes[bunches[bunches % shades == shade]][:, _BOX_CORNERS], colour)
    for bunch, count in zip(bunches.tolist(), members.tolist(), strict=True):
        canvas.label(f"#{bunch + 1}: {count}", boxes[bunch, :2].tolist(), _BUNCH_COLOURS[bunch % shades])
    if marker is not None:
        canvas.outlines(marker[None], _MARKER, 2)
    right = canvas.label(f"{len(fruit)} fruit", (0, 0), _WHITE)
    if far is not None:
        canvas.crosses(far, _FAR)
        canvas.label(f"{len(far)} far or fallen", (right / canvas.scale, 0), _FAR)
    return canvas.pixels


def draw_errors(pixels: Pixels, hits: Detections, false: Detections, missed: FruitLabels) -> Pixels:
    """Draw hits white, false detections cyan and missed labels magenta."""
    canvas, is_dot = Canvas(pixels, OVERLAY_SIDE_PX), np.isnan(missed.box[:, 0])
    canvas.fruit(hits, _WHITE)
    canvas.fruit(false, _FALSE)
    canvas.rings(missed.xy[is_dot], _MISSED)
    canvas.outlines(missed.box[~is_dot][:, _BOX_CORNERS], _MISSED, 2)
    left = 0.0
    for word, marks, colour in (
        ("hit", hits, _WHITE),
        ("false", false, _FALSE),
        ("missed", missed, _MISSED),
    ):
        left = canvas.label(f"{len(marks)} {word}", (left, 0), colour) / canvas.scale
    return canvas.pixels
