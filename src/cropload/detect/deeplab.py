"""Fruit as the round parts of a fruit mask, for the staged-transfer recipe's network."""

from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.shapes import mask_ellipse
from cropload.core.types import WELL_SEEN, Detections, Frame
from cropload.detect.detector import Model
from cropload.geometry.blobs import Blob, connected, enlarge, label_image, split_touching
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid
from cropload.runtime.tiling import run_tiled

WORKING_PX = 1536
"""A photo's longer side is reduced to this, as that of the field photos was for training."""
STRIDE = 4
SMALLEST_FRUIT_PX = 10


@dataclass(frozen=True)
class DeepLabModel(Model):
    """A fruit's score is the mean probability of its pixels."""

    segmenter: MapFunction

    def __call__(self, frame: Frame) -> Detections:
        return self._find(frame.pixels)[0]

    def segment(self, frame: Frame) -> tuple[Detections, Ints]:
        """The fruit, and their label image."""
        fruit, numbers = self._find(frame.pixels)
        return fruit, enlarge(numbers, frame.pixels.shape[:2])

    def _find(self, pixels: Pixels) -> tuple[Detections, Ints]:
        chance = fruit_probability(self.segmenter, pixels)
        patches = connected(chance > self.card.thresholds.fruit, np.pi / 4 * SMALLEST_FRUIT_PX**2)
        blobs = [part for patch in patches for part in split_touching(patch, SMALLEST_FRUIT_PX / 2)]
        zoom = max(pixels.shape[:2]) / max(chance.shape)
        ellipses = np.reshape([_whole_outline(blob) for blob in blobs], (-1, 5))
        seen = np.array([blob.area for blob in blobs]) / (np.pi / 4 * ellipses[:, 2] * ellipses[:, 3])
        fruit = Detections(
            xy=zoom * np.array([mask_ellipse(blob.mask)[:2] + blob.corner for blob in blobs]),
            score=np.array([chance[blob.box][blob.mask].mean() for blob in blobs]),
            ellipse=ellipses * [zoom, zoom, zoom, zoom, 1],
            visible_share=seen.clip(0, 1),
        )
        return fruit, label_image(blobs, chance.shape)


def fruit_probability(segmenter: MapFunction, pixels: Pixels) -> Floats:
    """Each pixel's probability of being fruit, in the photo reduced to `WORKING_PX`."""
    scale = min(WORKING_PX / max(pixels.shape[:2]), 1)
    background, fruit = run_tiled(segmenter, Pyramid(np.ascontiguousarray(pixels)), scale, STRIDE)
    height, width = (max(int(side * scale + 1e-6), 1) for side in pixels.shape[:2])
    chance = 0.5 + np.tanh(cv2.resize(fruit - background, None, fx=STRIDE, fy=STRIDE) / 2) / 2
    return np.asarray(chance[:height, :width], np.float32)


def _whole_outline(blob: Blob) -> Floats:
    """The ellipse of a blob's hull, or the circle around it if that is only part of a round fruit."""
    hull = cv2.convexHull(np.argwhere(blob.mask)[:, ::-1].astype(np.int32))
    (x, y), radius = cv2.minEnclosingCircle(hull)
    filled = np.asarray(cv2.fillConvexPoly(np.zeros(blob.mask.shape, np.uint8), hull, 1), bool)
    circle = np.array([x + 0.5, y + 0.5, 2 * radius + 1, 2 * radius + 1, 0])
    ellipse = mask_ellipse(filled) if filled.sum() >= WELL_SEEN * np.pi * radius**2 else circle
    placed: Floats = ellipse + np.pad(blob.corner, (0, 3))
    return placed
