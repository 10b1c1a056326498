"""A Medjool bunch as triangles, for other renderers and for robot simulators."""

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.mesh import Mesh
from cropload.synth.camera import unit
from cropload.synth.date_bunch import DateBunch, across


def bunch_meshes(bunch: DateBunch, palette: Floats) -> list[Mesh]:
    """The rachis, spikelets and fruitlets, in their (3, 3) colours. The rachis runs up y."""
    closed = np.vstack([bunch.rachis[0] * [0, 1, 0], bunch.rachis, bunch.rachis[2] * [0, 1, 0]])
    ring = _rings(np.array([0.0, 1, 0]), 16)
    rachis = closed[:, None] * (ring + np.array([0, 1, 0]))

    outwards = _rings(np.gradient(bunch.curves, axis=1), 6)
    spikelets = bunch.curves[:, :, None] + bunch.drawn["spikelet_radius_mm"] / 10 * outwards

    latitude = np.linspace(-np.pi / 2, np.pi / 2, 5)[:, None, None]
    stalks, radii = bunch.stalks[:, None, None], bunch.diameters[:, None, None, None] / 2
    around, along = np.cos(latitude) * _rings(bunch.stalks, 6)[:, None], np.sin(latitude) * stalks
    aspect = bunch.drawn["fruitlet_aspect"]
    fruitlets = bunch.centres[:, None, None] + radii * (around + aspect * along)

    parts = {
        "rachis": (rachis[None], np.broadcast_to(ring, rachis.shape)),
        "spikelets": (spikelets, outwards),
        "fruitlets": (fruitlets, unit(around + along / aspect)),
    }
    return [
        Mesh(name, points.reshape(-1, 3) / 100, normals.reshape(-1, 3), _skin(*points.shape[:3]), colour)
        for (name, (points, normals)), colour in zip(parts.items(), palette, strict=True)
    ]


def _rings(axes: Floats, sides: int) -> Floats:
    """(..., sides, 3) unit vectors around (..., 3) axes."""
    return across(axes[..., None, :], np.arange(sides)[:, None] * 2 * np.pi / sides)


def _skin(objects: int, rings: int, sides: int) -> Ints:
    """The triangles that join each ring of each object to its next."""
    index = np.arange(objects * rings * sides).reshape(objects, rings, sides)
    beside = np.roll(index, -1, axis=2)
    corners = [index[:, :-1], beside[:, :-1], beside[:, 1:], index[:, :-1], beside[:, 1:], index[:, 1:]]
    return np.stack(corners, -1).reshape(-1, 3)
