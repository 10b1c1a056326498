"""Upright JPEG pieces of a photo, since browsers read few formats and stall on large pictures."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import Detections
from cropload.io.atomic import write_bytes
from cropload.io.photos import encode_jpeg, read_photo
from cropload.jobs.app.folder import AppFolder
from cropload.jobs.survey.views import plant_views
from cropload.report.overlay import Canvas, shrink
from cropload.runtime.pyramid import Pyramid

TILE_PX, _THUMBNAIL_PX, _FRAME_PX = 1024, 480, 1920
_RING_COLOUR = (255, 0, 255)
_TILING, _SHRINKING = threading.Lock(), threading.Semaphore(2)


def thumbnail(app: AppFolder, photo: Path, key: str) -> bytes:
    path = app.cache("thumbnails", f"{key}.jpg")
    if not path.exists():
        with _SHRINKING:  # a page asks for dozens at once
            write_bytes(path, encode_jpeg(shrink(read_photo(photo).pixels, _THUMBNAIL_PX), 80))
    return path.read_bytes()


def tile(photo: Path, key: str, level: int, column: int, row: int) -> bytes:
    """One square of the photo after `level` halvings. Those at its right and lower edges are cut."""
    with _TILING:
        pyramid, corner = _opened(photo, key), TILE_PX * np.array([column, row])
        size = np.minimum(np.array([pyramid.width, pyramid.height]) // 2**level - corner, TILE_PX)
        if (size <= 0).any():
            raise InputError("That piece lies outside the photo.")
        view = np.zeros((size[1], size[0], 3), np.uint8)
        pyramid.draw(view, np.eye(2) / 2**level, -corner.astype(float))
    return encode_jpeg(view, 90)


@lru_cache(maxsize=2)
def _opened(photo: Path, _: str) -> Pyramid:
    return Pyramid(read_photo(photo).pixels)


class PlantPicture(NamedTuple):
    """A frame of a walk, in which the `fruit` counted there for one plant is outlined."""

    side: str
    time_s: float
    fruit: int
    jpeg: bytes


@lru_cache(maxsize=4)
def plant_pictures(block: Path, row: str, plant: str, *_state: str) -> list[PlantPicture]:
    """The frames behind a surveyed plant's count. `_state` is whatever changes when they do."""
    pictures = []
    for view in plant_views(block, row, plant):
        canvas = Canvas(view.pixels, _FRAME_PX)
        circles = np.column_stack([view.xy, view.diameter_px, view.diameter_px, 0 * view.diameter_px])
        canvas.fruit(Detections(view.xy, ellipse=circles), _RING_COLOUR)
        pictures.append(PlantPicture(view.side, view.time_s, len(view.xy), encode_jpeg(canvas.pixels)))
    return pictures
