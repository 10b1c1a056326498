"""`cropload train`: a model from labelled photos."""

import hashlib
import math
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import Detections, FruitLabels, Labels
from cropload.detect.detector import Model
from cropload.evaluate.scores import pool_scores, score_photo
from cropload.evaluate.threshold import CANDIDATES, choose_threshold
from cropload.io.atomic import write_bytes
from cropload.io.labels import LabelledPhoto, read_dataset
from cropload.io.output import claim_folder, output_folder
from cropload.io.photos import find_photos, read_photo
from cropload.jobs.models import load_model, open_model
from cropload.runtime.card import CARD_FILE, Card, Thresholds, model_folder, write_card

HELD_OUT_SHARE = 0.15
MOST_HELD_OUT = 50
NEGATIVE_SHARE = 0.08
SCRATCH_RATE, TUNING_RATE = 8e-3, 2e-3
OWN_DATA = "The terms of its training data"

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class TrainSettings:
    """How to train. docs/train.md explains each field.

    Attributes:
        start: a shipped model's name or a model's folder to fine-tune; None to train from scratch.
        weights: each data folder's share of the crops; by default, its share of the photos.
        rate: the highest learning rate; by default lower for fine-tuning than from scratch.
        credits: lines for the card that name the data; by default the folders' names.
    """

    minutes: float = 20.0
    start: str | Path | None = None
    val: Folder | None = None
    negatives: Folder | None = None
    weights: Sequence[float] = ()
    classes: Collection[str] = ()
    rate: float | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    seed: int = 0
    licence: str | None = None
    non_commercial: bool = False
    credits: Sequence[str] = ()
    command: str = "cropload.train_model"

    def __post_init__(self) -> None:
        numbers = [self.minutes, *self.weights, 1 if self.rate is None else self.rate]
        if not all(0 < number < math.inf for number in numbers):
            raise InputError("The minutes, the weights and the learning rate must be above 0.")


def train_model(
    data: Folder | Sequence[Folder],
    out: Folder,
    settings: TrainSettings = TrainSettings(),
    on_step: Callable[[str, float, float], None] = lambda network, spent_s, loss: None,
) -> Card:
    """Train a model on folders of labelled photos, and write it into the folder `out`.

    Called again after an interruption, it goes on from its last checkpoint.
    """
    if not all(map(find_spec, ("torch", "onnx", "safetensors"))):
        raise InputError('Training needs the `train` extra. In the checkout: pip install ".[train]"')
    from cropload.train.examples import Example, Source
    from cropload.train.networks import train_networks
    from cropload.train.teacher import complete_labels

    folders = [Path(data)] if isinstance(data, str | os.PathLike) else [Path(folder) for folder in data]
    out = Path(out)
    teacher = load_model(settings.start) if settings.start else None
    sets, val = _split([read_dataset(folder, classes=settings.classes) for folder in folders], settings)
    weights = list(settings.weights) or [float(len(photos)) for photos in sets]
    if len(weights) != len(sets):
        raise InputError(f"Give a weight for each of the {len(sets)} data folders, or none.")
    if settings.negatives:
        empty = Labels(FruitLabels.concatenate([]))
        sets.append(
            [LabelledPhoto(p.path, empty, p.name) for p in find_photos([Path(settings.negatives)])]
        )
        weights.append(NEGATIVE_SHARE * sum(weights))

    taught: list[list[LabelledPhoto]] = []
    for photos in sets:
        taught.append([])
        for photo in photos:
            # Reading each photo now makes a broken one fail at once, not an hour in.
            frame, labels = read_photo(photo.path), photo.labels
            if teacher and np.isnan(labels.fruit.visible_share).any():
                labels = complete_labels(labels, teacher(frame), frame.pixels.shape[1::-1])
            taught[-1].append(replace(photo, labels=labels))

    def load(photo: LabelledPhoto) -> Example:
        return Example.of(read_photo(photo.path).pixels, photo.labels)

    card = _describe(
        out, folders, [photo.labels for photos in taught for photo in photos], teacher, settings
    )
    with output_folder(out, "train", [CARD_FILE, *card.files.values()]) as draft:
        train_networks(
            [
                Source([partial(load, photo) for photo in photos], weight)
                for photos, weight in zip(taught, weights, strict=True)
            ],
            card,
            draft,
            _checkpoint_folder(out, sets, teacher),
            start=model_folder(settings.start) / teacher.card.files["weights"]
            if teacher and settings.start
            else None,
            seconds=60 * settings.minutes,
            rate=settings.rate or (TUNING_RATE if teacher else SCRATCH_RATE),
            device=settings.device,
            seed=settings.seed,
            on_step=on_step,
        )
        card = _calibrate(draft, card, val)
        write_card(draft, card)
    return card


