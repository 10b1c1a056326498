"""One stage of staged transfer: DeepLabV3+ learns from masked photos, each in 20 fixed variations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from cropload.core.columns import Bools, Pixels
from cropload.train.export import export_int8
from cropload.train.loop import fit
from cropload.train.resnet import ResNetDeepLab

RATE = 5e-4
AUGMENTATIONS = 20
CROP_PX, CROPS_A_SIDE = 96, 4
CONTRAST, EXPOSURE = (0.7, 1.3), (0.6, 1.4)


class Masked(NamedTuple):
    pixels: Pixels
    mask: Bools


@dataclass(frozen=True)
class PhotoSet:
    """Photos, and their weight when crops are drawn from several sets."""

    photos: Sequence[Masked]
    weight: float


class Variation(NamedTuple):
    degrees: float
    mirrored: bool
    contrast: float
    exposure: float


def variation(photo: int, number: int) -> Variation:
    """One of a photo's `AUGMENTATIONS`: the same whenever it is asked for."""
    rng = np.random.default_rng([photo, number])
    return Variation(
        rng.uniform(0, 360), bool(number % 2), rng.uniform(*CONTRAST), rng.uniform(*EXPOSURE)
    )


def varied_crop(photo: Masked, varied: Variation, middle: tuple[float, float]) -> Masked:
    """The square around the photo's point `middle`. Beyond its border the photo is mirrored."""
    matrix = cv2.getRotationMatrix2D(middle, varied.degrees, 1)
    matrix[:, 2] -= np.array(middle)
    matrix[0] *= -1 if varied.mirrored else 1
    matrix[:, 2] += CROP_PX // 2
    pixels, mask = (
        cv2.warpAffine(image, matrix, (CROP_PX, CROP_PX), flags=way, borderMode=cv2.BORDER_REFLECT)
        for image, way in (
            (photo.pixels, cv2.INTER_LINEAR),
            (photo.mask.view(np.uint8), cv2.INTER_NEAREST),
        )
    )
    tones = varied.exposure * (128 + varied.contrast * (np.arange(256) - 128))
    return Masked(tones.clip(0, 255).astype(np.uint8)[pixels.astype(np.uint8)], mask > 0)


def draw_mosaic(sets: Sequence[PhotoSet], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Pixels (1, 3, H, W) and classes (1, H, W): crops side by side, to span the widest atrous rate."""
    weights = np.array([one.weight * bool(one.photos) for one in sets], float)

    def crop() -> Masked:
        photos = sets[rng.choice(len(sets), p=weights / weights.sum())].photos
        index, number = rng.integers([len(photos), AUGMENTATIONS]).tolist()
        y, x = rng.uniform(0, photos[index].mask.shape)
        return varied_crop(photos[index], variation(index, number), (x, y))

    rows = [[crop() for _ in range(CROPS_A_SIDE)] for _ in range(CROPS_A_SIDE)]
    pixels = np.vstack([np.hstack([one.pixels for one in row]) for row in rows])
    classes = np.block([[one.mask for one in row] for row in rows])
    return torch.from_numpy(pixels)[None].permute(0, 3, 1, 2), torch.from_numpy(classes)[None].long()


def pixel_loss(maps: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy of (N, h, w, 2) logits, enlarged to the (N, H, W) classes."""
    logits = functional.interpolate(maps.permute(0, 3, 1, 2), classes.shape[1:], mode="bilinear")
    return functional.cross_entropy(logits, classes)


def train_segmenter(
    sets: Sequence[PhotoSet],
    unlabelled: Sequence[Pixels],
    path: Path,
    *,
    start: Path | None,
    seconds: float,
    device: str,
    seed: int,
    on_step: Callable[[float, float], None],
) -> None:
    """Train, and write the int8 network to `path`. Its weights lie beside it, and let a run resume.

    Args:
        unlabelled: photos like those it will see, which help to set the ranges of its int8 values.
        start: the `path` of an earlier stage; without it, the encoder starts from ImageNet.
    """
    torch.manual_seed(seed)
    network, checkpoint = ResNetDeepLab(), path.with_suffix(".safetensors")
    if start:
        network.load_state_dict(load_file(start.with_suffix(".safetensors")), strict=False)
    elif not checkpoint.exists():
        network.load_imagenet()
    fit(
        network,
        partial(draw_mosaic, sets),
        pixel_loss,
        seconds=seconds,
        rate=RATE,
        checkpoint=checkpoint,
        device=device,
        seed=seed,
        muon=False,
        on_step=on_step,
    )
    unmasked = [Masked(pixels, np.zeros(pixels.shape[:2], bool)) for pixels in unlabelled]
    seen, rng = [*sets, PhotoSet(unmasked, sum(one.weight for one in sets))], np.random.default_rng(seed)
    export_int8(network, [draw_mosaic(seen, rng)[0] for _ in range(2)], path)
