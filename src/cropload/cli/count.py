"""`cropload count` and `cropload marker`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cropload.cli.options import Device, Scheduler
from cropload.cli.progress import progress_bar
from cropload.core.errors import InputError

_PLANTS, _SIZES, _DEPTH = "Plants and groups", "Millimetres", "Depth images"
_LISTED_WARNINGS = 10


def _option(panel: str, text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=panel)


def count(
    inputs: Annotated[list[Path], Argument(help="Photos, or folders of them.", readable=False)],
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results/count"),
    model: Annotated[str, Option(help="A shipped model's name, or a model's folder.")] = "grape",
    overlays: Annotated[bool, Option(help="Draw what was found on each photo.")] = True,
    masks: Annotated[bool, Option(help="Write each photo's fruit as a 16-bit label image.")] = False,
    export: Annotated[
        list[str] | None, Option(help="Also write labels as coco, yolo or labelme; may be repeated.")
    ] = None,
    reuse: Annotated[bool, Option(help="Skip unchanged photos that were counted into --out.")] = True,
    workers: Annotated[
        int | None, Option(min=1, max=256, help="Threads. Default: enough for all cores.")
    ] = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    photos: Annotated[
        Path | None,
        _option(
            _PLANTS,
            "A table of image and its block, row, plant, side or other tags.",
            "--photos",
            "--plants",
        ),
    ] = None,
    pattern: Annotated[
        str | None, _option(_PLANTS, 'Those tags in file names, such as "{block}_R{row}_V{plant}_*".')
    ] = None,
    group_by: Annotated[
        list[str] | None, _option(_PLANTS, "Tags to summarise by. Default: plot, genotype and the like.")
    ] = None,
    mm_per_px: Annotated[float | None, _option(_SIZES, "The scale at the fruit.")] = None,
    distance_mm: Annotated[float | None, _option(_SIZES, "From the camera to the fruit.")] = None,
    marker_mm: Annotated[
        float | None, _option(_SIZES, "The side of the marker that `cropload marker` prints.")
    ] = None,
    marker_offset_mm: Annotated[
        float | None, _option(_SIZES, "How far the fruit is before the marker. Default: on its board.")
    ] = None,
    focal_35mm: Annotated[
        float | None, _option(_SIZES, "The 35 mm-equivalent focal length. Default: from EXIF.")
    ] = None,
    focal_px: Annotated[float | None, _option(_SIZES, "The focal length in pixels.")] = None,
    density_g_ml: Annotated[
        float | None, _option(_SIZES, "For weight from volume. Default: the crop's.")
    ] = None,
    depth: Annotated[
        str | None, _option(_DEPTH, 'Aligned depth: a file, a folder, or a name such as "{stem}_d.png".')
    ] = None,
    intrinsics: Annotated[
        str | None, _option(_DEPTH, "fx,fy,cx,cy in pixels, or a camera's JSON or YAML file.")
    ] = None,
    max_depth_m: Annotated[
        float | None, _option(_DEPTH, "Leave out fruit beyond it. Default: fruit across an alley.")
    ] = None,
    depth_unit_mm: Annotated[float, _option(_DEPTH, "The length of one step of 16-bit depth.")] = 1.0,
) -> None:
    """Count and size the fruit in photos."""
    from cropload.geometry.scale import Scale
    from cropload.jobs.count import count_photos
    from cropload.jobs.sources import Depth

    if depth is None and (intrinsics or max_depth_m is not None or depth_unit_mm != 1):
        raise InputError("--intrinsics, --max-depth-m and --depth-unit-mm need --depth.")
    ranging = (
        None
        if depth is None
        else Depth(depth, intrinsics, focal_px, focal_35mm, max_depth_m, depth_unit_mm)
    )
    focal = (None, None) if ranging else (focal_px, focal_35mm)
    scale = Scale(mm_per_px, distance_mm, marker_mm, marker_offset_mm, *focal)
    with progress_bar("Counting") as progress:
        result = count_photos(
            inputs,
            out,
            model=model,
            device=device,
            scale=scale,
            depth=ranging,
            photo_table=photos,
            pattern=pattern,
            group_by=group_by or (),
            density_g_ml=density_g_ml,
            overlays=overlays,
            masks=masks,
            export=export or (),
            reuse=reuse,
            workers=workers,
            scheduler=scheduler,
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
        if far := sum(photo.get("far_count", 0) for photo in result.photos):
            read += f", and {far:,} left out as far or fallen"
        typer.echo(f"{result.total:,} {result.crop.fruits} in {read}. Report: {out / 'report.html'}")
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
