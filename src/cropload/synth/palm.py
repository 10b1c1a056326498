"""The crown of a date palm around a bunch: fronds, trunk and what shows between them."""

import cv2
import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.synth.camera import Camera, unit
from cropload.synth.faults import draw_faults
from cropload.synth.light import draw_light
from cropload.synth.plants import wander
from cropload.synth.render import render
from cropload.synth.shapes import Shapes, join, linear, tubes
from cropload.synth.textures import noise

_AWAY = np.array([0.0, 0.0, 1.0])
_LEAVES = linear([(80, 106, 74), (96, 116, 92), (66, 94, 48), (108, 124, 70)])
_DRY, _MIDRIB, _FIBRE = linear([(156, 132, 92), (144, 148, 80), (112, 82, 54)])
_GROUNDS = linear([(200, 176, 140), (40, 54, 32), (70, 92, 56), (84, 66, 46)])
_SKIES = linear([(250, 250, 255), (120, 165, 235), (175, 205, 245)])
_MIDRIB_PIECES, _LEAFLETS = 8, 44


def leaf_colour(rng: np.random.Generator) -> Floats:
    """The grey-green of one palm's leaves."""
    return np.asarray(
        _LEAVES[rng.integers(len(_LEAVES))] * rng.lognormal(0, 0.2) * rng.lognormal(0, 0.08, 3)
    )


def frond(rng: np.random.Generator, through: Floats, heading: Floats, colour: Floats) -> Shapes:
    """A frond that passes `through` a point. Its lowest leaflets are spines."""
    length_m = rng.uniform(2.0, 2.8)
    start = through - unit(heading) * length_m * rng.uniform(0.15, 0.7)
    midrib = wander(rng, start[None], heading, length_m / _MIDRIB_PIECES, _MIDRIB_PIECES, 0.02)
    share = np.repeat(np.linspace(0.08, 1, _LEAFLETS), 2) - rng.uniform(0, 0.015, 2 * _LEAFLETS)
    knots = np.linspace(0, 1, _MIDRIB_PIECES + 1)
    roots = np.stack([np.interp(share, knots, values) for values in midrib[0].T], 1)

    forward = unit(heading)
    across = unit(np.cross(forward, _AWAY + rng.normal(0, 0.5, 3)))
    sides = np.tile([[1], [-1]], (_LEAFLETS, 1)) * across + 0.4 * np.cross(forward, across)
    blade = np.interp(share, [0.15, 0.35, 0.8, 1], [0.25, 1, 1, 0.6])[:, None]
    leaflets = wander(rng, roots, forward + rng.uniform(0.6, 1.1) * sides, 0.13 * blade, 3, 0.07)
    half_width = rng.uniform(0.005, 0.013, (len(roots), 1)) * blade * np.array([0.5, 1, 0.8, 0.08])
    colour = _DRY if rng.random() < 0.07 else colour * rng.lognormal(0, 0.15)
    shades = colour * rng.lognormal(0, 0.15, (len(roots), 1))
    stalk = start - np.array([[[1.5], [0]]]) * forward
    return join(
        tubes(stalk, [0.04, 0.024], colour=(colour + _MIDRIB) / 2, gloss=0.3),
        tubes(midrib, np.linspace(0.024, 0.004, len(knots)), colour=(colour + _MIDRIB) / 2, gloss=0.3),
        tubes(leaflets, half_width, colour=shades, marks=0.12, bloom=0.1, gloss=0.35, glow=0.25),
    )


def fronds_before(
    rng: np.random.Generator, middle: Floats, axis: Floats, leafiness: float, colour: Floats
) -> list[Shapes]:
    """Fronds between the camera and a bunch with that `middle` and `axis`."""
    fronds = []
    for _ in range(int(leafiness + rng.random())):
        heading = (axis + rng.normal(0, 0.7, 3)) * np.array([1, 1, 0.1])
        aside = unit(np.cross(heading, _AWAY)) * rng.choice([-1, 1]) * rng.uniform(0.1, 0.6)
        fronds.append(frond(rng, middle + aside - rng.uniform(0.2, 0.5) * _AWAY, heading, colour))
    return fronds


def crown_behind(
    rng: np.random.Generator, camera: Camera, base: Floats, axis: Floats, colour: Floats
) -> list[Shapes]:
    """Fronds that fan out from a trunk, behind a bunch that grows from `base` along `axis`."""
    heart = base - rng.uniform(0.5, 1.1) * axis + rng.normal(0, 0.25, 3) * np.array([1, 1, 0])
    depths = base[2] + rng.uniform(0.3, 1.8, rng.integers(7, 15))
    corner = np.array([camera.width, camera.height]) / (2 * camera.focal_px)
    spots = np.column_stack([rng.uniform(-corner, corner, (len(depths), 2)), np.ones(len(depths))])
    parts = [
        frond(rng, spot, (unit(spot - heart) + rng.normal(0, 0.25, 3)) * np.array([1, 1, 0.2]), colour)
        for spot in spots * depths[:, None]
    ]
    if rng.random() < 0.5:
        parts.append(
            _trunk(rng, heart + rng.uniform(0.6, 0.9) * _AWAY, unit(axis + rng.normal(0, 0.4, 3)))
        )
    return parts


def _trunk(rng: np.random.Generator, top: Floats, up: Floats) -> Shapes:
    """Fibre, and the stubs of cut fronds."""
    up = unit(up * np.array([1, 1, 0]))
    turn, drop = rng.uniform(-1.7, 1.7, (40, 1)), rng.uniform(-0.5, 0.9, (40, 1))
    outwards = np.sin(turn) * np.cross(up, _AWAY) - np.cos(turn) * _AWAY
    stubs = wander(rng, top - drop * up + 0.22 * outwards, up + 0.5 * outwards, 0.25, 1, 0.1)
    colour = _FIBRE * rng.lognormal(0, 0.3)
    return join(
        tubes(top + np.array([[[0.4], [-2.0]]]) * up, 0.26, colour=0.6 * colour, marks=0.9),
        tubes(stubs, [0.06, 0.035], colour=colour, tint=_DRY, marks=0.5),
    )


def distance_view(rng: np.random.Generator, camera: Camera) -> Floats:
    """(H, W, 3) linear light: patches of sky, and of ground or far palms, out of focus."""
    top, left = rng.integers(0, 160, 2)
    clouds, grain = noise()[:2, top : top + 72, left : left + 96, None]
    sky = np.clip(2 * clouds + rng.normal(0, 2), 0, 1)
    ground = _GROUNDS[rng.integers(len(_GROUNDS))] * np.exp(0.4 * grain)
    view = sky * _SKIES[rng.integers(len(_SKIES))] + (1 - sky) * ground
    soft = cv2.GaussianBlur(view.astype(np.float32), (0, 0), 1.0)
    return np.asarray(cv2.resize(soft, (camera.width, camera.height)), np.float32)


def render_fronds(seed: int, width: int = 640, height: int = 480) -> Pixels:
    """A photo of a palm's crown with no bunch in it."""
    rng = np.random.default_rng(seed)
    camera, middle, colour = Camera(width, height, rng.uniform(500, 1100)), 2.4 * _AWAY, leaf_colour(rng)
    axis = unit(rng.normal(0, [1, 1, 0.1]))
    fronds = crown_behind(rng, camera, middle, axis, colour) + fronds_before(
        rng, middle, axis, 1, colour
    )
    light = draw_light(rng, "sun" if rng.random() < 0.5 else "shade", 2.4)
    return render(
        join(*fronds), camera, light, 2.4, distance_view(rng, camera), draw_faults(rng, 5)
    ).pixels
