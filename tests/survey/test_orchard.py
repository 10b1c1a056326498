"""Whole surveys of the drawn trees: their words, their faults, and a cluster."""

import os
import resource
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import cv2
import pandas as pd
import pytest
import tree_scene as trees
from cluster import dask_cluster

from cropload import InputError, init_survey, survey_block, synth_row
from cropload.io.video import video_writer
from cropload.jobs.survey.settings import read_settings
from cropload.jobs.survey.views import plant_views
from cropload.synth.options import FilmOptions, RowOptions

SETTINGS = f"""
[layout]
rows = 3
plants_per_row = {trees.TREES}
plant_spacing_m = {trees.SPACING_M}
row_spacing_m = 5
[camera]
focal_px = {trees.FOCAL_PX}
[[pass]]
row = 1
from = "start"
clips = "color"
depth = "depth"
[[pass]]
row = 2
from = "start"
clips = ["first.mp4", "second.mp4"]
"""
WEIGHTS = """[weights]
samples = "samples.csv"
at_harvest = true
fruit_weight_g = 200
[thinning]
target_kg_per_plant = 5
"""


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orchard")
    pictures = [trees.picture(number) for number in range(len(trees.PLACES_M))]
    for name in ("color", "depth"):
        (folder / name).mkdir()
    for number, picture in enumerate(pictures):
        cv2.imwrite(folder / f"color/{number}.jpg", picture.pixels[..., ::-1])
        cv2.imwrite(folder / f"depth/{number}.png", picture.depth)
    for name, part in (("first", pictures[:22]), ("second", pictures[22:])):
        with video_writer(folder / f"{name}.mp4", trees.FPS) as write:
            for picture in part:
                write(picture.pixels)
    (folder / "survey.toml").write_text(SETTINGS)
    return folder, survey_block(folder, model=trees.detect)


def tables(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*.csv")}


def test_trees_are_thinned_by_the_fruit(surveyed, tmp_path):
    folder = shutil.copytree(surveyed[0], tmp_path / "block")
    counted = surveyed[1].plants.dropna(subset="count")
    samples = counted[["row", "plant"]].assign(weight_kg=counted["count"] / 4 + counted.index % 2 / 4)
    samples.rename(columns={"plant": "tree"}).to_csv(folder / "samples.csv", index=False)
    (folder / "survey.toml").write_text(SETTINGS + WEIGHTS)
    survey = survey_block(folder, model=trees.detect)
    whole = pd.read_csv(survey.out / "thinning.csv").iloc[0]
    assert (
        whole["remove_fruit"] == pytest.approx(5 * whole["remove_kg"], abs=2) and whole["remove_kg"] > 0
    )
    words = (survey.out / "report.html").read_text().partition("</style>")[2]
    assert " apples</b>" in words and "12 trees" in words
    assert not any(word in words for word in (" bunch", " berr", " vine"))


@pytest.mark.parametrize("row", ["1", "2"])
def test_a_trees_views_add_up_to_its_count(surveyed, row):
    views = plant_views(surveyed[0], row, "3")
    count = surveyed[1].plants.set_index(["row", "plant"])["count"][row, "3"]
    assert sum(len(view.xy) for view in views) == count
    for view in views:
        assert cv2.absdiff(view.pixels, trees.picture(view.frame).pixels).mean() < 8


def test_a_survey_stopped_inside_a_pass_goes_on_to_the_same_result(surveyed, tmp_path):
    def stop(done, total):
        if 1.2 < done < total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        survey_block(surveyed[0], tmp_path, model=trees.detect, progress=stop)
    survey = survey_block(surveyed[0], tmp_path, model=trees.detect)
    assert [each.reused for each in survey.passes] == [True, False]
    assert tables(tmp_path) == tables(surveyed[1].out)


def test_a_full_disk_stops_the_survey_and_keeps_the_last_results(surveyed, tmp_path):
    out = shutil.copytree(surveyed[1].out, tmp_path / "out")
    next(out.glob("passes/*/pass.json")).unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match="Make room"):
            survey_block(surveyed[0], out, model=trees.detect)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tables(out) == tables(surveyed[1].out)


@dataclass
class Fatal:
    """Kills the first process that reaches the middle of a row."""

    mark: Path
    crop, model_id = trees.detect.crop, trees.detect.model_id
    __name__ = "detect"

    def __call__(self, frame):
        if int(frame.name) > 20 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return trees.detect(frame)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(surveyed, tmp_path, request):
    cloudpickle = pytest.importorskip("cloudpickle")
    cloudpickle.register_pickle_by_value(request.module)
    shot = 1, 0, RowOptions(plants=1, bunches=3), [FilmOptions(fps=2, width=96, height=64)]
    with dask_cluster(tmp_path) as cluster:
        model = Fatal(tmp_path / "killed")
        survey_block(surveyed[0], tmp_path / "out", model=model, scheduler=cluster.address)
        assert [process.poll() for process in cluster.processes].count(-signal.SIGKILL) == 1
        synth_row(tmp_path / "there", *shot, scheduler=cluster.address)
    assert tables(tmp_path / "out") == tables(surveyed[1].out)
    assert tables(tmp_path / "there") == tables(synth_row(tmp_path / "here", *shot).out)


@pytest.mark.parametrize(("model", "row_m"), [("grape", 2.5), ("apple", 3.5), ("pomegranate", 5)])
def test_a_new_block_suits_its_crop(tmp_path, model, row_m):
    text = init_survey(tmp_path, model).read_text() + (tmp_path / "samples.csv").read_text()
    settings = read_settings(tmp_path)
    assert (settings.model, settings.layout.row_spacing_m) == (model, row_m)
    assert ("bunch" in text) == (model == "grape")
