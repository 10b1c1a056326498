"""The fruit that is still in sight, followed from view to view until it has passed."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints
from cropload.core.types import Detections
from cropload.row.fitting import weighted_median
from cropload.row.looks import PATCH, Picture, hues
from cropload.row.pairing import NEIGHBOURHOOD, Pairing, Spots, nearby_median, pair_fruit
from cropload.row.parallax import Move, along_rays, rays_through, share_at
from cropload.row.views import Seen

_MIDDLE = np.dtype([("frame", "i4"), ("x", "f4"), ("diameter", "f4")])
SIGHTING = np.dtype(
    [
        ("frame", "i4"),  # the first view that showed the fruit, with its pixel and score there
        ("xy", "f4", 2),
        ("score", "f4"),
        ("middle", _MIDDLE),  # the view that showed it nearest its middle, and how far from that
        ("nearness", "f4"),
        ("bunch", "i4"),  # numbered through the whole row
        ("by depth", "f4", 2),  # the millimetres of its distance and diameter, or NaN
    ]
)
Sightings = NDArray[Any]

FAR_ROW = 0.35  # a nearness that no part of the row has
_SIZE_DOUBT = 0.25
_SIZE_MEMORY = 0.8
_LONGEST_HIDDEN = 4  # views
_SURE_PAIR = 0.8
_FOLLOWED = np.dtype(
    [
        ("sighting", SIGHTING),
        ("ray", "f8", (2, 3)),  # this and the next six are a fruit's `Spots`
        ("ranged", "f4"),
        ("hidden", "i4"),
        ("size", "f8"),
        ("shown", "f4"),
        ("hue", "f4", 2),
        ("patch", "f4", PATCH**2),
        ("depth", "f8", 2),  # the sums over its pairs of nearness times probability, and of probability
        ("ranges", "f4", 3),  # the weighted sums of what depth frames gave, and of the weights
        ("bunch size", "f8"),  # that of the fruit beside it, unless its own is far smaller
        ("guess", "f8"),  # the nearness of its neighbours
        ("found", "i4"),  # in how many views
        ("overlooked", "i4"),  # views that showed it unchanged, in which it was not found
        ("counted", "?"),  # by the other direction's ledger, or as the fruit it was paired with
    ]
)


class Ledger:
    """Follows fruit through views that go one way along the row. Bunches take their `numbers`."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers
        self._followed = np.empty(0, _FOLLOWED)
        self._pictures: deque[Picture] = deque(maxlen=2)
        self._size = 0.0  # of the row's own fruit, in pixels
        self._sized = 0.0  # how many recent fruit that rests on
        self._doubt = 0.0  # the part of a fruit that is still to be left out

    def add(self, seen: Seen, counted: bool = False) -> tuple[Sightings, Sightings]:
        """Take the next view. Return all that it shows, and the fruit that has now passed."""
        view, fruit, width = seen.view, seen.fruit, seen.rgb.shape[1]
        if len(fruit):
            self._learn_size(_typical_size(fruit, width), 1)
        picture = Picture(view, self._size or width / 50)
        old, new = self._followed, self._describe(seen, picture)
        new["counted"] = counted
        move = Move.between(self._pictures[-1].pose if self._pictures else view.pose, view.pose, width)
        pairing = pair_fruit(_spots(old), _spots(new), move, self._size)

        usual = self._learn_depths(old, new, pairing)
        earlier = old["sighting"]["bunch"][pairing.old]
        new["sighting"]["bunch"] = self._number_bunches(fruit.bunch, pairing.new, earlier)
        shown = new["sighting"].copy()
        _carry_over(old, new, pairing)
        shown["nearness"] = self._nearness(new)
        _aim(new, _measured(new, shown["nearness"]), pairing)
        fresh = np.flatnonzero(new["found"] == 1)
        for past in self._pictures:
            there = Move.between(view.pose, past.pose, width)(_points(new[fresh], usual))
            new["overlooked"][fresh] += past.shows(new["patch"][fresh], there[:, :2])

        # The old fruit of a doubtful pair stays in sight, uncounted, so that it is known if it returns.
        old["counted"][pairing.old] = True
        missing = np.delete(old, pairing.old[pairing.likely > _SURE_PAIR])
        missing["ray"] = pairing.move(missing["ray"])
        missing["overlooked"] += picture.shows(missing["patch"], _points(missing, usual)[:, :2])
        missing["hidden"] += 1
        ahead = _points(missing, self._nearness(missing))[:, 0] * np.sign(move.travel)
        passed = (ahead > 0.55 * width) | (missing["hidden"] > _LONGEST_HIDDEN)
        self._followed = np.concatenate([new, missing[~passed]])
        self._pictures.append(picture)
        settled, self._doubt = self._settle(missing[passed])
        return shown, settled

    def close(self) -> Sightings:
        """The fruit that is still followed."""
        return self._settle(self._followed)[0]

    def _settle(self, fruit: Sightings) -> tuple[Sightings, float]:
        """The fruit to count, and the doubt left over.

        Asking a detector again about the same picture must not raise the count. So a fruit found in one
        of three equal views is worth a third, and of such fruit the weakest are left out.
        """
        fruit = fruit[~fruit["counted"]]
        sightings = fruit["sighting"].copy()
        sightings["nearness"] = self._nearness(fruit)
        weight = fruit["ranges"][:, 2:]
        sightings["by depth"] = fruit["ranges"][:, :2] / np.where(weight > 0, weight, np.nan)
        doubts = fruit["overlooked"] / (fruit["found"] + fruit["overlooked"])
        doubt = self._doubt + float(doubts.sum())
        weakest = np.lexsort((sightings["score"], -doubts))[: min(int(doubt), np.count_nonzero(doubts))]
        return np.delete(sightings, weakest), doubt - len(weakest)

    def _describe(self, seen: Seen, picture: Picture) -> Sightings:
        view, fruit = seen.view, seen.fruit
        rows, diameter = np.zeros(len(fruit), _FOLLOWED), fruit.diameter_px
        half = np.array(view.grey.shape[::-1]) / 2
        # The outline's centre stays put when a leaf covers more or less of the fruit.
        xy = np.where(np.isfinite(fruit.ellipse[:, :2]), fruit.ellipse[:, :2], fruit.xy) - half
        rows["ray"], rows["shown"] = rays_through(xy, np.ones(len(xy))), fruit.visible_share
        rows["size"], rows["found"] = np.where(diameter > 0, diameter, self._size), 1
        beside = nearby_median(xy, rows["size"], xy, 2 * self._size)
        rows["bunch size"] = np.where(rows["size"] > 0.55 * beside, beside, rows["size"])
        rows["patch"], rows["hue"] = picture.patches(xy), hues(seen.rgb, fruit.xy, self._size)
        first, middle = rows["sighting"], rows["sighting"]["middle"]
        first["frame"], first["xy"], first["score"] = view.frame, fruit.xy, fruit.score
        middle["frame"], middle["x"], middle["diameter"] = view.frame, xy[:, 0], diameter
        first["by depth"] = seen.by_depth
        weight = np.nan_to_num(fruit.visible_share, nan=1) ** 4 + 1e-3  # a whole outline measures best
        ranges = np.column_stack([seen.by_depth, np.ones(len(fruit))]) * weight[:, None]
        rows["ranges"] = np.where(np.isfinite(seen.by_depth[:, :1]), ranges, 0)
        return rows

    def _learn_depths(self, old: Sightings, new: Sightings, pairing: Pairing) -> float:
        """Give the pairs' nearness to their fruit and its neighbours. Return the usual one."""
        old["depth"][pairing.old] += np.column_stack([pairing.likely * pairing.nearness, pairing.likely])
        sure = (pairing.likely > 0.5) & (pairing.nearness > 0.15)
        i, j, nearness = pairing.old[sure], pairing.new[sure], pairing.nearness[sure]
        reach = NEIGHBOURHOOD * self._size
        before, after = old["ray"][:, 0, :2], new["ray"][:, 0, :2]
        new["guess"] = nearby_median(after[j], nearness, after, reach)
        unknown = np.isnan(old["guess"])
        old["guess"][unknown] = nearby_median(before[i], nearness, before[unknown], reach)
        if len(j) < 5:
            return 1.0
        self._learn_size(float(np.median(new["size"][j] / nearness)), len(j))  # from whichever row
        return float(np.median(nearness))

    def _learn_size(self, size: float, fruit: float) -> None:
        """Update the running mean with a size that is worth as much as that many paired fruit."""
        self._sized = _SIZE_MEMORY * self._sized + fruit
        self._size += fruit / self._sized * (size - self._size)

    def _nearness(self, fruit: Sightings) -> Floats:
        """As measured, unless the fruit has no sure pair and its bunch's size says otherwise."""
        by_size = fruit["bunch size"] / (self._size or 1)
        measured = _measured(fruit, by_size)
        doubtful = (np.abs(measured - by_size) > _SIZE_DOUBT * measured) & (fruit["depth"][:, 1] < 0.9)
        return np.where(doubtful, by_size, measured)

    def _number_bunches(self, bunch: Ints, paired: Ints, earlier: Ints) -> Ints:
        """Give each of a view's bunches the number that most of its paired fruit had, or a new one."""
        numbers = {-1: -1}
        for (here, before), _ in Counter(
            zip(bunch[paired].tolist(), earlier.tolist(), strict=True)
        ).most_common():
            if before not in numbers.values():
                numbers.setdefault(here, before)
        present, index = np.unique(bunch, return_inverse=True)
        row_wide = [numbers[n] if n in numbers else next(self._numbers) for n in present.tolist()]
        return np.array(row_wide, np.int32)[index]


