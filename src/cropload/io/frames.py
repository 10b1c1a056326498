"""A folder of numbered photos as film, with the depth images that belong to them."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cropload.core.errors import InputError
from cropload.core.footage import Shot
from cropload.core.ids import natural_order
from cropload.geometry.depth import DepthImage, zoom
from cropload.io.depth import pair_depths, read_depth
from cropload.io.photos import PhotoFile, find_photos, read_photo

FOLDER_FPS = 5.0


def frame_files(folder: Path) -> list[PhotoFile]:
    """The photos below `folder`, with frame 9 before frame 10."""
    return sorted(find_photos([folder]), key=lambda photo: natural_order(photo.name))


class FrameFolder:
    """Frames taken at `fps`. Those that cannot be read are skipped, and named in `problems`."""

    started_at = None

    def __init__(
        self, path: Path, fps: float, depth: str | os.PathLike[str] | None, problems: list[str]
    ) -> None:
        self._photos, self._fps, self._problems = frame_files(path), fps, problems
        self.frames = len(self._photos)
        self._depths = pair_depths(self._photos, depth) if depth else [None] * self.frames

    def shots(self, start_s: float, from_s: float = 0) -> Iterator[Shot]:
        for number in range(round(from_s * self._fps), self.frames):
            try:
                pixels = read_photo(self._photos[number].path).pixels
            except InputError as error:
                self._problems.append(str(error))
                continue
            path, size = self._depths[number], pixels.shape[1::-1]
            depth = partial(self._depth, path, size) if path else None
            yield Shot(start_s + number / self._fps, pixels.view, depth=depth)

    def _depth(self, path: Path, size: tuple[int, ...]) -> DepthImage | None:
        try:
            depth = read_depth(path)
            zoom(depth.shape[::-1], size, path.name)
        except InputError as error:
            self._problems.append(str(error))
            return None
        return depth
