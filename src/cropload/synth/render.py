"""The renderer: shapes, a camera and a light give a picture and its exact truth."""

from dataclasses import dataclass

import cv2
import numpy as np

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.shapes import group_boxes
from cropload.core.types import FruitLabels, Labels
from cropload.synth.camera import Camera
from cropload.synth.faults import Faults, develop
from cropload.synth.kernel import Record, kernel
from cropload.synth.light import Light
from cropload.synth.raster import Visibility, rasterise
from cropload.synth.shade import FRONT_STEP_PX, LIGHTING, NEIGHBOURS, paint
from cropload.synth.shapes import ELLIPSOID, Shapes, take
from cropload.synth.surfaces import FRAGMENTS
from cropload.synth.textures import leaf_atlas, noise


@dataclass(frozen=True, eq=False)
class Rendering:
    """A picture and its truth. Arrays of length N have a row for each fruit that shows at all.

    Attributes:
        pixels: (H, W, 3) uint8 RGB.
        labels: each fruit's visible part, whole outline and bunch, and the bunches' boxes.
        instances: (H, W) 0 where no fruit shows, else 1 + the fruit's row.
        depth_m: (H, W) distance along the camera's axis; NaN on the backdrop.
        size_mm: (N, 2) true length and width.
        centre_m: (N, 3) true position in the scene.
        shape_index: (N,) each fruit's row in the scene's shapes.
    """

    pixels: Pixels
    labels: Labels
    instances: Ints
    depth_m: Floats
    size_mm: Floats
    centre_m: Floats
    shape_index: Ints
    camera: Camera
    focus_m: float

    @property
    def mm_per_px(self) -> float:
        """The scale at the distance in focus. Single fruit lie somewhat nearer or farther."""
        return 1000 * self.focus_m / self.camera.focal_px

    @property
    def diameter_mm(self) -> Floats:
        """(N,) the diameter of the circle with the area of each fruit's side view."""
        return np.sqrt(self.size_mm[:, 0] * self.size_mm[:, 1])


def render(
    shapes: Shapes, camera: Camera, light: Light, focus_m: float, backdrop: Floats, faults: Faults
) -> Rendering:
    """Photograph `shapes` before an (H, W, 3) linear `backdrop`, focused `focus_m` away."""
    seen = rasterise(shapes, camera)
    canvas = illuminate(shapes, seen, camera, light, focus_m, backdrop)
    pixels = develop(canvas, seen.depth_m, focus_m, faults)
    labels, rows = label_fruit(shapes, seen, camera)
    fruit, numbers = take(shapes, rows), np.zeros(len(shapes) + 1, np.int32)
    numbers[rows] = np.arange(1, len(rows) + 1)
    size_mm = 2000 * np.stack([np.linalg.norm(fruit["axis"], axis=1), fruit["radius"]], 1)
    depth_m = np.where(seen.owner < 0, np.float32(np.nan), seen.depth_m)
    return Rendering(
        pixels,
        labels,
        numbers.take(seen.owner),
        depth_m,
        size_mm,
        fruit["origin"],
        rows,
        camera,
        focus_m,
    )


def illuminate(
    shapes: Shapes, seen: Visibility, camera: Camera, light: Light, focus_m: float, backdrop: Floats
) -> Floats:
    """The (H, W, 3) linear light that reaches the camera."""
    lighting, shadow = np.zeros(1, LIGHTING), np.zeros((2, 2), np.float32)
    values: Record = lighting.view(np.recarray)
    values.sky, values.ground, values.sky_direction = (
        light.sky,
        light.ground,
        camera.rotation @ light.sky_direction,
    )
    values.focal, values.contact, values.hollow = camera.focal_px, light.contact, light.hollow
    values.limb = light.limb
    if light.key.any():
        key = _key_camera(camera, light, focus_m)
        shadow = rasterise(shapes, key).depth_m
        values.key, values.key_position = light.key, camera.to_view(key.position_m)
        values.to_key, values.key_focal = key.rotation @ camera.rotation.T, key.focal_px
        values.key_distance, values.beam = np.linalg.norm(light.key_offset_m), light.beam
    canvas = np.zeros((camera.height, camera.width, 3), np.float32)
    bare = np.ones(canvas.shape[:2], np.float32)
    maps = (shadow, _front_surface(seen.depth_m, camera, focus_m), noise(), leaf_atlas())
    buffers = (seen.views, seen.order, seen.depth_m, seen.solid_m, seen.owner)
    scratch = (np.zeros(1, FRAGMENTS), np.zeros((NEIGHBOURS, 4), np.float32), bare)
    paint(shapes, buffers, lighting, maps, scratch, np.ascontiguousarray(backdrop, np.float32), canvas)
    return canvas


