"""Damaged layouts and logs give a result or a message, and never a traceback."""

import contextlib

import numpy as np
import pandas as pd
import pytest

from cropload import InputError, read_positions
from cropload.io.geo import write_features
from cropload.jobs.survey.layout import build_layout
from cropload.jobs.survey.settings import LayoutSettings

POINT = '<trkpt lat="45.0000{0}" lon="8.0"><time>2025-08-14T09:30:0{0}Z</time></trkpt>'


def spoilings(path, times=60):
    """Rewrite the file again and again, with a few bytes changed or its end cut off."""
    whole, rng = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for turn in range(times):
        content, alphabet = whole.copy(), whole if turn % 2 else np.arange(256)
        content[rng.integers(len(whole), size=2)] = rng.choice(alphabet, 2)
        path.write_bytes(content[: None if turn % 8 else rng.integers(len(whole))].tobytes())
        yield


@pytest.mark.filterwarnings("ignore")  # the shapefile library warns of much that it can still read
@pytest.mark.parametrize("suffix", [".geojson", ".shp", ".dbf", ".shx", ".prj"])
def test_a_spoilt_layout(tmp_path, suffix):
    lines = [np.array([[8, 45 + n / 4e4], [8.0002, 45 + n / 4e4]]) for n in range(2)]
    write_features(tmp_path / "rows", lines, pd.DataFrame({"row": ["A", "B"]}), True)
    name = "rows.geojson" if suffix == ".geojson" else "rows.shp"
    for _ in spoilings(tmp_path / f"rows{suffix}"):
        with contextlib.suppress(InputError):
            layout = build_layout(LayoutSettings(rows_file=name, plants_per_row=5), tmp_path)
            assert all(np.isfinite(row.trunks_m).all() for row in layout.rows)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.gpx", f"<gpx><trk>{''.join(map(POINT.format, range(4)))}</trk></gpx>"),
        (
            "log.csv",
            "time,lat,lon\n" + "".join(f"2025-08-14 09:30:0{n},45.0000{n},8\n" for n in range(4)),
        ),
    ],
)
def test_a_spoilt_log(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for _ in spoilings(tmp_path / name):
        with contextlib.suppress(InputError):
            log = read_positions(tmp_path / name)
            assert (np.diff(log.time_s) > 0).all() and np.isfinite(log.position_m).all()
