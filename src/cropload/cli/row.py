"""`cropload row`."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from cropload.cli.options import Device
from cropload.cli.progress import progress_bar
from cropload.core.errors import InputError

if TYPE_CHECKING:
    from cropload.row.result import Gaps, RowResult

_ROW, _POSITION = "The row", "Position by GPS, poses or stereo"
_DEPTH, _ROS = "Depth", "Topics of a ROS recording (found by themselves; 'none' leaves one out)"
_LISTED = 10


def _about(panel: str, text: str, *names: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = Option(*names, help=text, rich_help_panel=panel)
    return option


def row(
    film: Annotated[
        list[Path],
        Argument(
            help="A clip, a folder of frames or a ROS recording; or several, in order.", readable=False
        ),
    ],
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results/row"),
    model: Annotated[str, Option(help="A shipped model's name, or a model's folder.")] = "grape",
    device: Device = "cpu",
    fps: Annotated[float, Option(help="Frames a second, for a folder of frames.")] = 5.0,
    overlap: Annotated[
        Literal["matching", "strips"],
        Option(help="How each fruit is counted once; strips needs a flat canopy."),
    ] = "matching",
    post_spacing_m: Annotated[
        float | None, _about(_ROW, "From post to post. The best source of scale.")
    ] = None,
    mm_per_px: Annotated[float | None, _about(_ROW, "The scale at the fruit.")] = None,
    length_m: Annotated[float | None, _about(_ROW, "From the row's start to its end.")] = None,
    plant_spacing_m: Annotated[
        float | None, _about(_ROW, "From plant to plant. Default: count panels.")
    ] = None,
    plants: Annotated[int | None, _about(_ROW, "How many, missing ones included.")] = None,
    first_plant_m: Annotated[
        float | None, _about(_ROW, "From the row's start to the first trunk. Default: half the spacing.")
    ] = None,
    from_end: Annotated[bool, _about(_ROW, "Filming began at the row's end.", "--from-end")] = False,
    both_sides: Annotated[
        bool,
        _about(
            _ROW, "The other side is filmed too: leave the far arm of a split-V to it.", "--both-sides"
        ),
    ] = False,
    camera_height_m: Annotated[
        float | None, _about(_ROW, "Of a level camera, to leave out fallen fruit without depth.")
    ] = None,
    block: Annotated[str, _about(_ROW, "The block's name, for plants.csv.")] = "",
    row_name: Annotated[str, _about(_ROW, "The row's name, for plants.csv.", "--row")] = "",
    side: Annotated[str, _about(_ROW, "The side's name, for plants.csv.")] = "",
    positions: Annotated[
        Path | None,
        _about(
            _POSITION,
            "A GPX track, a table of fixes or poses, or the frames' folder.",
            "--positions",
            "--gps",
            "--poses",
        ),
    ] = None,
    clock_offset_s: Annotated[float, _about(_POSITION, "The log's clock less the camera's.")] = 0,
    accuracy_m: Annotated[
        float | None, _about(_POSITION, "Of the log. Default: 2 for GPS, 0.02 for poses.")
    ] = None,
    stereo: Annotated[
        tuple[Path, Path] | None, _about(_POSITION, "Rectified left and right clips.")
    ] = None,
    baseline_m: Annotated[float | None, _about(_POSITION, "Between the stereo cameras.")] = None,
    focal_px: Annotated[float | None, _about(_POSITION, "Of the stereo or depth camera.")] = None,
    depth: Annotated[
        str | None, _about(_DEPTH, "The frames' aligned depth images: a folder, or a name with {stem}.")
    ] = None,
    intrinsics: Annotated[str | None, _about(_DEPTH, "The camera's file, or fx,fy,cx,cy.")] = None,
    max_depth_m: Annotated[
        float | None, _about(_DEPTH, "Fruit beyond it is another row's. Default: beyond an alley.")
    ] = None,
    colour_topic: Annotated[
        str, _about(_ROS, "Image or CompressedImage.", "--colour-topic", "--color-topic")
    ] = "",
    depth_topic: Annotated[str, _about(_ROS, "Aligned to the colour images.")] = "",
    info_topic: Annotated[str, _about(_ROS, "The colour camera's CameraInfo.")] = "",
    position_topic: Annotated[str, _about(_ROS, "Odometry, a stamped pose or NavSatFix.")] = "",
) -> None:
    """Count each fruit along a filmed row once, plant by plant."""
    # BLAS threads spin between its small products, on the cores that decode and detect.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from cropload.core.footage import PositionLog
    from cropload.io.positions import read_positions
    from cropload.io.ros_topics import Topics
    from cropload.jobs.row import StereoPair, measure_row
    from cropload.row.settings import RowSettings

    settings = RowSettings(
        mm_per_px=mm_per_px,
        post_spacing_m=post_spacing_m,
        length_m=length_m,
        plant_spacing_m=plant_spacing_m,
        plants=plants,
        first_plant_m=first_plant_m,
        from_end=from_end,
        both_sides=both_sides,
        overlap=overlap,
        max_depth_m=max_depth_m,
        camera_height_m=camera_height_m,
    )
    source: PositionLog | StereoPair | None = None
    if stereo:
        if positions or not (baseline_m and focal_px):
            raise InputError("--stereo needs --baseline-m and --focal-px, and replaces --positions.")
        source = StereoPair(*stereo, baseline_m, focal_px)
    elif positions:
        source = read_positions(positions, clock_offset_s, accuracy_m=accuracy_m, fps=fps)
    with progress_bar("Frames") as progress:
        result = measure_row(
            film,
            out,
            settings,
            model=model,
            device=device,
            positions=source,
            depth=depth,
            intrinsics=intrinsics or focal_px,
            topics=Topics(colour_topic, depth_topic, info_topic, position_topic),
            block=block,
            row=row_name,
            side=side,
            fps=fps,
            progress=progress,
        )
    _tell(result, out)
    raise typer.Exit(1 if result.problems or result.misfit else 0)


def _describe_gap(gaps: "Gaps", i: int) -> str:
    start, end = gaps.start_m[i], gaps.end_m[i]
    place = f", from {start:.1f} to {end:.1f} m" if math.isfinite(end - start) else ""
    return f"{gaps.reason[i]} at {gaps.start_s[i]:.1f}-{gaps.end_s[i]:.1f} s{place}"


def _tell(result: "RowResult", out: Path) -> None:
    again = [_describe_gap(result.gaps, i) for i in range(len(result.gaps))]
    failures = [*result.problems, *filter(None, [result.misfit])]
    for label, lines in (("Failed", failures), ("Film again", again), ("Note", result.notes)):
        for line in lines[:_LISTED]:
            typer.echo(f"{label}: {''.join(c if c.isprintable() else ' ' for c in line)}", err=True)
        if len(lines) > _LISTED:
            typer.echo(f"... and {len(lines) - _LISTED:,} more, in {out}.", err=True)
    measured = int((result.plants.status != "failed").sum())
    extent = f" along {result.length_m:.1f} m" if result.scale_source else ""
    plants = f", on {measured:,} of {len(result.plants):,} plants" if len(result.plants) else ""
    posts = f"; {len(result.posts)} posts" if len(result.posts) else ""
    typer.echo(f"{len(result.fruit):,} fruit{extent}{plants}{posts}. Picture: {out / 'row.jpg'}")
