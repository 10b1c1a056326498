"""Label images: a number or colour for each fruit, and 0 for the rest."""

from pathlib import Path

import numpy as np

from cropload.core.columns import Ints
from cropload.io.labels.marks import FRUIT, Mark, Size, fitted_to
from cropload.io.photos import read_label_image

_PAINT_COLOURS = 4  # enough to paint any map so that neighbours differ
_VOC_BORDER = 255


def read_instances(path: Path) -> Ints:
    """Read a label image as (height, width) fruit numbers from 1, with 0 for the rest.

    In an image of four colours or fewer, each connected patch is one fruit.
    """
    from scipy import ndimage

    painted = read_label_image(path)
    if path.parent.name == "SegmentationObject":
        painted = np.where(painted == _VOC_BORDER, 0, painted)
    values, areas = np.unique(painted, return_counts=True)
    background = 0 if 0 in values else values[areas.argmax()]
    colours = values[values != background]
    if len(colours) > _PAINT_COLOURS:
        return np.where(painted == background, 0, np.searchsorted(colours, painted) + 1)
    numbers = np.zeros(painted.shape, np.int32)
    for colour in colours:
        patches = ndimage.label(painted == colour)[0]
        numbers += np.where(patches, patches + numbers.max(), 0)
    return numbers


def read_mask_marks(path: Path, size: Size) -> list[Mark]:
    """Read the middle and the box of each fruit in a label image."""
    from scipy import ndimage

    numbers, marks = read_instances(path), []
    for number, (rows, columns) in enumerate(ndimage.find_objects(numbers), 1):
        y, x = np.argwhere(numbers[rows, columns] == number).mean(0) + 0.5
        box = (columns.start, rows.start, columns.stop, rows.stop)
        marks.append(Mark(FRUIT, (columns.start + x, rows.start + y), box))
    return fitted_to(size, marks, (numbers.shape[1], numbers.shape[0]))
