"""What the scout network learns: where fruit is, how large it is, and the box of its bunch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cropload.core.columns import Floats
from cropload.core.maps import Scout
from cropload.train.counter_task import UNSEEN_SHARE
from cropload.train.crops import Crop, cut_crop
from cropload.train.examples import Example
from cropload.train.network import Conv, Network
from cropload.train.targets import cell_centres, nearest_fruit

CROP_PX = 192


@dataclass(frozen=True)
class ScoutTask:
    name: str = "scout"

    def network(self) -> Network:
        network = Network(Conv(3, 32, 6, 4), [32, 48, 64, 64], [0, 1, 1, 1], 1, Scout.CHANNELS)
        network.start_head_at({Scout.PRESENCE: -2.0})
        return network

    def sample(self, example: Example, rng: np.random.Generator) -> tuple[Crop, Floats]:
        """A crop and its (cells, cells, channels) target, which is NaN where nothing is taught."""
        kind = rng.random()
        if kind < 0.45:
            fruit_px = Scout.FRUIT_PX * np.exp(rng.normal(0, 0.2))
        elif kind < 0.9:
            fruit_px = np.exp(rng.uniform(np.log(2.5), np.log(45)))
        else:
            # Seen from this far, a bunch or a leaf must not pass for one large berry.
            fruit_px = np.exp(rng.uniform(np.log(0.4), np.log(2.5)))
        crop = cut_crop(example, CROP_PX, fruit_px, 0.7, True, rng)
        return crop, self.target(crop)

    def target(self, crop: Crop) -> Floats:
        example, cells = crop.example, len(crop.pixels) // Scout.STRIDE
        shown = np.flatnonzero(~(example.labels.fruit.visible_share < UNSEEN_SHARE))
        xy, diameter = crop.place(example.labels.fruit.xy[shown]), example.diameter[shown] * crop.scale
        reach = np.maximum(0.5 * diameter + 2, 0.72 * Scout.STRIDE)
        owner = nearest_fruit(xy, reach, cells, Scout.STRIDE)[0]
        rows, cols = np.nonzero(owner >= 0)
        diameter, bunch = diameter[owner[rows, cols]], example.bunch[shown[owner[rows, cols]]]

        target = np.full((cells, cells, Scout.CHANNELS), np.nan, np.float32)
        target[..., Scout.PRESENCE] = np.where(crop.doubtful(Scout.STRIDE), np.nan, 0)
        target[rows, cols, Scout.PRESENCE] = np.select(
            [diameter < 1.3, diameter < 2, diameter < 40], [0, np.nan, 1], np.nan
        )
        target[rows, cols, Scout.SIZE] = np.log(diameter.clip(1.5) / Scout.FRUIT_PX)

        boxes = example.labels.bunch_boxes
        if len(boxes):
            centre = crop.place((boxes[:, :2] + boxes[:, 2:]) / 2)[bunch]
            # A bunch is about an ellipse, whose box grows less on turning than a box's would.
            half = np.sqrt(np.square((boxes[:, 2:] - boxes[:, :2]) / 2) @ np.square(crop.linear).T)[
                bunch
            ]
            inside = cell_centres(rows, cols, Scout.STRIDE) - centre
            sides = np.log(np.hstack([half + inside, half - inside]).clip(1) / Scout.BUNCH_PX)
            taught = (diameter > 0.5 * Scout.FRUIT_PX) & (diameter < 1.8 * Scout.FRUIT_PX)
            target[rows, cols, Scout.BUNCH_SIDES] = np.where(
                (taught & (bunch >= 0))[:, None], sides, np.nan
            )
            target[rows, cols, Scout.BUNCH_FIT] = np.where(taught, 0, np.nan)
        return target

    def loss(self, maps: Tensor, target: Tensor) -> Tensor:
        known, target = ~target.isnan(), target.nan_to_num()
        presence = functional.binary_cross_entropy_with_logits(
            maps[..., Scout.PRESENCE], target[..., Scout.PRESENCE], reduction="none"
        )
        size = functional.smooth_l1_loss(
            maps[..., Scout.SIZE], target[..., Scout.SIZE], reduction="none", beta=0.1
        )
        boxed = known[..., Scout.BUNCH_SIDES.start]
        overlap = boxed * _overlap(maps[..., Scout.BUNCH_SIDES], target[..., Scout.BUNCH_SIDES])
        fit = functional.binary_cross_entropy_with_logits(
            maps[..., Scout.BUNCH_FIT], overlap.detach(), reduction="none"
        )
        total: Tensor = (
            presence * known[..., Scout.PRESENCE]
            + 1.5 * size * known[..., Scout.SIZE]
            + 2.5 * (1 - overlap) * boxed
            + 0.7 * fit * known[..., Scout.BUNCH_FIT]
        )
        return 4 * total.mean()


def _overlap(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of boxes given as log distances from one point to their sides."""

    def area(log_sides: Tensor) -> Tensor:
        left, top, right, bottom = log_sides.clamp(max=4).exp().unbind(-1)
        return (left + right) * (top + bottom)

    shared = area(torch.minimum(first, second))
    return shared / (area(first) + area(second) - shared)
