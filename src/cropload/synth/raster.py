"""Which shape each pixel shows: projection, ray tests and the depth buffer."""

import math
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.synth.camera import Camera
from cropload.synth.kernel import (
    Record,
    Vector,
    clamp,
    dot,
    inlined,
    kernel,
    normalised,
    plus,
    sample,
    scaled,
    vector,
)
from cropload.synth.shapes import ELLIPSOID, LEAF, TUBE, Shapes
from cropload.synth.textures import LEAF_FORMS, leaf_atlas

EMPTY_M = 1e6
_NEAREST_M = 0.03

# A shape in the camera's axes, with what its ray test needs. Pixels count from the picture's middle.
VIEW = np.dtype(
    [(name, "i8") for name in ("kind", "left", "top", "right", "bottom", "form")]
    + [(name, "f8", 3) for name in ("origin", "axis", "side", "normal")]
    + [(name, "f8") for name in ("near", "radius", "length", "radius_px", "widening_px")]
    + [(name, "f8") for name in ("x", "y", "dx", "dy", "curl_along", "curl_across")]
)

Hit = tuple[float, float, Vector, float, float]
"""Share of the pixel covered, depth, normal, and two coordinates on the surface."""


@dataclass(frozen=True, eq=False)
class Visibility:
    """(H, W) `depth_m` and `owner` (a shape's row, or -1) at each pixel's centre.

    `solid_m` is the depth of the nearest shape that fills the pixel. `order` runs from near to far.
    """

    depth_m: Floats
    owner: Ints
    solid_m: Floats
    views: Shapes
    order: Ints


def rasterise(shapes: Shapes, camera: Camera) -> Visibility:
    """Find what `camera` sees of `shapes`."""
    views, size = np.zeros(len(shapes), VIEW), (camera.height, camera.width)
    rotation, position = np.array(camera.rotation, float), np.array(camera.position_m, float)
    _project(shapes, views, rotation, position, float(camera.focal_px), camera.width, camera.height)
    inside = np.flatnonzero((views["left"] < views["right"]) & (views["top"] < views["bottom"]))
    order = inside[np.argsort(views["near"][inside], kind="stable")]
    depth, solid = np.full((2, *size), EMPTY_M, np.float32)
    owner = np.full(size, -1, np.int32)
    _fill(views, order, float(camera.focal_px), leaf_atlas(), depth, solid, owner)
    return Visibility(depth, owner, solid, views, order)


@inlined
def turned(rotation: Floats, a: Vector) -> Vector:
    return (
        rotation[0, 0] * a[0] + rotation[0, 1] * a[1] + rotation[0, 2] * a[2],
        rotation[1, 0] * a[0] + rotation[1, 1] * a[1] + rotation[1, 2] * a[2],
        rotation[2, 0] * a[0] + rotation[2, 1] * a[1] + rotation[2, 2] * a[2],
    )


@inlined
def _store(target: Floats, a: Vector) -> None:
    target[0], target[1], target[2] = a


@kernel
def _project(
    shapes: Shapes,
    views: Shapes,
    rotation: Floats,
    position: Floats,
    focal: float,
    width: int,
    height: int,
) -> None:
    for index in range(len(shapes)):
        shape: Record = shapes[index]
        view: Record = views[index]
        origin = turned(rotation, plus(vector(shape.origin), vector(position), -1.0))
        axis, side = turned(rotation, vector(shape.axis)), turned(rotation, vector(shape.side))
        length = math.sqrt(dot(axis, axis)) + 1e-9
        # Every shape lies within `pad` of the corners origin + (first or 1) * axis ± side.
        first, pad, spread = -1.0, 0.0, 1.0
        if shape.kind == ELLIPSOID:
            pad, spread = shape.radius, max(1.0 - shape.radius / length, 0.0)
        elif shape.kind == TUBE:
            first, pad = 0.0, max(shape.radius, shape.end_radius)
        near, left, top, right, bottom = EMPTY_M, 1e9, 1e9, -1e9, -1e9
        for corner in range(8 if shape.kind >= LEAF else 2):
            cut = 0.45 if shape.kind == LEAF else 1.0  # a leaf fits in an octagon
            point = plus(
                origin, axis, spread * (first if corner & 1 else 1.0) * (cut if corner & 4 else 1.0)
            )
            point = plus(point, side, (-1.0 if corner & 2 else 1.0) * (1.0 if corner & 4 else cut))
            near = min(near, point[2] - pad)
            zoom = 1.0 / max(point[2] - pad, _NEAREST_M)
            x, y = point[0] / max(point[2], _NEAREST_M), point[1] / max(point[2], _NEAREST_M)
            reach_x, reach_y = pad * zoom * math.sqrt(1 + x * x), pad * zoom * math.sqrt(1 + y * y)
            left, right = min(left, x - reach_x), max(right, x + reach_x)
            top, bottom = min(top, y - reach_y), max(bottom, y + reach_y)
        if near < _NEAREST_M:
            continue
        view.left, view.right = (
            max(left * focal + width / 2 - 1, 0),
            min(right * focal + width / 2 + 2, width),
        )
        view.top, view.bottom = (
            max(top * focal + height / 2 - 1, 0),
            min(bottom * focal + height / 2 + 2, height),
        )
        view.kind, view.near, view.radius, view.length = shape.kind, near, shape.radius, length
        view.x, view.y = focal * origin[0] / origin[2], focal * origin[1] / origin[2]
        view.radius_px = focal * shape.radius / origin[2]
        _store(view.origin, origin)
        _store(view.axis, scaled(axis, 1.0 / length))
        if shape.kind == TUBE:
            end = plus(origin, axis, 1.0)
            view.dx, view.dy = focal * end[0] / end[2] - view.x, focal * end[1] / end[2] - view.y
            view.widening_px = focal * shape.end_radius / end[2] - view.radius_px
        elif shape.kind != ELLIPSOID:
            a, b = axis, side
            normal = normalised(
                (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])
            )
            _store(view.normal, scaled(normal, -1.0 if dot(normal, origin) > 0 else 1.0))
            _store(view.side, scaled(side, 1.0 / dot(side, side)))
            view.radius_px = (
                focal * length / origin[2] * (0.3 + 0.7 * abs(dot(normal, normalised(origin))))
            )
            view.form = 4 * (int(shape.pattern * 977) % LEAF_FORMS)
            view.curl_along, view.curl_across = shape.curl[0], shape.curl[1]


