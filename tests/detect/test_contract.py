"""What every shipped grape detector promises."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from cropload import Frame, VineOptions, count_photos, load_model, render_vines
from cropload.evaluate.scores import pool_scores, score_photo
from cropload.io.photos import write_image
from cropload.runtime.card import detector_names


@pytest.fixture(scope="module", params=[name for name in detector_names() if name.startswith("grape")])
def model(request):
    return load_model(request.param)


@pytest.fixture(scope="module")
def scene():
    plain = {"colour": "green", "light": "shade", "stage": "full", "aspect": 1.05, "faults": False}
    return render_vines(7, VineOptions(width=480, height=384, berry_px=26, **plain))


def test_it_finds_and_sizes_berries(model, scene):
    found = model(Frame(scene.pixels))
    scores = pool_scores([score_photo(found, scene.labels, (480, 384))])
    assert scores.precision > 0.8
    assert scores.recall > 0.45
    if model.card.sizes == "none":
        assert np.isnan(found.ellipse).all()
    else:
        assert abs(scores.diameter_bias) < 0.1
        assert (found.ellipse[:, 2] >= found.ellipse[:, 3]).all()
    assert ((found.xy >= 0) & (found.xy < (480, 384))).all()
    assert ((found.score > 0) & (found.score <= 1)).all()
    assert set(found.bunch) - {-1} == set(range(found.bunch.max() + 1)) != set()


@pytest.mark.parametrize("zoom", [0.6, 5])
def test_the_photos_size_changes_little(model, scene, zoom):
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    resized = model(Frame(cv2.resize(scene.pixels, None, fx=zoom, fy=zoom, interpolation=method)))
    found = model(Frame(scene.pixels))
    assert len(resized) == pytest.approx(len(found), rel=0.15)
    expected = pytest.approx(zoom * np.median(found.diameter_px), rel=0.08, nan_ok=True)
    assert np.median(resized.diameter_px) == expected


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (300, 401)])
def test_a_blank_frame_has_no_fruit(model, shape):
    assert len(model(Frame(np.full((*shape, 3), 128, np.uint8)))) == 0


def test_threads_agree_and_leave_the_pixels_alone(model, scene):
    pixels = scene.pixels[..., ::-1].copy()[..., ::-1]
    pixels.flags.writeable = False
    alone = model(Frame(scene.pixels))
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(model, [Frame(pixels)] * 3):
            np.testing.assert_array_equal(found.xy, alone.xy)


def test_a_report_names_it_and_its_licence(model, scene, tmp_path):
    write_image(tmp_path / "vine.png", scene.pixels)
    result = count_photos(tmp_path / "vine.png", tmp_path / "out", model=model)
    assert result.total == len(model(Frame(scene.pixels)))
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert model.model_id in page
    assert model.card.licence in page


def test_none_needs_pytorch_and_the_default_needs_no_numba():
    script = (
        "import sys, cropload; cropload.load_model(); assert 'numba' not in sys.modules;"
        f"[*map(cropload.load_model, {detector_names()})]; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
