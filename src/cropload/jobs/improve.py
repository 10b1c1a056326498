"""A better model from the photos that a person has checked in the app."""

import hashlib
import itertools
import math
import re
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from cropload.core.errors import InputError
from cropload.core.shapes import ellipse_boxes
from cropload.core.types import FruitLabels, Labels
from cropload.evaluate.scores import Scores
from cropload.io.atomic import link_or_copy
from cropload.io.labels import coco_writer
from cropload.io.output import output_folder
from cropload.io.photos import photo_size
from cropload.jobs.app.folder import AppFolder, read_cached, write_json
from cropload.jobs.app.sets import PhotoSet
from cropload.jobs.corrections import Marks, Origin, app_folder
from cropload.jobs.evaluate import evaluate_model
from cropload.jobs.train import train_model
from cropload.jobs.train_settings import Folder, TrainSettings
from cropload.runtime.card import CARD_FILE, Card, model_folder, read_card, write_card

FEWEST_PHOTOS = 3
LEAST_GAIN = 0.003  # in F1; less is chance
_ASIDE_SHARE, _MOST_ASIDE, _MOST_FOR_THRESHOLD = 0.2, 50, 30
_TAUGHT_FILE = "taught.json"


@dataclass(frozen=True, eq=False)
class CheckedPhoto:
    """A photo, its `photo_key`, and its fruit as a person left it."""

    path: Path
    key: str
    fruit: Marks


@dataclass(frozen=True)
class Improvement:
    """What came of fine-tuning.

    Attributes:
        before, after: the old and the new model's scores on the photos held aside.
        taught: the number of photos that it learnt from.
        model: the new model's folder; None if it was no better, and so was not kept.
        switched: the sets of photos that now use it.
    """

    before: Scores
    after: Scores
    taught: int
    model: Path | None
    switched: tuple[str, ...] = ()

    def summary(self) -> str:
        """The outcome in a few lines."""
        before, after = self.before, self.after
        scores = (
            f"Learnt from {self.taught} checked photos. On {after.photos} held aside: "
            f"F1 {before.f1:.3f} before and {after.f1:.3f} after; "
            f"MAE {before.mae:.1f} and {after.mae:.1f}."
        )
        if self.model is None:
            return (
                f"{scores}\nThe new model is no better, so the old one stays. Check more photos first."
            )
        users = f" The app now uses it for: {', '.join(self.switched)}." if self.switched else ""
        return f"{scores}\nThe new model is in {self.model}.{users}"


def is_app_data(folder: Path) -> bool:
    """Whether `folder` is an app's, or among its photos, so that its labels are the corrections."""
    folder = folder.resolve()
    app = app_folder(folder)
    return app is not None and (folder == app or folder.is_relative_to(app / "photos"))


def checked_photos(app: AppFolder, crop: str, below: Path | None = None) -> list[CheckedPhoto]:
    """The checked photos of all sets of that crop, each once."""
    corrections, checked = app.corrections, {}
    for photo_set in PhotoSet.all_in(app):
        if app.card(photo_set.settings.model).crop == crop:
            for photo, key in photo_set.keys().items():
                if photo.path.is_relative_to(below or app.root):
                    correction = corrections.read(key)
                    if correction.checked:
                        checked[key] = CheckedPhoto(photo.path, key, correction.fruit)
    return [checked[key] for key in sorted(checked)]


def improve_model(
    folder: Folder,
    out: Folder | None = None,
    settings: TrainSettings = TrainSettings(minutes=5),
    on_step: Callable[[str, float, float], None] = lambda network, spent_s, loss: None,
) -> Improvement:
    """Fine-tune on the checked photos of an app's folder, or of one set in it.

    The start is `settings.start`, or else the model that those photos are counted with. The new model
    is kept only if it is better on photos held aside. It goes to `out`, or else into the app's `models`,
    and the sets that used the old model then use the new one. An interrupted run resumes.
    """
    below = Path(folder).resolve()
    if (root := app_folder(below)) is None:
        raise InputError(f"{folder} is not a folder of `cropload serve`.")
    if settings.val or settings.weights or settings.classes or settings.kind != "scout-counter":
        raise InputError("On the app's folder, training takes no --val, --weight, --class or --kind.")
    if out is not None and Path(out).exists() and (Path(out).is_file() or any(Path(out).iterdir())):
        raise InputError(f"{out} is not an empty folder. Choose another --out.")
    app = AppFolder.open(root)
    start = (model_folder(settings.start) if settings.start else _model_in_use(app, below)).resolve()
    old, seen = read_card(start), set(read_cached(start / _TAUGHT_FILE).get("photos", []))
    taught, aside = _split(checked_photos(app, old.crop, below), seen)

    work = _work_folder(app, start, settings, taught, aside)
    # The threshold comes from the taught photos too, so those held aside choose nothing.
    for_threshold = sorted(taught, key=lambda photo: not len(photo.fruit))[:_MOST_FOR_THRESHOLD]
    for name, photos in {"taught": taught, "threshold": for_threshold, "aside": aside}.items():
        _write_labelled(work / name, photos)
    credits = settings.credits or [f"{len(taught)} photos checked in the app ({root.name})"]
    tuning = replace(settings, start=start, val=work / "threshold", credits=credits)
    card = train_model(work / "taught", work / "model", tuning, on_step)
    before, after = (evaluate_model(work / "aside", model=m).scores for m in (start, work / "model"))

    kept, switched = None, []
    if after.f1 >= before.f1 + LEAST_GAIN:
        kept = Path(out) if out is not None else _next_model(app, old)
        _publish(work / "model", kept, card, after, seen | {photo.key for photo in taught})
        for photo_set in _sets_at(app, below) if out is None else []:
            if app.model_folder(photo_set.settings.model).resolve() == start:
                photo_set.change({"model": f"models/{kept.name}"})
                switched.append(photo_set.name)
    shutil.rmtree(work)
    return Improvement(before, after, len(taught), kept, tuple(switched))