@inlined
def _hit_ellipsoid(view: Record, ray: Vector) -> Hit:
    # Squeezed along its axis, the fruit is a sphere of its own radius.
    axis, origin, squeeze = vector(view.axis), vector(view.origin), view.radius / view.length - 1.0
    towards = plus(ray, axis, squeeze * dot(ray, axis))
    centre = plus(origin, axis, squeeze * dot(origin, axis))
    inverse = 1.0 / dot(towards, towards)
    closest = dot(towards, centre) * inverse
    miss = plus(scaled(towards, closest), centre, -1.0)
    inside = view.radius**2 - dot(miss, miss)
    back = math.sqrt(max(inside, 0.0) * inverse)
    point = scaled(plus(miss, towards, -back), 1.0 / view.radius)
    height = dot(point, axis)
    cover = 0.5 + 0.5 * inside * view.radius_px / view.radius**2
    return cover, closest - back, plus(point, axis, squeeze * height), height, 0.0


@inlined
def _hit_tube(view: Record, x: float, y: float) -> Hit:
    x, y = x - view.x, y - view.y
    squared = view.dx**2 + view.dy**2 + 1e-9
    along = (x * view.dx + y * view.dy) * (1.0 / squared)
    share = clamp(along)
    across = (x * view.dy - y * view.dx) * (1.0 / math.sqrt(squared))
    x, y = x - share * view.dx, y - share * view.dy
    radius = view.radius_px + share * view.widening_px
    cover = min(radius + 0.5 - math.sqrt(x * x + y * y), 2.0 * radius)
    inverse = 1.0 / (radius + 0.25)
    bulge = math.sqrt(max(1.0 - (x * x + y * y) * inverse**2, 0.0))
    depth = view.origin[2] + share * view.length * view.axis[2] - bulge * view.radius
    return cover, depth, (x * inverse, y * inverse, -bulge), along, across * inverse


@inlined
def _hit_flat(view: Record, ray: Vector, atlas: Floats) -> Hit:
    normal, origin = vector(view.normal), vector(view.origin)
    depth = dot(origin, normal) / min(dot(ray, normal), -1e-6)
    offset = plus(scaled(ray, depth), origin, -1.0)
    u, v = dot(offset, vector(view.axis)) * (1.0 / view.length), dot(offset, vector(view.side))
    if view.kind == LEAF:
        # A curled blade looks narrower and bent, though its depth stays that of a plane.
        u, v = (
            u * (1.0 + (view.curl_along * v) ** 2),
            v * (1.0 + abs(view.curl_across * v)) + 0.3 * view.curl_along * u * u,
        )
    inside = 1.0 - max(abs(u), abs(v))
    if view.kind == LEAF:
        inside = (
            sample(atlas, view.form, 128.0 * u + 127.5, 128.0 * v + 127.5) if inside > 0.01 else -1.0
        )
    return 0.5 + inside * view.radius_px, depth, normal, u, v


@inlined
def hit(view: Record, x: float, y: float, focal: float, atlas: Floats) -> Hit:
    """Test the ray through (x, y), in pixels from the picture's middle, against one shape."""
    ray = (x * (1.0 / focal), y * (1.0 / focal), 1.0)
    if view.kind == ELLIPSOID:
        return _hit_ellipsoid(view, ray)
    if view.kind == TUBE:
        return _hit_tube(view, x, y)
    return _hit_flat(view, ray, atlas)


@inlined
def columns_at(view: Record, y: float, width: int) -> tuple[int, int]:
    """The range of columns worth testing in the row `y` pixels below the picture's middle."""
    left, right = max(view.left, 0), view.right
    if view.kind == TUBE and abs(view.dy) > 1.0:
        slope = view.dx / view.dy
        middle = view.x + slope * (y - view.y) + width / 2
        reach = (view.radius_px + max(view.widening_px, 0.0) + 1.0) * math.sqrt(1.0 + slope * slope)
        left, right = max(left, int(middle - reach)), min(right, int(middle + reach) + 1)
    return left, right


@kernel
def _fill(
    views: Shapes, order: Ints, focal: float, atlas: Floats, depth: Floats, solid: Floats, owner: Ints
) -> None:
    """Draw from near to far, and shrink each shape's bounds to the part that may show."""
    height, width = depth.shape
    for index in order:
        view: Record = views[index]
        left, top, right, bottom, near = width, height, 0, 0, view.near
        for y in range(max(view.top, 0), view.bottom):
            first, last = columns_at(view, y + 0.5 - height / 2, width)
            for x in range(first, last):
                if solid[y, x] < near:
                    continue
                cover, z, _, _, _ = hit(view, x + 0.5 - width / 2, y + 0.5 - height / 2, focal, atlas)
                if cover <= 0.0 or z >= solid[y, x]:
                    continue
                left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), y + 1
                if cover >= 1.0:
                    solid[y, x] = z
                if cover >= 0.5 and z < depth[y, x]:
                    depth[y, x], owner[y, x] = z, index
        view.left, view.top, view.right, view.bottom = left, top, right, bottom