def _key_camera(camera: Camera, light: Light, focus_m: float) -> Camera:
    """The key light's view of what the camera has in focus."""
    target = camera.position_m + focus_m * camera.rotation[2]
    diagonal_px = float(np.hypot(camera.width, camera.height))
    span_m = 1.1 * diagonal_px * focus_m / camera.focal_px + 0.15
    size = max(round(min(span_m * camera.focal_px / focus_m / 4.5, diagonal_px / 2)), 8)
    key = Camera(size, size, size * float(np.linalg.norm(light.key_offset_m)) / span_m)
    return key.aimed(target + light.key_offset_m, target)


def _front_surface(depth_m: Floats, camera: Camera, focus_m: float) -> Floats:
    """A coarse, smooth sheet draped over the nearest things. What lies behind it gets less sky."""
    softness_m, reach_px = 0.06, 0.016 * camera.focal_px / focus_m / FRONT_STEP_PX
    coarse = np.pad(depth_m[::FRONT_STEP_PX, ::FRONT_STEP_PX], (0, 1), "edge")
    nearness = np.exp(np.clip(focus_m - coarse, -0.5, 0.5) / np.float32(softness_m))
    spread = cv2.GaussianBlur(nearness, (0, 0), min(max(reach_px, 1.0), 25.0))
    return np.asarray(focus_m - softness_m * np.log(spread), np.float32)


def label_fruit(shapes: Shapes, seen: Visibility, camera: Camera) -> tuple[Labels, Ints]:
    """The labels of every fruit that owns a pixel, and the rows of those fruit in `shapes`."""
    candidates = seen.order[shapes["kind"][seen.order] == ELLIPSOID]
    sums = np.zeros((len(shapes), 7))
    _measure(seen.views, candidates, seen.owner, sums)
    rows = np.flatnonzero(sums[:, 0])
    fruit, area, box = take(shapes, rows), sums[rows, 0], sums[rows, 3:]
    ellipse = camera.outlines(fruit["origin"], fruit["axis"], fruit["radius"])
    whole = np.zeros(len(rows))
    _count_inside(ellipse, whole)
    bunch = np.unique(fruit["bunch"], return_inverse=True)[1]
    labels = FruitLabels(
        sums[rows, 1:3] / area[:, None], box, ellipse, area / np.maximum(whole, area), bunch
    )
    return Labels(labels, group_boxes(box, bunch).astype(np.float32)), rows


@kernel
def _measure(views: Shapes, candidates: Ints, owner: Ints, sums: Floats) -> None:
    """For each candidate: the number of its pixels, the sums of their x and y, and their box."""
    for index in candidates:
        view: Record = views[index]
        area, sum_x, sum_y, left, top, right, bottom = 0, 0, 0, view.right, view.bottom, 0, 0
        for y in range(view.top, view.bottom):
            for x in range(view.left, view.right):
                if owner[y, x] == index:
                    area, sum_x, sum_y = area + 1, sum_x + x, sum_y + y
                    left, top, right, bottom = min(left, x), min(top, y), max(right, x + 1), y + 1
        sums[index, 0], sums[index, 1], sums[index, 2] = area, sum_x + area / 2, sum_y + area / 2
        sums[index, 3], sums[index, 4], sums[index, 5], sums[index, 6] = left, top, right, bottom


@kernel
def _count_inside(ellipses: Floats, counts: Floats) -> None:
    """The number of pixel centres in each ellipse, in the picture or beyond it."""
    for index in range(len(ellipses)):
        x, y, angle = ellipses[index, 0], ellipses[index, 1], ellipses[index, 4]
        long, short = (ellipses[index, 2] / 2) ** 2, (ellipses[index, 3] / 2) ** 2
        tall = long * np.sin(angle) ** 2 + short * np.cos(angle) ** 2
        lean = (long - short) * np.sin(angle) * np.cos(angle) / tall
        for row in range(int(np.floor(y - np.sqrt(tall))), int(np.ceil(y + np.sqrt(tall)))):
            down = row + 0.5 - y
            middle, half = x + lean * down - 0.5, np.sqrt(long * short * max(tall - down**2, 0.0)) / tall
            counts[index] += np.floor(middle + half) - np.floor(middle - half)
