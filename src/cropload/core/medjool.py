"""The variables of a Medjool date bunch: Table A1 of Bar-Shira et al. 2023 (doi:10.13031/ja.15217).

A variable's value is one number (a constant), two (uniform between them) or three (triangular: least,
likeliest, most). Those in `PER_CLUSTER` have one number for each cluster instead, the outer one first.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

from cropload.core.errors import InputError

Whorl = Literal["top", "middle", "bottom"]
Period = Literal["early", "middle", "late"]
WHORLS: tuple[Whorl, ...] = get_args(Whorl)
PERIODS: tuple[Period, ...] = get_args(Period)
GROUPS: tuple[tuple[Whorl, Period], ...] = tuple(product(WHORLS, PERIODS))

Spread = tuple[float, ...]
Variables = Mapping[str, Spread]
_Grid = list[list[Spread]]  # by whorl, then by period


class Variable(NamedTuple):
    """The paper's symbol (empty for our additions), the values allowed, and the nine groups' values."""

    symbol: str
    limits: tuple[float, float]
    values: _Grid


def _always(*value: float) -> _Grid:
    return [[value] * 3] * 3


def _by_whorl(*values: Spread) -> _Grid:
    return [[value] * 3 for value in values]


def _by_period(*values: float) -> _Grid:
    return [[(value,) for value in values]] * 3


# The paper gives the clusters' reach for two groups. Between them it is interpolated, and beyond held.
_TIDY, _LOOSER, _TANGLED = (1, 0.66, 0.4), (1, 0.885, 0.7), (1, 1.11, 1)

# fmt: off
TABLE = {
    "rachis_width_cm": Variable("p1", (0.5, 15), [[(2, 3), (2, 3), (3, 4)],
                                                  [(3, 4), (3, 4), (4, 5)],
                                                  [(4, 5), (4, 5), (5, 6)]]),
    "rachis_depth_share": Variable("p2", (0.1, 1), _always(0.56, 0.76)),
    "rachis_shown_cm": Variable("p3", (1, 150), _always(20)),
    "rachis_hidden_cm": Variable("p4", (1, 80), [[(20, 25, 30), (22, 25, 32), (29, 35, 40)],
                                                 [(17, 19, 25), (15, 23, 30), (25, 32, 37)],
                                                 [(10, 13, 15), (14, 20, 24), (22, 25, 30)]]),
    "lean_deg": Variable("p5", (0, 180), [[(1, 10), (10, 20), (15, 30)],
                                          [(10, 17), (15, 25), (45, 60)],
                                          [(10, 20), (30, 40), (60, 90)]]),
    "spikelets": Variable("p6", (5, 200), _by_whorl((80, 85, 100), (70, 80, 100), (50, 60, 65))),
    "clusters": Variable("p7", (1, 6), _always(3)),
    "cluster_heights": Variable("p8", (0, 1), _always(0, 0.4, 0.6)),
    "cluster_shares": Variable("p9", (0.01, 1), _always(0.5, 0.3, 0.2)),
    "spikelet_cm": Variable("p10", (15, 150), _by_whorl((75, 80, 100), (65, 79, 89), (50, 60, 65))),
    "spikelet_radius_mm": Variable("p11", (0.5, 8), _always(2, 2.5)),
    "reach_cm": Variable("p12", (3, 150), [[(10, 12, 15), (35, 40, 45), (70, 80, 100)],
                                           [(20, 24, 30), (40, 45, 50), (50, 70, 90)],
                                           [(20, 21, 24), (24, 30, 35), (50, 70, 85)]]),
    "fruitlets": Variable("p13", (0, 200), [[(60, 70), (40, 50), (25, 35)],
                                            [(50, 60), (30, 40), (17, 25)],
                                            [(35, 45), (25, 35), (12, 22)]]),
    "bare_cm": Variable("p14", (0, 100), _always(20, 27, 45)),
    "fruitlet_cm": Variable("p15", (0.3, 5), [[(1, 1.2, 1.5), (1.5, 1.8, 2), (1.8, 1.8, 2.5)],
                                              [(0.9, 1.1, 1.2), (1, 1.2, 1.5), (1.5, 1.8, 2)],
                                              [(0.7, 0.8, 0.9), (0.9, 1.1, 1.2), (1, 1.2, 1.5)]]),
    "flowers_per_cm": Variable("p16", (0.1, 5), _always(1.3)),
    "shed_pct": Variable("p17", (0, 100), _by_period(16, 44, 60)),
    "bending": Variable("p18", (0, 0.7), _by_period(0, 0.2, 0.2)),
    "arc": Variable("p19", (0, 1.5), _by_period(1, 0.85, 0.7)),
    "cluster_reach": Variable("", (0.1, 2), [[_TIDY, _LOOSER, _TANGLED],
                                             [_LOOSER, _TANGLED, _TANGLED],
                                             [_TANGLED, _TANGLED, _TANGLED]]),
    "disorder": Variable("", (0, 2), _always(1)),
    "fruitlet_aspect": Variable("", (1, 2), _always(1)),
}
# fmt: on
PER_CLUSTER = ("cluster_heights", "cluster_shares", "cluster_reach")
_NAMES = {key: name for name, variable in TABLE.items() for key in (name, variable.symbol) if key}


def group_variables(whorl: str, period: str, overrides: Mapping[str, Any] | None = None) -> Variables:
    """One group's variables, with `overrides` by name or symbol.

    `fruitlets` is only a check, unless it is overridden: then it sets the density, and `flowers_per_cm`
    is left out.

    >>> group_variables("top", "early", {"p14": [5, 8]})["bare_cm"]
    (5.0, 8.0)
    """
    for kind, name, names in (("whorl", whorl, WHORLS), ("period", period, PERIODS)):
        if name not in names:
            raise InputError(f"The {kind} must be one of {', '.join(names)}, not {name!r}.")
    row, column = WHORLS.index(whorl), PERIODS.index(period)
    given = checked_overrides(overrides or {})
    variables = {name: variable.values[row][column] for name, variable in TABLE.items()} | given
    if "fruitlets" in given:
        if "flowers_per_cm" in given:
            raise InputError(
                "Give fruitlets (p13) or flowers_per_cm (p16): each follows from the other."
            )
        del variables["flowers_per_cm"]
    if any((len(variables[name]),) != variables["clusters"] for name in PER_CLUSTER):
        raise InputError(f"clusters (p7) must be the number of values in {', '.join(PER_CLUSTER)}.")
    if variables["cluster_heights"][0] or abs(sum(variables["cluster_shares"]) - 1) > 0.02:
        raise InputError("cluster_heights (p8) must start at 0, and cluster_shares (p9) add up to 1.")
    return variables


def checked_overrides(overrides: Mapping[str, Any]) -> dict[str, Spread]:
    """`overrides` under the variables' names, each as a tuple of numbers within its limits."""
    checked = {}
    for key, value in overrides.items():
        name = _NAMES.get(key.lower().replace("-", "_"))
        if name is None:
            hint = "".join(f" ({near}?)" for near in get_close_matches(key.lower(), _NAMES, 1))
            raise InputError(f"There is no variable {key[:40]!r}{hint}.")
        if name in checked:
            raise InputError(f"{name} ({TABLE[name].symbol}) is given twice.")
        numbers = list(value) if isinstance(value, list | tuple) else [value]
        least, most = TABLE[name].limits
        if not numbers or not all(
            isinstance(n, int | float) and not isinstance(n, bool) and least <= n <= most
            for n in numbers
        ):
            raise InputError(f"{key} takes numbers from {least} to {most}, not {repr(value)[:40]}.")
        if name not in PER_CLUSTER and (len(numbers) > 3 or numbers != sorted(numbers)):
            raise InputError(f"{key} takes one number, [least, most] or [least, likeliest, most].")
        checked[name] = tuple(map(float, numbers))
    return checked


def mean(spread: Spread) -> float:
    """The mean of a constant, uniform or triangular variable."""
    return sum(spread) / len(spread)
