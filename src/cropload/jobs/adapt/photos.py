"""The photos that a new crop is learnt from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.io.atomic import write_bytes
from cropload.io.photos import PhotoFile, encode_jpeg, find_photos, read_photo
from cropload.io.video import VIDEO_SUFFIXES, Footage
from cropload.report.overlay import shrink

FIELD_SIDE_PX = 1536
MOST_FIELD_PHOTOS = 200
MOST_FIELD_PIXELS = 100_000_000
FRAME_GAP_S = 0.5


@dataclass(frozen=True)
class AdaptPhotos:
    """Picked fruit in even light, the same in sun and shade, places with no fruit, and the orchard."""

    picked: list[PhotoFile]
    sunlit: list[PhotoFile]
    negatives: list[PhotoFile]
    field: list[PhotoFile]


def field_files(inputs: Sequence[Path]) -> list[Path]:
    """The clips and photos that `inputs` name or hold."""
    below = [
        path for given in inputs for path in (sorted(given.rglob("*")) if given.is_dir() else [given])
    ]
    clips = [p for p in below if p.suffix.lower() in VIDEO_SUFFIXES and not p.name.startswith(".")]
    try:
        photos = find_photos([path for path in inputs if path not in clips]) if inputs else []
    except InputError:
        if not clips or not all(path.exists() for path in inputs):
            raise
        photos = []
    return clips + [photo.path for photo in photos]


def copy_field(files: Sequence[Path], folder: Path, left_out: list[str]) -> list[PhotoFile]:
    """Write an even sample of the photos and of the clips' frames into `folder`, upright and reduced.

    What cannot be read is named in `left_out`.
    """
    kept: list[tuple[str, bytes, int]] = []
    every = 1
    for number, (name, read) in enumerate(_pictures(files, left_out)):
        if number % every:
            continue
        try:
            pixels = shrink(read(), FIELD_SIDE_PX)
        except InputError as error:
            left_out.append(str(error))
            continue
        kept.append((f"{number + 1:04}-{name[:60]}.jpg", encode_jpeg(pixels, 97), pixels.size // 3))
        # A clip's length is not known beforehand, so the sample is thinned as it grows.
        if len(kept) > MOST_FIELD_PHOTOS or sum(size for *_, size in kept) > MOST_FIELD_PIXELS:
            kept, every = kept[::2], 2 * every
    if files and not kept:
        raise InputError(f"No field photo could be read. {left_out[0]}")
    for name, content, _ in kept:
        write_bytes(folder / name, content)
    return [PhotoFile(folder / name, name) for name, *_ in kept]


def _pictures(files: Sequence[Path], left_out: list[str]) -> Iterator[tuple[str, Callable[[], Pixels]]]:
    for path in files:
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            yield path.stem, partial(_read, path)
            continue
        due_s, footage = 0.0, Footage([path])
        with suppress(InputError):  # it is among the footage's problems
            for shot in footage:
                if shot.time_s >= due_s:
                    due_s = shot.time_s + FRAME_GAP_S
                    yield path.stem, shot.rgb
        left_out += footage.problems


def _read(path: Path) -> Pixels:
    return read_photo(path).pixels
