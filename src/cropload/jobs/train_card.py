"""A new model's card: what it was made from, its threshold, and its scores."""

import math
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cropload.core.types import Detections, FruitLabels, Labels
from cropload.detect.detector import Model
from cropload.evaluate.scores import pool_scores, score_photo
from cropload.evaluate.threshold import CANDIDATES, choose_threshold
from cropload.io.labels import LabelledPhoto
from cropload.io.photos import read_photo
from cropload.jobs.models import open_model
from cropload.jobs.train_settings import TrainSettings
from cropload.runtime.card import (
    FILES,
    Card,
    Thresholds,
)

OWN_DATA = "The terms of its training data"
ENCODER_CREDIT = "Encoder timm/mobilenetv2_100.ra_in1k (Apache-2.0), pretrained on ImageNet-1k"
# The fruit levels are the papers': 40% of the outline on edge, and nearer to berries than to others.
PAPERS_THRESHOLDS = {"edge": Thresholds(fruit=0.4), "radial": Thresholds(region=0.5, fruit=0.5)}
RADIAL_PRECISION = 0.91
Detected = tuple[Detections, Labels, tuple[int, int]]


def describe_model(
    out: Path,
    folders: list[Path],
    photos: list[LabelledPhoto],
    teacher: Model | None,
    settings: TrainSettings,
) -> Card:
    """The new model's card, which inherits the data and the limits of the model that it starts from."""
    fruit = FruitLabels.concatenate([photo.labels.fruit for photo in photos])
    licences = [settings.licence or OWN_DATA]
    if teacher and not settings.licence:
        licences.insert(0, teacher.card.licence.removesuffix(f"; {OWN_DATA}"))
    card = Card(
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
        bunches=any(len(photo.labels.bunch_boxes) for photo in photos),
        crop=settings.crop or (teacher.card.crop if teacher else "fruit"),
        thresholds=PAPERS_THRESHOLDS.get(
            settings.kind, Thresholds(far=teacher.card.thresholds.far if teacher else 0)
        ),
        kind=settings.kind,
        files=FILES[settings.kind].copy(),
        edge_px=(settings.edge_px or 2) if settings.kind == "edge" else None,
    )
    if card.kind == "radial":
        # Its circles are off by a tenth or more, by scene: good for grouping, but no measurement.
        return replace(card, sizes="none", bunches=bool(teacher and teacher.card.bunches))
    if card.kind == "edge":
        sizes = "outline" if any(photo.label_image for photo in photos) else card.sizes
        return replace(card, sizes=sizes, data=list(dict.fromkeys([*card.data, ENCODER_CREDIT])))
    return card


def calibrate(folder: Path, card: Card, val: list[LabelledPhoto]) -> Card:
    """The card with the threshold that suits the int8 networks in `folder`, and their scores."""

    def detect(threshold: float) -> list[Detected]:
        model = open_model(folder, replace(card, thresholds=replace(card.thresholds, fruit=threshold)))
        frames = ((read_photo(photo.path), photo.labels) for photo in val)
        return [(model(f), labels, (f.pixels.shape[1], f.pixels.shape[0])) for f, labels in frames]

    threshold = card.thresholds.fruit
    if card.kind == "scout-counter":
        threshold = choose_threshold(detect(CANDIDATES[0]))
    elif card.kind == "radial":
        threshold = _precise_threshold(detect(threshold), threshold)
    scores = asdict(pool_scores([score_photo(*photo) for photo in detect(threshold)]))
    measured = {name: round(value, 4) for name, value in scores.items() if math.isfinite(value)}
    return replace(card, thresholds=replace(card.thresholds, fruit=threshold), scores=measured)


def _precise_threshold(photos: list[Detected], lowest: float) -> float:
    """The first level that reaches `RADIAL_PRECISION`: the method is meant to miss rather than err."""
    for step in range(16):
        level = round(lowest + 0.002 * step, 3)
        kept = [score_photo(found[found.score > level], labels, size) for found, labels, size in photos]
        if not pool_scores(kept).precision < RADIAL_PRECISION:
            break
    return level
