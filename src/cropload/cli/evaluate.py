"""`cropload evaluate`."""

import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cropload.cli.count import tell_problems
from cropload.cli.options import Device
from cropload.cli.progress import progress_bar


def evaluate(
    data: Annotated[Path, Argument(help="A folder of photos with their labels.")],
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("results/evaluate"),
    model: Annotated[str, Option(help="A shipped model's name, or a model's folder.")] = "grape",
    bunches: Annotated[Path | None, Option(help="A folder of YOLO boxes of bunches.")] = None,
    classes: Annotated[
        list[str] | None, Option("--class", help="A label class that means fruit; may be repeated.")
    ] = None,
    pictures: Annotated[bool, Option(help="Draw the hits, false detections and misses.")] = True,
    device: Device = "cpu",
) -> None:
    """Score a model on labelled photos, and draw its errors."""
    from cropload.jobs.evaluate import evaluate_model
    from cropload.report.page import number, percent

    with progress_bar("Scoring") as progress:
        result = evaluate_model(
            data,
            out,
            model=model,
            bunches=bunches,
            classes=classes or (),
            pictures=pictures,
            device=device,
            progress=progress,
        )
    failed, scores = tell_problems(result.photos), result.scores
    if left_out := result.unlabelled:
        typer.echo(
            f"Warning: photos without labels left out: {len(left_out)}, such as {left_out[0]}", err=True
        )

    def tell(what: str, *values: float) -> None:
        f1, precision, recall = (number(value, 3) for value in values)
        typer.echo(f"{what}: F1 {f1}, precision {precision}, recall {recall}")

    typer.echo(f"Photos: {scores.photos:,}, fruit labelled {scores.labelled:,}, found {scores.found:,}")
    tell("Fruit", scores.f1, scores.precision, scores.recall)
    typer.echo(f"Count: MAE {number(scores.mae, 1)}, total off by {percent(scores.count_bias, 1)}")
    if not math.isnan(scores.bunch_f1):
        tell("Bunches", scores.bunch_f1, scores.bunch_precision, scores.bunch_recall)
    if scores.diameters_compared:
        typer.echo(f"Diameter: mean error {scores.diameter_error:.1%}, bias {scores.diameter_bias:+.1%}")
    if pixels := result.pixels:
        tell(
            f"Pixels: fruit IoU {number(pixels.fruit_iou, 3)}; by photo",
            pixels.f1,
            pixels.precision,
            pixels.recall,
        )
    typer.echo(f"Report: {out / 'report.html'}")
    raise typer.Exit(1 if failed else 0)
