import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch import nn

from cropload import (
    Frame,
    InputError,
    TrainSettings,
    VineOptions,
    load_model,
    read_dataset,
    render_vines,
    synth_vines,
    train_model,
)
from cropload.core.maps import Counter
from cropload.core.types import FruitLabels, Labels
from cropload.detect.counter import decode_maps
from cropload.runtime.card import model_folder
from cropload.train.counter_task import CounterTask
from cropload.train.crops import Crop
from cropload.train.examples import Example, Pool, Source
from cropload.train.scout_task import ScoutTask

SMALL = VineOptions(width=320, height=256, berry_px=22, colour="green", light="shade")


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    return synth_vines(tmp_path_factory.mktemp("vines"), 3, 5, SMALL).out


@pytest.fixture
def dotted(outlined, tmp_path):
    folder = tmp_path / "dots"
    folder.mkdir()
    for photo in read_dataset(outlined):
        shutil.copy(photo.path, folder)
        fruit = photo.labels.fruit
        np.savetxt(
            folder / f"{photo.path.stem}-berries.txt", fruit.xy[fruit.visible_share > 0.2], "%d", "\t"
        )
    return folder


@given(st.floats(0, np.pi), st.floats(-3, 3), st.sampled_from([-1, 1]), st.floats(1.1, 2))
def test_a_target_decodes_to_its_own_ellipse(angle, turn, mirror, aspect):
    ellipse = [52, 47, 24 * aspect**0.5, 24 / aspect**0.5, angle]
    labels = Labels(FruitLabels([[50, 50]], ellipse=[ellipse], visible_share=[0.6]))
    pixels = np.full((128, 128, 3), 99, np.uint8)
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * [[mirror], [1]]
    crop = Crop(pixels, Example.of(pixels, labels), linear, 64.7 - linear @ [50, 50])
    maps = np.nan_to_num(CounterTask().target(crop)).transpose(2, 0, 1)
    maps[Counter.HEAT] = torch.logit(torch.from_numpy(maps[Counter.HEAT]), 1e-4).numpy()

    (found,) = decode_maps(maps, 0.5).ellipse
    np.testing.assert_allclose(found[:4], [*crop.place(np.array(ellipse[:2])), *ellipse[2:4]], atol=0.01)
    along = linear @ [np.cos(angle), np.sin(angle)]
    assert abs(along @ [np.cos(found[4]), np.sin(found[4])]) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["grape", "grape-open"])
def test_shipped_int8_networks_match_their_weights(name):
    networks = nn.ModuleDict({task.name: task.network() for task in (ScoutTask(), CounterTask())}).eval()
    networks.load_state_dict(load_file(model_folder(name) / "weights.safetensors"))
    pixels, model = render_vines(3, SMALL).pixels, load_model(name)
    for key, network in networks.items():
        exact = network(torch.tensor(pixels).permute(2, 0, 1)[None].float())[0, 0].sigmoid()
        assert (exact - torch.tensor(getattr(model, key)(pixels)[0]).sigmoid()).abs().mean() < 0.02


def test_fine_tuning_on_dots_keeps_sizes_and_inherits_the_licence(dotted, tmp_path):
    card = train_model(dotted, tmp_path / "tuned", TrainSettings(minutes=0.02, start="grape"))
    assert (card.commercial_use, card.sizes, card.bunches) == (False, "outline", True)
    assert "WGISD" in " ".join(card.data)
    frame = Frame(render_vines(3, SMALL).pixels)
    before, after = (np.median(load_model(m)(frame).diameter_px) for m in ("grape", tmp_path / "tuned"))
    assert after == pytest.approx(before, rel=0.08)


def test_an_interrupted_run_resumes_and_other_data_is_refused(dotted, outlined, tmp_path):
    out, settings, seen = tmp_path / "model", TrainSettings(minutes=0.03), []

    def interrupt(network, spent_s, loss):
        if network == "counter":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(dotted, out, settings, interrupt)
    card = train_model(dotted, out, settings, lambda network, *_: seen.append(network))
    assert set(seen) == {"counter"}
    # Dots alone teach no size.
    assert (card.sizes, card.bunches) == ("none", False)
    assert np.isnan(load_model(out)(Frame(render_vines(3, SMALL).pixels)).diameter_px).all()
    with pytest.raises(InputError, match="other data"):
        train_model(outlined, out, settings)


def test_one_photo_is_too_few(dotted, tmp_path):
    for path in sorted(dotted.iterdir())[2:]:
        path.unlink()
    with pytest.raises(InputError, match="at least two photos"):
        train_model(dotted, tmp_path / "model")


def test_a_pool_over_its_budget_still_reaches_every_photo():
    def load(width):
        return lambda: Example.of(np.zeros((10, width, 3), np.uint8), Labels(FruitLabels([])))

    pool, rng = (
        Pool([Source([load(10 + n) for n in range(12)])], budget_bytes=1500),
        np.random.default_rng(0),
    )
    assert len({pool.draw(rng).photo.width for _ in range(6000)}) == 12
    assert len(pool._loaded[0]) <= 5
