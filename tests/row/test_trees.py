import cv2
import numpy as np
import pandas as pd
import pytest
import tree_scene as trees

from cropload import InputError, RowCounter, RowSettings, measure_row
from cropload.geometry.ground import find_ground


def assert_each_fruit_once(result):
    assert result.plants.count == pytest.approx(trees.seen_on_trees(result), rel=0.2)
    assert len(result.fruit) == pytest.approx(trees.seen_on_trees(result).sum(), rel=0.12)
    assert set(result.plants.status) == {"ok"}


@pytest.mark.parametrize("depth", [lambda mm: mm, lambda mm: mm[1::2, 1::2].astype(np.float32) / 1000])
def test_depth_gives_the_scale_and_sizes_without_the_far_row_or_fallen_fruit(depth):
    result = trees.count(depth)
    assert_each_fruit_once(result)
    assert result.scale_source == "depth"
    assert np.quantile(result.fruit.diameter_mm, [0.1, 0.9]) == pytest.approx([90, 90], abs=3)
    assert np.median(result.fruit.along_m[result.fruit.plant == 1]) == pytest.approx(1.5, abs=0.3)


def test_a_stated_depth_cuts_the_row_there():
    assert 0.4 < len(trees.count(max_depth_m=trees.AWAY_M).fruit) / len(trees.count().fruit) < 0.8


def test_trees_need_no_posts_and_the_cameras_height_tells_fallen_fruit():
    result = trees.count(None, plants=trees.TREES, camera_height_m=trees.HEIGHT_M)
    assert_each_fruit_once(result)
    assert len(trees.count(None, plants=trees.TREES).fruit) > len(result.fruit) + 20


def test_a_wall_of_leaves_is_no_ground():
    plane = find_ground(trees.picture(3).depth, trees.CAMERA)
    assert plane * 1000 * trees.HEIGHT_M == pytest.approx([0, 1, 0], abs=0.03)
    for roughness in (5, 100, 400):
        wall = np.random.default_rng(0).normal(1500, roughness, (30, 40)).astype(np.uint16)
        assert find_ground(wall, trees.CAMERA) is None


def test_depth_images_beside_a_folder_of_frames(tmp_path):
    for name in ("color", "depth"):
        (tmp_path / name).mkdir()
    for number in range(len(trees.PLACES_M)):
        picture = trees.picture(number)
        cv2.imwrite(tmp_path / f"color/{number}.jpg", picture.pixels[..., ::-1])
        cv2.imwrite(tmp_path / f"depth/{number}.png", picture.depth[: 100 if number == 1 else None])
    given = {"model": trees.detect, "depth": tmp_path / "depth"}
    settings, out = RowSettings(plant_spacing_m=3), tmp_path / "out"
    result = measure_row(tmp_path / "color", out, settings, intrinsics=trees.FOCAL_PX, **given)
    assert_each_fruit_once(result)
    assert len(result.problems) == 1 and "1.png" in result.problems[0]
    plants = pd.read_csv(out / "plants.csv")
    assert set(plants.crop) == {"apple"} and "bunches" not in plants
    with pytest.raises(InputError, match="intrinsics"):
        measure_row(tmp_path / "color", **given)


def test_depth_that_cannot_be_used_is_refused():
    picture = trees.picture(0)
    with pytest.raises(InputError, match="intrinsics"):
        RowCounter(trees.detect).push(picture.pixels, 0, depth=picture.depth)
    for depth in picture.depth.T, picture.depth.astype(np.uint8):
        with pytest.raises(InputError, match="depth frame"):
            RowCounter(trees.detect, camera=trees.CAMERA).push(picture.pixels, 0, depth=depth)
