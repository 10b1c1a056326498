"""How well a block's samples predict each other. Weights are as sampled, before growth."""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Bools, Floats, Ints
from cropload.forecast.block import BlockForecast
from cropload.forecast.counts import PlantCounts
from cropload.forecast.fit import Method, fit_samples
from cropload.forecast.rows import ENOUGH_ROWS

_MOST_FOLDS, _MOST_SECTIONS = 30, 8
_SIZES, _DRAWS = (3, 5, 10, 15, 20, 30), 120


@dataclass(frozen=True, eq=False)
class Checks:
    """The evidence for a calibration.

    Attributes:
        held_out_kg: each sample, predicted from the others.
        outlying: which samples lie over three standard deviations from that.
        section: each sample's section, numbered from 0: whole rows, or runs of plants if rows are few.
        section_kg: each sample, predicted from the other sections.
        sizes: numbers of samples. `errors` and `errors_alone` are the mean error of the total that each
            gives with the counts and without, as a share, when the samples stand in for the block.
    """

    held_out_kg: Floats
    outlying: Bools
    section: Ints
    section_kg: Floats
    sizes: tuple[int, ...]
    errors: Floats
    errors_alone: Floats


def check_samples(forecast: BlockForecast) -> Checks:
    """Cross-validate a forecast that was made from samples."""
    samples, kg = forecast.block.counts[forecast.samples], forecast.block.weighed_kg[forecast.samples]
    typical, method = forecast.calibration.fit.typical_count, forecast.calibration.method
    order = np.arange(len(kg))
    rows, row = np.unique(samples.row, return_inverse=True)
    if len(rows) >= ENOUGH_ROWS:
        section = row * min(len(rows), _MOST_SECTIONS) // len(rows)
    else:
        section = order * ENOUGH_ROWS // len(kg)
    held_out_kg, variance = _from_the_others(samples, kg, order % _MOST_FOLDS, typical, method)
    section_kg, _ = _from_the_others(samples, kg, section, typical, method)
    outlying = (kg - held_out_kg) ** 2 > 9 * variance
    errors = _errors_by_size(samples, kg, typical, method)
    return Checks(held_out_kg, outlying, section, section_kg, _SIZES, errors[:, 0], errors[:, 1])


def _can_fit(samples: PlantCounts, kg: Floats) -> bool:
    return bool(np.any((samples.count > 0) & (kg > 0)))


def _from_the_others(
    samples: PlantCounts, kg: Floats, group: Ints, typical: float, method: Method
) -> tuple[Floats, Floats]:
    predicted, variance = np.full((2, len(kg)), np.nan)
    for left_out in (group == each for each in np.unique(group)):
        if _can_fit(samples[~left_out], kg[~left_out]):
            fit = fit_samples(samples[~left_out], kg[~left_out], typical, method)
            predicted[left_out] = fit.weight_kg(samples[left_out])
            variance[left_out] = fit.variance(samples[left_out])
    return predicted, variance


def _errors_by_size(samples: PlantCounts, kg: Floats, typical: float, method: Method) -> Floats:
    random = np.random.default_rng(0)
    errors = np.empty((len(_SIZES), 2))
    for index, size in enumerate(_SIZES):
        means = [
            (
                fit_samples(drawn, kg[draw], typical, method).weight_kg(samples).mean(),
                kg[draw].mean(),
            )
            for draw in random.integers(len(kg), size=(_DRAWS, size))
            if _can_fit(drawn := samples[draw], kg[draw])
        ]
        errors[index] = np.abs(np.reshape(means, (-1, 2)) / kg.mean() - 1).sum(0) / max(len(means), 1)
    return errors
