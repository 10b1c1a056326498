from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections, Frame, VineOptions, evaluate_model, load_model, read_photo, render_vines
from cropload.detect.counter import drop_repeats
from cropload.evaluate.scores import pool_scores, score_photo


@pytest.fixture(scope="module", params=["grape", "grape-open"])
def model(request):
    return load_model(request.param)


def scene(berry_px, seed=3, **options):
    size = {"width": round(20 * berry_px), "height": round(15 * berry_px)} if berry_px > 30 else {}
    plain = {"colour": "green", "light": "shade", "stage": "full", "faults": False}
    return render_vines(seed, VineOptions(berry_px=berry_px, **size | plain | options))


def scores(model, rendering):
    found = model(Frame(rendering.pixels))
    return pool_scores([score_photo(found, rendering.labels, rendering.pixels.shape[1::-1])])


@pytest.mark.parametrize(("berry_px", "most_bias"), [(9, 0.08), (24, 0.04), (90, 0.04)])
def test_berries_are_found_and_sized_at_any_distance(model, berry_px, most_bias):
    result = scores(model, scene(berry_px))
    assert result.f1 > 0.85
    assert abs(result.diameter_bias) < most_bias


def test_berries_of_400_px_are_counted_like_small_ones(model):
    pixels = scene(25, width=300, height=225).pixels
    small, large = model(Frame(pixels)), model(Frame(cv2.resize(pixels, None, fx=16, fy=16)))
    assert len(large) == pytest.approx(len(small), rel=0.1)
    assert np.median(large.diameter_px) == pytest.approx(16 * np.median(small.diameter_px), rel=0.04)


def test_a_long_berry_gets_one_long_outline(model):
    rendering = scene(30, aspect=1.9, packing=0.3)
    found = model(Frame(rendering.pixels))
    x, y = found.xy.astype(int).T
    marks = np.bincount(rendering.instances[y, x], minlength=len(rendering.labels.fruit) + 1)[1:]
    marks = marks[rendering.labels.fruit.visible_share > 0.7]
    assert np.mean(marks == 1) > 0.8 and np.mean(marks > 1) < 0.1, np.bincount(marks)
    length, width = found.ellipse[found.visible_share > 0.7, 2:4].T
    assert np.median(length / width) > 1.45


def test_near_and_far_fruit_in_one_photo_are_both_counted(model):
    halves = [scene(px, width=600, height=600).pixels for px in (18, 60)]
    together = model(Frame(np.hstack(halves)))
    for half, found in zip(halves, (together.xy[:, 0] < 600, together.xy[:, 0] >= 600), strict=True):
        assert found.sum() == pytest.approx(len(model(Frame(half))), rel=0.15)


def test_a_wall_of_fruit_has_no_cap_and_no_seams(model):
    tile = cv2.copyMakeBorder(scene(20, width=401, height=333).pixels, 9, 9, 9, 9, cv2.BORDER_CONSTANT)
    alone, wall = len(model(Frame(tile))), model(Frame(np.tile(tile, (6, 6, 1))))
    assert len(wall) == pytest.approx(36 * alone, rel=0.04)
    assert len(wall) > 4000


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (5000, 2), (31, 33), (700, 900)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_of_any_shape_has_no_fruit(model, shape, level):
    assert len(model(Frame(np.full((*shape, 3), level, np.uint8)))) == 0


def test_threads_and_strided_arrays_give_the_same_fruit(model):
    pixels = scene(20).pixels
    strided = pixels[..., ::-1].copy()[..., ::-1]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(model, [Frame(strided)] * 8):
            np.testing.assert_array_equal(found.xy, model(Frame(pixels)).xy)


def test_one_bunch_on_a_board_is_one_bunch(model):
    found = model(Frame(scene(30, setting="board").pixels))
    assert np.mean(found.bunch == 0) > 0.95


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(5, 40)), max_size=40))
def test_no_two_marks_remain_on_one_fruit(marks):
    x, y, diameter = np.reshape(marks, (-1, 3)).T
    score = np.linspace(0.9, 0.1, len(x))
    kept = drop_repeats(Detections(np.c_[x, y], score, np.c_[x, y, diameter, diameter, 0 * x]))
    apart = np.linalg.norm(kept.xy[:, None] - kept.xy, axis=2) + 99 * np.eye(len(kept))
    assert (apart >= 0.25 * np.minimum.outer(kept.diameter_px, kept.diameter_px)).all()
    assert kept.score.max(initial=0) == pytest.approx(score.max(initial=0))


def test_real_vineyard_photos(model, real_data):
    result = evaluate_model(
        real_data / "wgisd/val", model=model, bunches=real_data / "wgisd/bunches"
    ).scores
    assert result.f1 > {"grape": 0.9, "grape-open": 0.84}[model.card.name]


def test_real_close_ups_and_other_varieties(model, real_data):
    for path in [*real_data.glob("closeups/*.jpg"), *real_data.glob("other-varieties/*.jpg")]:
        assert len(model(read_photo(path))) > 30, path


def test_berries_of_very_mixed_sizes_are_still_told_apart(model):
    result = scores(model, scene(24, seed=7))
    assert result.f1 > 0.8
    assert result.diameter_error < 0.14
