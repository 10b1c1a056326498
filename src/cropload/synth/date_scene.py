"""Photos of a Medjool bunch: on plain ground, among fronds, or set into a real photo."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

import cv2
import numpy as np

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.cutting import Policy
from cropload.core.medjool import Period, Spread
from cropload.synth import palm
from cropload.synth.backdrop import picture_view
from cropload.synth.camera import Camera, unit
from cropload.synth.date_bunch import DateBunch, grow_bunch
from cropload.synth.date_options import DateLight, DateOptions
from cropload.synth.faults import Faults, blurred, develop, draw_faults
from cropload.synth.light import Light, draw_light
from cropload.synth.matching import matched_blur_px, matched_leaves, matched_light
from cropload.synth.options import check_seed
from cropload.synth.raster import rasterise
from cropload.synth.render import illuminate
from cropload.synth.shapes import Shapes, ellipsoids, join, linear, tubes


class Part(IntEnum):
    """The grey levels of a part mask. `OTHER` is fronds, trunk and other bunches."""

    BACKGROUND, RACHIS, SPIKELET, FRUITLET, OTHER = range(5)


# Rachis, spikelets and fruitlets, in sRGB.
COLOURS: dict[Period, list[tuple[int, int, int]]] = {
    "early": [(190, 196, 92), (204, 204, 116), (206, 216, 142)],
    "middle": [(204, 190, 70), (192, 192, 84), (150, 186, 84)],
    "late": [(220, 166, 52), (206, 182, 68), (112, 160, 62)],
}
_GROUNDS = linear([(225, 225, 225), (20, 20, 22), (128, 128, 132), (150, 185, 230), (60, 80, 140)])
_TILT_DEG = 4.0
_RACHIS_IN_VIEW_CM = 8.0


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a bunch is: its base in metres, and a (3, 3) matrix whose columns are its own axes."""

    base_m: Floats
    rotation: Floats

    def place(self, points_cm: Floats) -> Floats:
        """The bunch's (..., 3) points in the scene."""
        return np.asarray(points_cm @ (self.rotation.T / 100) + self.base_m)


@dataclass(frozen=True, eq=False)
class DatePhoto:
    """A picture and its truth.

    Attributes:
        parts: (H, W) each pixel's `Part`.
        depth_m: (H, W) distance along the camera's axis; NaN on the backdrop.
        seen_px: (N,) how many pixels of each of the bunch's fruitlets show.
        palette: (3, 3) the linear colours of rachis, spikelets and fruitlets.
    """

    pixels: Pixels
    parts: Pixels
    depth_m: Floats
    seen_px: Ints
    bunch: DateBunch
    pose: Pose
    camera: Camera
    palette: Floats

    @property
    def mm_per_px(self) -> float:
        """The scale at the outer cluster's base."""
        return float(1000 * self.pose.base_m[2] / self.camera.focal_px)

    def project(self, points_cm: Floats) -> Floats:
        """The (..., 2) pixel positions of the bunch's (..., 3) points."""
        return self.camera.project(self.pose.place(points_cm))

    @property
    def base_px(self) -> Floats:
        return self.project(np.zeros(3))

    @property
    def angle(self) -> float:
        """Where the rachis points in the picture, in radians clockwise from straight up."""
        x, y = self.project(np.array([0, 10.0, 0])) - self.base_px
        return float(np.arctan2(x, -y))


