"""Yields of plants, rows and the block, each with an interval that holds every known error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from cropload.core.columns import Columns, Floats, Ints, column
from cropload.forecast.counts import PlantCounts
from cropload.forecast.fit import TERMS, Fit
from cropload.forecast.rows import ASSUMED_ROW_EFFECT, ENOUGH_ROWS, split_variance

# Rows whose counts differ may differ in yield or only in how much shows. This much is put down to error.
_DOUBT_OF_ROW_COUNTS = 0.75
# Assumed standard deviations of the yield, as shares, where too few plants or rows were counted.
_PLANT_SPREAD, _ROW_SPREAD = 0.35, 0.15


@dataclass(frozen=True, eq=False)
class Yields(Columns):
    """Harvest weights with their intervals, a row each."""

    kg: Floats = column(dtype=np.float64)
    low_kg: Floats = column(dtype=np.float64)
    high_kg: Floats = column(dtype=np.float64)


@dataclass(frozen=True)
class Growth:
    """The factor from the fit's weights to harvest weights, and its standard deviation as a share."""

    factor: float = 1.0
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class _Parts(Columns):
    """Plants, or sums of them, and how each depends on every source of error.

    Attributes:
        kg: the estimate. `unweighed_kg` is the part of it that comes from the line.
        terms: the dependence on the line's coefficients.
        block_error: kg per standard error of the block's mean count, which uncounted plants share.
        row_error: kg per standard error of their row's mean count.
        scatter, spread: variances that no other plant shares: about the line, and of unknown counts.
    """

    kg: Floats = column(dtype=np.float64)
    unweighed_kg: Floats = column(dtype=np.float64)
    terms: Floats = column(TERMS, dtype=np.float64)
    block_error: Floats = column(dtype=np.float64)
    row_error: Floats = column(dtype=np.float64)
    scatter: Floats = column(dtype=np.float64)
    spread: Floats = column(dtype=np.float64)


def predict(
    plants: PlantCounts,
    fit: Fit,
    weighed_kg: Floats,
    growth: Growth,
    unlisted: int = 0,
    confidence: float = 0.9,
) -> tuple[Yields, Yields, Yields]:
    """The yields of the plants, of the rows and of the block, which has `unlisted` more plants.

    `weighed_kg` is (N,), NaN for plants that were not weighed. Some plant must have a count.
    """
    rows = int(plants.row.max()) + 1
    # The unlisted plants are one more plant, in a row of its own, that stands for them all.
    everyone = PlantCounts.concatenate([plants, PlantCounts(np.array([rows]), np.array([np.nan]))])
    row = everyone.row
    each, row_counts_differ = _plant_parts(everyone, fit, np.append(weighed_kg, np.nan))
    by_row = _sum_parts(each, row, np.append(np.ones(len(plants)), unlisted))
    whole = _sum_parts(by_row, np.zeros(rows + 1, np.intp), np.ones(rows + 1))

    row_effect = max(fit.row_effect, min(_DOUBT_OF_ROW_COUNTS * row_counts_differ, ASSUMED_ROW_EFFECT))
    pull = np.zeros((rows + 1, TERMS))
    pull[list(fit.row_pull_kg)] = np.reshape(list(fit.row_pull_kg.values()), (-1, TERMS))

    def yields(parts: _Parts, own_rows: Floats, own_pull: Floats, row_error: Floats) -> Yields:
        # A sampled row's effect is partly in the line already, so for that row it partly cancels.
        unexplained_rows = (
            own_rows
            - 2 * np.sum(parts.terms * own_pull, 1)
            + np.sum(parts.terms @ (pull.T @ pull) * parts.terms, 1)
        )
        sampled = np.sum(parts.terms @ np.array(fit.covariance) * parts.terms, 1) + parts.scatter
        other = row_effect**2 * unexplained_rows + parts.block_error**2 + row_error + parts.spread
        return with_interval(parts.kg, sampled, fit.degrees_of_freedom, other, growth, confidence)

    def within_rows(parts: _Parts, pull: Floats) -> Yields:
        return yields(
            parts, parts.unweighed_kg**2, parts.unweighed_kg[:, None] * pull, parts.row_error**2
        )

    # Unlisted plants fill many rows, whose effects average out.
    share = np.append(np.ones(rows), min(1, len(plants) / rows / max(unlisted, 1)))
    block = yields(
        whole,
        share @ by_row.unweighed_kg**2,
        by_row.unweighed_kg @ pull,
        share @ by_row.row_error**2,
    )
    return within_rows(each, pull[row])[:-1], within_rows(by_row, pull)[:-1], block


