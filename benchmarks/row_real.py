"""The track and the posts on two real rows, each played forwards and backwards.

CROPLOAD_DATA=FOLDER python benchmarks/row_real.py
"""

import os
from pathlib import Path

import numpy as np

from cropload import Detections, RowCounter, read_photo
from cropload.io.frames import frame_files


def main() -> None:
    for name in ("row-day", "row-night"):
        files, lengths = frame_files(Path(os.environ["CROPLOAD_DATA"]) / name), []
        for way, order in (("forwards", files), ("backwards", files[::-1])):
            counter = RowCounter(lambda frame: Detections.concatenate([]))
            for number, photo in enumerate(order):
                counter.push(read_photo(photo.path).pixels, number / 5)
            result = counter.finish()
            steps = np.abs(np.diff(result.track.along_px))
            lengths.append(np.nansum(steps))
            posts = sorted(int(order[frame].stem) for frame in result.posts.frame)
            print(
                f"{name} {way}: {lengths[-1]:.0f} px",
                f"in steps of {np.nanmin(steps):.0f} to {np.nanmax(steps):.0f},",
                f"{(result.track.status == 'lost').sum()} frames lost, posts at frames {posts}",
            )
        print(f"{name}: the lengths differ by {abs(lengths[1] / lengths[0] - 1):.1%}")


if __name__ == "__main__":
    main()
