"""`cropload synth dates`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cropload.cli.date_options import (
    PerBunch,
    PerSpikelet,
    RemoveInner,
    Settings,
    SheddingPct,
    VariablesFile,
    Workers,
)
from cropload.cli.options import Scheduler
from cropload.cli.progress import progress_bar
from cropload.core.medjool import Period, Whorl
from cropload.synth.date_options import BarePer, DateLight, DateOptions, DateSetting


def _picture(text: str) -> Any:
    return Option(help=text, rich_help_panel="Picture", case_sensitive=False)


def dates(
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results/synth-dates"),
    count: Annotated[int, Option(help="The number of bunches.")] = 20,
    seed: Annotated[int, Option(help="The same seed gives the same files.")] = 0,
    whorl: Annotated[
        Whorl, Option(help="The bunch's place in the crown.", case_sensitive=False)
    ] = "top",
    period: Annotated[
        Period, Option(help="The time in the thinning season.", case_sensitive=False)
    ] = "early",
    bare_per: Annotated[
        BarePer,
        Option(help="Draw the bare length (p14) for each bunch or spikelet, or fix it at its mean."),
    ] = "bunch",
    reviews: Annotated[int, Option(min=0, help="Bunches to picture before and after their cut.")] = 10,
    models: Annotated[int, Option(min=0, help="Bunches to write as 3D models (glTF).")] = 3,
    workers: Workers = None,
    scheduler: Scheduler = None,
    variables: VariablesFile = None,
    settings: Settings = None,
    per_spikelet: PerSpikelet = None,
    per_bunch: PerBunch = None,
    remove_inner: RemoveInner = True,
    shedding_pct: SheddingPct = None,
    setting: Annotated[DateSetting, _picture("On plain ground, or among fronds.")] = "plain",
    backgrounds: Annotated[
        Path | None, _picture("Instead, your own photos to set the bunches into.")
    ] = None,
    width: Annotated[int, _picture("In pixels.")] = DateOptions.width,
    height: Annotated[int, _picture("In pixels.")] = DateOptions.height,
    mm_per_px: Annotated[float | None, _picture("Default: so that large bunches just fit.")] = None,
    angle_deg: Annotated[float | None, _picture("Clockwise from up; 180 hangs. Default: p5.")] = None,
    tilt_deg: Annotated[float | None, _picture("Away from the camera. Default: a few degrees.")] = None,
    distance_m: Annotated[float | None, _picture("From the camera. Default: 1.8 to 3.")] = None,
    centred: Annotated[bool, _picture("Keep the bunch in the middle.")] = False,
    light: Annotated[DateLight | None, _picture("Default: sun or shade, or that of your photo.")] = None,
    leafiness: Annotated[float, _picture("Fronds in front of the bunch.")] = DateOptions.leafiness,
    colour_spread: Annotated[float, _picture("How far colours stray.")] = DateOptions.colour_spread,
    faults: Annotated[bool, _picture("Add a real camera's blur, noise and compression.")] = True,
) -> None:
    """Render labelled Medjool date bunches, each with its true cut."""
    chosen = {
        name: value for name, value in locals().items() if name in DateOptions.__dataclass_fields__
    }
    from cropload.core.cutting import Policy
    from cropload.io.date_variables import read_overrides
    from cropload.jobs.synth_dates import synth_dates

    options = DateOptions(overrides=read_overrides(whorl, period, variables, settings or ()), **chosen)
    with progress_bar("Rendering") as show:
        result = synth_dates(
            out,
            count,
            seed,
            options,
            policy=Policy(per_spikelet, per_bunch, remove_inner, shedding_pct),
            backgrounds=backgrounds,
            reviews=reviews,
            models=models,
            workers=workers,
            scheduler=scheduler,
            progress=show,
        )
    typer.echo(f"Bunches: {result.pictures:,}. Fruitlets: {result.fruit:,}. Written to {result.out}")
