import json

import numpy as np
import pandas as pd
import pytest
from row_scene import METRES, MM_PER_PX, grow
from typer.testing import CliRunner

from cropload import InputError, RowSettings, measure_row, read_photo, read_positions
from cropload.cli.app import app
from cropload.io.video import video_writer

START_S = 1_700_000_000
SCENE = grow(6)
PLACES = SCENE.walk()


def film(path, places):
    with video_writer(path, 5, started_at=START_S) as write:
        for x in places:
            write(SCENE.frame(x))
    return path


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return film(tmp_path_factory.mktemp("row") / "row.mp4", PLACES)


def test_the_files_of_a_row(clip, tmp_path):
    measure_row(clip, tmp_path, RowSettings(**METRES), model=SCENE.detector(PLACES), row="7", side="=a")
    fruit, track, posts, plants = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("fruit", "track", "posts", "plants")
    )
    assert list(fruit)[:5] == ["along_m", "height_m", "frame", "x_px", "y_px"]
    assert list(track)[:4] == ["frame", "time_s", "along_m", "status"] and len(track) == len(PLACES)
    assert list(plants)[:8] == [
        "block",
        "row",
        "plant",
        "side",
        "count",
        "seen_share",
        "status",
        "model_id",
    ]
    assert posts.along_m.tolist() == pytest.approx([0, 3, 6], abs=0.01)
    assert plants["count"].tolist() == pytest.approx(SCENE.counts, abs=1)
    assert (plants.side[0], plants.capture[0]) == ("'=a", "video")
    assert json.loads((tmp_path / "summary.json").read_text())["count"] == len(fruit)
    red, green, blue = read_photo(tmp_path / "row.jpg").pixels.astype(int).T
    assert ((red < 60) & (green > 150) & (blue > 200)).sum() > 3 * 180  # the posts' lines


def test_without_a_scale_the_tables_are_in_pixels(clip, tmp_path):
    measure_row(clip, tmp_path, model=SCENE.detector(PLACES))
    assert list(pd.read_csv(tmp_path / "fruit.csv"))[:2] == ["along_px", "height_px"]
    assert pd.read_csv(tmp_path / "plants.csv").empty


def test_a_second_clip_may_begin_a_few_steps_back(tmp_path):
    parts = PLACES[:25], PLACES[14:]
    clips = [film(tmp_path / f"{number}.mp4", part) for number, part in enumerate(parts)]
    result = measure_row(clips, None, RowSettings(**METRES), model=SCENE.detector(np.concatenate(parts)))
    assert result.plants.count == pytest.approx(SCENE.counts, abs=1)


@pytest.mark.parametrize(("offset_s", "source"), [(3600, "positions"), (0, "")])
def test_a_dated_log_meets_the_clip_by_its_clock_offset(clip, tmp_path, offset_s, source):
    lines = [f"{START_S + 3600 + n / 5},{x * MM_PER_PX / 1000},0" for n, x in enumerate(PLACES)]
    (tmp_path / "log.csv").write_text("\n".join(["time,x_m,y_m", *lines]))
    log = read_positions(tmp_path / "log.csv", offset_s)
    result = measure_row(clip, model=SCENE.detector(PLACES), positions=log)
    assert result.scale_source == source
    assert ("clock offset" in " ".join(result.problems)) == (not source)


def test_the_command_names_a_missing_clip_and_keeps_the_rest(clip, tmp_path):
    arguments = ["row", str(clip), "gone.mp4", "--out", str(tmp_path), "--post-spacing-m", "3"]
    run = CliRunner().invoke(app, arguments)
    assert run.exit_code == 1 and "gone.mp4 does not exist" in run.output
    assert pd.read_csv(tmp_path / "posts.csv").along_m.tolist() == pytest.approx([0, 3, 6], abs=0.01)


def test_nothing_is_written_if_nothing_can_be_read(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        measure_row(tmp_path / "gone.mp4", tmp_path / "out", model=SCENE.detector(PLACES))
    assert not (tmp_path / "out").exists()
