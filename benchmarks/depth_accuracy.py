"""Diameters from depth against callipers, on one real frame of apples and two balls.

CROPLOAD_DATA=FOLDER python benchmarks/depth_accuracy.py [MODEL]
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cropload import Detections, measure_photos
from cropload.core.types import Detector
from cropload.jobs.sources import Depth

FOCAL_PX = 1040  # as the frame's source states it


def measure(folder: Path, model: str | Detector, known: pd.DataFrame) -> pd.DataFrame:
    """For each known box, the size and weight of the counted fruit nearest its middle, if inside it."""
    depth = Depth(folder / "frame-depth.png", focal_px=FOCAL_PX)
    [photo] = measure_photos(folder / "frame.jpg", model=model, depth=depth)
    assert photo.fruit is not None and photo.far is not None
    print(f"{len(photo.fruit)} fruit counted, {len(photo.far)} left out as far or fallen")
    sides = known[["width_px", "height_px"]].to_numpy()
    middles = known[["left_px", "top_px"]].to_numpy() + sides / 2
    apart = np.abs((photo.fruit.xy - middles[:, None]) / sides[:, None]).max(2)
    return pd.DataFrame(photo.traits.fruit).reindex(np.where(apart.min(1) < 0.5, apart.argmin(1), -1))


def report(found: pd.DataFrame, known: pd.DataFrame) -> None:
    found = found.set_axis(known.index)
    error = found["diameter_mm"] - known["diameter_mm"]
    heavier = found["weight_g"] / known["weight_g"] - 1
    balls = known.index.str.startswith("BALL")
    for title, occluded in (("unoccluded", "no"), ("occluded", "yes")):
        rows = ~balls & (known["occluded"] == occluded)
        print(
            f"  {error[rows].count()} of {rows.sum()} {title} apples: mean error "
            f"{error[rows].abs().mean():.1f} mm, bias {error[rows].mean():+.1f} mm; weight "
            f"{heavier[rows].abs().mean():.0%}, bias {heavier[rows].mean():+.0%}"
        )
    for name, share in (error / known["diameter_mm"])[balls].dropna().items():
        print(f"  {name}: {share:+.1%}")


def main(model: str) -> None:
    folder = Path(os.environ["CROPLOAD_DATA"], "apple-depth")
    known = pd.read_csv(folder / "measured.csv", index_col="id")
    sides = known[["width_px", "height_px"]].to_numpy()
    xy = known[["left_px", "top_px"]].to_numpy() + sides / 2
    axes = np.sort(sides)[:, ::-1], np.where(sides[:, 0] < sides[:, 1], np.pi / 2, 0)

    class Boxes:
        crop = "apple"

        def __call__(self, frame: object) -> Detections:
            return Detections(xy, ellipse=np.column_stack([xy, *axes]))

    detectors: dict[str, str | Detector] = {"the source's boxes": Boxes(), model: model}
    for title, detector in detectors.items():
        print(f"From {title}: ", end="")
        report(measure(folder, detector, known), known)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "apple")
