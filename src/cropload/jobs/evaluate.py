"""`cropload evaluate`: a model's scores on labelled photos, and pictures of its errors."""

import json
import math
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import Detector
from cropload.evaluate.pixels import PixelScores, PixelTally, pool_pixels, tally_pixels
from cropload.evaluate.scores import PhotoScore, Scores, pool_scores, score_photo
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import write_csv
from cropload.io.labels import LabelledPhoto, read_dataset
from cropload.io.output import PictureNames, output_folder
from cropload.io.photos import photo_size, read_photo, write_image
from cropload.jobs.detectors import NamedDetector, named_detector
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.report.gallery import thumbnail
from cropload.report.masks import draw_pixel_errors
from cropload.report.overlay import draw_errors
from cropload.report.page import write_page

_VERSION = 1
_RESULTS = ("scores.json", "photos.csv", "errors", "pixel_errors", "report.html")
_COLUMNS = (
    "image",
    "labelled",
    "found",
    "hits",
    "false",
    "missed",
    "precision",
    "recall",
    "f1",
    "fruit_iou",
    "status",
    "note",
)
_PICTURES = 12


@dataclass(frozen=True)
class Evaluation:
    """A model's result on a dataset.

    Attributes:
        photos: the rows of photos.csv. A photo that failed has no part in the scores.
        unlabelled: photos that were left out because they have no labels.
        pixels: None unless the labels have masks or outlines, and the model has either.
    """

    scores: Scores
    photos: list[dict[str, Any]]
    unlabelled: list[Path]
    model_id: str
    pixels: PixelScores | None = None


class _Scored(NamedTuple):
    score: PhotoScore
    pixels: PixelTally | None
    dots: bool


