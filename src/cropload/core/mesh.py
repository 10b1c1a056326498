"""A surface of triangles."""

from typing import NamedTuple

from cropload.core.columns import Floats, Ints


class Mesh(NamedTuple):
    """(V, 3) points with y up, their unit normals, (T, 3) anticlockwise triangles and a linear RGB."""

    name: str
    points_m: Floats
    normals: Floats
    triangles: Ints
    colour: Floats
