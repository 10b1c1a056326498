"""Running an ONNX network on ONNX Runtime, which reaches NVIDIA GPUs."""

import os
from pathlib import Path

from cropload.core.columns import Floats, Pixels
from cropload.core.errors import InputError
from cropload.runtime.network import as_input

CUDA = "CUDAExecutionProvider"
# Pages differ in height, and the default would time every way to convolve each new shape.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}
_INSTALL = 'in the checkout, pip install ".[gpu]"'


class GpuNetwork:
    """A `MapFunction` that runs on `provider`, and never moves to another by itself."""

    def __init__(self, path: Path, provider: str = CUDA) -> None:
        # ONNX Runtime sends usage data unless this is set before it loads.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError(f"The device cuda needs ONNX Runtime: {_INSTALL}.") from error
        onnxruntime.disable_telemetry_events()
        if provider not in onnxruntime.get_available_providers():
            raise InputError(
                f"This ONNX Runtime was built without CUDA: pip uninstall onnxruntime, then {_INSTALL}."
            )
        if provider == CUDA:
            onnxruntime.preload_dlls()
        options, content = _CUDA_OPTIONS if provider == CUDA else {}, path.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(
                content, providers=[(provider, options)], enable_fallback=False
            )
        except Exception as error:  # its errors share no other base class
            raise InputError(f"{path} cannot be run on the GPU: {error}") from error
        # Without CUDA's libraries, it only logs a warning and takes the CPU.
        if self._session.get_providers()[0] != provider:
            raise InputError(
                "CUDA did not start. It needs an NVIDIA GPU, its driver, and the CUDA and cuDNN "
                "libraries. Use the device cpu to go without."
            )

    def __call__(self, pixels: Pixels) -> Floats:
        maps: Floats = self._session.run(None, {"pixels": as_input(pixels)})[0][0]
        return maps
