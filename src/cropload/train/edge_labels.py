"""Berry, edge and background labels, from label images or from dots and boxes grown into outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.edge_classes import BACKGROUND, BERRY, EDGE
from cropload.train.crops import Crop
from cropload.train.examples import Example

# How much a berry in full view pushes into one that is half hidden.
FRONT_ADVANTAGE = 1.2


@dataclass(frozen=True)
class PaintedExample(Example):
    """An example with a label image, of any size: a number from 1 for each berry, 0 for the rest."""

    instances: Ints


def berry_classes(instances: Ints, edge_px: int) -> Pixels:
    """The class of each pixel. Each berry's own rim is edge, also where it touches another berry.

    >>> berry_classes(np.array([[0, 7, 7, 7, 7, 3, 3, 3]]), 1).tolist()
    [[0, 2, 1, 1, 2, 2, 1, 1]]
    """
    y, x = np.ogrid[-edge_px : edge_px + 1, -edge_px : edge_px + 1]
    disc = (x**2 + y**2 <= edge_px**2).astype(np.uint8)
    numbers = instances.astype(np.float32)
    inside = cv2.erode(numbers, disc) == cv2.dilate(numbers, disc)
    return np.where(instances > 0, np.where(inside, BERRY, EDGE), BACKGROUND).astype(np.uint8)


def crop_instances(crop: Crop) -> Ints:
    """The berries' numbers in a crop: from the label image, or else from outlines around the marks."""
    example, side = crop.example, len(crop.pixels)
    if isinstance(example, PaintedExample):
        rows, columns = example.instances.shape
        linear = crop.linear * (example.photo.width / columns, example.photo.height / rows)
        # OpenCV counts from the first pixel's centre, we from its corner.
        matrix = np.column_stack([linear, crop.shift + (linear.sum(1) - 1) / 2])
        return np.asarray(
            cv2.warpAffine(example.instances, matrix, (side, side), flags=cv2.INTER_NEAREST)
        )

    fruit = example.labels.fruit
    circles = np.column_stack([fruit.xy, example.diameter, example.diameter, np.zeros(len(fruit))])
    ellipse = np.where(np.isnan(fruit.ellipse), circles, fruit.ellipse)
    cos, sin = np.cos(ellipse[:, 4]), np.sin(ellipse[:, 4])
    axes = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1) * 2 / ellipse[:, 2:4, None]
    grown: Ints = _grow(
        crop.place(fruit.xy),
        crop.place(ellipse[:, :2]),
        axes @ np.linalg.inv(crop.linear),
        ellipse[:, 2:4].mean(1) * crop.scale / 2,
        np.nan_to_num(fruit.visible_share, nan=0.7),
        side,
    )
    return grown


@njit(cache=True, nogil=True)
def _grow(
    marks: Floats, centres: Floats, axes: Floats, radii: Floats, shares: Floats, side: int
) -> Ints:
    """Give each pixel to one of the ellipses over it; `axes` maps each ellipse onto the unit circle.

    The less of a berry shows, the closer it stays to its mark.
    """
    numbers = np.zeros((side, side), np.int32)
    lowest = np.full((side, side), np.inf)
    for index in range(len(marks)):
        (x, y), reach = marks[index], radii[index] * (0.55 + 0.9 * shares[index])
        for row in range(max(0, int(y - reach)), min(side, int(y + reach) + 1)):
            for col in range(max(0, int(x - reach)), min(side, int(x + reach) + 1)):
                dx, dy = col + 0.5 - centres[index, 0], row + 0.5 - centres[index, 1]
                along = axes[index, 0, 0] * dx + axes[index, 0, 1] * dy
                across = axes[index, 1, 0] * dx + axes[index, 1, 1] * dy
                outward, from_mark = along**2 + across**2, (col + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2
                cost = (outward + from_mark / radii[index] ** 2) / 2 - FRONT_ADVANTAGE * shares[index]
                if outward < 1 and from_mark < reach**2 and cost < lowest[row, col]:
                    numbers[row, col], lowest[row, col] = index + 1, cost
    return numbers
