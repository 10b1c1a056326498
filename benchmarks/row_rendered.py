"""Double counts, drift and vine numbers of `cropload row` on rendered rows of both trellises.

python benchmarks/row_rendered.py trellises|ways [--vines N] [--seed S] [--model MODEL]

`trellises` scores a vertical row and a split-V. `ways` counts one row as filmed in six ways.

MODEL may be `truth`: the rendered labels, with a little noise, which scores the row stage alone.
Frames are rendered only when they are looked at, so they skip video compression.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from cropload import Detections, Frame, RowCounter, RowResult, RowSettings
from cropload.core.columns import Ints, Pixels
from cropload.core.footage import Shot
from cropload.core.types import Detector
from cropload.jobs.models import load_model
from cropload.synth.film import Film, RowFrame
from cropload.synth.options import FilmOptions, RowOptions
from cropload.synth.vine_row import grow_row

FAR_ROW, NO_FRUIT = -1, -2
VISIBLE = 0.3
BY_POSTS = RowSettings(post_spacing_m=6, plant_spacing_m=1.2)


@dataclass
class Pass:
    """A film and a detector. It remembers each view, and which true fruit every detection is."""

    film: Film
    model: Detector | None
    draw: Callable[[int], RowFrame]

    def __post_init__(self) -> None:
        self.views: dict[int, tuple[Detections, Ints]] = {}

    def shots(self) -> Iterator[Shot]:
        for number in range(len(self.film)):

            def pixels(number: int = number) -> Pixels:
                return self.draw(number).photo.pixels

            yield Shot(number / self.film.options.fps, pixels)

    def __call__(self, frame: Frame) -> Detections:
        number = int(frame.name)
        if number not in self.views:
            truth = self.draw(number)
            found = self.model(frame) if self.model else _noisy_labels(truth, number)
            self.views[number] = found, _identify(found, truth)
        return self.views[number][0]

    def count(self, settings: RowSettings) -> tuple[RowResult, Ints]:
        """The result, and the true identity of each of its fruit."""
        counter = RowCounter(self, settings)
        for shot in self.shots():
            counter.push_shot(shot)
        result = counter.finish()
        fruit, ids = result.fruit, np.empty(len(result.fruit), int)
        for number in np.unique(fruit.frame):
            found, found_ids = self.views[number]
            here = fruit.frame == number
            ids[here] = found_ids[KDTree(found.xy).query(np.c_[fruit.x_px[here], fruit.y_px[here]])[1]]
        return result, ids


def _noisy_labels(truth: RowFrame, seed: int) -> Detections:
    labels = truth.photo.labels.fruit
    labels = labels[labels.visible_share > VISIBLE]
    ellipse = labels.ellipse.copy()
    ellipse[:, :4] += np.random.default_rng(seed).normal(0, 0.06, (len(labels), 4)) * ellipse[:, 3:4]
    return Detections(labels.xy, ellipse=ellipse, bunch=labels.bunch)


def _identify(found: Detections, truth: RowFrame) -> Ints:
    """The fruit under each detection. A second detection of one fruit is the detector's error."""
    labels = truth.photo.labels.fruit
    ids = np.full(len(found), NO_FRUIT)
    if len(found) and len(labels):
        distance, nearest = KDTree(labels.xy).query(found.xy)
        order = np.argsort(distance)
        best = order[np.unique(nearest[order], return_index=True)[1]]
        best = best[distance[best] < 0.5 * labels.ellipse[nearest[best], 3]]
        ids[best] = truth.fruit_id[nearest[best]]
    return ids


def score(filmed: Pass, settings: RowSettings) -> dict[str, float]:
    """Shares in percent. Fruit that is no true berry is left out of them."""
    result, ids = filmed.count(settings)
    row, near = filmed.film.row, ids >= 0
    searched = result.track.frame[result.track.view > 0]
    detected = np.unique(np.concatenate([filmed.views[number][1] for number in searched]))
    detected, kept = detected[detected >= 0], np.unique(ids[near])
    error_m = result.track.along_m - filmed.film.along_m(result.track.time_s)
    return {
        "fruit": len(ids),
        "twice": 100 * (1 - len(kept) / near.sum()),
        "kept": 100 * len(kept) / len(detected),
        "far row": 100 * np.mean(ids == FAR_ROW),
        "far side": 100
        * np.mean(row.fruit.across_m[kept] * (1 if filmed.film.options.side == "a" else -1) > 0),
        "right vine": 100 * np.mean(result.fruit.plant[near] == row.fruit.plant[ids[near]]),
        "drift": 100 * np.ptp(error_m[np.isfinite(error_m)][[0, -1]]) / row.length_m,
        "posts": len(result.posts),
    }


def trellises(vines: int, seed: int, model: Detector | None) -> None:
    for options in RowOptions(vines), RowOptions(vines, trellis="split-v"):
        row = grow_row(seed, options)
        film = Film(row, FilmOptions(fps=6))
        filmed = Pass(film, model, _kept_small(film))
        print(f"{options.trellis}: {vines} vines, {len(row.posts_m)} posts")
        for label, settings in {
            "before posts": replace(BY_POSTS, post_spacing_m=None, mm_per_px=film.mm_per_px),
            "with posts": BY_POSTS,
            "strips": replace(BY_POSTS, overlap="strips"),
            "both sides": replace(BY_POSTS, both_sides=True),
        }.items():
            scores = (f"{name} {round(value, 2):g} " for name, value in score(filmed, settings).items())
            print(f"  {label:13}", *scores, flush=True)


def ways(vines: int, seed: int, model: Detector | None) -> None:
    row, counts = grow_row(seed, RowOptions(vines)), []
    for name, options in {
        "30 fps": FilmOptions(fps=30),
        "15 fps": FilmOptions(fps=15),
        "5 fps": FilmOptions(fps=5),
        "backwards": FilmOptions(from_end=True),
        "20 s stop": FilmOptions(stops=((row.length_m / 3, 20),)),
        "reversal": FilmOptions(reversals=((row.length_m / 2, 3),)),
    }.items():
        film = Film(row, options)
        result, _ = Pass(film, model, _kept_small(film)).count(
            replace(BY_POSTS, from_end=options.from_end)
        )
        counts.append(len(result.fruit))
        print(f"{name:10} {counts[-1]} fruit in {result.track.view.sum()} views", flush=True)
    print(f"largest over smallest: {max(counts) / min(counts) - 1:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["trellises", "ways"])
    parser.add_argument("--vines", type=int, default=100)
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--model", default="grape")
    given = parser.parse_args()
    model = None if given.model == "truth" else load_model(given.model)
    (trellises if given.what == "trellises" else ways)(given.vines, given.seed, model)


def _kept_small(film: Film) -> Callable[[int], RowFrame]:
    """Render each frame once for all settings, keeping only its pixels and labels."""

    @cache
    def draw(number: int) -> RowFrame:
        frame, nothing = film[number], np.empty((0, 0))
        return replace(frame, photo=replace(frame.photo, instances=nothing.astype(int), depth_m=nothing))

    return draw


if __name__ == "__main__":
    main()
