import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import cropload
from cropload.cli.app import app
from cropload.core.errors import InputError
from cropload.io.video import Footage

SMALL = cropload.VineOptions(width=128, height=96, berry_px=12)


def run(*arguments):
    return CliRunner().invoke(app, ["synth", *map(str, arguments)], catch_exceptions=False)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_rendered_set_reads_back_as_the_labels_that_were_drawn(tmp_path):
    run(
        "vines",
        "--out",
        tmp_path,
        "--count",
        3,
        "--seed",
        2,
        "--width",
        128,
        "--height",
        96,
        "--berry-px",
        12,
        "--yolo",
    )
    truth, fruit = pd.read_csv(tmp_path / "truth.csv"), pd.read_csv(tmp_path / "fruit.csv")
    for line, read in zip(truth.itertuples(), cropload.read_dataset(tmp_path), strict=True):
        photo, stem = cropload.render_vines(line.seed, SMALL), read.path.stem
        for name in ("xy", "box", "ellipse", "visible_share", "bunch"):
            np.testing.assert_array_equal(
                getattr(read.labels.fruit, name), getattr(photo.labels.fruit, name)
            )
        with (
            Image.open(tmp_path / f"instances/{stem}.png") as numbers,
            Image.open(tmp_path / f"depth/{stem}.png") as depth,
        ):
            np.testing.assert_array_equal(numbers, photo.instances)
            np.testing.assert_allclose(depth, np.nan_to_num(1000 * photo.depth_m), atol=0.501)
        np.testing.assert_allclose(
            fruit[fruit.image == line.image].diameter_mm, photo.diameter_mm, atol=1e-3
        )
        assert len((tmp_path / f"labels/{stem}.txt").read_text().splitlines()) == line.count > 0


def test_files_depend_on_the_seed_and_not_on_the_workers(tmp_path):
    for name, seed, workers in (("one", 0, 1), ("many", 0, 3), ("other", 1, 1)):
        cropload.synth_vines(tmp_path / name, 4, seed, SMALL, workers=workers)
    assert contents(tmp_path / "one") == contents(tmp_path / "many")
    first, other = (set(contents(tmp_path / name / "images").values()) for name in ("one", "other"))
    assert len(first | other) == 8


def test_backgrounds_are_used_and_a_damaged_one_keeps_the_last_run(tmp_path):
    Image.new("RGB", (40, 40), (0, 0, 255)).save(tmp_path / "blue.png")
    options = cropload.VineOptions(128, 96, 8, "trellis", faults=False)
    cropload.synth_vines(tmp_path / "out", 1, 0, options, backgrounds=tmp_path / "blue.png")
    before = contents(tmp_path / "out")
    pixels = cropload.read_photo(tmp_path / "out/images/vines-0-000000.jpg").pixels
    assert np.mean((pixels[..., 2] > 200) & (pixels[..., 1] < 60)) > 0.05

    (tmp_path / "blue.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"blue\.png"):
        cropload.synth_vines(tmp_path / "out", 1, 0, options, backgrounds=tmp_path / "blue.png")
    assert contents(tmp_path / "out") == before


def test_a_block_is_filmed_up_one_side_and_down_the_other(tmp_path):
    size = ("--width", 160, "--height", 90, "--fps", 2)
    run(
        "row",
        "--out",
        tmp_path,
        "--count",
        2,
        "--plants",
        2,
        "--sides",
        "both",
        "--baseline-m",
        0.1,
        "--gps-error-m",
        0,
        *size,
    )
    truth, fruit = pd.read_csv(tmp_path / "truth.csv"), pd.read_csv(tmp_path / "fruit.csv")
    np.testing.assert_allclose(
        fruit.groupby(["row", "plant"]).weight_g.sum() / 1000, truth.weight_kg, atol=1e-3
    )
    assert len(cropload.read_dataset(tmp_path)) >= 8

    for side, heading, north_m in (("a", 1, 1.45), ("b", -1, 3.55)):
        folder = tmp_path / f"passes/row-2-{side}"
        poses, seen, gps = (
            pd.read_csv(folder / f"{name}.csv") for name in ("poses", "sightings", "gps")
        )
        assert [sum(1 for _ in Footage([folder / clip])) for clip in ("clip.mp4", "right.mp4")] == [
            len(poses)
        ] * 2
        assert (heading * np.diff(poses.along_m) > 0).all()
        np.testing.assert_allclose(poses.y_m, north_m, atol=0.03)
        np.testing.assert_allclose((gps.latitude - 45) * 111132, north_m, atol=0.03)
        assert (seen.fruit.isna() == (seen.far_row == 1)).all()

        near = (
            seen.dropna()
            .merge(fruit[fruit.row == 2], on="fruit")
            .merge(poses, on="frame", suffixes=("", "_camera"))
        )
        focal_px = json.loads((folder / "camera.json").read_text())["focal_px"]
        expected = 80 + focal_px * (near.along_m - near.along_m_camera) / (
            2.5 + near.across_m - near.y_m
        )
        np.testing.assert_allclose(near.centre_x_px, expected, atol=5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("vines", "--count", 0), "count must be"),
        (("vines", "--seed", -1), "seed must be"),
        (("vines", "--backgrounds", "no-such-folder"), "does not exist"),
        (("row", "--stop", "soon"), "two numbers"),
        (("row", "--plants", 1, "--width", 161), "must be even"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
