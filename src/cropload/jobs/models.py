"""Finding and loading models."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from cropload.core.errors import InputError
from cropload.detect.detector import CounterModel, Model
from cropload.runtime.card import Card, model_folder, model_id, read_card, shipped_names
from cropload.runtime.gpu import GpuNetwork
from cropload.runtime.network import MapFunction, Network

BACKENDS: dict[str, Callable[[Path], MapFunction]] = {"cpu": Network, "cuda": GpuNetwork}


def list_models() -> list[Card]:
    """The cards of the shipped models."""
    return [read_card(model_folder(name)) for name in shipped_names()]


def load_model(model: str | Path = "grape", device: str = "cpu") -> Model:
    """Load a shipped model by name, or any model by its folder, to run on `cpu` or `cuda`."""
    folder = model_folder(model)
    return open_model(folder, read_card(folder), device)


def open_model(folder: Path, card: Card, device: str = "cpu") -> Model:
    """The files in `folder`, run as `card` says."""
    if card.kind == "thinning":
        raise InputError(
            f"{card.name} finds where to cut a date bunch, and counts no fruit. "
            "Use it with `cropload thin`."
        )
    if (backend := BACKENDS.get(device.lower())) is None:
        raise InputError(f"The device is {' or '.join(BACKENDS)}, not '{device}'.")
    files = {name: folder / file for name, file in card.files.items()}
    if card.kind == "deeplab":
        from cropload.detect.deeplab import DeepLabModel

        return DeepLabModel(card, model_id(folder, card), backend(files["segmenter"]))
    with ThreadPoolExecutor() as pool:
        compiled = pool.map(backend, [files[n] for n in ("scout", "counter", "segmenter") if n in files])
        scout, *closer = compiled
    common = card, model_id(folder, card), scout
    # Imported only here, because Numba would slow the start of every count.
    if card.kind == "edge":
        from cropload.detect.edge import EdgeModel

        return EdgeModel(*common, *closer)
    if card.kind == "radial":
        from cropload.detect.appearance import Appearance
        from cropload.detect.radial import RadialModel

        try:
            return RadialModel(*common, Appearance(np.load(files["examples"])))
        except (ValueError, EOFError) as error:
            raise InputError(f"{files['examples']} does not hold a model's examples.") from error
    return CounterModel(*common, *closer)
