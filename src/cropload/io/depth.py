"""Depth images, which photo each belongs to, and cameras' intrinsics."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.errors import InputError
from cropload.geometry.depth import DepthImage, Intrinsics
from cropload.io.photos import MAX_PIXELS, PhotoFile, holds_depth, opened_image, pairing_key

MAX_INTRINSICS_BYTES = 100_000
_FARTHEST_M = 200
_SPELLINGS = {
    "cx": ("cx", "ppx"),
    "cy": ("cy", "ppy"),
    "width": ("width", "image_width", "w"),
    "height": ("height", "image_height", "h"),
    "matrix": ("k", "camera_matrix", "intrinsic_matrix"),
}


def read_depth(path: Path) -> DepthImage:
    """Read a 16-bit PNG or TIFF of millimetres, a floating-point TIFF of metres, or either as `.npy`."""
    if path.suffix.lower() == ".npy":
        depth = _read_array(path)
    else:
        with opened_image(path) as image:
            depth = np.asarray(image)
    if depth.ndim != 2 or depth.dtype.kind not in "uif" or depth.itemsize == 1 or not depth.size:
        raise InputError(
            f"{path.name} is no depth image: that has one channel of 16-bit millimetres, or of metres "
            "as floats. A coloured preview will not do."
        )
    if depth.dtype.kind == "f" and (depth[depth > 0] < _FARTHEST_M).sum() == 0 < (depth > 0).sum():
        raise InputError(
            f"{path.name} holds floats, which must be metres, but all exceed {_FARTHEST_M}."
        )
    return depth


def _read_array(path: Path) -> DepthImage:
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # NumPy's parser of the header lets many kinds through
        raise InputError(f"{path.name} cannot be read as a NumPy array: {error}.") from error
    if mapped.size > MAX_PIXELS or mapped.itemsize > 8:
        raise InputError(f"{path.name} is larger than the limit of {MAX_PIXELS // 10**6} megapixels.")
    return np.array(mapped[..., 0] if mapped.shape[2:] == (1,) else mapped)


def pair_depths(photos: Sequence[PhotoFile], source: str | os.PathLike[str]) -> list[Path | None]:
    """Each photo's depth image, or None.

    Args:
        source: the file, for one photo; a folder, whose names match the photos' but for words such as
            `depth` and `color`; or a path from each photo's folder in which `{stem}` is its name.
    """
    text, path = os.fspath(source), Path(source).absolute()
    paired: list[Path | None]
    if "{stem}" in text:
        named = (photo.path.parent / text.replace("{stem}", photo.path.stem) for photo in photos)
        paired = [file if file.is_file() else None for file in named]
    elif path.is_dir():
        paired = _pair_by_name(photos, path)
    elif not path.exists():
        raise InputError(
            f"{text} does not exist. --depth takes a file, a folder or a name with {{stem}}."
        )
    elif len(photos) > 1:
        raise InputError(f"One depth image cannot serve {len(photos):,} photos. Give its folder.")
    else:
        paired = [path]
    if not any(paired):
        raise InputError(
            f"{text} gives no depth image for any photo, such as {photos[0].name}. Depth images are "
            "16-bit PNG, TIFF or .npy; say how they are named, as in --depth '{stem}_d.png'."
        )
    return paired


def _pair_by_name(photos: Sequence[PhotoFile], folder: Path) -> list[Path | None]:
    """By folders and name, or by the name alone if no other photo has it."""
    files = defaultdict(list)
    for file in sorted(folder.rglob("[!.]*")):
        below = file.relative_to(folder)
        if not any(part.startswith(".") for part in below.parts) and holds_depth(file):
            key = pairing_key(below)
            files[key].append(file)
            files["/", key[-1]].append(file)
    keys = [pairing_key(Path(photo.name)) for photo in photos]
    namesakes = Counter(key[-1] for key in keys)
    paired: list[Path | None] = []
    for photo, key in zip(photos, keys, strict=True):
        found = files[key] or (files["/", key[-1]] if namesakes[key[-1]] == 1 else [])
        if len(found) > 1:  # as in a rendered set, whose instances are 16-bit images too
            found = [file for file in found if "depth" in str(file.relative_to(folder)).lower()] or found
        if len(found) > 1:
            raise InputError(
                f"The depth of {photo.name} could be {found[0]} or {found[1]}. "
                "Say how they are named, as in --depth '{stem}_depth.png'."
            )
        paired.append(found[0] if found else None)
    return paired


@dataclass(frozen=True)
class StatedCamera:
    """A camera matrix, row by row, and the (width, height) that it is for, if that was stated."""

    matrix: tuple[float, ...]
    size: tuple[int, int] | None = None

    def resized(self, size: tuple[int, int]) -> Intrinsics:
        """The camera for a photo of that (width, height)."""
        camera = Intrinsics.from_matrix(self.size or size, self.matrix).resized(size)
        if not self.size and np.abs(np.divide(camera.centre_px, size) - 0.5).max() > 0.1:
            raise InputError(
                f"The principal point is far from the middle of a photo of {size[0]}x{size[1]} px. "
                "If the intrinsics are for another resolution, give its width and height in their file."
            )
        return camera


def read_intrinsics(source: str | os.PathLike[str]) -> StatedCamera:
    """Read `fx,fy,cx,cy`, or a file of ROS, OpenCV, RealSense or Open3D, or of a 3x3 matrix."""
    import yaml

    text = os.fspath(source)
    try:
        if not re.fullmatch(r"[\d.,;\s]+", text):
            text = _read_text(Path(source))
        if re.fullmatch(r"[-+\deE.,;\s\[\]]+", text):
            return StatedCamera(_matrix(re.findall(r"[^,;\s\[\]]+", text)))
        # OpenCV's first line and Open3D's tabs are not YAML, and `ros2 topic echo` ends with dashes.
        plain = re.sub(r"\A%.*", "", text).expandtabs()
        return _from_fields(next(yaml.load_all(plain, yaml.BaseLoader)))
    except (
        yaml.YAMLError,
        ValueError,
        TypeError,
        OverflowError,
        RecursionError,
        StopIteration,
    ) as error:
        cause = " ".join(str(error).split()).rstrip(".") or "it is empty"
        raise InputError(f"Cannot read the intrinsics {os.fspath(source)}: {cause}.") from None


def _read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    if not path.is_file():
        raise ValueError("there is no such file")
    if path.stat().st_size > MAX_INTRINSICS_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_INTRINSICS_BYTES // 1000} kB")
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8"]).unicode_markup or ""


def _from_fields(content: Any) -> StatedCamera:
    given = {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else {}
    fields = given | {n: given[key] for n, keys in _SPELLINGS.items() for key in keys if key in given}
    if numbers := fields.get("matrix"):
        numbers = numbers.get("data", []) if isinstance(numbers, dict) else numbers
        if len(numbers) == 3:
            numbers = [number for row in numbers for number in row]
    elif fields.keys() >= {"fx", "fy", "cx", "cy"}:
        numbers = [fields[name] for name in ("fx", "fy", "cx", "cy")]
    else:
        raise ValueError("it needs fx, fy, cx and cy, or a camera_matrix")
    sides = [int(float(fields[name])) for name in ("width", "height") if name in fields]
    camera = StatedCamera(_matrix(numbers), (sides[0], sides[1]) if len(sides) == 2 else None)
    if camera.size:
        camera.resized(camera.size)  # to refuse impossible values before any photo is read
    return camera


def _matrix(written: Sequence[str]) -> tuple[float, ...]:
    numbers = [float(number) for number in written]
    if len(numbers) == 4:
        fx, fy, cx, cy = numbers
        return fx, 0, cx, 0, fy, cy, 0, 0, 1
    if len(numbers) != 9:
        raise ValueError(
            f"it has {len(numbers)} numbers, not 4 (fx,fy,cx,cy) or 9; write decimals with a point"
        )
    by_column = numbers[2] == numbers[5] == 0  # as Open3D and MATLAB write it
    return tuple(np.reshape(numbers, (3, 3)).ravel("F" if by_column else "C").tolist())
