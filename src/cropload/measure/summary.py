"""Running statistics over any number of photos, in constant memory."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from cropload.core.columns import Floats
from cropload.measure.traits import SIZE_COLUMNS, Traits

BIN_WIDTH = {"mm": 0.5, "px": 1.0}
_BUNCH_TRAITS = ("count", "compactness")
_BUNCH_SIZES = ("length_mm", "width_mm", "visible_weight_g")


@dataclass
class _Moments:
    number: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, values: Floats) -> None:
        finite = values[np.isfinite(values)].astype(float)
        self.number += len(finite)
        self.total += float(finite.sum())
        self.squares += float(np.square(finite).sum())

    @property
    def mean(self) -> float:
        return self.total / self.number if self.number else math.nan

    @property
    def deviation(self) -> float:
        spread = max(self.squares - self.total * self.mean, 0)
        return math.sqrt(spread / (self.number - 1)) if self.number > 1 else math.nan


class Summary:
    """The traits of a group of photos. Each fruit weighs the same, and so does each bunch.

    Attributes:
        unit: of the diameters: `mm` with a scale, else `px`.
        histogram: the number of well-seen fruit by diameter, in steps of `BIN_WIDTH[unit]`.
    """

    def __init__(self, scaled: bool) -> None:
        self.unit = "mm" if scaled else "px"
        self.histogram: Counter[int] = Counter()
        self._sizes = SIZE_COLUMNS if scaled else ("diameter_px",)
        self._bunch_traits = _BUNCH_TRAITS + (_BUNCH_SIZES if scaled else ())
        self._totals = {"photos": 0, "count": 0, "bunches": 0}
        self._moments: defaultdict[str, _Moments] = defaultdict(_Moments)

    def add(self, traits: Traits) -> None:
        """Take in one photo."""
        self._totals["photos"] += 1
        for name in ("count", "bunches"):
            self._totals[name] += int(traits.photo[name])
        self._moments["turned"].add(traits.fruit["turned"])
        for name in traits.bunches.keys() & self._bunch_traits:
            self._moments[f"bunch_{name}"].add(traits.bunches[name])
        well_seen = traits.fruit["well_seen"] == 1
        for name in traits.fruit.keys() & self._sizes:
            self._moments[name].add(traits.fruit[name][well_seen])
        if (diameter := traits.fruit.get(self._sizes[0])) is not None:
            sized = diameter[well_seen & np.isfinite(diameter)]
            self.histogram.update((sized // BIN_WIDTH[self.unit]).astype(int).tolist())

    def row(self) -> dict[str, float]:
        """Totals, then means. What was not measured is NaN."""
        moments, diameter = self._moments, self._sizes[0]
        unmeasured = {} if self._totals["photos"] else {"count": math.nan, "bunches": math.nan}
        return {
            **self._totals,
            **unmeasured,
            "turned_share": moments["turned"].mean,
            "well_seen": moments[diameter].number,
            **{f"fruit_{name}": moments[name].mean for name in self._sizes},
            f"fruit_diameter_sd_{self.unit}": moments[diameter].deviation,
            **{f"bunch_{name}": moments[f"bunch_{name}"].mean for name in self._bunch_traits},
        }


@dataclass(frozen=True)
class Group:
    """The photos whose tag `by` is `name`."""

    by: str
    name: str
    summary: Summary
