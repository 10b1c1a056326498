"""Throughput of `cropload count`, from file to result, against YOLO nano in the same run.

The peers run untrained weights of their architectures. YOLO26n on OpenVINO gets every advantage: our
JPEG decoder, no post-processing, no compile time, and the fastest of its precisions and thread layouts.
Needs `ultralytics` (AGPL), `sahi` and `nncf`.
Usage: CROPLOAD_DATA=... python benchmarks/speed.py [FOLDER_OF_PHOTOS]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", YOLO_OFFLINE="1", YOLO_VERBOSE="false")

import numpy as np
import openvino

from cropload import count_photos, load_model, read_photo
from cropload.io.photos import find_photos, photo_size
from cropload.jobs.parallel import usable_cores
from cropload.runtime.tiling import round_up

ROUNDS = 3
COPIES_FOR_COMMAND = 10


def ms_per_photo(run: Callable[[], object], photos: int) -> float:
    started = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - started) / photos


def over_photos(work: Callable[[Path], object], photos: list[Path], threads: int) -> None:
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
    queues = {}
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
        queues[height, width] = openvino.Core().compile_model(steps.build(), "CPU", settings), []  # type: ignore[var-annotated]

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


def main(folder: Path, scratch: Path) -> None:
    photos, cores = [photo.path for photo in find_photos([folder])], usable_cores()
    few = photos[:: max(len(photos) // 8, 1)]
    trials = []
    for precision, streams in (("f32", cores), ("bf16", cores), ("bf16", 1), ("int8", cores)):
        detect = yolo_on_openvino(photos, precision, streams)
        over_photos(detect, few, cores)
        took = ms_per_photo(partial(over_photos, detect, few, cores), len(few))
        print(f"YOLO26n {precision}, {streams} streams: {took:.1f} ms")
        trials.append((took, f"YOLO26n on OpenVINO, {precision}", detect))
    _, peer, detect = min(trials, key=lambda trial: trial[0])

    for copy in range(COPIES_FOR_COMMAND):
        for index, photo in enumerate(photos):
            shutil.copyfile(photo, scratch / f"{copy}-{index}{photo.suffix}")
    model, count = (
        load_model(),
        [sys.executable, "-m", "cropload", "count", str(scratch), "--no-overlays"],
    )
    runs: dict[str, tuple[Callable[[], object], int]] = {
        peer: (partial(over_photos, detect, photos, cores), len(photos)),
        "decoding alone": (
            partial(over_photos, lambda p: read_photo(p).name, photos, cores),
            len(photos),
        ),
        "count_photos": (
            partial(count_photos, folder, scratch / "a", model=model, overlays=False),
            len(photos),
        ),
        "cropload count, whole process": (
            partial(
                subprocess.run, [*count, "--out", str(scratch / "a")], check=True, capture_output=True
            ),
            COPIES_FOR_COMMAND * len(photos),
        ),
        "count_photos with overlays": (
            partial(count_photos, folder, scratch / "b", model=model),
            len(photos),
        ),
    }
    # In turns, so that a change of load falls on all alike.
    rounds = [[ms_per_photo(*run) for run in runs.values()] for _ in range(ROUNDS)]
    times = dict(zip(runs, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    sliced = yolo_with_sahi()
    sliced(few[0])
    times["Ultralytics with SAHI"] = ms_per_photo(partial(over_photos, sliced, few, 1), len(few))
    for name, took in times.items():
        print(f"{name:32} {took:7.1f} ms a photo, {times[peer] / took:5.2f}x the throughput of YOLO26n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(
            Path(sys.argv[1] if sys.argv[1:] else f"{os.environ['CROPLOAD_DATA']}/wgisd/test"),
            Path(temporary),
        )
