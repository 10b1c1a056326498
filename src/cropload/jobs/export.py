"""Detections as datasets that labelling tools open and that `cropload train` reads."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cropload.core.errors import InputError
from cropload.core.shapes import bunch_boxes
from cropload.core.types import Detections, FruitLabels, Labels
from cropload.io.atomic import write_bytes
from cropload.io.labels import coco_writer, write_labelme, write_yolo

_PHOTO_FOLDERS = {"coco": "coco/images", "yolo": "yolo/images", "labelme": "labelme"}
_YOLO_SETTINGS = b"train: images\nval: images\nnames:\n  0: fruit\n"


def checked_formats(export: Collection[str]) -> set[str]:
    """The formats' names in lower case."""
    formats = {form.lower() for form in export}
    if unknown := formats - set(_PHOTO_FOLDERS):
        raise InputError(
            f"Cannot export as {min(unknown)!r}. The formats are {', '.join(_PHOTO_FOLDERS)}."
        )
    return formats


def export_photo_paths(folder: Path, formats: Collection[str], name: str) -> list[Path]:
    """Where each dataset has its copy of a photo."""
    return [folder / _PHOTO_FOLDERS[form] / name for form in formats]


@contextmanager
def label_exporter(
    folder: Path, formats: Collection[str]
) -> Iterator[Callable[[str, tuple[int, int], Detections], None]]:
    """Yield `add(name, (width, height), fruit)`, which writes a photo's labels in each format."""
    with ExitStack() as stack:
        add_coco = (
            stack.enter_context(coco_writer(folder / "coco/annotations.json"))
            if "coco" in formats
            else None
        )
        if "yolo" in formats:
            write_bytes(folder / "yolo/data.yaml", _YOLO_SETTINGS)

        def add(name: str, size: tuple[int, int], fruit: Detections) -> None:
            labels = Labels(
                FruitLabels(
                    fruit.xy, ellipse=fruit.ellipse, visible_share=fruit.visible_share, bunch=fruit.bunch
                ),
                bunch_boxes(fruit.xy, fruit.ellipse, fruit.bunch, size),
            )
            if add_coco:
                add_coco(f"images/{name}", size, labels)
            if "yolo" in formats:
                write_yolo(folder / "yolo", name, size, labels)
            if "labelme" in formats:
                write_labelme(
                    (folder / "labelme" / name).with_suffix(".json"), Path(name).name, size, labels
                )

        yield add
