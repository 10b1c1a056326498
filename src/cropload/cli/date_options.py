"""Options that the commands on date bunches share."""

from pathlib import Path
from typing import Annotated

from typer import Option

_POLICY, _VARIABLES = "What to leave", "Your own trees"

PerSpikelet = Annotated[
    float | None,
    Option(help="Fruitlets to leave on an outer spikelet. Default: 12.", rich_help_panel=_POLICY),
]
PerBunch = Annotated[
    float | None,
    Option(help="Instead, the fruit wanted on a bunch at harvest.", rich_help_panel=_POLICY),
]
RemoveInner = Annotated[
    bool,
    Option(
        "--remove-inner/--keep-inner",
        help="Whether the inner cluster is cut out.",
        rich_help_panel=_POLICY,
    ),
]
SheddingPct = Annotated[
    float | None,
    Option(
        help="Fruitlets still to fall. Default: 52 early, 29 middle, 0 late.", rich_help_panel=_POLICY
    ),
]
VariablesFile = Annotated[
    Path | None,
    Option(help="A TOML file of variables that differ from the paper's.", rich_help_panel=_VARIABLES),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help='One such variable, as in "bare_cm=[5,8]"; may be repeated.',
        rich_help_panel=_VARIABLES,
    ),
]
Workers = Annotated[int | None, Option(min=1, max=256, help="Threads. Default: one for each core.")]
