"""Choosing the plants to weigh."""

import numpy as np

from cropload.core.columns import Bools, Ints
from cropload.forecast.counts import PlantCounts

ENOUGH_SAMPLES = 20


def choose_plants(plants: PlantCounts, size: int, weighed: Bools | None = None, seed: int = 0) -> Ints:
    """Up to `size` well-seen plants that show fruit and are not yet `weighed`, in the table's order.

    The plants are cut into `size` equal strata by count. Each gives one plant at random, from the rows
    that have the fewest samples so far for their length.
    """
    random = np.random.default_rng(seed)
    weighed = np.zeros(len(plants), bool) if weighed is None else weighed
    usable = (plants.count > 0) & ~weighed
    well_seen = usable & (plants.seen_share >= 0.9)
    candidates = random.permutation(
        np.flatnonzero(well_seen if well_seen.sum() > usable.sum() / 2 else usable)
    )
    if min(size, len(candidates)) <= 0:
        return np.empty(0, np.intp)
    by_count = candidates[np.argsort(plants.count[candidates], kind="stable")]
    strata = np.array_split(by_count, min(size, len(candidates)))
    taken, lengths = np.bincount(plants.row, weighed), np.bincount(plants.row)
    chosen = []
    for index in random.permutation(len(strata)):
        rows = plants.row[strata[index]]
        density = taken[rows] / lengths[rows]
        chosen.append(random.choice(strata[index][density == density.min()]))
        taken[plants.row[chosen[-1]]] += 1
    return np.sort(chosen)
