import json
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload import InputError
from cropload.core.types import FruitLabels, Labels
from cropload.io.labels import coco_writer, read_dataset
from cropload.io.photos import write_image

BOX = [20, 10, 40, 30]
YOLO = "0 0.15 0.2 0.1 0.2\n"
VOC = (
    "<annotation><size><width>200</width><height>100</height></size><object><name>grape</name><bndbox>"
    "<xmin>20</xmin><ymin>10</ymin><xmax>40</xmax><ymax>30</ymax></bndbox></object></annotation>"
)


def coco(file_name="a.jpg", width=200, height=100, **annotation):
    image = {"id": 7, "file_name": file_name, "width": width, "height": height}
    mark = {"image_id": 7, "category_id": 1, "bbox": [20, 10, 20, 20], **annotation}
    return json.dumps(
        {"images": [image], "annotations": [mark], "categories": [{"id": 1, "name": "berry"}]}
    )


def labelme(form, points):
    return json.dumps({"shapes": [{"label": "berry", "shape_type": form, "points": points}]})


def mask(dtype=np.uint8, value=255):
    painted = np.zeros((100, 200), dtype)
    painted[10:30, 20:40] = value
    return painted


def dataset(folder, files):
    """Write text, label images, and for None a photo of 200 x 100."""
    for name, content in files.items():
        if isinstance(content, str):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content, "utf-8")
        else:
            write_image(folder / name, np.zeros((100, 200, 3), np.uint8) if content is None else content)
    return folder


