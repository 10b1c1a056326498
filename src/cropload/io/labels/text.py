"""Labels as lines of numbers: dots in pixels, and YOLO boxes and polygons in shares of the photo."""

import re
from pathlib import Path

import numpy as np

from cropload.core.columns import Floats
from cropload.core.types import Labels
from cropload.io.atomic import write_bytes
from cropload.io.labels.marks import FRUIT, Mark, Size, boxes_of, outline_mark, reading

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def read_text_marks(path: Path, size: Size, class_names: dict[int, str]) -> list[Mark]:
    """Read `x y` lines, a table with x and y columns, or YOLO lines."""
    lines = enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1)
    rows = [
        (number, _cells(line)) for number, line in lines if _cells(line) and not line.startswith("# ")
    ]
    if rows and not _NUMBER.fullmatch(rows[0][1][0]):
        marks = _table_dots(path)
    else:
        marks = [_mark(number, cells, size, class_names) for number, cells in rows]
    if len(marks) > 1 and max(max(mark.xy) for mark in marks) <= 1:
        raise ValueError("dots are in pixels, not in shares of the photo")
    return marks


def _table_dots(path: Path) -> list[Mark]:
    from cropload.io.tables import read_table

    table = read_table(
        path, ["x", "y"], {axis: [f"{axis}_px", f"c{axis}", f"center_{axis}"] for axis in "xy"}
    )
    xy = np.column_stack([table.numbers("x"), table.numbers("y")])
    if np.isnan(xy).any():
        table.fail(int(np.isnan(xy).any(1).argmax()), "a dot needs both x and y.")
    return [Mark(FRUIT, dot) for dot in xy.tolist()]


def _cells(line: str) -> list[str]:
    """Commas separate cells only where nothing else does. Elsewhere they are decimal commas."""
    by_comma = "," in line and not re.search(r"\d +\d", line)
    separator = r"[;\t]" if re.search(r"[;\t]", line) else "," if by_comma else r"\s+"
    return [cell for piece in re.split(separator, line) if (cell := piece.strip(' "'))]


def _mark(line: int, cells: list[str], size: Size, class_names: dict[int, str]) -> Mark:
    if all(map(_NUMBER.fullmatch, cells)):
        values = [float(cell.replace(",", ".")) for cell in cells]
        if len(values) == 2:
            return Mark(FRUIT, values)
        if len(values) >= 5 and values[0].is_integer() and max(values[1:]) < 1.5:
            kind = class_names.get(int(values[0]), str(int(values[0])))
            points = np.reshape(values[1 : len(values) - 1 + len(values) % 2], (-1, 2))  # less any score
            if len(points) == 2:
                points = np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])
            return outline_mark(kind, points * size)
    raise ValueError(
        f"line {line} is neither a dot (x y) nor a YOLO box or polygon (a class, then values to 1)"
    )


def read_class_names(path: Path) -> dict[int, str]:
    """Read YOLO's class names from a data.yaml or from a list."""
    with reading(path):
        text = path.read_text("utf-8-sig")
        if path.suffix not in (".yaml", ".yml"):
            return dict(enumerate(line.strip() for line in text.splitlines()))
        import yaml

        try:
            names = yaml.safe_load(text).get("names", [])
        except yaml.YAMLError as error:
            raise ValueError(error) from error
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name for number, name in numbered if isinstance(name, str)}


def write_yolo(folder: Path, name: str, size: Size, labels: Labels) -> None:
    """Write the boxes for the photo `name`: fruit into `folder`/labels, bunches into `folder`/bunches.

    YOLO has no dots, so fruit without a size is written as a box of no size.
    """
    boxes, file = boxes_of(labels.fruit, size), Path(name).with_suffix(".txt")
    boxes = np.where(np.isnan(boxes), np.tile(labels.fruit.xy, 2), boxes)
    write_bytes(folder / "labels" / file, _yolo_lines(boxes, size))
    write_bytes(folder / "bunches" / file, _yolo_lines(labels.bunch_boxes, size))


def _yolo_lines(boxes: Floats, size: Size) -> bytes:
    near, far = boxes[:, :2] / size, boxes[:, 2:] / size
    rows = np.hstack([(near + far) / 2, far - near]).tolist()
    return "".join("0 {:.6f} {:.6f} {:.6f} {:.6f}\n".format(*row) for row in rows).encode()
