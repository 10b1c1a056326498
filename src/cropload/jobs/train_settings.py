"""What a user may choose about training."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cropload.core.errors import InputError
from cropload.runtime.card import (
    EDGE_WIDTHS_PX,
    FILES,
    Kind,
)

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class TrainSettings:
    """How to train. docs/train.md explains each field.

    Attributes:
        start: a shipped model's name or a model's folder to fine-tune; None to train from scratch.
        crop: the crop's name, which gives reports their words; by default the start's, or `fruit`.
        weights: each data folder's share of the crops; by default, its share of the photos.
        rate: the highest learning rate; by default lower for fine-tuning than from scratch.
        credits: lines for the card that name the data; by default the folders' names.
        kind: the default detector, or one of those in docs/published-methods.md.
        edge_px: the width of the `edge` kind's edge class; by default 2.
    """

    minutes: float = 20.0
    start: str | Path | None = None
    crop: str | None = None
    val: Folder | None = None
    negatives: Folder | None = None
    weights: Sequence[float] = ()
    classes: Collection[str] = ()
    rate: float | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    seed: int = 0
    licence: str | None = None
    non_commercial: bool = False
    credits: Sequence[str] = ()
    command: str = "cropload.train_model"
    kind: Kind = "scout-counter"
    edge_px: int | None = None

    def __post_init__(self) -> None:
        numbers = [self.minutes, *self.weights, 1 if self.rate is None else self.rate]
        if not all(0 < number < math.inf for number in numbers):
            raise InputError("The minutes, the weights and the learning rate must be above 0.")
        if self.kind not in FILES:
            raise InputError(f"The kind is one of {', '.join(FILES)}, not {self.kind!r}.")
        if self.edge_px is not None and (self.kind != "edge" or self.edge_px not in EDGE_WIDTHS_PX):
            raise InputError(f"--edge-px is one of {EDGE_WIDTHS_PX}, and only for --kind edge.")
        if self.kind == "radial" and (self.weights or self.rate):
            raise InputError("--kind radial trains no network, so it takes no --weight or --rate.")
