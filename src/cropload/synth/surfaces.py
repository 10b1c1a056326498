"""What fruit, bark and leaves look like close up. Each loop fills in a batch of one shape's pixels."""

import numpy as np

from cropload.core.columns import Floats
from cropload.synth.kernel import Record, Vector, clamp, inlined, mixed, plus, sample, scaled, vector
from cropload.synth.shapes import LEAF

BATCH = 256
# One array for each quantity, at fixed offsets, which lets the compiler work on several pixels at once.
_PLACE = ("cover", "x", "y", "z", "nx", "ny", "nz", "u", "v")
_LOOK = ("red", "green", "blue", "bloom", "gloss", "enclosed", "clear", "direct", "through")
FRAGMENTS = np.dtype(
    [(name, "f4", BATCH) for name in _PLACE + _LOOK]
    + [(name, "i4", BATCH) for name in ("row", "column")],
    align=True,
)


@inlined
def point_of(batch: Record, at: int) -> Vector:
    return batch.x[at], batch.y[at], batch.z[at]


@inlined
def normal_of(batch: Record, at: int) -> Vector:
    return batch.nx[at], batch.ny[at], batch.nz[at]


@inlined
def skin(shape: Record, view: Record, batch: Record, count: int, noise: Floats) -> None:
    """Fruit: blush, patchy bloom, the scar at the tip, and dark specks or (if glossy) drops."""
    colour, tint, marks, pattern = vector(shape.colour), vector(shape.tint), shape.marks, shape.pattern
    detail = min(view.radius_px / 14.0, 1.0)
    scar_size, scar_depth = 0.002 + 0.007 * marks, clamp(0.15 + 1.8 * marks) * (0.5 + 0.5 * detail)
    for at in range(count):
        spread, height = 1.0 / (1.0 + abs(batch.nz[at])), batch.u[at]
        x, y = batch.nx[at] * spread + pattern * 91.0, batch.ny[at] * spread + pattern * 1733.0
        cloud, grain = (
            sample(noise, 0, 15.0 * x, 15.0 * y),
            sample(noise, 1, 13.0 * y, 13.0 * x) * detail,
        )
        waxed = clamp(cloud + 0.5 * grain + 1.7 - 1.6 * marks)
        drop, speck = 0.0, clamp(2.0 + (height - 1.0) * (2.0 / scar_size)) * scar_depth
        if marks > 0.4:
            fleck = clamp(sample(noise, 2, 45.0 * x, 45.0 * y) * detail * (marks - 0.4) * 2.5)
            drop, speck = (fleck, speck) if shape.gloss > 0.4 else (0.0, max(speck, fleck))
        here = scaled(
            mixed(colour, tint, clamp(0.4 + 0.45 * height - 0.25 * cloud)), 1.0 + 0.07 * marks * grain
        )
        batch.red[at], batch.green[at], batch.blue[at] = mixed(here, (0.05, 0.025, 0.01), 0.85 * speck)
        wax = (1.0 - min(2.0 * marks, 0.85) * (1.0 - waxed)) * (1.0 + 0.16 * cloud + 0.08 * grain)
        batch.bloom[at] = shape.bloom * wax * (1.0 - speck) + 2.0 * drop
        batch.gloss[at] = shape.gloss * max(1.25 - 0.5 * waxed + 0.15 * grain, 0.0)


@inlined
def bark(shape: Record, view: Record, batch: Record, count: int, noise: Floats) -> None:
    """Tubes: streaks along the grain and, where `marks` is high, furrows and flakes."""
    colour, tint, marks = vector(shape.colour), vector(shape.tint), shape.marks
    detail = min(0.35 + view.radius_px / shape.radius * 5e-4, 1.0)
    for at in range(count):
        across = batch.v[at]
        x = (shape.along + batch.u[at] * view.length) * 1000.0 + shape.pattern * 9000.0
        y = across * (1.0 + 0.4 * across * across) * shape.radius * 1000.0 + shape.pattern * 700.0
        cloud = sample(noise, 0, 1.1 * x, 1.6 * y)
        grain = sample(noise, 1, (0.1 + 0.5 * shape.pattern**2) * x, 1.3 * y + 2.5 * cloud) * detail
        shade = max(1.0 + marks * (grain * (0.7 + 0.2 * grain) + 0.2 * cloud), 0.05)
        batch.red[at], batch.green[at], batch.blue[at] = scaled(
            mixed(colour, tint, clamp(0.4 - 0.35 * cloud)), shade
        )
        batch.nx[at] += 0.3 * marks * cloud
        batch.ny[at] += 0.3 * marks * grain
        batch.bloom[at], batch.gloss[at] = shape.bloom, shape.gloss


@inlined
def blade(shape: Record, view: Record, batch: Record, count: int, noise: Floats, atlas: Floats) -> None:
    """Leaves: veins, blotches, spots and relief. Panels: faint stains."""
    colour, tint, marks, shift = (
        vector(shape.colour),
        vector(shape.tint),
        shape.marks,
        shape.pattern * 5000.0,
    )
    facing, axis, side = vector(view.normal), vector(view.axis), scaled(vector(view.side), view.length)
    detail = min(0.3 + view.radius_px / 90.0, 1.0)
    veining, relief = detail * (0.15 + 0.7 * shape.pattern**2), detail * (0.5 + 1.3 * (shift % 1.0))
    for at in range(count):
        u, v = batch.u[at], batch.v[at]
        x, y = 128.0 * u + 127.5, 128.0 * v + 127.5
        cloud = sample(noise, 0, 0.6 * x + shift, 0.6 * y + 0.37 * shift)
        here = mixed(colour, tint, clamp(0.35 * cloud + 0.5 * (u * u + v * v) - 0.9 + 1.3 * marks))
        if marks > 0.45:
            here = mixed(here, (0.1, 0.035, 0.012), sample(noise, 2, 0.5 * x + shift, 0.5 * y))
        if view.kind == LEAF:
            vein = sample(atlas, view.form + 1, x, y) * veining
            here = plus(scaled(here, 1.0 - 0.09 * cloud + 0.6 * vein), (0.11, 0.13, 0.03), vein)
            along = 1.8 * view.curl_along * u + relief * sample(atlas, view.form + 2, x, y)
            across = view.curl_across * v * (1.2 + 0.6 / (abs(v) + 0.06)) + relief * sample(
                atlas, view.form + 3, x, y
            )
            batch.nx[at], batch.ny[at], batch.nz[at] = plus(plus(facing, axis, along), side, across)
        batch.red[at], batch.green[at], batch.blue[at] = here
        batch.bloom[at], batch.gloss[at] = shape.bloom * (1.0 + 0.3 * cloud), shape.gloss
