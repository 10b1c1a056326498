import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cropload import Detections
from cropload.core.edge_classes import BACKGROUND, BERRY, EDGE
from cropload.detect.edge import Components, Filters, find_components, segment, visible_shares


def logits_of(classes):
    rows, columns = np.array(classes.shape) // 4
    chosen = np.eye(3, dtype=np.float32)[classes].reshape(rows, 4, columns, 4, 3)
    return np.ascontiguousarray(chosen.transpose(4, 1, 3, 0, 2).reshape(48, rows, columns))


def answering(*classes):
    """A network that gives each window in turn one class throughout."""
    answers = iter(classes)
    return lambda pixels: logits_of(np.full(pixels.shape[:2], next(answers)))


@given(arrays(np.uint8, st.tuples(st.integers(1, 30), st.integers(1, 30)), elements=st.integers(0, 2)))
def test_windows_that_agree_give_the_whole_map(classes):
    found = segment(lambda pixels: logits_of(pixels[..., 0]), np.dstack(3 * [classes]), window_px=8)
    np.testing.assert_array_equal(found, classes)


def test_three_votes_beat_one_even_at_that_windows_middle():
    network = answering(EDGE, BERRY, BERRY, BERRY)
    classes = segment(network, np.ones((12, 12, 3), np.uint8), window_px=8)
    assert (classes[4:8, 4:8] == BERRY).all()
    assert (classes[:4, :4] == EDGE).all()


def test_a_tie_goes_to_the_window_in_which_the_pixel_lies_deeper():
    classes = segment(answering(EDGE, BERRY), np.ones((8, 12, 3), np.uint8), window_px=8)
    assert classes[4].tolist() == 6 * [EDGE] + 6 * [BERRY]


def test_a_rectangles_measures():
    classes = np.full((12, 20), BACKGROUND, np.uint8)
    classes[:, :5], classes[3:8, 5:15] = EDGE, BERRY
    parts = find_components(classes)
    np.testing.assert_allclose(parts.ellipse, [[10, 5.5, 40 / 12**0.5, 20 / 12**0.5, 0]], atol=1e-5)
    assert (parts.area_px.tolist(), parts.edge_share.tolist()) == ([50], [pytest.approx(5 / 30)])


def test_24_pixels_are_noise_and_a_shared_corner_does_not_join():
    classes = np.full((12, 20), EDGE, np.uint8)
    classes[:5, :5] = classes[5:10, 5:10] = classes[:4, 12:18] = BERRY
    assert find_components(classes).area_px.tolist() == [25, 25]


@pytest.mark.parametrize(
    ("width", "area_px", "edge_share", "passes"),
    [
        (20, 95, 0.41, True),
        (20, 94, 1, False),
        (6.1, 99, 1, True),
        (5.9, 99, 1, False),
        (20, 314, 0.39, False),
    ],
)
def test_each_filter_at_its_limit(width, area_px, edge_share, passes):
    parts = Components([[0, 0, 20, width, 0]], [area_px], [edge_share])
    assert Filters().passed(parts).tolist() == [passes]


def test_a_berry_smaller_than_its_neighbours_is_taken_as_partly_hidden():
    outlines = [[30 * n, 0, 20, width, 0] for n, width in enumerate([20, 20, 10, 20])]
    berries = Detections([outline[:2] for outline in outlines], ellipse=outlines)
    np.testing.assert_allclose(visible_shares(berries), [1, 1, 0.5, 1], rtol=1e-5)
