"""Training a model's two networks, and writing them into its folder."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from cropload.core.errors import InputError
from cropload.runtime.card import Card
from cropload.train.counter_task import CounterTask
from cropload.train.examples import Pool, Source
from cropload.train.export import export_int8
from cropload.train.loop import Task, draw_batch, fit, save_weights
from cropload.train.scout_task import ScoutTask

SCOUT_SHARE = 0.4
CALIBRATION_BATCHES = 8


def train_networks(
    sources: Sequence[Source],
    card: Card,
    out: Path,
    checkpoints: Path,
    *,
    start: Path | None,
    seconds: float,
    rate: float,
    device: str,
    seed: int,
    on_step: Callable[[str, float, float], None],
) -> None:
    """Train from the weights in `start`, or from scratch, and write the files that `card` names.

    `on_step` is told the network's name, the seconds spent on both, and the loss.
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Use --device cpu.")
    torch.manual_seed(seed)
    tasks: list[Task] = [ScoutTask(), CounterTask(rough_sizes=card.sizes != "outline")]
    networks = {task.name: task.network() for task in tasks}
    both = nn.ModuleDict(networks)
    if start:
        try:
            both.load_state_dict(load_file(start))
        except (SafetensorError, RuntimeError) as error:
            raise InputError(f"{start} does not hold the weights of a cropload model.") from error
    pool, before_s = Pool(sources), 0.0

    def report(name: str, spent_s: float, loss: float) -> None:
        on_step(name, before_s + spent_s, loss)

    for task, share in zip(tasks, (SCOUT_SHARE, 1 - SCOUT_SHARE), strict=True):
        fit(
            networks[task.name],
            task,
            pool,
            seconds=share * seconds,
            rate=rate,
            checkpoint=checkpoints / f"{task.name}.safetensors",
            device=device,
            seed=seed,
            on_step=partial(report, task.name),
        )
        before_s += share * seconds

    rng = np.random.default_rng(seed)
    for task in tasks:
        batches = (draw_batch(task, pool, rng)[0] for _ in range(CALIBRATION_BATCHES))
        export_int8(networks[task.name], batches, out / card.files[task.name])
    # The first layer's variance, of raw pixel values, can pass what half precision holds.
    halved = {name: t.half() if t.ndim > 1 else t for name, t in both.state_dict().items()}
    save_weights(out / card.files["weights"], halved)