def evaluate_model(
    data: str | Path,
    out: str | Path | None = None,
    *,
    model: str | Path | Detector = "grape",
    bunches: str | Path | None = None,
    classes: Collection[str] = (),
    pictures: bool = True,
    device: str = "cpu",
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score a model on a folder of labelled photos.

    Args:
        out: the folder for scores, error pictures and the report. Without it nothing is written.
        bunches: a folder of YOLO boxes of bunches, named after the photos.
        classes: the label classes that mean fruit, where there are others.
        device: `cpu`, or `cuda` for an NVIDIA GPU.
        progress: is told the number of photos done, and of all photos.
    """
    unlabelled: list[Path] = []
    dataset = read_dataset(data, bunches, classes, unlabelled.extend)
    detector, budget, names = named_detector(model, device=device), PixelBudget(), PictureNames()
    masked = any(photo.has_mask and len(photo.labels.fruit) for photo in dataset)
    masked &= detector.card is None or detector.card.sizes != "none"
    with ExitStack() as stack:
        inputs = [photo.path for photo in dataset]
        draft = (
            None
            if out is None
            else stack.enter_context(output_folder(Path(out), "evaluate", _RESULTS, inputs))
        )
        links = [f"errors/{names.take(photo.name)}" if pictures else "" for photo in dataset]

        def work(task: tuple[LabelledPhoto, str]) -> _Scored | InputError:
            photo, link = task
            try:
                with budget.holding(math.prod(photo_size(photo.path))):
                    return _score(detector, photo, masked, draft if link else None, link)
            except InputError as error:
                return InputError(str(error))  # without the traceback, which holds the pixels

        outcomes = []
        with closing(map_in_order(work, zip(dataset, links, strict=True), detector.workers)) as results:
            for outcome in results:
                outcomes.append(outcome)
                if progress:
                    progress(len(outcomes), len(dataset))
        scored = [outcome for outcome in outcomes if isinstance(outcome, _Scored)]
        scores = pool_scores([photo.score for photo in scored])
        tallies = [photo.pixels for photo in scored if photo.pixels]
        # A detector of dots has a mask, an empty one, only for the photos in which it finds nothing.
        pixels = pool_pixels(tallies) if tallies and not any(photo.dots for photo in scored) else None
        rows = [_row(photo.name, outcome) for photo, outcome in zip(dataset, outcomes, strict=True)]
        evaluation = Evaluation(scores, rows, unlabelled, detector.model_id, pixels)
        if draft:
            _save(draft, evaluation, links, detector)
    return evaluation


def _score(
    detector: NamedDetector, photo: LabelledPhoto, masked: bool, out: Path | None, link: str
) -> _Scored:
    frame = read_photo(photo.path, photo.name)
    height, width = frame.pixels.shape[:2]
    fruit, numbers = detector.segment(frame) if masked and photo.has_mask else (detector(frame), None)
    score = score_photo(fruit, photo.labels, (width, height), photo.bunches_labelled)
    if out:
        marks = fruit[score.pairs[:, 0]], fruit[score.false], photo.labels.fruit[score.missed]
        write_image(out / link, draw_errors(frame.pixels, *marks), 85)
    if numbers is None:
        return _Scored(score, None, False)
    if len(fruit) and np.isnan(fruit.diameter_px).all() and not numbers.any():
        return _Scored(score, None, True)
    found, labelled = numbers > 0, photo.read_mask((width, height))
    if out:
        write_image(out / _pixel_link(link), draw_pixel_errors(found, labelled))
    return _Scored(score, tally_pixels(found, labelled), False)


def _pixel_link(link: str) -> str:
    """The name of the picture of pixel errors that goes with a picture in errors/."""
    return f"pixel_{link.rpartition('.')[0]}.png"


def _row(name: str, outcome: _Scored | InputError) -> dict[str, Any]:
    if isinstance(outcome, InputError):
        return dict.fromkeys(_COLUMNS) | {"image": name, "status": "failed", "note": str(outcome)}
    fruit = outcome.score.fruit
    errors = (fruit.found - fruit.hits, fruit.labelled - fruit.hits)
    values = (
        name,
        fruit.labelled,
        fruit.found,
        fruit.hits,
        *errors,
        fruit.precision,
        fruit.recall,
        fruit.f1,
        outcome.pixels.fruit.iou if outcome.pixels else None,
        "ok",
        "",
    )
    return dict(zip(_COLUMNS, values, strict=True))


def _save(out: Path, evaluation: Evaluation, links: list[str], detector: NamedDetector) -> None:
    rows = evaluation.photos
    content = {"version": _VERSION, "model": detector.name, "model_id": detector.model_id}
    content |= _stated(evaluation.scores) | {"pixels": evaluation.pixels and _stated(evaluation.pixels)}
    write_bytes(out / "scores.json", json.dumps(content, indent=2).encode() + b"\n")
    decimals = dict.fromkeys(("precision", "recall", "f1", "fruit_iou"), 4)
    write_csv(out / "photos.csv", {name: [row[name] for row in rows] for name in _COLUMNS}, decimals)
    drawn = [
        (row, link) for row, link in zip(rows, links, strict=True) if link and row["status"] == "ok"
    ]
    worst = sorted(drawn, key=lambda pair: -pair[0]["false"] - pair[0]["missed"])[:_PICTURES]
    gallery = [(row, link, thumbnail(out / link)) for row, link in worst]
    masked = [(row, _pixel_link(link)) for row, link in drawn if row["fruit_iou"] is not None]
    worst = sorted(masked, key=lambda pair: np.nan_to_num(pair[0]["fruit_iou"], nan=1))[: _PICTURES // 2]
    pixel_gallery = [(row, link, thumbnail(out / link)) for row, link in worst]
    write_page(
        out / "report.html",
        "evaluate.html",
        evaluation=evaluation,
        gallery=gallery,
        pixel_gallery=pixel_gallery,
        model=detector.description,
    )


def _stated(scores: Scores | PixelScores) -> dict[str, Any]:
    return {name: None if math.isnan(value) else value for name, value in asdict(scores).items()}
