"""Which file in a dataset's folder belongs to which photo."""

import itertools
import operator
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from cropload.core.errors import InputError

_MASK_FOLDERS = {"labels", "label", "masks", "mask", "instances", "annotations", "segmentationobject"}
_OTHER_FOLDERS = {"bunches", "depth", "segmentationclass"}
_KIND_FOLDERS = {"images", "jpegimages", "labelme", *_MASK_FOLDERS, *_OTHER_FOLDERS}
_LABEL_ENDING = re.compile(r"[-_.](berries|dots|points|masks?|labels?|instances)$", re.IGNORECASE)


def files_below(folder: Path) -> list[Path]:
    """Every file that is not hidden."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and not here.resolve().is_relative_to((here / name).resolve())
        ]
        found += [here / name for name in names if not name.startswith(".")]
    return sorted(found)


def split_pictures(pictures: Sequence[Path], root: Path) -> tuple[list[Path], list[Path]]:
    """Sort pictures into (photos, label images), and drop depth and class maps."""
    stems = Counter(path.with_suffix("") for path in pictures)
    photos: list[Path] = []
    masks: list[Path] = []
    for path in pictures:
        folders = {part.lower() for part in path.relative_to(root).parts[:-1]}
        lossless = path.suffix.lower() in (".png", ".tif", ".tiff", ".bmp")
        if lossless and (folders & _OTHER_FOLDERS or re.search(r"[-_.]depth$", path.stem)):
            continue
        beside_its_photo = path.suffix.lower() == ".png" and stems[path.with_suffix("")] > 1
        is_mask = lossless and (
            folders & _MASK_FOLDERS or _LABEL_ENDING.search(path.stem) or beside_its_photo
        )
        (masks if is_mask else photos).append(path)
    return photos, masks


def pair_files(photos: Sequence[Path], files: Iterable[Path]) -> dict[Path, Path]:
    """Give each photo the file named after it, in the like place if several photos share a name."""
    by_stem, by_place = defaultdict(list), defaultdict(list)
    pairs: dict[Path, tuple[tuple[bool, bool], Path]] = {}
    for photo in photos:
        for stem in (photo.stem, photo.name):
            by_stem[stem].append(photo)
            by_place[_place(photo), stem].append(photo)
    for file in files:
        stem = file.stem if file.stem in by_stem else _LABEL_ENDING.sub("", file.stem)
        in_place = by_place.get((_place(file), stem), [])
        # WGISD keeps bunch boxes in <stem>.txt, beside the berries in <stem>-berries.txt.
        rank = (bool(in_place), stem != file.stem)
        for photo in in_place or by_stem.get(stem, []):
            if in_place or len(by_stem[stem]) == 1 or _place(photo)[-1:] == _place(file)[-1:]:
                pairs[photo] = max(pairs.get(photo, (rank, file)), (rank, file))
    return {photo: file for photo, (_, file) in pairs.items()}


def _place(path: Path) -> tuple[str, ...]:
    return tuple(part for part in path.parts[:-1] if part.lower() not in _KIND_FOLDERS)


def named_photo(file_name: str, namesakes: Sequence[Path], coco_file: Path) -> Path:
    """Of the photos that share a name, the one that a COCO file's `file_name` means."""

    def likeness(photo: Path) -> tuple[int, int, int]:
        ending = _shared_start(photo.parts[::-1], PurePosixPath(file_name).parts[::-1])
        beginning = _shared_start(photo.parts, coco_file.parts)
        split_named = sum(part in coco_file.stem for part in photo.parts[beginning:-1])
        return ending, beginning, split_named

    ranked = sorted(namesakes, key=likeness)
    if len(ranked) > 1 and likeness(ranked[-1]) == likeness(ranked[-2]):
        raise InputError(f"{coco_file} names {file_name}, which could be {ranked[-1]} or {ranked[-2]}.")
    return ranked[-1]


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))
