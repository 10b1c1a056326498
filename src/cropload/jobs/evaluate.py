"""`cropload evaluate`: a model's scores on labelled photos, and pictures of its errors."""

import json
import math
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cropload.core.errors import InputError
from cropload.core.types import Detector
from cropload.evaluate.scores import PhotoScore, Scores, pool_scores, score_photo
from cropload.io.atomic import write_bytes
from cropload.io.csv_writer import write_csv
from cropload.io.labels import LabelledPhoto, read_dataset
from cropload.io.output import PictureNames, output_folder
from cropload.io.photos import photo_size, read_photo, write_image
from cropload.jobs.detectors import NamedDetector, named_detector
from cropload.jobs.parallel import PixelBudget, map_in_order
from cropload.report.gallery import thumbnail
from cropload.report.overlay import draw_errors
from cropload.report.page import write_page

_VERSION = 1
_RESULTS = ("scores.json", "photos.csv", "errors", "report.html")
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
    """

    scores: Scores
    photos: list[dict[str, Any]]
    unlabelled: list[Path]
    model_id: str


def evaluate_model(
    data: str | Path,
    out: str | Path | None = None,
    *,
    model: str | Path | Detector = "grape",
    bunches: str | Path | None = None,
    classes: Collection[str] = (),
    pictures: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Score a model on a folder of labelled photos.

    Args:
        out: the folder for scores, error pictures and the report. Without it nothing is written.
        bunches: a folder of YOLO boxes of bunches, named after the photos.
        classes: the label classes that mean fruit, where there are others.
        progress: is told the number of photos done, and of all photos.
    """
    unlabelled: list[Path] = []
    dataset = read_dataset(data, bunches, classes, unlabelled.extend)
    detector, budget, names = named_detector(model), PixelBudget(), PictureNames()
    with ExitStack() as stack:
        inputs = [photo.path for photo in dataset]
        draft = (
            None
            if out is None
            else stack.enter_context(output_folder(Path(out), "evaluate", _RESULTS, inputs))
        )
        links = [f"errors/{names.take(photo.name)}" if pictures else "" for photo in dataset]

        def work(task: tuple[LabelledPhoto, str]) -> PhotoScore | InputError:
            photo, link = task
            try:
                with budget.holding(math.prod(photo_size(photo.path))):
                    return _score(detector, photo, draft / link if draft and link else None)
            except InputError as error:
                return InputError(str(error))  # without the traceback, which holds the pixels

        outcomes = []
        with closing(map_in_order(work, zip(dataset, links, strict=True), detector.workers)) as results:
            for outcome in results:
                outcomes.append(outcome)
                if progress:
                    progress(len(outcomes), len(dataset))
        scores = pool_scores([outcome for outcome in outcomes if isinstance(outcome, PhotoScore)])
        rows = [_row(photo.name, outcome) for photo, outcome in zip(dataset, outcomes, strict=True)]
        evaluation = Evaluation(scores, rows, unlabelled, detector.model_id)
        if draft:
            _save(draft, evaluation, links, detector)
    return evaluation


def _score(detector: Detector, photo: LabelledPhoto, picture: Path | None) -> PhotoScore:
    frame = read_photo(photo.path, photo.name)
    fruit, (height, width) = detector(frame), frame.pixels.shape[:2]
    score = score_photo(fruit, photo.labels, (width, height), photo.bunches_labelled)
    if picture:
        marks = fruit[score.pairs[:, 0]], fruit[score.false], photo.labels.fruit[score.missed]
        write_image(picture, draw_errors(frame.pixels, *marks), 85)
    return score


def _row(name: str, outcome: PhotoScore | InputError) -> dict[str, Any]:
    if isinstance(outcome, InputError):
        return dict.fromkeys(_COLUMNS) | {"image": name, "status": "failed", "note": str(outcome)}
    fruit = outcome.fruit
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
        "ok",
        "",
    )
    return dict(zip(_COLUMNS, values, strict=True))


def _save(out: Path, evaluation: Evaluation, links: list[str], detector: NamedDetector) -> None:
    rows = evaluation.photos
    scores = {
        name: None if math.isnan(value) else value for name, value in asdict(evaluation.scores).items()
    }
    content = {"version": _VERSION, "model": detector.name, "model_id": detector.model_id, **scores}
    write_bytes(out / "scores.json", json.dumps(content, indent=2).encode() + b"\n")
    decimals = dict.fromkeys(("precision", "recall", "f1"), 4)
    write_csv(out / "photos.csv", {name: [row[name] for row in rows] for name in _COLUMNS}, decimals)
    drawn = [
        (row, link) for row, link in zip(rows, links, strict=True) if link and row["status"] == "ok"
    ]
    worst = sorted(drawn, key=lambda pair: -pair[0]["false"] - pair[0]["missed"])[:_PICTURES]
    gallery = [(row, link, thumbnail(out / link)) for row, link in worst]
    write_page(
        out / "report.html",
        "evaluate.html",
        evaluation=evaluation,
        gallery=gallery,
        model=detector.description,
    )
