"""From photos or arrays to each one's fruit and traits, as a stream."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cropload.core.columns import Bools, Ints
from cropload.core.crops import Crop
from cropload.core.errors import InputError
from cropload.core.masks import paint_outlines
from cropload.core.types import Detections, Detector, Frame
from cropload.geometry.scale import Scale
from cropload.io.depth import read_depth
from cropload.io.photos import PhotoFile, focal_length_px, photo_size, read_photo
from cropload.jobs.corrections import Review
from cropload.jobs.detectors import NamedDetector, named_detector
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.jobs.sources import Depth, Photo, Task, gather_tasks
from cropload.measure.faults import UNCOUNTABLE, Fault
from cropload.measure.quality import photo_faults
from cropload.measure.ranging import DepthCamera
from cropload.measure.sizing import Sizing, size_fruit
from cropload.measure.traits import Traits, measure_traits, number_bunches

Status = Literal["ok", "warning", "failed"]


@dataclass(frozen=True, eq=False)
class PhotoResult:
    """What one photo shows.

    Attributes:
        fruit: the fruit that counts, with a person's corrections. None if the photo failed.
        notes: why it failed, or why its count or sizes are in doubt.
        size: the upright photo's (width, height).
        found: all that the model found.
        far: the fruit that depth puts behind the row or on the ground. None without depth.
        review: whether a person has corrected the photo, or checked all of it.
        model_count: what could stand for its plant without corrections, if anything.
        mask: if asked for, (height, width) numbers: i + 1 where row i of `fruit` shows, and else 0.
    """

    name: str
    fruit: Detections | None
    notes: tuple[str, ...] = ()
    size: tuple[int, int] = (0, 0)
    sizing: Sizing = field(default_factory=Sizing)
    traits: Traits = field(default_factory=Traits)
    found: Detections | None = None
    far: Detections | None = None
    review: Review = ""
    model_count: int | None = None
    mask: Ints | None = None

    @property
    def count(self) -> int | None:
        return None if self.fruit is None else len(self.fruit)

    @property
    def status(self) -> Status:
        return "failed" if self.fruit is None else "warning" if self.notes else "ok"

    @property
    def countable(self) -> bool:
        """Whether the count may stand for its plant."""
        return self.fruit is not None and UNCOUNTABLE.isdisjoint(self.notes)

    @property
    def count_in_doubt(self) -> bool:
        """Whether a note concerns the count, and not only the sizes."""
        return not set(Fault).isdisjoint(self.notes)


@dataclass(frozen=True)
class Measurer:
    """Reads and measures one photo at a call, from any number of threads or processes.

    Attributes:
        density_g_ml: by default the crop's.
    """

    detector: NamedDetector
    scale: Scale = field(default_factory=Scale)
    density_g_ml: float | None = None
    depth: DepthCamera | None = None
    masks: bool = False
    budget: PixelBudget = field(default_factory=PixelBudget)

    def __post_init__(self) -> None:
        if self.density_g_ml is not None and not 0.1 <= self.density_g_ml <= 2:
            raise InputError("The fruit's density must be from 0.1 to 2 g/ml.")
        if self.depth and self.scale.given:
            raise InputError("--depth gives the scale. Leave out the marker, distance or --mm-per-px.")

    @property
    def crop(self) -> Crop:
        crop = self.detector.crop
        return replace(crop, density_g_ml=self.density_g_ml or crop.density_g_ml)

    def __call__(
        self, task: Task, use: Callable[[Frame, PhotoResult], None] | None = None
    ) -> PhotoResult:
        """`use` sees the pixels before they are let go. Bad input gives a failed result."""
        photo = task.photo
        try:
            if task.problem:
                raise InputError(task.problem)
            size = photo_size(photo.path) if isinstance(photo, PhotoFile) else photo.pixels.shape[:2]
            with self.budget.holding(math.prod(size)):
                frame = read_photo(*photo) if isinstance(photo, PhotoFile) else photo
                result = self._measure(frame, task)
                if use:
                    use(frame, result)
                return result
        except InputError as error:
            return PhotoResult(photo.name, None, (str(error),))

    def _measure(self, frame: Frame, task: Task) -> PhotoResult:
        pixels, review, mask = frame.pixels, task.correction.review, None
        if self.masks:
            found, mask = self.detector.segment(frame)
        else:
            found = self.detector(frame) if task.found is None else task.found
        found = number_bunches(found)
        shown = task.correction.apply(found, self.detector.model_id)
        near, sizing = self._size(frame, task, shown)
        fruit = number_bunches(shown[near])
        own = found[self._size(frame, task, found)[0]] if review else fruit
        own_faults = faults = photo_faults(pixels, own, self.crop)
        if review:
            faults = [] if review == "checked" else photo_faults(pixels, fruit, self.crop)
        if mask is not None and review:
            mask = paint_outlines(fruit.ellipse, fruit.visible_share, pixels.shape[:2])
        elif mask is not None and not near.all():
            mask = np.append(0, near.cumsum() * near).astype(np.int32)[mask]
        return PhotoResult(
            frame.name,
            fruit,
            notes=tuple(filter(None, [*faults, sizing.note])),
            size=(pixels.shape[1], pixels.shape[0]),
            sizing=sizing,
            traits=measure_traits(pixels, fruit, sizing, self.crop),
            found=found,
            far=replace(shown, bunch=np.full(len(shown), -1))[~near] if self.depth else None,
            review=review,
            model_count=len(own) if UNCOUNTABLE.isdisjoint(own_faults) else None,
            mask=mask,
        )

    def _size(self, frame: Frame, task: Task, fruit: Detections) -> tuple[Bools, Sizing]:
        """(N,) which fruit counts, and the sizes of that fruit."""
        focal_px = None
        if isinstance(task.photo, PhotoFile) and (
            self.scale.marker_mm or self.scale.distance_mm or self.depth
        ):
            focal_px = focal_length_px(task.photo.path)
        if self.depth is None or task.depth is None:
            return np.ones(len(fruit), bool), size_fruit(
                frame.pixels, number_bunches(fruit), self.scale, focal_px
            )
        depth = read_depth(task.depth) if isinstance(task.depth, Path) else task.depth
        height, width = frame.pixels.shape[:2]
        return self.depth.size_near_fruit(fruit, depth, (width, height), focal_px)


def measure_photos(
    photos: Photo | Iterable[Photo],
    *,
    model: str | Path | Detector = "grape",
    device: str = "cpu",
    scale: Scale | None = None,
    depth: Depth | None = None,
    density_g_ml: float | None = None,
    masks: bool = False,
    workers: int | None = None,
) -> Iterator[PhotoResult]:
    """Yield each photo's result in order. Nothing is written or kept, so `photos` may be endless.

    The options are those of `count_photos`. With several workers, a few photos are taken ahead.
    `workers=1` answers each before taking the next.

    >>> one_berry = lambda frame: Detections(xy=[[5, 5]])
    >>> [photo.count for photo in measure_photos(np.zeros((9, 9, 3), np.uint8), model=one_berry)]
    [1]
    """
    tasks, detector = gather_tasks(photos, depth), named_detector(model, device=device)
    measurer = Measurer(
        detector, scale or Scale(), density_g_ml, depth.camera() if depth else None, masks
    )
    return map_in_order(
        measurer, map(Task.corrected, tasks), detector.workers if workers is None else workers
    )
