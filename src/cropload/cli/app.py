"""The `cropload` command. Command modules import their job only when they run."""

import sys

import typer

from cropload.cli.count import count, marker
from cropload.cli.evaluate import evaluate
from cropload.cli.forecast import forecast
from cropload.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(count)
app.command()(marker)
app.command()(evaluate)
app.command()(forecast)


@app.callback()
def _describe() -> None:
    """Count and size fruit in photos and video, and forecast the harvest."""


def main() -> None:
    """Run the command line. Exit status: 0 all done, 1 some input failed, 2 nothing could start."""
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
