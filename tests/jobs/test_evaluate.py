import json

import numpy as np
import pytest
from discs import find_discs, save_discs

import cropload
from cropload.core.masks import paint_outlines
from cropload.io.photos import write_image


def test_scores_pictures_and_what_is_left_out(tmp_path):
    data = save_discs(tmp_path / "data", {"a.png": 3, "cut.jpg": 3, "unlabelled.png": 9})
    (data / "a.txt").write_text("40 40\n80 40\n200 150\n250 150\n")
    (data / "cut.txt").write_text("40 40\n")
    (data / "cut.jpg").write_bytes((data / "cut.jpg").read_bytes()[:900])
    result = cropload.evaluate_model(data, tmp_path / "out", model=find_discs)
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert [scores[name] for name in ("precision", "recall", "mae")] == pytest.approx([2 / 3, 1 / 2, 1])
    assert scores["bunch_f1"] is None
    assert [photo["status"] for photo in result.photos] == ["ok", "failed"]
    assert [path.name for path in result.unlabelled] == ["unlabelled.png"]
    picture = cropload.read_photo(tmp_path / "out/errors/a.jpg").pixels
    assert picture[145:156, 195:206, 2].max() > 150  # a miss is ringed in magenta


def circle(x, y, corners=32):
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.column_stack([x + 10.5 * np.cos(turn), y + 10.5 * np.sin(turn)])


def write_masks(data, form):
    """Labels for a photo of three discs: the first two, and one that is not there."""
    places = [(40.5, 40.5), (80.5, 40.5), (200.5, 150.5)]
    numbers = paint_outlines(np.array([[*xy, 20.5, 20.5, 0] for xy in places]), np.ones(3), (200, 300))
    if form == "image":
        write_image(data / "a_mask.png", numbers.astype(np.uint8).repeat(2, 0).repeat(2, 1))
    elif form == "yolo":
        lines = [" ".join(map(str, [0, *(circle(*xy) / (300, 200)).ravel()])) for xy in places]
        (data / "a.txt").write_text("\n".join(lines))
    elif form == "circles":
        shapes = [
            {"label": "fruit", "shape_type": "circle", "points": [[x, y], [x + 10.2, y]]}
            for x, y in places
        ]
        (data / "a.json").write_text(json.dumps({"shapes": shapes}))
    else:
        annotations = []
        for number, (x, y) in enumerate(places, 1):
            changes = np.flatnonzero(np.diff(numbers.T.ravel() == number)) + 1
            runs = {"size": [200, 300], "counts": np.diff([0, *changes, numbers.size]).tolist()}
            shape = runs if form == "runs" else [(2 * circle(x, y)).ravel().tolist()]
            annotations.append({"image_id": 1, "bbox": [x - 10, y - 10, 20, 20], "segmentation": shape})
        stated = {} if form == "runs" else {"width": 600, "height": 400}
        content = {"images": [{"id": 1, "file_name": "a.png", **stated}], "annotations": annotations}
        (data / "coco.json").write_text(json.dumps(content))


@pytest.mark.parametrize("form", ["image", "yolo", "circles", "polygons", "runs"])
def test_masks_in_any_form_give_pixel_scores_and_their_picture(tmp_path, form):
    data = save_discs(tmp_path / "data", {"a.png": 3})
    write_masks(data, form)
    cropload.evaluate_model(data, tmp_path / "out", model=find_discs)
    pixels = json.loads((tmp_path / "out/scores.json").read_text())["pixels"]
    assert [pixels["fruit_iou"], pixels["f1"]] == pytest.approx([1 / 2, 2 / 3], abs=0.04)
    picture = cropload.read_photo(tmp_path / "out/pixel_errors/a.png").pixels
    colours = picture[[40, 40, 150, 0], [40, 120, 200, 0]].tolist()
    assert colours == [[255, 255, 255], [0, 255, 0], [255, 0, 255], [0, 0, 0]]
    assert "pixel_errors/a.png" in (tmp_path / "out/report.html").read_text()


def test_boxes_and_dots_give_no_pixel_scores(tmp_path):
    data = save_discs(tmp_path, {"a.png": 3, "bare.png": 0})
    (data / "bare.txt").touch()
    write_masks(data, "yolo")
    assert cropload.evaluate_model(data, model=find_discs).pixels.photos == 2
    dots = cropload.evaluate_model(data, model=lambda frame: cropload.Detections(find_discs(frame).xy))
    assert dots.pixels is None
    (data / "a.txt").write_text("0 0.1 0.1 0.2 0.1 0.2 0.3 0.1 0.3\n")
    assert cropload.evaluate_model(data, model=find_discs).pixels is None
