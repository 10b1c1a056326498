"""Reading a folder of photos with their labels, whatever tool made them."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath

import numpy as np

from cropload.core.columns import Bools
from cropload.core.errors import InputError
from cropload.core.masks import paint_outlines
from cropload.core.types import FruitLabels, Labels
from cropload.io.labels import layout
from cropload.io.labels.coco import read_coco
from cropload.io.labels.labelme import read_labelme
from cropload.io.labels.marks import (
    BUNCH,
    Mark,
    Size,
    fitted_to,
    fruit_kinds,
    is_bunch,
    labels_of,
    reading,
)
from cropload.io.labels.masks import read_instances, read_mask_marks
from cropload.io.labels.regions import Region, fit_mask, paint_regions
from cropload.io.labels.text import NAME_FILES, read_class_names, read_text_marks
from cropload.io.labels.voc import read_voc
from cropload.io.output import result_files
from cropload.io.photos import find_photos, photo_size

_Source = tuple[Path, Callable[[Size], list[Mark]]]  # a label file, and the reader of one photo's part
_MARGIN = 0.05  # of the photo's size: how far outside it a label's middle may lie


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """A photo and its truth.

    Attributes:
        name: the path below the dataset's folder.
        bunches_labelled: whether no bunch boxes means that the photo has no bunches.
        label_image: the photo's label image, if it has one, for `masks.read_instances`.
        regions: each fruit's polygons or run lengths; None where it has neither.
    """

    path: Path
    labels: Labels
    name: str = ""
    bunches_labelled: bool = False
    label_image: Path | None = None
    regions: Sequence[Region | None] = ()

    @property
    def has_mask(self) -> bool:
        """Whether the labels say of every pixel if it is fruit."""
        return bool(self.label_image) or not np.isnan(self._undrawn().ellipse).any()

    def read_mask(self, size: Size) -> Bools:
        """The (height, width) pixels that are fruit, for a photo that `has_mask`."""
        if self.label_image:
            return fit_mask(read_instances(self.label_image) > 0, size)
        rest = self._undrawn()
        outlined = paint_outlines(rest.ellipse, rest.visible_share, size[::-1]) > 0
        return outlined | paint_regions([region for region in self.regions if region], size)

    def _undrawn(self) -> FruitLabels:
        fruit = self.labels.fruit
        return fruit[np.array([not region for region in self.regions], bool)] if self.regions else fruit


def read_dataset(
    folder: str | os.PathLike[str],
    bunches: str | os.PathLike[str] | None = None,
    classes: Collection[str] = (),
    on_unlabelled: Callable[[list[Path]], None] | None = None,
    bunches_suffice: bool = False,
) -> list[LabelledPhoto]:
    """Read the labels of every photo below `folder`. Pixels are not read.

    A photo labelled in several formats gets the first of COCO, LabelMe, Pascal VOC, dots or YOLO, and a
    label image. An empty label file means a photo without fruit.

    Args:
        bunches: a folder of YOLO boxes of bunches. By default `folder`/bunches, if it exists.
        classes: the class names that mean fruit; needed only where the labels have others.
        on_unlabelled: is told of the photos without labels, which are then left out. Without it they
            are an error.
        bunches_suffice: whether labels may mark only bunches, and no single fruit.
    """
    root = Path(os.path.abspath(folder))  # noqa: PTH100 (links keep their names)
    if not root.is_dir():
        raise InputError(
            f"{folder} is not a folder. Give the folder that holds the photos and their labels."
        )
    names = {found.path: found.name for found in find_photos([root], keep_levels=True)}
    photos, masks = layout.split_pictures(list(names), root)
    # Rendered label images are results, which the search for photos passes over.
    masks += [root / name for name in result_files(root) if name.startswith("instances/")]
    mask_of = layout.pair_files(photos, filter(Path.is_file, masks))
    sources: dict[Path, _Source] = {
        p: (mask, partial(read_mask_marks, mask)) for p, mask in mask_of.items()
    }
    sources.update(_sources(root, photos))
    if not sources:
        raise InputError(
            f"No labels (dots, YOLO, COCO, LabelMe, Pascal VOC or label images) in {folder}."
        )
    if unlabelled := [photo for photo in photos if photo not in sources]:
        if on_unlabelled is None:
            raise InputError(
                f"{len(unlabelled)} of {len(photos)} photos have no labels, such as {unlabelled[0]}. "
                "Remove them, or give each photo without fruit an empty .txt file of the same name."
            )
        on_unlabelled(unlabelled)

    marks = {photo: _read(photo, sources[photo]) for photo in photos if photo in sources}
    used = {mark.kind for found in marks.values() for mark in found}
    kinds = fruit_kinds(used, classes, bunches_suffice)
    bunch_class = any(map(is_bunch, used - kinds))
    bunch_files = {} if bunch_class and bunches is None else _bunch_files(root, bunches, list(marks))
    for photo, file in bunch_files.items():
        boxes = _read(photo, (file, partial(read_text_marks, file, class_names={})))
        marks[photo] = [m for m in marks[photo] if m.kind in kinds] + [
            m._replace(kind=BUNCH) for m in boxes
        ]
    return [
        LabelledPhoto(
            photo,
            labels_of(found, kinds),
            names[photo],
            bunch_class or photo in bunch_files,
            mask_of.get(photo),
            [mark.region for mark in found if mark.kind in kinds],
        )
        for photo, found in marks.items()
    ]


def _read(photo: Path, source: _Source) -> list[Mark]:
    size, (file, read) = photo_size(photo), source
    with reading(file):
        marks = read(size)
        shares = np.reshape([mark.xy for mark in marks], (-1, 2)) / size
        if not (np.abs(shares - 0.5) <= 0.5 + _MARGIN).all():
            raise ValueError(
                f"labels lie outside {photo.name}, which upright is {size[0]} x {size[1]} px"
            )
    return marks


def _sources(root: Path, photos: list[Path]) -> Iterator[tuple[Path, _Source]]:
    """Each photo with each of its label files, the richest format last."""
    files = [path for path in layout.files_below(root) if not path.is_relative_to(root / "bunches")]
    if "images" in root.parts[-2:]:  # YOLO keeps images/val's labels in labels/val
        files += layout.files_below(
            Path(*root.parts[:-2], *(p.replace("images", "labels") for p in root.parts[-2:]))
        )
    by_suffix = defaultdict(list)
    for path in files:
        by_suffix[path.suffix.lower()].append(path)

    @cache
    def class_names(folder: Path) -> dict[int, str]:
        for name in NAME_FILES:
            if (folder / name).is_file():
                return read_class_names(folder / name)
        return {} if folder in (folder.parent, root.parent.parent) else class_names(folder.parent)

    def read_text(file: Path, size: Size) -> list[Mark]:
        return read_text_marks(file, size, class_names(file.parent))

    for photo, file in layout.pair_files(
        photos, by_suffix[".txt"] + by_suffix[".csv"] + by_suffix[".tsv"]
    ).items():
        yield photo, (file, partial(read_text, file))
    for photo, file in layout.pair_files(photos, by_suffix[".xml"]).items():
        yield photo, (file, partial(read_voc, file))
    yield from _json_sources(by_suffix[".json"], photos)


def _json_sources(files: list[Path], photos: list[Path]) -> Iterator[tuple[Path, _Source]]:
    by_name, shapes, in_coco = defaultdict(list), {}, {}
    for photo in photos:
        by_name[photo.name].append(photo)
    for file in files:
        with reading(file):
            content = json.loads(file.read_bytes())
            if isinstance(content, dict) and "shapes" in content:
                shapes[file] = content | {"imageData": None}
            elif isinstance(content, dict) and {"images", "annotations"} <= content.keys():
                for image in read_coco(content):
                    if namesakes := by_name.get(PurePosixPath(image.file_name).name):
                        read = partial(fitted_to, marks=image.marks, stated=image.stated_size)
                        in_coco[layout.named_photo(image.file_name, namesakes, file)] = (file, read)
    for photo, file in layout.pair_files(photos, shapes).items():
        yield photo, (file, partial(read_labelme, shapes[file]))
    yield from in_coco.items()


def _bunch_files(
    root: Path, given: str | os.PathLike[str] | None, photos: list[Path]
) -> dict[Path, Path]:
    folder = root / "bunches" if given is None else Path(given).absolute()
    pairs = layout.pair_files(
        photos, (path for path in layout.files_below(folder) if path.suffix == ".txt")
    )
    if given is not None and not pairs:
        raise InputError(f"{given} holds no .txt file of bunch boxes named after one of the photos.")
    return pairs
