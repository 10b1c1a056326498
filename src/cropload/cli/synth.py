"""`cropload synth vines` and `cropload synth row`."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer
from typer import Option

from cropload.cli.options import Scheduler
from cropload.cli.progress import progress_bar
from cropload.core.errors import InputError
from cropload.synth.options import (
    BerryColour,
    FilmOptions,
    LightKind,
    RowOptions,
    Setting,
    Stage,
    Trellis,
    VineOptions,
)

synth = typer.Typer(no_args_is_help=True, help="Render photos and video whose truth is known exactly.")

_Options = TypeVar("_Options", VineOptions, RowOptions, FilmOptions)
_Out = Annotated[Path, Option(help="The folder for the results.")]
_Seed = Annotated[int, Option(help="The same seed gives the same files.")]
_Pixels = Annotated[int, Option(help="In pixels.")]
_Workers = Annotated[int | None, Option(min=1, max=256, help="Threads. Default: one for each core.")]


def _scene(text: str) -> Any:
    return Option(help=text, rich_help_panel="Scene (what is left out varies from photo to photo)")


def _vines(text: str) -> Any:
    return Option(help=text, rich_help_panel="Vines")


def _filming(text: str, **more: Any) -> Any:
    return Option(help=text, rich_help_panel="Filming", **more)


def _gather(kind: type[_Options], arguments: dict[str, Any]) -> _Options:
    """Build options from the command's arguments of the same names."""
    return kind(**{spec.name: arguments[spec.name] for spec in fields(kind) if spec.name in arguments})


@synth.command()
def vines(
    out: _Out = Path("results/synth-vines"),
    count: Annotated[int, Option(help="The number of photos.")] = 20,
    seed: _Seed = 0,
    width: _Pixels = VineOptions.width,
    height: _Pixels = VineOptions.height,
    backgrounds: Annotated[
        Path | None, Option(help="A folder of your own photos, without fruit, to put behind the vines.")
    ] = None,
    yolo: Annotated[bool, Option(help="Write YOLO boxes as well as COCO labels.")] = False,
    faults: Annotated[bool, Option(help="Add a real camera's blur, noise and compression.")] = True,
    workers: _Workers = None,
    scheduler: Scheduler = None,
    berry_px: Annotated[float | None, _scene("A typical berry's diameter in the photo.")] = None,
    setting: Annotated[
        Setting | None, _scene("A board is a breeder's: one bunch, plain behind.")
    ] = None,
    stage: Annotated[Stage | None, _scene("Fruit set, pea size or full size.")] = None,
    colour: Annotated[BerryColour | None, _scene("Turning fruit is unevenly ripe.")] = None,
    light: Annotated[LightKind | None, _scene("A lamp is at night.")] = None,
    berry_mm: Annotated[float | None, _scene("A typical berry's true diameter.")] = None,
    aspect: Annotated[float | None, _scene("Berry length over width.")] = None,
    packing: Annotated[float | None, _scene("0.15 is a loose bunch and 0.6 a tight one.")] = None,
    fruit_share: Annotated[
        float | None, _scene("Roughly how much the bunches cover; 0 for no fruit.")
    ] = None,
    leafiness: Annotated[float | None, _scene("Layers of leaves in front of the fruit.")] = None,
    distance_m: Annotated[float | None, _scene("From the camera to the fruit.")] = None,
) -> None:
    """Render labelled photos of grapes, ready for `cropload train`."""
    options = _gather(VineOptions, locals())
    from cropload.jobs.synth_vines import synth_vines

    with progress_bar("Rendering") as show:
        result = synth_vines(
            out,
            count,
            seed,
            options,
            backgrounds=backgrounds,
            yolo=yolo,
            workers=workers,
            scheduler=scheduler,
            progress=show,
        )
    typer.echo(
        f"Photos: {result.pictures:,}. Labelled berries: {result.fruit:,}. Written to {result.out}"
    )


def _pairs(option: str, texts: list[str] | None) -> tuple[tuple[float, float], ...]:
    try:
        return tuple(
            (float(place), float(amount)) for place, amount in (t.split(":") for t in texts or ())
        )
    except ValueError as error:
        raise InputError(
            f"{option} takes two numbers with a colon between them, such as 4.5:2."
        ) from error


