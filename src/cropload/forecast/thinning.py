"""How much fruit to take off, and where, to reach a target yield."""

import numpy as np

from cropload.core.columns import Floats, Ints


def zones_of(plants: int, zone_plants: int) -> Ints:
    """Each plant's zone from 0: runs of `zone_plants`, a short last one joining its neighbour.

    >>> zones_of(7, 3).tolist()
    [0, 0, 0, 1, 1, 1, 1]
    """
    return np.minimum(np.arange(plants) // zone_plants, max(int(plants / zone_plants + 0.5), 1) - 1)


def excess_kg(zone_kg: Floats, bearing_plants: Floats, target_kg: float) -> Floats:
    """What to remove from each zone so that `target_kg` is left.

    Heavy zones come down to one common load per plant, and lighter ones are not touched.

    >>> excess_kg(np.array([100.0, 60, 20]), np.array([10.0, 10, 10]), 120).tolist()
    [50.0, 10.0, 0.0]
    """
    if zone_kg.sum() <= target_kg:
        return np.zeros(len(zone_kg))
    plants = np.maximum(bearing_plants, 1)
    order = np.argsort(zone_kg / plants)
    lighter_kg = np.cumsum(zone_kg[order]) - zone_kg[order]
    heavier_plants = np.cumsum(plants[order][::-1])[::-1]
    # Thinning from each zone upwards gives a load that meets the target. The highest is the true one.
    load = np.max((target_kg - lighter_kg) / heavier_plants)
    excess: Floats = np.maximum(zone_kg - load * plants, 0)
    return excess
