"""Finding, reading and writing photos."""

import io
import math
import mimetypes
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from cropload.core.columns import Ints, Pixels
from cropload.core.errors import InputError
from cropload.core.ids import natural_order
from cropload.core.types import Frame
from cropload.geometry.scale import focal_35mm_to_px
from cropload.io.atomic import write_bytes
from cropload.io.decoding import exif_orientation, upright_pixels
from cropload.io.output import RECORD, result_files

MAX_PIXELS = 250_000_000  # the largest phone cameras make 200 million
SKIP_FILE = ".cropload-skip"  # marks a folder that is searched only if it is named
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
PHOTO_SUFFIXES |= {".heic", ".heif", ".hif"}
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"}
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
_STREAM_WORDS = re.compile(r"(?<![a-z])(colou?r|rgb|depths?|aligned|images?|photos?|raw)(?![a-z])")

# Pillow's own limit would refuse a 200 MP photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class PhotoFile(NamedTuple):
    """A photo's path, and its `name`: the path below the inputs' common folder."""

    path: Path
    name: str


def find_photos(inputs: Iterable[str | os.PathLike[str]], keep_levels: bool = False) -> list[PhotoFile]:
    """List the given files and the photos below the given folders, each once, in order of name.

    Hidden files, depth images and the pictures that cropload drew into an output folder are left out.
    A missing path among others is listed, so that it fails by name when it is read.
    `keep_levels` lists the images that look like depth too, as label images do.
    """
    given = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (links keep their names)
    if given and not any(path.exists() for path in given):
        raise InputError(f"{given[0]} does not exist.")
    found: dict[str, Path] = {}
    for path in given:
        for photo in _photos_below(path, set(), set()) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(photo), photo)
    if not found:
        hint = _video_hint(file for folder in given for file in folder.iterdir())
        places = ", ".join(map(str, given))
        raise InputError(f"No photos (JPEG, PNG, TIFF, WebP or HEIC) in {places}.{hint}")
    common = os.path.commonpath([path if path.is_dir() else path.parent for path in given])
    photos = list(found.values()) if keep_levels else _without_depth(list(found.values()))
    names = {path: printable(path.relative_to(common).as_posix()) for path in photos}
    return sorted(
        (PhotoFile(*item) for item in names.items()),
        key=lambda photo: (natural_order(photo.name), photo.name),
    )


def _video_hint(paths: Iterable[Path]) -> str:
    kinds = (mimetypes.guess_type(path)[0] or "" for path in paths)
    return " For video, use `cropload row`." * any(kind.startswith("video/") for kind in kinds)


