"""The shipped models of tree crops."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orchard import tree

from cropload import Detections, Frame, evaluate_model, load_model
from cropload.core.masks import paint_outlines
from cropload.core.types import Labels
from cropload.detect.fallen import has_fallen
from cropload.detect.far_row import on_far_row
from cropload.detect.masks import visible_pixels
from cropload.detect.scout import FruitMap
from cropload.evaluate.scores import pool_scores, score_photo


@pytest.fixture(scope="module", params=["apple", "pomegranate"])
def model(request):
    return load_model(request.param)


@pytest.mark.parametrize("zoom", [0.6, 1, 5])
def test_it_finds_and_sizes_fruit_at_any_distance(model, zoom):
    pixels, fruit, _ = tree(1)
    found = model(Frame(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)))
    assert pool_scores([score_photo(Detections(found.xy / zoom), Labels(fruit), (2048, 2048))]).f1 > 0.85
    assert np.median(found.diameter_px) / zoom == pytest.approx(36, rel=0.06)
    assert (found.bunch == -1).all()


def test_the_mask_leaves_out_the_leaves_in_front():
    pixels, fruit, shown = tree(2, hidden=0.7)
    found = Detections(fruit.xy, ellipse=fruit.ellipse, visible_share=fruit.visible_share)
    numbers, outlined = (
        visible_pixels(pixels, found),
        paint_outlines(fruit.ellipse, np.ones(12), shown.shape),
    )
    masked_iou, outlined_iou = (
        ((n > 0) & shown).sum() / ((n > 0) | shown).sum() for n in (numbers, outlined)
    )
    assert masked_iou > 0.82 > 0.75 > outlined_iou
    assert set(np.unique(numbers)) == set(range(13))


@given(st.integers(32, 90), st.integers(0, 150), st.integers(0, 2), st.floats(10, 200))
def test_the_far_row_is_left_out_whatever_is_close_to_the_lens(near, far, close_up, size):
    diameters = size * np.array([1.0] * near + [0.3] * far + [8.0] * close_up)
    ellipse = np.zeros((len(diameters), 5))
    ellipse[:, 2:4] = diameters[:, None]
    assert (on_far_row(Detections(ellipse[:, :2], ellipse=ellipse), 0.5) == (diameters < size / 2)).all()


def test_only_plain_low_fruit_that_the_scout_doubts_has_fallen():
    presence = np.full((30, 30), 0.3, np.float32)
    presence[8:12] = presence[25, 25] = 0.95
    hanging = [(x, 100, 1) for x in range(10, 250, 20)]
    high, sliver, trusted, fallen = (50, 20, 1), (100, 250, 0.3), (255, 255, 1), (150, 250, 1)
    marks = np.array([*hanging, high, sliver, trusted, fallen], float)
    ellipse = np.column_stack([marks[:, :2], np.tile([20, 20, 0], (len(marks), 1))])
    fruit, fruit_map = (
        Detections(marks[:, :2], None, ellipse, marks[:, 2]),
        FruitMap(10, presence, presence, []),
    )
    assert np.flatnonzero(has_fallen(fruit, fruit_map)).tolist() == [len(marks) - 1]
    assert not has_fallen(fruit[-4:], fruit_map).any()


def test_real_photos(model, real_data):
    assert evaluate_model(real_data / model.card.crop / "val", model=model).scores.f1 > 0.77
