"""Training examples from field photos: as they are, and with picked fruit pasted into them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.types import COUNTABLE, FruitLabels, Labels
from cropload.io.photos import PhotoFile, read_photo
from cropload.jobs.adapt.beliefs import GROUND_LEVEL, Beliefs, covered
from cropload.synth.pasting import Cutout, paste_fruit
from cropload.train.examples import Example, Source
from cropload.train.likeness import CELL_PX, FRUIT_LEVEL, TILE_CELLS
from cropload.train.teacher import OUTLINE_WEIGHT

SCENES = 400
SCENE_PX = 800
LARGEST_PASTED_PX = 44
# Pasted fruit covers about this share of the canopy, or of the ground.
COVER = 0.1
# Of the scenes from photos that show ground, these are of fallen fruit.
FALLEN_SHARE = 0.3
TEACHER_SCENES = 60


def teacher_scenes(
    files: Sequence[PhotoFile], cutouts: Sequence[Cutout], rng: np.random.Generator
) -> Iterator[tuple[Pixels, Bools]]:
    """Tiles of the field with fruit of many sizes pasted anywhere, and the pixels where it shows."""
    for index in rng.integers(len(files), size=TEACHER_SCENES):
        pixels = read_photo(files[index].path).pixels
        size = np.minimum(pixels.shape[:2], TILE_CELLS * CELL_PX)
        top, left = rng.integers(pixels.shape[:2] - size + 1)
        diameter = np.exp(rng.uniform(np.log(20), np.log(80)))
        centres = rng.uniform(0, size[::-1], (int(np.clip(14_000 / diameter**2, 4, 16)), 2))
        tile = pixels[top : top + size[0], left : left + size[1]]
        pasted, _, shown = paste_fruit(
            tile, cutouts, _sized(centres, diameter, rng), np.zeros(size, bool), rng
        )
        yield pasted, shown


def field_source(field: Sequence[Beliefs], weight: float) -> Source:
    """The photos as they are."""

    def load(beliefs: Beliefs) -> Example:
        example = Example.of(read_photo(beliefs.file.path).pixels, Labels(beliefs.fruit))
        return replace(example, doubtful=beliefs.doubtful, outline_weight=OUTLINE_WEIGHT)

    return Source([partial(load, beliefs) for beliefs in field], weight)


def pasted_source(
    field: Sequence[Beliefs], cutouts: Sequence[Cutout], weight: float, seed: int
) -> Source:
    """Parts of the photos with fruit pasted among the leaves, or on the ground, where it is no crop."""
    return Source(
        [
            partial(pasted_scene, field[number % len(field)], cutouts, (seed, number))
            for number in range(max(SCENES, len(field)))
        ],
        weight,
    )


def pasted_scene(beliefs: Beliefs, cutouts: Sequence[Cutout], seed: Sequence[int]) -> Example:
    rng = np.random.default_rng(seed)
    photo = read_photo(beliefs.file.path).pixels
    diameter = max(beliefs.fruit_px * np.exp(rng.normal(0, 0.15 if len(beliefs.fruit) else 0.3)), 12)
    zoom = min(LARGEST_PASTED_PX / diameter, 1)
    photo = np.asarray(cv2.resize(photo, None, None, zoom, zoom, cv2.INTER_AREA), np.uint8)
    size = np.minimum(photo.shape[:2], SCENE_PX)
    corner = rng.integers(photo.shape[:2] - size + 1)
    ground = np.argwhere(beliefs.likeness.ground > GROUND_LEVEL)
    if fallen := len(ground) > 30 and rng.random() < FALLEN_SHARE:
        middle = rng.choice(ground) * CELL_PX * zoom
        corner = (middle - size / 2).astype(int).clip(0, photo.shape[:2] - size)
    window = np.s_[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]]

    def cut(grid: np.ndarray) -> np.ndarray:
        """The window of a grid over the photo, at a quarter of its resolution."""
        return cv2.resize(grid, photo.shape[1::-1], None, 0, 0, cv2.INTER_NEAREST)[window][
            ::4, ::4
        ].copy()

    known = beliefs.fruit
    shift = np.array([*corner[::-1], 0, 0, 0])
    known = replace(
        known, xy=known.xy * zoom - shift[:2], ellipse=known.ellipse * ([zoom] * 4 + [1]) - shift
    )
    known = known[(np.abs(known.xy - size[::-1] / 2) - size[::-1] / 2).max(1, initial=0) < diameter]
    fruit_like, ground_like = cut(beliefs.likeness.fruit), cut(beliefs.likeness.ground)
    vacant = (fruit_like < FRUIT_LEVEL) & (photo[window][::4, ::4].max(2) > 4)
    places = _scatter(
        vacant & (ground_like > GROUND_LEVEL if fallen else ground_like < 0.25), diameter * zoom, rng
    )
    places[:, 3] *= 0.3 if fallen else 1
    in_front = covered(known.ellipse[known.visible_share > 0], 1, tuple(size))
    pixels, pasted, _ = paste_fruit(photo[window], cutouts, places, in_front, rng)
    share = pasted.visible_share * (not fallen)
    # On a tree a person counts smaller slivers than in a bunch.
    pasted = replace(pasted, visible_share=np.maximum(share, np.minimum(1.7 * share, 1.1 * COUNTABLE)))
    example = Example.of(pixels, Labels(FruitLabels.concatenate([known, pasted])))
    return replace(example, doubtful=cut(beliefs.doubtful))


def _scatter(allowed: Bools, diameter: float, rng: np.random.Generator) -> Floats:
    """Places for fruit in the `allowed` cells of 4 px, a third of it touching another."""
    cells = np.argwhere(allowed)[:, ::-1]
    count = min(int(rng.uniform(0.3, 1.2) * COVER * 16 * len(cells) / diameter**2), 70)
    if not count:
        return np.empty((0, 4))
    centres = 4.0 * cells[rng.integers(len(cells), size=count)]
    # Some fruit is cut by the frame.
    for index in np.flatnonzero(rng.random(count) < 0.07):
        axis, end = rng.integers(2, size=2)
        centres[index, axis] = 4 * end * allowed.shape[1 - axis] + rng.uniform(-0.25, 0.25) * diameter
    for index in np.flatnonzero(rng.random(count - 1) < 0.35):
        turn = rng.uniform(0, 2 * np.pi)
        centres[index + 1] = centres[index] + rng.uniform(0.5, 1.1) * diameter * np.array(
            [np.cos(turn), np.sin(turn)]
        )
    return _sized(centres, diameter, rng)


def _sized(centres: Floats, diameter: float, rng: np.random.Generator) -> Floats:
    """Places at (N, 2) `centres`, from the farthest fruit to the nearest."""
    count = len(centres)
    diameters = (
        diameter * np.exp(rng.normal(0, 0.17, count)) * np.where(rng.random(count) < 0.1, 0.55, 1)
    )
    hidden = rng.uniform(-0.2, 0.88, count).clip(0)
    return np.column_stack([centres, diameters.clip(7), hidden])[np.argsort(diameters)]
