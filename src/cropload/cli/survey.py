"""`cropload init`, `cropload survey` and `cropload demo`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cropload.cli.forecast import finish, print_totals
from cropload.cli.options import Device, Scheduler
from cropload.cli.progress import progress_bar

if TYPE_CHECKING:
    from cropload.jobs.survey.run import Survey

_MODEL = "A shipped model's name, or a model's folder."


def init(
    folder: Annotated[Path, Argument(help="The block's folder; it is made if need be.")],
    model: Annotated[str, Option(help=_MODEL)] = "grape",
) -> None:
    """Start a block's folder, with a survey.toml to fill in."""
    from cropload.jobs.survey.settings import init_survey

    settings = init_survey(folder, model)
    typer.echo(f"Put the clips in {folder / 'clips'}, describe the block in {settings},")
    typer.echo(f"then run: cropload survey {shlex.quote(str(folder))}")


def survey(
    folder: Annotated[Path, Argument(help="The block's folder, with its survey.toml.")],
    out: Annotated[
        Path | None, Option(help="The folder for the results.", show_default="FOLDER/results")
    ] = None,
    model: Annotated[str | None, Option(help=_MODEL, show_default="as in survey.toml")] = None,
    device: Device = "cpu",
    workers: Annotated[
        int, Option(help="Passes to count at once; one keeps two cores busy.", min=1)
    ] = 1,
    scheduler: Scheduler = None,
) -> None:
    """Turn a block's filmed rows into a forecast, a yield map and a thinning plan."""
    from cropload.jobs.survey.run import survey_block

    with progress_bar("Passes") as show:
        result = survey_block(
            folder,
            out,
            model=model,
            device=device,
            workers=workers,
            scheduler=scheduler,
            progress=lambda done, total: show(int(done), total),
        )
    reused = sum(each.reused for each in result.passes)
    typer.echo(f"Passes: {len(result.passes)}, of which {reused} unchanged since the last run")
    _summarise(result)
    finish(result.notes, result.problems, result.out / "report.html")


def demo(
    out: Annotated[Path, Option(help="The folder for the block and its results.")] = Path(
        "results/demo"
    ),
    seed: Annotated[int, Option(help="Another seed gives another block.", min=0)] = 0,
    model: Annotated[str, Option(help=_MODEL)] = "grape",
) -> None:
    """Render a small block, survey it, and compare the forecast with the truth."""
    from cropload.jobs.demo import run_demo

    typer.echo("Rendering and surveying a small block. It is rendered, not real.")
    with progress_bar("Filming, then counting") as show:
        result = run_demo(out, seed, model=model, progress=show)
    _summarise(result.survey)
    typer.echo(f"True harvest of the rendered block: {result.true_kg:,.0f} kg")
    finish(result.survey.notes, result.survey.problems, result.survey.out / "report.html")


def _summarise(result: "Survey") -> None:
    typer.echo(f"Counted {result.plants['count'].count():,} of {len(result.plants):,} plants")
    if result.forecast:
        print_totals(result.forecast)
    if result.thinning is not None:
        typer.echo(f"To reach the target, remove {result.thinning['remove_kg'].iloc[0]:,.0f} kg")