def with_interval(
    kg: Floats, sampled: Floats, freedom: float, other: Floats, growth: Growth, confidence: float
) -> Yields:
    """Grow `kg` to harvest. Its variance is `sampled`, which has `freedom` degrees, plus `other`."""
    sampled = np.maximum(sampled, 0)
    variance = sampled + np.maximum(other, 0) + (growth.error * kg) ** 2
    # Welch and Satterthwaite's degrees of freedom, in steps, since a quantile per plant is slow.
    sampled_share = np.divide(sampled, variance, out=np.zeros_like(variance), where=variance > 0)
    steps = np.linspace(0.01, 1, 12)
    quantile = np.interp(sampled_share, steps, stdtrit(freedom / steps**2, (1 + confidence) / 2))
    reach = quantile * np.sqrt(variance)
    return Yields(
        kg * growth.factor, np.maximum(kg - reach, 0) * growth.factor, (kg + reach) * growth.factor
    )


def _plant_parts(plants: PlantCounts, fit: Fit, weighed_kg: Floats) -> tuple[_Parts, float]:
    """Each plant's parts, and the standard deviation between the rows' counts as a share.

    A plant without a count takes the block's mean, moved towards its row's as far as rows differ.
    """
    counted, row = plants[plants.counted], plants.row
    kg = fit.weight_kg(counted)
    between, within = split_variance(kg, counted.row)
    mean_kg = max(kg.mean(), 1e-9)
    rows_differ = between**0.5 / mean_kg
    sizes = np.bincount(counted.row, minlength=row.max() + 1)
    if np.count_nonzero(sizes) < ENOUGH_ROWS:
        between = max(between, (_ROW_SPREAD * mean_kg) ** 2)
    if len(counted) < 5 or within == 0:
        within = max(within, (_PLANT_SPREAD * mean_kg) ** 2)

    precision = sizes / (sizes * between + within)  # of each row's mean, as a measure of the block's
    trust = between * precision
    values = np.column_stack([kg, fit.variance(counted), fit.terms(counted)])
    row_sums = np.stack([np.bincount(counted.row, v, len(sizes)) for v in values.T], 1)
    row_means = row_sums / np.maximum(sizes, 1)[:, None]
    block_mean = precision @ row_means / precision.sum()
    filled = (block_mean + trust[:, None] * (row_means - block_mean))[row]
    filled[plants.counted] = values

    unweighed = np.isnan(weighed_kg)
    unknown = np.where(unweighed & ~plants.counted, 1.0, 0.0)
    parts = _Parts(
        kg=np.where(unweighed, filled[:, 0], weighed_kg),
        unweighed_kg=filled[:, 0] * unweighed,
        terms=filled[:, 2:] * unweighed[:, None],
        block_error=unknown * (1 - trust[row]) / np.sqrt(precision.sum()),
        row_error=unknown * np.sqrt(between * (1 - trust[row])),
        scatter=filled[:, 1] * unweighed,
        spread=unknown * within,
    )
    return parts, rows_differ


def _sum_parts(parts: _Parts, group: Ints, times: Floats) -> _Parts:
    def total(values: Floats) -> Floats:
        if values.ndim == 2:
            return np.stack([total(each) for each in values.T], 1)
        return np.bincount(group, values * times).astype(float)

    return _Parts(**{name: total(values) for name, values in vars(parts).items()})
