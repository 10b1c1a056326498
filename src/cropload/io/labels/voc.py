"""Pascal VOC files: one XML file of boxes for each photo."""

from pathlib import Path
from xml.etree import ElementTree

from cropload.io.labels.marks import FRUIT, Mark, Size, fitted_to, outline_mark


def read_voc(path: Path, size: Size) -> list[Mark]:
    """Read each object's box."""
    root = ElementTree.parse(path).getroot()
    if root.tag != "annotation":
        raise ValueError("it is not Pascal VOC, whose root is <annotation>")
    marks = []
    for item in root.iterfind("object"):
        corners = {corner.tag: corner.text or "" for corner in item.iterfind("bndbox/*")}
        box = [float(corners[name]) for name in ("xmin", "ymin", "xmax", "ymax")]
        marks.append(outline_mark(item.findtext("name", FRUIT).strip(), box))
    width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    return fitted_to(size, marks, (width, height))
