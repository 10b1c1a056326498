"""The fruit that is still in sight, followed from view to view until it has passed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.types import Detections
from cropload.row.features import cut_patches, shrink
from cropload.row.fitting import weighted_median
from cropload.row.motion import Pose
from cropload.row.pairing import NEIGHBOURHOOD, Spots, nearby_median, pair_fruit
from cropload.row.views import View

SIGHTING = np.dtype(
    [
        ("frame", "i4"),
        ("xy", "f4", 2),
        ("diameter", "f4"),
        ("score", "f4"),
        ("nearness", "f4"),
        ("bunch", "i4"),
    ]
)
"""One fruit as one view shows it. `bunch` numbers run through the whole row."""
Sightings = NDArray[Any]

FAR_ROW = 0.45  # the next row is more than twice as far as this one
_SIZE_MEMORY = 0.8
_PATCH = 13
_FRUIT_IN_PATCH_PX = 5.0
_LONGEST_HIDDEN = 4  # views
_FOLLOWED = np.dtype(
    [
        ("best", SIGHTING),  # the sighting nearest the middle of a frame
        ("xy", "f8", 2),  # in the latest view, from its centre, whether seen there or not
        ("size", "f8"),
        ("hue", "f4", 2),
        ("patch", "f4", _PATCH**2),
        ("lag", "f8", 2),
        ("depth", "f8", 2),  # the sum of its pairs' nearness times their probability, and of that alone
        ("guess", "f8"),  # the nearness of its neighbours
        ("hidden", "i4"),
        ("counted", "?"),  # by the ledger of the other direction
    ]
)


class Ledger:
    """Follows fruit through views that go one way along the row. Bunches are numbered from `numbers`."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers
        self._followed = np.empty(0, _FOLLOWED)
        self._pose: Pose | None = None
        self._size = 0.0  # of the row's own fruit, in pixels
        self._sized = 0.0  # how many recent fruit that rests on

    def add(
        self, view: View, rgb: Pixels, fruit: Detections, counted: bool = False
    ) -> tuple[Sightings, Sightings]:
        """Take the next view. Return all that it shows, and the best sighting of each fruit now passed."""
        width = view.grey.shape[1]
        new = self._describe(view, rgb, fruit)
        new["counted"] = counted
        old, before = self._followed, self._pose or view.pose
        travel, roll = before.x - view.pose.x, view.pose.roll - before.roll
        shift = np.column_stack(
            [np.full(len(old), travel), before.y - view.pose.y + roll * (old["xy"][:, 0] + travel / 2)]
        )
        turn = roll * old["xy"][:, 1]
        old["xy"][:, 0] -= turn
        pairing = pair_fruit(_spots(old), _spots(new), shift, width, self._size)
        i, j = pairing.old, pairing.new

        old["depth"][i] += np.column_stack([pairing.likely * pairing.nearness, pairing.likely])
        sure, reach = pairing.likely > 0.5, NEIGHBOURHOOD * self._size
        new["guess"] = nearby_median(new["xy"][j[sure]], pairing.nearness[sure], new["xy"], reach)
        beside = nearby_median(old["xy"][i[sure]], pairing.nearness[sure], old["xy"], reach)
        old["guess"] = np.where(np.isnan(old["guess"]), beside, old["guess"])
        if (sized := sure & (pairing.nearness > 0.15)).sum() >= 5:  # fruit of any row tells the size
            self._learn_size(
                float(np.median(new["size"][j[sized]] / pairing.nearness[sized])), sized.sum()
            )
        new["best"]["bunch"] = self._number_bunches(fruit.bunch, j, old["best"]["bunch"][i])
        shown = new["best"].copy()
        for name in ("depth", "counted"):
            new[name][j] = old[name][i]
        shown["nearness"] = self._nearness(new)
        new["best"][j] = old["best"][i]

        old["xy"] += np.column_stack([shift[:, 0], pairing.rise])
        old["lag"] += travel * np.column_stack([np.ones(len(old)), pairing.slope])
        missing = np.delete(old, i)
        missing["hidden"] += 1
        expected = missing["xy"][:, 0] + missing["lag"][:, 0] * (self._nearness(missing) - 1)
        outside = expected * np.sign(travel) > width / 2
        passed = outside | (missing["hidden"] > _LONGEST_HIDDEN)
        self._followed, self._pose = np.concatenate([new, missing[~passed]]), view.pose
        return shown, self._settle(missing[passed])

    def close(self) -> Sightings:
        """The best sighting of each fruit that is still followed."""
        return self._settle(self._followed)

    def _learn_size(self, size: float, fruit: float) -> None:
        """Update the running mean with a size that is worth as much as that many paired fruit."""
        self._sized = _SIZE_MEMORY * self._sized + fruit
        self._size += fruit / self._sized * (size - self._size)

    def _settle(self, fruit: Sightings) -> Sightings:
        best = fruit["best"].copy()
        best["nearness"] = self._nearness(fruit)
        return best[~fruit["counted"]]

    def _nearness(self, fruit: Sightings) -> Floats:
        """By its own shift; else by its neighbours', unless it is much smaller; else by its size."""
        by_size = fruit["size"] / (self._size or 1)
        small = by_size < FAR_ROW + 0.1
        guess = np.where(np.isnan(fruit["guess"]) | small, by_size, fruit["guess"])
        own = _own_nearness(fruit)
        return np.where(np.isnan(own) | (small & (fruit["depth"][:, 1] < 0.9)), guess, own)

    def _describe(self, view: View, rgb: Pixels, fruit: Detections) -> Sightings:
        rows = np.zeros(len(fruit), _FOLLOWED)
        if not len(fruit):
            return rows
        diameter, size = fruit.diameter_px, np.array(view.grey.shape[::-1])
        self._learn_size(_typical_size(fruit, size[0]), 1)
        # The outline's centre stays put when a leaf covers more or less of the fruit.
        xy = np.where(np.isfinite(fruit.ellipse[:, :2]), fruit.ellipse[:, :2], fruit.xy)
        small = shrink(view.grey, _FRUIT_IN_PATCH_PX / self._size)
        rows["patch"] = cut_patches(small, xy * (small.shape[::-1] / size) - 0.5, _PATCH)
        rows["xy"], rows["size"] = xy - size / 2, np.where(diameter > 0, diameter, self._size)
        spots = fruit.xy[:, None] + self._size / 7 * (np.argwhere(np.ones((3, 3))) - 1)
        x, y = spots.astype(int).clip(0, size - 1).T
        colour = np.log(rgb[y, x].mean(axis=0) + 8)
        rows["hue"] = (colour[:, ::2] - colour[:, 1:2]) / 2
        best = rows["best"]
        best["frame"], best["xy"], best["diameter"], best["score"] = (
            view.frame,
            fruit.xy,
            diameter,
            fruit.score,
        )
        return rows

    def _number_bunches(self, bunch: Ints, paired: Ints, earlier: Ints) -> Ints:
        """Give each of a view's bunches the number that most of its paired fruit had, or a new one."""
        links = np.column_stack([bunch[paired], earlier])
        links, votes = np.unique(links[(links >= 0).all(axis=1)], axis=0, return_counts=True)
        numbers = {-1: -1}
        for here, before in links[np.argsort(-votes)].tolist():
            if before not in numbers.values():
                numbers.setdefault(here, before)
        present, index = np.unique(bunch, return_inverse=True)
        row_wide = [
            numbers[here] if here in numbers else next(self._numbers) for here in present.tolist()
        ]
        return np.array(row_wide, np.int32)[index]


def _spots(fruit: Sightings) -> Spots:
    columns = (np.ascontiguousarray(fruit[name]) for name in ("xy", "size", "hue", "patch", "lag"))
    return Spots(*columns, _own_nearness(fruit))


def _typical_size(fruit: Detections, width: int) -> float:
    """The diameter of the nearer fruit; for a detector that gives only dots, the gap between close ones."""
    sizes = fruit.diameter_px[fruit.diameter_px > 0]
    if len(sizes):
        return weighted_median(sizes, sizes**2)
    gaps, _ = KDTree(fruit.xy).query(fruit.xy, 2)
    return float(np.clip(1.15 * np.median(gaps[:, 1]), width / 200, width / 25))


def _own_nearness(fruit: Sightings) -> Floats:
    total, weight = fruit["depth"].T
    return np.divide(total, weight, out=np.full(len(fruit), np.nan), where=weight > 0.5)
