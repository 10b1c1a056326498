"""From what a user gives as photos, with their depth and corrections, to a task for each."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.types import Detections, Frame
from cropload.geometry.depth import DepthImage, Intrinsics
from cropload.io.depth import pair_depths, read_intrinsics
from cropload.io.photos import PhotoFile, find_photos, holds_depth
from cropload.jobs.corrections import Correction, correction_of
from cropload.measure.ranging import DepthCamera

Photo = str | os.PathLike[str] | Pixels | Frame
"""A file, a folder of photos, a uint8 RGB array, or a frame."""
_UNCORRECTED = Correction()


@dataclass(frozen=True, eq=False)
class Depth:
    """Depth images that are aligned to the photos, and their camera.

    Attributes:
        images: for files, a file, a folder or a name with `{stem}`. For arrays, an array for each.
        intrinsics: of the colour camera: an `Intrinsics`, a file, or `"fx,fy,cx,cy"`.
        focal_px, focal_35mm: instead of `intrinsics`. With none of the three, EXIF is used.
        max_depth_m: fruit beyond it is not counted. By default that is the fruit across an alley.
        unit_mm: of whole-number depths. Floats are metres.
    """

    images: str | os.PathLike[str] | DepthImage | Iterable[DepthImage]
    intrinsics: Intrinsics | str | os.PathLike[str] | None = None
    focal_px: float | None = None
    focal_35mm: float | None = None
    max_depth_m: float | None = None
    unit_mm: float = 1.0

    def camera(self) -> DepthCamera:
        """These settings, checked, with any file read."""
        stated = self.intrinsics
        return DepthCamera(
            read_intrinsics(stated) if isinstance(stated, str | os.PathLike) else stated,
            self.focal_px,
            self.focal_35mm,
            self.max_depth_m,
            self.unit_mm,
        )


@dataclass(frozen=True, eq=False)
class Task:
    """One photo to measure.

    Attributes:
        found: what the model found in it before, which spares finding it again.
        problem: why it fails, if that is known already.
    """

    photo: PhotoFile | Frame
    depth: Path | DepthImage | None = None
    correction: Correction = _UNCORRECTED
    found: Detections | None = None
    problem: str = ""

    def corrected(self) -> "Task":
        """The same, with the corrections that are stored for its file."""
        if isinstance(self.photo, Frame):
            return self
        try:
            return replace(self, correction=correction_of(self.photo.path))
        except InputError as error:
            return replace(self, problem=str(error))
        except OSError as error:
            return replace(self, problem=f"{self.photo.name} cannot be read: {error.strerror}.")


def gather_tasks(photos: Photo | Iterable[Photo], depth: Depth | None) -> list[Task] | Iterator[Task]:
    """A list if all are files or folders. With arrays among them, each is taken only when needed."""
    if isinstance(photos, str | os.PathLike | Frame) or (
        isinstance(photos, np.ndarray) and photos.ndim < 4
    ):
        photos = [photos]
    rest: Iterator[Photo] = iter(photos)
    paths: list[str | os.PathLike[str]] = []
    for photo in rest:
        if not isinstance(photo, str | os.PathLike):
            return _with_arrays(_stream(itertools.chain(paths, [photo], rest)), depth)
        paths.append(photo)
    if not paths:
        raise InputError("No photos were given.")
    files = find_photos(paths)
    if depth is None:
        return [Task(file) for file in files]
    if not isinstance(depth.images, str | os.PathLike):
        return list(_with_arrays(files, depth))
    if not (files := [file for file in files if not holds_depth(file.path)]):
        raise InputError("The inputs hold depth images, but no photos.")
    return [
        Task(file, path, problem="" if path else "it has no depth image")
        for file, path in zip(files, pair_depths(files, depth.images), strict=True)
    ]


def _stream(photos: Iterable[Photo]) -> Iterator[PhotoFile | Frame]:
    for number, photo in enumerate(photos, 1):
        if isinstance(photo, str | os.PathLike):
            yield from find_photos([photo])
        else:
            frame = photo if isinstance(photo, Frame) else Frame(np.asarray(photo))
            # Copied, because a camera may fill the same array again while a worker still reads it.
            yield replace(frame, pixels=frame.pixels.copy(), name=frame.name or f"frame-{number:06}")


def _with_arrays(photos: Iterable[PhotoFile | Frame], depth: Depth | None) -> Iterator[Task]:
    if depth is None:
        yield from map(Task, photos)
        return
    if isinstance(depth.images, str | os.PathLike):
        raise InputError("Photos that are arrays need depth images that are arrays.")
    alone = isinstance(depth.images, np.ndarray) and depth.images.ndim == 2
    images = iter(cast("Iterable[DepthImage]", [depth.images] if alone else depth.images))
    for photo in photos:
        if (image := next(images, None)) is None:
            raise InputError(f"There are fewer depth images than photos: {photo.name} has none.")
        yield Task(photo, np.array(image))