def render_dates(
    seed: int,
    options: DateOptions | None = None,
    background: Pixels | None = None,
    thinned: Policy | None = None,
) -> DatePhoto:
    """Draw one bunch with its exact truth. `background` is an RGB photo to set it into.

    With `thinned`, it is the same scene after thinning by that policy.

    >>> photo = render_dates(1, DateOptions("middle", "late", width=160, height=120))
    >>> photo.pixels.shape, Part(photo.parts.max()).name
    ((120, 160, 3), 'FRUITLET')
    """
    check_seed(seed)
    options = options or DateOptions()
    # Separate streams, so that a change of setting or light leaves the same bunch in the same place.
    growth, view, colours, lights, around, lens = np.random.default_rng(seed).spawn(6)
    bunch = grow_bunch(growth, options.variables, options.bare_per)
    pose, camera = _frame(view, bunch, options)
    if thinned and (cut_cm := thinned.cut_cm(bunch.load, options.variables)) is not None:
        bunch = bunch.thinned(cut_cm, thinned.remove_inner)
    distance_m = float(pose.base_m[2])
    palette = _palette(colours, options)
    own = _shapes(bunch, pose, palette, colours)

    leaves = palm.leaf_colour(around)
    light = _light(lights, options.light, distance_m)
    faults = draw_faults(lens, bunch.drawn["fruitlet_cm"] / 100 * camera.focal_px / distance_m)
    faults = faults if options.faults else Faults()
    middle, axis, others = pose.place(np.array([0, 30.0, 0])), pose.rotation[:, 1], []
    if background is not None:
        backdrop = picture_view(around, background, camera)
        light, faults = light if options.light else matched_light(backdrop), Faults()
        matched = matched_leaves(backdrop, light)
        if matched is not None:
            others = palm.fronds_before(around, middle, axis, options.leafiness, matched)
    elif options.setting == "fronds":
        backdrop = palm.distance_view(around, camera)
        others = palm.crown_behind(around, camera, pose.base_m, axis, leaves)
        others += _neighbour(around, options, pose, palette)
        others += palm.fronds_before(around, middle, axis, options.leafiness, leaves)
    else:
        backdrop = _plain(around, camera, options.colour_spread)

    shapes = join(*own, *others)
    seen = rasterise(shapes, camera)
    pixels = develop(
        illuminate(shapes, seen, camera, light, distance_m, backdrop), seen.depth_m, distance_m, faults
    )
    sizes = [1, *map(len, own), sum(map(len, others))]
    parts = np.repeat(np.arange(len(Part), dtype=np.uint8), sizes).take(seen.owner + 1)
    if background is not None and options.faults:
        pixels = _soften(pixels, parts > 0, matched_blur_px(backdrop))
    seen_px = np.bincount(seen.owner[parts == Part.FRUITLET] - sum(sizes[1:3]), minlength=sizes[3])
    depth_m = np.where(seen.owner < 0, np.float32(np.nan), seen.depth_m)
    return DatePhoto(pixels, parts, depth_m, seen_px, bunch, pose, camera, palette)


def _turned(spin: float, tilt: float, angle: float) -> Floats:
    """A bunch's axes: spun about its rachis, tilted from the camera, and turned in the picture."""
    turns = [cv2.Rodrigues(vector)[0] for vector in np.diag([np.pi - tilt, spin, angle])]
    return np.asarray(turns[2] @ turns[0] @ turns[1])


def _extent_cm(bunch: DateBunch, rotation: Floats) -> Floats:
    """The (2, 2) corners of the box that holds the rachis and all but the strays, seen from far away."""
    points = bunch.curves[:, -1] @ rotation[:2].T
    ends = (bunch.rachis[:2] * np.array([0, 1, 0])) @ rotation[:2].T
    corners = np.vstack([np.quantile(points, [0.04, 0.96], axis=0), ends])
    return np.stack([corners.min(0), corners.max(0)])


def fitting_scale(options: DateOptions) -> float:
    """The mm per pixel at which the large ones among such bunches just fit the picture."""
    return _fitting_scale(
        tuple(options.variables.items()), options.angle_deg, options.width, options.height
    )


@lru_cache
def _fitting_scale(
    variables: tuple[tuple[str, Spread], ...], angle_deg: float | None, width: int, height: int
) -> float:
    rng, needed = np.random.default_rng(0), []
    for _ in range(24):
        bunch = grow_bunch(rng, dict(variables))
        angle = np.radians(bunch.drawn["lean_deg"] if angle_deg is None else angle_deg)
        span_cm = np.ptp(_extent_cm(bunch, _turned(0, 0, angle)), axis=0)
        needed.append(10 * max(span_cm / (width, height)))
    return float(f"{1.02 * np.quantile(needed, 0.9):.2g}")


def _frame(rng: np.random.Generator, bunch: DateBunch, options: DateOptions) -> tuple[Pose, Camera]:
    """Put the bunch anywhere that it fits. If it cannot, its base stays in view and its tips go."""
    spin, tilt_deg, side = rng.uniform(0, 2 * np.pi), rng.normal(0, _TILT_DEG), rng.choice([-1, 1])
    angle_deg = side * bunch.drawn["lean_deg"] if options.angle_deg is None else options.angle_deg
    tilt_deg = tilt_deg if options.tilt_deg is None else options.tilt_deg
    rotation = _turned(spin, np.radians(tilt_deg), np.radians(angle_deg))

    mm_per_px, usual_m = options.mm_per_px or fitting_scale(options), rng.uniform(1.8, 3.0)
    half_cm = np.array([options.width, options.height]) * mm_per_px / 20
    extent = _extent_cm(bunch, rotation)
    slack = np.maximum(half_cm - np.ptp(extent, axis=0) / 2 - 3, 0)
    base_cm = rng.uniform(-0.7, 0.7, 2) * slack * (not options.centred) - extent.mean(0)
    inside = np.maximum(half_cm - _RACHIS_IN_VIEW_CM, 0)
    distance_m = options.distance_m or usual_m
    base_m = np.append(np.clip(base_cm, -inside, inside) / 100, distance_m)
    return Pose(base_m, rotation), Camera(options.width, options.height, 1000 * distance_m / mm_per_px)


