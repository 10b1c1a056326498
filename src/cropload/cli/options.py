"""Options that several commands share."""

from typing import Annotated

from typer import Option

Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS", help="Run on the workers of this Dask scheduler, such as tcp://node:8786."
    ),
]
Device = Annotated[str, Option(help="cpu, or cuda for an NVIDIA GPU (needs the gpu extra).")]
