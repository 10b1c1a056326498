"""Training a date model's two networks, and writing them into its folder."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from cropload.runtime.card import FILES
from cropload.train.date_tasks import LocatorTask, ReaderTask, Scene
from cropload.train.export import export_int8
from cropload.train.loop import fit, save_weights


def train_date_networks(
    bunches: Sequence[Scene],
    others: Sequence[Scene],
    out: Path,
    checkpoints: Path,
    *,
    seconds: float,
    rate: float,
    locator_share: float = 0.16,
    start: Path | None = None,
    device: str = "cpu",
    on_step: Callable[[str, float, float], None] = lambda name, spent_s, loss: None,
) -> None:
    """Train on scenes with a bunch and `others` without, from the weights in `start` or from scratch."""
    torch.manual_seed(0)
    tasks: list[LocatorTask | ReaderTask] = [LocatorTask(bunches, others), ReaderTask(bunches, others)]
    networks = {task.name: task.network() for task in tasks}
    both, files, rng = nn.ModuleDict(networks), FILES["thinning"], np.random.default_rng(0)
    if start:
        both.load_state_dict(load_file(start))
    for task, share in zip(tasks, (locator_share, 1 - locator_share), strict=True):
        fit(
            networks[task.name],
            task.draw,
            task.loss,
            seconds=share * seconds,
            rate=rate,
            checkpoint=checkpoints / f"{task.name}.safetensors",
            device=device,
            on_step=partial(on_step, task.name),
        )
        export_int8(networks[task.name], (task.draw(rng)[0] for _ in range(6)), out / files[task.name])
    save_weights(
        out / files["weights"], {k: t.half() if t.ndim > 1 else t for k, t in both.state_dict().items()}
    )