@pytest.mark.parametrize(
    "photo, name, content",
    [
        ("a.jpg", "a.txt", YOLO),
        ("a.jpg", "a.txt", "0 0.15 0.2 0.1 0.2 0.93"),
        ("images/train/a.jpg", "labels/train/a.txt", "0 0.1 0.1 0.2 0.1 0.2 0.3 0.1 0.3"),
        ("train/images/a.b.jpg", "train/labels/a.b.txt", YOLO),
        ("JPEGImages/a.jpg", "Annotations/a.xml", VOC),
        ("a.jpg", "_annotations.coco.json", coco()),
        ("a.jpg", "coco.json", coco(iscrowd="0")),
        (
            "images/a.jpg",
            "result.json",
            coco("C:\\upload\\a.jpg", segmentation={"counts": "011", "size": [1, 2]}),
        ),
        ("a.jpg", "coco.json", coco(width=400, height=200, bbox=[40, 20, 40, 40])),
        ("a.jpg", "coco.json", coco(bbox=[], segmentation=[[20, 10, 40, 10, 40, 30, 20, 30]])),
        ("a.jpg", "a.json", labelme("rectangle", [[40, 30], [20, 10]])),
        ("a.jpg", "a.json", labelme("circle", [[30, 20], [30, 30]])),
        ("images/a.png", "masks/a.png", mask()),
        ("a.jpg", "a_mask.tif", mask(np.uint16, 300)),
        ("a.jpg", "a.png", np.dstack([mask(), mask() * 0, mask()])),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 24 else "",
)
def test_every_format_gives_the_same_box(tmp_path, photo, name, content):
    (read,) = read_dataset(dataset(tmp_path, {photo: None, name: content}))
    assert read.name == photo
    np.testing.assert_allclose(read.labels.fruit.box, [BOX], atol=1e-4)
    np.testing.assert_allclose(read.labels.fruit.xy, [[30, 20]], atol=1e-4)


@pytest.mark.parametrize(
    "name, content",
    [
        ("a-berries.txt", "30.5\t20\r\n\r\n"),
        ("a.txt", "  30.5   20"),
        ("a.txt", "30,5 20"),
        ("a.txt", "30.5, 20"),
        ("a.csv", "\ufeffDots\nY;X\n20;30,5\n;\n"),
        ("a.csv", " ,Area,X,Y\n1,0,30.5,20"),
        ("a.json", labelme("point", [[30.5, 20]])),
    ],
)
def test_dots(tmp_path, name, content):
    (read,) = read_dataset(dataset(tmp_path, {"a.jpg": None, name: content}))
    assert read.labels.fruit.xy.tolist() == [[30.5, 20]]
    assert np.isnan(read.labels.fruit.box).all()


def test_photos_of_one_name_keep_their_own_labels(tmp_path):
    files = {
        "images/train/a.jpg": None,
        "images/val/a.jpg": None,
        "labels/train/a.txt": YOLO * 2,
        "labels/val/a.txt": "",
    }
    assert [len(photo.labels.fruit) for photo in read_dataset(dataset(tmp_path / "yolo", files))] == [
        2,
        0,
    ]
    assert len(read_dataset(tmp_path / "yolo/images/train")[0].labels.fruit) == 2
    files = {
        "train2017/a.jpg": None,
        "val2017/a.jpg": None,
        "annotations/instances_val2017.json": coco(),
    }
    assert [p.name for p in read_dataset(dataset(tmp_path / "coco", files), on_unlabelled=list)] == [
        "val2017/a.jpg"
    ]


def test_a_photo_without_labels_is_not_fruitless(tmp_path):
    with pytest.raises(InputError, match=r"1 of 2 photos have no labels.*b\.jpg"):
        read_dataset(dataset(tmp_path, {"a.jpg": None, "a.txt": YOLO, "b.jpg": None}))


def test_classes(tmp_path):
    lines = "".join(f"{kind} 0.5 0.5 0.1 0.1\n" for kind in (0, 0, 1, 2))
    dataset(
        tmp_path,
        {"images/a.jpg": None, "labels/a.txt": lines, "data.yaml": "names: [grape, leaf, bunch]"},
    )
    with pytest.raises(InputError, match="bunch, grape, leaf"):
        read_dataset(tmp_path)
    (read,) = read_dataset(tmp_path, classes=["grape"])
    assert (len(read.labels.fruit), len(read.labels.bunch_boxes)) == (2, 1)


def test_a_folder_of_bunch_boxes(tmp_path):
    dataset(
        tmp_path,
        {
            "val/a.jpg": None,
            "val/a-berries.txt": "5 5",
            "val/b.jpg": None,
            "val/b.txt": "",
            "boxes/a.txt": YOLO,
        },
    )
    first, second = read_dataset(tmp_path / "val", bunches=tmp_path / "boxes")
    np.testing.assert_allclose(first.labels.bunch_boxes, [BOX], atol=1e-4)
    assert (first.bunches_labelled, second.bunches_labelled) == (True, False)


def test_a_numbered_fruit_in_two_pieces_is_one_and_a_painted_one_is_two(tmp_path):
    numbered = np.zeros((100, 200), np.uint8)
    numbered[5, 0:12:2] = [1, 1, 2, 3, 4, 5]
    files = {
        "a.jpg": None,
        "masks/a.png": numbered,
        "b.jpg": None,
        "masks/b.png": np.minimum(numbered, 2),
    }
    assert [len(photo.labels.fruit) for photo in read_dataset(dataset(tmp_path, files))] == [5, 6]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.txt", "5 5\n1 2 3", "line 2"),
        ("a.txt", "0 30 20 20 20", "line 1"),
        ("a.txt", "0.5 0.5\n0.2 0.1", "in pixels"),
        ("a.txt", "500 20", "outside"),
        ("a.xml", VOC[:50], "a.xml"),
        ("a.json", '{"shapes": [{}]}', "'label' is missing"),
        ("coco.json", coco()[:40], "coco.json"),
        ("coco.json", coco(width=100, height=200), "100 x 200"),
        ("notes.md", "", "No labels"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_labels_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_dataset(dataset(tmp_path, {"a.jpg": None, name: content}))


@given(st.integers(0, 2**32), st.integers(0, 6))
def test_coco_round_trips_exactly(tmp_path_factory, seed, rows):
    rng, folder = np.random.default_rng(seed), dataset(tmp_path_factory.mktemp("coco"), {"a.jpg": None})
    boxes = np.sort(rng.uniform(0, 100, (rows + 2, 2, 2)), axis=1).reshape(-1, 4).astype(np.float32)
    fruit = FruitLabels(
        rng.uniform(0, 100, (rows, 2)),
        boxes[2:],
        rng.uniform(0, 50, (rows, 5)),
        rng.random(rows),
        rng.integers(-1, 2, rows),
    )
    with coco_writer(folder / "coco.json") as add:
        add("a.jpg", (200, 100), Labels(fruit, boxes[: 2 * bool(rows)]))
    (read,) = read_dataset(folder)
    for column in fields(fruit):
        np.testing.assert_array_equal(
            getattr(read.labels.fruit, column.name), getattr(fruit, column.name)
        )
    np.testing.assert_array_equal(read.labels.bunch_boxes, boxes[: 2 * bool(rows)])


def test_public_sets_have_their_published_totals(real_data):
    totals = [
        sum(len(p.labels.fruit) for p in read_dataset(real_data / name))
        for name in ("wgisd/val", "apple/val")
    ]
    assert totals == [7154, 251]


@pytest.mark.parametrize("counts", ["x", 20 * "o", [3, -1], [1, 2], ["one", 1], None])
def test_broken_run_lengths_are_refused(tmp_path, counts):
    content = coco("a.jpg", segmentation={"counts": counts, "size": [1, 2]})
    with pytest.raises(InputError, match=r"result\.json"):
        read_dataset(dataset(tmp_path, {"a.jpg": None, "result.json": content}))
