import cv2
import numpy as np
import pytest
from discs import disc_photo, find_discs
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections, Frame
from cropload.core.crops import CROPS, GRAPE, Crop
from cropload.geometry.scale import flat_sizes
from cropload.measure.bunches import bunch_extents, compactness
from cropload.measure.colour import turned
from cropload.measure.faults import Fault
from cropload.measure.quality import photo_faults
from cropload.measure.sizing import Sizing
from cropload.measure.traits import measure_traits

GRID = np.indices((6, 2)).reshape(2, -1).T * 10.0
ONE_BUNCH = np.zeros(12, int)


@given(st.floats(0, 7), st.floats(0.1, 50))
def test_a_bunchs_shape_does_not_depend_on_its_angle_or_distance(angle, zoom):
    xy = zoom * GRID @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    diameter = np.full(12, 10 * zoom)
    assert bunch_extents(xy, diameter, ONE_BUNCH, 1)[0] == pytest.approx([60 * zoom, 20 * zoom])
    rounded_box = 60 * 20 - (4 - np.pi) * 25
    assert compactness(xy, diameter, np.ones(12), ONE_BUNCH, 1) == pytest.approx(
        [12 * np.pi * 25 / rounded_box], 1e-4
    )


def test_hidden_fruit_is_counted_but_not_sized():
    ellipse = np.array([[9, 9, 20, 10, 0], [30, 9, 40, 40, 0]])
    fruit = Detections(ellipse[:, :2], ellipse=ellipse, visible_share=[0.7, 0.6], bunch=[0, 0])
    photo = measure_traits(disc_photo(0), fruit, Sizing(flat_sizes(fruit.ellipse, 1)), Crop("")).photo
    assert (photo["count"], photo["well_seen"], photo["fruit_length_mm"]) == (2, 1, 20)
    assert photo["visible_weight_g"] == pytest.approx(2 * np.pi / 6 * 2 * 1 * 1)


def test_colours_that_have_turned():
    green, yellow, pink, red, bloom = (
        (120, 150, 70),
        (200, 180, 90),
        (200, 140, 130),
        (140, 50, 60),
        (60, 65, 95),
    )
    pixels = np.array([[green, yellow, pink, red, bloom]], np.uint8).repeat(10, 0).repeat(10, 1)
    fruit = Detections([[x, 5] for x in range(5, 50, 10)])
    assert turned(pixels, fruit).tolist() == [0, 0, 1, 1, 1]
    assert np.isnan(turned(pixels[..., [0, 0, 0]], fruit)).all()


@pytest.mark.parametrize(
    "pixels, faults",
    [
        (disc_photo(9), []),
        (cv2.resize(disc_photo(9), None, fx=6, fy=6), []),
        (disc_photo(9) * (disc_photo(9)[..., :1] > 200), []),  # lamp light at night
        (disc_photo(9) // 10, [Fault.DARK]),
        (cv2.GaussianBlur(disc_photo(9), (0, 0), 5), [Fault.BLURRED]),
        (disc_photo(9, diameter=10), [Fault.DISTANT]),
        (disc_photo(0), [Fault.BLANK, Fault.NO_FRUIT]),
        (disc_photo(0)[:1, :1], [Fault.BLANK, Fault.NO_FRUIT]),
    ],
)
def test_faults(pixels, faults):
    assert photo_faults(pixels, find_discs(Frame(pixels)), GRAPE) == faults


def test_fruit_on_trees_may_look_smaller_than_berries():
    pixels = disc_photo(6, diameter=10)
    faults = [photo_faults(pixels, find_discs(Frame(pixels)), crop) for crop in (GRAPE, CROPS["apple"])]
    assert faults == [[Fault.DISTANT], []]
