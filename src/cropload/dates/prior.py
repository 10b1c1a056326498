"""Weighing the density that was read from a photo against what is typical of the bunch's group."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cropload.core.columns import Floats
from cropload.core.cutting import PER_SPIKELET
from cropload.core.medjool import GROUPS, Variables, group_variables
from cropload.dates.reading import Reading
from cropload.dates.views import Reader

Typical = Mapping[str, Sequence[float]]
"""By group: the log of the cm from the 1st fruitlet to the 12th, as a quadratic in the 1st's height;
then its deviation."""

_LEVEL = Reader.FRUITLETS.index(int(PER_SPIKELET))
_STARTS_CM = (5, 45)
_TYPICAL_SHARE, _OTHERS_DEVIATION = 0.85, 0.5
_SPAN_WEIGHT = 0.5  # on held-out bunches, a doubt in the span tells half as much as one in the start


def fit_typical(starts_cm: Floats, cuts_cm: Floats) -> list[float]:
    """One group's entry of `Typical`, from its bunches' true heights with 1 and with 12 fruitlets."""
    log_spans = np.log(cuts_cm - starts_cm)
    curve = np.polyfit(starts_cm, log_spans, 2)
    deviation = np.std(log_spans - np.polyval(curve, starts_cm))
    return [round(float(value), 6) for value in (*curve, deviation)]


def weighed(reading: Reading, typical: Typical, variables: Variables) -> Reading:
    """The reading, drawn towards its group's density as far as it could be one of that group.

    It is left as it is if the user's `variables` differ from the group's in more than the bare length.
    """
    bare = {"bare_cm": variables["bare_cm"]}
    name = next(("-".join(g) for g in GROUPS if group_variables(*g, bare) == variables), "")
    start_cm, spans_cm = reading.levels_cm[0], reading.levels_cm - reading.levels_cm[0]
    if name not in typical or spans_cm[_LEVEL] < 1:
        return reading
    *curve, deviation = typical[name]
    gap = np.polyval(curve, np.clip(start_cm, *_STARTS_CM)) - np.log(spans_cm[_LEVEL])
    noise = 0.9 * reading.doubts_cm[_LEVEL] / spans_cm[_LEVEL]
    widths = np.array([np.hypot(noise, deviation), _OTHERS_DEVIATION])
    odds = np.array([_TYPICAL_SHARE, 1 - _TYPICAL_SHARE]) * np.exp(-0.5 * (gap / widths) ** 2) / widths
    belongs, pull = odds[0] / (odds.sum() + 1e-300), (noise / widths[0]) ** 2
    variance = belongs * pull * deviation**2 + (1 - belongs) * (noise**2 + belongs * (pull * gap) ** 2)
    stretch = float(np.exp(belongs * pull * gap))
    return replace(
        reading,
        levels_cm=start_cm + stretch * spans_cm,
        doubts_cm=np.hypot(reading.doubts_cm[0], _SPAN_WEIGHT * stretch * spans_cm * np.sqrt(variance)),
        fruitlets=reading.fruitlets / stretch,
    )
