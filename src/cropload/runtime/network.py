"""Running an ONNX network on OpenVINO, from any number of threads."""

import os
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from cropload.core.columns import Floats, Pixels
from cropload.core.errors import InputError

# OpenVINO sends usage data on import unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino

# The binding deadlocks if two threads hand it their first array together.
openvino.Tensor(np.zeros(1, np.uint8), shared_memory=True)

MapFunction = Callable[[Pixels], Floats]
"""From (height, width, 3) pixels, both sides a multiple of 32, to (channels, rows, columns) maps."""

# Each stream holds its own working memory, and decoding keeps further cores busy.
MAX_STREAMS = 8


def as_input(pixels: Pixels) -> Pixels:
    """What our networks take: (1, 1, height, 3 * width) bytes, just as they lie in memory."""
    return np.ascontiguousarray(pixels).reshape(1, 1, len(pixels), -1)


class Network:
    """A `MapFunction`. Each call runs on one core: photos in parallel beat one photo on all cores."""

    def __init__(self, path: Path) -> None:
        streams = min(os.cpu_count() or 1, MAX_STREAMS)
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "f32",
        }
        try:
            core = openvino.Core()
            compiled = core.compile_model(core.read_model(path.read_bytes()), "CPU", settings)
        except RuntimeError as error:
            raise InputError(f"{path} is not a network that can be run.") from error
        self._idle: SimpleQueue[openvino.InferRequest] = SimpleQueue()
        for _ in range(streams):
            self._idle.put(compiled.create_infer_request())

    def __call__(self, pixels: Pixels) -> Floats:
        request = self._idle.get()
        try:
            maps: Floats = request.infer(as_input(pixels), share_inputs=True)[0][0]
        finally:
            self._idle.put(request)
        return maps
