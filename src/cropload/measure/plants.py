"""From photos' counts to a row for each side of each plant."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from cropload.core.ids import id_key, natural_order

PLACE_COLUMNS = ("block", "row", "plant", "side")
_HOW_COUNTED = ("model_id", "capture", "crop")
PLANT_COLUMNS = (
    *PLACE_COLUMNS,
    "count",
    "seen_share",
    "status",
    *_HOW_COUNTED,
    "bunches",
    "photos",
    "model_count",
    "review",
)


@dataclass(frozen=True)
class View:
    """One photo of a (block, row, plant, side). A count is None if it cannot stand for the plant.

    Attributes:
        model_count: the count without a person's corrections.
        review: `corrected`, `checked` or empty.
    """

    place: tuple[str, ...]
    count: int | None = None
    bunches: float = math.nan
    doubtful: bool = False
    model_count: int | None = None
    review: str = ""


def plant_rows(views: Iterable[View], model_id: str, capture: str, crop: str) -> list[dict[str, Any]]:
    """Average the photos of each side. A side with no usable photo has an empty count."""
    by_place = defaultdict(list)
    for view in views:
        by_place[tuple(map(id_key, view.place))].append(view)
    how = dict(zip(_HOW_COUNTED, (model_id, capture, crop), strict=True))
    ordered = sorted(by_place, key=lambda place: tuple(map(natural_order, place)))
    return [_side_row(by_place[place]) | how for place in ordered]


def _side_row(views: list[View]) -> dict[str, Any]:
    used = [view for view in views if view.count is not None]
    checked = used and all(view.review == "checked" for view in used)
    return {
        **dict(zip(PLACE_COLUMNS, views[0].place, strict=True)),
        "count": _mean(view.count for view in used),
        "seen_share": int(bool(used)),
        "status": "failed" if not used else "warning" if any(view.doubtful for view in used) else "ok",
        "bunches": _mean(view.bunches for view in used),
        "photos": len(used),
        "model_count": _mean(view.model_count for view in views),
        "review": "checked" if checked else "corrected" if any(view.review for view in views) else "",
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 2) if known else None