def _photos_below(folder: Path, visited: set[Path], drawn: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # a link may lead back up
        return
    visited.add(folder.resolve())
    if (folder / RECORD).exists():  # of all results, only the scenes in images/ are photos
        drawn = drawn | {
            folder / name for name in result_files(folder) if not name.startswith("images/")
        }
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    developed = {path.stem for path in entries if path.suffix.lower() in PHOTO_SUFFIXES}
    for path in entries:
        # A raw file with no JPEG beside it is listed, so that it fails by name.
        lone_raw = path.suffix.lower() in _RAW_SUFFIXES and path.stem not in developed
        if path.is_dir():
            if not (path / SKIP_FILE).exists():
                yield from _photos_below(path, visited, drawn)
        elif (path.suffix.lower() in PHOTO_SUFFIXES or lone_raw) and path not in drawn:
            yield path


def _without_depth(paths: list[Path]) -> list[Path]:
    """Depth is in a 16-bit grey file, or a preview of one, that is named so or shares a photo's name."""
    named = {path for path in paths if "depth" in path.stem.lower()}
    namesakes = Counter((path.parent, _plain_name(path.stem)) for path in paths if path not in named)

    def is_depth(path: Path) -> bool:
        twins = namesakes[path.parent, _plain_name(path.stem)]
        if path in named:
            return twins > 0 or holds_depth(path)
        return (twins > 1 or "depth" in path.parent.name.lower()) and holds_depth(path)

    return [path for path in paths if not is_depth(path)] or paths


def pairing_key(path: Path) -> tuple[str, ...]:
    """What is left of a relative path without the words that tell colour from depth.

    >>> pairing_key(Path("row1/color/007_Color.jpg")), pairing_key(Path("row1/depth-007.png"))
    (('row1', '007'), ('row1', '007'))
    """
    return (*filter(None, map(_plain_name, path.parts[:-1])), _plain_name(path.stem))


def _plain_name(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", _STREAM_WORDS.sub(" ", name.casefold())))


def holds_depth(path: Path) -> bool:
    """Whether a file has the form of a depth image: one channel of more than 8 bits."""
    if path.suffix.lower() not in (".png", ".tif", ".tiff"):
        return path.suffix.lower() == ".npy"
    try:
        with opened_image(path) as image:
            return image.mode.startswith(("I", "F"))
    except InputError:
        return False


def printable(name: str) -> str:
    """A file's name with any bytes that are not UTF-8 spelt out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def read_photo(path: str | os.PathLike[str], name: str | None = None) -> Frame:
    """Read a photo, upright and as 8-bit RGB. Fully transparent pixels become grey.

    Raises:
        InputError: if the file is unreadable, cut short, or larger than `MAX_PIXELS`.
    """
    path = Path(path)
    with opened_image(path) as image:
        return Frame(upright_pixels(image, path), name or printable(path.name))


def photo_size(path: Path) -> tuple[int, int]:
    """The upright photo's (width, height), from the file's header."""
    with opened_image(path) as image:
        sideways = image.format != "TIFF" and exif_orientation(image) >= 5
        return (image.height, image.width) if sideways else image.size


def focal_length_px(path: Path) -> float | None:
    """The focal length in pixels that the photo's EXIF implies, if any. Cropping makes it wrong."""
    with opened_image(path) as image:
        tags, size = image.getexif().get_ifd(ExifTags.IFD.Exif), image.size

    def number(tag: ExifTags.Base) -> float:
        try:
            return float(tags[tag]) or math.nan
        except (KeyError, TypeError, ValueError):
            return math.nan

    tag = ExifTags.Base
    mm_per_unit = {3.0: 10.0, 4.0: 1.0}.get(number(tag.FocalPlaneResolutionUnit), 25.4)
    resized = max(size) / max(number(tag.ExifImageWidth), number(tag.ExifImageHeight))
    by_film = focal_35mm_to_px(number(tag.FocalLengthIn35mmFilm), size)
    by_sensor = number(tag.FocalLength) * number(tag.FocalPlaneXResolution) / mm_per_unit * resized
    return next((focal for focal in (by_film, by_sensor) if 0 < focal < math.inf), None)


def read_label_image(path: Path) -> Ints:
    """Read an image of region numbers as (height, width). Each colour of a colour image is a number."""
    with opened_image(path) as image:
        if len(image.getbands()) == 1:
            return np.asarray(image).astype(np.int32)
        numbers: Ints = np.asarray(image.convert("RGB")) @ np.array([1 << 16, 1 << 8, 1], np.int32)
        return numbers


@contextmanager
def opened_image(path: Path) -> Iterator[Image.Image]:
    """Open the header, and turn whatever a decoder raises inside the block into an InputError."""
    name, limit = printable(path.name), f"{MAX_PIXELS // 10**6} megapixels"
    if path.suffix.lower() in _RAW_SUFFIXES:
        raise InputError(f"{name} is a raw camera file. Export it as JPEG or TIFF.")
    try:
        with Image.open(path, formats=_formats_of(path)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{name} is larger than the limit of {limit}.") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{name} is not a JPEG, PNG, TIFF, WebP or HEIC photo, or is damaged.{_video_hint([path])}"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({str(error).strip()})"
        raise InputError(f"{name} cannot be read: {cause}.") from error


def _formats_of(path: Path) -> tuple[str, ...]:
    """Phones give HEIC files a .jpg name too, so the content decides whether to load that decoder."""
    if path.exists() and not path.is_file():
        raise UnidentifiedImageError
    with path.open("rb") as file:
        if file.read(8)[4:] != b"ftyp":
            return _FORMATS
    import pi_heif

    pi_heif.register_heif_opener()
    return ("HEIF",)


def encode_jpeg(pixels: Pixels, quality: int = 90) -> bytes:
    """The JPEG file of (height, width, 3) RGB pixels."""
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420"))


def encode_levels(levels: Ints) -> bytes:
    """The 16-bit PNG file of (height, width) whole numbers."""
    if levels.max() > np.iinfo(np.uint16).max:
        raise InputError("A 16-bit image cannot number more than 65,535 fruit.")
    return cv2.imencode(".png", levels.astype(np.uint16))[1].tobytes()


def write_image(path: Path, pixels: Pixels | Ints, quality: int = 90) -> None:
    """Write RGB pixels, or a uint8 or uint16 grey image, in the format that the suffix names."""
    if path.suffix.lower() in (".jpg", ".jpeg") and pixels.ndim == 3:
        write_bytes(path, encode_jpeg(np.asarray(pixels, np.uint8), quality))
        return
    content = io.BytesIO()
    file_format = Image.registered_extensions()[path.suffix.lower()]
    Image.fromarray(pixels).save(content, file_format, compress_level=1)
    write_bytes(path, content.getvalue())
