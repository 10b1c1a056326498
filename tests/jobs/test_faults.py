"""Kills, full disks and changed inputs: a run resumes to the same result, or stops and harms nothing."""

import errno
import os
import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from discs import find_discs, save_discs

import cropload
from cropload import InputError, Scale
from cropload.io.kept import KEPT
from cropload.io.photos import find_photos
from cropload.jobs.count_kept import Keeper
from cropload.jobs.detectors import named_detector
from cropload.jobs.measure import Measurer

PHOTOS = {f"{number}.png": number for number in range(1, 7)}
PLANTS = pd.DataFrame({"plant": range(1, 9), "count": range(100, 900, 100)})
SAMPLES = PLANTS.assign(weight_kg=PLANTS["count"] / 100)[:5]


class Counting:
    model_id = "discs-1"

    def __init__(self):
        self.seen = []

    def __call__(self, frame):
        self.seen.append(frame.name)
        return find_discs(frame)


def results(out):
    files = (path for path in out.rglob("*") if path.is_file() and KEPT not in path.parts)
    return {path.relative_to(out): path.read_bytes() for path in files}


def test_a_rerun_does_only_what_changed(tmp_path):
    photos, out = save_discs(tmp_path / "in", PHOTOS), tmp_path / "out"

    def redone(**options):
        model = Counting()
        cropload.count_photos(photos, out, model=model, **options)
        cropload.count_photos(photos, tmp_path / "fresh", model=Counting(), **options | {"reuse": False})
        assert results(out) == results(tmp_path / "fresh")
        return model.seen

    assert len(redone()) == 6
    save_discs(photos, {"0.png": 9, "3.png": 1})
    (photos / "5.png").unlink()
    assert redone() == ["0.png", "3.png"]
    assert len(list((out / KEPT).glob("*.piece"))) == 6
    (out / "overlays/1.jpg").write_bytes(b"drawn on")
    assert redone(scale=Scale(mm_per_px=2), export=["yolo"]) == []
    min((out / KEPT).glob("*.piece")).write_bytes(b"\0" * 99)
    assert len(redone()) == 1
    assert len(redone(reuse=False)) == 6


@pytest.mark.parametrize("name", ["plants.csv", "counts.csv", "masks/1.png"])
def test_a_rerun_keeps_an_edited_result_and_restores_a_deleted_one(tmp_path, name):
    photos, out = save_discs(tmp_path / "in", PHOTOS), tmp_path / "out"
    count = partial(cropload.count_photos, photos, out, model=Counting(), masks=True)
    count()
    first = results(out)
    (out / name).write_bytes(b"mine")
    with pytest.raises(InputError, match="has been edited"):
        count()
    assert (out / name).read_bytes() == b"mine"
    for gone in (name, "overlays/2.jpg"):
        (out / gone).unlink()
    count()
    assert results(out) == first


def test_another_model_or_a_nameless_plug_in_is_run_again(tmp_path):
    photos, model = save_discs(tmp_path / "in", {"a.png": 3}), Counting()
    for model.model_id in ("one", "two", None, None):
        cropload.count_photos(photos, tmp_path / "out", model=model)
    assert len(model.seen) == 4


def test_one_photo_can_be_measured_ahead_of_a_count(tmp_path):
    photos, out, model = save_discs(tmp_path / "in", {"a.png": 3}), tmp_path / "out", Counting()
    assert Keeper(out, Measurer(named_detector(model)))(find_photos([photos])[0]).count == 3
    assert cropload.count_photos(photos, out, model=model).total == 3
    assert model.seen == ["a.png"]


def count_job(folder, out):
    cropload.count_photos(folder / "in", out, model=Counting(), export=["coco"], masks=True)


def synth_job(folder, out):
    cropload.synth_vines(out, 3, options=cropload.VineOptions(width=96, height=64), workers=1)


def forecast_job(folder, out):
    cropload.forecast_yield(PLANTS, calibration=folder / "calibration.json", out=out, at_harvest=True)


def die_at(step):
    """End this process without any clearing up, just before its `step`th change to the disk."""
    changes = iter(range(step, -1, -1))

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.link", "os.remove", "os.mkdir")) and not next(changes):
            os._exit(9)

    sys.addaudithook(hook)


def survive_kills(job, folder):
    """Kill `job` at random points again and again, in forks of this process, until it finishes."""
    job(folder, folder / "whole")
    chance = random.Random(0)
    for trial in range(3):
        out, kills = folder / f"killed-{trial}", 0
        while not (child := os.fork()) or os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9:
            if not child:
                die_at(chance.randrange(3, 20 + 25 * kills))
                job(folder, out)
                os._exit(0)
            kills, _ = kills + 1, chance.random()
        assert results(out) == results(folder / "whole")
        print(kills)


@pytest.fixture
def inputs(tmp_path):
    save_discs(tmp_path / "in", PHOTOS)
    calibration = cropload.forecast_yield(PLANTS, SAMPLES, at_harvest=True).calibration
    (tmp_path / "calibration.json").write_text(calibration.model_dump_json())
    return tmp_path


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("job", ["count_job", "synth_job", "forecast_job"])
def test_kills_at_random_points_end_in_the_same_result(inputs, job):
    code = f"from test_faults import *; survive_kills({job}, Path({str(inputs)!r}))"
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": f"{here}:{here.parent}", "OMP_NUM_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert sum(map(int, run.stdout.split())) > 0


@pytest.mark.parametrize("job", ["count", "synth"])
def test_a_stopped_run_does_not_start_over(tmp_path, job, monkeypatch):
    from cropload.jobs import synth_vines

    model, render = Counting(), synth_vines.render_vines
    monkeypatch.setattr(
        synth_vines, "render_vines", lambda *given: model.seen.append(0) or render(*given)
    )

    def run(progress):
        if job == "count":
            return cropload.count_photos(
                tmp_path / "in", tmp_path / "out", model=model, progress=progress
            )
        options = cropload.VineOptions(width=64, height=64)
        return cropload.synth_vines(tmp_path / "out", 6, options=options, workers=1, progress=progress)

    save_discs(tmp_path / "in", PHOTOS)
    with pytest.raises(ZeroDivisionError):
        run(lambda done, total: 1 / (4 - done))
    run(None)
    assert len(model.seen) == 6


@pytest.mark.parametrize("job", [count_job, synth_job, forecast_job])
def test_a_full_disk_leaves_the_last_results(inputs, job):
    resource, out = pytest.importorskip("resource"), inputs / "out"
    job(inputs, out)
    before, limits = results(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        with pytest.raises(InputError, match=f"Cannot write to .*{os.strerror(errno.EFBIG)}"):
            job(inputs, out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert results(out) == before


@pytest.mark.parametrize("job", [count_job, synth_job, forecast_job])
def test_a_folder_that_cannot_be_made_is_named(inputs, job):
    with pytest.raises(InputError, match=r"Cannot write to .*out"):
        job(inputs, inputs / "calibration.json/out")
