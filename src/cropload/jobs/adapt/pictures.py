"""Pictures of what each stage is taught."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cropload.core.columns import Pixels
from cropload.core.types import COUNTABLE, Detections, FruitLabels
from cropload.io.photos import read_photo, write_image
from cropload.jobs.adapt.beliefs import Beliefs
from cropload.report.overlay import draw_overlay
from cropload.train.examples import Source

FIELD_PICTURES, PASTED_PICTURES = 24, 8
_DOUBT_COLOUR = (0, 200, 255)


def draw_stage(folder: Path, field: Sequence[Beliefs], pasted: Source) -> None:
    """Some field photos and pasted scenes, with fruit outlined and doubtful places in blue."""
    for beliefs in field[:: -(-len(field) // FIELD_PICTURES)]:
        pixels = read_photo(beliefs.file.path).pixels
        write_image(folder / beliefs.file.name, _drawn(pixels, beliefs.fruit, beliefs.doubtful))
    for number, load in enumerate(pasted.loaders[:PASTED_PICTURES], 1):
        scene = load()
        write_image(
            folder / f"pasted-{number}.jpg",
            _drawn(scene.photo.pixels, scene.labels.fruit, scene.doubtful),
        )


def _drawn(pixels: Pixels, fruit: FruitLabels, doubtful: Pixels | None) -> Pixels:
    tinted = pixels.copy()
    if doubtful is not None:
        doubt = cv2.resize(doubtful, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
        tinted[doubt] = 0.6 * tinted[doubt] + 0.4 * np.array(_DOUBT_COLOUR)
    fruit = fruit[fruit.visible_share >= COUNTABLE]
    return draw_overlay(
        tinted, Detections(fruit.xy, ellipse=fruit.ellipse, visible_share=fruit.visible_share)
    )