def _palette(rng: np.random.Generator, options: DateOptions) -> Floats:
    """(3, 3) linear colours of rachis, spikelets and fruitlets."""
    strays = rng.normal(0, 0.05, 3) + rng.normal(0, 0.06, (3, 1)) + rng.normal(0, 0.04, (3, 3))
    usual = 0.62 * linear(COLOURS[options.period])
    return np.asarray(np.minimum(usual * np.exp(options.colour_spread * strays), 0.9))


def _shapes(bunch: DateBunch, pose: Pose, palette: Floats, rng: np.random.Generator) -> list[Shapes]:
    """The rachis, the spikelets and the fruitlets."""
    wide, heights, deep = bunch.rachis.T
    # Round strands side by side, each the widest circle inside the ellipse there.
    across = np.linspace(-0.95, 0.95, 7)[:, None]
    strands = np.stack(np.broadcast_arrays(across * (wide - deep**2 / wide), heights, 0), -1)
    radii = deep * np.sqrt(1 - across**2 * (1 - (deep / wide) ** 2))
    stalk = {"marks": 0.06, "gloss": 0.25, "glow": 0.15}
    shades = palette[2] * rng.lognormal(0, 0.07, (len(bunch.centres), 1))
    half_axes = bunch.drawn["fruitlet_aspect"] * bunch.diameters[:, None] / 200 * bunch.stalks
    return [
        tubes(pose.place(strands), radii / 100, colour=palette[0], **stalk),
        tubes(
            pose.place(bunch.curves),
            bunch.drawn["spikelet_radius_mm"] / 1000,
            colour=palette[1],
            **stalk,
        ),
        ellipsoids(
            pose.place(bunch.centres),
            half_axes @ pose.rotation.T,
            bunch.diameters / 200,
            colour=shades,
            gloss=0.35,
            glow=0.2,
        ),
    ]


def _neighbour(
    rng: np.random.Generator, options: DateOptions, pose: Pose, palette: Floats
) -> list[Shapes]:
    """Now and then, another bunch of the same palm, behind and to one side."""
    if rng.random() > 0.25:
        return []
    side, (x, y, _) = rng.choice([-1, 1]), pose.rotation[:, 1]
    aside = side * rng.uniform(0.5, 0.9) * np.array([-y, x, 0]) - rng.uniform(0.1, 0.6) * np.array(
        [x, y, 0]
    )
    rotation = _turned(0, rng.uniform(0, 0.6), np.arctan2(x, -y) + side * rng.uniform(0.1, 0.6))
    beside = Pose(pose.base_m + aside + np.array([0, 0, rng.uniform(0.5, 1.0)]), rotation)
    return _shapes(grow_bunch(rng, options.variables), beside, palette, rng)


def _light(rng: np.random.Generator, kind: DateLight | None, distance_m: float) -> Light:
    kind = kind or ("sun" if rng.random() < 0.5 else "shade")
    if kind == "even":
        white = np.full(3, 1.2)
        return Light(white, unit([0.3, -0.5, -1]), 0.5 * white, 0 * white, white, contact=0, hollow=0)
    light = draw_light(rng, kind, distance_m)
    # A bunch of thin strands lets far more light in than a bunch of grapes.
    return replace(light, contact=0.5 * light.contact, hollow=0.6 * light.hollow)


def _plain(rng: np.random.Generator, camera: Camera, colour_spread: float) -> Floats:
    """A sheet of one colour: white if colours are not to stray."""
    colour = _GROUNDS[rng.integers(len(_GROUNDS)) if colour_spread else 0]
    colour = colour * np.exp(colour_spread * rng.normal(0, 0.08, 3))
    return np.tile(colour.astype(np.float32), (camera.height, camera.width, 1))


def _soften(pixels: Pixels, drawn: np.ndarray, blur_px: float) -> Pixels:
    """Blur what was drawn, and leave the photo around it as it is."""
    share = np.minimum(3 * blurred(drawn.astype(np.float32), blur_px), 1)
    soft = cv2.GaussianBlur(pixels, (0, 0), blur_px)
    return np.asarray(cv2.blendLinear(soft, pixels, share, 1 - share), np.uint8)
