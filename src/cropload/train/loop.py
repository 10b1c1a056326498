"""The training loop: a time budget, and checkpoints that a later run takes up."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cropload.core.columns import Floats
from cropload.io.atomic import write_bytes
from cropload.train.crops import Crop
from cropload.train.deeplab import DeepLab
from cropload.train.examples import Example, Pool
from cropload.train.network import Network

CHECKPOINT_EVERY_S = 30.0
MOSAICS_PER_STEP = 6


class Task(Protocol):
    """What one network learns."""

    @property
    def name(self) -> str: ...
    def network(self) -> Network | DeepLab: ...
    def sample(self, example: Example, rng: np.random.Generator) -> tuple[Crop, Floats]: ...
    def loss(self, maps: Tensor, target: Tensor) -> Tensor: ...


def draw_batch(task: Task, pool: Pool, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Pixels (N, 3, H, W) and targets (N, h, w, channels).

    Crops are joined two by two, because at use a network sees patches packed side by side.
    """
    samples = [task.sample(pool.draw(rng), rng) for _ in range(4 * MOSAICS_PER_STEP)]

    def mosaics(tiles: Tensor) -> Tensor:
        _, side, _, channels = tiles.shape
        return (
            tiles.view(-1, 2, 2, side, side, channels)
            .transpose(2, 3)
            .reshape(-1, 2 * side, 2 * side, channels)
        )

    pixels = mosaics(torch.from_numpy(np.stack([crop.pixels for crop, _ in samples])))
    return pixels.permute(0, 3, 1, 2), mosaics(
        torch.from_numpy(np.stack([target for _, target in samples]))
    )


class _Optimiser:
    """Muon for the convolutions, which learns far more than AdamW in few steps; AdamW for the rest."""

    def __init__(self, network: nn.Module, muon: bool) -> None:
        learnt, head = (
            [p for p in network.parameters() if p.requires_grad],
            network.get_parameter("head.weight"),
        )
        self._kernels = [p for p in learnt if muon and p.ndim == 4 and p is not head]
        # Muon takes matrices: these share the memory of the channels-last kernels.
        self._matrices = [_matrix(kernel.detach()) for kernel in self._kernels]
        others = [p for p in learnt if not any(p is kernel for kernel in self._kernels)]
        self._network = network
        self.parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(others, weight_decay=0, fused=True)]
        if muon:
            self.parts.append(
                torch.optim.Muon(self._matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, rate: float) -> None:
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = _matrix(kernel.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            part.step()
        self._network.zero_grad()


def _matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def fit(
    network: nn.Module,
    draw: Callable[[np.random.Generator], tuple[Tensor, Tensor]],
    loss_of: Callable[[Tensor, Tensor], Tensor],
    *,
    seconds: float,
    rate: float,
    checkpoint: Path,
    device: str = "cpu",
    seed: int = 0,
    muon: bool = True,
    on_step: Callable[[float, float], None] = lambda spent_s, loss: None,
) -> None:
    """Train `network` in place until `seconds` are spent, counting those in `checkpoint`.

    `draw` gives (N, 3, H, W) pixels and their targets. `loss_of` takes the maps with channels last.
    Without `muon`, AdamW trains everything: on very wide kernels, Muon costs more than the step.
    """
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    spent_s = 0.0
    if checkpoint.exists():
        state = load_file(checkpoint)
        spent_s = state.pop("spent_s").item()
        network.load_state_dict(state)
    optimiser = _Optimiser(network, muon)
    rng = np.random.default_rng([seed, int(1000 * spent_s)])
    half_precision = has_fast_bfloat16(device)
    saved_s, steps = spent_s, 0
    while spent_s < seconds:
        started = time.monotonic()
        pixels, target = draw(rng)
        with torch.autocast(torch.device(device).type, torch.bfloat16, half_precision):
            maps = network(pixels.to(device, torch.bfloat16 if half_precision else torch.float32))
        loss = loss_of(maps.permute(0, 2, 3, 1).float(), target.to(device))
        loss.backward()  # type: ignore[no-untyped-call]
        steps += 1
        # The optimiser's averages are not saved: warming up rebuilds them after a restart too.
        optimiser.step(rate * min(steps / 30, 1) * min((1 - spent_s / seconds) / 0.8, 1))
        # A laptop's sleep is not training time.
        spent_s += min(time.monotonic() - started, 10)
        on_step(spent_s, loss.item())
        if spent_s >= min(saved_s + CHECKPOINT_EVERY_S, seconds):
            save_weights(
                checkpoint,
                network.state_dict() | {"spent_s": torch.tensor(spent_s, dtype=torch.float64)},
            )
            saved_s = spent_s
    network.cpu().eval()


def save_weights(path: Path, tensors: dict[str, Tensor]) -> None:
    write_bytes(path, save({name: tensor.contiguous() for name, tensor in tensors.items()}))


def has_fast_bfloat16(device: str) -> bool:
    """Without hardware for it, bfloat16 is emulated and many times slower than float32."""
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))
