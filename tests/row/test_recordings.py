import contextlib

import numpy as np
import pytest
import tree_scene as trees
from bags import START_S, STORES, Bag
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from cropload import InputError, RowSettings, measure_row
from cropload.cli.app import app
from cropload.io.ros_topics import Topics
from cropload.io.video import Footage
from cropload.synth.film import Film
from cropload.synth.options import FilmOptions, RowOptions
from cropload.synth.vine_row import grow_row

RGB = np.tile(np.array([200, 120, 40], np.uint8), (12, 16, 1))
MM = np.tile(np.array([0, 1500], np.uint16), (12, 8))
SETTINGS = RowSettings(plant_spacing_m=trees.SPACING_M)


def small(store="bag", colour="rgb8", depth="16UC1"):
    bag = Bag(store)
    for number in range(4):
        bag.colour("/camera/color/image", number / 10, RGB, colour)
        bag.depth(
            "/camera/depth/image", number / 10 + 0.003, MM + np.uint16(100 * number) * (MM > 0), depth
        )
    bag.info("/camera/color/camera_info", (32, 24), 50)
    return bag


def walk(folder, store, colour="rgb8", depth=None, position=None):
    bag = Bag(store)
    bag.info("/camera/camera_info", (trees.WIDTH, trees.HEIGHT), trees.FOCAL_PX)
    for number, along_m in enumerate(trees.PLACES_M):
        picture, time_s = trees.picture(number), number / trees.FPS
        bag.colour("/camera/image", time_s, picture.pixels, colour)
        if depth:
            bag.depth("/camera/aligned_depth", time_s, picture.depth, depth)
        if position:
            getattr(bag, position)("/robot", time_s, along_m)
    if position == "fix":
        bag.fix("/robot", 2.1, 0, status=-1)
    return bag.write(folder)


@pytest.mark.parametrize(
    ("store", "colour", "depth"),
    [
        ("bag", "rgb8", "16UC1"),
        ("bag", "jpeg", "32FC1; compressedDepth"),
        ("sqlite3", "bgr8", "32FC1"),
        ("mcap", "bayer_rggb8", "16UC1; compressedDepth png"),
    ],
)
def test_each_encoding_gives_its_pixels_with_the_depth_of_that_moment(tmp_path, store, colour, depth):
    footage = Footage([small(store, colour, depth).write(tmp_path)])
    shots = list(footage)
    assert [shot.time_s for shot in shots] == pytest.approx([0, 0.1, 0.2, 0.3], abs=1e-5)
    assert shots[0].rgb() == pytest.approx(RGB, abs=3)
    mm = [np.nan_to_num(shot.depth()[0, :2]) * (1000 if "32FC1" in depth else 1) for shot in shots]
    assert np.array(mm) == pytest.approx(np.outer([1500, 1600, 1700, 1800], [0, 1]), abs=1)
    assert footage.recordings[0].camera.focal_px == (25, 25)
    assert (footage.started_at(), footage.problems) == (START_S, [])


@pytest.mark.parametrize(
    ("store", "colour", "depth", "position", "source"),
    [
        ("bag", "rgb8", "16UC1", None, "depth"),
        ("sqlite3", "jpeg", None, "odometry", "positions"),
        ("mcap", "jpeg", "16UC1; compressedDepth", "fix", "positions"),
    ],
)
def test_a_recording_brings_its_own_scale(tmp_path, store, colour, depth, position, source):
    result = measure_row(
        walk(tmp_path, store, colour, depth, position), None, SETTINGS, model=trees.detect
    )
    assert (result.scale_source, result.problems) == (source, ())
    assert result.capture == ("video with depth" if depth else "video")
    assert result.length_m == pytest.approx(np.ptp(trees.PLACES_M), rel=0.03)
    assert np.median(result.fruit.diameter_mm) == pytest.approx(1000 * trees.FRUIT_M, rel=0.06)


