import re

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropload import Detections, InputError, Scale, write_marker_sheet
from cropload.geometry.marker import find_marker, marker_cells
from cropload.measure.sizing import size_fruit
from cropload.synth.camera import Camera

BLANK = np.full((600, 800, 3), 200, np.uint8)
CAMERA = Camera(800, 600, 750)


def berries(camera, centres_m, **columns):
    """The exact outlines of balls of 16 mm."""
    centres = np.array(centres_m, float)
    ellipse = camera.outlines(
        centres, np.tile([0, 0.008, 0], (len(centres), 1)), np.full(len(centres), 0.008)
    )
    return Detections(ellipse[:, :2], ellipse=ellipse, **columns)


def tilted(tilt_deg, towards=0.0):
    tilt = np.radians(tilt_deg)
    return CAMERA.aimed(
        0.5 * np.array([np.sin(tilt) * np.cos(towards), np.sin(tilt) * np.sin(towards), -np.cos(tilt)]),
        [0, 0, 0],
    )


def marker_photo(camera):
    """An 80 mm marker on the plane z = 0, left of the middle."""
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    corners = camera.project(np.column_stack([square * 0.08 - [0.14, 0.04], np.zeros(4)])).astype(
        np.float32
    )
    warp = cv2.getPerspectiveTransform(square * 600 - 0.5, corners * 3 - 0.5)
    light = cv2.warpPerspective(
        marker_cells().repeat(100, 0).repeat(100, 1), warp, (2400, 1800), borderValue=255
    )
    light = cv2.resize(light, (800, 600), interpolation=cv2.INTER_AREA) / 300 + 0.02
    return np.dstack([(255 * light ** (1 / 2.2)).astype(np.uint8)] * 3)


@settings(max_examples=10)
@given(st.floats(0, 20), st.floats(0, 6.3))
def test_fruit_in_front_of_a_tilted_marker(tilt_deg, towards):
    camera = tilted(tilt_deg, towards)
    fruit = berries(camera, [[0.1, 0.05, -0.05], [0, -0.1, -0.05]])
    sizing = size_fruit(marker_photo(camera), fruit, Scale(marker_mm=80, marker_offset_mm=50), 750)
    assert sizing.sizes.diameter_mm == pytest.approx([16, 16], rel=0.01)
    assert np.linalg.norm(np.diff(sizing.sizes.xy_mm, axis=0)) == pytest.approx(
        np.hypot(100, 150), rel=0.01
    )


def test_by_default_loose_berries_lie_on_the_board_and_a_bunch_stands_off_it():
    camera, grid = tilted(15), np.indices((4, 8)).reshape(2, -1).T * 0.016
    for height_m, share in ((0.008, 1.0), (0.045, 0.75)):
        centres = np.column_stack([grid, np.full(32, -height_m)])
        fruit = berries(camera, centres, visible_share=np.full(32, share), bunch=np.zeros(32))
        sizing = size_fruit(marker_photo(camera), fruit, Scale(marker_mm=80), 750)
        assert sizing.sizes.diameter_mm.mean() == pytest.approx(16, rel=0.02)


def test_an_unknown_focal_length_comes_from_perspective_or_is_flagged():
    scale, fruit = Scale(marker_mm=80, marker_offset_mm=50), [[0.05, 0, -0.05]]
    oblique, facing = (
        size_fruit(marker_photo(c), berries(c, fruit), scale) for c in (tilted(35, 0.8), tilted(0))
    )
    assert (oblique.note, oblique.sizes.diameter_mm) == ("", pytest.approx([16], rel=0.02))
    assert "focal length unknown" in facing.note


def test_a_ball_in_the_corner_is_round_and_of_its_size():
    sizes = size_fruit(
        BLANK, berries(CAMERA, [[0.24, 0.17, 0.5]]), Scale(distance_mm=500, focal_px=750)
    ).sizes
    assert (sizes.length_mm[0], sizes.width_mm[0]) == pytest.approx((16, 16), rel=0.002)


@pytest.mark.parametrize(
    "scale, note", [(Scale(), ""), (Scale(marker_mm=80), "no marker"), (Scale(distance_mm=500), "focal")]
)
def test_no_scale_no_millimetres(scale, note):
    sizing = size_fruit(BLANK, berries(CAMERA, [[0, 0, 0.5]]), scale)
    assert sizing.sizes is None
    assert note in sizing.note


@pytest.mark.parametrize(
    "options",
    [
        {"mm_per_px": 0},
        {"mm_per_px": np.nan},
        {"distance_mm": 0.5},
        {"mm_per_px": 1, "marker_mm": 80},
        {"focal_px": 900},
        {"marker_offset_mm": 5},
    ],
)
def test_an_impossible_scale_is_refused(options):
    with pytest.raises(InputError, match="--"):
        Scale(**options)


def test_the_sheet_is_a4_and_replaces_no_other_file(tmp_path):
    write_marker_sheet(tmp_path / "marker.pdf")
    page = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", (tmp_path / "marker.pdf").read_bytes())
    assert [float(points) / 72 * 25.4 for points in page.groups()] == pytest.approx([210, 297])
    with pytest.raises(InputError, match="exists"):
        write_marker_sheet(tmp_path / "marker.pdf", side_mm=50)


@pytest.mark.parametrize("gap", [2, 10, 40])
def test_a_marker_is_found_on_dark_ground_near_the_edge(gap):
    photo, start = np.full((480, 640, 3), 30, np.uint8), gap + 20
    photo[gap : gap + 160, gap : gap + 160] = 255
    photo[start : start + 120, start : start + 120] = np.kron(marker_cells(), np.ones((20, 20)))[
        ..., None
    ]
    corners = find_marker(photo)
    assert [corners.min(), corners.max()] == pytest.approx([start, start + 120], abs=0.5)
