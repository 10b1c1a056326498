"""What is done with each view: its fruit is found and followed, and its posts and picture are kept."""

from itertools import count

import numpy as np

from cropload.row.bars import find_bars
from cropload.row.features import shrink
from cropload.row.film import SearchedView
from cropload.row.ledger import FAR_ROW, SIGHTING, Ledger, Sightings
from cropload.row.mosaic import HEIGHT_PX, Mosaic
from cropload.row.result import Sample
from cropload.row.views import Seen

_SAMPLES = 4


class Findings:
    """Gathers what the views show. With `strips`, every sighting is kept, for each strip to choose from.

    Attributes:
        count: the row's fruit that has passed out of sight.
        samples: a few views with fruit, evenly spread over however many there come to be.
    """

    def __init__(self, strips: bool) -> None:
        self.views: list[SearchedView] = []
        self.mosaic = Mosaic()
        self.samples: list[Sample] = []
        self.count = 0
        self._strips = strips
        self._ledgers: dict[int, Ledger] = {}
        self._bunch_numbers = count()
        self._first: Seen | None = None
        self._sightings = bytearray()
        self._fruitful_views, self._sample_step = 0, 1

    def add(self, seen: Seen) -> None:
        view, rgb, fruit = seen.view, seen.rgb, seen.fruit
        small = shrink(rgb, HEIGHT_PX / min(rgb.shape[:2]))
        self.mosaic.add(view, small)
        self.views.append(SearchedView(view.frame, view.pose, find_bars(small, rgb.shape[1])))
        self._follow(seen)
        if len(fruit):
            self._keep_sample(Sample(view.frame, rgb, fruit))

    def sightings(self) -> Sightings:
        """The row's fruit so far, that still in sight included."""
        in_sight = [] if self._strips else [ledger.close() for ledger in self._ledgers.values()]
        if self._first and not self._ledgers:
            in_sight = [Ledger(self._bunch_numbers).add(self._first)[0]]
        return np.concatenate([np.frombuffer(self._sightings, SIGHTING), *map(_in_row, in_sight)])

    def _follow(self, seen: Seen) -> None:
        """Each direction has a ledger, which starts from the first view. Only one counts that view."""
        if self._first is None:
            self._first = seen
            return
        if seen.view.side not in self._ledgers:
            ledger, counted = Ledger(self._bunch_numbers), bool(self._ledgers)
            shown, passed = ledger.add(self._first, counted)
            self._keep(shown[:0] if counted else shown, passed)
            self._ledgers[seen.view.side] = ledger
        self._keep(*self._ledgers[seen.view.side].add(seen))

    def _keep(self, shown: Sightings, passed: Sightings) -> None:
        self.count += len(_in_row(passed))
        self._sightings += _in_row(shown if self._strips else passed).tobytes()

    def _keep_sample(self, sample: Sample) -> None:
        if self._fruitful_views % self._sample_step == 0:
            self.samples.append(sample)
        if len(self.samples) > _SAMPLES:
            self.samples, self._sample_step = self.samples[::2], 2 * self._sample_step
        self._fruitful_views += 1


def _in_row(sightings: Sightings) -> Sightings:
    near: Sightings = sightings[sightings["nearness"] > FAR_ROW]
    return near
