import numpy as np
import pytest

pytest.importorskip("torch")

from cropload.dates.views import Axis, Reader
from cropload.io.photos import encode_jpeg
from cropload.runtime.network import Network
from cropload.train.date_networks import train_date_networks
from cropload.train.date_tasks import ReaderTask, Scene


def dotted_scene():
    """A white dot at the base of a slanting axis, and another at the cut, 30 cm along it."""
    axis, pixels = Axis(np.array([150.0, 260.0]), 0.5, 2.5), np.zeros((400, 400, 3), np.uint8)
    for x, y in (axis.place(0, up_cm).round().astype(int) for up_cm in (0, 30)):
        pixels[y - 3 : y + 3, x - 3 : x + 3] = 255
    truth = np.array([0, 0, 0, 3.5, 0, 1, 20, 25, 30, np.nan, np.nan, np.nan], np.float32)
    return Scene(encode_jpeg(pixels), axis, np.full((100, 100, 3), 60, np.uint8), truth, 0.1)


def test_targets_follow_the_view_through_turns_mirrors_and_stretches():
    scene = dotted_scene()
    pixels, targets = ReaderTask([scene], [Scene(scene.jpeg)]).draw(np.random.default_rng(0))
    truths = targets[:, -4:].flatten(1).numpy()
    assert truths[0, Reader.PRESENCE] == 0 and truths[:, Reader.PRESENCE].sum() >= 9
    for view, truth in zip(pixels.numpy(), truths, strict=True):
        if truth[Reader.PRESENCE]:
            length_cm, turn = truth[Reader.LEVELS][2] - truth[Reader.BASE_Y], truth[Reader.TURN]
            for place_cm in (truth[:2], truth[:2] + length_cm * np.array([np.sin(turn), np.cos(turn)])):
                x, y = (Reader.BASE_PX + place_cm * [10, -10] / Reader.MM_PER_PX).astype(int)
                assert view[:, y, x].mean() > view.mean() + 20


def test_training_writes_networks_that_run(tmp_path):
    scene, losses = dotted_scene(), []
    train_date_networks(
        [scene],
        [Scene(scene.jpeg)],
        tmp_path,
        tmp_path / "work",
        seconds=0.01,
        rate=1e-3,
        on_step=lambda name, spent_s, loss: losses.append(loss),
    )
    maps = Network(tmp_path / "reader.onnx")(np.zeros((Reader.HEIGHT, Reader.WIDTH, 3), np.uint8))
    assert maps.shape == (Reader.CHANNELS, 40, 32) and len(losses) >= 2 and np.isfinite(losses).all()
