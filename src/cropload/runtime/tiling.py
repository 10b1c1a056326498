"""Fitting work to a network: a large view cut into tiles, or small patches packed into pages."""

from collections.abc import Iterator, Sequence
from math import ceil

import cv2
import numpy as np

from cropload.core.columns import Floats
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid

PAGE_WIDTH, PAGE_HEIGHT = 512, 2048
PACKING_GRID = 8
_TRIED_PER_PAGE = 40


def round_up(length: float, step: int) -> int:
    return step * ceil(length / step)


def run_tiled(
    network: MapFunction,
    photo: Pyramid,
    scale: float,
    stride: int,
    tile_px: int = 1536,
    halo_px: int = 192,
) -> Floats:
    """The maps of the whole photo at `scale`, computed in tiles that overlap by twice `halo_px`."""
    height, width = photo.height * scale, photo.width * scale

    def run(top: int, left: int) -> Floats:
        up, back = min(top, halo_px), min(left, halo_px)
        shape = [
            round_up(min(whole - start, tile_px + halo_px) + before, 32)
            for whole, start, before in ((height, top, up), (width, left, back))
        ]
        view = np.empty((*shape, 3), np.uint8)
        photo.draw(view, scale * np.eye(2), np.array([back - left, up - top], float))
        return network(view)[:, up // stride :, back // stride :][
            :, : tile_px // stride, : tile_px // stride
        ]

    tiles = [
        [run(top, left) for left in range(0, ceil(width), tile_px)]
        for top in range(0, ceil(height), tile_px)
    ]
    return np.block(tiles)[:, : ceil(height / stride), : ceil(width / stride)]


def pack(sizes: Sequence[tuple[int, int]]) -> Iterator[list[tuple[int, int, int]]]:
    """Place patches of (width, height), multiples of `PACKING_GRID`, on pages without overlap.

    Yields each page as a list of (index, left, top). Tallest first, each goes in the highest gap.
    """
    waiting = sorted(range(len(sizes)), key=lambda index: sizes[index][::-1], reverse=True)
    while waiting:
        taken = np.zeros((PAGE_HEIGHT // PACKING_GRID, PAGE_WIDTH // PACKING_GRID), np.uint8)
        page, sums = [], cv2.integral(taken)
        # Of a long queue, the shortest patches are the ones that can fill this page's last gaps.
        for index in waiting[:_TRIED_PER_PAGE] + waiting[_TRIED_PER_PAGE:][-_TRIED_PER_PAGE:]:
            columns, rows = (side // PACKING_GRID for side in sizes[index])
            across = sums[:, columns:] - sums[:, :-columns]
            free = across[rows:] == across[:-rows]
            top, left = divmod(int(free.argmax()), free.shape[1])
            if free[top, left]:
                taken[top : top + rows, left : left + columns] = 1
                sums = cv2.integral(taken)
                page.append((index, left * PACKING_GRID, top * PACKING_GRID))
        yield page
        placed = {index for index, _, _ in page}
        waiting = [index for index in waiting if index not in placed]
