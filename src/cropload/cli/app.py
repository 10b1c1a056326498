"""The `cropload` command. Command modules import their job only when they run."""

import sys

import typer

from cropload.cli.adapt import adapt
from cropload.cli.count import count, marker
from cropload.cli.evaluate import evaluate
from cropload.cli.forecast import forecast
from cropload.cli.models import models
from cropload.cli.row import row
from cropload.cli.serve import serve
from cropload.cli.startup import trim_startup
from cropload.cli.survey import demo, init, survey
from cropload.cli.synth import synth
from cropload.cli.synth_dates import dates
from cropload.cli.thin import thin, thin_refit, thin_study
from cropload.cli.train import train
from cropload.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(init)
app.command()(survey)
app.command()(count)
app.command()(marker)
app.command()(train)
app.command()(adapt)
app.command()(evaluate)
app.command()(models)
app.command()(forecast)
synth.command()(dates)
app.add_typer(synth, name="synth")
app.command()(row)
app.command()(thin)
app.command()(thin_refit)
app.command()(thin_study)
app.command()(serve)


@app.callback()
def _describe() -> None:
    """Count and size fruit in photos and video, and forecast the harvest."""


def main() -> None:
    """Run the command line. Exit status: 0 all done, 1 some input failed, 2 nothing could start."""
    trim_startup()
    try:
        app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
