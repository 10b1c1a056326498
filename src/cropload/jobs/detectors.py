"""One form for a shipped model, a model's folder and a user's own detector."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cropload.core.columns import Ints
from cropload.core.crops import Crop, crop_named
from cropload.core.errors import InputError
from cropload.core.masks import segment
from cropload.core.types import Detections, Detector, Frame
from cropload.jobs.parallel import usable_cores
from cropload.runtime.card import Card, model_folder, model_id, read_card, shipped_names


@dataclass(frozen=True)
class NamedDetector:
    """A detector whose results are checked, with what a report says of it. It can go to other processes.

    Attributes:
        card: None for a plug-in.
        identified: whether `model_id` changes when the detector does, so that results can be kept.
    """

    detect: Detector
    model_id: str
    name: str
    card: Card | None = None
    identified: bool = True

    @property
    def licence(self) -> str:
        if self.card is None:
            return "licence not stated"
        return self.card.licence + ("" if self.card.commercial_use else ", non-commercial use only")

    @property
    def description(self) -> str:
        name = self.name if self.name == self.model_id else f"{self.name} ({self.model_id})"
        return f"{name}, {self.licence}"

    @property
    def crop(self) -> Crop:
        """The card's crop. A plug-in may name its own in a `crop` attribute, or gets plain words."""
        return crop_named(self.card.crop if self.card else str(getattr(self.detect, "crop", "")))

    @property
    def workers(self) -> int:
        """How many threads may call it by default. A plug-in gets one."""
        cores = usable_cores() if self.card else 1
        # A spare thread keeps the cores busy while another waits for the interpreter.
        return cores + (cores > 1)

    def __call__(self, frame: Frame) -> Detections:
        return _checked(self.detect(frame))

    def segment(self, frame: Frame) -> tuple[Detections, Ints]:
        fruit, numbers = segment(
            self.detect if hasattr(self.detect, "segment") else self.__call__, frame
        )
        return _checked(fruit), numbers


def _checked(fruit: object) -> Detections:
    if not isinstance(fruit, Detections):
        raise TypeError(f"The detector returned {type(fruit).__name__}, not cropload.Detections.")
    if not np.isfinite(fruit.xy).all():
        raise InputError("The detector gave a fruit a position that is not a number.")
    return fruit


@dataclass(frozen=True)
class _StoredModel:
    """A model that travels as its name or folder, and is loaded once in each process that gets it."""

    where: str | Path
    device: str
    model_id: str
    loaded: Detector | None = None

    def __call__(self, frame: Frame) -> Detections:
        assert self.loaded, "a model for a cluster runs on its workers"
        return self.loaded(frame)

    def segment(self, frame: Frame) -> tuple[Detections, Ints]:
        return segment(self.loaded or self.__call__, frame)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_on_worker, (self.where, self.device, self.model_id)


def _load(where: str | Path, device: str, expected_id: str) -> _StoredModel:
    from cropload.jobs.models import load_model

    model = load_model(where, device=device)
    if model.model_id != expected_id:
        raise InputError(f"A worker's model {where} is {model.model_id}, not {expected_id}.")
    return _StoredModel(where, device, expected_id, model)


@lru_cache(maxsize=2)
def _load_on_worker(where: str | Path, device: str, expected_id: str) -> _StoredModel:
    return _load(where, device, expected_id)


def named_detector(
    model: str | Path | Detector,
    meanwhile: Callable[[], object] | None = None,
    *,
    device: str = "cpu",
    load: bool = True,
) -> NamedDetector:
    """Load `model` if it is a name or a folder. A plug-in without `model_id` goes by its own name.

    Args:
        meanwhile: runs on another core while the networks compile.
        load: False if only other processes will run it. This machine then needs no GPU.
    """
    if isinstance(model, NamedDetector):
        return model
    if callable(model):
        if device != "cpu":
            raise InputError("A device applies to a model's name or folder, not to a loaded detector.")
        card, given_id = getattr(model, "card", None), getattr(model, "model_id", None)
        name = card.name if card else getattr(model, "__name__", type(model).__name__)
        return NamedDetector(model, str(given_id or name), name, card, given_id is not None)
    folder = model_folder(model)
    card = read_card(folder)
    stored = _StoredModel(
        model if model in shipped_names() else folder.absolute(), device, model_id(folder, card)
    )
    if load:
        with ThreadPoolExecutor(1) as helper:
            if meanwhile:
                helper.submit(meanwhile)
            stored = _load(stored.where, device, stored.model_id)
    return NamedDetector(stored, stored.model_id, card.name, card)
