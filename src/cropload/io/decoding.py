"""From an opened image file to upright 8-bit RGB pixels."""

from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from cropload.core.columns import Pixels

_TRANSPARENT_GREY = 128


def upright_pixels(image: Image.Image, path: Path) -> Pixels:
    """The (height, width, 3) pixels of `image`, which was opened from `path` and is closed after."""
    pixels = _decode_jpeg(path) if image.format in ("JPEG", "MPO") and image.mode != "CMYK" else None
    if pixels is None:
        pixels = _decode_any(image)
    orientation = exif_orientation(image)  # after decoding, which turns a TIFF upright by itself
    image.close()
    return _upright(pixels, orientation)


def _decode_jpeg(path: Path) -> Pixels | None:
    """Decode straight into an array, without the GIL. None leaves an odd but whole file to Pillow."""
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(path.read_bytes(), strict=True)
    except ValueError as error:
        # Pillow would fill the lost part with grey and say nothing.
        if any(
            sign in str(error).lower() for sign in ("premature end", "bad huffman", "instead of rst")
        ):
            raise
        return None
    return pixels


def _decode_any(image: Image.Image) -> Pixels:
    image.load()
    if image.mode == "F":
        raise OSError(0, "its pixels are floating-point numbers; export it with 8 or 16 bits")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        grey = (np.asarray(image) >> 8).clip(0, 255).astype(np.uint8)
        return np.repeat(grey[..., None], 3, axis=2)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, 256):  # in strips, since each conversion is a copy
        strip = image.crop((0, top, image.width, min(top + 256, image.height)))
        rows = pixels[top : top + 256]
        if image.has_transparency_data:
            rgba = np.asarray(strip.convert("RGBA"))
            rows[:] = rgba[..., :3]
            rows[rgba[..., 3] == 0] = _TRANSPARENT_GREY
        else:
            rows[:] = np.asarray(strip.convert("RGB"))
    return pixels


def exif_orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError):  # viewers show a photo with broken EXIF as stored
        return 1


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    if 5 <= orientation <= 8:
        pixels = np.asarray(cv2.transpose(pixels), np.uint8)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    if flip is not None:
        cv2.flip(pixels, flip, dst=pixels)
    return pixels
