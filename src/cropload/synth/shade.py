"""The colour of each pixel: surfaces, contact shadows, cast shadows and smooth edges."""

import math

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.synth.kernel import (
    Record,
    Vector,
    clamp,
    dot,
    inlined,
    kernel,
    mixed,
    normalised,
    plus,
    sample,
    scaled,
    times,
    vector,
)
from cropload.synth.raster import hit, turned
from cropload.synth.shapes import ELLIPSOID, LEAF, TUBE, Shapes

# A `Light` in the camera's axes. `to_key` turns them into those of the key light's shadow map.
LIGHTING = np.dtype(
    [(name, "f8", 3) for name in ("key", "key_position", "sky", "sky_direction", "ground")]
    + [("to_key", "f8", (3, 3))]
    + [(name, "f8") for name in ("focal", "key_focal", "key_distance", "beam", "contact", "hollow")]
)
NEIGHBOURS = 16
FRONT_STEP_PX = 4

Surface = tuple[Vector, Vector, float, float]
"""Colour, normal, bloom and gloss at one point."""


@inlined
def _skin(shape: Record, normal: Vector, height: float, detail: float, noise: Floats) -> Surface:
    """Fruit: blush, patchy bloom, specks, and the scar at the tip."""
    spread = 1.0 / (1.0 + abs(normal[2]))
    x, y = normal[0] * spread + shape.pattern * 91.0, normal[1] * spread + shape.pattern * 1733.0
    cloud = sample(noise, 0, 11.0 * x, 11.0 * y)
    blush = clamp(0.4 + 0.45 * height + 0.2 * cloud)
    colour = mixed(vector(shape.colour), vector(shape.tint), blush)
    rubbed = clamp((sample(noise, 0, 24.0 * y, 24.0 * x) + 1.6 - 1.5 * shape.marks) * 1.2)
    bloom = shape.bloom * (1.0 - min(2.0 * shape.marks, 0.85) * (1.0 - rubbed)) * (1.0 + 0.1 * cloud)
    scar_size = 0.002 + 0.008 * shape.marks
    speck = clamp((height - 1.0 + scar_size) / scar_size * 2.0) * (0.5 + 0.5 * detail)
    if shape.marks > 0.4:
        speck = max(speck, sample(noise, 2, 55.0 * x, 55.0 * y) * detail * (shape.marks - 0.4) * 2.0)
    speck = 0.85 * clamp(speck)
    return (
        mixed(colour, (0.05, 0.025, 0.01), speck),
        normal,
        bloom * (1.0 - speck),
        shape.gloss * (1.3 - 0.6 * rubbed),
    )


@inlined
def _bark(
    shape: Record, view: Record, normal: Vector, share: float, across: float, noise: Floats
) -> Surface:
    """Tubes: streaks along the grain, and furrows where `marks` is high."""
    x = (shape.along + share * view.length) * 1000.0 + shape.pattern * 9000.0
    y = across * (1.0 + 0.4 * across * across) * shape.radius * 1000.0 + shape.pattern * 700.0
    cloud = sample(noise, 0, 0.6 * x, 1.2 * y)
    grain = sample(noise, 1, 0.16 * x, 1.3 * y + 1.5 * cloud) * min(
        0.35 + view.radius_px / shape.radius * 5e-4, 1.0
    )
    colour = mixed(vector(shape.colour), vector(shape.tint), clamp(0.4 + 0.3 * cloud))
    colour = scaled(colour, max(1.0 + shape.marks * grain * (0.75 + 0.2 * grain), 0.08))
    return (
        colour,
        plus(normal, (cloud, grain, 0.0), 0.22 * shape.marks),
        shape.bloom + 0.0,
        shape.gloss + 0.0,
    )


@inlined
def _blade(shape: Record, view: Record, u: float, v: float, noise: Floats, atlas: Floats) -> Surface:
    """Leaves: veins, blotches, spots and relief. Panels: faint stains."""
    x, y, normal = 128.0 * u + 127.5, 128.0 * v + 127.5, vector(view.normal)
    shift = shape.pattern * 5000.0
    cloud = sample(noise, 0, 0.4 * x + shift, 0.4 * y + 0.37 * shift)
    blotch = clamp(0.35 * cloud + 0.5 * (u * u + v * v) - 0.9 + 1.3 * shape.marks)
    colour = mixed(vector(shape.colour), vector(shape.tint), blotch)
    if shape.marks > 0.5:
        colour = mixed(colour, (0.1, 0.035, 0.012), sample(noise, 2, 0.5 * x + shift, 0.5 * y))
    if view.kind == LEAF:
        detail = min(0.3 + view.radius_px / 90.0, 1.0)
        vein = sample(atlas, view.form + 1, x, y) * detail * (0.3 + 0.7 * shape.pattern)
        colour = plus(scaled(colour, 1.0 + 0.07 * cloud + 0.6 * vein), (0.13, 0.15, 0.03), vein)
        along = 1.6 * view.curl_along * u + 1.1 * detail * sample(atlas, view.form + 2, x, y)
        across = view.curl_across * (v + v / (abs(v) + 0.06) * 0.5)
        across += 1.1 * detail * sample(atlas, view.form + 3, x, y)
        normal = plus(plus(normal, vector(view.axis), along), vector(view.side), across * view.length)
    return colour, normal, shape.bloom + 0.0, shape.gloss + 0.0


