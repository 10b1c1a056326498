"""Our models against their peers in one process. The suite runs it as its parts `peers` and `trees`.

The peers run untrained weights of their architectures. YOLO26n on OpenVINO gets every advantage: our
JPEG decoder, no post-processing, no compile time, and the fastest of its precisions and thread layouts.
`peers` needs `ultralytics` (AGPL), `sahi` and `nncf`; `trees` needs the `train` extra.
Usage: CROPLOAD_DATA=... python benchmarks/peers.py peers|trees
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", YOLO_OFFLINE="1", YOLO_VERBOSE="false")

import cv2
import numpy as np
import openvino

from cropload import Frame, count_photos, load_model, read_photo
from cropload.core.masks import segment
from cropload.io.photos import find_photos, photo_size
from cropload.jobs.parallel import usable_cores
from cropload.runtime.tiling import round_up

ROUNDS = 3
DATA = Path(os.environ["CROPLOAD_DATA"])
Photo = TypeVar("Photo")


def ms_per_photo(run: Callable[[], object], photos: int) -> float:
    started = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - started) / photos


def over_photos(work: Callable[[Photo], object], photos: list[Photo], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        for _ in pool.map(work, photos):
            pass


def yolo_on_openvino(photos: list[Path], precision: str, streams: int) -> Callable[[Path], None]:
    """One-class YOLO26n on whole photos, compiled once for each of their shapes."""
    import nncf
    import torch
    from ultralytics.nn.tasks import DetectionModel

    network = DetectionModel("yolo26n.yaml", nc=1, verbose=False).eval().fuse(verbose=False)
    network.model[-1].export, network.model[-1].format = True, "openvino"
    network.model[-1].postprocess = lambda boxes: boxes
    settings = {
        "NUM_STREAMS": streams,
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
    }
    queues: dict[tuple[int, int], tuple[Any, list[Any]]] = {}
    for width, height in {photo_size(photo) for photo in photos}:
        shape = (1, 3, round_up(height, 32), round_up(width, 32))
        network(torch.zeros(shape))  # fixes its anchors, which tracing needs
        model = openvino.convert_model(network, example_input=torch.zeros(shape), input=shape)
        if precision == "int8":
            noise = np.random.default_rng(0).random(shape, np.float32)
            model = nncf.quantize(model, nncf.Dataset([noise]), subset_size=1)
        steps = openvino.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255)
        queues[height, width] = openvino.Core().compile_model(steps.build(), "CPU", settings), []

    def detect(photo: Path) -> None:
        pixels = read_photo(photo).pixels
        compiled, idle = queues[pixels.shape[0], pixels.shape[1]]
        request = idle.pop() if idle else compiled.create_infer_request()
        request.get_input_tensor().data[0, : pixels.shape[0], : pixels.shape[1]] = pixels
        request.infer(share_outputs=True)
        idle.append(request)

    return detect


def yolo_with_sahi() -> Callable[[Path], Any]:
    """Ultralytics' YOLO26n under SAHI's sliced prediction, both with their default settings."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction
    from ultralytics import YOLO

    model = AutoDetectionModel.from_pretrained("ultralytics", model=YOLO("yolo26n.yaml"), device="cpu")
    return lambda photo: get_sliced_prediction(str(photo), model, verbose=0)


def in_turns(runs: dict[str, Callable[[], object]], photos: int) -> dict[str, float]:
    """Each run's median ms a photo. They take turns, so that a change of load falls on all alike."""
    rounds = [[ms_per_photo(run, photos) for run in runs.values()] for _ in range(ROUNDS)]
    return dict(zip(runs, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def print_table(title: str, times: dict[str, float]) -> None:
    """The first row is the peer."""
    print(f"| {title} | ms each | Throughput against the first |\n|---|---|---|")
    for name, took in times.items():
        print(f"| {name} | {took:.1f} | {next(iter(times.values())) / took:.2f}x |")


def against_yolo() -> None:
    folder, cores = DATA / "wgisd/test", usable_cores()
    photos = [photo.path for photo in find_photos([folder])]
    few = photos[:: len(photos) // 8]
    trials = []
    for precision, streams in (("f32", cores), ("bf16", cores), ("bf16", 1), ("int8", cores)):
        detect = yolo_on_openvino(photos, precision, streams)
        over_photos(detect, few, cores)
        took = ms_per_photo(partial(over_photos, detect, few, cores), len(few))
        trials.append((took, f"YOLO26n on OpenVINO, {precision}", detect))
    _, peer, detect = min(trials, key=lambda trial: trial[0])
    model = load_model()

    def count(overlays: bool) -> None:
        with tempfile.TemporaryDirectory() as out:
            count_photos(folder, out, model=model, overlays=overlays)

    runs: dict[str, Callable[[], object]] = {
        peer: partial(over_photos, detect, photos, cores),
        "`count_photos` with no overlays": partial(count, False),
        "`count_photos` with overlays": partial(count, True),
        "Decoding alone": partial(over_photos, lambda photo: read_photo(photo).name, photos, cores),
    }
    times, sliced = in_turns(runs, len(photos)), yolo_with_sahi()
    sliced(few[0])
    times["Ultralytics with SAHI"] = ms_per_photo(partial(over_photos, sliced, few, 1), len(few))
    print_table(f"{len(photos)} vineyard photos, from file to result", times)


def against_deeplab() -> None:
    """From pixels to fruit. The peer gives only a mask, at the faster of its two memory layouts."""
    import torch

    from cropload.train.resnet import ResNetDeepLab

    frames = []
    for photo in find_photos([DATA / "pomegranate/val/images"]):
        pixels = cv2.resize(
            whole := read_photo(photo.path).pixels, None, None, *2 * [1280 / whole.shape[1]]
        )
        frames.append(Frame(np.array(pixels[len(pixels) // 2 - 360 :][:720], np.uint8)))
    model, cores, network = load_model("pomegranate"), usable_cores(), ResNetDeepLab().eval()
    torch.set_num_threads(cores)

    @torch.inference_mode()
    def deeplab(layout: torch.memory_format, frame: Frame) -> None:
        batch = torch.from_numpy(frame.pixels).permute(2, 0, 1)[None].float()
        logits = network(batch.contiguous(memory_format=layout))
        background, fruit = torch.nn.functional.interpolate(logits, scale_factor=4.0, mode="bilinear")[0]
        (fruit > background).numpy()

    peers = []
    for layout in (torch.contiguous_format, torch.channels_last):
        network.to(memory_format=layout)
        peers.append(min(ms_per_photo(partial(deeplab, layout, frame), 1) for frame in frames[:ROUNDS]))
    runs: dict[str, Callable[[], object]] = {
        "`pomegranate`, a frame on each core": partial(over_photos, model, frames, cores),
        "The same with its label image": partial(over_photos, partial(segment, model), frames, cores),
        "`pomegranate`, one frame at a time": partial(over_photos, model, frames, 1),
    }
    times = {"DeepLabV3+ with ResNet18 in eager PyTorch": min(peers)} | in_turns(runs, len(frames))
    print_table(f"{len(frames)} orchard frames of 1280x720", times)


if __name__ == "__main__":
    {"peers": against_yolo, "trees": against_deeplab}[sys.argv[1]]()
