"""Which stretches of the row the views took in, and which have to be filmed again."""

import numpy as np

from cropload.core.columns import Floats, Ints
from cropload.row.film import Film
from cropload.row.placing import Placing
from cropload.row.result import Gaps

_SHORTEST_GAP = 0.15  # frame widths left unfilmed at an end of the row
_SHORTEST_FAULT_S = 0.5


def seen_stretches(placing: Placing) -> Floats:
    """The (K, 2) starts and ends of what was searched, in order and apart."""
    starts, ends = placing.ruler.at - placing.frame / 2, placing.ruler.at + placing.frame / 2
    breaks = np.flatnonzero(starts[1:] > ends[:-1])
    return np.column_stack([starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]])


def find_gaps(film: Film, frames: Ints, placing: Placing, edges: Floats) -> Gaps:
    """Every stretch that no view covers, and every break in the track, however short.

    Args:
        frames: the views' frame numbers, in order along the row.
        edges: the plants' borders, if there are any.
    """
    at, half = placing.ruler.at, placing.frame / 2
    first, last = edges[[0, -1]] if len(edges) else (np.nan, np.nan)
    # One candidate before the first view, one between each two, and one after the last.
    starts, ends = np.append(first, at + half), np.append(at - half, last)
    outer = [0, len(film.x) - 1] if frames[0] <= frames[-1] else [len(film.x) - 1, 0]
    since, until = np.sort([np.append(outer[0], frames), np.append(frames, outer[1])], axis=0)
    lost, unusable = (
        np.searchsorted(faulty, until, "right") > np.searchsorted(faulty, since)
        for faulty in (np.flatnonzero(np.isnan(film.x)), np.sort(film.unusable))
    )
    listed = ends - starts > _SHORTEST_GAP * placing.frame
    listed[1:-1] = placing.ruler.guessed | (ends > starts)[1:-1]
    starts, ends = np.where(ends < starts, [ends, starts], [starts, ends])
    if not (placing.length_known and len(edges)):
        # A fault at an end of the film may have hidden any length of row.
        spoilt = (lost | unusable) & (film.time_s[until] - film.time_s[since] > _SHORTEST_FAULT_S)
        if spoilt[0] and not listed[0]:
            listed[0], starts[0], ends[0] = True, np.nan, at[0] - half
        if spoilt[-1]:
            listed[-1], starts[-1], ends[-1] = True, at[-1] + half, np.nan
    reason = np.select([lost, unusable], ["tracking lost", "unusable image"], "not filmed")
    places = (edge * unit for unit in (placing.metres, placing.pixels) for edge in (starts, ends))
    start_m, end_m, start_px, end_px = places
    return Gaps(start_m, end_m, start_px, end_px, film.time_s[since], film.time_s[until], reason)[listed]
