from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import cKDTree

from cropload.core.errors import InputError
from cropload.synth.bunches import Variety, grow_bunches
from cropload.synth.vines import VineOptions, render_vines

SMALL = VineOptions(width=160, height=120, berry_px=12)


def test_the_same_seed_gives_the_same_bytes_on_any_thread():
    def draw(seed):
        photo = render_vines(seed, SMALL)
        return photo.pixels.tobytes() + photo.instances.tobytes() + photo.labels.fruit.ellipse.tobytes()

    with ThreadPoolExecutor(3) as pool:
        threaded = list(pool.map(draw, range(6)))
    assert threaded == [draw(seed) for seed in range(6)]
    assert len(set(threaded)) == 6


@pytest.mark.parametrize("change", [{"colour": "black"}, {"light": "lamp"}, {"faults": False}])
def test_looks_change_without_moving_anything(change):
    options = replace(SMALL, colour="green", light="shade")
    first, second = render_vines(3, options), render_vines(3, replace(options, **change))
    np.testing.assert_array_equal(first.instances, second.instances)
    np.testing.assert_array_equal(first.depth_m, second.depth_m)
    assert (first.pixels != second.pixels).mean() > 0.05


def test_black_fruit_is_darker_than_green():
    green, black = (
        render_vines(3, replace(SMALL, colour=colour, faults=False)) for colour in ("green", "black")
    )
    fruit = green.instances > 0
    assert black.pixels[fruit, 1].mean() < 0.75 * green.pixels[fruit, 1].mean()


@given(st.integers(0, 2**40), st.sampled_from([5, 12, 40, 300]))
def test_labels_agree_with_the_instance_image(seed, berry_px):
    photo = render_vines(seed, replace(SMALL, berry_px=berry_px))
    fruit, numbers = photo.labels.fruit, np.arange(1, len(photo.labels.fruit) + 1)
    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(photo.instances)]
    np.testing.assert_array_equal(fruit.box, np.reshape(boxes, (-1, 4)))
    area = np.bincount(photo.instances.ravel())[1:]
    for axis, place in enumerate(np.indices(photo.instances.shape)[::-1] + 0.5):
        np.testing.assert_allclose(
            fruit.xy[:, axis], ndimage.sum(place, photo.instances, numbers) / area, 1e-5
        )

    whole = np.pi / 4 * fruit.ellipse[:, 2] * fruit.ellipse[:, 3]
    assert (np.abs(area / fruit.visible_share - whole) < 2 + fruit.ellipse[:, 2]).all()
    bunch_box = photo.labels.bunch_boxes[fruit.bunch]
    assert (bunch_box[:, :2] <= fruit.box[:, :2]).all() and (bunch_box[:, 2:] >= fruit.box[:, 2:]).all()
    assert np.isfinite(photo.depth_m[photo.instances > 0]).all()


@pytest.mark.parametrize("seed", range(3))
def test_sizes_in_pixels_and_millimetres_agree(seed):
    photo = render_vines(
        seed, replace(SMALL, berry_px=20, berry_mm=14, setting="trellis", distance_m=1.5)
    )
    depth_m = photo.camera.to_view(photo.centre_m)[:, 2]
    width_mm = 1000 * photo.labels.fruit.ellipse[:, 3] * depth_m / photo.camera.focal_px
    np.testing.assert_allclose(width_mm, photo.size_mm[:, 1], rtol=0.005)
    assert photo.mm_per_px == pytest.approx(14 / 20)
    assert np.median(photo.diameter_mm) == pytest.approx(14, rel=0.12)


def test_a_scene_without_fruit_shows_the_given_background():
    red = np.full((30, 50, 3), (255, 0, 0), np.uint8)
    photo = render_vines(0, replace(SMALL, fruit_share=0, setting="trellis", faults=False), red)
    assert len(photo.labels.fruit) == len(photo.labels.bunch_boxes) == 0
    red_level, green_level, _ = np.median(photo.pixels[np.isnan(photo.depth_m)], axis=0)
    assert red_level > 200 and green_level == 0


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_berries_touch_when_tight_and_never_sink_far_into_each_other(seed):
    def gaps(packing):
        bunch = grow_bunches(np.random.default_rng(seed), np.zeros((1, 3)), Variety(packing=packing))
        distance, nearest = cKDTree(bunch.centre).query(bunch.centre, 4)
        return distance[:, 1:] / (bunch.radius[:, None] + bunch.radius[nearest[:, 1:]])

    tight, loose = gaps(0.6), gaps(0.12)
    assert np.median(tight) < 1 < 1.2 < np.median(loose)
    assert min(tight.min(), loose.min()) > 0.7


@pytest.mark.parametrize(
    "bad",
    [
        {"width": 0},
        {"berry_px": float("nan")},
        {"colour": "blue"},
        {"width": 6000, "height": 6000, "berry_px": 3},
    ],
)
def test_bad_options_are_refused(bad):
    with pytest.raises(InputError):
        VineOptions(**bad)
