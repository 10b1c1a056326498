"""The thinning policy for a date bunch: from how its fruitlets lie to where to cut."""

from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats
from cropload.core.errors import InputError
from cropload.core.medjool import Variables, group_variables, mean

VALIDATION = (
    "Validated on rendered bunches only, never on a real photo: check the first cuts with a tape."
)
PER_SPIKELET = 12.0
_LIMITS = (
    ("per_spikelet", 1, 45),
    ("per_bunch", 20, 3000),
    ("shedding_pct", 0, 95),
    ("spikelets", 5, 200),
)


@dataclass(frozen=True, eq=False)
class Load:
    """How the fruitlets of a bunch lie along it. Clusters run from the outer one to the inner one.

    Attributes:
        heights_cm: (M,) rising distances from the outer cluster's base.
        below: (clusters, M) each cluster's fruitlets up to each height.
        spikelets: (clusters,) each cluster's spikelets.
    """

    heights_cm: Floats
    below: Floats
    spikelets: Floats

    @classmethod
    def from_outer(
        cls,
        heights_cm: Floats,
        per_spikelet: Floats,
        variables: Variables,
        spikelets: float | None = None,
    ) -> "Load":
        """A whole bunch from its outer spikelets, whose last height is their tips.

        The other clusters are the same but start higher, as the group's `variables` say, and end level.
        """
        lifts = np.multiply(variables["cluster_heights"], mean(variables["rachis_hidden_cm"]))
        counts = np.multiply(variables["cluster_shares"], spikelets or mean(variables["spikelets"]))
        grid = np.unique(np.minimum(heights_cm + lifts[:, None], heights_cm[-1]))
        below = counts[:, None] * np.interp(grid - lifts[:, None], heights_cm, per_spikelet, left=0)
        return cls(grid, below, counts)


@dataclass(frozen=True)
class Policy:
    """What to leave on a bunch: 12 fruitlets per outer spikelet, unless one of the first two is given.

    Attributes:
        per_spikelet: the mean number of fruitlets to leave on an outer spikelet.
        per_bunch: the fruit wanted on the bunch at harvest.
        remove_inner: whether the inner cluster is cut out.
        shedding_pct: how many of today's fruitlets will fall before harvest. By default, as many as
            bring the period's shedding up to that of the late period.
        spikelets: the bunch's spikelets before thinning, if they were counted.
    """

    per_spikelet: float | None = None
    per_bunch: float | None = None
    remove_inner: bool = True
    shedding_pct: float | None = None
    spikelets: float | None = None

    def __post_init__(self) -> None:
        if self.per_spikelet is not None and self.per_bunch is not None:
            raise InputError("Give --per-spikelet or --per-bunch, not both.")
        for name, least, most in _LIMITS:
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise InputError(
                    f"--{name.replace('_', '-')} must be from {least} to {most}, not {value:g}."
                )

    def survival(self, variables: Variables) -> float:
        """The share of today's fruitlets that reach harvest."""
        if self.shedding_pct is not None:
            return 1 - self.shedding_pct / 100
        now, late = (100 - mean(v["shed_pct"]) for v in (variables, group_variables("top", "late")))
        return late / max(now, late)

    def kept(self, load: Load) -> Floats:
        """(M,) the fruitlets that a cut at each height leaves on the bunch."""
        clusters = len(load.below)
        return np.asarray(load.below[: max(clusters - self.remove_inner, 1)].sum(0))

    def progress(self, load: Load, variables: Variables) -> Floats:
        """(M,) what a cut at each height leaves, as a share of what is wanted."""
        if self.per_bunch is not None:
            return self.kept(load) * self.survival(variables) / self.per_bunch
        return np.asarray(load.below[0] / (load.spikelets[0] * (self.per_spikelet or PER_SPIKELET)))

    def cut_cm(self, load: Load, variables: Variables) -> float | None:
        """The lowest cut that leaves what is wanted, or None if the bunch has no more than that.

        >>> variables = group_variables("top", "early")
        >>> load = Load.from_outer(np.array([20.0, 80.0]), np.array([0.0, 60.0]), variables)
        >>> round(Policy().cut_cm(load, variables), 1)
        32.0
        """
        progress = self.progress(load, variables)
        if not len(progress) or progress[-1] <= 1:
            return None
        reached = int(np.searchsorted(progress, 1))
        around = slice(max(reached - 1, 0), reached + 1)
        return float(np.interp(1, progress[around], load.heights_cm[around]))

    def fruitlets_after(self, load: Load, cut_cm: float | None) -> float:
        """The fruitlets left by that cut. With no cut, the inner cluster stays too."""
        if cut_cm is None:
            return float(load.below[:, -1:].sum())
        return float(np.interp(cut_cm, load.heights_cm, self.kept(load)))
