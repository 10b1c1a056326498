"""What the date model's locator and reader learn, from rendered bunches and photos without any."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import simplejpeg
import torch
from torch import Tensor, nn
from torch.nn import functional

from cropload.core.columns import Floats, Pixels
from cropload.dates.views import STRIDE, Axis, Locator, Reader, reader_view, vote_origins
from cropload.runtime.pyramid import Pyramid
from cropload.train.crops import recolour
from cropload.train.network import Conv, Network

PARTS_REDUCTION = 4
_LOCATOR_PX = 160
_ORIGINS = torch.from_numpy(vote_origins())
_UNITS = torch.from_numpy(Reader.UNITS)
_IS_PLACE = _UNITS >= 5
_TOLERANCE = torch.from_numpy(Reader.TOLERANCES)
_IMPORTANCE = torch.tensor([0.3, 1.6, 0.3, 1.2, 0.2, 0, 0.7, 0.7, 2, 0.7, 0.3, 0.2])


@dataclass(frozen=True, eq=False)
class Scene:
    """A JPEG photo and, if it shows a bunch, the truth.

    Attributes:
        parts: (H / 4, W / 4, 3) how much of each spot is rachis, spikelet and fruitlet, from 0 to 255.
        truth: (Reader.QUANTITIES,) as the reader would say it with the base just where it expects it;
            NaN for levels that the bunch does not reach.
        stretch: the deviation of the log of a factor by which the bunch may be taken to be larger.
    """

    jpeg: bytes
    axis: Axis | None = None
    parts: Pixels | None = None
    truth: Floats | None = None
    stretch: float = 0.0

    def photo(self, rng: np.random.Generator) -> Pyramid:
        """The photo, now and then as a user's mask leaves it."""
        pixels = simplejpeg.decode_jpeg(self.jpeg, fastdct=True)
        if self.parts is not None and rng.random() < 0.06:
            near = cv2.dilate(
                self.parts.max(2), np.ones((3, 3), np.uint8), iterations=int(rng.integers(6))
            )
            pixels[cv2.resize(near, pixels.shape[1::-1]) == 0] = 128
        return Pyramid(pixels)


def _pick(scenes: Sequence[Scene], rng: np.random.Generator) -> Scene:
    return scenes[int(rng.integers(len(scenes)))]


def _anywhere(photo: Pyramid, rng: np.random.Generator) -> Axis:
    """A place in a photo of unknown scale."""
    size = np.array([photo.width, photo.height])
    span_mm = np.exp(rng.uniform(np.log(700), np.log(2800)))
    return Axis(rng.uniform(0.15, 0.85, 2) * size, rng.uniform(0, 2 * np.pi), span_mm / size.mean())


def _vary(view: Pixels, rng: np.random.Generator) -> Pixels:
    return recolour(view, rng) if rng.random() < 0.5 else view


def _batch(samples: list[tuple[Pixels, Floats]]) -> tuple[Tensor, Tensor]:
    pixels, targets = (torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True))
    return pixels.permute(0, 3, 1, 2), targets


