"""`cropload forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from cropload.jobs.forecast import Forecast


def _growth(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Growth to harvest (give one way)")


def _block(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="The block (for several, use --blocks)")


def forecast(
    plants: Annotated[
        Path, typer.Argument(help="Table of block, row, plant, count, as `count` or `row` writes.")
    ],
    samples: Annotated[Path | None, typer.Option(help="Table of block, row, plant, weight_kg.")] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="calibration.json of an earlier season or a like block.")
    ] = None,
    blocks: Annotated[Path | None, typer.Option(help="Table of block, plants, area_ha.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Folder for the results.", show_default="results/forecast or results/plan"),
    ] = None,
    plan: Annotated[
        int | None, typer.Option(help="Only choose this many plants to weigh in each block.", min=1)
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives another --plan.", min=0)] = 0,
    crop: Annotated[
        str | None, typer.Option(help="grape, apple or another, if PLANTS does not say.")
    ] = None,
    berry_weight_g: Annotated[
        float | None, _growth("Mean weight of one now.", "--berry-weight-g", "--fruit-weight-g")
    ] = None,
    harvest_berry_weight_g: Annotated[
        float | None,
        _growth("The same at harvest.", "--harvest-berry-weight-g", "--harvest-fruit-weight-g"),
    ] = None,
    growth_factor: Annotated[float | None, _growth("Weight at harvest over weight now.")] = None,
    at_harvest: Annotated[bool, _growth("The fruit has stopped growing.", "--at-harvest")] = False,
    berry_weight_error: Annotated[
        float | None,
        _growth(
            "Standard deviation of the expected weight, as a share; 0.1 unless given.",
            "--berry-weight-error",
            "--fruit-weight-error",
        ),
    ] = None,
    block_plants: Annotated[int | None, _block("Plants in the whole block.")] = None,
    area_ha: Annotated[float | None, _block("Area of the whole block.")] = None,
    harvest_kg: Annotated[float | None, _block("Calibrate on the block's weighed harvest.")] = None,
    trellis: Annotated[
        str | None, _block("Its trellis. A stored calibration must have the same.")
    ] = None,
    capture: Annotated[str | None, _block("How it was counted, if PLANTS does not say.")] = None,
    method: Annotated[
        Literal["regression", "ratio"], typer.Option(help="`ratio` is total weight over total count.")
    ] = "regression",
    confidence: Annotated[
        float, typer.Option(help="The share of cases that an interval should hold.")
    ] = 0.9,
) -> None:
    """Turn counts and a few weighed plants into a harvest forecast with an interval."""
    from cropload.jobs.forecast import PLAN_FILE, forecast_yield, plan_samples

    if plan is not None:
        if samples or calibration:
            raise typer.BadParameter(
                "--plan comes before weighing: leave out --samples and --calibration."
            )
        out = out or Path("results/plan")
        chosen = plan_samples(plants, plan, out=out, seed=seed, crop=crop)
        typer.echo(
            f"Weigh the {len(chosen)} plants in {out / PLAN_FILE}, fill it in and give it as --samples."
        )
        return
    out = out or Path("results/forecast")
    result = forecast_yield(
        plants,
        samples,
        calibration=calibration,
        blocks=blocks,
        out=out,
        method=method,
        confidence=confidence,
        berry_weight_g=berry_weight_g,
        harvest_berry_weight_g=harvest_berry_weight_g,
        growth_factor=growth_factor,
        at_harvest=at_harvest,
        berry_weight_error=berry_weight_error,
        block_plants=block_plants,
        area_ha=area_ha,
        harvest_kg=harvest_kg,
        trellis=trellis,
        capture=capture,
        crop=crop,
    )
    print_totals(result)
    finish(result.notes, result.problems, out / "report.html")


def print_totals(result: "Forecast") -> None:
    """Say each block's total."""
    plants = {each.block.name: each.block.crop.plants for each in result.blocks}
    for total in result.table.query("level == 'block'").dropna(subset="yield_kg").itertuples():
        name = f"Block {total.block}" if total.block else "Total"
        scope = (
            f"{total.plants:,} {'' if total.basis == 'whole block' else 'listed '}{plants[total.block]}"
        )
        digits = 0 if total.yield_kg >= 100 else 1
        kg, low, high = (f"{each:,.{digits}f}" for each in (total.yield_kg, total.low_kg, total.high_kg))
        per_area = f", {total.yield_t_ha:.1f} t/ha" if total.yield_t_ha >= 0 else ""
        typer.echo(
            f"{name}, {scope}: {kg} kg ({result.confidence:.0%} interval {low} to {high}){per_area}"
        )


def finish(notes: list[str], problems: list[str], report: Path) -> None:
    """Say what the reader should know and where the report is. Problems make the exit status 1."""
    for kind, lines in (("Note", notes), ("Problem", problems)):
        for line in lines:
            typer.echo(f"{kind}: {line}", err=True)
    typer.echo(f"Report: {report}")
    if problems:
        raise typer.Exit(1)
