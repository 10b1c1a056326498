"""The one network design, used small for the scout and wider for the counter."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval


class Conv(nn.Module):
    """Convolution, batch normalisation and ReLU, which an int8 runtime runs as one step."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(self.norm(self.conv(features)), inplace=True)

    def fold(self) -> None:
        """Merge the normalisation into the convolution, for export."""
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(Conv(width, width), Conv(width, width))

    def forward(self, features: Tensor) -> Tensor:
        summed: Tensor = features + self.body(features)
        return summed


class Network(nn.Module):
    """A U of plain 3x3 convolutions, from RGB values 0-255 to `outputs` maps.

    The `stem` goes straight to stride 4, where arithmetic, not memory, sets the speed. Stage `i` works
    at stride `4 * 2**i`; the maps come out at that of `output_stage`.
    """

    def __init__(
        self,
        stem: nn.Module,
        widths: Sequence[int],
        blocks: Sequence[int],
        output_stage: int,
        outputs: int,
    ) -> None:
        super().__init__()
        entries = [stem] + [Conv(a, b, stride=2) for a, b in pairwise(widths)]
        self.down = nn.ModuleList(
            nn.Sequential(entry, *(Residual(width) for _ in range(count)))
            for entry, width, count in zip(entries, widths, blocks, strict=True)
        )
        rising = list(pairwise(widths[output_stage:][::-1]))
        self.narrow = nn.ModuleList(Conv(wide, narrow, 1) for wide, narrow in rising)
        self.blend = nn.ModuleList(Conv(narrow, narrow) for _, narrow in rising)
        self.head = nn.Conv2d(widths[output_stage], outputs, 1)

    @torch.no_grad()
    def start_head_at(self, biases: Mapping[int, float]) -> None:
        """Make an untrained network answer these values in these channels, and 0 in the others."""
        assert self.head.bias is not None
        self.head.weight.mul_(0.1)
        self.head.bias.zero_()
        for channel, bias in biases.items():
            self.head.bias[channel] = bias

    def forward(self, pixels: Tensor) -> Tensor:
        stages = []
        features = pixels
        for stage in self.down:
            features = stage(features)
            stages.append(features)
        for narrow, blend, skip in zip(self.narrow, self.blend, stages[-2::-1], strict=False):
            features = blend(skip + functional.interpolate(narrow(features), scale_factor=2.0))
        maps: Tensor = self.head(features)
        return maps