@inlined
def _find_neighbours(
    index: int, views: Shapes, depth: Floats, owner: Ints, focal: float, found: Floats
) -> int:
    """Fill (4, N) `found` with the centre and squared radius of balls that shade fruit `index`."""
    view: Record = views[index]
    height, width = depth.shape
    count, last = 0, -1
    reach_px = view.radius_px * math.sqrt(view.length / view.radius)
    for tap in range(NEIGHBOURS):
        turn, reach = tap * 2 * math.pi / NEIGHBOURS, reach_px * 1.35
        x, y = view.x + reach * math.cos(turn), view.y + reach * math.sin(turn)
        row, column = (
            min(max(int(y + height / 2), 0), height - 1),
            min(max(int(x + width / 2), 0), width - 1),
        )
        other = owner[row, column]
        if other < 0 or other in (index, last):
            continue
        beside: Record = views[other]
        if beside.kind == ELLIPSOID:
            last = other
            centre, squared = (
                vector(beside.origin),
                beside.radius * math.sqrt(beside.radius * beside.length),
            )
        else:
            z = depth[row, column] + 0.0
            centre, squared = (x * z / focal, y * z / focal, z), 0.2 * view.radius**2
        found[0, count], found[1, count], found[2, count], found[3, count] = (
            centre[0],
            centre[1],
            centre[2],
            squared,
        )
        count += 1
    return count


@inlined
def _enclosure(point: Vector, normal: Vector, neighbours: Floats, count: int) -> float:
    """The share of a point's sky that the neighbouring balls take up."""
    total = 0.0
    for other in range(count):
        gap = (
            neighbours[0, other] - point[0],
            neighbours[1, other] - point[1],
            neighbours[2, other] - point[2],
        )
        inverse = 1.0 / max(dot(gap, gap), neighbours[3, other])
        total += max(dot(gap, normal) * math.sqrt(inverse) + 0.25, 0.0) * neighbours[3, other] * inverse
    return total


@inlined
def _key_light(light: Record, point: Vector, shadow: Floats, soft_m: float) -> tuple[float, float]:
    """The key light's strength on a point's surface, and after passing through what lies before it."""
    x, y, z = turned(light.to_key, plus(point, vector(light.key_position), -1.0))
    inverse, size = 1.0 / max(z, 0.01), len(shadow)
    x, y = x * inverse, y * inverse
    power = (light.key_distance * inverse / (1.0 + light.beam * (x * x + y * y))) ** 2
    x, y = x * light.key_focal + size / 2 - 0.5, y * light.key_focal + size / 2 - 0.5
    if not (0.0 <= x < size - 1 and 0.0 <= y < size - 1):
        return power, 0.5 * power
    direct, through, left, top = 0.0, 0.0, int(x), int(y)
    sharp = light.key_focal * inverse * 0.4
    for corner in range(4):
        weight = (x - left if corner & 1 else 1 + left - x) * (y - top if corner & 2 else 1 + top - y)
        behind = z - shadow[top + (corner >> 1), left + (corner & 1)]
        direct += weight * clamp(1.6 - behind * sharp)
        through += weight * clamp(1.0 - behind * (1.0 / soft_m)) ** 2
    return power * direct, power * max(through, direct)


@inlined
def _front(front: Floats, x: int, y: int) -> float:
    across, down = x * (1.0 / FRONT_STEP_PX), y * (1.0 / FRONT_STEP_PX)
    left, top = int(across), int(down)
    upper = front[top, left] + (front[top, left + 1] - front[top, left]) * (across - left)
    lower = front[top + 1, left] + (front[top + 1, left + 1] - front[top + 1, left]) * (across - left)
    return float(upper + (lower - upper) * (down - top))


