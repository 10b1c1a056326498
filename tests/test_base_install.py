"""Every command, along the guides' main paths, with no extras and no network."""

import os
import subprocess
import sys

import pytest
import typer

from cropload.cli.app import app

EXTRAS = "torch timm onnx huggingface_hub onnxruntime fastapi uvicorn tomlkit dask distributed rosbags"
# Loaded by the tour's process and by every one that it starts. It sees Python's sockets only.
GUARD = f"""
import os, socket, sys
from importlib.machinery import PathFinder

class WithoutExtras(PathFinder):
    @classmethod
    def find_spec(cls, name, *where):
        return None if name in {EXTRAS.split()} else super().find_spec(name, *where)

def refuse(event, arguments):
    local = event in ("socket.connect", "socket.bind") and arguments[0].family == socket.AF_UNIX
    harmless = local or event in ("socket.__new__", "socket.gethostname")
    if event.startswith("socket.") and not harmless:
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise PermissionError(event)

sys.addaudithook(refuse)
sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutExtras
"""
RUN = """
import contextlib, io, sys
from cropload.cli.app import main
from cropload.jobs import demo, thin_study

demo._ROWS, thin_study._LEAST = 2, 5
for line in sys.argv[1:]:
    sys.argv, said = ["cropload", *line.split()], io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            main()
    except SystemExit as end:
        print(end.code or 0, repr(said.getvalue()), flush=True)
"""
# Each command line, and a file that it writes.
TOUR = {
    "models": ".",
    "marker --out marker.pdf": "marker.pdf",
    "synth vines --count 2 --width 320 --height 256 --berry-px 22 --out vines": "vines/truth.csv",
    "count vines/images --mm-per-px 0.6 --export coco --out counted": "counted/report.html",
    "count vines/images --model apple --out apples": "apples/counts.csv",
    "evaluate vines --model grape-edge --out scores": "scores/pixel_errors",
    "train vines --kind radial --out my-radial": "my-radial/card.json",
    "synth row --plants 2 --fps 3 --width 480 --height 270 --out block": "block/truth.csv",
    "synth dates --count 10 --reviews 1 --models 1 --mm-per-px 3 --out dates": "dates/truth.csv",
    "thin dates/images --whorl top --period early --mm-per-px 3 --out cuts": "cuts/cuts.csv",
    "thin-refit dates/images --measured dates/truth.csv --out my-dates": "my-dates/card.json",
    "thin-study --count 5 --out study": "study/report.html",
    "init north": "north/survey.toml",
    "demo --out demo": "demo/results/report.html",
    "survey demo": "demo/results/plants.csv",
    "row demo/clips/row1-a.mp4 --post-spacing-m 4 --plant-spacing-m 1 --out row": "row/plants.csv",
    "forecast demo/results/plants.csv --samples demo/samples.csv --at-harvest --out kg": "kg",
}
# Each command line, and the extra that its message names.
NEED_AN_EXTRA = {
    "train vines --out tuned": "train",
    "adapt --picked vines --field vines --out adapted": "train",
    "serve": "web",
    "count vines/images --device cuda --out on-gpu": "gpu",
}


def guarded(folder, code, *arguments):
    (folder / "sitecustomize.py").write_text(GUARD)
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    environment |= {"PYTHONPATH": str(folder), "NETWORK_LOG": str(folder / "network.log")}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("tour"), [*TOUR, *NEED_AN_EXTRA]
    done = guarded(folder, RUN, *lines)
    assert done.returncode == 0, done.stderr
    return folder, dict(zip(lines, done.stdout.splitlines(), strict=True))


def test_the_main_paths_run_and_open_no_connection(tour):
    folder, answers = tour
    for line, written in TOUR.items():
        assert answers[line].startswith("0 "), (line, answers[line])
        assert (folder / written).exists(), line
    for line, extra in NEED_AN_EXTRA.items():
        assert answers[line].startswith("2 ") and f"[{extra}]" in answers[line], (line, answers[line])
    assert not (folder / "network.log").exists(), (folder / "network.log").read_text()


def test_the_tour_takes_in_every_command():
    def names(group):
        for name, command in group.commands.items():
            yield from (
                (f"{name} {inner}" for inner in names(command))
                if hasattr(command, "commands")
                else [name]
            )

    lines = [f"{line} " for line in (*TOUR, *NEED_AN_EXTRA)]
    commands = names(typer.main.get_command(app))
    assert [name for name in commands if not any(line.startswith(f"{name} ") for line in lines)] == []


def test_the_guard_notices_a_socket_and_an_extra(tmp_path):
    assert guarded(tmp_path, "import socket; socket.create_server(('127.0.0.1', 0))").returncode
    assert "socket.bind" in (tmp_path / "network.log").read_text()
    assert "ModuleNotFoundError" in guarded(tmp_path, "import torch").stderr
