from dataclasses import replace

import numpy as np
import pytest

from cropload.core.errors import InputError
from cropload.synth.film import Film
from cropload.synth.options import FilmOptions, RowOptions
from cropload.synth.raster import rasterise
from cropload.synth.vine_row import grow_row

SMALL = FilmOptions(width=240, height=136)


@pytest.fixture(scope="module")
def row():
    return grow_row(1, RowOptions(plants=7, plants_per_post=3))


def test_each_vine_weighs_what_its_berries_weigh(row):
    fruit = row.fruit
    np.testing.assert_allclose(row.posts_m, [0, 3.6, 7.2, 8.4])
    np.testing.assert_allclose(
        np.bincount(fruit.plant - 1, fruit.weight_g, 7) / 1000, row.plants.weight_kg, 1e-5
    )
    assert np.mean(fruit.along_m // 1.2 + 1 == fruit.plant) > 0.99
    assert np.median(fruit.weight_g) == pytest.approx(1.08 * np.pi / 6 * 1.5**3, rel=0.15)


def test_yield_varies_as_asked_and_gaps_bear_nothing():
    options = RowOptions(plants=40, bunches=8, leafiness=0)
    plants = [grow_row(0, options, number).plants for number in range(1, 9)]
    weight = np.concatenate([part.weight_kg for part in plants])
    assert weight.std() / weight.mean() == pytest.approx(0.35, abs=0.05)
    assert 0 < np.mean(weight == 0) < 0.06


def test_a_split_v_bears_on_two_walls():
    across = grow_row(0, RowOptions(plants=2, trellis="split-v")).fruit.across_m
    assert np.abs(across).min() > 0.08
    assert 0.35 < np.mean(across < 0) < 0.65


@pytest.mark.parametrize(("side", "rightwards"), [("a", 1), ("b", -1)])
def test_ids_lead_to_the_true_fruit_from_either_side(row, side, rightwards):
    frame = Film(row, replace(SMALL, side=side)).at(4.0)
    near, photo = frame.fruit_id >= 0, frame.photo
    fruit, outline = row.fruit[frame.fruit_id[near]], photo.labels.fruit.ellipse[near]
    places = np.stack([fruit.along_m, -fruit.height_m, fruit.across_m], 1)
    np.testing.assert_allclose(photo.camera.project(places), outline[:, :2], atol=0.05)
    assert rightwards * np.corrcoef(fruit.along_m, outline[:, 0])[0, 1] > 0.95
    assert near.sum() > 100 and (~near).any()
    assert photo.camera.to_view(photo.centre_m[~near])[:, 2].min() > 3


@pytest.mark.parametrize("time_s", [0, 3.3, 9.4])
def test_culling_loses_nothing(row, time_s):
    film = Film(row, replace(SMALL, far_row=False, shake=3, fov_deg=90))
    camera = film.camera_at(time_s)
    shapes, _ = film.in_view(camera)
    assert len(shapes) < 0.6 * len(row.shapes)
    np.testing.assert_array_equal(
        rasterise(shapes, camera).depth_m, rasterise(row.shapes, camera).depth_m
    )


def test_the_frame_rate_changes_no_picture(row):
    slow, fast = (Film(row, replace(SMALL, fps=fps)) for fps in (5, 30))
    assert len(fast) == pytest.approx(6 * len(slow), abs=6)
    np.testing.assert_array_equal(slow[7].photo.pixels, fast[42].photo.pixels)


@pytest.mark.parametrize("from_end", [False, True])
def test_stops_and_reversals_happen_where_asked(row, from_end):
    film = Film(row, replace(SMALL, from_end=from_end, stops=((2.0, 20.0),), reversals=((6.0, 1.5),)))
    along = film.along_m(np.arange(0, film.duration_s + 0.01, 0.01))
    forward = np.diff(along) * (-1 if from_end else 1)
    np.testing.assert_allclose(along[[0, -1]], [8.9, -0.5] if from_end else [-0.5, 8.9], atol=0.01)
    np.testing.assert_allclose(
        along[1:][forward == 0], np.full(2000, 2.0)[: np.sum(forward == 0)], atol=0.001
    )
    assert np.sum(forward == 0) == pytest.approx(2000, abs=2)
    assert forward[forward < 0].sum() == pytest.approx(-1.5, abs=0.03)
    assert forward.max() == pytest.approx(0.0115, rel=0.01)


def test_a_stop_beyond_the_row_is_refused(row):
    with pytest.raises(InputError, match="outside the row"):
        Film(row, replace(SMALL, stops=((30.0, 1.0),)))


def test_the_stereo_pair_is_rectified(row):
    frame = Film(row, replace(SMALL, baseline_m=0.1)).at(4.0)
    left, camera = frame.photo.pixels.astype(int), frame.photo.camera
    y, x = np.nonzero(frame.photo.depth_m < 1.1)
    shifted = np.round(x - camera.focal_px * 0.1 / frame.photo.depth_m[y, x]).astype(int)
    matched, unshifted = (np.median(np.abs(left[y, x] - frame.right[y, at])) for at in (shifted, x))
    assert matched < 0.4 * unshifted
