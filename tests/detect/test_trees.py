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
from cropload.detect.far_row import on_far_row
from cropload.detect.masks import visible_pixels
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


def test_real_photos(model, real_data):
    assert evaluate_model(real_data / model.card.crop / "val", model=model).scores.f1 > 0.78
