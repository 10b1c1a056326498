"""Straight upright bars in one picture: the posts, and whatever looks like one."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Columns, Floats, Pixels, column
from cropload.row.features import shrink

_PIXELS = 76_800  # 320 x 240
_BAND_ROWS = 8
_LEANS = np.tan(np.radians(np.arange(-12, 12.1, 1.0)))
_WIDTHS = (3, 5, 7, 9, 11, 13, 17, 21, 27, 33, 41)
_FULL_WIDTH = 13  # a thinner bar, such as a stake or a shoot, counts for less
_FLANK = 5
_EDGE_NOISE = 40.0
_MOST = 6
_LEAST_SCORE = 0.015


@dataclass(frozen=True, eq=False)
class Bars(Columns):
    """Each bar's `x` at half height, from the picture's centre, and its `width`, in pixels.

    `score` is from 0 to 1, and grows with the share of the picture's height over which the bar shows.
    """

    x: Floats = column()
    width: Floats = column()
    score: Floats = column()


def find_bars(rgb: Pixels, frame_width: int) -> Bars:
    """Find bars that are not green, are plain along their length, and have two straight edges.

    `rgb` may be a reduced copy of a frame `frame_width` pixels wide.
    """
    small = shrink(rgb, math.sqrt(_PIXELS * 3 / rgb.size))
    height, width = small.shape[:2]
    if height < 4 * _BAND_ROWS or width < 2 * _WIDTHS[-1]:
        return Bars.concatenate([])
    face, edge = (_along_leans(cue) for cue in _cues(small))
    edge = np.asarray(cv2.dilate(edge, np.ones((1, 3), np.uint8)), np.float32)
    flank = cv2.blur(face, (_FLANK, 1))
    scores = np.zeros((len(_WIDTHS), *face.shape), np.float32)
    for score, bar in zip(scores, _WIDTHS, strict=True):
        half, out = bar // 2, bar // 2 + _FLANK // 2 + 1
        inside = cv2.blur(face, (bar, 1))[:, out:-out]
        beside = np.maximum(flank[:, : -2 * out], flank[:, 2 * out :])
        edges = np.sqrt(edge[:, out - half : -out - half] * edge[:, out + half : half - out])
        score[:, out:-out] = (inside - beside) * edges * min(bar / _FULL_WIDTH, 1)
    by_width = scores.max(axis=1)
    best = by_width.max(axis=0)
    peaks = np.flatnonzero(
        best >= cv2.dilate(best[None], np.ones((1, 25), np.uint8))[0].clip(_LEAST_SCORE)
    )
    peaks = peaks[np.diff(peaks, prepend=-width) > 12]
    peaks = peaks[np.argsort(-best[peaks])[:_MOST]]
    pixel = frame_width / width
    widths = np.take(_WIDTHS, by_width[:, peaks].argmax(axis=0))
    return Bars((peaks + 0.5 - width / 2) * pixel, widths * pixel, best[peaks])


def _along_leans(cue: Floats) -> Floats:
    """The (leans, width) means of a (height, width) image along lines of each lean."""
    height, width = cue.shape
    count = height // _BAND_ROWS
    bands = cue[: count * _BAND_ROWS].reshape(count, _BAND_ROWS, width).mean(axis=1)
    offsets = np.rint(_LEANS[:, None] * (np.arange(count) - (count - 1) / 2) * _BAND_ROWS).astype(int)
    margin = int(offsets.max())
    padded = np.pad(bands, ((0, 0), (margin, margin)), mode="edge")
    shifted = np.lib.stride_tricks.sliding_window_view(padded, width, axis=1)
    means: Floats = shifted[np.arange(count), offsets + margin].mean(axis=1)
    return means


def _cues(rgb: Pixels) -> tuple[Floats, Floats]:
    """How much each pixel looks like a post's face, and like its edge, from 0 to 1."""
    red, green, blue = (plane.astype(np.float32) for plane in cv2.split(cv2.blur(rgb, (1, 3))))
    light = red + green + blue
    leafy = (2 * green - red - blue) / (light + 30)
    grey, hue = light / 3, green - blue
    across, down = (
        cv2.blur(cv2.Sobel(grey, -1, dx, 1 - dx) ** 2 + cv2.Sobel(hue, -1, dx, 1 - dx) ** 2, (1, 5))
        for dx in (1, 0)
    )
    noise = (_EDGE_NOISE * (light + 60) / 400) ** 2
    face = np.clip(1.7 - leafy / 0.1, 0, 1) * np.clip((730 - light) / 40, 0, 1)
    return face * noise / (noise + down / 4), across / (across + 10 * down + noise)
