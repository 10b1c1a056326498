"""Writing a trained network as int8 ONNX.

The input is uint8 (1, 1, height, 3 * width): rows of RGB bytes just as they lie in memory, which
spares the runtime two passes over the pixels. The output is float (1, channels, rows, columns).
"""

import copy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, fx, nn

from cropload.core.columns import Floats
from cropload.io.atomic import write_bytes
from cropload.train.network import Conv

# Seven bits: on processors without VNNI, sums of full int8 products overflow, unless depthwise.
_WEIGHT_LIMIT = 63
_KEPT_QUANTILE = 0.99999


class _Ranges(fx.Interpreter):
    """Runs a network and notes how low and how high each step's values go."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.seen: dict[str, list[Floats]] = {}

    def run_node(self, n: fx.Node) -> Any:
        values = super().run_node(n)
        kept = np.quantile(values.numpy().ravel("K"), [1 - _KEPT_QUANTILE, _KEPT_QUANTILE])
        self.seen.setdefault(n.name, []).append(kept)
        return values


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray[Any, Any], **attributes: Any) -> str:
        """Append a node, whose inputs are earlier outputs or constants, and name its output."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def round_to_bytes(self, value: str, lowest: float, highest: float) -> str:
        """Unsigned bytes, or signed ones for values that go below 0."""
        kind = np.int8 if lowest < 0 else np.uint8
        step = np.array(max(highest, -lowest, 1e-3) / np.iinfo(kind).max, np.float32)
        zero = np.array(0, kind)
        return self.add("DequantizeLinear", self.add("QuantizeLinear", value, step, zero), step, zero)

    def convolve(self, value: str, conv: nn.Conv2d) -> str:
        assert conv.bias is not None
        weight = conv.weight.numpy(force=True)
        strides, pads = np.array(conv.stride), np.array(conv.padding)
        if conv.in_channels == 3:
            weight = 255 * weight.transpose(0, 2, 3, 1).reshape(len(weight), 1, weight.shape[2], -1)
            strides, pads = strides * [1, 3], pads * [1, 3]
        step = np.abs(weight).max((1, 2, 3)).clip(1e-9) / (127 if conv.groups > 1 else _WEIGHT_LIMIT)
        whole = (weight / step[:, None, None, None]).round().astype(np.int8)
        kernel = self.add("DequantizeLinear", whole, step, np.zeros(len(step), np.int8), axis=0)
        bias = conv.bias.numpy(force=True)
        layout = {"strides": strides.tolist(), "pads": 2 * pads.tolist()}
        return self.add(
            "Conv", value, kernel, bias, group=conv.groups, dilations=conv.dilation, **layout
        )


@torch.no_grad()
def export_int8(network: nn.Module, calibration: Iterable[Tensor], path: Path) -> None:
    """Write `network`, with value ranges taken from batches of (N, 3, H, W) `calibration` pixels."""
    network = copy.deepcopy(network).eval()
    for module in list(network.modules()):
        if isinstance(module, Conv):
            module.fold()
    traced = fx.symbolic_trace(network)
    ranges = _Ranges(traced)
    for pixels in calibration:
        ranges.run(pixels.float())

    graph = _Graph()
    outputs: dict[fx.Node, str] = {}
    for node in traced.graph.nodes:
        inputs = [outputs[source] for source in node.all_input_nodes]
        step = traced.get_submodule(node.target) if node.op == "call_module" else None
        operation = getattr(node.target, "__name__", node.op)
        span = np.mean(ranges.seen[node.name], 0).tolist()
        if operation == "placeholder":
            # With a step of exactly 1, OpenVINO would run the first convolution in floats.
            scaled = graph.add("DequantizeLinear", "pixels", np.array(1 / 255, np.float32))
            outputs[node] = graph.round_to_bytes(scaled, 0, 1)
        elif isinstance(step, nn.Conv2d):
            outputs[node] = graph.convolve(inputs[0], step)
        elif operation in ("relu", "relu6"):
            # The range of ReLU6 ends at 6 at most, so rounding to bytes does its clipping.
            outputs[node] = graph.round_to_bytes(graph.add("Relu", *inputs), *span)
        elif operation == "add":
            outputs[node] = graph.round_to_bytes(graph.add("Add", *inputs), *span)
        elif operation == "cat":
            outputs[node] = graph.round_to_bytes(graph.add("Concat", *inputs, axis=1), *span)
        elif operation == "adaptive_avg_pool2d":
            outputs[node] = graph.round_to_bytes(graph.add("GlobalAveragePool", *inputs), *span)
        elif operation == "max_pool2d":
            side, stride, pad = node.args[1], node.kwargs["stride"], node.kwargs["padding"]
            window = {"kernel_shape": 2 * [side], "strides": 2 * [stride], "pads": 4 * [pad]}
            outputs[node] = graph.add("MaxPool", *inputs, **window)
        elif operation == "interpolate":
            zoom = np.array([1, 1, *2 * [node.kwargs["scale_factor"]]], np.float32)
            mode = "linear" if node.kwargs["mode"] == "bilinear" else "nearest"
            outputs[node] = graph.add("Resize", *inputs, "", zoom, mode=mode)
        elif operation == "output":
            graph.nodes.append(helper.make_node("Identity", inputs, ["maps"]))
        else:
            assert isinstance(step, nn.Identity), f"no ONNX form for {node}"
            # A folded normalisation. With no ReLU to follow, it ends a linear bottleneck.
            linear = not any("relu" in str(user.target) for user in node.users)
            outputs[node] = graph.round_to_bytes(inputs[0], *span) if linear else inputs[0]

    pixels_in = helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, 1, "height", "values"])
    channels = len(network.get_parameter("head.weight"))
    maps_out = helper.make_tensor_value_info("maps", TensorProto.FLOAT, [1, channels, "rows", "columns"])
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, path.stem, [pixels_in], [maps_out], graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
    )
    onnx.checker.check_model(model)
    write_bytes(path, model.SerializeToString())
