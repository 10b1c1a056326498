"""`cropload train`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from cropload.cli.training import Credit, Licence, Minutes, NonCommercial, training_progress
from cropload.core.errors import InputError


def train(
    data: Annotated[
        list[Path],
        Argument(help="Folders of photos with their labels, or the folder of `cropload serve`."),
    ],
    out: Annotated[
        Path | None,
        Option(help="The new model's folder; the app's folder needs none. Run again to resume."),
    ] = None,
    start: Annotated[
        str | None, Option("--from", help="Fine-tune this shipped model or model folder.")
    ] = None,
    minutes: Minutes = 20,
    crop: Annotated[
        str | None, Option(help="The crop's name, for reports. Default: that of --from.")
    ] = None,
    val: Annotated[
        Path | None, Option(help="Labelled photos for the threshold and scores. Default: 15% of DATA.")
    ] = None,
    negatives: Annotated[Path | None, Option(help="A folder of photos with no fruit.")] = None,
    weight: Annotated[
        list[float] | None, Option(help="Each data folder's share of training; once per folder.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option("--class", help="A label class that means fruit; may be repeated.")
    ] = None,
    rate: Annotated[float | None, Option(help="The highest learning rate.")] = None,
    device: Literal["cpu", "cuda"] = "cpu",
    seed: Annotated[int, Option(min=0)] = 0,
    licence: Licence = None,
    non_commercial: NonCommercial = False,
    credit: Credit = None,
    kind: Annotated[
        Literal["scout-counter", "edge", "radial"],
        Option(help="The default detector, Zabawa's berry edges, or Nuske's radial symmetry."),
    ] = "scout-counter",
    edge_px: Annotated[
        int | None, Option(help="For --kind edge: the width of a berry's edge. Default: 2.")
    ] = None,
) -> None:
    """Make a model from labelled photos, from scratch or by fine-tuning."""
    from cropload.jobs.improve import improve_model, is_app_data
    from cropload.jobs.train import train_model
    from cropload.jobs.train_settings import TrainSettings

    settings = TrainSettings(
        minutes=minutes,
        start=start,
        crop=crop,
        val=val,
        negatives=negatives,
        weights=weight or (),
        classes=classes or (),
        rate=rate,
        device=device,
        seed=seed,
        licence=licence,
        non_commercial=non_commercial,
        credits=credit or (),
        command=shlex.join(["cropload", *sys.argv[1:]]),
        kind=kind,
        edge_px=edge_px,
    )
    with training_progress(minutes) as show:

        def on_step(network: str, spent_s: float, loss: float) -> None:
            show(f"Training the {network}, loss {loss:.2f}", spent_s)

        if len(data) == 1 and is_app_data(data[0]):
            summary = improve_model(data[0], out, settings, on_step).summary()
        elif out is None:
            raise InputError("Give --out, the folder for the new model.")
        else:
            summary = _summarise(train_model(data, out, settings, on_step).scores, out)
    typer.echo(summary)


def _summarise(scores: dict[str, float], out: Path) -> str:
    use = f"Use it with: cropload count PHOTOS --model {shlex.quote(str(out))}"
    if "f1" not in scores:
        return f"Not scored: --val takes photos in which single fruit are labelled.\n{use}"
    f1, mae, photos = scores["f1"], scores["mae"], scores["photos"]
    return f"F1 {f1:.3f}, MAE {mae:.1f} on {photos:.0f} held-out photos.\n{use}"
