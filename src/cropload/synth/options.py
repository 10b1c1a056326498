"""What a user may choose about a rendered scene. Free of NumPy, so that the command line can use it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from cropload.core.errors import InputError

Setting = Literal["trellis", "hedge", "board"]
Stage = Literal["set", "pea", "full"]
BerryColour = Literal["green", "yellow", "pink", "red", "black", "turning"]
LightKind = Literal["sun", "shade", "lamp"]
Trellis = Literal["vertical", "split-v"]
Side = Literal["a", "b"]

_CHOICES = {
    "setting": Setting,
    "stage": Stage,
    "colour": BerryColour,
    "light": LightKind,
    "trellis": Trellis,
    "side": Side,
}
_RANGES = {
    "width": (16, 6000),
    "height": (16, 6000),
    "berry_px": (3, 1000),
    "berry_mm": (2, 40),
    "aspect": (1, 3),
    "packing": (0.03, 0.7),
    "fruit_share": (0, 1),
    "leafiness": (0, 5),
    "distance_m": (0.2, 10),
    "plants": (1, 500),
    "plant_spacing_m": (0.5, 4),
    "plants_per_post": (1, 500),
    "row_spacing_m": (1.5, 10),
    "bunches": (0, 60),
    "yield_cv": (0, 1),
    "missing_share": (0, 0.9),
    "fps": (0.5, 240),
    "speed_m_s": (0.05, 10),
    "speed_change": (0, 0.9),
    "shake": (0, 5),
    "fov_deg": (15, 110),
    "baseline_m": (0.01, 1),
}
_MOST_BERRIES_IN_VIEW = 100_000


def check_seed(seed: int) -> None:
    """Refuse a seed that NumPy cannot use."""
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")


def check_options(
    options: object,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    choices: Mapping[str, object] | None = None,
) -> None:
    """Refuse attributes outside the limits known by their names: those here, and any others given."""
    ranges, choices = {**_RANGES, **(ranges or {})}, {**_CHOICES, **(choices or {})}
    for name, value in vars(options).items():
        if value is not None and name in ranges and not ranges[name][0] <= value <= ranges[name][1]:
            raise InputError(f"{name} must be from {ranges[name][0]} to {ranges[name][1]}, not {value}.")
        if value is not None and name in choices and value not in get_args(choices[name]):
            raise InputError(
                f"{name} must be one of {', '.join(get_args(choices[name]))}, not {value!r}."
            )


@dataclass(frozen=True)
class VineOptions:
    """A still photo. Whatever is left None is drawn from the seed.

    Attributes:
        berry_px: the typical berry's diameter in the picture.
        stage: fruit `set`, `pea` size, or `full` size.
        aspect: berry length over width.
        packing: the share of a bunch's volume that is berries; 0.15 is loose and 0.6 is tight.
        fruit_share: roughly how much of a vine scene the bunches would cover without leaves.
        leafiness: layers of leaves in front of the fruit; 0 is none.
        faults: False for a camera with no blur, noise, exposure error or compression.
    """

    width: int = 1024
    height: int = 768
    berry_px: float | None = None
    setting: Setting | None = None
    stage: Stage | None = None
    colour: BerryColour | None = None
    light: LightKind | None = None
    berry_mm: float | None = None
    aspect: float | None = None
    packing: float | None = None
    fruit_share: float | None = None
    leafiness: float | None = None
    distance_m: float | None = None
    faults: bool = True

    def __post_init__(self) -> None:
        check_options(self)
        if self.berry_px and self.width * self.height / self.berry_px**2 > _MOST_BERRIES_IN_VIEW:
            raise InputError(
                f"The picture has room for over {_MOST_BERRIES_IN_VIEW:,} berries. "
                "Choose a smaller picture or larger berries."
            )


@dataclass(frozen=True)
class RowOptions:
    """The vines of a row.

    Attributes:
        bunches: the number on a typical vine.
        leafiness: layers of leaves before the fruit of a typical vine, on each side.
        yield_cv: the deviation of the vines' weights over their mean, gaps and weak vines included.
        missing_share: the share of places with no vine.
    """

    plants: int = 10
    plant_spacing_m: float = 1.2
    plants_per_post: int = 5
    row_spacing_m: float = 2.5
    trellis: Trellis = "vertical"
    bunches: float = 18
    berry_mm: float = 15.0
    colour: BerryColour = "green"
    leafiness: float = 0.35
    yield_cv: float = 0.35
    missing_share: float = 0.02

    def __post_init__(self) -> None:
        check_options(self)


@dataclass(frozen=True)
class FilmOptions:
    """One pass of a camera along a row.

    Attributes:
        side: from side `a` the row's start is to the left, from side `b` to the right.
        from_end: start at the row's end and finish at its start.
        speed_change: the most that the speed strays, as a share of `speed_m_s`.
        shake: 0 for a camera on rails, 1 for a steady hand.
        stops: each a place along the row in metres, and the seconds spent standing there.
        reversals: each a place along the row, and the metres walked back from it before going on.
        distance_m: from the camera to the nearer wall of fruit.
        fov_deg: the angle that the picture's longer side spans.
        baseline_m: the distance to a second camera on the right, for a stereo pair.
    """

    side: Side = "a"
    from_end: bool = False
    fps: float = 15.0
    speed_m_s: float = 1.0
    speed_change: float = 0.15
    shake: float = 1.0
    stops: tuple[tuple[float, float], ...] = ()
    reversals: tuple[tuple[float, float], ...] = ()
    width: int = 960
    height: int = 540
    distance_m: float = 1.0
    fov_deg: float = 62.0
    light: LightKind = "shade"
    baseline_m: float | None = None
    far_row: bool = True

    def __post_init__(self) -> None:
        check_options(self)
        if not all(0 < amount <= 3600 for _, amount in (*self.stops, *self.reversals)):
            raise InputError(
                "A stop's seconds and a reversal's metres must be above 0 and at most 3600."
            )