def _carry_over(old: Sightings, new: Sightings, pairing: Pairing) -> None:
    """Give each paired new fruit the history of the old one."""
    i, j = pairing.old, pairing.new
    for name in ("depth", "counted", "overlooked"):
        new[name][j] = old[name][i]
    for name in ("found", "ranges"):
        new[name][j] += old[name][i]
    history, middle = old["sighting"][i], new["sighting"]["middle"][j]
    nearer = np.abs(middle["x"]) < np.abs(history["middle"]["x"])
    history["middle"][nearer] = middle[nearer]
    new["sighting"][j] = history


def _aim(new: Sightings, guess: Floats, pairing: Pairing) -> None:
    """Put each ray's first point where its pair says that the fruit is, or else at the guess."""
    sure = pairing.likely > 0.5
    nearness = np.array(guess, float)
    nearness[pairing.new[sure]] = pairing.nearness[sure]
    new["ranged"][pairing.new[sure]] = pairing.likely[sure]
    new["ray"] = rays_through(new["ray"][:, 0, :2], nearness)


def _points(fruit: Sightings, fallback: Floats | float) -> Floats:
    """(N, 3) where on its ray each fruit most likely is."""
    share = share_at(fruit["ray"], 2, _measured(fruit, fallback))
    return along_rays(fruit["ray"], np.where(fruit["ranged"] > 0, 0, share))


def _spots(fruit: Sightings) -> Spots:
    return Spots(*(np.ascontiguousarray(fruit[spec.name]) for spec in fields(Spots)))


def _typical_size(fruit: Detections, width: int) -> float:
    """The diameter of the nearer fruit; for a detector of dots, the gap between close ones."""
    sizes = fruit.diameter_px[fruit.diameter_px > 0]
    if len(sizes):
        return weighted_median(sizes, sizes**2)
    gaps, _ = KDTree(fruit.xy).query(fruit.xy, 2)
    return float(np.clip(1.15 * np.median(gaps[:, 1]), width / 200, width / 25))


def _own_nearness(fruit: Sightings) -> Floats:
    total, weight = fruit["depth"].T
    return np.where(weight > 0.5, total / np.maximum(weight, 0.5), np.nan)


def _measured(fruit: Sightings, fallback: Floats | float) -> Floats:
    """Each fruit's own nearness, or else its neighbours', or else the fallback."""
    own = _own_nearness(fruit)
    return np.where(np.isnan(own), np.where(np.isnan(fruit["guess"]), fallback, fruit["guess"]), own)
