"""DeepLabV3+ (Chen et al. 2018) on ResNet18 (He et al. 2016), for fruit and background."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cropload.train.deeplab import MobileConv, load_pretrained
from cropload.train.network import Conv

ENCODER = "timm/resnet18.a1_in1k"
# Width, stride and dilation of each stage. The last one dilates, to stay at stride 16.
STAGES = ((64, 1, 1), (128, 2, 1), (256, 2, 1), (512, 1, 2))
ATROUS_RATES = (6, 12, 18)
WIDTH, DETAIL_WIDTH = 256, 48


class LinearConv(Conv):
    """Convolution and batch normalisation, with no ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__(inputs, outputs)
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False
        )

    def forward(self, features: Tensor) -> Tensor:
        linear: Tensor = self.norm(self.conv(features))
        return linear


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.first = LinearConv(inputs, outputs, 3, stride, dilation)
        self.second = LinearConv(outputs, outputs, 3, 1, dilation)
        self.shortcut = LinearConv(inputs, outputs, 1, stride) if inputs != outputs else None

    def forward(self, features: Tensor) -> Tensor:
        changed = self.second(functional.relu(self.first(features), inplace=True))
        return functional.relu(changed + (self.shortcut(features) if self.shortcut else features))


def _separable(inputs: int, rate: int = 1) -> nn.Module:
    return nn.Sequential(MobileConv(inputs, inputs, 3, 1, rate), Conv(inputs, WIDTH, 1))


class ResNetDeepLab(nn.Module):
    """From RGB values 0-255 to the logits of background and fruit, at stride 4."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = LinearConv(3, 64, 7, 2)
        stages, inputs = [], 64
        for width, stride, dilation in STAGES:
            first, second = BasicBlock(inputs, width, stride, 1), BasicBlock(width, width, 1, dilation)
            stages.append(nn.Sequential(first, second))
            inputs = width
        self.stages = nn.ModuleList(stages)
        self.pyramid = nn.ModuleList(
            [Conv(inputs, WIDTH, 1), *(_separable(inputs, r) for r in ATROUS_RATES)]
        )
        self.join = Conv(len(self.pyramid) * WIDTH, WIDTH, 1)
        self.detail = Conv(STAGES[0][0], DETAIL_WIDTH, 1)
        self.blend = nn.Sequential(_separable(WIDTH + DETAIL_WIDTH), _separable(WIDTH))
        self.head = nn.Conv2d(WIDTH, 2, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        first, *others = self.stages
        fine = coarse = first(functional.max_pool2d(functional.relu(self.stem(pixels)), 3, 2, 1))
        for stage in others:
            coarse = stage(coarse)
        context = self.join(torch.cat([branch(coarse) for branch in self.pyramid], 1))
        context = functional.interpolate(context, scale_factor=4.0, mode="bilinear")
        maps: Tensor = self.head(self.blend(torch.cat([context, self.detail(fine)], 1)))
        return maps

    def load_imagenet(self) -> None:
        """Start the encoder from ImageNet weights, which are downloaded once."""
        units: list[tuple[Conv, str, str]] = [(self.stem, "conv1", "bn1")]
        for path, block in self.stages.named_modules():
            if isinstance(block, BasicBlock):
                name = f"layer{int(path[0]) + 1}{path[1:]}"
                units.append((block.first, f"{name}.conv1", f"{name}.bn1"))
                units.append((block.second, f"{name}.conv2", f"{name}.bn2"))
                if block.shortcut:
                    units.append((block.shortcut, f"{name}.downsample.0", f"{name}.downsample.1"))
        load_pretrained(ENCODER, units, "It is needed once, and then kept in Hugging Face's cache.")
