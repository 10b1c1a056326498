"""Labelled photos made ready for cropping, and a bounded pool that holds them in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.types import Labels
from cropload.runtime.pyramid import Pyramid

POOL_BYTES = 3 * 2**30
# In a packed bunch, a berry is this much wider than the distance to its second neighbour.
DIAMETER_PER_SPACING = 1.25


@dataclass(frozen=True)
class Example:
    """A photo and its labels, with a diameter and a bunch for each fruit, estimated where not given.

    Attributes:
        doubtful: a grid over the whole photo, 1 where there may be fruit that is not labelled.
    """

    photo: Pyramid
    labels: Labels
    diameter: Floats
    bunch: Ints
    outline_weight: float = field(default=1.0, kw_only=True)
    doubtful: Pixels | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, pixels: Pixels, labels: Labels) -> "Example":
        return cls(Pyramid(pixels), labels, fruit_diameters(labels), fruit_bunches(labels))


def fruit_diameters(labels: Labels) -> Floats:
    """Each fruit's diameter: from its outline, else its neighbours' outlines, boxes or spacing."""
    fruit = labels.fruit
    outlined = np.sqrt(fruit.ellipse[:, 2] * fruit.ellipse[:, 3])
    if not np.isnan(outlined).any():
        return outlined
    tree = KDTree(fruit.xy)
    rough = np.sqrt(np.prod(fruit.box[:, 2:] - fruit.box[:, :2], axis=1))
    if np.isnan(rough).any():
        spacing = tree.query(fruit.xy, [min(3, len(fruit))])[0][:, 0] * DIAMETER_PER_SPACING
        rough = np.minimum(spacing, 1.5 * np.median(spacing))
    best = np.where(np.isnan(outlined), rough, outlined)
    neighbours = tree.query(fruit.xy, list(range(1, min(9, len(fruit)) + 1)))[1]
    # A box holds only the part that shows, so the larger ones tell the size.
    typical = np.quantile(best[neighbours], 0.5 if np.isnan(fruit.box).any() else 0.7, axis=1)
    return np.where(np.isnan(outlined), typical, outlined).clip(2)


def fruit_bunches(labels: Labels) -> Ints:
    """Each fruit's bunch: as labelled, else the box in which it lies most centrally, else -1."""
    fruit, boxes = labels.fruit, labels.bunch_boxes
    if not len(boxes):
        return np.full(len(fruit), -1)
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clip(1) / 2
    reach = np.abs(fruit.xy[:, None] - centres) / halves
    off_centre = np.where(reach.max(2) <= 1, np.square(reach).sum(2), np.inf)
    nearest = np.where(np.isfinite(off_centre.min(1)), off_centre.argmin(1), -1)
    return np.where(fruit.bunch >= 0, fruit.bunch, nearest)


@dataclass(frozen=True)
class Source:
    """One set of photos, as functions that load them, and its weight among the sets."""

    loaders: Sequence[Callable[[], Example]]
    weight: float = 1.0


class Pool:
    """Draws examples from weighted sources. A source too large for memory is rotated through."""

    def __init__(self, sources: Sequence[Source], budget_bytes: int = POOL_BYTES) -> None:
        self._sources = sources
        self._weights = np.array([source.weight for source in sources], float)
        self._weights /= self._weights.sum()
        self._loaded: list[dict[int, Example]] = [{} for _ in sources]
        self._free_bytes = budget_bytes

    def draw(self, rng: np.random.Generator) -> Example:
        which = int(rng.choice(len(self._sources), p=self._weights))
        loaders, loaded = self._sources[which].loaders, self._loaded[which]
        index = int(rng.integers(len(loaders)))
        if index in loaded:
            return loaded[index]
        if self._free_bytes < 0 and loaded:
            # Decoding costs as much as training on dozens of crops, so swap only now and then.
            if rng.random() > 0.02:
                return list(loaded.values())[rng.integers(len(loaded))]
            self._free_bytes += _bytes(loaded.pop(next(iter(loaded))))
        loaded[index] = loaders[index]()
        self._free_bytes -= _bytes(loaded[index])
        return loaded[index]


def _bytes(example: Example) -> int:
    return int(4 * example.photo.width * example.photo.height)
