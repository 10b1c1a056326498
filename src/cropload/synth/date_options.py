"""What a user may choose about a rendered date bunch. Free of NumPy, for the command line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from cropload.core.medjool import Period, Variables, Whorl, group_variables
from cropload.synth.options import check_options

BarePer = Literal["bunch", "spikelet", "fixed"]
DateSetting = Literal["plain", "fronds"]
DateLight = Literal["sun", "shade", "lamp", "even"]

_CHOICES = {"bare_per": BarePer, "setting": DateSetting, "light": DateLight}
_RANGES = {
    "mm_per_px": (0.1, 50),
    "angle_deg": (-360, 360),
    "tilt_deg": (-60, 60),
    "distance_m": (1, 20),
    "colour_spread": (0, 10),
}


@dataclass(frozen=True)
class DateOptions:
    """A photo of one bunch. Whatever is left None is drawn from the seed, or as said here.

    Attributes:
        overrides: variables that differ from Table A1, by name or symbol.
        bare_per: whether the bare length is drawn for each bunch or spikelet, or fixed at its mean.
        mm_per_px: the scale at the outer cluster's base. By default, the group's large bunches just fit.
        angle_deg: where the rachis points, clockwise from up. By default, `lean_deg` either way.
        tilt_deg: how far it leans away from the camera. By default, a few degrees.
        centred: whether the bunch is in the middle, and not anywhere that it fits.
        light: `even` casts no shadows, like the paper's screenshots.
        leafiness: the mean number of fronds that cross in front of the bunch.
        colour_spread: how far colours stray from the period's; 0 for not at all.
        faults: False for a camera with no blur, noise, exposure error or compression.
    """

    whorl: Whorl = "top"
    period: Period = "early"
    overrides: Mapping[str, Any] = field(default_factory=dict)
    bare_per: BarePer = "bunch"
    setting: DateSetting = "plain"
    width: int = 640
    height: int = 480
    mm_per_px: float | None = None
    angle_deg: float | None = None
    tilt_deg: float | None = None
    distance_m: float | None = None
    centred: bool = False
    light: DateLight | None = None
    leafiness: float = 1.0
    colour_spread: float = 1.0
    faults: bool = True

    def __post_init__(self) -> None:
        check_options(self, _RANGES, _CHOICES)
        group_variables(self.whorl, self.period, self.overrides)

    @property
    def variables(self) -> Variables:
        return group_variables(self.whorl, self.period, self.overrides)
