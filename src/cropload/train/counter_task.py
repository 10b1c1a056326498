"""What the counter network learns: a heat map of fruit centres, and each fruit's whole outline."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cropload.core.columns import Floats
from cropload.core.maps import Counter
from cropload.core.types import COUNTABLE
from cropload.train.crops import Crop, cut_crop
from cropload.train.examples import Example
from cropload.train.network import Conv, Network
from cropload.train.targets import cell_centres, nearest_fruit

CROP_PX = 128
# Between this visible share and COUNTABLE, either answer is right.
UNSEEN_SHARE = 0.1
# A target has one channel more than the maps: how much the cell's outline counts.
WEIGHT = Counter.CHANNELS


@dataclass(frozen=True)
class CounterTask:
    """With `rough_sizes`, diameters estimated from boxes or spacing are taught for want of outlines.

    `lone` fruit, which is in no bunch, is shown larger and over a wider range of sizes, as at use.
    """

    rough_sizes: bool = False
    lone: bool = False
    name: str = "counter"

    def network(self) -> Network:
        stem = nn.Sequential(Conv(3, 16, 4, 2), Conv(16, 32, stride=2))
        network = Network(stem, [32, 64, 64], [1, 1, 1], 0, Counter.CHANNELS)
        network.start_head_at({Counter.HEAT.start + quarter: -3.0 for quarter in range(4)})
        return network

    def sample(self, example: Example, rng: np.random.Generator) -> tuple[Crop, Floats]:
        """A crop and its (cells, cells, channels) target, which is NaN where nothing is taught."""
        fruit_px = Counter.FRUIT_PX * np.exp(
            rng.normal(0.15, 0.28) if self.lone else rng.normal(-0.03, 0.22)
        )
        crop = cut_crop(example, CROP_PX, fruit_px, 0.78, False, rng)
        return crop, self.target(crop)

    def target(self, crop: Crop) -> Floats:
        fruit, cells = crop.example.labels.fruit, len(crop.pixels) // Counter.STRIDE
        xy, diameter = crop.place(fruit.xy), crop.example.diameter * crop.scale
        size = diameter / Counter.FRUIT_PX
        sure = (
            (size > 0.42)
            & (size < (2.7 if self.lone else 2.2))
            & ~(fruit.visible_share < COUNTABLE)
            & ~crop.crushed(xy)
        )
        doubtful = ~sure & (size > 0.3) & (size < 3.3) & ~(fruit.visible_share < UNSEEN_SHARE)

        reach = 1.5 + 0.3 * diameter
        owner, distance = nearest_fruit(xy[sure], reach[sure], 2 * cells, Counter.STRIDE // 2)
        heat = np.where(owner >= 0, np.exp(-4.5 * distance**2), 0)
        near_doubt = nearest_fruit(xy[doubtful], 0.7 * reach[doubtful], 2 * cells, Counter.STRIDE // 2)[
            0
        ]
        heat[(near_doubt >= 0) & (heat < 0.3)] = np.nan
        heat[crop.doubtful(Counter.STRIDE // 2) & (owner < 0)] = np.nan
        target = np.full((cells, cells, WEIGHT + 1), np.nan, np.float32)
        target[..., Counter.HEAT] = (
            heat.reshape(cells, 2, cells, 2).swapaxes(1, 2).reshape(cells, cells, 4)
        )

        owner = nearest_fruit(xy[sure], 2 + 0.12 * diameter[sure], cells, Counter.STRIDE)[0]
        rows, cols = np.nonzero(owner >= 0)
        index = np.flatnonzero(sure)[owner[rows, cols]]
        ellipse = fruit.ellipse[index]
        offset = crop.place(ellipse[:, :2]) - cell_centres(rows, cols, Counter.STRIDE)
        target[rows, cols, Counter.OFFSET] = offset / Counter.FRUIT_PX
        target[rows, cols, Counter.STRETCH] = _stretch(ellipse, crop.linear)
        target[rows, cols, Counter.VISIBLE] = fruit.visible_share[index]
        taught = self.rough_sizes | ~np.isnan(ellipse[:, 2])
        target[rows, cols, Counter.SIZE] = np.where(taught, np.log(size[index]), np.nan)
        # Sizes are reported for well-seen fruit, and a sliver's outline is mostly guesswork.
        seen = np.nan_to_num(fruit.visible_share[index], nan=0.7)
        target[rows, cols, WEIGHT] = crop.example.outline_weight * (0.3 + 1.7 * seen**2)
        return target

    def loss(self, maps: Tensor, target: Tensor) -> Tensor:
        known, target = ~target.isnan(), target.nan_to_num()
        heat = functional.binary_cross_entropy_with_logits(
            maps[..., Counter.HEAT], target[..., Counter.HEAT], known[..., Counter.HEAT].float()
        )
        shape = slice(Counter.HEAT.stop, Counter.CHANNELS)
        weights = torch.ones(Counter.CHANNELS, device=maps.device)
        weights[Counter.SIZE], weights[Counter.OFFSET] = 5.0, 1.5
        error = functional.smooth_l1_loss(
            maps[..., shape], target[..., shape], reduction="none", beta=0.02
        )
        return (
            10 * heat + 45 * (error * known[..., shape] * weights[shape] * target[..., WEIGHT:]).mean()
        )


def _stretch(ellipse: Floats, linear: Floats) -> Floats:
    """The stretch channels of (N, 5) ellipses after the linear map."""
    cos, sin = np.cos(ellipse[:, 4]), np.sin(ellipse[:, 4])
    long = np.stack([cos, sin], 1) * ellipse[:, 2:3] @ linear.T
    short = np.stack([-sin, cos], 1) * ellipse[:, 3:4] @ linear.T
    xx, yy = (long**2 + short**2).T
    lean = np.stack([xx - yy, 2 * (long.prod(1) + short.prod(1))], 1) / (xx + yy)[:, None]
    # For axes a and b, |lean| = (a² - b²) / (a² + b²) = tanh(log(a / b)).
    strength = np.linalg.norm(lean, axis=1, keepdims=True).clip(1e-6, 0.99)
    stretch: Floats = lean / strength * np.arctanh(strength)
    return stretch
