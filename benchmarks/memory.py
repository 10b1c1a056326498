"""The peak memory of `cropload count`: on 48 MP photos, and on few and many photos.

Usage (Linux): CROPLOAD_DATA=... python benchmarks/memory.py [MANY]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import ExifTags, Image

# The peak of this process alone: `ru_maxrss` would inherit that of the process that started it.
MEASURED = """
import atexit, pathlib
from cropload.cli.app import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text().split("VmHWM:")[1].split()[0]))
main()
"""


def report(title: str, originals: list[Path], photos: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(photos):
            original = originals[number % len(originals)]
            Path(scratch, f"{number}{original.suffix}").write_bytes(original.read_bytes())
        command = [sys.executable, "-c", MEASURED, "count", scratch, "--out", f"{scratch}/out"]
        peak_kb = int(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])
    print(f"{title:40}{peak_kb * 1024 / 1e6:6.0f} MB", flush=True)


def main(many: int) -> None:
    originals = sorted(Path(os.environ["CROPLOAD_DATA"], "wgisd/val").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        photo, sideways = Image.open(originals[0]), Image.Exif()
        sideways[ExifTags.Base.Orientation] = 6
        enlarged, tiled = photo.resize((8000, 6000)), Image.new("RGB", (8000, 6000))
        for top in range(0, tiled.height, photo.height):
            for left in range(0, tiled.width, photo.width):
                tiled.paste(photo, (left, top))
        for name, image in (("enlarged.jpg", enlarged), ("tiled.jpg", tiled), ("tiled.png", tiled)):
            image.save(Path(scratch, name), exif=sideways, compress_level=1)
            report(f"4 photos of 48 MP, sideways, {name}", [Path(scratch, name)], 4)
    for photos in (many // 10, many):
        report(f"{photos} photos of 3 MP", originals, photos)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
