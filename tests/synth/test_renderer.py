import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload.synth.camera import Camera, unit
from cropload.synth.faults import Faults, develop
from cropload.synth.light import Light
from cropload.synth.raster import rasterise
from cropload.synth.render import render
from cropload.synth.shapes import ellipsoids, join, leaves, panel, tubes

CAMERA = Camera(120, 90, focal_px=100.0)
GREY = {"colour": (0.4, 0.4, 0.4)}
SOFT = Light(np.ones(3), np.array([0, -1.0, 0]), np.ones(3), np.zeros(3), np.zeros(3), hollow=0, limb=0)


def photograph(*parts, camera=CAMERA, light=SOFT):
    black = np.zeros((camera.height, camera.width, 3), np.float32)
    return render(join(*parts), camera, light, 1.0, black, Faults())


def ball(x, y, z, radius, **surface):
    return ellipsoids(np.array([[x, y, z]]), np.array([[0, radius, 0]]), radius, **GREY | surface)


def inside(ellipse, shape):
    y, x = np.indices(shape) + 0.5 - ellipse[1::-1, None, None]
    cos, sin = np.cos(ellipse[4]), np.sin(ellipse[4])
    return np.hypot((x * cos + y * sin) / ellipse[2], (y * cos - x * sin) / ellipse[3]) < 0.5


def test_a_ball_has_the_outline_depth_and_size_that_geometry_gives():
    photo = photograph(ball(0, 0, 1, 0.2))
    across_px = 2 * 100 * np.tan(np.arcsin(0.2))
    np.testing.assert_allclose(photo.labels.fruit.ellipse[0, :4], [60, 45, across_px, across_px], 1e-5)
    assert photo.labels.fruit.xy.tolist() == [[60, 45]]
    assert photo.labels.fruit.box.tolist() == photo.labels.bunch_boxes.tolist() == [[40, 25, 80, 65]]
    assert photo.labels.fruit.visible_share[0] == 1
    assert photo.diameter_mm[0] == pytest.approx(400)
    assert photo.depth_m[45, 60] == pytest.approx(0.8, abs=1e-3)
    assert np.isnan(photo.depth_m[0, 0])


@given(st.integers(0, 10_000), st.floats(1, 2.5))
def test_the_outline_holds_exactly_the_pixels_drawn(seed, aspect):
    rng = np.random.default_rng(seed)
    centre = np.array([[0, 0, 1]]) + rng.uniform(-0.25, 0.25, 3)
    fruit = ellipsoids(centre, 0.06 * aspect * unit(rng.normal(size=(1, 3))), 0.06, **GREY)
    camera = CAMERA.aimed(rng.normal(0, 0.05, 3), [0, 0, 1], roll=rng.uniform(-3, 3))
    photo = photograph(fruit, camera=camera)
    outline = inside(photo.labels.fruit.ellipse[0].astype(float), photo.instances.shape)
    assert np.count_nonzero(outline != (photo.instances == 1)) <= 1


def test_hidden_and_cut_off_fruit_keep_their_whole_outline():
    screen = panel([-0.2, 0, 0.5], [0, 0.2, 0], [0.2, 0, 0], **GREY)
    half, unseen, at_edge = ball(0, 0, 1, 0.1), ball(-0.3, 0, 1, 0.05), ball(0.3, 0.45, 1, 0.04, bunch=7)
    photo = photograph(half, unseen, at_edge, screen)
    fruit = photo.labels.fruit
    assert photo.shape_index.tolist() == [0, 2]
    assert fruit.bunch.tolist() == [0, 1]
    np.testing.assert_allclose(fruit.visible_share, 0.5, atol=0.03)
    np.testing.assert_array_equal(fruit.ellipse[0], photograph(half).labels.fruit.ellipse[0])
    assert fruit.xy[0, 0] == pytest.approx(60 + 4 * 10.05 / (3 * np.pi), abs=0.1)


@given(st.floats(0, np.pi))
def test_a_tube_covers_its_length_times_its_width(turn):
    reach = 0.3 * np.array([np.cos(turn), np.sin(turn), 0])
    curve = np.array([0, 0, 1]) + np.linspace(-reach, reach, 4)[None]
    drawn = np.count_nonzero(rasterise(tubes(curve, 0.04, **GREY), CAMERA).owner >= 0)
    assert drawn == pytest.approx(60 * 8 + np.pi * 16, rel=0.05)


def test_a_leaf_is_lobed_and_hides_what_is_behind_it():
    leaf = leaves(np.array([[0, 0, 0.9]]), np.array([[0, 0.35, 0]]), np.array([[0, 0, -1.0]]), **GREY)
    photo = photograph(leaf, ball(0, 0, 1, 0.03))
    blade = np.argwhere(np.isfinite(photo.depth_m)).astype(np.int32)
    assert len(photo.labels.fruit) == 0
    assert 0.6 < len(blade) / cv2.contourArea(cv2.convexHull(blade)) < 0.95


def test_edges_and_thin_wires_are_blended():
    wire = tubes(np.array([[[-0.5, 0.403, 1], [0.5, 0.403, 1]]]), 0.001, **GREY)
    green = photograph(ball(0, 0, 1, 0.2), wire).pixels[..., 1].astype(int)
    full = green[45, 60]
    assert np.count_nonzero((green[:70] > 0.1 * full) & (green[:70] < 0.9 * full)) > 60
    assert 0 < green[85, 60] < 0.7 * full


def test_the_sun_casts_a_shadow_where_it_should():
    sun = Light(
        np.full(3, 0.1), SOFT.sky_direction, np.full(3, 0.1), np.ones(3), np.array([-20, 0, -20.0])
    )
    board = panel([0, 0, 1.3], [0, 0.7, 0], [0.9, 0, 0], **GREY)
    row = photograph(board, ball(0, 0, 1, 0.08), light=sun).pixels[45, :, 1]
    shift_px = round(100 * 0.3 / 1.3)
    assert row[60 + shift_px] < 0.5 * row[60 - shift_px]


def test_touching_fruit_shade_each_other():
    alone, pair = (
        photograph(ball(0, 0, 1, 0.1), *more).pixels[45] for more in ([], [ball(0.2, 0, 1, 0.1)])
    )
    assert pair[68, 1] < 0.9 * alone[68, 1]
    assert pair[52, 1] == alone[52, 1]


@pytest.mark.parametrize("fault", [{"blur_px": 1.5}, {"motion_px": (6, 0)}, {"defocus_px": 3}])
def test_blur_softens_an_edge_without_moving_it(fault):
    light = np.zeros((32, 32, 3), np.float32)
    light[:, 12:20] = 0.5
    sharp, soft = (
        develop(light, np.full((32, 32), 2, np.float32), 1.0, f)[16, :, 0]
        for f in (Faults(), Faults(**fault))
    )
    assert sharp[10] == 0 < soft[10]
    np.testing.assert_allclose(soft, soft[::-1], atol=2)
