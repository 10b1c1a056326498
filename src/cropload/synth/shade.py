"""The light that each pixel gets: contact shadows, cast shadows, glow, highlights and smooth edges."""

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
    scaled,
    times,
    vector,
)
from cropload.synth.raster import columns_at, hit, turned
from cropload.synth.shapes import ELLIPSOID, TUBE, Shapes
from cropload.synth.surfaces import BATCH, bark, blade, normal_of, point_of, skin

# A `Light` in the camera's axes. `to_key` turns them into those of the key light's shadow map.
LIGHTING = np.dtype(
    [(name, "f8", 3) for name in ("key", "key_position", "sky", "sky_direction", "ground")]
    + [("to_key", "f8", (3, 3))]
    + [
        (name, "f8")
        for name in ("focal", "key_focal", "key_distance", "beam", "contact", "hollow", "limb")
    ]
)
NEIGHBOURS = 16
FRONT_STEP_PX = 4
_AROUND = 1.35 * np.exp(2j * np.pi * np.arange(NEIGHBOURS) / NEIGHBOURS)


@inlined
def _find_neighbours(
    index: int, views: Shapes, depth: Floats, owner: Ints, focal: float, found: Floats
) -> int:
    """Fill (N, 4) `found` with the centres and squared radii of balls that shade fruit `index`."""
    view: Record = views[index]
    height, width = depth.shape
    count, last = 0, -1
    reach_px = view.radius_px * math.sqrt(view.length / view.radius)
    for tap in range(NEIGHBOURS):
        x, y = view.x + reach_px * _AROUND[tap].real, view.y + reach_px * _AROUND[tap].imag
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
            centre, squared = scaled((x, y, focal), depth[row, column] / focal), 0.2 * view.radius**2
        if abs(centre[2] - view.origin[2]) < 6.0 * view.radius:
            found[count, 0], found[count, 1], found[count, 2] = centre
            found[count, 3] = squared
            count += 1
    return count


@inlined
def _enclose(batch: Record, count: int, neighbours: Floats, found: int) -> None:
    """Make the normals unit vectors, and add up the share of the sky that neighbouring balls hide."""
    for at in range(count):
        batch.nx[at], batch.ny[at], batch.nz[at] = normalised(normal_of(batch, at))
        batch.enclosed[at] = 0.0
    for other in range(found):
        x, y, z, squared = (
            neighbours[other, 0],
            neighbours[other, 1],
            neighbours[other, 2],
            neighbours[other, 3],
        )
        for at in range(count):
            gap = (x - batch.x[at], y - batch.y[at], z - batch.z[at])
            inverse = np.float32(1) / np.sqrt(max(dot(gap, gap), squared))
            rise = max(dot(gap, normal_of(batch, at)) * inverse + np.float32(0.25), np.float32(0))
            batch.enclosed[at] += rise * squared * inverse * inverse


@inlined
def _shelter(batch: Record, count: int, front: Floats, hollow: float) -> None:
    """Dim what lies a little behind the `front` sheet. What lies far behind is another plant."""
    for at in range(count):
        x, y = batch.column[at] * (1.0 / FRONT_STEP_PX), batch.row[at] * (1.0 / FRONT_STEP_PX)
        left, top = np.uint32(x), np.uint32(y)
        upper = front[top, left] + (front[top, left + 1] - front[top, left]) * (x - left)
        lower = front[top + 1, left] + (front[top + 1, left + 1] - front[top + 1, left]) * (x - left)
        sunk = max(batch.z[at] - upper - (lower - upper) * (y - top) + 0.004, 0.0)
        batch.clear[at] = 1.0 - hollow * sunk / (sunk + 0.028) * clamp(2.0 - 3.0 * sunk)


@inlined
def _spline(share: float) -> Vector:
    return 0.5 * (1.0 - share) ** 2, 0.5 + share * (1.0 - share), 0.5 * share**2


