"""The fruit that is still in sight, followed from view to view until it has passed."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from cropload.core.columns import Floats, Ints, Pixels
from cropload.core.types import Detections
from cropload.row.fitting import weighted_median
from cropload.row.looks import PATCH, Picture, hues
from cropload.row.motion import Pose
from cropload.row.pairing import NEIGHBOURHOOD, Pairing, Spots, nearby_median, pair_fruit
from cropload.row.views import View

_MIDDLE = np.dtype([("frame", "i4"), ("x", "f4"), ("diameter", "f4")])
SIGHTING = np.dtype(
    [
        ("frame", "i4"),  # the first view that showed the fruit, with its pixel and score there
        ("xy", "f4", 2),
        ("score", "f4"),
        ("middle", _MIDDLE),  # the view that showed it nearest its middle, and how far from that
        ("nearness", "f4"),
        ("bunch", "i4"),  # numbered through the whole row
    ]
)
Sightings = NDArray[Any]

FAR_ROW = 0.35  # a nearness that no part of the row has
_SIZE_DOUBT = 0.25
_SIZE_MEMORY = 0.8
_LONGEST_HIDDEN = 4  # views
_FOLLOWED = np.dtype(
    [
        ("sighting", SIGHTING),
        ("xy", "f8", 2),  # this and the next four are a fruit's `Spots`
        ("size", "f8"),
        ("hue", "f4", 2),
        ("patch", "f4", PATCH**2),
        ("lag", "f8", 2),
        ("depth", "f8", 2),  # the sums over its pairs of nearness times probability, and of probability
        ("bunch size", "f8"),  # that of the fruit beside it, unless its own is far smaller
        ("guess", "f8"),  # the nearness of its neighbours
        ("found", "i4"),  # in how many views
        ("overlooked", "i4"),  # views that showed it unchanged, in which it was not found
        ("hidden", "i4"),  # views since it was last found
        ("counted", "?"),  # by the ledger of the other direction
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

    def add(
        self, view: View, rgb: Pixels, fruit: Detections, counted: bool = False
    ) -> tuple[Sightings, Sightings]:
        """Take the next view. Return all that it shows, and the fruit that has now passed."""
        width = view.grey.shape[1]
        if len(fruit):
            self._learn_size(_typical_size(fruit, width), 1)
        picture = Picture(view, self._size or width / 50)
        old, new = self._followed, self._describe(view, picture, rgb, fruit)
        new["counted"] = counted
        before = self._pictures[-1].pose if self._pictures else view.pose
        travel = before.x - view.pose.x
        shift = _moved(old["xy"], 1, before, view.pose) - old["xy"]
        old["xy"][:, 0] += shift[:, 0] - travel  # the roll's part, which is the same at every depth
        shift[:, 0] = travel
        pairing = pair_fruit(_spots(old), _spots(new), shift, width, self._size)

        usual = self._learn_depths(old, new, pairing)
        earlier = old["sighting"]["bunch"][pairing.old]
        new["sighting"]["bunch"] = self._number_bunches(fruit.bunch, pairing.new, earlier)
        shown = new["sighting"].copy()
        _carry_over(old, new, pairing)
        shown["nearness"] = self._nearness(new)
        fresh = np.flatnonzero(new["found"] == 1)
        for past in self._pictures:
            there = _moved(new["xy"][fresh], _measured(new, usual)[fresh], view.pose, past.pose)
            new["overlooked"][fresh] += past.shows(new["patch"][fresh], there)

        old["xy"] += np.column_stack([shift[:, 0], pairing.rise])
        old["lag"] += travel * np.column_stack([np.ones(len(old)), pairing.slope])
        missing = np.delete(old, pairing.old)
        here = missing["xy"] + missing["lag"] * (_measured(missing, usual)[:, None] - 1)
        missing["overlooked"] += picture.shows(missing["patch"], here)
        missing["hidden"] += 1
        x = missing["xy"][:, 0] + missing["lag"][:, 0] * (self._nearness(missing) - 1)
        passed = (x * np.sign(travel) > 0.55 * width) | (missing["hidden"] > _LONGEST_HIDDEN)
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
        doubts = fruit["overlooked"] / (fruit["found"] + fruit["overlooked"])
        doubt = self._doubt + float(doubts.sum())
        weakest = np.lexsort((sightings["score"], -doubts))[: min(int(doubt), np.count_nonzero(doubts))]
        return np.delete(sightings, weakest), doubt - len(weakest)

    def _describe(self, view: View, picture: Picture, rgb: Pixels, fruit: Detections) -> Sightings:
        rows, diameter = np.zeros(len(fruit), _FOLLOWED), fruit.diameter_px
        half = np.array(view.grey.shape[::-1]) / 2
        # The outline's centre stays put when a leaf covers more or less of the fruit.
        rows["xy"] = np.where(np.isfinite(fruit.ellipse[:, :2]), fruit.ellipse[:, :2], fruit.xy) - half
        rows["size"], rows["found"] = np.where(diameter > 0, diameter, self._size), 1
        beside = nearby_median(rows["xy"], rows["size"], rows["xy"], 2 * self._size)
        rows["bunch size"] = np.where(rows["size"] > 0.55 * beside, beside, rows["size"])
        rows["patch"], rows["hue"] = picture.patches(rows["xy"]), hues(rgb, fruit.xy, self._size)
        first, middle = rows["sighting"], rows["sighting"]["middle"]
        first["frame"], first["xy"], first["score"] = view.frame, fruit.xy, fruit.score
        middle["frame"], middle["x"], middle["diameter"] = view.frame, rows["xy"][:, 0], diameter
        return rows

    def _learn_depths(self, old: Sightings, new: Sightings, pairing: Pairing) -> float:
        """Give the pairs' nearness to their fruit and its neighbours. Return the usual one."""
        old["depth"][pairing.old] += np.column_stack([pairing.likely * pairing.nearness, pairing.likely])
        sure = (pairing.likely > 0.5) & (pairing.nearness > 0.15)
        i, j, nearness = pairing.old[sure], pairing.new[sure], pairing.nearness[sure]
        reach = NEIGHBOURHOOD * self._size
        new["guess"] = nearby_median(new["xy"][j], nearness, new["xy"], reach)
        unknown = np.isnan(old["guess"])
        old["guess"][unknown] = nearby_median(old["xy"][i], nearness, old["xy"][unknown], reach)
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
    new["found"][j] += old["found"][i]
    history, middle = old["sighting"][i], new["sighting"]["middle"][j]
    nearer = np.abs(middle["x"]) < np.abs(history["middle"]["x"])
    history["middle"][nearer] = middle[nearer]
    new["sighting"][j] = history


def _moved(xy: Floats, nearness: Floats | float, start: Pose, end: Pose) -> Floats:
    """Where points at (N, 2) places of one view lie in another, by the camera's track."""
    (x, y), roll, travel = xy.T, end.roll - start.roll, nearness * (start.x - end.x)
    return np.column_stack([x + travel - roll * y, y + start.y - end.y + roll * (x + travel / 2)])


def _spots(fruit: Sightings) -> Spots:
    xy, size, hue, patch, lag = (
        np.ascontiguousarray(fruit[n]) for n in ("xy", "size", "hue", "patch", "lag")
    )
    return Spots(xy, size, hue, patch, lag, _own_nearness(fruit))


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
