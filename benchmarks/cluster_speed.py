"""`count` on one and on two Dask workers, each pinned to a core, and the bytes that a photo costs.

Usage (Linux, two idle cores): CROPLOAD_DATA=... python benchmarks/cluster_speed.py [PHOTOS]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from cropload import count_photos

LOCAL = ["--host", "127.0.0.1", "--no-dashboard"]


def main(photos: int) -> None:
    originals = sorted(Path(os.environ["CROPLOAD_DATA"], "wgisd/val").glob("*.jpg"))
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = [scratch / f"{number}.jpg" for number in range(photos)]
        for number, file in enumerate(files):
            shutil.copyfile(originals[number % len(originals)], file)

        def start(*arguments: str, before: tuple[str, ...] = ()) -> None:
            command = [
                *before,
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *LOCAL,
                "--scheduler-file",
                "at",
            ]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)

        from distributed import Client

        start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        client = stack.enter_context(Client(scheduler_file=str(scratch / "at")))  # type: ignore[no-untyped-call]

        def seconds(some: list[Path], overlays: bool) -> tuple[float, float]:
            out, started, used = scratch / "out", time.perf_counter(), time.process_time()
            count_photos(some, out, overlays=overlays, reuse=False, scheduler=client.scheduler.address)
            return time.perf_counter() - started, time.process_time() - used

        alone: dict[bool, float] = {}
        for workers in (1, 2):
            pinned = ("taskset", "-c", str(cores[(workers - 1) % len(cores)]))
            start("worker", "--nthreads", "1", "--no-nanny", before=pinned)
            client.wait_for_workers(workers)
            seconds(files[:12], False)  # loads the model
            for overlays in (False, True):
                wall, own = seconds(files, overlays)
                size = sum(file.stat().st_size for file in (scratch / "out/.kept").iterdir())
                print(
                    f"{workers} worker(s), overlays {overlays}: {1000 * wall / photos:.1f} ms a photo,",
                    f"{alone.setdefault(overlays, wall) / wall:.2f}x one; the command itself takes",
                    f"{1000 * own / photos:.1f} CPU-ms and receives {size / photos / 1000:.0f} kB",
                    flush=True,
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