@dataclass(frozen=True)
class LocatorTask:
    bunches: Sequence[Scene]
    others: Sequence[Scene]
    name: str = "locator"

    def network(self) -> Network:
        network = Network(Conv(3, 24, 6, 4), [24, 32, 48, 64], [0, 1, 1, 1], 1, Locator.CHANNELS)
        network.start_head_at({Locator.BASE: -5.0})
        return network

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        scenes = [self.others if index % 4 == 0 else self.bunches for index in range(24)]
        return _batch([self._sample(_pick(some, rng), rng) for some in scenes])

    def _sample(self, scene: Scene, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        photo = scene.photo(rng)
        axis = scene.axis or _anywhere(photo, rng)
        # Most photos' edges are level with the view's, as at use.
        level = rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
        centre = Axis(axis.place(0, 25), level, axis.mm_per_px * rng.lognormal(0, 0.15))
        linear, shift = centre.to_view(
            Locator.MM_PER_PX, tuple(rng.uniform(45, 115, 2)), rng.random() < 0.5
        )
        view = np.empty((_LOCATOR_PX, _LOCATOR_PX, 3), np.uint8)
        photo.draw(view, linear, shift)
        if rng.random() < 0.4:  # as if the photo went on, so that a base is not known by an edge near it
            other = simplejpeg.decode_jpeg(_pick(self.others, rng).jpeg, min_factor=2)
            outside = cv2.dilate(cv2.inRange(view, (0, 0, 0), (0, 0, 0)), np.ones((3, 3), np.uint8))
            cv2.copyTo(cv2.resize(other, view.shape[:2]), outside, view)

        cells = np.indices((_LOCATOR_PX // STRIDE,) * 2).T + 0.5
        target = np.zeros((*cells.shape[:2], Locator.CHANNELS), np.float32)
        if scene.axis:
            offset, up = (linear @ axis.base_px + shift) / STRIDE - cells, linear @ axis.right_and_up[1]
            target[..., Locator.BASE] = np.exp(-0.5 * np.square(offset).sum(2))
            target[..., Locator.OFFSET], target[..., Locator.DIRECTION] = offset, up / np.hypot(*up)
        return _vary(view, rng), target

    def loss(self, maps: Tensor, target: Tensor) -> Tensor:
        near = target[..., Locator.BASE]
        found = functional.binary_cross_entropy_with_logits(
            maps[..., Locator.BASE], near, reduction="sum"
        )
        errors = functional.smooth_l1_loss(maps, target, reduction="none", beta=0.05)
        placed = 0.5 * errors[..., Locator.OFFSET].sum(-1) + 1.5 * errors[..., Locator.DIRECTION].sum(-1)
        return (found + (near * placed).sum()) / (6 * len(maps))


@dataclass(frozen=True)
class ReaderTask:
    """Its target is (N, cells + 4, 3): the parts in each cell, and then the twelve quantities."""

    bunches: Sequence[Scene]
    others: Sequence[Scene]
    name: str = "reader"

    def network(self) -> Network:
        stem = nn.Sequential(Conv(3, 32, 6, 4), Conv(32, 24))
        network = Network(stem, [24, 48, 64, 96], [0, 1, 1, 1], 1, Reader.CHANNELS)
        network.start_head_at(dict.fromkeys(range(Reader.PARTS.start, Reader.CHANNELS), -3.0))
        return network

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        scenes = [self.others, *[self.bunches] * 11]
        return _batch([self._sample(_pick(some, rng), rng) for some in scenes])

    def _sample(self, scene: Scene, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        photo, mirrored = scene.photo(rng), rng.random() < 0.5
        parts = np.zeros((2 * Reader.HEIGHT // STRIDE, 2 * Reader.WIDTH // STRIDE, 3), np.uint8)
        truth = np.full(Reader.QUANTITIES, np.nan, np.float32)
        truth[Reader.PRESENCE] = 0
        if scene.axis is None or scene.truth is None or scene.parts is None:
            seen = _anywhere(photo, rng)
        elif rng.random() < 0.04:  # a bunch, but not from its base
            turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.normal(0, 0.3)
            seen = scene.axis.moved(rng.normal(0, 12), rng.uniform(32, 75), turn)
        else:
            stretch, astray = rng.lognormal(0, scene.stretch), rng.choice([0.3, 0.3, 1])
            # On a narrow bunch the locator can be far out, along the rachis.
            along_cm = rng.uniform(-5, 5) if astray < 1 else rng.uniform(-19, 12)
            base, turn = np.array([rng.normal(0, 2.5 * astray), along_cm]), rng.normal(0, 0.1 * astray)
            turned = replace(scene.axis, mm_per_px=scene.axis.mm_per_px * stretch).moved(0, 0, -turn)
            seen, side = turned.moved(*-base), -1 if mirrored else 1
            truth = scene.truth.copy()
            truth[[Reader.BASE_X, Reader.BASE_Y, Reader.TURN]] = side * base[0], base[1], side * turn
            truth[Reader.LEVELS] = base[1] + stretch * truth[Reader.LEVELS]
            linear, shift = seen.to_view(Reader.MM_PER_PX, Reader.BASE_PX, mirrored)
            Pyramid(scene.parts).draw(parts, linear * PARTS_REDUCTION * 2 / STRIDE, shift * 2 / STRIDE)
        cover = cv2.resize(parts, None, fx=0.5, fy=0.5).ravel() / np.float32(255)
        return _vary(reader_view(photo, seen, mirrored), rng), np.append(cover, truth).reshape(-1, 3)

    def loss(self, maps: Tensor, target: Tensor) -> Tensor:
        maps, parts, truth = maps.flatten(1, 2), target[:, :-4], target[:, -4:].flatten(1)
        known, truth = ~truth.isnan(), truth.nan_to_num()
        origins, units, is_place, tolerance, importance = (
            constant.to(maps.device)
            for constant in (_ORIGINS, _UNITS, _IS_PLACE, _TOLERANCE, _IMPORTANCE)
        )
        votes, weights = origins + units * maps[..., Reader.VOTES], maps[..., Reader.WEIGHTS].softmax(1)
        pooled, present = (weights * votes).sum(1), truth[:, Reader.PRESENCE]
        errors = pooled - truth
        # A level is of use as a height above the base.
        errors[:, Reader.LEVELS] -= errors[:, Reader.BASE_Y, None].clone()
        answer = torch.log1p(errors.abs() / tolerance)
        spans = errors[:, Reader.LEVELS] - errors[:, Reader.LEVELS.start, None]
        density = (known * importance)[:, Reader.LEVELS] * torch.log1p(
            spans.abs() / tolerance[Reader.LEVELS]
        )
        doubt = (weights.detach() * maps[..., Reader.DOUBTS]).sum(1)
        honesty = doubt + ((errors.detach().abs() / tolerance) * torch.exp(-doubt)).clamp(max=12)

        # Cells on the bunch are taught one by one, which is far quicker than through their mean.
        nearness = torch.exp(-0.5 * ((origins - truth[:, None]) * is_place / 7) ** 2)
        taught = (4 * parts.sum(2, keepdim=True)).clamp(max=1) * nearness
        missed = torch.log1p((votes - truth[:, None]).abs() / tolerance)
        each = (taught * missed).sum(1) / (taught.sum(1) + 1)
        focus = -torch.log((weights * taught).sum(1) + 1e-3)

        per_quantity = known * importance * (answer + 0.6 * each + 0.04 * focus + 0.1 * honesty)
        bce = functional.binary_cross_entropy_with_logits
        drawn = bce(maps[..., Reader.PARTS], parts, reduction="none").mean((1, 2)) * present
        total: Tensor = per_quantity.sum(1) + 0.5 * density.sum(1) + 25 * drawn
        return total.mean() + 0.5 * bce(pooled[:, Reader.PRESENCE], present)
