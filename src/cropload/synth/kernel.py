"""Compiler settings and the small arithmetic that the pixel loops share."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from cropload.core.columns import Floats

Vector = tuple[float, float, float]
Record = Any  # one row of a record array; compiled code reads its fields as attributes
_Function = TypeVar("_Function", bound=Callable[..., Any])

# These loops allocate nothing, so they can do without reference counting, which is slow per pixel.
_SETTINGS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "_nrt": False}


def kernel(function: _Function) -> _Function:
    """Compile a loop that Python calls. Its cache notices changes to its own file only."""
    return cast(_Function, njit(cache=True, **_SETTINGS)(function))


def inlined(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    wrappers: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, njit(forceinline=True, **wrappers, **_SETTINGS)(function))


@inlined
def vector(values: Floats) -> Vector:
    return values[0], values[1], values[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """`a + b * factor`."""
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inlined
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def mixed(a: Vector, b: Vector, share: float) -> Vector:
    return plus(scaled(a, 1.0 - share), b, share)


@inlined
def normalised(a: Vector) -> Vector:
    return scaled(a, 1.0 / math.sqrt(dot(a, a) + 1e-20))


@inlined
def clamp(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inlined
def sample(tiles: Floats, layer: int, x: float, y: float) -> float:
    """Bilinear lookup in a stack of repeating square tiles, whose side is a power of two up to 1024."""
    left, top = math.floor(x), math.floor(y)
    across, down = x - left, y - top
    wrap = (tiles.shape[1] - 1) & 1023
    x0, x1, y0, y1 = left & wrap, (left + 1) & wrap, top & wrap, (top + 1) & wrap
    layer &= 255  # shows the compiler that no index is negative
    upper = tiles[layer, y0, x0] * (1.0 - across) + tiles[layer, y0, x1] * across
    lower = tiles[layer, y1, x0] * (1.0 - across) + tiles[layer, y1, x1] * across
    return float(upper + (lower - upper) * down)
