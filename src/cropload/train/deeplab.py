"""DeepLabV3+ (Chen et al. 2018) on MobileNetV2 (Sandler et al. 2018)."""

import os
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from cropload.core.errors import InputError
from cropload.train.network import Conv

ENCODER = "timm/mobilenetv2_100.ra_in1k"
# Width, blocks, stride and dilation of each stage. The last two dilate, to stay at stride 16.
STAGES = (
    (16, 1, 1, 1),
    (24, 2, 2, 1),
    (32, 3, 2, 1),
    (64, 4, 2, 1),
    (96, 3, 1, 1),
    (160, 3, 1, 2),
    (320, 1, 1, 2),
)
ATROUS_RATES = (2, 4, 6)
WIDTH = 64


class MobileConv(Conv):
    """A 1x1 convolution, or a 3x3 one that is depthwise if it keeps the width. Ends in ReLU6."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__(inputs, outputs)
        groups = inputs if kernel > 1 and inputs == outputs else 1
        padding = dilation * (kernel // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu6(self.norm(self.conv(features)), inplace=True)


class Bottleneck(MobileConv):
    def forward(self, features: Tensor) -> Tensor:
        linear: Tensor = self.norm(self.conv(features))
        return linear


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, dilation: int) -> None:
        super().__init__()
        wide = inputs if outputs < inputs else 6 * inputs
        self.body = nn.Sequential(
            *([MobileConv(inputs, wide)] if wide > inputs else []),
            MobileConv(wide, wide, 3, stride, dilation),
            Bottleneck(wide, outputs),
        )
        self.keeps_shape = inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        changed: Tensor = self.body(features)
        return features + changed if self.keeps_shape else changed


class AtrousPyramid(nn.Module):
    """Context at several reaches, and from the whole patch."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        atrous = [
            nn.Sequential(MobileConv(inputs, inputs, 3, 1, rate), MobileConv(inputs, WIDTH))
            for rate in ATROUS_RATES
        ]
        self.branches = nn.ModuleList([MobileConv(inputs, WIDTH), *atrous])
        self.join = Conv(len(self.branches) * WIDTH, WIDTH, 1)
        self.whole = nn.Conv2d(inputs, WIDTH, 1)

    def forward(self, features: Tensor) -> Tensor:
        joined: Tensor = self.join(torch.cat([branch(features) for branch in self.branches], 1))
        return joined + functional.relu(self.whole(functional.adaptive_avg_pool2d(features, 1)))


class DeepLab(nn.Module):
    """From RGB values 0-255 to the logits of `classes`, for each of the 16 pixels of a 4 px cell."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stem = MobileConv(3, 32, 3, 2)
        stages, inputs = [], 32
        for width, blocks, stride, dilation in STAGES:
            rest = [InvertedResidual(width, width, 1, dilation) for _ in range(blocks - 1)]
            stages.append(nn.Sequential(InvertedResidual(inputs, width, stride, 1), *rest))
            inputs = width
        self.stages = nn.Sequential(*stages)
        # These generic layers, at the highest resolutions, would take half the training time.
        for early in (self.stem, *stages[:2]):
            early.requires_grad_(False)
        self.context = AtrousPyramid(inputs)
        self.detail = Conv(STAGES[1][0], WIDTH // 2, 1)
        self.blend = nn.Sequential(Conv(WIDTH + WIDTH // 2, WIDTH), Conv(WIDTH, WIDTH))
        self.head = nn.Conv2d(WIDTH, 16 * classes, 1)
        with torch.no_grad():
            for values in self.head.parameters():
                values.mul_(0.1)

    def forward(self, pixels: Tensor) -> Tensor:
        fine = coarse = self.stages[1](self.stages[0](self.stem(pixels)))
        for stage in list(self.stages)[2:]:
            coarse = stage(coarse)
        context = functional.interpolate(self.context(coarse), scale_factor=4.0, mode="bilinear")
        maps: Tensor = self.head(self.blend(torch.cat([context, self.detail(fine)], 1)))
        return maps

    def load_imagenet(self) -> None:
        """Start the encoder from ImageNet weights, which are downloaded once."""
        units = [(self.stem, "conv_stem", "bn1")]
        for path, block in self.stages.named_modules():
            if isinstance(block, InvertedResidual):
                names = ("pw", "dw", "pwl") if len(block.body) == 3 else ("dw", "pw")
                for number, (unit, name) in enumerate(zip(block.body, names, strict=True), 1):
                    assert isinstance(unit, MobileConv)
                    units.append((unit, f"blocks.{path}.conv_{name}", f"blocks.{path}.bn{number}"))
        load_pretrained(ENCODER, units, "Offline, start from a model: --from grape-edge.")


def load_pretrained(encoder: str, units: Sequence[tuple[Conv, str, str]], advice: str) -> None:
    """Fill each unit from the convolution and the normalisation of those names in a timm model.

    The first normalisation absorbs the other scale of our pixels.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        weights = load_file(hf_hub_download(encoder, "model.safetensors"))
    except OSError as error:
        raise InputError(f"Cannot download {encoder}. {advice}") from error
    for unit, conv, norm in units:
        for part, prefix in ((unit.conv, conv), (unit.norm, norm)):
            part.load_state_dict({key: weights[f"{prefix}.{key}"] for key in part.state_dict()})
