"""The line from a plant's count to its weight.

Counts enter as `load`: the count over the block's typical count. The weight is

    slope * load + intercept * bearing + bare * (1 - bearing) + sizing * load * size

where `bearing` rises from 0 with no fruit in sight to 1 at a quarter of the typical count. A noisy
count calls for an intercept, and `bearing` keeps that intercept from putting fruit on gaps. `size` says
how much larger the plant's berries look than the block's; the samples decide how far to believe it.
"""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from cropload.core.columns import Bools, Floats
from cropload.forecast.counts import PlantCounts
from cropload.forecast.rows import ASSUMED_ROW_EFFECT, ENOUGH_ROWS, split_variance

Method = Literal["regression", "ratio"]
MIN_SAMPLES = 3

_BEARING_LOAD = 0.25
# What is believed before weighing, in shares of a typical plant's weight. The slope is free.
_PRIOR_MEAN = np.array([0.0, 0.2, 0.0, 0.5])
_PRIOR_PRECISION = np.diag([0.0, 0.3**-2, 0.1**-2, 0.5**-2])
_LEAST_SCATTER = 0.01
# The paper's 17-19% mean error per vine, as a standard deviation.
_ASSUMED_SCATTER = 0.23

TERMS = len(_PRIOR_MEAN)
_PerTerm = tuple[float, float, float, float]


class Fit(BaseModel):
    """A fitted line and its uncertainty.

    Attributes:
        typical_count: the count that is load 1.
        coefficients_kg: slope, intercept, bare and sizing.
        covariance: theirs, in kg², row effects left out.
        scatter_kg: the standard deviation of a typical plant about the line.
        degrees_of_freedom: those of `scatter_kg`.
        row_effect: the standard deviation of whole rows about the line, as a share of their yield.
        row_pull_kg: for each sampled row, how the coefficients would move if its weights doubled.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    typical_count: float = Field(gt=0)
    coefficients_kg: _PerTerm
    covariance: tuple[_PerTerm, _PerTerm, _PerTerm, _PerTerm]
    scatter_kg: float = Field(ge=0)
    degrees_of_freedom: float = Field(gt=0)
    row_effect: float = Field(default=0, ge=0)
    row_pull_kg: dict[int, _PerTerm] = {}

    def terms(self, plants: PlantCounts) -> Floats:
        """(N, TERMS) what each coefficient is multiplied by."""
        return _terms(plants, self.typical_count)

    def weight_kg(self, plants: PlantCounts) -> Floats:
        """(N,) the expected weight of these plants."""
        return np.maximum(self.terms(plants) @ self.coefficients_kg, 0)

    def variance(self, plants: PlantCounts) -> Floats:
        """(N,) each plant's variance about the line, in kg²."""
        return self.scatter_kg**2 * _relative_variance(plants, self.typical_count)


def fit_samples(samples: PlantCounts, weight_kg: Floats, typical_count: float, method: Method) -> Fit:
    """Fit weighed plants, of which some must have both a count and a weight above 0.

    `ratio` is the paper's total weight over total count. `regression` is weighted least squares, drawn
    towards the prior as far as the samples are few or scattered.
    """
    terms, spread = _terms(samples, typical_count), _relative_variance(samples, typical_count)
    level = weight_kg.sum() / terms[:, 0].sum()
    # A gap that weighs nothing lies on every line, so it says nothing about the scatter.
    informative = (samples.count > 0) | (weight_kg > 0)

    def scatter(coefficients: Floats, pull: Floats) -> tuple[float, float]:
        freedom = max(informative.sum() - np.sum((terms * pull.T)[informative]), 1.0)
        variance = np.sum((weight_kg - terms @ coefficients) ** 2 / spread) / freedom
        return max(variance, (_LEAST_SCATTER * level) ** 2), freedom

    pull = np.zeros((TERMS, len(samples)))  # the coefficients' change per kg of each sample
    pull[0] = 1 / terms[:, 0].sum()
    coefficients = pull @ weight_kg
    variance, freedom = scatter(coefficients, pull)
    covariance = variance * (pull * spread) @ pull.T
    if method == "regression":
        for _ in range(4):
            weighted = terms.T / (variance * spread)
            covariance = np.linalg.inv(weighted @ terms + _PRIOR_PRECISION / level**2)
            pull = covariance @ weighted
            coefficients = pull @ weight_kg + covariance @ _PRIOR_PRECISION @ _PRIOR_MEAN / level
            if coefficients[0] < 0:  # More fruit in sight never means less weight.
                coefficients = coefficients - covariance[0] * coefficients[0] / covariance[0, 0]
            variance, freedom = scatter(coefficients, pull)

    fitted, rows = terms @ coefficients, np.unique(samples.row)
    between_rows, _ = split_variance((weight_kg - fitted)[informative], samples.row[informative])
    assumed = ASSUMED_ROW_EFFECT if len(rows) < ENOUGH_ROWS else 0.0
    row_pull = np.stack([np.bincount(samples.row, each * fitted) for each in pull], 1)
    return Fit(
        typical_count=typical_count,
        coefficients_kg=coefficients.tolist(),
        covariance=covariance.tolist(),
        scatter_kg=variance**0.5,
        degrees_of_freedom=freedom,
        row_effect=max(between_rows**0.5 / weight_kg[informative].mean(), assumed),
        row_pull_kg=dict(zip(rows.tolist(), row_pull[rows].tolist(), strict=True)),
    )


def assumed_ratio(kg_per_count: float, typical_count: float, error: float) -> Fit:
    """A ratio known to within the share `error`, with the paper's scatter of plants about it."""
    level, none = kg_per_count * typical_count, (0, 0, 0, 0)
    return Fit(
        typical_count=typical_count,
        coefficients_kg=(level, 0, 0, 0),
        covariance=(((error * level) ** 2, 0, 0, 0), none, none, none),
        scatter_kg=_ASSUMED_SCATTER * level,
        degrees_of_freedom=30,
    )


def find_slips(load: Floats, weight_kg: Floats) -> Bools:
    """Which weights are several times off both their count and the others, as a slipped decimal is.

    Medians throughout, so that two slips cannot hide each other.
    """
    bearing = (load > 0) & (weight_kg > 0)
    if bearing.sum() < MIN_SAMPLES:
        return np.zeros(len(load), bool)
    shape = _PRIOR_MEAN[1] + (1 - _PRIOR_MEAN[1]) * load
    expected = shape * np.median(weight_kg[bearing] / shape[bearing])
    deviation = (weight_kg - expected) / np.sqrt(shape)
    far = np.abs(deviation) > 2.5 * 1.4826 * np.median(np.abs(deviation[bearing]))
    usual = np.median(weight_kg[bearing])
    heavy = (weight_kg > 3.5 * expected) & (weight_kg > 2 * usual)
    light = (weight_kg < expected / 5) & (weight_kg < usual / 4) & (load > 2 * _BEARING_LOAD)
    slips: Bools = far & (heavy | light)
    return slips


def _terms(plants: PlantCounts, typical_count: float) -> Floats:
    load = plants.count / typical_count
    bearing = np.minimum(load / _BEARING_LOAD, 1)
    return np.stack([load, bearing, 1 - bearing, load * plants.size], 1)


def _relative_variance(plants: PlantCounts, typical_count: float) -> Floats:
    """Heavier plants scatter more, and so do plants that were only partly seen."""
    return (0.3 + 0.7 * plants.count / typical_count) * (0.5 + 0.5 / np.maximum(plants.seen_share, 0.1))
