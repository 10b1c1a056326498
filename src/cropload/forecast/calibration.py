"""A calibration that is kept, and its use in another season or block."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from cropload.core.errors import InputError
from cropload.core.ids import id_key
from cropload.forecast.fit import TERMS, Fit, Method
from cropload.forecast.predict import Growth
from cropload.forecast.settings import BlockSettings, Positive

TRANSFER_ERROR = 0.05
"""How much the hidden share may differ in another season or a like block. The paper missed by 4-4.5%."""


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())


class Setup(_Stored):
    """Everything that changes what share of the fruit gets counted. Empty text is "not stated"."""

    model_id: str = ""
    capture: str = ""
    sides: int = 1
    trellis: str = ""


class Calibration(_Stored):
    """One block's line from count to weight.

    Attributes:
        samples: how many weighed plants it rests on; 0 for a harvest total.
        berry_weight_g: the berry weight that the fit's kilograms go with, if known.
        growth_factor: from the fit's kilograms to that season's harvest.
    """

    block: str
    setup: Setup
    method: Method
    samples: int
    berry_weight_g: Positive | None
    growth_factor: Positive
    fit: Fit

    def transfer(
        self, setup: Setup, settings: BlockSettings, typical_count: float
    ) -> tuple[Fit, Growth]:
        """The fit and growth for other counts, which must have been made the same way."""
        for name, stored in self.setup:
            if id_key(str(stored)) != id_key(str(given := getattr(setup, name))):
                raise InputError(
                    f"The calibration has {name} {stored or 'not stated'}, but these counts have "
                    f"{given or 'not stated'}. The model, capture, sides and trellis must be the same."
                )
        growth = self._growth(settings)
        # The intercept answers noise between plants, not a heavier season: the whole line scales.
        scale = typical_count / self.fit.typical_count
        pull = np.reshape(list(self.fit.row_pull_kg.values()), (-1, TERMS))
        covariance = np.array(self.fit.covariance) + self.fit.row_effect**2 * pull.T @ pull
        fit = Fit(
            typical_count=typical_count,
            coefficients_kg=(scale * np.array(self.fit.coefficients_kg)).tolist(),
            covariance=(scale**2 * covariance).tolist(),
            scatter_kg=scale * self.fit.scatter_kg,
            degrees_of_freedom=self.fit.degrees_of_freedom,
            row_effect=self.fit.row_effect,
        )
        return fit, Growth(growth.factor, float(np.hypot(growth.error, TRANSFER_ERROR)))

    def _growth(self, settings: BlockSettings) -> Growth:
        target, assumed, word = settings.berry_at_harvest_g, settings.berry_weight_error, settings.word
        if target and self.berry_weight_g:
            return Growth(target / self.berry_weight_g, 0.0 if settings.at_harvest else assumed)
        if target:
            raise InputError(
                f"The calibration was made without a {word} weight, so it cannot be scaled to another. "
                f"Make it again with --{word}-weight-g, or give only --at-harvest to assume the fruit "
                "of its own harvest."
            )
        if settings.at_harvest or settings.growth_factor == 1:
            return Growth(self.growth_factor, assumed)
        if settings.growth_factor and self.growth_factor != 1:
            return Growth(settings.growth_factor, assumed)
        raise InputError(
            f"A stored calibration needs the {word} weight at harvest (--harvest-{word}-weight-g), "
            "or --at-harvest to assume the fruit of its own harvest."
        )


class CalibrationFile(_Stored):
    """The content of `calibration.json`."""

    version: Literal[1]
    blocks: list[Calibration]