@inlined
def _cast_shadows(batch: Record, count: int, light: Record, shadow: Floats, soak_m: float) -> None:
    """The key light's strength on the surface, and after soaking through what lies before it."""
    size = len(shadow)
    for at in range(count):
        x, y, z = turned(light.to_key, plus(point_of(batch, at), vector(light.key_position), -1.0))
        inverse = 1.0 / max(z, 0.01)
        x, y = x * inverse, y * inverse
        power = (light.key_distance * inverse / (1.0 + light.beam * (x * x + y * y))) ** 2
        x, y = x * light.key_focal + size / 2 - 1.0, y * light.key_focal + size / 2 - 1.0
        direct, through = 0.7, 0.5
        if 0.0 <= x < size - 2 and 0.0 <= y < size - 2:
            left, top = np.uint32(x), np.uint32(y)
            across, down, direct, through = _spline(x - left), _spline(y - top), 0.0, 0.0
            for row in range(3):
                for column in range(3):
                    weight, behind = down[row] * across[column], z - shadow[top + row, left + column]
                    direct += weight * clamp(1.7 - 0.35 * behind * light.key_focal * inverse)
                    through += weight * clamp(1.0 - behind * (1.0 / soak_m))
            through *= through
        batch.direct[at], batch.through[at] = power * direct, power * max(through, direct)


@inlined
def _light_up(shape: Record, batch: Record, count: int, light: Record) -> None:
    """Replace each surface colour with the light that leaves it."""
    sky, ground, sky_direction = vector(light.sky), vector(light.ground), vector(light.sky_direction)
    key, key_position, contact, limb = (
        vector(light.key),
        vector(light.key_position),
        light.contact,
        light.limb,
    )
    # Fruit glows all over; a leaf only when lit from behind.
    glow, (soak, backlit) = shape.glow, (0.45, 0.25) if shape.kind == ELLIPSOID else (0.15, 1.6)
    for at in range(count):
        colour = (batch.red[at], batch.green[at], batch.blue[at])
        normal, point, bloom, gloss = (
            normal_of(batch, at),
            point_of(batch, at),
            batch.bloom[at],
            batch.gloss[at],
        )
        eye, towards = scaled(normalised(point), -1.0), normalised(plus(key_position, point, -1.0))
        facing, upward, slant = clamp(dot(normal, eye)), dot(normal, sky_direction), dot(normal, towards)
        rim, enclosed, direct = (1.0 - facing) ** 2, batch.enclosed[at], batch.direct[at]

        exposed = (
            batch.clear[at]
            * (1.0 + limb * (facing - 0.8))
            / (1.0 + contact * enclosed * (0.8 + enclosed))
        )
        outside = scaled(mixed(ground, sky, clamp(0.45 + 0.55 * upward)), exposed)
        outside = plus(outside, key, direct * clamp(slant * 0.9 + 0.1))
        outer = plus(scaled(colour, 1.0 - 0.3 * bloom), (0.17, 0.205, 0.27), bloom * (0.8 + 1.1 * rim))

        # Light that has passed through tissue is deeper in colour, and yellower.
        deep = plus(times(times(colour, colour), (1.6, 1.0, 0.6)), colour, 0.04)
        seeping = batch.clear[at] * (0.75 + 0.3 * rim) / (1.0 + 0.5 * contact * enclosed**2)
        inside = scaled(mixed(ground, sky, 0.5 - 0.2 * upward), seeping)
        inside = plus(inside, key, batch.through[at] * max(soak - backlit * slant, 0.0))
        total = plus(
            times(outer, outside), times(deep, inside), glow / (max(colour[0], colour[1]) + 0.06)
        )

        mirrored = 2.0 * facing * upward - dot(eye, sky_direction)
        sheen = (
            0.06 * clamp(mirrored) ** 2
            + 0.2 * clamp(mirrored * 9.0 - 7.9) ** 2
            + 0.25 * rim * clamp(upward)
        )
        off_peak = 1.0 - dot(normal, normalised(plus(towards, eye, 1.0)))
        glint = clamp(4.0 * slant) * (0.2 + 1.5 * gloss) / (1.0 + (15.0 + 170.0 * gloss) * off_peak) ** 2
        total = plus(plus(total, sky, gloss * sheen * exposed), key, gloss * glint * direct)
        batch.red[at], batch.green[at], batch.blue[at] = total


