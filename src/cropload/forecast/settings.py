"""What a grower says about a block and its season."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cropload.core.crops import crop_named
from cropload.core.errors import InputError
from cropload.forecast.predict import Growth

ASSUMED_BERRY_WEIGHT_ERROR = 0.1
_FEWEST_PLANTS_PER_HA, _LEAST_KG_PER_PLANT = 5, 0.03
Positive = Annotated[float, Field(gt=0, le=1e9)]


class Season(BaseModel):
    """How far the fruit has grown. In the names, `fruit_` may stand for `berry_`.

    Attributes:
        berry_weight_g: the mean weight of one fruit when the plants were counted and weighed.
        harvest_berry_weight_g: the one expected at harvest.
        growth_factor: harvest weight over weight now, in place of the two berry weights.
        at_harvest: the fruit has stopped growing.
        berry_weight_error: the standard deviation of the expected weight or factor, as a share.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    berry_weight_g: Positive | None = None
    harvest_berry_weight_g: Positive | None = None
    growth_factor: Positive | None = None
    at_harvest: bool = False
    berry_weight_error: float = Field(default=ASSUMED_BERRY_WEIGHT_ERROR, ge=0, le=0.5)

    @model_validator(mode="before")
    @classmethod
    def _in_any_words(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            str(name).replace("fruit_weight", "berry_weight"): value for name, value in given.items()
        }

    @property
    def word(self) -> str:
        """`berry` or `fruit`, as in the options' names."""
        return "fruit"

    @model_validator(mode="after")
    def _one_stage(self) -> Self:
        if self.growth_factor and (self.at_harvest or self.harvest_berry_weight_g):
            raise ValueError(
                f"give a growth factor, a harvest {self.word} weight or at-harvest, not two of them"
            )
        factor = self._factor()
        if factor is not None and self.at_harvest and factor != 1:
            raise ValueError(f"at harvest, the {self.word} weights now and at harvest cannot differ")
        if factor is not None and not 0.7 <= factor <= 200:
            raise ValueError(
                f"fruit does not grow {factor:.3g}-fold: are the weights swapped, or not in g?"
            )
        return self

    def _factor(self) -> float | None:
        if self.berry_weight_g and self.harvest_berry_weight_g:
            return self.harvest_berry_weight_g / self.berry_weight_g
        return self.growth_factor

    def growth(self) -> Growth:
        """From weights taken now to harvest weights."""
        if self.at_harvest:
            return Growth()
        if factor := self._factor():
            return Growth(factor, self.berry_weight_error)
        raise InputError(
            f"Fruit weighed before harvest will still grow. Give the {self.word} weight now and at "
            f"harvest (--{self.word}-weight-g and --harvest-{self.word}-weight-g), or --growth-factor, "
            "or --at-harvest."
        )

    @property
    def berry_now_g(self) -> float | None:
        """The berry weight now, however it was given."""
        return self.berry_weight_g or (self.harvest_berry_weight_g if self.at_harvest else None)

    @property
    def berry_at_harvest_g(self) -> float | None:
        """The berry weight at harvest, however it was given."""
        factor = 1.0 if self.at_harvest else self.growth_factor
        grown = self.berry_weight_g * factor if self.berry_weight_g and factor else None
        return self.harvest_berry_weight_g or grown


class BlockSettings(Season):
    """A block's size, set-up and season. Everything is optional.

    Attributes:
        plants: how many the whole block has, listed or not.
        area_ha: the whole block's.
        trellis: any name; a stored calibration must have the same.
        capture: how the fruit was counted, if the plants' table does not say.
        crop: what is grown, if the plants' table does not say.
        like: the block whose calibration this one borrows when it has no samples.
        harvest_kg: the whole block's weighed harvest, to calibrate from.
    """

    plants: int | None = Field(default=None, gt=0, le=10**8)
    area_ha: Positive | None = None
    trellis: str = ""
    capture: str = ""
    crop: str = ""
    like: str = ""
    harvest_kg: Positive | None = None

    @property
    def word(self) -> str:
        return "berry" if crop_named(self.crop).in_bunches else "fruit"

    @model_validator(mode="after")
    def _right_units(self) -> Self:
        if self.plants and self.area_ha and self.plants / self.area_ha < _FEWEST_PLANTS_PER_HA:
            raise ValueError(f"{self.plants} plants do not fill {self.area_ha:g} ha: is the area in m²?")
        if self.plants and self.harvest_kg and self.harvest_kg / self.plants < _LEAST_KG_PER_PLANT:
            raise ValueError(
                f"{self.harvest_kg:g} kg is too little for {self.plants} plants: is it in tonnes?"
            )
        return self
