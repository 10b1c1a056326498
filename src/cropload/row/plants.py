"""Which plant each fruit hangs on, and how much of each plant was seen."""

import math

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.core.errors import InputError
from cropload.row.result import Plants
from cropload.row.settings import MAX_PLANTS, RowSettings

_WHOLE = 0.95
_LEAST_SEEN = 0.02
_SMALLEST_BUNCH = 3


def stated_length_m(settings: RowSettings) -> float | None:
    """The row's length, as given or as its plants imply."""
    if settings.length_m:
        return settings.length_m
    if len(settings.plant_positions_m) > 1 or (settings.plants and settings.plant_spacing_m):
        return float(plant_edges(settings, 0)[-1])
    return None


def plant_edges(settings: RowSettings, reach_m: float) -> Floats:
    """The N + 1 borders of the row's plants, or else of its panels. Empty if it has neither.

    A row of unstated length has as many as begin before `reach_m`.
    """
    trunks = np.array(settings.plant_positions_m)
    if len(trunks) > 1:
        middles = (trunks[1:] + trunks[:-1]) / 2
        return np.concatenate([[2 * trunks[0] - middles[0]], middles, [2 * trunks[-1] - middles[-1]]])
    even = settings.length_m / settings.plants if settings.length_m and settings.plants else None
    spacing = settings.plant_spacing_m or even or settings.post_spacing_m
    if not spacing:
        return np.empty(0)
    start = 0 if settings.first_plant_m is None else settings.first_plant_m - spacing / 2
    if settings.plants and (settings.plant_spacing_m or even):
        count = settings.plants
    elif settings.length_m:
        count = round((settings.length_m - start) / spacing)
    else:
        count = math.ceil((reach_m - start) / spacing)
    if count > MAX_PLANTS:
        raise InputError(f"The row would have {count} plants; the limit is {MAX_PLANTS}.")
    return start + spacing * np.arange(max(count, 1) + 1.0)


def find_misfit(along_m: Floats, settings: RowSettings) -> str:
    """Why fruit at these places cannot be that of the stated row, or nothing."""
    length = stated_length_m(settings)
    extent = np.ptp(np.quantile(along_m, [0.01, 0.99])) if len(along_m) else 0
    if not length or extent <= 1.1 * length + 0.5:
        return ""
    return f"The fruit runs for {extent:.1f} m, but the row is {length:.1f} m long. Check its spacings."


def plant_of(along_m: Floats, edges: Floats) -> Ints:
    """Plant numbers from 1, or 0 for none. The end plants also own what overhangs them by a quarter."""
    if not len(edges):
        return np.zeros(len(along_m), int)
    wide = edges.copy()
    wide[[0, -1]] += (edges[[0, -1]] - edges[[1, -2]]) / 4
    return np.searchsorted(wide, along_m, "right").astype(np.int32) % len(edges)


def tally_plants(edges: Floats, along_m: Floats, bunch: Ints, seen: Floats, doubtful: Floats) -> Plants:
    """Count fruit and bunches, which are numbered from 1, on each plant.

    Args:
        seen: (K, 2) the stretches that were searched, in order and apart.
        doubtful: (2,) outside which places the plants' numbering rests on a guess.
    """
    if not len(edges):
        return Plants.concatenate([])
    lengths = np.append(0, np.cumsum(seen[:, 1] - seen[:, 0]))
    seen_before = np.interp(edges, seen.ravel(), np.repeat(lengths, 2)[1:-1]) if len(seen) else 0 * edges
    share = (np.diff(seen_before) / np.diff(edges)).clip(0, 1)
    sizes = np.bincount(bunch)[1:]
    centres = (np.bincount(bunch, along_m)[1:] / sizes.clip(1))[sizes >= _SMALLEST_BUNCH]
    count, bunches = (
        np.bincount(plant_of(at, edges), minlength=len(edges))[1:] for at in (along_m, centres)
    )
    measured = share > _LEAST_SEEN
    sure = (share >= _WHOLE) & (edges[:-1] >= doubtful[0]) & (edges[1:] <= doubtful[1])
    return Plants(
        plant=np.arange(1, len(edges)),
        start_m=edges[:-1],
        end_m=edges[1:],
        count=np.where(measured, count, np.nan),
        bunches=np.where(measured & (len(sizes) > 0), bunches, np.nan),
        seen_share=share,
        status=np.where(measured, np.where(sure, "ok", "warning"), "failed"),
    )
