"""`cropload train`: a model from labelled photos."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from cropload.core.errors import InputError
from cropload.core.types import FruitLabels, Labels
from cropload.detect.detector import Model, ScoutedModel
from cropload.detect.scout import map_fruit
from cropload.io.atomic import write_bytes
from cropload.io.labels import LabelledPhoto, read_dataset
from cropload.io.labels.masks import read_instances
from cropload.io.output import claim_folder, output_folder
from cropload.io.photos import find_photos, read_photo
from cropload.jobs.models import load_model
from cropload.jobs.train_card import calibrate, describe_model
from cropload.jobs.train_settings import Folder, TrainSettings
from cropload.runtime.card import (
    CARD_FILE,
    Card,
    model_folder,
    write_card,
)
from cropload.runtime.pyramid import Pyramid

HELD_OUT_SHARE = 0.15
MOST_HELD_OUT = 50
NEGATIVE_SHARE = 0.08
SCRATCH_RATE, TUNING_RATE = 8e-3, 2e-3
# The published methods take their scout, and the outlines of dots, from this model by default.
FIRST_TEACHER = "grape-open"
MOST_RADIAL_PHOTOS = 100


def train_model(
    data: Folder | Sequence[Folder],
    out: Folder,
    settings: TrainSettings = TrainSettings(),
    on_step: Callable[[str, float, float], None] = lambda network, spent_s, loss: None,
) -> Card:
    """Train a model on folders of labelled photos, and write it into the folder `out`.

    Called again after an interruption, it goes on from its last checkpoint.
    """
    folders = [Path(data)] if isinstance(data, str | os.PathLike) else [Path(folder) for folder in data]
    if settings.kind != "scout-counter":
        settings = replace(settings, start=settings.start or FIRST_TEACHER)
    teacher = load_model(settings.start) if settings.start else None
    if isinstance(teacher, ScoutedModel) and settings.kind == "radial":
        return _train_radial(folders, Path(out), teacher, settings)
    if teacher and teacher.card.kind not in ("scout-counter", settings.kind):
        raise InputError(f"{settings.start} is of another kind. Add --kind {teacher.card.kind}.")
    return _train_networks(folders, Path(out), teacher, settings, on_step)


def require_training_extra() -> None:
    if not all(map(find_spec, ("torch", "onnx", "timm"))):
        raise InputError('Training needs the `train` extra. In the checkout: pip install ".[train]"')


def _train_networks(
    folders: list[Path],
    out: Path,
    teacher: Model | None,
    settings: TrainSettings,
    on_step: Callable[[str, float, float], None],
) -> Card:
    require_training_extra()
    from cropload.train.edge_labels import PaintedExample
    from cropload.train.examples import Example, Source
    from cropload.train.networks import train_networks
    from cropload.train.teacher import OUTLINE_WEIGHT, complete_labels

    sets, val = _split([read_dataset(folder, classes=settings.classes) for folder in folders], settings)
    weights = list(settings.weights) or [float(len(photos)) for photos in sets]
    if len(weights) != len(sets):
        raise InputError(f"Give a weight for each of the {len(sets)} data folders, or none.")
    if settings.negatives:
        sets.append(_fruitless(settings.negatives))
        weights.append(NEGATIVE_SHARE * sum(weights))

    taught: list[list[LabelledPhoto]] = []
    drawn_by_model = {
        p.path for photos in sets for p in photos if teacher and np.isnan(p.labels.fruit.ellipse).all()
    }
    for photos in sets:
        taught.append([])
        for photo in photos:
            # Reading each photo now makes a broken one fail at once, not an hour in.
            frame, labels = read_photo(photo.path), photo.labels
            if teacher and np.isnan(labels.fruit.visible_share).any():
                labels = complete_labels(labels, teacher(frame), frame.pixels.shape[1::-1])
            taught[-1].append(replace(photo, labels=labels))

    def load(photo: LabelledPhoto) -> Example:
        example = Example.of(read_photo(photo.path).pixels, photo.labels)
        if settings.kind == "edge" and photo.label_image:
            instances = read_instances(photo.label_image).astype(np.int32)
            return PaintedExample(**vars(example), instances=instances)
        return (
            replace(example, outline_weight=OUTLINE_WEIGHT) if photo.path in drawn_by_model else example
        )

    card = describe_model(
        out, folders, [photo for photos in taught for photo in photos], teacher, settings
    )
    is_tuning = teacher and teacher.card.kind == card.kind
    with output_folder(out, "train", [CARD_FILE, *card.files.values()]) as draft:
        train_networks(
            [
                Source([partial(load, photo) for photo in photos], weight)
                for photos, weight in zip(taught, weights, strict=True)
            ],
            card,
            draft,
            _checkpoint_folder(out, sets, teacher, card),
            start=model_folder(settings.start) / teacher.card.files["weights"]
            if teacher and settings.start
            else None,
            seconds=60 * settings.minutes,
            rate=settings.rate or (TUNING_RATE if is_tuning else SCRATCH_RATE),
            device=settings.device,
            seed=settings.seed,
            on_step=on_step,
        )
        card = calibrate(draft, card, val)
        write_card(draft, card)
    return card


def _train_radial(
    folders: list[Path], out: Path, teacher: ScoutedModel, settings: TrainSettings
) -> Card:
    """Store examples of round places beside a copy of the teacher's scout. It needs no PyTorch."""
    from cropload.train.round_places import berry_diameter, choose_examples, photo_examples

    assert settings.start
    read = partial(read_dataset, classes=settings.classes, bunches_suffice=True)
    val = read_dataset(settings.val, classes=settings.classes) if settings.val else []
    held_out, rng = {photo.path for photo in val}, np.random.default_rng(settings.seed)
    photos = [photo for folder in folders for photo in read(folder) if photo.path not in held_out]
    photos += _fruitless(settings.negatives) if settings.negatives else []
    card = describe_model(out, folders, photos, teacher, settings)
    with output_folder(out, "train", [CARD_FILE, *card.files.values()]) as draft:
        examples = []
        for index in rng.permutation(len(photos))[:MOST_RADIAL_PHOTOS].tolist():
            photo = Pyramid(read_photo(photos[index].path).pixels)
            diameter_px = berry_diameter(map_fruit(teacher.scout, photo))
            examples.append(photo_examples(photo, photos[index].labels, diameter_px, rng))
        np.save(draft / card.files["examples"], choose_examples(examples, rng))
        scout = model_folder(settings.start) / teacher.card.files["scout"]
        shutil.copyfile(scout, draft / card.files["scout"])
        card = calibrate(draft, card, val) if val else card
        write_card(draft, card)
    return card


def _fruitless(folder: Folder) -> list[LabelledPhoto]:
    empty = Labels(FruitLabels.concatenate([]))
    return [LabelledPhoto(photo.path, empty, photo.name) for photo in find_photos([Path(folder)])]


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


def _checkpoint_folder(
    out: Path, sets: list[list[LabelledPhoto]], teacher: Model | None, card: Card
) -> Path:
    """Where this run's checkpoints go. Another run's are neither taken up nor overwritten."""
    digest = hashlib.sha256(teacher.model_id.encode() if teacher else b"")
    digest.update(bytes(card.edge_px or 0))
    for photo in (photo for photos in sets for photo in photos):
        digest.update(os.fsencode(photo.name) + photo.labels.fruit.xy.tobytes())
    folder = out / "checkpoints"
    record = folder / "data.sha256"
    if record.exists() and record.read_text() != digest.hexdigest():
        raise InputError(f"{out} holds a model trained from other data. Choose another --out.")
    claim_folder(out, "train")
    write_bytes(record, digest.hexdigest().encode())
    return folder
