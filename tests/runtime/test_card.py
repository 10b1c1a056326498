import json
import shutil

import pytest
from typer.testing import CliRunner

from cropload import InputError, list_models, load_model
from cropload.cli.app import app
from cropload.runtime.card import model_folder


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model_folder("grape"), tmp_path / "módel")


def edit_card(folder, **changes):
    path = folder / "card.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_id_follows_weights_and_thresholds_but_not_the_name(folder):
    edit_card(folder, name="mine")
    assert (
        load_model(folder).model_id == load_model("grape").model_id != load_model("grape-open").model_id
    )
    edit_card(folder, thresholds={"region": 0.2, "fruit": 0.77})
    assert load_model(folder).model_id != load_model("grape").model_id


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "newer cropload"),
        ({"thresholds": {"fruit": 1.5}}, "between 0 and 1"),
        ({"thresholds": {"fruit": "high"}}, "model card"),
        ({"colour": "red"}, "colour"),
        ({"files": {}}, "names no file"),
        ({"sizes": "Outline"}, "sizes"),
        ({"commercial_use": "false"}, "commercial_use"),
    ],
)
def test_a_faulty_card_is_named(folder, changes, message):
    edit_card(folder, **changes)
    with pytest.raises(InputError, match=message):
        load_model(folder)


def test_a_damaged_network_is_named(folder):
    (folder / "counter.onnx").write_bytes(b"not a network")
    with pytest.raises(InputError, match=r"counter\.onnx"):
        load_model(folder)


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(InputError, match="grape, grape-edge, grape-open"):
        load_model("gape")


def test_only_the_models_without_wgisd_are_for_commercial_use():
    assert {card.name: card.commercial_use for card in list_models()} == {
        "apple": True,
        "medjool": True,
        "pomegranate": True,
        "grape": False,
        "grape-edge": False,
        "grape-open": True,
        "grape-radial": False,
    }
    assert all(card.commercial_use != ("WGISD" in " ".join(card.data)) for card in list_models())
    assert "non-commercial" in CliRunner().invoke(app, ["models"]).output
