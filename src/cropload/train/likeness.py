"""A slow teacher, DINOv2, that says where field photos look like the fruit, and where like the ground.

It compares each cell with a mean. A trained classifier learns to tell pasted fruit from real instead.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import timm
import torch
from torch import Tensor

from cropload.core.columns import Bools, Floats, Pixels
from cropload.core.errors import InputError
from cropload.train.loop import has_fast_bfloat16

TEACHER = "vit_small_patch14_reg4_dinov2.lvd142m"
CELL_PX = 14
TILE_CELLS = 24
FRUIT_LEVEL = 0.3
"""The likeness above which a cell may hold fruit. The field's mean is 0, and pasted fruit's is 1."""


@dataclass(frozen=True)
class Likeness:
    """Two maps of a photo, a value for each cell: 0 for unlike and about 1 for typical."""

    fruit: Floats
    ground: Floats


class Teacher:
    """DINOv2-S, from the file `weights`, or else from its publisher."""

    def __init__(self, weights: str | None, device: str) -> None:
        try:
            network = timm.create_model(
                TEACHER,
                pretrained=True,
                pretrained_cfg_overlay={"file": weights} if weights else None,
                dynamic_img_size=True,
            )
        except Exception as error:  # the hub and each file format raise their own
            raise InputError(
                f"Cannot load the teacher's weights from {weights or 'Hugging Face'}. Offline, "
                f"give --teacher the file model.safetensors of timm/{TEACHER}."
            ) from error
        self._type = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self._network, self._device = network.eval().to(device, self._type), device

    @torch.no_grad()
    def describe(self, pixels: Pixels) -> Tensor:
        """(rows, columns, features) for cells that cover the photo, stretched a little to fit."""
        rows, columns = (max(round(side / CELL_PX), 1) for side in pixels.shape[:2])
        fitted = torch.from_numpy(cv2.resize(pixels, (columns * CELL_PX, rows * CELL_PX)))
        scaled = (fitted / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
            [0.229, 0.224, 0.225]
        )
        image = scaled.permute(2, 0, 1)[None].to(self._device, self._type)

        def split(strip: Tensor, axis: int) -> Sequence[Tensor]:
            cells = strip.shape[axis] // CELL_PX
            tiles = -(-cells // TILE_CELLS)
            return strip.tensor_split([cells * n // tiles * CELL_PX for n in range(1, tiles)], axis)

        def look(tile: Tensor) -> Tensor:
            maps: Tensor = self._network.forward_intermediates(tile, 1, norm=True)[1][0][0]  # type: ignore[operator]
            return maps.permute(1, 2, 0).half().cpu()

        return torch.cat(
            [torch.cat([look(tile) for tile in split(row, 3)], 1) for row in split(image, 2)]
        )

    def study(self, field: Iterable[Pixels], pasted: Iterable[tuple[Pixels, Bools]]) -> list[Likeness]:
        """Each field photo's likeness, from pictures of pasted fruit with the pixels where it shows."""
        features = [self.describe(pixels) for pixels in field]
        on_fruit = []
        for pixels, shown in pasted:
            cells = self.describe(pixels)
            covered = cv2.resize(
                shown.astype(np.float32), cells.shape[1::-1], None, 0, 0, cv2.INTER_AREA
            )
            on_fruit.append(cells[torch.from_numpy(covered > 0.6)])
        fruit = likeness_between(features, None, torch.cat(on_fruit))

        # The ground is what lies well below the lowest fruit and is not like what lies above it.
        lower, upper = zip(*map(_below_and_above_fruit, fruit), strict=True)
        below, above = (
            torch.cat(
                [cells[rows].flatten(0, 1)[::5] for cells, rows in zip(features, part, strict=True)]
            )
            for part in (lower, upper)
        )
        ground = [np.zeros_like(likeness) for likeness in fruit]
        if min(len(below), len(above)) > 50:
            guess = likeness_between(features, above, below)
            canopy = np.concatenate([g[rows].ravel() for g, rows in zip(guess, upper, strict=True)])
            # In close-ups there is no ground, and what lies below the fruit is like what lies above.
            ground = guess if (canopy > 0.5).mean() < 0.05 else ground
        return [
            Likeness(f, np.asarray(cv2.medianBlur(g, 5))) for f, g in zip(fruit, ground, strict=True)
        ]


def likeness_between(features: Sequence[Tensor], unlike: Tensor | None, like: Tensor) -> list[Floats]:
    """Where each photo's cells lie between two sets of (N, features) cells, whose means are 0 and 1.

    With no `unlike`, the photos' own mean is 0.
    """
    sample = torch.cat([cells[::3, ::3].flatten(0, 1) for cells in features]).float()
    origin = (sample if unlike is None else unlike.float()).mean(0)
    step = like.float().mean(0) - origin
    direction = step / sample.var(0, correction=0).clamp(min=1e-6)
    return [((cells.float() - origin) @ direction / (direction @ step)).numpy() for cells in features]


def _below_and_above_fruit(likeness: Floats) -> tuple[slice, slice]:
    """The rows of cells well below nearly all of a photo's fruit, and those above its lower part."""
    rows = np.nonzero(likeness > 2 * FRUIT_LEVEL)[0]
    if len(rows) < 10:
        return slice(0), slice(0)
    lower, lowest = np.quantile(rows, [0.7, 0.95]).astype(int)
    return slice(lowest + len(likeness) // 6, None), slice(lower)
