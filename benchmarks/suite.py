"""Time and peak memory of every feature: by command, API and web app, at three sizes.

Usage (Linux): CROPLOAD_DATA=... python benchmarks/suite.py [PART...] [--sizes SIZE...] [--peers PYTHON]
It prints the tables of docs/benchmarks.md. Every run has a process and an output folder of its own.
"""

# A process inherits its parent's peak memory, so this one imports nothing heavy.
import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from suite_features import FEATURES, SIZES, Feature
from suite_web import App

HERE = Path(__file__).parent
SHORT_S, REPEATS = 1.5, 3
COLUMNS = "Feature", "Input", "Floor", "Command", "API", "Web app"


class Run(NamedTuple):
    """The `whole_s` of a process, and the `work_s` of its job alone."""

    whole_s: float
    work_s: float
    peak_mb: float


def start(*arguments: object) -> subprocess.Popen[str]:
    environment = os.environ | {"OPENVINO_TELEMETRY_OPTOUT": "1", "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    )


def finish(process: subprocess.Popen[str]) -> tuple[str, float]:
    """What a process printed, and the peak memory in MB of it or its largest child."""
    assert process.stdout
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, -signal.SIGINT):
        raise SystemExit(f"{process.args!r} ended with status {process.returncode}:\n{printed}")
    return printed, usage.ru_maxrss * 1024 / 1e6


def by_step(step: str, size: int, inputs: Path, out: Path) -> Run:
    started = time.perf_counter()
    printed, peak_mb = finish(start(HERE / "suite_steps.py", step, size, inputs, out))
    return Run(time.perf_counter() - started, float(printed.split()[-1]), peak_mb)


def by_command(command: str, size: int, inputs: Path, out: Path) -> Run:
    words = [word.format(size=size, inputs=inputs, out=out) for word in command.split()]
    started = time.perf_counter()
    _, peak_mb = finish(start("-m", "cropload", *words))
    return Run(seconds := time.perf_counter() - started, seconds, peak_mb)


def by_web(use: Callable[[App, Path], None], size: int, inputs: Path, out: Path) -> Run:
    """From the first upload to the finished results, on a server that was just started."""
    server = start("-u", "-m", "cropload", "serve", out, "--port", 0, "--no-browser")
    assert server.stdout
    try:
        app = App(server.stdout.readline().split()[-1])
        app.call("GET", "about")
        started = time.perf_counter()
        use(app, inputs)
        seconds = time.perf_counter() - started
    finally:
        server.send_signal(signal.SIGINT)
    return Run(seconds, seconds, finish(server)[1])


def measure(run: Callable[[Path], Run], scratch: Path) -> Run:
    """One run; or the median of several if it is short, so that a cold cache does not count."""
    runs: list[Run] = []
    while not runs or (runs[-1].whole_s < SHORT_S and len(runs) < REPEATS):
        runs.append(run(scratch / "out"))
        shutil.rmtree(scratch / "out", ignore_errors=True)
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def table_row(feature: Feature, size: int, scratch: Path) -> list[str]:
    """The command is set against the floor's whole process, the others against its work alone."""
    inputs = scratch / f"{feature.inputs}-{size}"
    if not inputs.exists():
        by_step(feature.inputs, size, inputs, scratch)
    floor = measure(partial(by_step, feature.floor, size, inputs), scratch)
    unit = feature.unit if size > 1 else feature.unit.removesuffix("s")
    cells = [feature.title, f"{size:,} {unit}", f"{floor.whole_s:.2f} s, {floor.work_s:.2f} s"]
    for way, floor_s in (
        (partial(by_command, feature.command), floor.whole_s),
        (feature.api and partial(by_step, feature.api), floor.work_s),
        (feature.web and partial(by_web, feature.web), floor.work_s),
    ):
        run = measure(partial(way, size, inputs), scratch) if callable(way) else None
        cells.append(
            f"{run.work_s:.2f} s, {run.work_s / floor_s:.1f}x, {run.peak_mb:.0f} MB" if run else ""
        )
    return cells


def main() -> None:
    parts = [*dict.fromkeys(feature.part for feature in FEATURES), "peers", "trees"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--peers", default=sys.executable, help="a Python that has the peers installed")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    chosen = given.parts or parts
    if features := [feature for feature in FEATURES if feature.part in chosen]:
        print(f"| {' | '.join(COLUMNS)} |\n{len(COLUMNS) * '|---'}|")
    with tempfile.TemporaryDirectory() as scratch:
        for feature in features:
            for size in (size for name, size in feature.sizes.items() if name in given.sizes):
                print(f"| {' | '.join(table_row(feature, size, Path(scratch)))} |", flush=True)
    for part in ("peers", "trees"):
        if part in chosen:
            print(flush=True)
            subprocess.run([given.peers, HERE / "peers.py", part], check=True)


if __name__ == "__main__":
    main()
