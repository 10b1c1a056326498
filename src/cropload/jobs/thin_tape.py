"""`cropload thin` without a photo: where to cut, from a tape measure and a count."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cropload.core.cutting import Policy
from cropload.core.errors import InputError
from cropload.core.medjool import group_variables
from cropload.dates.advice import COLUMNS, DECIMALS, RESULTS, Advice
from cropload.dates.cuts import check_confidence, cut_from_tape
from cropload.io.csv_writer import csv_writer
from cropload.io.output import output_folder

if TYPE_CHECKING:
    from cropload.io.tables import TableSource

Measured = float | Sequence[float]
_CM = {"cm": 1.0, "mm": 0.1, "m": 100.0, "in": 2.54}
_ALIASES = {
    "bunch": ["bunch_id", "bunch_no", "bunch_number"],
    "bare": [f"{word}_{unit}" for word in ("bare", "bare_length") for unit in _CM],
    "length": [f"{word}_{unit}" for word in ("spikelet", "spikelet_length", "length") for unit in _CM],
}


def advise_from_tape(
    whorl: str,
    period: str,
    *,
    bare_cm: Measured,
    spikelet_cm: Measured,
    fruitlets: Measured,
    policy: Policy | None = None,
    overrides: Mapping[str, Any] | None = None,
    confidence: float = 0.9,
    name: str = "1",
) -> Advice:
    """Where to cut one bunch, along its bundled spikelets. Give a value for each outer spikelet.

    Args:
        bare_cm: from the spikelet's base to its first fruitlet.
        spikelet_cm: from its base to its tip.
        fruitlets: on the whole spikelet.

    >>> advise_from_tape("top", "early", bare_cm=20, spikelet_cm=80, fruitlets=60).headline
    'Cut at 32.0 cm (27.3 to 37.2)'
    """
    bare, length, count = (
        np.array(values, float, ndmin=1) for values in (bare_cm, spikelet_cm, fruitlets)
    )
    if not len(bare) == len(length) == len(count) > 0 or np.isnan([bare, length, count]).any():
        raise InputError("Give a bare length, a length and a number of fruitlets for each spikelet.")
    if not ((length >= 10) & (length <= 200)).all():
        raise InputError("A spikelet's length must be from 10 to 200 cm.")
    if not ((bare >= 0) & (bare < length)).all():
        raise InputError("The bare length must be 0 or more, and less than the spikelet's length.")
    if not ((count >= 0) & (count <= 300)).all():
        raise InputError("The fruitlets on one spikelet must number from 0 to 300.")
    variables = group_variables(whorl, period, overrides)
    return Advice.of(name, cut_from_tape(bare, length, count, policy or Policy(), variables, confidence))


def thin_from_tape(
    source: "TableSource",
    out: str | Path | None = None,
    *,
    whorl: str | None = None,
    period: str | None = None,
    policy: Policy | None = None,
    overrides: Mapping[str, Any] | None = None,
    confidence: float = 0.9,
) -> list[Advice]:
    """As `advise_from_tape`, for a table with a row for each spikelet. `out` is for `cuts.csv`.

    Its columns are `bunch`, `bare_cm`, `spikelet_cm` and `fruitlets`, and may include `block`, `row`,
    `tree`, `whorl` and `period`. An empty cell in those, or in `bunch`, repeats the one above.
    """
    from cropload.io.tables import read_table

    check_confidence(confidence)
    table = read_table(
        source, ["bunch", "bare", "length", "fruitlets"], _ALIASES, "The table of spikelets"
    )
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    if not ((whorl or "whorl" in table) and (period or "period" in table)):
        raise InputError("Give --whorl and --period, or those columns in the table.")
    bare, length, count = (
        table.numbers("bare", _CM),
        table.numbers("length", _CM),
        table.numbers("fruitlets"),
    )
    keys = [
        column for column in ("block", "row", "plant", "whorl", "period", "bunch") if column in table
    ]
    rows_of, above = defaultdict(list), {"whorl": whorl or "", "period": period or ""}
    for row, *cells in zip(range(len(table)), *map(table.text, keys), strict=True):
        above = above | {key: cell for key, cell in zip(keys, cells, strict=True) if cell}
        rows_of[tuple(above.get(key, "").casefold() for key in keys)].append((row, above))

    found = []
    for listed in rows_of.values():
        rows, bunch = [row for row, _ in listed], listed[0][1]
        name = " / ".join(bunch.get(key, "") for key in keys if key != "period")
        try:
            advice = advise_from_tape(
                bunch["whorl"].lower(),
                bunch["period"].lower(),
                bare_cm=bare[rows].tolist(),
                spikelet_cm=length[rows].tolist(),
                fruitlets=count[rows].tolist(),
                policy=policy,
                overrides=overrides,
                confidence=confidence,
                name=name,
            )
        except InputError as error:
            advice = Advice(name, None, f"From {table.line_word} {table.lines[rows[0]]}: {error}")
        found.append(advice)
    if out:
        write_cuts(Path(out), found, Path(source) if isinstance(source, str | Path) else None)
    return found


def write_cuts(out: Path, found: Sequence[Advice], source: Path | None = None) -> None:
    """Write `cuts.csv`, unless that would replace the table that it came from."""
    with (
        output_folder(out, "thin", RESULTS, [source]) as draft,
        csv_writer(draft / "cuts.csv", ("bunch", *COLUMNS, "note"), DECIMALS) as cuts,
    ):
        for advice in found:
            cuts.write({"bunch": advice.name} | advice.row())
