"""The default recipe: pasted fruit first, then the field's own fruit, as checked by a slow teacher."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from cropload.core.columns import Ints, Pixels
from cropload.core.errors import InputError
from cropload.core.types import FruitLabels, Labels
from cropload.io.atomic import replacing
from cropload.io.photos import PhotoFile, read_photo
from cropload.jobs.adapt.beliefs import Beliefs, first_beliefs, revise
from cropload.jobs.adapt.lessons import field_source, pasted_source, teacher_scenes
from cropload.jobs.adapt.photos import AdaptPhotos
from cropload.jobs.adapt.pictures import draw_stage
from cropload.jobs.adapt.settings import AdaptSettings, OnStep
from cropload.jobs.models import open_model
from cropload.runtime.card import CARD_FILE, Card, Thresholds, model_folder, read_card, write_card
from cropload.synth.pasting import Cutout
from cropload.train.examples import Example, Source
from cropload.train.likeness import Likeness, Teacher
from cropload.train.networks import train_networks

START = "grape-open"
# Each stage's folder, its share of the time, and the share of its crops from photos as they are.
STAGES = (("1-pasted", 0.4, 0.05), ("2-field", 0.6, 0.35))
NEGATIVE_SHARE = 0.1
LIKENESS_FILE = "likeness.npz"
RATE = 6e-3
THRESHOLDS = Thresholds(region=0.06, fruit=0.35, far=0.5)
LABELLING = Thresholds(region=0.05, fruit=0.1)
TEACHER_CREDIT = "Field labels checked by DINOv2-S (Meta AI, Apache-2.0)"


def default_recipe(
    photos: AdaptPhotos,
    picked: Iterable[tuple[Pixels, Ints]],
    work: Path,
    draft: Path,
    card: Card,
    settings: AdaptSettings,
    on_step: OnStep,
) -> Card:
    """Train the stages that `work` does not hold yet, and copy the last one's files into `draft`."""
    start, before_s = model_folder(START), 0.0
    data = [*card.data, TEACHER_CREDIT, *read_card(start).data]
    card = replace(card, thresholds=THRESHOLDS, data=list(dict.fromkeys(data)))
    cutouts = cut_out(picked)
    on_step("Finding what looks like fruit", 0)
    field = first_beliefs(photos.field, study_field(photos.field, cutouts, work, settings))
    negatives = [Source([partial(_fruitless, file) for file in photos.negatives], NEGATIVE_SHARE)]

    for number, (name, share, unpasted) in enumerate(STAGES):
        stage, seconds = work / name, 60 * share * settings.minutes
        if not (stage / CARD_FILE).exists():
            on_step(f"Stage {name}: labelling the field", before_s)
            beliefs = label_field(field, start, card) if number else field
            sources = [
                pasted_source(beliefs, cutouts, 1 - unpasted, seed=len(STAGES) * settings.seed + number),
                field_source(beliefs, unpasted),
            ]
            draw_stage(stage / "pictures", beliefs, sources[0])
            train_networks(
                sources + (negatives if photos.negatives else []),
                card,
                stage,
                stage / "checkpoints",
                start=start / card.files["weights"],
                seconds=seconds,
                rate=RATE,
                device=settings.device,
                seed=settings.seed,
                on_step=partial(_report, on_step, name, before_s),
            )
            write_card(stage, replace(card, name=f"{card.name}, stage {name}"))
        start, before_s = stage, before_s + seconds
    for file in card.files.values():
        shutil.copyfile(start / file, draft / file)
    return card


def cut_out(picked: Iterable[tuple[Pixels, Ints]]) -> list[Cutout]:
    """The fruit of photos with their label images, less that which a neighbour or the frame has cut."""
    cutouts = [
        Cutout.of(pixels[box], numbers[box] == number)
        for pixels, numbers in picked
        for number, box in enumerate(ndimage.find_objects(numbers), 1)
        if box
    ]
    whole_from = np.median([cutout.misfit for cutout in cutouts]) + 0.03
    return [cutout for cutout in cutouts if cutout.misfit <= whole_from]


def study_field(
    files: Sequence[PhotoFile], cutouts: Sequence[Cutout], work: Path, settings: AdaptSettings
) -> list[Likeness]:
    """The teacher's maps of each photo, which `work` keeps for a later run."""
    if not (work / LIKENESS_FILE).exists():
        likenesses = Teacher(settings.teacher, settings.device).study(
            (read_photo(file.path).pixels for file in files),
            teacher_scenes(files, cutouts, np.random.default_rng(settings.seed)),
        )
        with replacing(work / LIKENESS_FILE) as draft, draft.open("wb") as file:
            np.savez(file, *(np.stack([like.fruit, like.ground]) for like in likenesses))
    return read_likenesses(work)


def read_likenesses(work: Path) -> list[Likeness]:
    with np.load(work / LIKENESS_FILE) as stored:
        return [Likeness(*maps) for maps in stored.values()]


def label_field(field: Sequence[Beliefs], folder: Path, card: Card) -> list[Beliefs]:
    """What the model in `folder` and the teacher together believe of each photo."""
    model = open_model(folder, replace(card, thresholds=LABELLING))
    revised = [revise(beliefs, read_photo(beliefs.file.path).pixels, model) for beliefs in field]
    if not any(beliefs.fruit.visible_share.any() for beliefs in revised):
        raise InputError(
            "No fruit like the picked fruit was found in the field photos. "
            f"See the pictures in {folder}, or give more --minutes."
        )
    return revised


def _fruitless(file: PhotoFile) -> Example:
    return Example.of(read_photo(file.path).pixels, Labels(FruitLabels.concatenate([])))


def _report(
    on_step: OnStep, stage: str, before_s: float, network: str, spent_s: float, loss: float
) -> None:
    on_step(f"Stage {stage}: training the {network}", before_s + spent_s)
