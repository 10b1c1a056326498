"""Makes `pomegranate` and `apple`: one pair of networks learns both crops, and is then tuned to each.

Usage: CROPLOAD_DATA=... python recipes/tree_models.py    (run it again to resume)

Run it in the folder where adapt.sh ran. It starts from those models and their teacher's maps, and adds
the labels.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from cropload.core.types import COUNTABLE, Detector, FruitLabels
from cropload.detect.far_row import near_diameter
from cropload.evaluate.matching import match_fruit
from cropload.io.labels import read_dataset
from cropload.io.photos import find_photos, read_photo
from cropload.jobs.adapt.beliefs import DOUBT_CELL_PX, Beliefs, agreed_fruit, covered, first_beliefs
from cropload.jobs.adapt.default import LABELLING, RATE, cut_out, read_likenesses
from cropload.jobs.adapt.lessons import field_source, pasted_source
from cropload.jobs.adapt.run import labelled_tables
from cropload.jobs.models import open_model
from cropload.runtime.card import Card, Thresholds, read_card, write_card
from cropload.synth.pasting import Cutout
from cropload.train.examples import Source
from cropload.train.likeness import Teacher, likeness_between
from cropload.train.networks import train_networks

DATA = Path(os.environ["CROPLOAD_DATA"])
JOINT_MINUTES, TUNING_MINUTES = 13, 5
# Chosen on every third training photo, held out of a shorter run.
THRESHOLDS = {"pomegranate": Thresholds(0.06, 0.3, far=0.35), "apple": Thresholds(0.06, 0.32, far=0.5)}
# The apple photos are too close for `adapt` to find their ground. The lower half of this one is grass.
GRASS_PHOTO = "DSC_1256_17kv12r13k_4"


@dataclass(frozen=True)
class Orchard:
    card: Card
    field: list[Beliefs]
    cutouts: list[Cutout]


def main() -> None:
    pomegranate, apple = read_orchard("pomegranate"), with_grass(read_orchard("apple"))
    grassy = sorted(apple.field, key=lambda beliefs: -(beliefs.likeness.ground > 0.8).sum())[:8]
    data = list(dict.fromkeys(pomegranate.card.data + apple.card.data))

    def lessons(own: Orchard, other: Orchard, seed: int) -> list[Source]:
        return [
            field_source(own.field, 0.36),
            pasted_source(own.field, own.cutouts, 0.36, seed),
            pasted_source(other.field, own.cutouts, 0.22, seed + 1),
            pasted_source(grassy, own.cutouts, 0.06, seed + 2),
        ]

    def train(name: str, sources: list[Source], start: str, minutes: float, rate: float) -> None:
        card = replace(
            apple.card, name=name, crop=name, data=data, command="python recipes/tree_models.py"
        )
        train_networks(
            sources,
            card,
            Path(name),
            Path("checkpoints", name),
            start=Path(start, card.files["weights"]),
            seconds=60 * minutes,
            rate=rate,
            device="cpu",
            seed=0,
            on_step=lambda network, spent_s, loss: None,
        )
        write_card(Path(name), replace(card, thresholds=THRESHOLDS.get(name, card.thresholds)))

    both = lessons(pomegranate, apple, 10) + lessons(apple, pomegranate, 20)
    train("both", both, "apple-adapted", JOINT_MINUTES, RATE)
    train("pomegranate", lessons(pomegranate, apple, 30), "both", TUNING_MINUTES, RATE / 2)
    train("apple", lessons(apple, pomegranate, 40), "both", TUNING_MINUTES, RATE / 2)


def read_orchard(crop: str) -> Orchard:
    adapted = Path(f"{crop}-adapted")
    card, files = read_card(adapted), find_photos([adapted / "stages" / "field"])
    model = open_model(adapted, replace(card, thresholds=LABELLING))
    labels = {photo.path.stem: photo.labels.fruit for photo in read_dataset(DATA / crop / "train")}
    field = [
        with_labels(beliefs, labels[beliefs.file.path.stem.partition("-")[2]], model)
        for beliefs in first_beliefs(files, read_likenesses(adapted / "stages"))
    ]
    picked = find_photos([DATA / "plain-fruit" / crop])
    cutouts = cut_out(labelled_tables(picked, adapted / "stages" / "picked", []))
    return Orchard(
        card, field, cutouts + [cutout for beliefs in field for cutout in whole_fruit(beliefs)]
    )


def whole_fruit(beliefs: Beliefs) -> list[Cutout]:
    """The photo's large fruit that nothing hides."""
    pixels, fruit = read_photo(beliefs.file.path).pixels, beliefs.fruit
    whole = fruit.ellipse[(fruit.visible_share > 0.93) & (fruit.ellipse[:, 3] > 32)] * (
        1,
        1,
        0.94,
        0.94,
        1,
    )
    return [Cutout.of(pixels, covered(ellipse[None], 1, pixels.shape)) for ellipse in whole]


def with_grass(orchard: Orchard) -> Orchard:
    teacher = Teacher(None, "cpu")
    features = [teacher.describe(read_photo(beliefs.file.path).pixels) for beliefs in orchard.field]
    grass = next(f for f, b in zip(features, orchard.field, strict=True) if GRASS_PHOTO in b.file.name)
    maps = likeness_between(features, None, grass[len(grass) // 2 :].flatten(0, 1))
    field = [
        replace(beliefs, likeness=replace(beliefs.likeness, ground=1.3 * cv2.medianBlur(ground, 5)))
        for beliefs, ground in zip(orchard.field, maps, strict=True)
    ]
    return replace(orchard, field=field)


def with_labels(beliefs: Beliefs, labels: FruitLabels, model: Detector) -> Beliefs:
    """The labelled fruit, with the model's outlines. Near fruit that the labels skip teaches nothing."""
    pixels = read_photo(beliefs.file.path).pixels
    found = agreed_fruit(pixels, model)
    detection, label = match_fruit(found, labels, pixels.shape[1]).T
    xy, ellipse, share = labels.xy.copy(), labels.ellipse.copy(), np.full(len(labels), COUNTABLE)
    xy[label], ellipse[label] = found.xy[detection], found.ellipse[detection]
    share[label] = found.visible_share[detection].clip(COUNTABLE)
    fruit_px = near_diameter(found.diameter_px[detection]) if len(label) else beliefs.fruit_px

    others = found[np.delete(np.arange(len(found)), detection)]
    skipped = (others.score > 0.5) & (others.diameter_px > 0.65 * fruit_px)
    cells = np.array(pixels.shape[:2]) // DOUBT_CELL_PX
    doubtful = covered(others.ellipse[skipped], 1 / DOUBT_CELL_PX, tuple(cells)).astype(np.uint8)
    wrong = others[~skipped & (others.score > 0.15) & (others.diameter_px > 0.4 * fruit_px)]
    fruit = FruitLabels.concatenate(
        [
            FruitLabels(xy, box=labels.box, ellipse=ellipse, visible_share=share),
            FruitLabels(wrong.xy, ellipse=wrong.ellipse, visible_share=np.zeros(len(wrong))),
        ]
    )
    return replace(beliefs, fruit=fruit, doubtful=doubtful, fruit_px=fruit_px)


if __name__ == "__main__":
    main()
