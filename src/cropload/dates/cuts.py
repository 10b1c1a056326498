"""From a reading of a photo, or from tape measurements, to a cut and its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from cropload.core.columns import Floats
from cropload.core.cutting import Load, Policy
from cropload.core.errors import InputError
from cropload.core.medjool import Variables
from cropload.dates.prior import Typical, weighed
from cropload.dates.reading import Reading
from cropload.dates.views import Reader

LEAST_MEASURED = 10
_TAIL_DEGREES = 6  # errors have heavier tails than a normal's
_TAPE_BARE_CM = 2.0  # the least that we take spikelets' bare lengths to differ by


@dataclass(frozen=True)
class Cut:
    """Where to cut, in cm from the outer cluster's base. The lengths are None for no cut.

    Attributes:
        bare_cm: where the fruit starts.
        fruitlets: on an outer spikelet before the cut.
        left, at_harvest: the fruitlets on the bunch after thinning, and after the shedding to come.
        borderline: whether the bunch could as well have too few fruitlets to cut as enough.
    """

    cut_cm: float | None
    low_cm: float | None
    high_cm: float | None
    bare_cm: float
    fruitlets: float
    left: float
    at_harvest: float
    borderline: bool


@dataclass(frozen=True)
class Readout:
    """What is fitted to measured bunches.

    Attributes:
        correction: cm added to each level: a constant; then so much a cm by which the fruit starts
            above 25 cm, by which it starts below 20 cm, and by which the level is over 15 cm above that.
        spread: the factor from the reader's doubt to the scale of its errors.
        typical: the groups' densities. A user's refit has none, and goes by the photo alone.
        own_bunches: how many of a user's bunches this was fitted to; 0 for rendered ones.
    """

    correction: Sequence[float] = (0.0, 0.0, 0.0, 0.0)
    spread: float = 1.2
    typical: Typical = field(default_factory=dict)
    own_bunches: int = 0
    format: int = 1

    def __post_init__(self) -> None:
        if self.format != 1:
            raise ValueError("it needs a newer cropload")
        if np.shape(self.correction) != (4,) or not (
            np.isfinite(self.correction).all() and self.spread > 0
        ):
            raise ValueError("it needs four corrections and a spread above 0")

    def levels_cm(self, reading: Reading) -> Floats:
        """The reading's levels, corrected."""
        return np.asarray(
            reading.levels_cm + _terms(reading.levels_cm[0], reading.levels_cm) @ self.correction
        )


def _terms(start_cm: float, levels_cm: Floats) -> Floats:
    terms = 1, start_cm - 25, max(20 - start_cm, 0), levels_cm - start_cm - 15
    return np.stack(np.broadcast_arrays(*terms), -1)


def check_confidence(confidence: float) -> None:
    if not 0.5 <= confidence <= 0.99:
        raise InputError(f"The confidence must be from 0.5 to 0.99, not {confidence:g}.")


def _quantile(confidence: float) -> float:
    check_confidence(confidence)
    return float(stdtrit(_TAIL_DEGREES, (1 + confidence) / 2))


def _load(levels_cm: Floats, fruitlets: float, variables: Variables, spikelets: float) -> Load:
    """The levels that the spikelets reach, carried on to where their fruit starts and ends."""
    counts = np.array(Reader.FRUITLETS, float)
    reached = max(int(np.sum(counts < fruitlets)), 1)
    slopes = np.maximum(np.diff(levels_cm) / np.diff(counts), 1e-3)
    heights = levels_cm[0] + np.append(0, np.cumsum(slopes * np.diff(counts)))[:reached]
    tip_cm = heights[-1] + slopes[max(reached - 2, 0)] * max(fruitlets - counts[reached - 1], 1e-3)
    heights = np.array([heights[0] - slopes[0], *heights, tip_cm])
    return Load.from_outer(
        heights, np.minimum([0, *counts[:reached], np.inf], fruitlets), variables, spikelets
    )


def _cut(
    load: Load, policy: Policy, variables: Variables, doubt_cm: float, shares: Floats, reach: float
) -> Cut:
    """`shares` are the doubts in how much a cut leaves and in how much there is; `reach` scales all."""
    cut_cm, progress = policy.cut_cm(load, variables), policy.progress(load, variables)
    left, low_cm, high_cm = policy.fruitlets_after(load, cut_cm), None, None
    if cut_cm is not None:
        ends = np.interp(np.exp(reach * shares[0] * np.array([-1, 1])), progress, load.heights_cm)
        below, above = np.hypot(ends - cut_cm, reach * doubt_cm).tolist()
        cut_cm, low_cm, high_cm = max(cut_cm, 0.0), max(cut_cm - below, 0.0), max(cut_cm + above, 0.0)
    return Cut(
        cut_cm,
        low_cm,
        high_cm,
        max(float(load.heights_cm[0]), 0.0),
        float(load.below[0, -1] / load.spikelets[0]),
        left,
        left * policy.survival(variables),
        bool(abs(np.log(progress[-1] + 1e-9)) < reach * shares[1]),
    )


