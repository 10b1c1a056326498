"""The answer for one bunch, in the words that a grower is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cropload.core.columns import Pixels
from cropload.dates.cuts import Cut

COLUMNS = (
    "status",
    "cut_cm",
    "low_cm",
    "high_cm",
    "advice",
    "bare_cm",
    "per_spikelet",
    "left",
    "at_harvest",
)
RESULTS = ("cuts.csv", "overlays")
DECIMALS = dict.fromkeys(["cut_cm", "low_cm", "high_cm"], 2) | dict.fromkeys(
    ["bare_cm", "per_spikelet"], 1
)
_WIDE_CM = 14.0


@dataclass(frozen=True, eq=False)
class Advice:
    """Where to cut one bunch. `cut` is None if it could not be measured, and `note` then says why."""

    name: str
    cut: Cut | None
    note: str = ""
    overlay: Pixels | None = None

    @classmethod
    def of(cls, name: str, cut: Cut, doubts: Sequence[str] = ()) -> "Advice":
        """With notes on `doubts`, and on any that the cut itself raises."""
        notes = list(doubts)
        if cut.borderline:
            notes.append("The bunch has about as many fruitlets as should stay: count a few spikelets.")
        elif cut.low_cm is not None and cut.high_cm is not None and cut.high_cm - cut.low_cm > _WIDE_CM:
            notes.append("The interval is wide.")
        return cls(name, cut, " ".join(notes))

    @property
    def status(self) -> Literal["ok", "warning", "failed"]:
        return "failed" if self.cut is None else "warning" if self.note else "ok"

    @property
    def cut_cm(self) -> float | None:
        return None if self.cut is None else self.cut.cut_cm

    @property
    def low_cm(self) -> float | None:
        return None if self.cut is None else self.cut.low_cm

    @property
    def high_cm(self) -> float | None:
        return None if self.cut is None else self.cut.high_cm

    @property
    def headline(self) -> str:
        if self.cut is None:
            return "Not measured"
        if self.cut_cm is None:
            return f"No cut: only about {self.cut.fruitlets:.0f} fruitlets on an outer spikelet"
        return f"Cut at {self.cut_cm:.1f} cm ({self.low_cm:.1f} to {self.high_cm:.1f})"

    def row(self) -> dict[str, Any]:
        """The `COLUMNS` and `note`."""
        cut = self.cut
        values: list[Any] = [self.status, self.cut_cm, self.low_cm, self.high_cm]
        if cut is None:
            values += ["", *[math.nan] * 4]
        else:
            word = "no cut" if cut.cut_cm is None else "cut"
            values += [word, cut.bare_cm, cut.fruitlets, round(cut.left), round(cut.at_harvest)]
        return dict(zip(COLUMNS, values, strict=True)) | {"note": self.note}
