import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from cropload import Frame, InputError, VineOptions, load_model, render_vines
from cropload.core.types import FruitLabels
from cropload.evaluate.matching import match_fruit
from cropload.jobs.models import BACKENDS
from cropload.runtime.card import detector_names
from cropload.runtime.gpu import CUDA, GpuNetwork


@pytest.fixture(scope="module")
def frame():
    return Frame(render_vines(3, VineOptions(width=640, height=480)).pixels)


@pytest.mark.parametrize("name", detector_names())
def test_onnx_runtime_finds_what_openvino_finds(name, frame, monkeypatch):
    monkeypatch.setitem(BACKENDS, "cuda", partial(GpuNetwork, provider="CPUExecutionProvider"))
    usual, other = load_model(name), load_model(name, "cuda")
    assert other.model_id == usual.model_id
    page = np.ascontiguousarray(frame.pixels[:256, :320])
    for part, network in vars(other).items():
        if isinstance(network, GpuNetwork):
            expected = getattr(usual, part)(page)
            assert np.abs(network(page) - expected).mean() < 0.03 * expected.std()
    if usual.card.crop == "grape" and usual.card.kind != "radial":  # whose network only sets the scale
        expected, found = usual(frame), other(frame)
        pairs = match_fruit(found, FruitLabels(expected.xy), 1024)
        assert len(pairs) >= 0.9 * max(len(expected), len(found), 20)


@pytest.mark.parametrize(
    ("built_with", "message"), [([], "built without CUDA"), ([CUDA], "CUDA did not start")]
)
def test_missing_cuda_is_an_error(built_with, message, monkeypatch):
    on_cpu = SimpleNamespace(get_providers=lambda: ["CPUExecutionProvider"])
    runtime = SimpleNamespace(
        disable_telemetry_events=lambda: None,
        preload_dlls=lambda: None,
        get_available_providers=lambda: [*built_with, "CPUExecutionProvider"],
        InferenceSession=lambda *model, **options: on_cpu,
    )
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
    with pytest.raises(InputError, match=message):
        load_model("grape", "cuda")


def test_a_missing_extra_and_an_unknown_device_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"\.\[gpu\]"):
        load_model("grape", "CUDA")
    with pytest.raises(InputError, match="cpu or cuda, not 'tpu'"):
        load_model("grape", "tpu")


def test_telemetry_is_off_before_onnx_runtime_loads(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os; print(os.environ['ORT_DISABLE_TELEMETRY']); os._exit(0)"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    code = "from cropload.runtime.gpu import GpuNetwork; GpuNetwork(None)"
    done = subprocess.run(
        [sys.executable, "-uc", code], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.stdout.strip() == b"1"