@inlined
def _gather(
    view: Record, row: int, column: int, focal: float, solid: Floats, atlas: Floats, batch: Record
) -> tuple[int, int, int]:
    """Fill `batch` with the shape's next pixels that show. Returns their number and where it stopped."""
    height, width = solid.shape
    count, near = 0, view.near
    for y in range(row, view.bottom):
        down = y + 0.5 - height / 2
        left, right = columns_at(view, down, width)
        for x in range(max(left, column if y == row else 0), right):
            if solid[y, x] < near:
                continue
            if count == BATCH:
                return count, y, x
            across = x + 0.5 - width / 2
            cover, z, normal, u, v = hit(view, across, down, focal, atlas)
            if cover > 0.0 and z <= solid[y, x] * 1.000001:
                batch.x[count], batch.y[count], batch.z[count] = scaled(
                    (across, down, focal), z * (1.0 / focal)
                )
                batch.nx[count], batch.ny[count], batch.nz[count] = normal
                batch.cover[count], batch.u[count], batch.v[count] = cover, u, v
                batch.row[count], batch.column[count] = y, x
                count += 1
    return count, view.bottom, 0


@inlined
def _blend(batch: Record, count: int, canvas: Floats, bare: Floats) -> None:
    """An edge goes over what is there; the shape that fills the pixel goes under it."""
    for at in range(count):
        y, x, cover = np.uint32(batch.row[at]), np.uint32(batch.column[at]), batch.cover[at]
        keep, share = (1.0 - cover, cover + 0.0) if cover < 1.0 else (1.0, bare[y, x] + 0.0)
        canvas[y, x, 0] = canvas[y, x, 0] * keep + batch.red[at] * share
        canvas[y, x, 1] = canvas[y, x, 1] * keep + batch.green[at] * share
        canvas[y, x, 2] = canvas[y, x, 2] * keep + batch.blue[at] * share
        bare[y, x] *= max(1.0 - cover, 0.0)


@kernel
def paint(
    shapes: Shapes,
    seen: tuple[Shapes, Ints, Floats, Floats, Ints],
    lighting: Shapes,
    maps: tuple[Floats, Floats, Floats, Floats],
    scratch: tuple[Shapes, Floats, Floats],
    backdrop: Floats,
    canvas: Floats,
) -> None:
    """Draw the shapes from far to near, then the backdrop under them, on a black (H, W, 3) `canvas`."""
    (views, order, depth, solid, owner), (shadow, front, noise, atlas) = seen, maps
    batches, neighbours, bare = scratch
    light: Record = lighting[0]
    batch: Record = batches[0]
    for place in range(len(order) - 1, -1, -1):
        index = order[place]
        shape: Record = shapes[index]
        view: Record = views[index]
        row, column, found = view.top, 0, 0
        if view.kind == ELLIPSOID and row < view.bottom:
            found = _find_neighbours(index, views, depth, owner, light.focal, neighbours)
        while row < view.bottom:
            count, row, column = _gather(view, row, column, light.focal, solid, atlas, batch)
            if view.kind == ELLIPSOID:
                skin(shape, view, batch, count, noise)
            elif view.kind == TUBE:
                bark(shape, view, batch, count, noise)
            else:
                blade(shape, view, batch, count, noise, atlas)
            _enclose(batch, count, neighbours, found)
            _shelter(batch, count, front, light.hollow)
            if light.key_distance > 0.0:
                _cast_shadows(batch, count, light, shadow, 6.0 * shape.radius + 0.01)
            _light_up(shape, batch, count, light)
            _blend(batch, count, canvas, bare)
    for y in range(len(bare)):
        for x in range(bare.shape[1]):
            for channel in range(3):
                canvas[y, x, channel] += bare[y, x] * backdrop[y, x, channel]
