"""One photo's rows of the fruit, bunch and photo tables. Column names carry their units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropload.core.columns import Pixels
from cropload.core.crops import Crop
from cropload.core.shapes import bunch_boxes
from cropload.core.types import WELL_SEEN, Detections
from cropload.geometry.depth import RangedFruit
from cropload.geometry.scale import Sizes
from cropload.measure.bunches import bunch_extents, compactness, group_means
from cropload.measure.colour import turned
from cropload.measure.sizing import Sizing

_BOX = ("left_px", "top_px", "right_px", "bottom_px")
SIZE_COLUMNS = ("diameter_mm", "length_mm", "width_mm", "volume_ml", "weight_g")
_MEAN_SIZES = tuple(f"fruit_{name}" for name in SIZE_COLUMNS)

_FRUIT = ("x_px", "y_px", "diameter_px", "score", "length_px", "width_px", "visible_share", "well_seen")
_BUNCH = ("bunch", "count", *_BOX, "length_px", "width_px", "compactness", "turned_share", "well_seen")
BUNCH_WORDS = ("bunch", "turned")
"""How the names of the columns that suit only grapes begin."""


def trait_columns(scaled: bool, ranged: bool) -> dict[str, list[str]]:
    """The columns of the tables `fruit`, `bunches` and `photo`, with a scale, depth or neither."""
    fruit = [*_FRUIT, "bunch", "turned"]
    bunches = [*_BUNCH, "fruit_diameter_px"]
    photo = ["bunches", "turned_share", "well_seen", "fruit_diameter_px"]
    if scaled or ranged:
        fruit += SIZE_COLUMNS
        bunches += ["length_mm", "width_mm", *_MEAN_SIZES, "visible_weight_g"]
        photo += [*_MEAN_SIZES, "visible_weight_g", "mm_per_px"]
    if ranged:
        fruit += ["depth_mm"]
        photo += ["far_count"]
    elif scaled:
        photo += ["marker_mm_per_px", "marker_offset_mm"]
    return {"fruit": fruit, "bunches": bunches, "photo": photo}


Table = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Traits:
    """The columns of one photo's fruit and bunches, and the photo's own values. Bunches count from 1."""

    fruit: Table = field(default_factory=dict)
    bunches: Table = field(default_factory=dict)
    photo: dict[str, float] = field(default_factory=dict)


def number_bunches(fruit: Detections) -> Detections:
    """The same fruit with no gaps in the bunch numbers, as filtering leaves them."""
    numbers = np.unique(fruit.bunch[fruit.bunch >= 0])
    bunch = np.where(fruit.bunch < 0, -1, np.searchsorted(numbers, fruit.bunch))
    return Detections(fruit.xy, fruit.score, fruit.ellipse, fruit.visible_share, bunch)


def measure_traits(pixels: Pixels, fruit: Detections, sizing: Sizing, crop: Crop) -> Traits:
    """Measure fruit whose bunches are numbered without gaps. Mean sizes are of well-seen fruit only."""
    berries = _fruit_table(pixels, fruit, sizing.sizes, crop)
    bunches = _bunch_table(fruit, berries, sizing.sizes, (pixels.shape[1], pixels.shape[0]))
    whole = np.zeros(len(fruit), np.intp)
    photo = {name: values[0].item() for name, values in _statistics(berries, whole, 1).items()}
    photo["bunches"] = len(bunches["bunch"])
    if sizing.sizes is not None:
        photo["mm_per_px"] = float(group_means(sizing.sizes.mm_per_px, whole, 1)[0])
        photo["marker_mm_per_px"], photo["marker_offset_mm"] = sizing.marker_mm_per_px, sizing.offset_mm
    return Traits(berries, bunches, photo)


def _fruit_table(pixels: Pixels, fruit: Detections, sizes: Sizes | None, crop: Crop) -> Table:
    table: Table = {
        "x_px": fruit.xy[:, 0],
        "y_px": fruit.xy[:, 1],
        "diameter_px": fruit.diameter_px,
        "score": fruit.score,
        "length_px": fruit.ellipse[:, 2],
        "width_px": fruit.ellipse[:, 3],
        "visible_share": fruit.visible_share,
        "well_seen": (np.isfinite(fruit.diameter_px) & ~(fruit.visible_share < WELL_SEEN)).astype(int),
        "bunch": np.where(fruit.bunch < 0, np.nan, fruit.bunch + 1),
        "turned": turned(pixels, fruit),
    }
    if sizes is not None:
        # A tree's fruit is about as likely to be squat as long, and one view does not tell which.
        volume_ml = np.pi / 6000 * sizes.diameter_mm**3 if crop.plant == "tree" else sizes.volume_ml
        measured = (
            sizes.diameter_mm,
            sizes.length_mm,
            sizes.width_mm,
            volume_ml,
            volume_ml * crop.density_g_ml,
        )
        table.update(zip(SIZE_COLUMNS, measured, strict=True))
    if isinstance(sizes, RangedFruit):
        table["depth_mm"] = sizes.depth_mm
    return table


def _bunch_table(fruit: Detections, berries: Table, sizes: Sizes | None, size: tuple[int, int]) -> Table:
    bunch, bunches = fruit.bunch, int(fruit.bunch.max(initial=-1)) + 1
    middles, diameter = fruit.ellipse[:, :2], berries["diameter_px"]
    table = {"bunch": np.arange(1, bunches + 1), **_statistics(berries, bunch, bunches)}
    table.update(zip(_BOX, bunch_boxes(fruit.xy, fruit.ellipse, bunch, size).T, strict=True))
    table["length_px"], table["width_px"] = bunch_extents(middles, diameter, bunch, bunches).T
    table["compactness"] = compactness(middles, diameter, fruit.visible_share, bunch, bunches)
    if sizes is not None:
        table["length_mm"], table["width_mm"] = bunch_extents(
            sizes.xy_mm, sizes.diameter_mm, bunch, bunches
        ).T
    return table


def _statistics(berries: Table, group: NDArray[Any], groups: int) -> Table:
    well_seen = np.where(berries["well_seen"], group, -1)
    table: Table = {
        "count": np.bincount(group[group >= 0], minlength=groups),
        "turned_share": group_means(berries["turned"], group, groups),
        "well_seen": np.bincount(well_seen[well_seen >= 0], minlength=groups),
    }
    for name in ("diameter_px", *SIZE_COLUMNS):
        if name in berries:
            table[f"fruit_{name}"] = group_means(berries[name], well_seen, groups)
    if "weight_g" in berries:
        table["visible_weight_g"] = table["count"] * table["fruit_weight_g"]
    return table
