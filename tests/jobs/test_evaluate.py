import json

import pytest
from discs import find_discs, save_discs

import cropload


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
