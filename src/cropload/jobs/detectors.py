"""One form for a shipped model, a model's folder and a user's own detector."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import Detections, Detector, Frame
from cropload.jobs.parallel import usable_cores


@dataclass(frozen=True)
class NamedDetector:
    """A detector whose results are checked, with what a report says of it.

    Attributes:
        workers: how many threads may call it by default; a plug-in gets one.
    """

    detect: Detector
    model_id: str
    name: str
    licence: str
    workers: int

    @property
    def description(self) -> str:
        name = self.name if self.name == self.model_id else f"{self.name} ({self.model_id})"
        return f"{name}, {self.licence}"

    def __call__(self, frame: Frame) -> Detections:
        fruit = self.detect(frame)
        if not isinstance(fruit, Detections):
            raise TypeError(f"The detector returned {type(fruit).__name__}, not cropload.Detections.")
        if not np.isfinite(fruit.xy).all():
            raise InputError("The detector gave a fruit a position that is not a number.")
        return fruit


def named_detector(
    model: str | Path | Detector, meanwhile: Callable[[], object] | None = None
) -> NamedDetector:
    """Load `model` if it is a name or a folder. A plug-in without `model_id` goes by its own name.

    `meanwhile` runs on another core while the networks compile.
    """
    if isinstance(model, NamedDetector):
        return model
    if not callable(model):
        from cropload.jobs.models import load_model

        with ThreadPoolExecutor(1) as helper:
            if meanwhile:
                helper.submit(meanwhile)
            model = load_model(model)
    name = getattr(model, "__name__", type(model).__name__)
    model_id = str(getattr(model, "model_id", name))
    if (card := getattr(model, "card", None)) is None:
        return NamedDetector(model, model_id, name, "licence not stated", 1)
    licence = card.licence + ("" if card.commercial_use else ", non-commercial use only")
    cores = usable_cores()
    # A spare thread keeps the cores busy while another waits for the interpreter.
    return NamedDetector(model, model_id, card.name, licence, cores + (cores > 1))
