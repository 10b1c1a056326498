"""`cropload count` and `cropload marker`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cropload.cli.progress import progress_bar
from cropload.core.units import GRAPE_DENSITY_G_ML

_PLANTS, _SIZES = "Plants and groups", "Millimetres"
_LISTED_WARNINGS = 10


def count(
    inputs: Annotated[list[Path], Argument(help="Photos, or folders of them.", readable=False)],
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results/count"),
    model: Annotated[str, Option(help="A shipped model's name, or a model's folder.")] = "grape",
    overlays: Annotated[bool, Option(help="Draw what was found on each photo.")] = True,
    export: Annotated[
        list[str] | None, Option(help="Also write labels as coco, yolo or labelme; may be repeated.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=256, help="Threads. Default: enough for all cores.")
    ] = None,
    photos: Annotated[
        Path | None,
        Option(
            "--photos",
            "--plants",
            help="A table of image and its block, row, plant, side, genotype or other tags.",
            rich_help_panel=_PLANTS,
        ),
    ] = None,
    pattern: Annotated[
        str | None,
        Option(
            help='Where those tags stand in file names, such as "{block}_R{row}_V{plant}_*".',
            rich_help_panel=_PLANTS,
        ),
    ] = None,
    group_by: Annotated[
        list[str] | None,
        Option(
            help="A tag to summarise by; may be repeated. Default: plot, genotype and the like.",
            rich_help_panel=_PLANTS,
        ),
    ] = None,
    mm_per_px: Annotated[
        float | None, Option(help="The scale at the fruit.", rich_help_panel=_SIZES)
    ] = None,
    distance_mm: Annotated[
        float | None, Option(help="From the camera to the fruit.", rich_help_panel=_SIZES)
    ] = None,
    marker_mm: Annotated[
        float | None,
        Option(
            help="The side of the marker in the photos. `cropload marker` prints one.",
            rich_help_panel=_SIZES,
        ),
    ] = None,
    marker_offset_mm: Annotated[
        float | None,
        Option(
            help="How far the fruit is in front of the marker. Default: resting on its board.",
            rich_help_panel=_SIZES,
        ),
    ] = None,
    focal_35mm: Annotated[
        float | None,
        Option(help="The 35 mm-equivalent focal length. Default: from EXIF.", rich_help_panel=_SIZES),
    ] = None,
    focal_px: Annotated[
        float | None, Option(help="The focal length in pixels.", rich_help_panel=_SIZES)
    ] = None,
    density_g_ml: Annotated[
        float, Option(help="For weight from volume; about 0.8 for apples.", rich_help_panel=_SIZES)
    ] = GRAPE_DENSITY_G_ML,
) -> None:
    """Count and size the fruit in photos."""
    from cropload.geometry.scale import Scale
    from cropload.jobs.count import count_photos

    scale = Scale(mm_per_px, distance_mm, marker_mm, marker_offset_mm, focal_px, focal_35mm)
    with progress_bar("Counting") as progress:
        result = count_photos(
            inputs,
            out,
            model=model,
            scale=scale,
            photo_table=photos,
            pattern=pattern,
            group_by=group_by or (),
            density_g_ml=density_g_ml,
            overlays=overlays,
            export=export or (),
            workers=workers,
            progress=progress,
        )
    failed = tell_problems(result.photos)
    if result.absent:
        typer.echo(
            f"Warning: listed photos not found: {len(result.absent)}, such as {result.absent[0]}",
            err=True,
        )
    if result.total is None:
        typer.echo(f"No photo could be counted. Report: {out / 'report.html'}")
    else:
        read = f"{result.counted:,} of {len(result.photos):,} photos"
        typer.echo(f"{result.total:,} fruit in {read}. Report: {out / 'report.html'}")
    raise typer.Exit(1 if failed else 0)


def tell_problems(photos: Sequence[Mapping[str, Any]]) -> int:
    """Name every photo that failed, and the first few with a warning. Returns how many failed."""
    failed, warned = (
        [photo for photo in photos if photo["status"] == status] for status in ("failed", "warning")
    )
    for photo in failed + warned[:_LISTED_WARNINGS]:
        note = photo["note"].removeprefix(photo["image"].rpartition("/")[2] + " ")
        line = f"{photo['status'].capitalize()}: {photo['image']}: {note}"
        typer.echo("".join(letter if letter.isprintable() else " " for letter in line), err=True)
    if len(warned) > _LISTED_WARNINGS:
        typer.echo(f"... and {len(warned) - _LISTED_WARNINGS:,} more warnings, in counts.csv.", err=True)
    return len(failed)


def marker(
    out: Annotated[Path, Option(help="The PDF to write.")] = Path("marker.pdf"),
    marker_mm: Annotated[float, Option(help="The side of the black square, 20 to 150.")] = 80,
    paper: Annotated[str, Option(help="a4 or letter.")] = "a4",
) -> None:
    """Write a sheet with the scale marker, to print and put beside the fruit."""
    from cropload.jobs.marker import write_marker_sheet

    write_marker_sheet(out, marker_mm, paper)
    typer.echo(f"Print {out} at 100%, then run: cropload count PHOTOS --marker-mm {marker_mm:g}")
