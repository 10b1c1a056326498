"""`cropload adapt`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from cropload.cli.training import Credit, Licence, Minutes, NonCommercial, training_progress


def adapt(
    picked: Annotated[Path, Option(help="Photos of picked fruit on a plain ground.")],
    out: Annotated[Path, Option(help="The new model's folder. Run again to resume.")],
    field: Annotated[
        list[Path] | None,
        Option(help="Photos or clips of the orchard, with no labels; may be repeated."),
    ] = None,
    sunlit: Annotated[Path | None, Option(help="Photos of picked fruit in sun and shadow.")] = None,
    negatives: Annotated[Path | None, Option(help="Photos with no fruit.")] = None,
    crop: Annotated[str, Option(help="The crop's name, for reports.")] = "fruit",
    minutes: Minutes = 5,
    recipe: Annotated[
        Literal["default", "tna", "fia"], Option(help="Ours, or one of the two published ones.")
    ] = "default",
    teacher: Annotated[
        Path | None, Option(help="A file of DINOv2-S weights. Default: download them once.")
    ] = None,
    device: Literal["cpu", "cuda"] = "cpu",
    seed: Annotated[int, Option(min=0)] = 0,
    licence: Licence = None,
    non_commercial: NonCommercial = False,
    credit: Credit = None,
) -> None:
    """Teach a new crop without labels, from picked fruit on a table and photos of the orchard."""
    from cropload.jobs.adapt.run import adapt_model
    from cropload.jobs.adapt.settings import AdaptSettings

    settings = AdaptSettings(
        crop=crop,
        recipe=recipe,
        minutes=minutes,
        teacher=str(teacher) if teacher else None,
        device=device,
        seed=seed,
        licence=licence,
        non_commercial=non_commercial,
        credits=credit or (),
        command=shlex.join(["cropload", *sys.argv[1:]]),
    )
    with training_progress(minutes) as show:
        made = adapt_model(
            picked, field or [], out, settings, sunlit=sunlit, negatives=negatives, on_step=show
        )
    for reason in made.left_out:
        typer.echo(f"Left out: {reason}", err=True)
    typer.echo(f"No label was read, so the model has no score. Check the pictures in {out / 'stages'}.")
    typer.echo(f"Use it with: cropload count PHOTOS --model {shlex.quote(str(out))}")
    raise typer.Exit(1 if made.left_out else 0)
