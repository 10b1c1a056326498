"""Training a model's two networks, and writing them into its folder."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from cropload.core.errors import InputError
from cropload.runtime.card import Card
from cropload.train.counter_task import CounterTask
from cropload.train.deeplab import DeepLab
from cropload.train.edge_task import EdgeTask
from cropload.train.examples import Pool, Source
from cropload.train.export import export_int8
from cropload.train.loop import Task, draw_batch, fit, save_weights
from cropload.train.scout_task import ScoutTask

SCOUT_SHARE = 0.3


class _Stage(NamedTuple):
    """One network's task, its share of the time and of the learning rate, and its int8 batches."""

    task: Task
    share: float
    pace: float = 1.0
    calibration_batches: int = 8


def _stages(card: Card) -> list[_Stage]:
    if card.edge_px:
        # This scout always starts trained, and this segmenter is slow to run.
        return [
            _Stage(ScoutTask(), 0.1, pace=0.125),
            _Stage(EdgeTask(card.edge_px), 0.9, calibration_batches=2),
        ]
    counter = CounterTask(rough_sizes=card.sizes != "outline", lone=not card.bunches)
    return [_Stage(ScoutTask(), SCOUT_SHARE), _Stage(counter, 1 - SCOUT_SHARE)]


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
    stages = _stages(card)
    networks = {stage.task.name: stage.task.network() for stage in stages}
    both = nn.ModuleDict(networks)
    if start:
        try:
            missing = both.load_state_dict(load_file(start), strict=not card.edge_px).missing_keys
        except (SafetensorError, RuntimeError) as error:
            raise InputError(f"{start} does not hold the weights of a cropload model.") from error
        if missing and isinstance(segmenter := networks["segmenter"], DeepLab):
            segmenter.load_imagenet()
    pool, before_s = Pool(sources), 0.0

    def report(name: str, spent_s: float, loss: float) -> None:
        on_step(name, before_s + spent_s, loss)

    for task, share, pace, _ in stages:
        fit(
            networks[task.name],
            partial(draw_batch, task, pool),
            task.loss,
            seconds=share * seconds,
            rate=pace * rate,
            checkpoint=checkpoints / f"{task.name}.safetensors",
            device=device,
            seed=seed,
            on_step=partial(report, task.name),
        )
        before_s += share * seconds

    rng = np.random.default_rng(seed)
    for task, _, _, calibration_batches in stages:
        batches = (draw_batch(task, pool, rng)[0] for _ in range(calibration_batches))
        export_int8(networks[task.name], batches, out / card.files[task.name])
    # The first layer's variance, of raw pixel values, can pass what half precision holds.
    halved = {name: t.half() if t.ndim > 1 else t for name, t in both.state_dict().items()}
    save_weights(out / card.files["weights"], halved)
