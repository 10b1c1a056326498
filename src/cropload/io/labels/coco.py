"""COCO files. Our extra keys on an annotation are `xy`, `ellipse`, `visible_share` and `bunch`."""

import itertools
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cropload.core.columns import Floats
from cropload.core.shapes import ellipse_outlines
from cropload.core.types import Labels
from cropload.io.atomic import replacing
from cropload.io.labels.marks import BUNCH, FRUIT, Mark, Size, boxes_of, outline_mark
from cropload.io.labels.regions import read_runs

_VERSION = "1"
_FRUIT_ID, _BUNCH_ID = 1, 2


class CocoImage(NamedTuple):
    file_name: str
    stated_size: tuple[float, float]
    marks: list[Mark]


def read_coco(content: dict[str, Any]) -> list[CocoImage]:
    """Read every image of a parsed COCO file. Crowd regions are left out."""
    kinds = {category["id"]: str(category["name"]) for category in content.get("categories", [])}
    images = {
        image["id"]: CocoImage(
            image["file_name"].replace("\\", "/"),
            (float(image.get("width") or 0), float(image.get("height") or 0)),
            [],
        )
        for image in content["images"]
    }
    for annotation in content["annotations"]:
        if annotation["image_id"] not in images:
            raise ValueError(
                f"an annotation is for the image {annotation['image_id']}, which is not listed"
            )
        # CVAT flags every painted mask as a crowd, and gives it attributes.
        if not int(annotation.get("iscrowd") or 0) or "attributes" in annotation:
            category = annotation.get("category_id", FRUIT)
            images[annotation["image_id"]].marks.append(
                _mark(annotation, kinds.get(category, str(category)))
            )
    return list(images.values())


def _mark(annotation: dict[str, Any], kind: str) -> Mark:
    polygons, dot = annotation.get("segmentation"), annotation.get("keypoints", [])[:2]
    if isinstance(polygons, list) and polygons and "xy" not in annotation:
        pieces = [outline_mark(kind, polygon) for polygon in sorted(polygons, key=len)]
        mark = outline_mark(kind, np.concatenate(polygons))._replace(xy=pieces[-1].xy)
        region = [
            polygon for piece in pieces if isinstance(piece.region, list) for polygon in piece.region
        ]
        mark = mark._replace(region=region or None)
    elif annotation.get("bbox"):
        left, top, width, height = map(float, annotation["bbox"])
        mark = outline_mark(kind, [left, top, left + width, top + height])
    else:
        mark = outline_mark(kind, dot or annotation["bbox"])
    if isinstance(polygons, dict):
        mark = mark._replace(region=read_runs(polygons["counts"], polygons["size"]))
    return mark._replace(
        xy=np.array(annotation.get("xy", mark.xy), float).reshape(2).tolist(),
        ellipse=np.array(annotation.get("ellipse", mark.ellipse), float).reshape(5).tolist(),
        visible_share=float(annotation.get("visible_share", math.nan)),
        group=int(annotation["bunch"]) if "bunch" in annotation else None,
    )


@contextmanager
def coco_writer(path: Path) -> Iterator[Callable[[str, Size, Labels], None]]:
    """Yield `add(file_name, (width, height), labels)`, which streams one photo's labels into `path`."""
    images: list[dict[str, Any]] = []
    ids = itertools.count(1)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:

        def add(file_name: str, size: Size, labels: Labels) -> None:
            images.append(
                {"id": len(images) + 1, "file_name": file_name, "width": size[0], "height": size[1]}
            )
            for annotation in _annotations(labels, size):
                number = next(ids)
                record = {"id": number, "image_id": len(images), "iscrowd": 0, **annotation}
                file.write((",\n" if number > 1 else "\n") + json.dumps(record, separators=(",", ":")))

        categories = [{"id": _FRUIT_ID, "name": FRUIT}, {"id": _BUNCH_ID, "name": BUNCH}]
        file.write(
            f'{{"info":{{"version":"{_VERSION}"}},"categories":{json.dumps(categories)},"annotations":['
        )
        yield add
        file.write(f'\n],"images":{json.dumps(images)}}}\n')


def _annotations(labels: Labels, size: Size) -> Iterator[dict[str, Any]]:
    fruit = labels.fruit
    columns = map(_shortest, (fruit.xy, boxes_of(fruit, size), fruit.ellipse, fruit.visible_share))
    outlines = ellipse_outlines(fruit.ellipse.astype(float)).clip(0, size).round(1)
    for xy, box, ellipse, share, bunch, outline in zip(
        *columns, fruit.bunch.tolist(), outlines, strict=True
    ):
        annotation = {
            "category_id": _FRUIT_ID,
            **_extent(xy * 2 if math.isnan(box[0]) else box),
            "xy": xy,
        }
        if not math.isnan(sum(ellipse)):
            annotation |= {"ellipse": ellipse, "segmentation": [outline.ravel().tolist()]}
        if not math.isnan(share):
            annotation["visible_share"] = share
        if bunch >= 0:
            annotation["bunch"] = bunch
        yield annotation
    for bunch, box in enumerate(_shortest(labels.bunch_boxes)):
        yield {"category_id": _BUNCH_ID, **_extent(box), "bunch": bunch}


def _extent(box: list[float]) -> dict[str, Any]:
    width, height = box[2] - box[0], box[3] - box[1]
    return {"bbox": [*box[:2], width, height], "area": round(width * height, 1), "segmentation": []}


def _shortest(values: Floats) -> list[Any]:
    """The shortest decimals that read back as the same float32."""
    return list(values.astype(np.float32).astype(str).astype(float).tolist())