def cut_from_reading(
    reading: Reading, readout: Readout, policy: Policy, variables: Variables, confidence: float = 0.9
) -> Cut:
    """The cut for a photographed bunch."""
    reading = weighed(reading, readout.typical, variables)
    levels_cm = readout.levels_cm(reading)
    load = _load(levels_cm, reading.fruitlets, variables, policy.spikelets or reading.spikelets)
    doubt_cm = np.interp(policy.cut_cm(load, variables) or 0, levels_cm, reading.doubts_cm)
    in_number = _spikelets_doubt(policy, 1.2 * reading.spikelets_doubt)
    shares = np.array([in_number, np.hypot(in_number, 1.2 * reading.fruitlets_doubt)])
    return _cut(load, policy, variables, float(readout.spread * doubt_cm), shares, _quantile(confidence))


def _spikelets_doubt(policy: Policy, uncounted: float) -> float:
    """A target for the bunch rests on its number of spikelets, and on their split into clusters."""
    return (
        0.0 if policy.per_bunch is None else float(np.hypot(0.05, 0 if policy.spikelets else uncounted))
    )


def cut_from_tape(
    bare_cm: Floats,
    spikelet_cm: Floats,
    fruitlets: Floats,
    policy: Policy,
    variables: Variables,
    confidence: float = 0.9,
) -> Cut:
    """The cut along the bundled spikelets, from (N,) measurements of outer spikelets of one bunch.

    >>> from cropload.core.medjool import group_variables
    >>> measured = np.array([[20.0], [80.0], [60.0]])
    >>> round(cut_from_tape(*measured, Policy(), group_variables("top", "early")).cut_cm, 1)
    32.0
    """
    heights = np.array([bare_cm.mean(), spikelet_cm.mean()])
    load = Load.from_outer(heights, np.array([0, fruitlets.mean()]), variables, policy.spikelets)
    scatter_cm = max(float(bare_cm.std(ddof=1)) if len(bare_cm) > 1 else 0.0, _TAPE_BARE_CM)
    # Fruitlets lie at random, so a count of n is uncertain by its root, however alike the counts are.
    densities = fruitlets / (spikelet_cm - bare_cm)
    seen = densities.var(ddof=1) / max(densities.mean(), 1e-9) ** 2 if len(densities) > 1 else 0.0
    counted = np.sqrt(max(seen, 1 / max(fruitlets.mean(), 1)) / len(fruitlets))
    share = np.hypot(counted, _spikelets_doubt(policy, 0.12))
    doubt_cm = scatter_cm / np.sqrt(len(bare_cm))
    return _cut(load, policy, variables, doubt_cm, np.full(2, share), _quantile(confidence))


def levels_for(readings: Sequence[Reading], per_spikelet: float, readout: Readout) -> Floats:
    """Each bunch's height with `per_spikelet` fruitlets below it."""
    return np.array([np.interp(per_spikelet, Reader.FRUITLETS, readout.levels_cm(r)) for r in readings])


def fit_readout(
    readings: Sequence[Reading], cuts_cm: Floats, per_spikelet: float
) -> tuple[Readout, Floats]:
    """Fit to the true cuts that leave `per_spikelet`. Also gives each bunch's error when it is left out.

    The correction is pulled towards none, so that few or similar bunches cannot lead it astray.
    """
    if len(readings) < LEAST_MEASURED:
        raise InputError(f"A refit needs {LEAST_MEASURED} measured bunches, and has {len(readings)}.")
    read_cm = levels_for(readings, per_spikelet, Readout())
    doubts_cm = np.array([np.interp(per_spikelet, Reader.FRUITLETS, r.doubts_cm) for r in readings])
    terms = np.stack([_terms(r.levels_cm[0], cm) for r, cm in zip(readings, read_cm, strict=True)])
    weighted, misses = terms / doubts_cm[:, None], (cuts_cm - read_cm) / doubts_cm
    noise = max(1.5 * float(np.median(np.abs(misses - np.median(misses)))), 1.0)
    solver = np.linalg.solve(
        weighted.T @ weighted + np.diag(noise / np.array([20, 0.2, 0.1, 0.2])) ** 2, weighted.T
    )
    correction = solver @ misses
    left_out = (misses - weighted @ correction) / (1 - np.einsum("ij,ji->i", weighted, solver))
    # The conformal rank: a new bunch's error is below this one's nine times in ten.
    bound = np.sort(np.abs(left_out))[int(np.ceil(0.9 * (len(left_out) + 1))) - 1]
    spread = round(max(float(bound / _quantile(0.9)), 0.1), 4)
    return Readout(tuple(correction.round(4).tolist()), spread), left_out * doubts_cm
