"""The time of `cropload row` against decoding alone, and its memory over a long film.

CROPLOAD_DATA=FOLDER python benchmarks/row_speed.py [MINUTES]

The clip is the wall of real photos, 1080p at 30 fps and 1 m/s, with sensor noise. It is played over and
over: for a minute to be timed, start-up included, and for MINUTES (30) to be weighed.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from row_wall import MM_PER_PX, Pan, build_wall

NOISE = 6
MEASURED = """
import atexit, pathlib
from cropload.cli.app import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text().split("VmHWM:")[1].split()[0]))
main()
"""
DECODE = """
import sys, av
with av.open(sys.argv[1]) as clip:
    clip.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in clip.decode(video=0):
        pass
"""


def run(code: str, *arguments: str) -> tuple[float, float, float]:
    """A Python process's wall time, CPU time and peak memory in MB."""
    wall_s, cpu_s = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-c", code, *arguments]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    peak_mb = int(printed[-1]) / 1024 if printed else 0
    return time.perf_counter() - wall_s, sum(os.times()[2:4]) - cpu_s, peak_mb


def looped(clip: Path, times: int) -> str:
    """Copy the clip's packets that many times over into one file."""
    path = str(clip.with_stem(f"{times}-times"))
    with av.open(path, "w") as film:
        for turn in range(times):
            with av.open(clip) as source:
                video = source.streams.video[0]
                stream = film.streams.video[0] if turn else film.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.pts is not None and packet.dts is not None and video.duration:
                        packet.pts += turn * video.duration
                        packet.dts += turn * video.duration
                        packet.stream = stream
                        film.mux(packet)
    return path


def main() -> None:
    minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 30
    wall, pan = build_wall(), Pan()
    seconds = len(pan.corners(wall)) / pan.fps
    with tempfile.TemporaryDirectory() as folder:
        clip, out = pan.film(wall, Path(folder) / "wall.mp4", NOISE), Path(folder) / "out"
        print(f"clip: {seconds:.1f} s at {clip.stat().st_size * 8e-6 / seconds:.1f} Mbit/s")

        minute, long = (looped(clip, round(60 * length / seconds)) for length in (1, minutes))
        command = [MEASURED, "row", "--out", str(out), "--mm-per-px", str(MM_PER_PX)]
        alone, counted = run(DECODE, minute), run(*command, minute)
        for name, decoding, counting in zip(("wall", "CPU"), alone, counted, strict=False):
            print(
                f"{name} time: {counting:.1f} s, {counting / decoding:.2f} times decoding alone",
                flush=True,
            )
        peak = run(*command, long)[2]
        with (out / "fruit.csv").open() as table:
            fruit = sum(1 for _ in table) - 1
        print(f"peak memory: {counted[2]:.0f} MB for 1 min, {peak:.0f} MB for {minutes:g} min")
        print(f"fruit in the long film: {fruit:,}")


if __name__ == "__main__":
    main()
