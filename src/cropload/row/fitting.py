"""Estimates that a minority of wrong values does not move."""

import numpy as np

from cropload.core.columns import Floats


def weighted_median(values: Floats, weights: Floats) -> float:
    """The value with half of the weight on each side.

    >>> weighted_median(np.array([1.0, 2.0, 9.0]), np.array([1.0, 1.0, 3.0]))
    9.0
    """
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


def robust_fit(terms: Floats, values: Floats, noise: Floats | float, spread: Floats) -> Floats:
    """The K coefficients of (N, K) `terms` that give N `values`, most of them within `noise`.

    The first term is the constant. `spread` is how far from 0 each coefficient is expected to be,
    which keeps the fit sane on few values, or on values from one corner of the frame.
    """
    prior = np.diag(spread**-2.0)
    misses = values - np.median(values)
    for tolerance in (6 * noise, 3 * noise, 2 * noise, 2 * noise):
        weighted = terms.T / (noise * (1 + (misses / tolerance) ** 2)) ** 2
        coefficients: Floats = np.linalg.solve(weighted @ terms + prior, weighted @ values)
        misses = values - terms @ coefficients
    return coefficients