def _sets_at(app: AppFolder, below: Path) -> list[PhotoSet]:
    sets = PhotoSet.all_in(app)
    return [each for each in sets if any(photo.path.is_relative_to(below) for photo in each.photos)]


def _model_in_use(app: AppFolder, below: Path) -> Path:
    sets, corrections = _sets_at(app, below), app.corrections
    models = {
        each.settings.model
        for each in sets
        if any(corrections.read(key).checked for key in each.keys().values())
    }
    if len(models) > 1:
        raise InputError(
            f"The checked photos are counted with {' and '.join(sorted(models))}. "
            "Say which to improve with --from."
        )
    return app.model_folder(models.pop() if models else "grape")


def _split(photos: list[CheckedPhoto], seen: set[str]) -> tuple[list[CheckedPhoto], list[CheckedPhoto]]:
    """The photos to learn from, and those held aside: where possible, ones new to the old model."""
    with_fruit = [photo for photo in photos if len(photo.fruit)]
    if len(with_fruit) < FEWEST_PHOTOS:
        raise InputError(
            f"Improving needs at least {FEWEST_PHOTOS} checked photos with fruit, and there are "
            f"{len(with_fruit)}. Correct a photo's fruit, then mark it as checked."
        )
    number = min(math.ceil(_ASIDE_SHARE * len(with_fruit)), _MOST_ASIDE)
    aside = ([photo for photo in with_fruit if photo.key not in seen] or with_fruit)[:number]
    return [photo for photo in photos if photo not in aside], aside


def _work_folder(
    app: AppFolder, start: Path, settings: TrainSettings, *parts: list[CheckedPhoto]
) -> Path:
    """The same for the same work, so that it resumes from its checkpoints."""
    labels = [[(photo.key, photo.fruit.rows()) for photo in part] for part in parts]
    facts = read_card(start), replace(settings, start=start, command=""), labels
    return app.cache("improve", hashlib.sha256(ascii(facts).encode()).hexdigest()[:16])


def _write_labelled(folder: Path, photos: list[CheckedPhoto]) -> None:
    """A COCO dataset of boxes. Only outlines that a person sized are given as outlines."""
    with coco_writer(folder / "labels.json") as add:
        for photo in photos:
            fruit, size, copy = photo.fruit, photo_size(photo.path), folder / f"{photo.key}.jpg"
            if not copy.exists():  # a photo is read by its content, whatever its suffix
                link_or_copy(photo.path, copy)
            box = ellipse_boxes(fruit.ellipse).clip(0, np.tile(size, 2))
            ellipse = np.where(fruit.origin[:, None] == Origin.SIZED, fruit.ellipse, np.nan)
            add(copy.name, size, Labels(FruitLabels(fruit.xy.clip(0, size), box, ellipse)))


def _next_model(app: AppFolder, old: Card) -> Path:
    family = re.sub(r"-improved-\d+$", "", old.name)
    places = (app.path("models", f"{family}-improved-{number}") for number in itertools.count(1))
    return next(place for place in places if not place.exists())


def _publish(trained: Path, out: Path, card: Card, scores: Scores, taught: set[str]) -> None:
    measured = {name: round(value, 4) for name, value in asdict(scores).items() if math.isfinite(value)}
    with output_folder(out, "train", [CARD_FILE, _TAUGHT_FILE, *card.files.values()]) as draft:
        for name in card.files.values():
            shutil.copyfile(trained / name, draft / name)
        write_json(draft / _TAUGHT_FILE, {"photos": sorted(taught)})
        write_card(draft, replace(card, name=out.resolve().name, scores=measured))
