"""From photos or arrays to each one's fruit and traits, as a stream."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.types import Detections, Detector, Frame
from cropload.core.units import GRAPE_DENSITY_G_ML
from cropload.geometry.scale import Scale
from cropload.io.photos import PhotoFile, find_photos, focal_length_px, photo_size, read_photo
from cropload.jobs.detectors import NamedDetector, named_detector
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.measure.quality import UNCOUNTABLE, Fault, photo_faults
from cropload.measure.sizing import Sizing, size_fruit
from cropload.measure.traits import Traits, measure_traits, number_bunches

Photo = str | os.PathLike[str] | Pixels | Frame
"""A file, a folder of photos, a uint8 RGB array, or a frame."""
Source = PhotoFile | Frame
Status = Literal["ok", "warning", "failed"]


@dataclass(frozen=True, eq=False)
class PhotoResult:
    """What one photo shows.

    Attributes:
        fruit: None if the photo failed.
        notes: why it failed, or why its count or sizes are in doubt.
        size: the upright photo's (width, height).
    """

    name: str
    fruit: Detections | None
    notes: tuple[str, ...] = ()
    size: tuple[int, int] = (0, 0)
    sizing: Sizing = field(default_factory=Sizing)
    traits: Traits = field(default_factory=Traits)

    @property
    def count(self) -> int | None:
        return None if self.fruit is None else len(self.fruit)

    @property
    def status(self) -> Status:
        return "failed" if self.fruit is None else "warning" if self.notes else "ok"

    @property
    def countable(self) -> bool:
        """Whether the count may stand for its plant."""
        return self.fruit is not None and not UNCOUNTABLE & set(self.notes)

    @property
    def count_in_doubt(self) -> bool:
        """Whether a note concerns the count, and not only the sizes."""
        return any(isinstance(note, Fault) for note in self.notes)


@dataclass(frozen=True)
class Measurer:
    """Reads and measures one photo at a call, from any number of threads."""

    detector: NamedDetector
    scale: Scale
    density_g_ml: float
    budget: PixelBudget = field(default_factory=PixelBudget)

    def __post_init__(self) -> None:
        if not 0.1 <= self.density_g_ml <= 2:
            raise InputError("The fruit's density must be from 0.1 to 2 g/ml.")

    def __call__(
        self, source: Source, use: Callable[[Frame, PhotoResult], None] | None = None
    ) -> PhotoResult:
        """`use` sees the pixels before they are let go. Bad input gives a failed result."""
        try:
            size = photo_size(source.path) if isinstance(source, PhotoFile) else source.pixels.shape[:2]
            with self.budget.holding(math.prod(size)):
                return self._measure(source, use)
        except InputError as error:
            return PhotoResult(source.name, None, (str(error),))

    def _measure(self, source: Source, use: Callable[[Frame, PhotoResult], None] | None) -> PhotoResult:
        frame, focal_px = source if isinstance(source, Frame) else read_photo(*source), None
        if isinstance(source, PhotoFile) and (self.scale.marker_mm or self.scale.distance_mm):
            focal_px = focal_length_px(source.path)
        pixels, fruit = frame.pixels, number_bunches(self.detector(frame))
        sizing = size_fruit(pixels, fruit, self.scale, focal_px)
        result = PhotoResult(
            frame.name,
            fruit,
            tuple(filter(None, [*photo_faults(pixels, fruit), sizing.note])),
            (pixels.shape[1], pixels.shape[0]),
            sizing,
            measure_traits(pixels, fruit, sizing, self.density_g_ml),
        )
        if use:
            use(frame, result)
        return result


def measure_photos(
    photos: Photo | Iterable[Photo],
    *,
    model: str | Path | Detector = "grape",
    scale: Scale | None = None,
    density_g_ml: float = GRAPE_DENSITY_G_ML,
    workers: int | None = None,
) -> Iterator[PhotoResult]:
    """Yield each photo's result in order. Nothing is written or kept, so `photos` may be endless.

    With several workers, a few photos are taken ahead. `workers=1` answers each before taking the next.

    >>> one_berry = lambda frame: Detections(xy=[[5, 5]])
    >>> [photo.count for photo in measure_photos(np.zeros((9, 9, 3), np.uint8), model=one_berry)]
    [1]
    """
    sources, detector = gather_sources(photos), named_detector(model)
    measurer = Measurer(detector, scale or Scale(), density_g_ml)
    return map_in_order(measurer, sources, detector.workers if workers is None else workers)


def gather_sources(photos: Photo | Iterable[Photo]) -> list[PhotoFile] | Iterator[Source]:
    """A list if all are files or folders. With arrays among them, each is taken only when needed."""
    if isinstance(photos, str | os.PathLike | Frame) or (
        isinstance(photos, np.ndarray) and photos.ndim < 4
    ):
        photos = [photos]
    rest: Iterator[Photo] = iter(photos)
    paths: list[str | os.PathLike[str]] = []
    for photo in rest:
        if not isinstance(photo, str | os.PathLike):
            return _stream(itertools.chain(paths, [photo], rest))
        paths.append(photo)
    if not paths:
        raise InputError("No photos were given.")
    return find_photos(paths)


def _stream(photos: Iterable[Photo]) -> Iterator[Source]:
    for number, photo in enumerate(photos, 1):
        if isinstance(photo, str | os.PathLike):
            yield from find_photos([photo])
        else:
            frame = photo if isinstance(photo, Frame) else Frame(np.asarray(photo))
            # Copied, because a camera may fill the same array again while a worker still reads it.
            yield replace(frame, pixels=frame.pixels.copy(), name=frame.name or f"frame-{number:06}")
