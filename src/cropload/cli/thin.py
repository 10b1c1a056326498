"""`cropload thin`, `cropload thin-refit` and `cropload thin-study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cropload.cli.date_options import (
    PerBunch,
    PerSpikelet,
    RemoveInner,
    Settings,
    SheddingPct,
    VariablesFile,
    Workers,
)
from cropload.cli.progress import progress_bar
from cropload.core.errors import InputError
from cropload.core.medjool import Period, Whorl

if TYPE_CHECKING:
    from cropload.dates.advice import Advice

_LISTED = 20
_Out = Annotated[Path, Option(help="The folder for the results.")]
_Model = Annotated[str, Option(help="The shipped model, or a refitted model's folder.")]
_MmPerPx = Annotated[float | None, Option(help="The scale at the stalk.")]
_MarkerMm = Annotated[float | None, Option(help="Instead, the side of a marker held beside the stalk.")]
_Mask = Annotated[
    Path | None,
    Option(
        "--mask", "--masks", help="A picture that is black except on the bunch, or a folder of them."
    ),
]


def _tape(text: str) -> Any:
    return Option(
        help=text, rich_help_panel="Without a photo (repeat the three for each outer spikelet measured)"
    )


def thin(
    inputs: Annotated[
        list[Path] | None, Argument(help="Photos, or folders of them.", readable=False)
    ] = None,
    out: _Out = Path("results/thin"),
    whorl: Annotated[
        Whorl | None, Option(help="The bunch's place in the crown.", case_sensitive=False)
    ] = None,
    period: Annotated[
        Period | None, Option(help="The time in the thinning season.", case_sensitive=False)
    ] = None,
    mm_per_px: _MmPerPx = None,
    marker_mm: _MarkerMm = None,
    mask: _Mask = None,
    photos: Annotated[
        Path | None, Option(help="A table of image and its own whorl, period or mm_per_px.")
    ] = None,
    confidence: Annotated[float, Option(help="Of the interval.")] = 0.9,
    model: _Model = "medjool",
    overlays: Annotated[bool, Option(help="Draw the cut on each photo.")] = True,
    workers: Workers = None,
    per_spikelet: PerSpikelet = None,
    per_bunch: PerBunch = None,
    remove_inner: RemoveInner = True,
    shedding_pct: SheddingPct = None,
    spikelets: Annotated[
        float | None, Option(help="The bunch's spikelets, if counted.", rich_help_panel="What to leave")
    ] = None,
    bare_cm: Annotated[list[float] | None, _tape("From its base to its first fruitlet.")] = None,
    spikelet_cm: Annotated[list[float] | None, _tape("From its base to its tip.")] = None,
    fruitlets: Annotated[list[float] | None, _tape("On the whole spikelet.")] = None,
    tape: Annotated[Path | None, _tape("Instead, a table of bunch and those three.")] = None,
    variables: VariablesFile = None,
    settings: Settings = None,
) -> None:
    """Where to cut Medjool date bunches, from photos or a tape. Validated on rendered bunches only."""
    from cropload.core.cutting import Policy
    from cropload.io.date_variables import read_overrides

    typed = bare_cm or spikelet_cm or fruitlets
    if sum(map(bool, (inputs, typed, tape))) != 1:
        raise InputError(
            "Give one of these: photos; --bare-cm, --spikelet-cm and --fruitlets; or --tape."
        )
    if (typed or variables) and not (whorl and period):
        raise InputError("Give --whorl and --period.")
    shared: dict[str, Any] = {
        "whorl": whorl,
        "period": period,
        "policy": Policy(per_spikelet, per_bunch, remove_inner, shedding_pct, spikelets),
        "overrides": read_overrides(whorl or "", period or "", variables, settings or ()),
        "confidence": confidence,
    }
    closing = (
        "Measure along the bundled spikelets. The intervals are validated on rendered bunches only."
    )
    if inputs:
        from cropload.jobs.thin import thin_photos

        with progress_bar("Measuring") as show:
            result = thin_photos(
                inputs,
                out,
                mm_per_px=mm_per_px,
                marker_mm=marker_mm,
                masks=mask,
                photo_table=photos,
                model=model,
                overlays=overlays,
                workers=workers,
                progress=show,
                **shared,
            )
        found, closing = result.advice, result.validation
    else:
        from cropload.jobs.thin_tape import advise_from_tape, thin_from_tape, write_cuts

        if tape:
            found = thin_from_tape(tape, out, **shared)
        else:
            measured: dict[str, Any] = {
                "bare_cm": bare_cm or [],
                "spikelet_cm": spikelet_cm or [],
                "fruitlets": fruitlets or [],
            }
            found = [advise_from_tape(**measured, **shared)]
            write_cuts(out, found)
    _tell(found)
    typer.echo(
        f"Lengths are from the base of the outer spikelets, with {confidence:.0%} intervals. "
        f"Written to {out / 'cuts.csv'}\n{closing}"
    )
    raise typer.Exit(1 if any(advice.status == "failed" for advice in found) else 0)


def _tell(found: "list[Advice]") -> None:
    """The first few answers, and every failure."""
    for index, advice in enumerate(found):
        if index < _LISTED or advice.status == "failed":
            _echo(f"{advice.name}: {advice.headline}. {advice.note}", advice.status == "failed")
    if len(found) > _LISTED:
        typer.echo(
            f"... {len(found):,} in all, {sum(a.status == 'warning' for a in found):,} with warnings."
        )


def _echo(line: str, is_error: bool) -> None:
    typer.echo("".join(letter if letter.isprintable() else " " for letter in line).strip(), err=is_error)


def thin_refit(
    inputs: Annotated[list[Path], Argument(help="Photos, or folders of them.", readable=False)],
    measured: Annotated[Path, Option(help="A table of image and cut_cm, and maybe mm_per_px.")],
    out: Annotated[Path, Option(help="The new model's folder.")],
    mm_per_px: _MmPerPx = None,
    marker_mm: _MarkerMm = None,
    mask: _Mask = None,
    per_spikelet: Annotated[
        float, Option(help="The fruitlets per outer spikelet that those cuts leave.")
    ] = 12,
    model: _Model = "medjool",
    workers: Workers = None,
) -> None:
    """Fit the lengths and intervals of `cropload thin` to ten or more of your own measured bunches."""
    from cropload.jobs.thin_refit import refit_dates

    with progress_bar("Measuring") as show:
        refit = refit_dates(
            inputs,
            measured,
            out,
            mm_per_px=mm_per_px,
            marker_mm=marker_mm,
            masks=mask,
            per_spikelet=per_spikelet,
            model=model,
            workers=workers,
            progress=show,
        )
    for name, reason in refit.unused.items():
        _echo(f"{name}: Not used. {reason}", True)
    typer.echo(
        f"Mean error on {refit.bunches:,} bunches: {refit.before_cm:.1f} cm before, "
        f"{refit.after_cm:.1f} cm after (each left out in turn).\n"
        f"Use it with: cropload thin PHOTOS --model {out}"
    )
    raise typer.Exit(1 if refit.unused else 0)


def thin_study(
    out: _Out = Path("results/thin-study"),
    count: Annotated[
        int, Option(help="Bunches for each group and each way to draw the bare length.")
    ] = 1000,
    seed: Annotated[int, Option(help="The same seed gives the same figures.")] = 0,
    workers: Workers = None,
) -> None:
    """Repeat the Medjool paper's experiment on rendered bunches, beside always answering the mean."""
    from cropload.jobs.thin_study import run_date_study

    with progress_bar("Rendering") as show:
        study = run_date_study(out, count, seed, workers=workers, progress=show)
    typer.echo(f"{'Bare length':12}{'Group':15}{'27 kernels':>12}{'The mean':>12}")
    for trial in study.trials:
        errors = f"{trial.kernels_pct.mean():11.2f}%{trial.baseline_pct.mean():11.2f}%"
        typer.echo(f"{trial.bare_per:12}{trial.group:15}{errors}")
    typer.echo(f"Mean scaled absolute errors. Report: {out / 'report.html'}")
