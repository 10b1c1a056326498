import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from safetensors.torch import load_file
from scipy import ndimage
from torch import nn

from cropload import (
    Frame,
    InputError,
    TrainSettings,
    VineOptions,
    load_model,
    read_dataset,
    read_photo,
    synth_vines,
    train_model,
)
from cropload.core.edge_classes import BERRY, CLASSES
from cropload.core.types import FruitLabels, Labels
from cropload.io.labels.masks import read_instances
from cropload.io.photos import write_image
from cropload.runtime.card import model_folder
from cropload.train.crops import Crop
from cropload.train.deeplab import DeepLab
from cropload.train.edge_labels import PaintedExample, berry_classes, crop_instances
from cropload.train.examples import Example

BLANK = np.zeros((64, 64, 3), np.uint8)


@pytest.fixture(scope="module")
def vines(tmp_path_factory):
    options = VineOptions(
        width=416, height=320, berry_px=26, colour="green", light="shade", stage="full"
    )
    return synth_vines(tmp_path_factory.mktemp("vines"), 3, 5, options).out


def test_touching_berries_each_get_their_own_rim():
    instances = np.pad(np.repeat([[1, 2]], 5, 1).repeat(6, 0), 1)
    rows = ["".join(".oE"[value] for value in row) for row in berry_classes(instances, 2)]
    assert rows[:4] == ["............", ".EEEEEEEEEE.", ".EEEEEEEEEE.", ".EEoEEEEoEE."]
    assert not (berry_classes(instances, 3) == BERRY).any()


@given(arrays(np.int32, (4, 4), elements=st.integers(0, 3)), st.integers(1, 3))
def test_no_component_spans_two_berries(coarse, edge_px):
    instances = coarse.repeat(7, 0).repeat(7, 1)
    classes = berry_classes(instances, edge_px)
    np.testing.assert_array_equal(classes > 0, instances > 0)
    parts, count = ndimage.label(classes == BERRY)
    assert all(len(set(instances[parts == part])) == 1 for part in range(1, count + 1))


def test_a_four_colour_painting_is_scaled_before_its_edges_are_drawn(tmp_path):
    painting = np.zeros((16, 16, 3), np.uint8)
    painting[2:6, 2:6] = painting[2:6, 10:14] = (255, 0, 0)
    painting[2:6, 6:10] = (0, 0, 255)
    write_image(tmp_path / "painting.png", painting)
    # The painting has half the photo's size, and the crop twice that.
    example = Example.of(BLANK[:32, :32], Labels(FruitLabels([])))
    painted = PaintedExample(**vars(example), instances=read_instances(tmp_path / "painting.png"))
    classes = berry_classes(crop_instances(Crop(BLANK, painted, 2 * np.eye(2), np.zeros(2))), 2)
    cores = ndimage.find_objects(ndimage.label(classes == BERRY)[0])
    assert cores == [np.s_[10:22, left : left + 12] for left in (10, 26, 42)]


def test_dots_grow_into_ellipses_and_the_berry_in_front_takes_the_overlap():
    fruit = FruitLabels(
        [[20, 32], [36, 32]],
        ellipse=[[20, 32, 24, 20, np.pi / 2], [32, 32, 20, 20, 0]],
        visible_share=[1, 0.4],
    )
    numbers = crop_instances(Crop(BLANK, Example.of(BLANK, Labels(fruit)), np.eye(2), np.zeros(2)))
    assert ndimage.find_objects(numbers)[0] == np.s_[20:44, 10:30]
    assert numbers[32, [9, 26, 36, 42]].tolist() == [0, 1, 2, 0]


def test_the_shipped_int8_segmenter_matches_its_weights(vines):
    networks = nn.ModuleDict({"segmenter": DeepLab(CLASSES)}).eval()
    weights = load_file(model_folder("grape-edge") / "weights.safetensors")
    assert not networks.load_state_dict(weights, strict=False).missing_keys
    pixels = read_photo(read_dataset(vines)[0].path).pixels[32:288, 80:336]
    exact = networks["segmenter"](torch.tensor(pixels).permute(2, 0, 1)[None].float()).detach().numpy()
    rounded = load_model("grape-edge").segmenter(pixels)
    assert np.mean(exact.reshape(CLASSES, -1).argmax(0) == rounded.reshape(CLASSES, -1).argmax(0)) > 0.95


def test_an_edge_model_is_tuned_from_label_images_and_inherits_the_licence(vines, tmp_path):
    for part in ("images", "instances"):
        shutil.copytree(vines / part, tmp_path / "data" / part)
    settings = TrainSettings(minutes=0.005, start="grape-edge", kind="edge", edge_px=3)
    card = train_model(tmp_path / "data", tmp_path / "model", settings)
    assert (card.kind, card.edge_px, card.sizes, card.commercial_use) == ("edge", 3, "outline", False)
    assert "WGISD" in " ".join(card.data)
    assert card.scores["f1"] > 0.6
    assert load_model(tmp_path / "model").card == card


def test_a_radial_model_is_made_from_bunches_alone_without_pytorch(vines, tmp_path):
    for photo in read_dataset(vines):
        shutil.copy(photo.path, tmp_path)
        shapes = [
            {"label": "bunch", "shape_type": "rectangle", "points": box.reshape(2, 2).tolist()}
            for box in photo.labels.bunch_boxes
        ]
        (tmp_path / f"{photo.path.stem}.json").write_text(json.dumps({"shapes": shapes}))
    script = "import sys; sys.modules['torch'] = None; from cropload.cli.app import main; main()"
    command = ["train", tmp_path, "--kind", "radial", "--out", tmp_path / "model"]
    subprocess.run([sys.executable, "-c", script, *command], check=True)
    model = load_model(tmp_path / "model")
    assert model.card.commercial_use
    assert len(model(Frame(read_photo(photo.path).pixels))) > 20


def test_a_radial_model_keeps_its_scouts_limits_and_needs_marks(vines, tmp_path):
    assert not train_model(
        vines, tmp_path / "a", TrainSettings(kind="radial", start="grape")
    ).commercial_use
    write_image(tmp_path / "bare/a.png", BLANK)
    (tmp_path / "bare/a.txt").touch()
    with pytest.raises(InputError, match="Mark more bunches"):
        train_model(tmp_path / "bare", tmp_path / "b", TrainSettings(kind="radial"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": "grape-edge"}, "--kind edge"),
        ({"start": "grape-radial", "kind": "edge"}, "--kind radial"),
        ({"edge_px": 2}, "only for --kind edge"),
        ({"kind": "edge", "edge_px": 0}, "--edge-px"),
        ({"kind": "radial", "rate": 0.1}, "no network"),
    ],
)
def test_options_of_another_kind_are_refused(vines, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train_model(vines, tmp_path, TrainSettings(**settings))


@pytest.mark.parametrize("content", [b"", b"not an array"])
def test_damaged_examples_are_named(tmp_path, content):
    folder = shutil.copytree(model_folder("grape-radial"), tmp_path / "model")
    (folder / "examples.npy").write_bytes(content)
    with pytest.raises(InputError, match=r"examples\.npy"):
        load_model(folder)
