"""Finding which labelled fruit each cell of an output map belongs to."""

import numpy as np
from numba import njit

from cropload.core.columns import Floats, Ints


@njit(cache=True, nogil=True)
def nearest_fruit(xy: Floats, reach: Floats, cells: int, stride: int) -> tuple[Ints, Floats]:
    """For each cell of a square grid, the fruit nearest in units of its `reach`, and that distance.

    A cell within no fruit's reach gets -1 and a distance of 1.
    """
    owner = np.full((cells, cells), -1, np.int32)
    distance = np.ones((cells, cells), np.float32)
    for index in range(len(xy)):
        x, y, radius = xy[index, 0] / stride - 0.5, xy[index, 1] / stride - 0.5, reach[index] / stride
        for row in range(max(0, int(y - radius)), min(cells, int(y + radius) + 1)):
            for col in range(max(0, int(x - radius)), min(cells, int(x + radius) + 1)):
                away = np.sqrt((col - x) ** 2 + (row - y) ** 2) / radius
                if away < distance[row, col]:
                    owner[row, col], distance[row, col] = index, away
    return owner, distance


def cell_centres(rows: Ints, cols: Ints, stride: int) -> Floats:
    """The (N, 2) pixel positions of cells' centres."""
    return (np.stack([cols, rows], 1) + 0.5) * stride
