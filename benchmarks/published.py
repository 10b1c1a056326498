"""The two published methods: their papers' analyses, and their accuracy and speed beside our models.

Usage: CROPLOAD_DATA=... python benchmarks/published.py [table] [edge] [widths] [radial]
With no part named it runs all four. Models and charts go to results/published, and are used again.
Needs the `train` extra.
"""

import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import linregress

from cropload import (
    Detections,
    Frame,
    Model,
    TrainSettings,
    VineOptions,
    evaluate_model,
    load_model,
    read_dataset,
    read_photo,
    render_vines,
    synth_vines,
    train_model,
)
from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.edge_classes import CLASSES, FRUIT_PX
from cropload.core.types import COUNTABLE, Labels
from cropload.detect.counter import read_patches
from cropload.detect.edge import EdgeModel, Filters, find_components, segment
from cropload.detect.patches import cover_fruit
from cropload.detect.radial import RadialModel, in_groups
from cropload.detect.scout import map_fruit
from cropload.evaluate.scores import Scores, pool_scores, score_photo
from cropload.jobs.parallel import map_in_order, usable_cores
from cropload.runtime.card import model_folder
from cropload.runtime.network import MapFunction
from cropload.runtime.pyramid import Pyramid
from cropload.synth.options import Setting
from cropload.synth.render import Rendering
from cropload.train.edge_labels import berry_classes

WGISD = Path(os.environ["CROPLOAD_DATA"]) / "wgisd"
OUT = Path("results/published")
SETTINGS: tuple[Setting, ...] = ("trellis", "hedge")
UNSEEN_SEEDS = range(900_000_000, 900_000_020)
WIDTH_MINUTES = 1
FILTERS = {
    "none": Filters(0, 0, 0),
    "axis": Filters(area=0, edge=0),
    "axis, area": Filters(edge=0),
    "axis, area, edge": Filters(),
}

Photo = tuple[Pixels, Labels]


def real_photos() -> Iterator[Photo]:
    return ((read_photo(photo.path).pixels, photo.labels) for photo in read_dataset(WGISD / "test"))


@cache
def renders(setting: Setting) -> list[Rendering]:
    options = VineOptions(setting=setting, berry_px=FRUIT_PX, stage="full")
    return [render_vines(seed, options) for seed in UNSEEN_SEEDS]


def photo_sets() -> dict[str, Iterable[Photo]]:
    rendered = {str(setting): [(r.pixels, r.labels) for r in renders(setting)] for setting in SETTINGS}
    return {"wgisd/test": real_photos(), **rendered}


def summary(scores: Scores) -> str:
    return (
        f"precision {scores.precision:.3f}, recall {scores.recall:.3f}, "
        f"F1 {scores.f1:.3f}, MAE {scores.mae:.1f}"
    )


def on_renders(model: Model) -> None:
    scenes = [scene for setting in SETTINGS for scene in renders(setting)]
    s = pool_scores(
        [score_photo(model(Frame(r.pixels)), r.labels, r.pixels.shape[1::-1]) for r in scenes]
    )
    print(f"rendered: {summary(s)}; diameter error {s.diameter_error:.1%}, bias {s.diameter_bias:+.1%}")


def edge_model(name: str | Path = "grape-edge") -> EdgeModel:
    model = load_model(name)
    assert isinstance(model, EdgeModel)
    return model


def ms_per_photo(model: Model, frames: Sequence[Frame], workers: int) -> float:
    model(frames[0])
    started = time.perf_counter()
    for _ in map_in_order(model, frames, workers):
        pass
    return 1000 * (time.perf_counter() - started) / len(frames)


def eager_segmenter() -> MapFunction:
    """The weights of `grape-edge` in plain PyTorch, on all cores."""
    import torch
    from safetensors.torch import load_file

    from cropload.train.deeplab import DeepLab

    network = DeepLab(CLASSES).eval()
    weights = load_file(model_folder("grape-edge") / "weights.safetensors")
    network.load_state_dict({name: weights[f"segmenter.{name}"] for name in network.state_dict()})

    @torch.inference_mode()
    def run(pixels: Pixels) -> Floats:
        return np.ascontiguousarray(network(torch.tensor(pixels).permute(2, 0, 1)[None].float())[0])

    return run


