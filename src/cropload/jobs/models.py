"""Finding and loading models."""

from pathlib import Path

from cropload.detect.detector import Model
from cropload.runtime.card import Card, model_folder, model_id, read_card, shipped_names
from cropload.runtime.network import Network


def list_models() -> list[Card]:
    """The cards of the shipped models."""
    return [read_card(model_folder(name)) for name in shipped_names()]


def load_model(model: str | Path = "grape") -> Model:
    """Load a shipped model by name, or any model by its folder."""
    folder = model_folder(model)
    return open_model(folder, read_card(folder))


def open_model(folder: Path, card: Card) -> Model:
    """The networks in `folder`, run as `card` says."""
    scout, counter = (Network(folder / card.files[name]) for name in ("scout", "counter"))
    return Model(card, model_id(folder, card), scout, counter)
