"""Small copies of pictures, to embed in a page."""

from pathlib import Path

from cropload.io.photos import encode_jpeg, read_photo
from cropload.report.overlay import shrink


def thumbnail(path: Path) -> bytes:
    """A JPEG of about 60 kB."""
    return encode_jpeg(shrink(read_photo(path).pixels, 640), quality=75)
