import numpy as np
from discs import disc_photo, find_discs
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections, Frame
from cropload.core.masks import paint_outlines, segment


def test_outlines_are_painted_in_the_order_of_the_rows():
    frame = Frame(disc_photo(8))
    fruit, numbers = segment(find_discs, frame)
    x, y = fruit.xy.astype(int).T
    assert numbers[y, x].tolist() == list(range(1, 9))
    assert ((numbers > 0) != (frame.pixels[..., 0] > 200)).sum() < 0.05 * (numbers > 0).sum()


def test_a_detectors_own_masks_are_used():
    class Own:
        def segment(self, frame):
            return Detections([[1, 1]]), np.ones(frame.pixels.shape[:2], int)

    assert segment(Own(), Frame(disc_photo(0)))[1].all()


def test_the_better_seen_fruit_lies_in_front():
    ellipses = np.array([[30, 30, 40, 40, 0], [50, 30, 40, 40, 0]])
    alone = paint_outlines(ellipses[:1], np.ones(1), (60, 80))
    assert ((paint_outlines(ellipses, np.array([1, 0.6]), (60, 80)) == 1) == alone).all()


def test_dots_and_outlines_outside_paint_nothing():
    ellipses = np.array([5 * [np.nan], [-50, 5, 9, 9, 0], [5, 90, 9, 9, 0], [5, 5, 0, 0, 0]])
    assert not paint_outlines(ellipses, np.ones(4), (10, 10)).any()


@given(st.floats(20, 60), st.floats(0.5, 1), st.floats(-4, 4))
def test_a_painted_outline_has_its_area_and_direction(length, slimness, angle):
    y, x = np.nonzero(
        paint_outlines(np.array([[40, 40, length, slimness * length, angle]]), [1], (80, 80))
    )
    assert abs(len(x) / (np.pi / 4 * slimness * length**2) - 1) < 0.08
    assert abs(4 * np.std(x * np.cos(angle) + y * np.sin(angle)) - length) < 1.5
