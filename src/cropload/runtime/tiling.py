"""Fitting work to a network: a large view cut into tiles, or small patches packed into pages."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np

from cropload.core.columns import Floats
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid

PAGE_WIDTH, PAGE_HEIGHT = 512, 2048
PACKING_GRID = 8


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

    Yields each page as a list of (index, left, top). Widest first, each goes as high as it can.
    """
    skyline = [0] * (PAGE_WIDTH // PACKING_GRID)
    page: list[tuple[int, int, int]] = []
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        span, height = sizes[index][0] // PACKING_GRID, sizes[index][1]
        steps = [x for x in range(len(skyline) - span + 1) if x == 0 or skyline[x] != skyline[x - 1]]
        top, start = min((max(skyline[x : x + span]), x) for x in steps)
        if top + height > PAGE_HEIGHT:
            yield page
            skyline, page, top, start = [0] * len(skyline), [], 0, 0
        skyline[start : start + span] = [top + height] * span
        page.append((index, start * PACKING_GRID, top))
    if page:
        yield page