def test_a_rendered_row_is_measured_by_its_depth(tmp_path):
    options = FilmOptions(fps=5, width=400, height=224)
    film, bag = Film(grow_row(5, RowOptions(plants=2, bunches=8)), options), Bag("mcap")
    frames = list(film)
    bag.info("/info", (400, 224), film.focal_px)
    for frame in frames:
        bag.colour("/colour", frame.time_s, frame.photo.pixels)
        bag.image("/depth", frame.time_s, frame.photo.depth_m.astype(np.float32), "32FC1")

    def labels(frame):
        fruit = frames[int(frame.name)].photo.labels.fruit
        return trees.Detections(fruit.xy, ellipse=fruit.ellipse)[fruit.visible_share > 0.7]

    result = measure_row(bag.write(tmp_path), model=labels)
    assert np.median(result.fruit.diameter_mm) == pytest.approx(
        np.median(film.row.fruit.diameter_mm), rel=0.03
    )
    assert np.ptp(result.fruit.along_m) == pytest.approx(np.ptp(film.row.fruit.along_m), rel=0.05)


def test_a_depth_cameras_many_topics_need_no_options(tmp_path):
    bag = Bag("sqlite3")
    bag.colour("/camera/color/image_raw", 0, RGB)
    bag.colour("/camera/color/image_raw/compressed", 0, RGB, "jpeg")
    bag.image("/camera/infra1/image_rect_raw", 0, RGB[..., 0].copy(), "mono8", frame="infra")
    bag.depth("/camera/depth/image_rect_raw", 0, MM, frame="infra")
    bag.depth("/camera/aligned_depth_to_color/image_raw", 0, MM)
    for name, frame in (("color", "camera"), ("aligned_depth_to_color", "camera"), ("depth", "infra")):
        bag.info(f"/camera/{name}/camera_info", (16, 12), 25, frame=frame)
    bag.fix("/gps", 0, 0)
    bag.odometry("/odom", 0, 0)
    footage = Footage([bag.write(tmp_path)])
    names = ("color/image_raw", "aligned_depth_to_color/image_raw", "color/camera_info")
    assert footage.open(footage.parts[0]).topics == Topics(
        *(f"/camera/{name}" for name in names), "/odom"
    )


def test_depth_of_another_view_is_used_only_if_asked_for(tmp_path):
    bag = Bag("bag")
    bag.colour("/colour", 0, RGB)
    bag.depth("/depth", 0, MM, frame="infra")
    footage = Footage([path := bag.write(tmp_path)])
    assert next(iter(footage)).depth is None and "/depth is not in" in footage.recordings[0].notes[0]
    assert next(iter(Footage([path], topics=Topics(depth="depth")))).depth is not None


def test_two_cameras_need_an_option(tmp_path):
    bag = small()
    bag.colour("/rear/image", 0, RGB)
    arguments = ["row", str(bag.write(tmp_path)), "--out", str(tmp_path / "out")]
    error = CliRunner().invoke(app, arguments).exception
    assert "/camera/color/image or /rear/image" in str(error) and "--colour-topic" in str(error)
    with pytest.raises(InputError, match="/left is not one of its colour topics"):
        list(Footage([tmp_path / "walk.bag"], topics=Topics("/left")))
    assert len(list(Footage([tmp_path / "walk.bag"], topics=Topics("/rear/image")))) == 1


def test_a_damaged_image_is_named_and_the_rest_is_read(tmp_path):
    bag = small(colour="jpeg")
    bag.compressed("/camera/color/image", 0.15, "jpeg", b"\xff\xd8 not a picture")
    footage = Footage([bag.write(tmp_path)])
    assert [bool(shot.rgb().any()) for shot in footage] == [True, True, False, True, True]
    assert "damaged" in footage.problems[0]


@pytest.fixture(scope="module", params=STORES)
def stored(request, tmp_path_factory):
    path = small(request.param, "jpeg").write(tmp_path_factory.mktemp("bag"))
    return path if path.is_file() else next(path.glob("walk.*"))


@settings(max_examples=12)
@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=8), st.floats(0.5, 2))
def test_a_spoilt_recording_gives_frames_or_a_message(stored, changes, kept):
    content = bytearray(stored.read_bytes())
    for place, value in changes:
        content[int(place * len(content))] = value
    (path := stored.with_stem("spoilt")).write_bytes(content[: int(kept * len(content))])
    with contextlib.suppress(InputError):
        for shot in Footage([path]):
            assert shot.rgb().shape[2] == 3 and (not shot.depth or np.ndim(shot.depth()) in (0, 2))
