"""A block's plants, each with one count made from all its views."""

from dataclasses import dataclass, replace

import numpy as np

from cropload.core.columns import Bools, Columns, Floats, Ints, column

MIN_SEEN_SHARE = 0.5
_MIN_PLANTS_TO_COMPARE_SIDES = 5
_MOST_SIZE = 0.5


@dataclass(frozen=True, eq=False)
class PlantCounts(Columns):
    """The listed plants of one block, a row each.

    Attributes:
        row: (N,) the plant's row, numbered from 0.
        count: (N,) its fruit on all sides, unseen parts estimated; NaN if it was not measured.
        seen_share: (N,) how much of that count rests on what was seen.
        size: (N,) the logarithm of its berries' volume over the block's usual one; 0 if not known.
    """

    row: Ints = column(dtype=np.intp)
    count: Floats = column(dtype=np.float64)
    seen_share: Floats = column(dtype=np.float64, missing=1.0)
    size: Floats = column(dtype=np.float64, missing=0.0)

    @property
    def counted(self) -> Bools:
        """(N,) which plants have a count."""
        return ~np.isnan(self.count)

    @property
    def typical_count(self) -> float:
        """The mean count of the plants that show fruit, or 1 if none does."""
        bearing = self.count[self.count > 0]
        return float(bearing.mean()) if len(bearing) else 1.0

    def with_diameters(self, diameter: Floats) -> "PlantCounts":
        """The same plants, with `size` from their (N,) berry diameters in any one unit, or NaN."""
        known = (diameter > 0) & (self.count > 0)
        size = np.zeros(len(self))
        if known.any():
            size[known] = np.clip(
                3 * np.log(diameter[known] / np.median(diameter[known])), -_MOST_SIZE, _MOST_SIZE
            )
            # Sizes then move weight between plants, and leave the block's total to the counts.
            size[known] -= np.average(size[known], weights=self.count[known])
        return replace(self, size=size)


def combine_views(
    row: Ints, plant: Ints, side: Ints, count: Floats, seen_share: Floats
) -> tuple[PlantCounts, int]:
    """Average the repeats of each side, sum the sides, and estimate the missing ones.

    `row` has an entry per plant. The other arrays have one per view: `plant` and `side` number them
    from 0, and `count` is the fruit in the `seen_share` of that side, or NaN. Also returns the number
    of sides that a whole plant has.

    >>> views = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 0]), np.array([90.0, 110, 80, 50]), np.ones(4)
    >>> plants, sides = combine_views(np.array([0, 0]), *views)
    >>> plants.count.tolist(), sides
    ([180.0, 100.0], 2)
    """
    usable = ~np.isnan(count) & (seen_share >= MIN_SEEN_SHARE)
    used_sides, side = np.unique(side[usable], return_inverse=True)
    fruit, seen = np.zeros((2, len(row), max(len(used_sides), 1)))
    np.add.at(fruit, (plant[usable], side), count[usable])
    np.add.at(seen, (plant[usable], side), seen_share[usable])
    present = seen > 0
    per_side = np.divide(fruit, seen, out=np.zeros_like(fruit), where=present)

    sides = max(int(present.sum(1).max()), 1)
    whole = per_side[present.all(1)]
    side_share = np.full(present.shape[1], 1 / sides)
    if len(whole) >= _MIN_PLANTS_TO_COMPARE_SIDES and whole.sum(0).all():
        side_share = whole.sum(0) / whole.sum()
    covered = present @ side_share
    total = np.divide(per_side.sum(1), covered, out=np.full(len(row), np.nan), where=covered > 0)
    return PlantCounts(row, total, np.minimum(seen, 1) @ side_share), sides
