"""From photos' counts to a row for each side of each plant."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from cropload.core.ids import id_key, natural_order

PLACE_COLUMNS = ("block", "row", "plant", "side")
PLANT_COLUMNS = (
    *PLACE_COLUMNS,
    "count",
    "seen_share",
    "status",
    "model_id",
    "capture",
    "bunches",
    "photos",
)


@dataclass(frozen=True)
class View:
    """One photo of a (block, row, plant, side). `count` is None if it cannot stand for the plant."""

    place: tuple[str, ...]
    count: int | None = None
    bunches: float = math.nan
    doubtful: bool = False


def plant_rows(views: Iterable[View], model_id: str) -> list[dict[str, Any]]:
    """Average the photos of each side. A side with no usable photo has an empty count."""
    by_place = defaultdict(list)
    for view in views:
        by_place[tuple(map(id_key, view.place))].append(view)
    rows = []
    for place in sorted(by_place, key=lambda place: tuple(map(natural_order, place))):
        used = [view for view in by_place[place] if view.count is not None]
        row: dict[str, Any] = dict(zip(PLACE_COLUMNS, by_place[place][0].place, strict=True))
        row |= {
            "seen_share": 0,
            "status": "failed",
            "model_id": model_id,
            "capture": "photos",
            "photos": len(used),
        }
        if used:
            row["count"] = round(fmean(view.count or 0 for view in used), 2)
            row["bunches"] = round(fmean(view.bunches for view in used), 2)
            row |= {
                "seen_share": 1,
                "status": "warning" if any(view.doubtful for view in used) else "ok",
            }
        rows.append(row)
    return rows
