"""Small copies of pictures, to embed in a page."""

from pathlib import Path

import simplejpeg

from cropload.io.photos import encode_jpeg, read_photo
from cropload.report.overlay import shrink

_SIDE_PX = 512


def thumbnail(path: Path) -> bytes:
    """A JPEG of about 50 kB."""
    if path.suffix == ".jpg":  # its decoder can do the shrinking, in half the time
        content = path.read_bytes()
        height, width = simplejpeg.decode_jpeg_header(content)[:2]
        pixels = simplejpeg.decode_jpeg(
            content, **{"min_width" if width > height else "min_height": _SIDE_PX}
        )
    else:
        pixels = read_photo(path).pixels
    return encode_jpeg(shrink(pixels, 640), quality=75)
