"""What a user may choose about teaching a new crop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from cropload.core.errors import InputError

Recipe = Literal["default", "tna", "fia"]
OnStep = Callable[[str, float], None]
"""Is told what is being done, and the seconds of training spent so far."""


@dataclass(frozen=True)
class AdaptSettings:
    """How to adapt. docs/adapt.md explains each field.

    Attributes:
        crop: the crop's name, which gives reports their words.
        minutes: the training time of all stages together.
        teacher: a file of DINOv2-S weights; by default they are downloaded once.
        credits: lines for the card that name the data; by default the folders' names.
    """

    crop: str = "fruit"
    recipe: Recipe = "default"
    minutes: float = 5.0
    teacher: str | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    seed: int = 0
    licence: str | None = None
    non_commercial: bool = False
    credits: Sequence[str] = ()
    command: str = "cropload.adapt_model"

    def __post_init__(self) -> None:
        if not 0 < self.minutes < math.inf:
            raise InputError("The minutes must be above 0.")
        if self.recipe not in get_args(Recipe):
            raise InputError(f"The recipe is one of {', '.join(get_args(Recipe))}, not {self.recipe!r}.")
