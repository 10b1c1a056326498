"""The close look: each fruit in the patches, once."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.maps import Counter
from cropload.core.shapes import pairs_within
from cropload.core.types import Detections
from cropload.detect.patches import Cover
from cropload.detect.scout import sigmoid
from cropload.runtime.pyramid import Pyramid
from cropload.runtime.tiling import PAGE_WIDTH, pack, round_up

HEAT_STRIDE = Counter.STRIDE // 2
# Peaks closer than this share of the smaller fruit's diameter are one fruit.
SAME_FRUIT = 0.36
_AROUND = np.array([(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)])


def read_patches(read_page: Callable[[Pixels], Detections], photo: Pyramid, cover: Cover) -> Detections:
    """The fruit that `read_page` finds in all patches, in the photo's pixels and sorted by x."""
    patches, found = cover.patches, []
    scales = np.array([patch.scale for patch in patches])
    for page in pack([(patch.width, patch.height) for patch in patches]):
        # Few distinct heights, because the runtime prepares anew for each.
        height = round_up(max(top + patches[index].height for index, _, top in page), 128)
        pixels = np.zeros((height, PAGE_WIDTH, 3), np.uint8)
        patch_at = np.full((height // Counter.STRIDE, PAGE_WIDTH // Counter.STRIDE), -1)
        shifts = np.zeros((len(patches), 2))
        for index, left, top in page:
            patch = patches[index]
            bottom, right = top + patch.height, left + patch.width
            corner = np.array([patch.left, patch.top], float)
            photo.draw(pixels[top:bottom, left:right], patch.scale * np.eye(2), -corner)
            rows, columns = (
                slice(a // Counter.STRIDE, b // Counter.STRIDE)
                for a, b in ((top, bottom), (left, right))
            )
            patch_at[rows, columns] = index
            shifts[index] = corner - (left, top)

        on_page = read_page(pixels)
        column, row = (on_page.xy // Counter.STRIDE).astype(int).T
        source = patch_at[row, column]
        shift, scale = shifts[source], scales[source, None]
        xy = (on_page.xy + shift) / scale
        outline = on_page.ellipse
        ellipse = np.hstack([(outline[:, :2] + shift) / scale, outline[:, 2:4] / scale, outline[:, 4:]])
        inside = ((xy >= 0) & (xy < (photo.width, photo.height))).all(1)
        keep = inside & (source >= 0) & cover.owns(source, xy, 2 / scale[:, 0])
        found.append(Detections(xy, on_page.score, ellipse, on_page.visible_share)[keep])
    return drop_repeats(Detections.concatenate(found))


def decode_maps(maps: Floats, threshold: float) -> Detections:
    """The peaks of the counter's heat map, with their outlines, in the pixels that it was given."""
    _, rows, columns = maps.shape
    heat = np.empty((2 * rows, 2 * columns), np.float32)
    for quarter, logits in enumerate(maps[Counter.HEAT]):
        heat[quarter // 2 :: 2, quarter % 2 :: 2] = logits
    floor = np.maximum(
        cv2.dilate(heat, np.ones((3, 3), np.uint8)), math.log(threshold / (1 - threshold))
    )
    y, x = np.divmod(np.flatnonzero(heat >= floor), 2 * columns)
    around = sigmoid(heat.take((y * 2 * columns + x)[:, None] + _AROUND @ [1, 2 * columns], mode="clip"))
    xy = (np.stack([x, y], 1) + 0.5 + around @ _AROUND / around.sum(1, keepdims=True)) * HEAT_STRIDE
    xy = xy.clip(0, np.array([columns, rows]) * Counter.STRIDE - 0.5)

    cell = maps[:, y // 2, x // 2].T
    centre = (np.stack([x // 2, y // 2], 1) + 0.5) * Counter.STRIDE + cell[
        :, Counter.OFFSET
    ] * Counter.FRUIT_PX
    diameter = np.exp(cell[:, Counter.SIZE]) * Counter.FRUIT_PX
    along, across = cell[:, Counter.STRETCH].T
    stretch = np.exp(np.hypot(along, across) / 2)
    ellipse = np.column_stack(
        [centre, diameter * stretch, diameter / stretch, np.arctan2(across, along) / 2]
    )
    return Detections(xy, around[:, 4], ellipse, cell[:, Counter.VISIBLE].clip(0, 1))


def drop_repeats(fruit: Detections) -> Detections:
    """Of two marks on one fruit, from a long berry or from two patches, keep the stronger."""
    fruit = fruit[np.argsort(fruit.xy[:, 0])]
    x, diameter = fruit.xy[:, 0], fruit.diameter_px
    first, second = pairs_within(x, x, x + SAME_FRUIT * diameter)
    apart = np.hypot(*(fruit.xy[first] - fruit.xy[second]).T)
    same = (first < second) & (apart < SAME_FRUIT * np.minimum(diameter[first], diameter[second]))
    weaker = np.where(fruit.score[first] < fruit.score[second], first, second)
    return fruit[np.delete(np.arange(len(fruit)), weaker[same])]
