"""What each photo shows (its block, row, plant, side, plot, genotype), from a table or from its name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from cropload.core.errors import InputError
from cropload.io.photos import PHOTO_SUFFIXES

if TYPE_CHECKING:
    from cropload.io.tables import TableSource

Tags = dict[str, str]
_IMAGE_HEADINGS = [
    "photo",
    "file",
    "filename",
    "file_name",
    "image_name",
    "photo_name",
    "picture",
    "path",
]
_PLANT_WORDS = {"vine": "plant", "tree": "plant"}


@dataclass(frozen=True)
class PhotoTags:
    """The tags of a list of photos.

    Attributes:
        columns: the tags' names.
        of_photo: by the photo's path; a photo that the table or pattern does not cover is left out.
        absent: the tags of photos that the table lists but that are not there, by their listed name.
    """

    columns: tuple[str, ...] = ()
    of_photo: dict[str, Tags] = field(default_factory=dict)
    absent: dict[str, Tags] = field(default_factory=dict)


def tags_from_names(paths: Sequence[str], pattern: str) -> PhotoTags:
    """Read tags from the end of each path. `{name}` stands for a tag, and `*` for anything.

    A tag never holds one of the separators that the pattern itself uses.

    >>> tags_from_names(["/photos/North/r3_v12_b.jpg"], "{block}/R{row}_V{vine}_*").of_photo
    {'/photos/North/r3_v12_b.jpg': {'block': 'North', 'row': '3', 'plant': '12'}}
    """
    pieces = re.split(r"\{(\w+)\}", _without_suffix(_plain_path(pattern)))
    literals, names = pieces[::2], tuple(_PLANT_WORDS.get(n.lower(), n.lower()) for n in pieces[1::2])
    if not names or len(set(names)) < len(names) or not all(literals[1:-1]) or pattern.count("*") > 4:
        raise InputError(
            "A pattern names each tag once, in braces, with some text between tags and at most four *. "
            "For example: {block}_R{row}_V{plant}_*"
        )
    separators = re.escape("".join(set("".join(literals)) & set("_-. ")))
    body = f"([^/(){separators}]+)".join(
        "[^/]*?".join(map(re.escape, text.split("*"))) for text in literals
    )
    expression = re.compile(rf"(?:^|/){body}(?: ?\(\d+\))?$", re.IGNORECASE)  # a copy is named "a (2)"
    matches = {path: expression.search(_without_suffix(_plain_path(path))) for path in paths}
    tags = {
        path: dict(zip(names, map(str.strip, found.groups()), strict=True))
        for path, found in matches.items()
        if found
    }
    if not tags:
        raise InputError(
            f"No photo's name fits the pattern {pattern}. The first is {PurePosixPath(paths[0]).name}."
        )
    return PhotoTags(names, tags)


def tags_from_table(paths: Sequence[str], source: "TableSource") -> PhotoTags:
    """Read tags from a table whose `image` column gives the end of each path, with or without suffix."""
    from cropload.io.tables import read_table

    table = read_table(source, ["image"], {"image": _IMAGE_HEADINGS}, "The table of photos")
    columns = {
        name: table.text(name) for name in table.cells if name != "image" and any(table.text(name))
    }
    if not columns:
        raise InputError(
            f"{table.name} needs a filled-in column besides image, such as block, row and plant."
        )
    by_ending = defaultdict(list)
    for path in paths:
        parts = _plain_path(path).casefold().split("/")
        for ending in ("/".join(parts[start:]) for start in range(len(parts))):
            for spelling in {ending, _without_suffix(ending)}:
                by_ending[spelling].append(path)
    tags = PhotoTags(tuple(columns))
    for row, image in enumerate(table.text("image")):
        values = {name: cells[row] for name, cells in columns.items()}
        listed = _plain_path(image).casefold()
        meant = by_ending.get(listed) or by_ending.get(_without_suffix(listed), [])
        if len(meant) > 1:
            table.fail(row, f"{image} could be {meant[0]} or {meant[1]}. Add its folder or its suffix.")
        if not meant:
            tags.absent[image or f"line {table.lines[row]}"] = values
        elif tags.of_photo.setdefault(meant[0], values) != values:
            table.fail(row, f"{image} is listed before, with other values.")
    if not tags.of_photo:
        raise InputError(
            f"{table.name} lists none of the photos, such as {PurePosixPath(paths[0]).name}."
        )
    return tags


def _plain_path(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./")


def _without_suffix(path: str) -> str:
    stem, dot, suffix = path.rpartition(".")
    return stem if dot + suffix.lower() in PHOTO_SUFFIXES else path
