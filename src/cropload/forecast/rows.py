"""How much rows differ, beyond what their plants' own scatter explains."""

import numpy as np

from cropload.core.columns import Floats, Ints

ASSUMED_ROW_EFFECT = 0.08
"""The standard deviation between rows, as a share of the yield, where too few rows show it."""
ENOUGH_ROWS = 3


def split_variance(values: Floats, row: Ints) -> tuple[float, float]:
    """The variance of `values` between rows and within them, by one-way analysis of variance.

    One standard error is taken off the first: an estimate that chance can only push upwards would
    widen the intervals of every block whose rows are alike.
    """
    _, row, sizes = np.unique(row, return_inverse=True, return_counts=True)
    plants, rows = len(values), len(sizes)
    if rows < 2 or plants - rows < 2:
        return 0.0, float(values.var(ddof=1)) if plants > 1 else 0.0
    means = np.bincount(row, values) / sizes
    within = np.sum((values - means[row]) ** 2) / (plants - rows)
    between = np.sum(sizes * (means - values.mean()) ** 2) / (rows - 1)
    chance = within * (1 + np.sqrt(2 / (rows - 1) + 2 / (plants - rows)))
    if between <= chance:
        return 0.0, float(values.var(ddof=1))
    typical_size = (plants - np.sum(sizes**2) / plants) / (rows - 1)
    return float((between - chance) / typical_size), float(within)