def table() -> None:
    """Accuracy on all test photos, and time from pixels to berries on every fourth."""
    frames = [Frame(pixels) for number, (pixels, _) in enumerate(real_photos()) if number % 4 == 0]
    for name in ("grape", "grape-open", "grape-edge", "grape-radial"):
        model = load_model(name)
        scores = evaluate_model(WGISD / "test", model=model).scores
        print(
            f"{name:13} {summary(scores)}, {ms_per_photo(model, frames, usable_cores()):.0f} ms a photo"
        )

    model, eager, few = edge_model(), eager_segmenter(), frames[::4]
    ours = ms_per_photo(model, 2 * few, usable_cores())
    same_patches = ms_per_photo(replace(model, segmenter=eager), few, 1)
    started = time.perf_counter()
    for frame in few:
        find_components(segment(eager, frame.pixels))
    all_patches = 1000 * (time.perf_counter() - started) / len(few)
    for name, took in (("the whole photo", all_patches), ("the scout's places only", same_patches)):
        print(
            f"eager PyTorch on {name}: {took:.0f} ms a photo; grape-edge is {took / ours:.1f}x as fast"
        )


def components(model: EdgeModel, pixels: Pixels) -> Detections:
    """All components, without their rims. The score is the number of `FILTERS` steps passed."""

    def read_page(page: Pixels) -> Detections:
        parts = find_components(segment(model.segmenter, page))
        steps = np.sum([filters.passed(parts) for filters in FILTERS.values()], axis=0)
        return Detections(parts.ellipse[:, :2], steps, parts.ellipse)

    photo = Pyramid(pixels)
    cover = cover_fruit(map_fruit(model.scout, photo), model.card.thresholds.region, FRUIT_PX)
    return read_patches(read_page, photo, cover)


def dots_inside(parts: Detections, labels: Labels) -> Bools:
    """(dots, components) whether a dot lies in the ellipse of a component."""
    x, y, length, width, angle = parts.ellipse.T
    turned = (labels.fruit.xy @ np.array([[1], [1j]]) - (x + 1j * y)) * np.exp(-1j * angle)
    inside: Bools = np.hypot(turned.real / length, turned.imag / width) <= 0.5
    return inside


def filters_in_turn(model: EdgeModel, name: str, photos: Iterable[Photo]) -> Floats:
    """Print the paper's rates and our F1 at each step. Returns (photos, 2) true and found counts."""
    results = [(components(model, pixels), labels, pixels.shape[1::-1]) for pixels, labels in photos]
    for step, filters in enumerate(FILTERS, 1):
        found, false, scored = [], [], []
        for parts, labels, size in results:
            kept = parts[parts.score >= step]
            inside = dots_inside(kept, labels)
            found.append(inside[~(labels.fruit.visible_share < COUNTABLE)].any(1))
            false.append(~inside.any(0))
            scored.append(score_photo(kept, labels, size))
        print(
            f"{name:10} filters {filters:16}: found {np.concatenate(found).mean():.1%}, "
            f"false {np.concatenate(false).mean():.1%}, one-to-one F1 {pool_scores(scored).f1:.3f}"
        )
    return np.array([(photo.fruit.labelled, photo.fruit.found) for photo in scored], float)


def class_overlap(model: EdgeModel) -> None:
    """IoU by class, on renders, because only they have true outlines."""
    assert model.card.edge_px
    confusion = np.zeros((CLASSES, CLASSES))
    for scene in (scene for setting in SETTINGS for scene in renders(setting)):
        truth = berry_classes(scene.instances, model.card.edge_px)
        pairs = CLASSES * truth + segment(model.segmenter, scene.pixels)
        confusion += np.bincount(pairs.ravel(), minlength=CLASSES**2).reshape(CLASSES, CLASSES)
    iou = confusion.diagonal() / (confusion.sum(0) + confusion.sum(1) - confusion.diagonal())
    print("IoU of background {:.1%}, berry {:.1%}, edge {:.1%}; mean {:.1%}".format(*iou, iou.mean()))


