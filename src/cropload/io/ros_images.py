"""The pixels of ROS's Image and CompressedImage messages."""

import io
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.footage import MAX_FRAME_PIXELS
from cropload.geometry.depth import DepthImage

# Each raw encoding's channels, and its conversion to RGB. OpenCV names a mosaic by its second row.
_COLOURS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}
_DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_PNG = b"\x89PNG"
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's: a format, and how metres were quantised


def encoding_of(message: Any) -> str:
    """Such as `bgr8`. A compressed image gives its original's, or failing that `rgb8`."""
    if hasattr(message, "encoding"):
        return str(message.encoding)
    original = message.format.partition(";")[0].strip()
    return str(original if ";" in message.format or original in _DEPTHS else "rgb8")


def is_colour(message: Any) -> bool:
    return encoding_of(message) in _COLOURS


def is_depth(message: Any) -> bool:
    return encoding_of(message) in _DEPTHS


def colour_pixels(message: Any) -> Pixels:
    """(height, width, 3) RGB."""
    encoding = encoding_of(message)
    if encoding not in _COLOURS:
        raise InputError(f"colour images in {encoding[:20]!r} are not supported")
    channels, conversion = _COLOURS[encoding]
    if hasattr(message, "encoding"):
        pixels = _raw(message, np.dtype("u1"), channels)
    elif (pixels := _decompressed(message.data.tobytes())).ndim == 3:
        return np.ascontiguousarray(pixels[..., :3], np.uint8)
    elif channels > 1:
        conversion = cv2.COLOR_GRAY2RGB
    try:
        return np.ascontiguousarray(
            pixels if conversion is None else cv2.cvtColor(pixels, conversion), np.uint8
        )
    except cv2.error as error:
        raise InputError(f"the image's size does not suit {encoding}") from error


def depth_pixels(message: Any) -> DepthImage:
    """(height, width) uint16 millimetres or float32 metres."""
    encoding = encoding_of(message)
    if encoding not in _DEPTHS:
        raise InputError(f"depth images in {encoding[:20]!r} are not supported")
    if hasattr(message, "encoding"):
        stored = np.dtype(_DEPTHS[encoding]).newbyteorder(">" if message.is_bigendian else "<")
        return _raw(message, stored, 1)[..., 0].astype(_DEPTHS[encoding], copy=False)
    data = message.data.tobytes()
    header = 0 if data.startswith(_PNG) else _DEPTH_HEADER.size
    if not data.startswith(_PNG, header) or (levels := _decompressed(data[header:])).itemsize == 1:
        raise InputError("compressed depth must be a 16-bit PNG, not RVL or JPEG")
    if encoding != "32FC1":
        return levels
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(levels > 0, scale / (levels.astype(np.float32) - offset), np.nan)


def _raw(message: Any, dtype: np.dtype[Any], channels: int) -> NDArray[Any]:
    height, width, line = message.height, message.width, message.width * channels * dtype.itemsize
    _check_size(width, height)
    if not (0 < line <= message.step and 0 < height * message.step <= len(message.data)):
        raise InputError("the image is cut short")
    lines = message.data[: height * message.step].reshape(height, -1)[:, :line]
    pixels: NDArray[Any] = np.ascontiguousarray(lines).view(dtype).reshape(height, width, channels)
    return pixels


def _decompressed(data: bytes) -> NDArray[Any]:
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG", "PNG"]) as image:
            _check_size(*image.size)
            return np.asarray(image if image.mode in ("L", "RGB", "I;16") else image.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError("the image is not a JPEG or PNG, or is damaged") from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise InputError("the image is larger than the limit of 8192 x 8192 pixels")