@inlined
def _lit(
    shape: Record,
    surface: Surface,
    light: Record,
    point: Vector,
    clear: float,
    enclosed: float,
    shadow: Floats,
) -> Vector:
    """The light that leaves a point. `clear` and `enclosed` are its shelter from afar and near by."""
    colour, normal, bloom, gloss = surface
    eye = normalised(scaled(point, -1.0))
    facing = clamp(dot(normal, eye))
    rim = (1.0 - facing) ** 2
    # Light that has passed through tissue is deeper in colour, and yellower.
    deep = times(times(colour, colour), (1.7, 1.0, 0.6))
    deep = scaled(plus(deep, colour, 0.04), shape.glow / (max(colour[0], colour[1]) + 0.06))
    outer = plus(scaled(colour, 1.0 - 0.3 * bloom), (0.17, 0.205, 0.27), bloom * (0.75 + 1.3 * rim))

    sky, ground, sky_direction = vector(light.sky), vector(light.ground), vector(light.sky_direction)
    upward = dot(normal, sky_direction)
    exposed = clear / (1.0 + light.contact * enclosed * (1.0 + enclosed))
    ambient = scaled(mixed(ground, sky, clamp(0.5 + 0.5 * upward)), exposed)
    inner = scaled(
        mixed(ground, sky, 0.5 - 0.2 * upward),
        clear * (0.7 + 0.5 * rim) / (1.0 + 0.35 * light.contact * enclosed**2),
    )
    mirrored = 2.0 * facing * upward - dot(eye, sky_direction)
    sheen = gloss * (
        0.05 * clamp(mirrored) ** 2 + 0.16 * clamp(mirrored * 9.0 - 7.8) + 0.2 * rim * clamp(upward)
    )
    shine = scaled(sky, sheen * exposed)

    if light.key_distance > 0.0:
        key = vector(light.key)
        towards = normalised(plus(vector(light.key_position), point, -1.0))
        direct, through = _key_light(light, point, shadow, 6.0 * shape.radius + 0.01)
        slant = dot(normal, towards)
        ambient = plus(ambient, key, direct * clamp(slant * 0.9 + 0.1))
        inner = plus(
            inner,
            key,
            through * (0.45 - 0.25 * slant if shape.kind == ELLIPSOID else 1.6 * clamp(0.1 - slant)),
        )
        off_peak = 1.0 - dot(normal, normalised(plus(towards, eye, 1.0)))
        shine = plus(
            shine,
            key,
            direct
            * clamp(4.0 * slant)
            * gloss
            * (0.2 + 1.5 * gloss)
            / (1.0 + (15.0 + 170.0 * gloss) * off_peak) ** 2,
        )
    return plus(plus(times(outer, ambient), times(deep, inner), 1.0), shine, 1.0)


@kernel
def paint(
    shapes: Shapes,
    views: Shapes,
    order: Ints,
    buffers: tuple[Floats, Floats, Ints],
    lighting: Shapes,
    maps: tuple[Floats, Floats, Floats, Floats],
    neighbours: Floats,
    canvas: Floats,
    bare: Floats,
) -> None:
    """Add each shape's light to (H, W, 3) `canvas`; `bare` falls from 1 to the share left uncovered."""
    (depth, solid, owner), (shadow, front, noise, atlas) = buffers, maps
    light: Record = lighting[0]
    height, width = depth.shape
    for place in range(len(order) - 1, -1, -1):
        index = order[place]
        shape: Record = shapes[index]
        view: Record = views[index]
        count, near = -1, view.near
        for y in range(view.top, view.bottom):
            for x in range(view.left, view.right):
                if solid[y, x] < near:
                    continue
                across, down = x + 0.5 - width / 2, y + 0.5 - height / 2
                cover, z, normal, u, v = hit(view, across, down, light.focal, atlas)
                if cover <= 0.0 or z > solid[y, x] * 1.000001:
                    continue
                point, enclosed = scaled((across, down, light.focal), z / light.focal), 0.0
                if view.kind == ELLIPSOID:
                    if count < 0:
                        count = _find_neighbours(index, views, depth, owner, light.focal, neighbours)
                    surface = _skin(shape, normal, u, min(view.radius_px / 14.0, 1.0), noise)
                elif view.kind == TUBE:
                    surface = _bark(shape, view, normal, u, v, noise)
                else:
                    surface = _blade(shape, view, u, v, noise, atlas)
                normal = normalised(surface[1])
                if view.kind == ELLIPSOID:
                    enclosed = _enclosure(point, normal, neighbours, count)
                sunk = max(z - _front(front, x, y) + 0.004, 0.0)
                clear = 1.0 - light.hollow * sunk / (sunk + 0.035) * clamp(2.0 - 3.0 * sunk)
                colour = _lit(
                    shape,
                    (surface[0], normal, surface[2], surface[3]),
                    light,
                    point,
                    clear,
                    enclosed,
                    shadow,
                )
                # An edge goes over what is there; the shape that fills the pixel goes under it.
                keep, share = (1.0 - cover, cover) if cover < 1.0 else (1.0, bare[y, x] + 0.0)
                for channel in range(3):
                    canvas[y, x, channel] = canvas[y, x, channel] * keep + colour[channel] * share
                bare[y, x] *= max(1.0 - cover, 0.0)