def edge() -> None:
    model = edge_model()
    counts = {name: filters_in_turn(model, name, photos) for name, photos in photo_sets().items()}
    class_overlap(model)
    on_renders(model)
    scatter("counts-real.png", {"wgisd/test": counts.pop("wgisd/test")})
    scatter("counts-rendered.png", counts)


def scatter(file: str, counts: dict[str, Floats]) -> None:
    figure = Figure((3.6 * len(counts), 3.5), layout="constrained")
    for axes, (name, pairs) in zip(
        figure.subplots(1, len(counts), squeeze=False)[0], counts.items(), strict=True
    ):
        line = linregress(*pairs.T)
        title = f"{name}: R² {line.rvalue**2:.3f}, slope {line.slope:.2f}"
        print(title)
        axes.axline((0, 0), slope=1, color="0.7", zorder=0)
        axes.scatter(pairs[:, 0], pairs[:, 1], 14)
        axes.set(title=title, xlabel="True berries in the photo", ylabel="Berries found")
    figure.savefig(OUT / file)


def widths() -> None:
    """Two short trainings that differ only in the edge's width."""
    for edge_px in (2, 3):
        folder = OUT / f"edge-{edge_px}"
        if not (folder / "card.json").exists():
            if not (OUT / "vines").exists():
                synth_vines(OUT / "vines", 120, 3, VineOptions(berry_px=30))
            settings = TrainSettings(
                WIDTH_MINUTES, val=WGISD / "val", weights=(45, 55), kind="edge", edge_px=edge_px
            )
            train_model([OUT / "vines", WGISD / "train"], folder, replace(settings, non_commercial=True))
        print(f"Edge of {edge_px} px")
        for name, photos in photo_sets().items():
            filters_in_turn(edge_model(folder), name, photos)
        class_overlap(edge_model(folder))


def radial() -> None:
    model = load_model("grape-radial")
    assert isinstance(model, RadialModel)
    missed, candidates = np.zeros(3), []
    for pixels, labels in real_photos():
        photo, size = Pyramid(pixels), pixels.shape[1::-1]
        places = model.round_places(photo, map_fruit(model.scout, photo))
        berries = places[places.score > model.card.thresholds.fruit]
        missed += [
            len(score_photo(kept, labels, size).missed) for kept in (places, berries, in_groups(berries))
        ]
        candidates.append((places, labels, size))
    shares = np.diff(missed, prepend=0) / missed[-1]
    print("misses: no candidate {:.1%}, classed as other {:.1%}, not in a group {:.1%}".format(*shares))
    for level in (0.5, 0.51, model.card.thresholds.fruit, 0.52, 0.525, 0.53):
        kept = [
            score_photo(in_groups(p[p.score > level]), labels, size) for p, labels, size in candidates
        ]
        print(f"at the level {level}:", summary(pool_scores(kept)))

    with tempfile.TemporaryDirectory() as few:
        photos = sorted((WGISD / "train").glob("*.jpg"))
        for path in photos[:: math.ceil(len(photos) / 5)]:
            shutil.copy(path, few)
            shutil.copy(WGISD / "bunches" / f"{path.stem}.txt", few)
        started = time.process_time()
        train_model(few, OUT / "five-photos", TrainSettings(kind="radial", non_commercial=True))
        took = time.process_time() - started
    scores = evaluate_model(WGISD / "test", model=OUT / "five-photos").scores
    print(f"from the bunch boxes of five photos, in {took:.1f} s of CPU time:", summary(scores))


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (table, edge, widths, radial)}
    OUT.mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
