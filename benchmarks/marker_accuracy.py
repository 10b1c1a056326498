"""The error of millimetres from a marker, on rendered bunches whose axis is 5 cm in front of it.

The camera is 50 cm from the board and tilted by up to 20 degrees, with random camera faults.
Usage: python benchmarks/marker_accuracy.py [SCENES]
"""

import sys
from collections import defaultdict

import numpy as np

from cropload import Detections, Frame, Scale
from cropload.core.columns import Floats
from cropload.core.types import WELL_SEEN
from cropload.geometry.marker import CELLS, marker_cells
from cropload.jobs.models import load_model
from cropload.measure.sizing import size_fruit
from cropload.synth.bunches import Variety, grow_bunches
from cropload.synth.camera import Camera
from cropload.synth.faults import draw_faults
from cropload.synth.light import draw_light
from cropload.synth.render import Rendering, render
from cropload.synth.shapes import Shapes, join, panel
from cropload.synth.skins import draw_skins

MARKER_MM, FOCAL_PX, DISTANCE_M, IN_FRONT_M = 80, 1500, 0.5, 0.05
MARKER_AT_M = np.array([-0.11, -0.9, 0.0])
BUNCH_AT_M = np.array([0.04, -0.9, -IN_FRONT_M])


def square(middle_m: Floats, side_m: float, shade: float) -> Shapes:
    return panel(middle_m, [0, side_m / 2, 0], [side_m / 2, 0, 0], colour=shade)


def scene(seed: int, tilt_deg: float) -> Rendering:
    rng = np.random.default_rng(seed)
    variety = Variety(
        berry_mm=rng.uniform(12, 20), aspect=rng.uniform(1, 1.3), packing=rng.uniform(0.3, 0.6)
    )
    bunch = grow_bunches(rng, (BUNCH_AT_M - [0, variety.bunch_length_m / 2, 0])[None], variety)
    cell_m = MARKER_MM / CELLS / 1000
    white = (np.argwhere(marker_cells())[:, ::-1] + 0.5 - CELLS / 2) * cell_m
    ink = [square(MARKER_AT_M, MARKER_MM / 1000, 0.03)]
    ink += [square(MARKER_AT_M + np.append(xy, -1e-4), 1.03 * cell_m, 0.75) for xy in white]
    board = square(np.array([0, -0.9, 1e-4]), 1.0, 0.75)
    berries = bunch.berries(**draw_skins(rng, "green" if seed % 2 else "red", bunch.bunch))
    tilt, towards, target = np.radians(tilt_deg), rng.uniform(0, 2 * np.pi), np.array([0, -0.9, 0])
    away = np.array([np.sin(tilt) * np.cos(towards), np.sin(tilt) * np.sin(towards), -np.cos(tilt)])
    camera = Camera(1600, 1200, FOCAL_PX).aimed(target + DISTANCE_M * away, target, rng.normal(0, 0.1))
    light, backdrop = draw_light(rng, "shade", DISTANCE_M), np.full((1200, 1600, 3), 0.3, np.float32)
    return render(join(berries, board, *ink), camera, light, DISTANCE_M, backdrop, draw_faults(rng, 40))


def main(scenes: int) -> None:
    model, errors = load_model(), defaultdict(list)
    for seed, tilt_deg in enumerate(np.linspace(0, 20, scenes)):
        photo = scene(seed, tilt_deg)
        truth = photo.labels.fruit
        well_seen = truth.visible_share >= WELL_SEEN
        exact = Detections(
            truth.xy, ellipse=truth.ellipse, visible_share=truth.visible_share, bunch=truth.bunch
        )
        found = model(Frame(photo.pixels))
        offset_mm = float(-1000 * photo.centre_m[well_seen, 2].mean())
        cases = {
            "true outlines, offset given": (exact, offset_mm, FOCAL_PX),
            "true outlines, default offset": (exact, None, FOCAL_PX),
            "true outlines, default offset, no focal length": (exact, None, None),
            "true outlines, no allowance": (exact, 0, FOCAL_PX),
            "the model, offset given": (found, offset_mm, FOCAL_PX),
            "the model, default offset": (found, None, FOCAL_PX),
        }
        for name, (fruit, offset, focal_px) in cases.items():
            sizing = size_fruit(
                photo.pixels, fruit, Scale(marker_mm=MARKER_MM, marker_offset_mm=offset), focal_px
            )
            used = fruit.visible_share >= WELL_SEEN
            if sizing.sizes is None or not used.any():
                print(f"Scene {seed}, {name}: {sizing.note or 'no well-seen berry'}")
                continue
            mean_mm = sizing.sizes.diameter_mm[used].mean()
            errors[f"Mean diameter: {name}"].append(mean_mm / photo.diameter_mm[well_seen].mean() - 1)
        true_scale = 1000 * photo.camera.to_view(MARKER_AT_M)[2] / FOCAL_PX
        errors["Scale at the marker"].append(sizing.marker_mm_per_px / true_scale - 1)
    print(f"{scenes} scenes{'bias':>60}{'mean':>8}{'worst':>8}")
    for name, values in errors.items():
        print(f"{name:63}{np.mean(values):+7.2%}{np.abs(values).mean():8.2%}{np.abs(values).max():8.2%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 21)
