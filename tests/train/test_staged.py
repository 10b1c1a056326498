import cv2
import numpy as np
import pytest
import torch
from cutouts import RED, ball
from hypothesis import given
from hypothesis import strategies as st

import cropload
from cropload import Card, Frame
from cropload.detect.deeplab import DeepLabModel
from cropload.io.photos import write_image
from cropload.jobs.adapt.paper import deeplab_card
from cropload.jobs.adapt.run import adapt_model
from cropload.jobs.adapt.settings import AdaptSettings
from cropload.runtime.network import Network
from cropload.synth.tabletop import draw_table
from cropload.train import staged
from cropload.train.export import export_int8
from cropload.train.resnet import ResNetDeepLab


def redness(pixels):
    """A stand-in for the network."""
    cells = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.stack([cells[..., 1], cells[..., 0]]) / 20


@pytest.mark.parametrize("zoom", [1, 8])
def test_touching_fruit_is_split_and_sized(zoom):
    pixels = np.full((200 * zoom, 301 * zoom, 3), (40, 200, 40), np.uint8)
    for x, y, radius in ((60, 60, 25), (100, 60, 20), (200, 120, 30)):
        cv2.circle(pixels, (x * zoom, y * zoom), radius * zoom, (200, 40, 40), -1)
    pixels[120 * zoom :] = (40, 200, 40)
    model = DeepLabModel(deeplab_card(Card("red", "", True, [], "", "none", False)), "", redness)
    fruit, numbers = model.segment(Frame(pixels))
    assert fruit.diameter_px / zoom == pytest.approx([50, 40, 60], rel=0.07)
    assert fruit.visible_share == pytest.approx([1, 1, 0.5], abs=0.07)
    assert numbers.shape == pixels.shape[:2]
    assert numbers[*fruit.xy.astype(int).T[::-1]].tolist() == [1, 2, 3]
    assert len(model(Frame(pixels[:9, :3]))) == 0


@given(st.integers(0, 500), st.integers(0, staged.AUGMENTATIONS - 1), st.floats(0, 64), st.floats(0, 64))
def test_a_variation_moves_the_mask_with_the_pixels(photo, number, x, y):
    crop = staged.varied_crop(staged.Masked(*ball(RED)), staged.variation(photo, number), (x, y))
    assert ((crop.pixels[..., 0] > crop.pixels[..., 1].astype(int) + 25) == crop.mask).mean() > 0.94


def test_the_int8_network_answers_as_the_trained_one(tmp_path):
    torch.manual_seed(0)
    pixels = draw_table([ball(RED)], "wood", np.random.default_rng(0), fruit_px=30, size=(128, 96))[0]
    network, batch = ResNetDeepLab(), torch.from_numpy(pixels).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        expected = network.eval()(batch)[0].numpy()
    export_int8(network, [batch], tmp_path / "n.onnx")
    spread = expected.std((1, 2)).mean()
    assert np.abs(Network(tmp_path / "n.onnx")(pixels) - expected).mean() < 0.3 * spread


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """Small photos, and a recipe that needs no download and trains on small mosaics."""
    monkeypatch.setattr(ResNetDeepLab, "load_imagenet", lambda network: None)
    monkeypatch.setattr(staged, "CROPS_A_SIDE", 1)
    rng = np.random.default_rng(0)
    for name, ground, fruit in (
        ("picked", "paper", 3),
        ("sunlit", "wood", 3),
        ("field", "cloth", 2),
        ("bare", "cloth", 0),
    ):
        pixels, _ = draw_table(
            [ball(RED)], ground, rng, sunlit=name == "sunlit", fruit=fruit, fruit_px=40, size=(192, 160)
        )
        write_image(tmp_path / name / "a.png", pixels)
    write_image(tmp_path / "picked/blank.png", np.full((64, 64, 3), 200, np.uint8))
    (tmp_path / "field/a.txt").write_text("no reader would take this for labels")
    return tmp_path


def test_fia_goes_through_its_stages_resumes_and_gives_a_model(folders):
    settings, out, steps = AdaptSettings("apple", "fia", minutes=0.002), folders / "model", []

    def adapt(stop_at):
        def on_step(doing, spent_s):
            steps.append(doing)
            if doing == stop_at:
                raise KeyboardInterrupt

        return adapt_model(
            folders / "picked",
            folders / "field",
            out,
            settings,
            sunlit=folders / "sunlit",
            on_step=on_step,
        )

    with pytest.raises(KeyboardInterrupt):
        adapt("Stage 2-ce: training")
    steps.clear()
    adapted = adapt(None)
    assert {step for step in steps if "training" in step} == {
        "Stage 2-ce: training",
        "Stage 3-fia: training",
    }
    assert [line.split(":")[0] for line in adapted.left_out] == ["blank.png"]
    assert [path.parts[-3] for path in sorted(out.glob("stages/*/pictures/*"))] == [
        "1-first-ce",
        "2-ce",
        "3-fia",
    ]
    assert (adapted.card.kind, adapted.card.crop) == ("deeplab", "apple")
    cropload.count_photos(folders / "field", folders / "counted", model=out)
    assert "a.png" in (folders / "counted/counts.csv").read_text()


def test_tna_learns_that_its_negatives_hold_no_fruit(folders, monkeypatch):
    taught = []

    def train(sets, unlabelled, path, **options):
        taught.append([[photo.mask.any() for photo in one.photos] for one in sets])
        path.touch()

    monkeypatch.setattr("cropload.jobs.adapt.paper.train_segmenter", train)
    settings = AdaptSettings(recipe="tna")
    with pytest.raises(cropload.InputError, match="--negatives"):
        adapt_model(folders / "picked", [], folders / "model", settings)
    adapt_model(folders / "picked", [], folders / "model", settings, negatives=folders / "bare")
    assert taught == [[[True]], [[True], [False]]]
