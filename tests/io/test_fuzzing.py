"""Damaged files give a result or an InputError, and files past a limit are refused in little memory."""

import contextlib
import io
import os
import random
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from discs import disc_photo
from PIL import Image

import cropload
from cropload import InputError
from cropload.io.depth import read_depth, read_intrinsics
from cropload.io.output import RECORD, claim_folder
from cropload.io.photos import focal_length_px, read_photo
from cropload.io.tables import read_table

ROUNDS = int(os.environ.get("CROPLOAD_FUZZ_ROUNDS", 40))
PLANTS = "block,row,plant,side,count,seen_share,diameter_mm,model_count,review\n" + "".join(
    f"A,{plant % 3},{plant},left,{100 * plant},1,1{plant}.5,{90 * plant},checked\n"
    for plant in range(1, 9)
)
SAMPLES = "row;plant;weight_kg\n1;1;1,1\n2;2;1,9\n0;3;3,2\n1;4;4\n"
BLOCKS = "block,plants,area_ha,growth_factor\nA,100,0.1,1.5\n"
WORDS = [
    *'",;\n\r\t-{}[]:\0',
    "nan",
    "1e999",
    "-1",
    "0",
    "9" * 30,
    "1e-320",
    "null",
    "é",
    "&a",
    "*a",
    "1e29",
]


def frame(text, separator=","):
    return pd.read_csv(io.StringIO(text), sep=separator, dtype=str)


def forecast(plants=None, samples=None, blocks=None, **options):
    tables = plants or frame(PLANTS), None if options else samples or frame(SAMPLES, ";")
    return cropload.forecast_yield(*tables, blocks=blocks or frame(BLOCKS), **options)


def saved(save):
    save(content := io.BytesIO())
    return content.getvalue()


def picture(pixels, form):
    return lambda: saved(lambda file: Image.fromarray(pixels).save(file, form))


PHOTO, DEPTH = disc_photo(1)[24:56, 24:56], np.arange(64, dtype=np.uint16).reshape(8, 8) * 99
CAMERA = '{"width": 640, "height": 480, "K": [600, 0, 320, 0, 600, 240, 0, 0, 1]}'
LABELS = {
    "a.txt": "0 0.5 0.5 0.1 0.2\n0 0.2 0.2 0.4 0.2 0.4 0.6\n",
    "a.csv": "x;y\n10,5;20\n3;4\n",
    "a.xml": "<annotation><object><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>8</ymax>"
    "</bndbox></object></annotation>",
    "a.json": '{"shapes": [{"label": "a", "shape_type": "circle", "points": [[9, 9], [12, 9]]}]}',
    "coco.json": '{"images": [{"id": 1, "file_name": "a.jpg", "width": 32, "height": 32}],'
    ' "annotations": [{"image_id": 1, "bbox": [1, 2, 8, 9], "segmentation": [[1, 2, 9, 2, 9, 11]]}]}',
}


def read_labels(path):
    Image.fromarray(PHOTO).save(path.with_name("a.jpg"))
    return cropload.read_dataset(path.parent)


READERS = {
    **{name: (text.encode, read_labels) for name, text in LABELS.items()},
    "plants.csv": (PLANTS.encode, lambda path: forecast(plants=path)),
    "samples.csv": (SAMPLES.encode, lambda path: forecast(samples=path)),
    "blocks.csv": (BLOCKS.encode, lambda path: forecast(blocks=path)),
    "plants.xlsx": (lambda: saved(frame(PLANTS).to_excel), lambda path: read_table(path, ["plant"])),
    "calibration.json": (
        lambda: forecast().calibration.model_dump_json().encode(),
        lambda path: forecast(calibration=path),
    ),
    "camera.json": (CAMERA.encode, lambda path: read_intrinsics(path).resized((640, 480))),
    "depth.png": (picture(DEPTH, "PNG"), read_depth),
    "depth.tif": (picture(DEPTH.astype(np.float32) / 1000, "TIFF"), read_depth),
    "depth.npy": (lambda: saved(lambda file: np.save(file, DEPTH)), read_depth),
    "photo.jpg": (picture(PHOTO, "JPEG"), lambda path: (read_photo(path), focal_length_px(path))),
    "photo.tif": (picture(PHOTO, "TIFF"), read_photo),
    RECORD: (
        b'{"version": 1, "command": "count", "files": {"a.csv": 7}}'.strip,
        lambda path: claim_folder(path.parent, "count"),
    ),
}


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        patch = chance.choice([b"", chance.randbytes(1), *[chance.choice(WORDS).encode()] * 3])
        content = (
            content[:start]
            + patch
            + content[start + chance.choice([0, 1, len(patch), len(patch), 20]) :]
        )
    return content


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("name", READERS)
def test_damage_gives_a_result_or_a_message(tmp_path, name):
    make, read = READERS[name]
    path, content, chance = tmp_path / name, make(), random.Random(name)
    path.write_bytes(content)
    read(path)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(content, chance))
        with contextlib.suppress(InputError):
            read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory")
def test_files_past_a_limit_are_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "long.csv").write_bytes(b"plant\n" + b"1\n" * 2_000_001)
    (tmp_path / "wide.csv").write_bytes(b"plant" + b"," * 5_000_000)
    for name in ("large.csv", "large.json"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**31)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CA1048576"] = "plant", "stray"
    book.save(tmp_path / "stray.xlsx")
    with zipfile.ZipFile(
        tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("xl/sharedStrings.xml", b"")
        archive.getinfo("xl/sharedStrings.xml").file_size = 2**30
    (tmp_path / "large.bmp").write_bytes(
        picture(PHOTO, "BMP")().replace(b" \0\0\0 \0\0\0", b"\0P\0\0" * 2, 1)
    )
    np.lib.format.open_memmap(tmp_path / "large.npy", "w+", np.uint8, (16_000, 16_000))
    code = """
import resource, pathlib
from cropload.io import depth, photos, tables
from cropload.jobs.forecast_inputs import read_calibration
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
readers = {".npy": depth.read_depth, ".bmp": photos.read_photo, ".json": read_calibration}
for path in pathlib.Path().iterdir():
    try:
        readers.get(path.suffix, lambda path: tables.read_table(path, ["plant"]))(path)
    except tables.InputError as error:
        print(error)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True
    )
    refusals = run.stdout.decode().splitlines()
    assert len(refusals) == 8, run.stderr
    assert all("limit" in line or " over " in line for line in refusals), refusals