@synth.command()
def row(
    out: _Out = Path("results/synth-row"),
    count: Annotated[int, Option(help="The number of rows in the block.")] = 1,
    seed: _Seed = 0,
    workers: _Workers = None,
    scheduler: Scheduler = None,
    plants: Annotated[int, _vines("Vines in a row.")] = RowOptions.plants,
    plant_spacing_m: Annotated[float, _vines("From vine to vine.")] = RowOptions.plant_spacing_m,
    plants_per_post: Annotated[int, _vines("Vines between two posts.")] = RowOptions.plants_per_post,
    row_spacing_m: Annotated[float, _vines("From row to row.")] = RowOptions.row_spacing_m,
    trellis: Annotated[Trellis, _vines("A split V has two walls of fruit.")] = RowOptions.trellis,
    bunches: Annotated[float, _vines("Bunches on a typical vine.")] = RowOptions.bunches,
    berry_mm: Annotated[float, _vines("A typical berry's diameter.")] = RowOptions.berry_mm,
    colour: Annotated[BerryColour, _vines("Of the berries.")] = RowOptions.colour,
    leafiness: Annotated[
        float, _vines("Layers of leaves in front of the fruit.")
    ] = RowOptions.leafiness,
    yield_cv: Annotated[float, _vines("How much the vines' weights vary.")] = RowOptions.yield_cv,
    missing_share: Annotated[float, _vines("The share of gaps.")] = RowOptions.missing_share,
    sides: Annotated[
        Literal["a", "b", "both"], _filming("With both, the camera goes up side a and back down side b.")
    ] = "a",
    from_end: Annotated[bool, _filming("Start at the row's far end.")] = False,
    fps: Annotated[float, _filming("Frames a second.")] = FilmOptions.fps,
    speed_m_s: Annotated[float, _filming("The walking pace.")] = FilmOptions.speed_m_s,
    speed_change: Annotated[
        float, _filming("The share by which the pace strays.")
    ] = FilmOptions.speed_change,
    shake: Annotated[float, _filming("0 is on rails and 1 is a steady hand.")] = FilmOptions.shake,
    stop: Annotated[
        list[str] | None, _filming("Stand still; may be repeated.", metavar="ALONG_M:SECONDS")
    ] = None,
    reversal: Annotated[
        list[str] | None, _filming("Walk back, then on; may be repeated.", metavar="ALONG_M:METRES")
    ] = None,
    width: Annotated[int, _filming("In pixels.")] = FilmOptions.width,
    height: Annotated[int, _filming("In pixels.")] = FilmOptions.height,
    distance_m: Annotated[float, _filming("From the camera to the fruit.")] = FilmOptions.distance_m,
    fov_deg: Annotated[float, _filming("The angle that the longer side spans.")] = FilmOptions.fov_deg,
    light: Annotated[LightKind, _filming("A lamp is at night.")] = FilmOptions.light,
    far_row: Annotated[bool, _filming("Draw the next row behind.")] = True,
    baseline_m: Annotated[float | None, _filming("Film a stereo pair, this far apart.")] = None,
    gps_error_m: Annotated[float | None, _filming("Write a GPS log with this much error.")] = None,
) -> None:
    """Render video along rows of vines, with every berry and each vine's weight."""
    options, first = _gather(RowOptions, locals()), _gather(FilmOptions, locals())
    first = replace(
        first,
        side="b" if sides == "b" else "a",
        stops=_pairs("--stop", stop),
        reversals=_pairs("--reversal", reversal),
    )
    passes = [first, replace(first, side="b", from_end=not from_end)] if sides == "both" else [first]
    from cropload.jobs.synth_row import synth_row

    with progress_bar("Rendering") as show:
        result = synth_row(
            out,
            count,
            seed,
            options,
            passes,
            gps_error_m=gps_error_m,
            workers=workers,
            scheduler=scheduler,
            progress=show,
        )
    typer.echo(
        f"Frames: {result.pictures:,}. Berries on the vines: {result.fruit:,}. Written to {result.out}"
    )
