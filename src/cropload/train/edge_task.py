"""What the berry-edge network learns: the class of every pixel (Zabawa et al. 2019)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cropload.core.columns import Floats
from cropload.core.edge_classes import CLASSES, FRUIT_PX, STRIDE
from cropload.train.counter_task import CROP_PX
from cropload.train.crops import Crop, cut_crop
from cropload.train.deeplab import DeepLab
from cropload.train.edge_labels import berry_classes, crop_instances
from cropload.train.examples import Example

# Of background, berry and edge. One gap in an edge merges two berries.
CLASS_WEIGHTS = (1.0, 1.0, 3.0)


@dataclass(frozen=True)
class EdgeTask:
    edge_px: int = 2
    name: str = "segmenter"

    def network(self) -> DeepLab:
        return DeepLab(CLASSES)

    def sample(self, example: Example, rng: np.random.Generator) -> tuple[Crop, Floats]:
        """A crop and its (cells, cells, 16) classes. Edges are drawn after scaling, at full width."""
        crop = cut_crop(example, CROP_PX, FRUIT_PX * np.exp(rng.normal(0, 0.18)), 0.8, False, rng)
        classes = berry_classes(crop_instances(crop), self.edge_px)
        cells = CROP_PX // STRIDE
        by_cell = classes.reshape(cells, STRIDE, cells, STRIDE).swapaxes(1, 2).reshape(cells, cells, -1)
        return crop, by_cell.astype(np.float32)

    def loss(self, maps: Tensor, target: Tensor) -> Tensor:
        weights = torch.tensor(CLASS_WEIGHTS, device=maps.device)
        return functional.cross_entropy(
            maps.reshape(-1, CLASSES, STRIDE**2), target.reshape(-1, STRIDE**2).long(), weights
        )
