"""A survey's tables. Those of plants follow the layout: row by row, from each row's start."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cropload.forecast.block import Block, BlockForecast
from cropload.forecast.thinning import excess_kg, zones_of
from cropload.geometry.layout import Layout
from cropload.io.geo import write_features
from cropload.jobs.detectors import NamedDetector
from cropload.jobs.survey.passes import MeasuredPass

_YIELDS = ["yield_kg", "low_kg", "high_kg"]
_REMOVALS = ["remove_kg", "remove_low_kg", "remove_high_kg"]
_BEARING_SHARE = 0.1


def count_table(
    layout: Layout, passes: Sequence[MeasuredPass], block: str, detector: NamedDetector
) -> pd.DataFrame:
    """What `cropload forecast` reads: a line for each plant of each pass, and of each row not filmed."""
    filmed, measures = {each.row for each in passes}, ["count", "seen_share", "diameter_mm", "status"]
    parts = [
        (each.row, each.settings.side, each.record.model_dump(include=set(measures))) for each in passes
    ]
    parts += [
        (row, "", dict.fromkeys(measures, np.nan) | {"status": "failed"})
        for row in layout.rows
        if row not in filmed
    ]
    table = (
        pd.concat(
            pd.DataFrame({"block": block, "row": row.name, "plant": row.plants, "side": side, **values})
            for row, side, values in parts
        )
        .reset_index(drop=True)
        .fillna({"seen_share": 0})
    )
    table = table[[*table.columns.drop("status"), "status"]]
    capture = " and ".join(sorted({each.record.capture for each in passes} - {""})) or "video"
    return table.assign(model_id=detector.model_id, capture=capture, crop=detector.crop.name)


def plant_table(layout: Layout, block: Block, forecast: BlockForecast | None) -> pd.DataFrame:
    """Each plant's place, count and, with a forecast, yield."""
    places = pd.concat(
        pd.DataFrame(
            {"row": row.name, "plant": row.plants, "along_m": row.trunks_m}
            | dict(zip(["start_m", "end_m"], row.reach_m.T, strict=True))
        )
        for row in layout.rows
    )
    values = pd.DataFrame(
        {
            "row": np.array(block.row_names, object)[block.counts.row],
            "plant": block.plant_names,
            "count": block.counts.count.round(),
            "weighed_kg": block.weighed_kg,
        }
    )
    yields = vars(forecast.plants).values() if forecast else [np.nan] * 3
    return places.merge(
        values.assign(**dict(zip(_YIELDS, yields, strict=True))), "left", ["row", "plant"]
    )


def refilm_table(layout: Layout, passes: Sequence[MeasuredPass]) -> pd.DataFrame:
    """The stretches that were not measured, with the plants that they touch."""
    filmed = {each.row for each in passes}
    gaps = [(each.row, each.settings.side, *gap) for each in passes for gap in each.record.gaps]
    gaps += [(row, "", 0.0, row.line.length_m, "not filmed") for row in layout.rows if row not in filmed]
    lines = []
    for row, side, start_m, end_m, reason in gaps:
        first, last = (row.plants[np.abs(row.trunks_m - at).argmin()] for at in (start_m, end_m))
        lines.append((row.name, side, start_m, end_m, first, last, reason))
    return pd.DataFrame(
        lines, columns=["row", "side", "start_m", "end_m", "first_plant", "last_plant", "reason"]
    )


def bunch_weight_kg(forecast: BlockForecast) -> float:
    """The mean bunch at harvest, from the samples whose bunches were counted; NaN if there are none."""
    block = forecast.block
    known = forecast.samples & (block.bunches > 0)
    if not known.any():
        return np.nan
    return float(forecast.growth.factor * block.weighed_kg[known].sum() / block.bunches[known].sum())


def thinning_table(
    plants: pd.DataFrame,
    forecast: BlockForecast,
    target_kg: float,
    unit: str,
    unit_kg: float,
    zone_plants: int,
) -> pd.DataFrame:
    """What to remove from the block, each row and each zone, in kilograms at harvest and in a `unit`.

    That is `bunches` or `fruit`, each of `unit_kg`.
    """
    by_row = plants.groupby("row", sort=False)["plant"]
    zones = (
        plants.assign(
            zone=by_row.transform(lambda names: zones_of(len(names), zone_plants) + 1),
            bearing=plants["yield_kg"] > _BEARING_SHARE * plants["yield_kg"].mean(),
        )
        .groupby(["row", "zone"], sort=False, as_index=False)
        .agg(
            first_plant=("plant", "first"),
            last_plant=("plant", "last"),
            start_m=("start_m", "min"),
            end_m=("end_m", "max"),
            plants=("plant", "size"),
            counted_plants=("count", "count"),
            bearing=("bearing", "sum"),
            yield_kg=("yield_kg", "sum"),
        )
    )
    bearing, zone_kg = zones.pop("bearing").to_numpy(float), zones["yield_kg"].to_numpy()
    for name, total in zip(_REMOVALS, vars(forecast.total).values(), strict=True):
        zones[name] = excess_kg(zone_kg * total[0] / max(zone_kg.sum(), 1e-9), bearing, target_kg)
    units = f"remove_{unit}"
    zones[units] = np.round(zones["remove_kg"] / unit_kg)

    sums = ["plants", "counted_plants", "yield_kg", *_REMOVALS, units]
    rows = zones.groupby("row", sort=False, as_index=False)[sums].sum(min_count=1)
    whole = pd.DataFrame([rows[sums].sum(min_count=1)])
    parts = [whole.assign(level="block"), rows.assign(level="row"), zones.assign(level="zone")]
    table = pd.concat(parts, ignore_index=True)[["level", *zones.columns]]
    table = table.fillna(dict.fromkeys(["row", "first_plant", "last_plant"], "")).astype({"zone": float})
    return table.assign(**{f"{units}_per_plant": table[units] / table["plants"]})


def write_maps(
    folder: Path,
    layout: Layout,
    plants: pd.DataFrame,
    forecast: BlockForecast | None,
    thinning: pd.DataFrame | None,
) -> None:
    """Write the plants as points, and the rows and thinning zones as lines."""

    def write(name: str, paths: list[np.ndarray], attributes: pd.DataFrame) -> None:
        if layout.origin:
            ends = np.cumsum([len(path) for path in paths])[:-1]
            paths = np.split(layout.origin.to_degrees(np.vstack(paths)), ends)
        write_features(folder / name, paths, attributes, layout.origin is not None)

    trunks = np.vstack([row.line.points(row.trunks_m) for row in layout.rows])
    write("plants", list(trunks[:, None]), plants.drop(columns=["start_m", "end_m"]))

    rows = plants.groupby("row", sort=False, as_index=False).agg(
        plants=("plant", "size"), counted=("count", "count")
    )
    if forecast:
        yields = dict(zip(_YIELDS, vars(forecast.rows).values(), strict=True))
        rows = rows.merge(pd.DataFrame({"row": forecast.block.row_names, **yields}), "left", "row")
    write("rows", [row.line.path for row in layout.rows], rows)

    if thinning is not None:
        zones, lines = thinning.query("level == 'zone'"), {row.name: row.line for row in layout.rows}
        paths = [lines[zone.row].stretch(zone.start_m, zone.end_m) for zone in zones.itertuples()]
        # A shapefile's columns have ten letters at most.
        zones = zones.rename(columns={"remove_bunches": "bunches", "remove_fruit": "fruit"})
        columns = ["row", "zone", "plants", "yield_kg", "remove_kg", "bunches", "fruit"]
        write("zones", paths, zones.filter(columns).astype({"zone": int, "plants": int}))
