"""LabelMe files: one JSON file of shapes for each photo."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.columns import Floats
from cropload.core.shapes import ellipse_outlines
from cropload.core.types import Labels
from cropload.io.atomic import write_bytes
from cropload.io.labels.marks import BUNCH, FRUIT, Mark, Size, fitted_to, outline_mark

_VERSION = "5.5.0"


def read_labelme(content: dict[str, Any], size: Size) -> list[Mark]:
    """Read the shapes of a parsed LabelMe file. Lines, such as rulers, are left out."""
    marks = []
    for shape in content["shapes"]:
        kind, points, form = str(shape["label"]), shape["points"], shape.get("shape_type")
        if form == "circle":
            (x, y), radius = points[0], math.dist(*points)
            mark = outline_mark(kind, [x - radius, y - radius, x + radius, y + radius])
            drawn = [mark._replace(ellipse=[x, y, 2 * radius, 2 * radius, 0])]
        elif form == "points":
            drawn = [outline_mark(kind, point) for point in points]
        else:
            drawn = [] if form in ("line", "linestrip") else [outline_mark(kind, points)]
        group = shape.get("group_id")
        marks += [mark._replace(group=None if group is None else int(group)) for mark in drawn]
    return fitted_to(size, marks, (content.get("imageWidth") or 0, content.get("imageHeight") or 0))


def write_labelme(path: Path, image_path: str, size: Size, labels: Labels) -> None:
    """Write one photo's labels. `image_path` leads from the file's folder to the photo."""
    fruit, shapes = labels.fruit, []
    outlines = ellipse_outlines(fruit.ellipse).clip(0, size)
    for outline, box, xy, bunch in zip(outlines, fruit.box, fruit.xy, fruit.bunch.tolist(), strict=True):
        forms = (("polygon", outline), ("rectangle", box), ("point", xy))
        form, points = next(pair for pair in forms if not np.isnan(pair[1]).any())
        shapes.append(_shape(FRUIT, form, points, bunch))
    shapes += [_shape(BUNCH, "rectangle", box, bunch) for bunch, box in enumerate(labels.bunch_boxes)]
    content: dict[str, Any] = {
        "version": _VERSION,
        "flags": {},
        "shapes": shapes,
        "imagePath": image_path,
        "imageData": None,
        "imageWidth": size[0],
        "imageHeight": size[1],
    }
    write_bytes(path, json.dumps(content).encode())


def _shape(kind: str, form: str, points: Floats, bunch: int) -> dict[str, Any]:
    return {
        "label": kind,
        "shape_type": form,
        "points": points.reshape(-1, 2).astype(float).round(2).tolist(),
        "group_id": bunch if bunch >= 0 else None,
        "flags": {},
    }
