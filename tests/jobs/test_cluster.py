import os
import sys

import pytest
from cluster import dask_cluster
from discs import find_discs, save_discs
from typer.testing import CliRunner

import cropload
from cropload import InputError
from cropload.cli.app import app
from cropload.jobs.detectors import named_detector
from cropload.jobs.parallel import map_in_order


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


def results(out):
    return {
        path.relative_to(out): path.read_bytes()
        for path in out.glob("**/[!.]*.*")
        if ".kept" not in path.parts
    }


def test_a_count_equals_the_local_one_though_a_worker_is_killed(cluster, tmp_path):
    photos = save_discs(tmp_path / "in", {f"{number}.png": number for number in range(20)})
    (photos / "broken.jpg").write_text("no photo")

    def deadly(frame):
        if frame.name == "7.png" and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return find_discs(frame)

    options = {"model": deadly, "masks": True, "export": ["coco"]}
    cropload.count_photos(photos, tmp_path / "spread", scheduler=cluster.address, **options)
    assert (tmp_path / "died").exists()
    cropload.count_photos(photos, tmp_path / "local", **options)
    assert results(tmp_path / "spread") == results(tmp_path / "local")


def test_the_commands_give_the_same_files_on_a_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    scene = ["--count", "2", "--width", "256", "--height", "192", "--berry-px", "20"]
    for name, command in {
        "synth": ["synth", "vines", *scene],
        "count": ["count", "synth-local"],
    }.items():
        for place, more in {"local": [], "spread": ["--scheduler", cluster.address]}.items():
            assert CliRunner().invoke(app, [*command, "--out", f"{name}-{place}", *more]).exit_code == 0
        assert results(tmp_path / f"{name}-spread") == results(tmp_path / f"{name}-local")
    assert (tmp_path / "count-spread/fruit.csv").read_text().count("\n") > 10


def test_a_worker_loads_a_model_once(cluster):
    def loads(job):
        detector = named_detector("grape", load=False)
        work = lambda item: (job, os.getpid(), id(detector.detect.loaded))[1:]  # noqa: E731
        return set(map_in_order(work, range(6), scheduler=cluster.address))

    seen = loads(1) | loads(2)
    assert len(seen) == len({worker for worker, _ in seen})


def test_items_are_taken_only_a_little_ahead(cluster):
    items = iter(range(1000))
    spread = map_in_order(lambda item: (item, "as it was"), items, scheduler=cluster.address)
    assert next(spread) == (0, "as it was")
    spread.close()
    assert next(items) <= 6


def test_a_disk_that_is_not_shared_is_named(cluster, tmp_path):
    with pytest.raises(InputError, match=r"cannot see .*gone"):
        list(map_in_order(abs, [1], scheduler=cluster.address, shared=[tmp_path / "gone"]))


def test_a_lost_scheduler_is_named(cluster):
    def items():
        yield from range(9)
        cluster.processes[0].kill()
        yield from range(99)

    with pytest.raises(InputError, match="was lost"):
        list(map_in_order(abs, items(), scheduler=cluster.address))


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\.\[cluster\]"):
        list(map_in_order(abs, [1], scheduler="unused"))