def _split(
    sets: list[list[LabelledPhoto]], settings: TrainSettings
) -> tuple[list[list[LabelledPhoto]], list[LabelledPhoto]]:
    """The photos to train on, by folder, and those on which to choose the threshold and score."""
    if settings.val:
        val = read_dataset(settings.val, classes=settings.classes)
    else:
        spare = [photo for photos in sets for photo in photos[1:] if len(photo.labels.fruit)]
        count = min(math.ceil(HELD_OUT_SHARE * len(spare)), MOST_HELD_OUT)
        val = [spare[i] for i in np.random.default_rng(0).permutation(len(spare))[:count]]
    held_out = {photo.path for photo in val}
    sets = [[photo for photo in photos if photo.path not in held_out] for photos in sets]
    for part in ([photo for photos in sets for photo in photos], val):
        if not all(sets) or not any(len(photo.labels.fruit) for photo in part):
            raise InputError(
                "Training needs at least two photos with labelled fruit: one to learn from, "
                "and another to check the model on."
            )
    return sets, val


def _describe(
    out: Path, folders: list[Path], labels: list[Labels], teacher: Model | None, settings: TrainSettings
) -> Card:
    """The new model's card, which inherits the data and the limits of the model that it starts from."""
    fruit = FruitLabels.concatenate([each.fruit for each in labels])
    licences = [settings.licence or OWN_DATA]
    if teacher and not settings.licence:
        licences.insert(0, teacher.card.licence.removesuffix(f"; {OWN_DATA}"))
    return Card(
        name=out.resolve().name,
        licence="; ".join(licences),
        commercial_use=not settings.non_commercial and (teacher is None or teacher.card.commercial_use),
        data=list(
            dict.fromkeys(
                (teacher.card.data if teacher else [])
                + (list(settings.credits) or [folder.resolve().name for folder in folders])
            )
        ),
        command=settings.command,
        sizes="outline"
        if np.isfinite(fruit.ellipse).any()
        else "box"
        if np.isfinite(fruit.box).any()
        else "none",
        bunches=any(len(each.bunch_boxes) for each in labels),
    )


def _checkpoint_folder(out: Path, sets: list[list[LabelledPhoto]], teacher: Model | None) -> Path:
    """Where this run's checkpoints go. Another run's are neither taken up nor overwritten."""
    digest = hashlib.sha256(teacher.model_id.encode() if teacher else b"")
    for photo in (photo for photos in sets for photo in photos):
        digest.update(os.fsencode(photo.name) + photo.labels.fruit.xy.tobytes())
    folder = out / "checkpoints"
    record = folder / "data.sha256"
    if record.exists() and record.read_text() != digest.hexdigest():
        raise InputError(f"{out} holds a model trained from other data. Choose another --out.")
    claim_folder(out, "train")
    write_bytes(record, digest.hexdigest().encode())
    return folder


def _calibrate(folder: Path, card: Card, val: list[LabelledPhoto]) -> Card:
    """The card with the threshold that suits the int8 networks in `folder`, and their scores."""

    def detect(threshold: float) -> list[tuple[Detections, Labels, tuple[int, int]]]:
        model = open_model(folder, replace(card, thresholds=Thresholds(fruit=threshold)))
        frames = ((read_photo(photo.path), photo.labels) for photo in val)
        return [(model(f), labels, (f.pixels.shape[1], f.pixels.shape[0])) for f, labels in frames]

    threshold = choose_threshold(detect(CANDIDATES[0]))
    scores = asdict(pool_scores([score_photo(*photo) for photo in detect(threshold)]))
    measured = {name: round(value, 4) for name, value in scores.items() if math.isfinite(value)}
    return replace(card, thresholds=Thresholds(fruit=threshold), scores=measured)
