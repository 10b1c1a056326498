"""The picture of a whole row: its views side by side, with fruit, posts, plants and gaps marked."""

import math

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.row.result import RowResult

_LINE_PX = 2400
_MOST_PIXELS = 16_000_000
_SMALLEST_RING_PX = 4
_TOP, _BOTTOM = 22, 26
_PAPER, _INK, _UNSEEN = (255, 255, 255), (30, 30, 30), (205, 205, 205)
_FRUIT, _POST, _GAP = (255, 60, 220), (0, 200, 255), (215, 40, 40)


def draw_row(result: RowResult) -> Pixels:
    """The row as the camera saw it, wrapped into lines. Plants are named above, distances below."""
    start, end = min(t.start_px for t in result.tiles), max(t.end_px for t in result.tiles)
    frame_height = result.frame_size[1]
    affordable = math.sqrt(_MOST_PIXELS * frame_height / (end - start))
    height = max(round(min(len(result.tiles[0].pixels), affordable)), 8)
    scale = height / frame_height
    length = math.ceil((end - start) * scale) + 1
    band = np.full((_TOP + height + _BOTTOM, length, 3), 255, np.uint8)
    picture = band[_TOP:-_BOTTOM]
    picture[:] = _UNSEEN

    def columns(along_px: Floats | list[float]) -> list[int]:
        at = np.asarray(along_px, float)
        return [*np.rint((at - start if result.rightwards else end - at) * scale).astype(int).tolist()]

    for tile in result.tiles:
        left, right = sorted(columns([tile.start_px, tile.end_px]))
        picture[:, left : right + 1] = cv2.resize(tile.pixels, (right + 1 - left, height))
    x = np.clip(columns(result.fruit.along_px), 0, length - 2).astype(int)
    y = np.clip(height - result.fruit.height_px * scale, 0, height - 2).astype(int)
    radius = np.nan_to_num(result.fruit.diameter_px) * scale / 2
    large = radius > _SMALLEST_RING_PX
    for down, across in np.ndindex((2, 2) if height > 150 else (1, 1)):
        picture[y[~large] + down, x[~large] + across] = _FRUIT
    for column, line, size in np.column_stack([x, y, radius])[large].round().astype(int).tolist():
        cv2.circle(band, (column, _TOP + line), size + 1, _FRUIT, 1, cv2.LINE_AA)
    gaps = np.nan_to_num(result.gaps.start_px, nan=start), np.nan_to_num(result.gaps.end_px, nan=end)
    for left, right in zip(*map(columns, gaps), strict=True):
        cv2.rectangle(band, (left, _TOP), (right, _TOP + height), _GAP, 3)

    px_per_m = result.px_per_m
    if np.isfinite(px_per_m):
        plants = result.plants
        edges = zip(columns(plants.start_m * px_per_m), columns(plants.end_m * px_per_m), strict=True)
        for number, count, (first, last) in zip(plants.plant, plants.count, edges, strict=True):
            for edge in (first, last):
                cv2.line(band, (edge, 0), (edge, _TOP + height), _PAPER if height > 60 else _INK, 1)
                cv2.line(band, (edge, 0), (edge, _TOP), _INK, 1)
            label = f"{number}: " + ("not measured" if np.isnan(count) else f"{count:.0f}")
            _write(
                band, label if abs(last - first) > 9 * len(label) else "", min(first, last) + 4, _TOP - 6
            )
    for column in columns(result.posts.along_px):
        cv2.line(band, (column, _TOP), (column, _TOP + height), _POST, 2)
    unit, unit_px = ("m", px_per_m) if np.isfinite(px_per_m) else ("px", 1.0)
    step = 10 ** math.ceil(math.log10(90 / (unit_px * scale)))
    marks = step * np.arange(math.ceil(start / unit_px / step), end / unit_px / step)
    for mark, column in zip(marks, columns(marks * unit_px), strict=True):
        cv2.line(band, (column, _TOP + height), (column, _TOP + height + 6), _INK, 1)
        _write(band, f"{mark + 0:.10g} {unit}", column + 3, _TOP + height + 16)
    return _wrapped(band)


def _write(band: Pixels, text: str, x: int, y: int) -> None:
    cv2.putText(band, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _INK, 1, cv2.LINE_AA)


def _wrapped(band: Pixels) -> Pixels:
    height, length = band.shape[:2]
    lines = math.ceil(length / max(_LINE_PX, math.sqrt(height * length)))
    width = math.ceil(length / lines)
    padded = np.pad(band, ((0, 0), (0, lines * width - length), (0, 0)), constant_values=255)
    return np.vstack(np.hsplit(padded, lines))
