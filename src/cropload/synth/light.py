"""The light on a scene."""

from dataclasses import dataclass, replace

import numpy as np

from cropload.core.columns import Floats
from cropload.synth.camera import unit
from cropload.synth.options import LightKind

_SUN_DISTANCE_M = 30.0


@dataclass(frozen=True, eq=False)
class Light:
    """Soft light from sky and ground, and one key light that casts shadows. Colours are linear RGB.

    Attributes:
        key_offset_m: from the point the camera is focused on to the sun or lamp.
        beam: how quickly a lamp dims away from its axis.
        contact: how dark the gaps between touching fruit are.
        hollow: 0 to 1, how much darker things are that lie behind others.
        limb: 0 to 1, how much darker surfaces are that turn away from the open side.
        shelter: the share of the open air's light that `sky` is.
    """

    sky: Floats
    sky_direction: Floats
    ground: Floats
    key: Floats
    key_offset_m: Floats
    beam: float = 0.0
    contact: float = 2.0
    hollow: float = 0.7
    limb: float = 0.4
    shelter: float = 1.0

    @property
    def open_air(self) -> Floats:
        """The light on open ground, out of a lamp's reach."""
        return np.asarray(0.9 * self.sky / self.shelter + (0.0 if self.beam else 0.6) * self.key)

    def under_leaves(self, share: float) -> "Light":
        """This light below a canopy that lets `share` of the sky through. The ground stays brighter."""
        return replace(self, sky=share * self.sky, ground=share**0.7 * self.ground, shelter=share)


def draw_light(rng: np.random.Generator, kind: LightKind, distance_m: float) -> Light:
    """A random light of one kind, for a camera that looks along z from `distance_m` away."""
    warmth = rng.normal(0, 0.07)
    sky = rng.uniform(0.9, 1.6) * np.array([0.97 + warmth, 1.0, 1.04 - 1.5 * warmth])
    ground = (
        rng.uniform(0.15, 0.6) * sky * np.array([rng.uniform(0.85, 1.25), 1.0, rng.uniform(0.45, 0.9)])
    )
    sky_direction = unit([rng.normal(0, 0.45), -rng.uniform(0.2, 1.0), -rng.uniform(-0.1, 1.0)])
    turn, rise = rng.normal(0, 1.4), rng.uniform(0.25, 1.25)
    sun = _SUN_DISTANCE_M * np.array(
        [np.sin(turn) * np.cos(rise), -np.sin(rise), -np.cos(turn) * np.cos(rise)]
    )
    shading = float(np.exp(rng.uniform(-0.5, 1.7))), rng.uniform(0.35, 0.92), rng.uniform(0.0, 0.85)
    if kind == "lamp":
        lamp = distance_m * np.array([rng.normal(0, 0.2), rng.normal(0, 0.2), -1.0])
        colour, dusk = (
            rng.uniform(1.0, 1.7) * np.exp(rng.normal(0, [0.1, 0.05, 0.25])),
            rng.uniform(0.05, 0.25),
        )
        return Light(
            dusk * sky, sky_direction, dusk * ground, colour, lamp, rng.uniform(0.3, 4), *shading
        )
    if kind == "shade":
        return Light(sky, sky_direction, ground, np.zeros(3), sun, 0.0, *shading)
    key, dim = (
        rng.uniform(0.8, 2.4) * np.array([1.08, 1.0, rng.uniform(0.65, 0.95)]),
        rng.uniform(0.35, 0.8),
    )
    return Light(dim * sky, sky_direction, 1.2 * dim * ground, key, sun, 0.0, *shading)
