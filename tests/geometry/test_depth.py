import cv2
import numpy as np
import pandas as pd
import pytest
from balls import CAMERA, ball_scene, two_rows
from hypothesis import given
from hypothesis import strategies as st

from cropload import Detections, InputError
from cropload.geometry.depth import Intrinsics, range_fruit, row_limit_mm
from cropload.io.depth import read_depth

ONE = [(100, -50, 1000, 80)]


def millimetres(depth):
    return depth.round().astype(np.uint16)


@given(st.floats(-0.35, 0.35), st.floats(-0.2, 0.2), st.floats(400, 2000), st.floats(50, 110))
def test_a_ball_anywhere_has_its_diameter_and_the_depth_of_its_centre(x, y, z, diameter):
    camera = CAMERA.resized((320, 240))
    depth, _, fruit = ball_scene([(x * z, y * z, z, diameter)], camera)
    ranged = range_fruit(fruit, millimetres(depth), camera)
    assert ranged.depth_mm.item() == pytest.approx(z, abs=0.1 * diameter)
    assert ranged.diameter_mm.item() == pytest.approx(diameter, abs=0.5 * z / 300)
    assert ranged.xy_mm[0] == pytest.approx([x * z, y * z], abs=0.1 * diameter)


def test_metres_and_a_coarser_image_give_the_same_size():
    depth, _, fruit = ball_scene(ONE)
    for image in (np.where(depth > 0, depth / 1000, np.nan), millimetres(depth[1::2, 1::2])):
        assert range_fruit(fruit, image, CAMERA).diameter_mm.item() == pytest.approx(80, abs=0.4)


@pytest.mark.parametrize("spoiler", ["leaf", "holes", "mixed rim", "shift"])
def test_depth_survives(spoiler):
    depth, numbers, fruit = ball_scene(ONE)
    depth[numbers == 0] = 1600
    if spoiler == "leaf":  # over the middle, and most of the fruit
        depth[:, : int(fruit.xy[0, 0]) + 4] = 900
    elif spoiler == "holes":
        depth[np.random.default_rng(0).random(depth.shape) < 0.6] = 0
    elif spoiler == "mixed rim":
        depth = cv2.blur(depth, (9, 9))
    else:
        depth = np.roll(depth, 8, axis=1)
    assert range_fruit(fruit, millimetres(depth), CAMERA).depth_mm.item() == pytest.approx(1000, abs=8)


@pytest.mark.parametrize("hole", [None, 0, 65535])
def test_the_far_row_is_told_with_or_without_its_depth(hole):
    depth, numbers, fruit = ball_scene(two_rows())
    if hole is not None:
        depth[numbers >= 4] = hole
    ranged = range_fruit(fruit, millimetres(depth), CAMERA)
    assert ranged.far.tolist() == [False] * 4 + [True] * 5
    assert np.isnan(ranged.diameter_mm[3]) == (hole is not None)


def test_a_far_fruit_does_not_take_the_depth_of_a_leaf_before_it():
    depth, numbers, fruit = ball_scene(two_rows())
    depth[numbers == 9] = 1400
    ranged = range_fruit(fruit, millimetres(depth), CAMERA)
    assert ranged.far[8] and np.isnan(ranged.diameter_mm[8])


def test_a_tree_without_fruit_does_not_take_the_far_rows():
    depth, numbers, fruit = ball_scene(two_rows()[4:])
    depth[numbers == 0] = 1500
    assert range_fruit(fruit, millimetres(depth), CAMERA).far.all()


def test_a_stated_limit_goes_before_the_alley():
    depth, _, fruit = ball_scene(two_rows())
    far = [range_fruit(fruit, millimetres(depth), CAMERA, limit).far.sum() for limit in (1560, 9000)]
    assert far == [7, 0]


@pytest.mark.parametrize(
    "near, far",
    [
        (np.linspace(800, 2900, 30), np.linspace(5000, 7000, 60)),  # deep trees
        (np.linspace(1000, 9000, 60), []),  # along the row
        (np.linspace(950, 1050, 30), np.linspace(3300, 3600, 700)),  # the end of the row
        ([400, 1700, 1750, 1800, 1900], [5200]),  # one twig close by
        (
            np.r_[np.linspace(450, 650, 300), 900],
            np.r_[1250, np.linspace(1450, 1700, 900)],
        ),  # narrow vines
    ],
)
def test_the_limit_lies_in_the_alley(near, far):
    limit = row_limit_mm(np.r_[near, far], np.zeros((8, 8), np.uint16))
    assert np.sum(np.asarray(near) > limit) + np.sum(np.asarray(far) < limit) <= (len(near) > 100)


def test_no_fruit_dots_and_fruit_off_the_picture():
    depth = np.full((480, 640), 1000, np.uint16)
    assert len(range_fruit(Detections(np.empty((0, 2))), depth, CAMERA)) == 0
    ranged = range_fruit(Detections([[5, 5], [-50, 900]]), depth, CAMERA)
    assert ranged.depth_mm.tolist() == pytest.approx([1000, np.nan], nan_ok=True)
    assert np.isnan(ranged.diameter_mm).all() and not ranged.far.any()


def test_another_view_or_a_preview_is_refused():
    for image, message in (
        (np.ones((480, 848), np.uint16), "same view"),
        (np.ones((480, 640), np.uint8), "16-bit"),
    ):
        with pytest.raises(InputError, match=message):
            range_fruit(Detections([[5, 5]]), image, CAMERA)


def test_real_apples_and_balls_from_their_boxes(real_data):
    known = pd.read_csv(real_data / "apple-depth/measured.csv")
    sides = known[["width_px", "height_px"]].to_numpy()
    xy = known[["left_px", "top_px"]].to_numpy() + sides / 2
    boxes = Detections(xy, ellipse=np.c_[xy, sides, np.zeros(len(xy))])
    depth = read_depth(real_data / "apple-depth/frame-depth.png")
    ranged = range_fruit(boxes, depth, Intrinsics.centred((1920, 1080), 1040))
    error, balls = (ranged.diameter_mm - known["diameter_mm"]).abs(), known["id"].str.startswith("BALL")
    assert error[~balls & (known["occluded"] == "no")].mean() <= 3
    assert (error / known["diameter_mm"])[balls].max() <= 0.1
    assert not ranged.far.any()
