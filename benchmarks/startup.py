"""The time of `cropload count` on one photo, whole process, against that of its libraries alone.

Usage: CROPLOAD_DATA=... python benchmarks/startup.py [REPEATS]
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cropload.runtime.card import model_folder

FLOOR = """
import sys, numpy, cv2, openvino
core = openvino.Core()
compiled = [core.compile_model(path, "CPU") for path in sys.argv[1:]]
"""


def seconds(command: list[str]) -> tuple[float, float]:
    """The wall and CPU time of one run."""
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = os.environ | {"OPENVINO_TELEMETRY_OPTOUT": "1", "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main(repeats: int) -> None:
    photo = min(Path(os.environ["CROPLOAD_DATA"], "wgisd/val").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as out:
        cropload = [sys.executable, "-m", "cropload"]
        count = [*cropload, "count", str(photo), "--out", out]
        commands = {
            "imports and compiling": [
                sys.executable,
                "-c",
                FLOOR,
                *map(str, model_folder("grape").glob("*.onnx")),
            ],
            "count": count,
            "count --no-overlays": [*count, "--no-overlays"],
            "--help": [*cropload, "--help"],
        }
        # In turns, so that a change of load falls on all alike. The first turn fills the caches.
        turns = [[seconds(command) for command in commands.values()] for _ in range(repeats + 1)][1:]
    medians = [
        [statistics.median(times) for times in zip(*runs, strict=True)]
        for runs in zip(*turns, strict=True)
    ]
    for name, (wall, cpu) in zip(commands, medians, strict=True):
        print(
            f"{name:22} wall {wall:.3f} s, {wall / medians[0][0]:.2f}x; "
            f"CPU {cpu:.3f} s, {cpu / medians[0][1]:.2f}x"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 9)
