"""Depth, masks, trees and corrections in a count."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from balls import CAMERA, ball_photo, ball_scene, two_rows
from discs import find_discs, save_discs
from typer.testing import CliRunner

import cropload
from cropload import Detections, InputError, Scale
from cropload.cli.app import app
from cropload.io.photos import read_label_image, write_image
from cropload.jobs.corrections import APP_FILE, Correction, Corrections, Marks, Origin, photo_key
from cropload.jobs.sources import Depth


def apples(frame):
    return replace(find_discs(frame), bunch=None)


apples.crop, apples.model_id = "apple", "apples-1"


@pytest.fixture(scope="module")
def scene():
    # The far row comes first in the picture, so that leaving it out renumbers the rest.
    depth, numbers, _ = ball_scene([(x, -y, z, size) for x, y, z, size in two_rows()])
    return ball_photo(numbers), depth.round().astype(np.uint16)


def test_depth_gives_millimetres_and_leaves_out_the_far_row(tmp_path, scene):
    for name, image in {"a.png": scene[0], "a_z.png": scene[1], "lone.png": scene[0]}.items():
        write_image(tmp_path / "in" / name, image)
    depth, out = Depth("{stem}_z.png", "600,600,309.5,249.5"), tmp_path / "out"
    result = cropload.count_photos(
        tmp_path / "in", out, model=apples, depth=depth, masks=True, export=["coco"]
    )
    assert result.counts[["image", "count", "far_count"]].set_index("image").fillna(
        -1
    ).values.tolist() == [[4, 5], [-1, -1]]
    assert result.counts["note"][1] == "it has no depth image"
    assert set(result.plants["capture"]) == {"photos with depth"}
    fruit = result.fruit
    assert fruit["diameter_mm"].tolist() == pytest.approx([80] * 4, abs=1)
    assert fruit["weight_g"].mean() == pytest.approx(np.pi / 6 * 8**3 * 0.83, rel=0.03)
    mask = read_label_image(out / "masks/a.png")
    assert np.unique(mask).tolist() == [0, 1, 2, 3, 4]
    assert (
        mask[fruit["y_px"].astype(int), fruit["x_px"].astype(int)].tolist() == fruit["instance"].tolist()
    )
    assert len(cropload.read_dataset(out / "export/coco")[0].labels.fruit) == 9


def test_arrays_take_arrays_of_depth(scene):
    pixels, depth = scene
    metres, tenths = depth / 1000, depth * 10
    for given in (Depth([depth, metres], CAMERA), Depth(iter([tenths] * 2), CAMERA, unit_mm=0.1)):
        photos = list(cropload.measure_photos([pixels] * 2, model=apples, depth=given))
        assert [(photo.count, round(photo.traits.photo["fruit_diameter_mm"])) for photo in photos] == [
            (4, 80)
        ] * 2
    with pytest.raises(InputError, match="fewer depth images"):
        cropload.count_photos([pixels] * 2, model=apples, depth=Depth(depth, CAMERA))
    with pytest.raises(InputError, match="gives the scale"):
        cropload.count_photos(pixels, model=apples, depth=Depth(depth), scale=Scale(mm_per_px=1))


def test_what_depth_cannot_give_is_empty_and_says_why(scene):
    pixels, depth = scene
    counts = cropload.count_photos([pixels] * 2, model=apples, depth=Depth([depth, 0 * depth])).counts
    assert counts["count"].tolist() == [4, 9] and counts["fruit_diameter_mm"].isna().all()
    assert "--intrinsics" in counts["note"][0] and "holes" in counts["note"][1]


@pytest.mark.parametrize("hanging, counted", [(4, 4), (0, 3)])
def test_fallen_fruit_is_left_out_unless_it_was_laid_out(hanging, counted):
    lying = [(x, 460, 1600, 80) for x in (-300, 0, 300)]
    depth, numbers, _ = ball_scene(two_rows()[:hanging] + lying)
    down = (np.arange(480)[:, None] + 0.5 - CAMERA.centre_px[1]) / 600
    depth = np.where(numbers > 0, depth, np.where(down > 0.05, 500 / down, 0))
    [photo] = cropload.measure_photos(
        ball_photo(numbers), model=apples, depth=Depth(depth / 1000, CAMERA)
    )
    assert (photo.count, len(photo.far)) == (counted, hanging + 3 - counted)


def test_the_apple_model_sizes_real_apples_better_than_one_answer_for_all(real_data):
    folder = real_data / "apple-depth"
    known = pd.read_csv(folder / "measured.csv")
    known = known[(known["occluded"] == "no") & known["id"].str.isdigit()]
    fruit = cropload.count_photos(folder, model="apple", depth=Depth(folder, focal_px=1040)).fruit
    middles = known[["left_px", "top_px"]].to_numpy() + known[["width_px", "height_px"]].to_numpy() / 2
    nearest = np.hypot(*(fruit[["x_px", "y_px"]].to_numpy()[:, None] - middles).T).argmin(1)
    errors = fruit["diameter_mm"].to_numpy()[nearest] - known["diameter_mm"].to_numpy()
    assert np.abs(errors).mean() < (known["diameter_mm"] - 72).abs().mean()


def test_the_command_takes_depth(tmp_path, scene):
    write_image(tmp_path / "a.png", scene[0])
    write_image(tmp_path / "a-depth.png", scene[1])
    arguments = ["count", tmp_path, "--out", tmp_path / "out", "--depth", tmp_path, "--focal-px", "600"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert pd.read_csv(tmp_path / "out/counts.csv")["far_count"].notna().tolist() == [True]


def test_trees_have_their_words_and_no_bunches_up_to_the_forecast(tmp_path):
    photos = save_discs(tmp_path / "in", {f"1_{tree}_fuji.png": 3 * tree for tree in range(1, 6)})
    result = cropload.count_photos(
        photos, tmp_path / "count", model=apples, pattern="{row}_{tree}_{variety}"
    )
    plants = tmp_path / "count/plants.csv"
    plan = cropload.plan_samples(plants, 4, out=tmp_path / "plan")
    weights = {"fruit_weight_g": 50, "harvest_fruit_weight_g": 150}
    samples = plan.assign(weight_kg=plan["count"] * 0.1)
    forecast = cropload.forecast_yield(plants, samples, out=tmp_path / "yield", **weights)
    assert forecast.table["yield_kg"][0] == pytest.approx(45 * 0.3, rel=0.02)
    assert result.bunches.empty and not (tmp_path / "count/bunches.csv").exists()
    for path in [*tmp_path.glob("*/*.csv"), *tmp_path.glob("*/*.html")]:
        text = re.sub(r'"data:[^"]*"', "", path.read_text("utf-8")).lower()
        assert not re.search("bunch|berr|vine|turned", text), path
        assert path.suffix == ".csv" or "trees" in text


def correct(app_folder, name, checked):
    """Add one fruit by a click."""
    photo, store = app_folder / name, Corrections(app_folder)
    added = Marks([[280, 180]], ellipse=[[280, 180, 20, 20, 0]], bunch=[0], origin=[Origin.ADDED])
    marks = Marks.concatenate([Marks.of(apples(cropload.read_photo(photo))), added])
    key = photo_key(photo)
    store.save(key, Correction("apples-1", marks, checked=checked, revision=store.read(key).revision))


def test_corrections_reach_a_forecast_only_when_every_plant_is_checked(tmp_path):
    names = {f"{tree}.png": 2 * tree for tree in range(1, 5)}
    (save_discs(tmp_path, names) / APP_FILE).write_text("{}")
    samples = pd.DataFrame({"plant": [1, 2, 3], "weight_kg": [2.0, 4, 6]})

    def run(model):
        options = {"model": model, "masks": True, "export": ["coco"], "scale": Scale(mm_per_px=1)}
        plants = cropload.count_photos(tmp_path, tmp_path / "out", **options).plants
        return plants, cropload.forecast_yield(plants, samples, at_harvest=True, method="ratio")

    run(apples)
    for name in list(names)[:3]:
        correct(tmp_path, name, checked=name != "3.png")
    for model in (apples, find_discs):
        plants, forecast = run(model)
        assert plants["count"].tolist() == [3, 5, 7, 8] and plants["model_count"].tolist() == [
            2,
            4,
            6,
            8,
        ]
        assert plants["review"].fillna("").tolist() == ["checked", "checked", "corrected", ""]
        assert forecast.table["yield_kg"][0] == pytest.approx(20)
        assert "only 2 of 4 counts are checked" in forecast.notes[0]

    for name in list(names)[2:]:
        correct(tmp_path, name, checked=True)
    plants, checked = run(find_discs)
    assert checked.table["yield_kg"][0] == pytest.approx(12 + 9 * 12 / 15)
    with pytest.raises(InputError, match="checked photos"):
        cropload.forecast_yield(plants, calibration=forecast.calibration, at_harvest=True)


def test_a_detector_of_dots_has_an_empty_mask():
    dots = lambda frame: Detections([[2, 2]])  # noqa: E731
    [photo] = cropload.measure_photos(np.zeros((5, 7, 3), np.uint8), model=dots, masks=True)
    assert photo.mask.shape == (5, 7) and not photo.mask.any()
