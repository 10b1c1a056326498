"""Detections as datasets that labelling tools open and that `cropload train` reads."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cropload.core.columns import Pixels
from cropload.core.errors import InputError
from cropload.core.shapes import bunch_boxes
from cropload.core.types import Detections, FruitLabels, Labels
from cropload.io.atomic import write_bytes
from cropload.io.labels import coco_writer, write_labelme, write_yolo
from cropload.io.photos import encode_jpeg

_PHOTO_FOLDERS = {"coco": "coco/images", "yolo": "yolo/images", "labelme": "labelme"}
_YOLO_SETTINGS = b"train: images\nval: images\nnames:\n  0: fruit\n"


def write_export_photo(folder: Path, formats: Collection[str], name: str, pixels: Pixels) -> None:
    """Copy a photo into each dataset as an upright JPEG: tools differ on EXIF, and few read HEIC."""
    content = encode_jpeg(pixels, quality=95) if formats else b""
    for form in formats:
        write_bytes(folder / _PHOTO_FOLDERS[form] / name, content)


@contextmanager
def label_exporter(
    folder: Path, formats: Collection[str]
) -> Iterator[Callable[[str, tuple[int, int], Detections], None]]:
    """Yield `add(name, (width, height), fruit)`, which writes a photo's labels in each format."""
    if unknown := set(formats) - set(_PHOTO_FOLDERS):
        raise InputError(
            f"Cannot export as {min(unknown)!r}. The formats are {', '.join(_PHOTO_FOLDERS)}."
        )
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
