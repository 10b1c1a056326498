"""`cropload row` on a pan along a wall of real photos, whose dots give the true count.

CROPLOAD_DATA=FOLDER python benchmarks/row_wall.py [MODEL [WAY...]]

Each way of filming is encoded as 1080p H.264. The first is also counted with the dots as the detector,
which scores the row stage alone. A model of apples or pomegranates gets a wall of those, and the middles
of their boxes are the dots.
"""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cropload import Detections, Frame, RowSettings, measure_row, read_photo
from cropload.core.columns import Floats, Pixels
from cropload.io.video import video_writer
from cropload.jobs.models import load_model

WIDTH, HEIGHT, SHAKE_PX = 1920, 1080, 8
MM_PER_PX = 0.65
WALKING_PX_S = 1000 / MM_PER_PX


@dataclass(frozen=True)
class Wall:
    """The photos side by side, and their (N, 2) dots."""

    pixels: Pixels
    dots: Floats


@dataclass(frozen=True)
class Pan:
    """A walk at 1 m/s through `places`, given as shares of the wall. A repeated place is a 20 s stop."""

    fps: float = 30
    places: tuple[float, ...] = (0, 1)

    def corners(self, wall: Wall) -> Floats:
        """(frames, 2) each frame's top-left corner on the wall."""
        x = np.array(self.places) * (wall.pixels.shape[1] - WIDTH)
        seconds = np.abs(np.diff(x)) / WALKING_PX_S
        ends = np.append(0, np.cumsum(np.where(seconds > 0, seconds, 20)))
        times = np.arange(np.ceil(ends[-1] * self.fps) + 1) / self.fps
        return np.column_stack([np.interp(times, ends, x), SHAKE_PX * (1 + np.sin(11 * times))])

    def film(self, wall: Wall, path: Path, noise: int = 0) -> Path:
        """Write the clip, with sensor noise of up to `noise` grey levels."""
        grain = np.random.default_rng(0).integers(0, noise + 1, (2 * HEIGHT, WIDTH, 3), np.uint8)
        with video_writer(path, self.fps) as write:
            for number, (x, y) in enumerate(self.corners(wall)):
                shift = np.array([[1, 0, -x], [0, 1, -y]])
                pixels = cv2.warpAffine(wall.pixels, shift, (WIDTH, HEIGHT))
                write(cv2.add(pixels, grain[number * 37 % HEIGHT :][:HEIGHT]))
        return path


PANS = {
    "30 fps": Pan(),
    "15 fps": Pan(15),
    "5 fps": Pan(5),
    "backwards": Pan(15, (1, 0)),
    "20 s stop": Pan(15, (0, 0.4, 0.4, 1)),
    "reversal": Pan(15, (0, 0.6, 0.3, 1)),
}


def build_wall(crop: str = "grape") -> Wall:
    height = HEIGHT + 2 * SHAKE_PX
    photos, dots, left = [], [], 0
    folder = Path(os.environ["CROPLOAD_DATA"], "wgisd" if crop == "grape" else crop, "val")
    for path in sorted(folder.rglob("*.jpg")):
        pixels = read_photo(path).pixels
        scale = height / len(pixels)
        size = round(pixels.shape[1] * scale), height
        photos.append(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
        if crop == "grape":
            dots.append(np.loadtxt(path.with_name(f"{path.stem}-berries.txt")) * scale + (left, 0))
        else:
            dots.append(
                np.loadtxt(folder / f"labels/{path.stem}.txt", ndmin=2)[:, 1:3] * size + (left, 0)
            )
        left += size[0]
    return Wall(np.hstack(photos), np.vstack(dots))


def main() -> None:
    model, ways = load_model(*sys.argv[1:2]), sys.argv[2:] or list(PANS)
    wall = build_wall(model.card.crop)
    corners = PANS[ways[0]].corners(wall)

    def dots(frame: Frame) -> Detections:
        xy = wall.dots - corners[int(frame.name)]
        return Detections(xy[((xy >= 0) & (xy < (WIDTH, HEIGHT))).all(axis=1)])

    def report(name: str, count: int) -> None:
        print(f"{name:28}{count:6} {count / len(wall.dots) - 1:+.1%}", flush=True)

    report("dots", len(wall.dots))
    pieces = np.array_split(wall.pixels, wall.pixels.shape[1] // WIDTH, axis=1)
    report("the model on still photos", sum(len(model(Frame(piece.copy()))) for piece in pieces))
    with tempfile.TemporaryDirectory() as folder:
        for name in ways:
            clip = PANS[name].film(wall, Path(folder) / "wall.mp4")
            if name == ways[0]:
                report(f"{name}, dots as detector", len(measure_row(clip, model=dots).fruit))
                strips = RowSettings(overlap="strips")
                report(f"{name}, strips", len(measure_row(clip, None, strips, model=model).fruit))
            report(name, len(measure_row(clip, model=model).fruit))


if __name__ == "__main__":
    main()
