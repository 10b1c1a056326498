"""What scenes are made of. A scene is one array of `SHAPE` records; `join` puts parts together.

The builders take these surface properties, each one value or one per shape:

    colour, tint  linear RGB; `tint` is a fruit's blush, a leaf's blotches or a tube's streaks
    marks         0 to 1: how much tint, speckle and relief shows
    bloom         0 to 1: the pale wax on fruit, or the sheen of the sky on a leaf
    gloss         0 to 1: the strength and sharpness of highlights
    glow          0 to 1: how much light passes through
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropload.core.columns import Floats, Ints
from cropload.synth.camera import unit

ELLIPSOID, TUBE, LEAF, PANEL = range(4)

SHAPE = np.dtype(
    [
        ("kind", "i4"),
        ("bunch", "i4"),  # fruit only; -1 for everything else
        ("origin", "f4", 3),  # the centre, or a tube's start
        ("axis", "f4", 3),  # from the origin to the tip, or to a tube's end
        ("side", "f4", 3),  # flat shapes: from the origin to the side edge
        ("radius", "f4"),
        ("end_radius", "f4"),
        ("along", "f4"),  # tubes: length of the curve before this piece
        ("curl", "f4", 2),  # leaves: bending along and across
        ("pattern", "f4"),  # 0 to 1: picks the leaf's form and the place in the noise texture
        ("colour", "f4", 3),
        ("tint", "f4", 3),
        ("marks", "f4"),
        ("bloom", "f4"),
        ("gloss", "f4"),
        ("glow", "f4"),
    ]
)
Shapes = NDArray[np.void]
_BYTES = np.dtype(f"V{SHAPE.itemsize}")  # copied many times faster than records with fields


def linear(srgb: ArrayLike) -> Floats:
    """Linear light, 0 to 1, from 8-bit sRGB values."""
    return (np.asarray(srgb, np.float32) / 255) ** 2.2


def join(*parts: Shapes) -> Shapes:
    """One scene from several parts."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(SHAPE)


def take(shapes: Shapes, rows: Ints) -> Shapes:
    """The same as `shapes[rows]`, but faster."""
    return shapes.view(_BYTES)[rows].view(SHAPE)


def _shapes(kind: int, size: tuple[int, ...], **values: Any) -> Shapes:
    shapes = np.zeros(size, SHAPE)
    for name, value in {"kind": kind, "bunch": -1, "tint": values["colour"], **values}.items():
        shapes[name] = value
    return shapes.ravel()


def _patterns(count: int) -> Floats:
    return np.arange(count) * 0.6180339887 % 1


def ellipsoids(centre: Floats, half_axis: Floats, radius: ArrayLike, **surface: Any) -> Shapes:
    """Fruit: (N, 3) centres, (N, 3) vectors from centre to tip, and the radius across. Give `bunch`."""
    surface = {"bunch": 0, "pattern": _patterns(len(centre)), **surface}
    return _shapes(ELLIPSOID, (len(centre),), origin=centre, axis=half_axis, radius=radius, **surface)


def tubes(curves: Floats, radius: ArrayLike, **surface: Any) -> Shapes:
    """Tubes along (N, K, 3) curves, with radii that broadcast to (N, K)."""
    steps = np.diff(curves, axis=1).transpose(1, 0, 2)
    radii = np.broadcast_to(radius, curves.shape[:2]).T
    lengths = np.linalg.norm(steps, axis=2)
    return _shapes(
        TUBE,
        lengths.shape,
        origin=curves[:, :-1].transpose(1, 0, 2),
        axis=steps,
        radius=radii[:-1],
        end_radius=radii[1:],
        along=lengths.cumsum(0) - lengths,
        **{"pattern": _patterns(len(curves)), **surface},
    )


def leaves(centre: Floats, half_axis: Floats, facing: Floats, **surface: Any) -> Shapes:
    """Vine leaves: (N, 3) centres, vectors from centre to tip, and the ways they face. Give `curl`."""
    side = unit(np.cross(facing, half_axis)) * np.linalg.norm(half_axis, axis=1, keepdims=True)
    surface = {"pattern": _patterns(len(centre)), **surface}
    return _shapes(LEAF, (len(centre),), origin=centre, axis=half_axis, side=side, **surface)


def panel(centre: ArrayLike, half_height: ArrayLike, half_width: ArrayLike, **surface: Any) -> Shapes:
    """Flat rectangles, from (3,) or (N, 3) centres and two perpendicular vectors to their edges."""
    return _shapes(
        PANEL, (np.size(centre) // 3,), origin=centre, axis=half_height, side=half_width, **surface
    )
