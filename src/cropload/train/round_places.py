"""The radial method's training: examples of round places inside and outside the marked fruit."""

from collections.abc import Iterable

import numpy as np

from cropload.core.columns import Bools, Floats
from cropload.core.errors import InputError
from cropload.core.types import Detections, FruitLabels, Labels
from cropload.detect.appearance import FEATURES, NEAREST, describe
from cropload.detect.scout import FruitMap
from cropload.detect.symmetry import FRUIT_PX, find_round_places
from cropload.runtime.pyramid import Pyramid

TILE_PX = 384
MOST_TILES = 24
MOST_EXAMPLES = 20_000
# A box's corners hold leaves, so only this share of its inner ellipse gives berries.
INNER_SHARE = 0.8
# A box this many berries wide and high marks a bunch, whatever its class is called.
BUNCH_BERRIES = 2.0
# How far from its mark a round place is still that berry.
MIDDLE_DIAMETERS = 0.38


def marks_berries(fruit: FruitLabels, diameter_px: float) -> bool:
    """Whether the marks are of single berries of about that diameter, not of bunches."""
    sides = np.nan_to_num(np.sqrt(np.prod(fruit.box[:, 2:] - fruit.box[:, :2], axis=1)))
    return bool(len(fruit) and np.median(sides) < BUNCH_BERRIES * diameter_px)


def marked_regions(labels: Labels, diameter_px: float) -> Floats:
    """(M, 4) the boxes in which a round place is a berry: berries' middles, or else whole bunches."""
    if marks_berries(labels.fruit, diameter_px):
        reach = MIDDLE_DIAMETERS * diameter_px
        return np.hstack([labels.fruit.xy - reach, labels.fruit.xy + reach])
    return np.vstack([labels.bunch_boxes, labels.fruit.box[np.isfinite(labels.fruit.box[:, 0])]])


def berry_diameter(fruit_map: FruitMap) -> float:
    """The photo's typical berry diameter, or the transform's own if the scout sees no fruit."""
    count, (diameter,) = fruit_map.fruit_diameters([0.5], by_area=True)
    return float(diameter) if count else FRUIT_PX


def photo_examples(
    photo: Pyramid, labels: Labels, diameter_px: float, rng: np.random.Generator
) -> Floats:
    """Rows of features, then 1 for a berry or else 0, from tiles of the photo; fruit's tiles first."""
    scale = FRUIT_PX / diameter_px
    regions = marked_regions(labels, diameter_px) * scale
    corners = np.mgrid[: scale * photo.width : TILE_PX, : scale * photo.height : TILE_PX]
    corners = rng.permutation(corners.reshape(2, -1).T)
    touched = [
        regions[(regions[:, 2:] > at).all(1) & (regions[:, :2] < at + TILE_PX).all(1)] for at in corners
    ]
    # Two tiles with fruit for each one without.
    has_fruit = np.array([len(near) > 0 for near in touched])
    turn = np.where(has_fruit, has_fruit.cumsum(), 2 * (~has_fruit).cumsum())
    rows = [np.empty((0, FEATURES + 1))]
    for index in np.argsort(turn, kind="stable")[:MOST_TILES]:
        tile = np.empty((TILE_PX, TILE_PX, 3), np.uint8)
        photo.draw(tile, scale * np.eye(2), -corners[index])
        places = find_round_places(tile)
        inside, outside = _sort_places(places, touched[index] - np.tile(corners[index], 2))
        rows.append(np.column_stack([describe(tile, places), inside])[inside | outside])
    return np.vstack(rows)


def _sort_places(places: Detections, regions: Floats) -> tuple[Bools, Bools]:
    """Which places lie well inside a region, and which outside all."""
    middles, halves = (regions[:, :2] + regions[:, 2:]) / 2, (regions[:, 2:] - regions[:, :2]) / 2
    reach = np.abs(places.xy[:, None] - middles) / halves.clip(1)
    return np.any(np.linalg.norm(reach, axis=2) < INNER_SHARE, 1), np.all(reach.max(2) > 1, 1)


def choose_examples(photos: Iterable[Floats], rng: np.random.Generator) -> Floats:
    """As many berries as others, few enough to search quickly."""
    examples = rng.permutation(np.vstack([np.empty((0, FEATURES + 1)), *photos]))
    berries, others = examples[examples[:, -1] == 1], examples[examples[:, -1] == 0]
    count = min(len(berries), len(others), MOST_EXAMPLES)
    if count < NEAREST:
        raise InputError(
            f"The photos have {len(berries)} round places inside the marked fruit and {len(others)} "
            "outside it. Mark more bunches, in photos that also show what lies around them."
        )
    return np.vstack([berries[:count], others[:count]]).astype(np.float16)
