"""Each photo's result and pictures, kept so that a count does only the photos that have changed."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cropload.core.types import Detections, Frame
from cropload.io.kept import Kept, Key, Piece, file_stamp, fingerprint
from cropload.io.photos import PhotoFile, encode_jpeg, encode_levels
from cropload.jobs.measure import Measurer, PhotoResult
from cropload.jobs.parallel import map_in_order
from cropload.jobs.sources import Task
from cropload.measure.traits import Traits
from cropload.report.overlay import draw_overlay

_BATCH = 4  # one photo is too little work to pay for a task on a cluster
_FACTS = ("name", "notes", "size", "review", "model_count")
_FRUIT = ("fruit", "found", "far")


@dataclass(frozen=True)
class Keeper:
    """Measures photos, or recalls them from a count's folder. Its results have no `sizing` or `mask`.

    Attributes:
        out: the count's folder. Without it, nothing is kept.
        pictures: the files to make of each photo: any of `overlay`, `mask`, and `upright` for exports.
    """

    out: Path | None
    measurer: Measurer
    pictures: tuple[str, ...] = ()

    def __call__(self, photo: PhotoFile) -> PhotoResult:
        """One photo's result. Threads may call this together, and while a count runs."""
        [(_, result, _)] = self.results([Task(photo)], workers=1)
        return result

    def results(
        self, tasks: Iterable[Task], workers: int | None, scheduler: str | None = None
    ) -> Generator[tuple[Task, PhotoResult, Piece], None, None]:
        """Yield each task with its result, and the piece that holds its pictures, in order."""
        # The first photo's folder tells whether a cluster shares the photos' disk.
        first = tasks[0].photo if isinstance(tasks, list) else None
        shared = [first.path.parent] if isinstance(first, PhotoFile) and first.path.exists() else []

        def run(missing: Iterable[Task]) -> Generator[Piece, None, None]:
            prepared = map(self._with_found, missing)
            return map_in_order(
                self._make, prepared, workers, scheduler=scheduler, shared=shared, batch=_BATCH
            )

        kept = Kept(self.out or Path())
        with closing(kept.resume(run, map(Task.corrected, tasks), self._key)) as pieces:
            for task, piece in pieces:
                yield task, replace(_result_of(piece), name=task.photo.name), piece

    def _make(self, task: Task) -> Piece:
        files: dict[str, bytes] = {}

        def draw(frame: Frame, result: PhotoResult) -> None:
            files.update({kind: _picture(kind, frame, result) for kind in self.pictures})

        result = self.measurer(task, draw)
        facts = {name: getattr(result, name) for name in _FACTS}
        tables = {name: vars(fruit) for name in _FRUIT if (fruit := getattr(result, name)) is not None}
        return Piece(
            facts | {"photo": result.traits.photo},
            tables | {"fruit_traits": result.traits.fruit, "bunch_traits": result.traits.bunches},
            files,
            worth_keeping=result.fruit is not None,
        )

    def _key(self, task: Task) -> Key | None:
        """None where there is no telling whether a kept result still holds."""
        how, photo = self.measurer, task.photo
        if self.out is None or task.problem or not how.detector.identified:
            return None
        if isinstance(photo, Frame) or isinstance(task.depth, np.ndarray):
            return None
        try:
            stamp, depth = file_stamp(photo.path), task.depth and (task.depth, file_stamp(task.depth))
        except OSError:
            return None
        correction = task.correction.review and task.correction.to_json()
        finding = fingerprint(how.detector.model_id, how.detector.card, stamp)
        rest = fingerprint(how.scale, how.depth, how.crop, depth, correction)
        return Key(str(photo.path), f"{finding} {rest}", self.pictures)

    def _with_found(self, task: Task) -> Task:
        """A new correction, scale or picture does not need the model again."""
        if self.out and (key := self._key(task)):
            earlier = Kept(self.out).latest(key.item, key.fingerprint.split()[0])
            return replace(task, found=_result_of(earlier).found) if earlier else task
        return task


def _picture(kind: str, frame: Frame, result: PhotoResult) -> bytes:
    assert result.fruit is not None
    if kind == "overlay":
        overlay = draw_overlay(frame.pixels, result.fruit, result.sizing.marker, far=result.far)
        return encode_jpeg(overlay, quality=85)
    if kind == "upright":  # tools differ on EXIF, and few read HEIC
        return encode_jpeg(frame.pixels, quality=95)
    assert result.mask is not None
    return encode_levels(result.mask)


def _result_of(piece: Piece) -> PhotoResult:
    facts, tables = piece.facts, piece.tables
    fruit, found, far = (Detections(**tables[name]) if name in tables else None for name in _FRUIT)
    return PhotoResult(
        facts["name"],
        fruit,
        notes=tuple(facts["notes"]),
        size=(facts["size"][0], facts["size"][1]),
        traits=Traits(dict(tables["fruit_traits"]), dict(tables["bunch_traits"]), facts["photo"]),
        found=found,
        far=far,
        review=facts["review"],
        model_count=facts["model_count"],
    )
