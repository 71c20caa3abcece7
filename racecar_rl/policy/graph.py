"""A policy as one ONNX graph that takes DeepRacer's tensors.

The graph is written directly, in about a millisecond, because every update makes a new one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from racecar_rl.policy.architecture import WINDOW, Architecture, Branch
from racecar_rl.settings.sensors import CROP_ROWS, POOL

OUTPUT = "policy"
_OPSET, _IR_VERSION = 17, 8
_FRONT, _POOLED = "front/", "/pooled"


def build_graph(architecture: Architecture, weights: Mapping[str, np.ndarray]) -> bytes:
    """`weights` are those of network.PolicyNetwork."""
    graph = GraphBuilder(weights)
    parts = [_branch(graph, branch, f"branches.{i}") for i, branch in enumerate(architecture.branches)]
    x = graph.dense(graph.add("Concat", *parts, axis=1), "middle", len(architecture.middle))
    x = graph.add("Gemm", x, "head.weight", "head.bias", transB=1)
    graph.add("Softmax" if architecture.discrete else "Identity", x, output=OUTPUT)
    outputs = [_tensor(OUTPUT, (architecture.outputs,))]
    proto = helper.make_graph(graph.nodes, "racecar_rl", graph.inputs, outputs, graph.constants)
    proto.value_info.extend(graph.pooled)
    return serialised(proto)


def serialised(graph: onnx.GraphProto) -> bytes:
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    return model.SerializeToString()


def body_of(graph: bytes) -> bytes:
    """The graph without its crop and pooling. Its inputs keep their names, and take pooled images."""
    model = onnx.load_from_string(graph)
    pooled = {info.name.removesuffix(_POOLED): info for info in model.graph.value_info}
    for tensor in model.graph.input:
        if tensor.name in pooled:
            tensor.type.CopyFrom(pooled[tensor.name].type)
    for entries in (model.graph.node, model.graph.initializer):
        for index in reversed([i for i, entry in enumerate(entries) if entry.name.startswith(_FRONT)]):
            del entries[index]
    for node in model.graph.node:
        node.input[:1] = [name.removesuffix(_POOLED) for name in node.input[:1]]
    model.graph.ClearField("value_info")
    return model.SerializeToString()


def weights_of(graph: bytes) -> dict[str, np.ndarray]:
    tensors = onnx.load_from_string(graph).graph.initializer
    return {t.name: numpy_helper.to_array(t) for t in tensors if t.name.endswith((".weight", ".bias"))}


def _branch(graph: "GraphBuilder", branch: Branch, path: str) -> str:
    x = graph.input(branch.name, branch.shape, branch.pooled)
    if branch.cropped:
        x = graph.add("Slice", x, *(graph.constant(np.array(n, np.int64)) for n in ((0, 0), WINDOW, (1, 2))))
    # Reshaped first, because onnxruntime is a hundred times slower at arithmetic over a last axis of size 1.
    x = graph.add("Transpose", x, perm=(0, 3, 1, 2)) if branch.convolutions else graph.add("Flatten", x)
    if branch.cropped:
        x = graph.add("Sub", x, graph.add("ReduceMean", x, axes=(1,)))
    else:
        x = graph.add("Sub", x, graph.constant(np.array(branch.offset, np.float32)))
    x = graph.add("Mul", x, graph.constant(np.array(branch.scale, np.float32)))
    if branch.convolutions:
        for i, layer in enumerate(branch.convolutions):
            weights = f"{path}.convolutions.{i}.weight", f"{path}.convolutions.{i}.bias"
            x = graph.add("Relu", graph.add("Conv", x, *weights, strides=(layer.stride, layer.stride)))
        x = graph.add("Flatten", graph.add("Transpose", x, perm=(0, 2, 3, 1)))
    return graph.dense(x, f"{path}.dense", len(branch.dense))


def _tensor(name: str, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])


class GraphBuilder:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.pooled: list[onnx.ValueInfoProto] = []
        self.constants = [numpy_helper.from_array(value, name) for name, value in weights.items()]
        self.scope = ""

    def add(self, operation: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = f"{self.scope}{operation}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [output or name], name, **attributes))
        return output or name

    def input(self, name: str, shape: tuple[int, ...], pooled: bool) -> str:
        """If it is `pooled`, the graph takes whole frames, and `shape` is what they become."""
        if not pooled:
            self.inputs.append(_tensor(name, shape))
            return name
        rows = CROP_ROWS + shape[0] * POOL
        self.inputs.append(_tensor(name, (rows, shape[1] * POOL, shape[2])))
        self.pooled.append(_tensor(name + _POOLED, shape))
        scope, self.scope = self.scope, _FRONT
        x = self.add("Slice", name, *(self.constant(np.array([n], np.int64)) for n in (CROP_ROWS, rows, 1)))
        x = self.add("Transpose", x, perm=(0, 3, 1, 2))
        x = self.add("AveragePool", x, kernel_shape=(POOL, POOL), strides=(POOL, POOL))
        x = self.add("Transpose", x, perm=(0, 2, 3, 1), output=name + _POOLED)
        self.scope = scope
        return x

    def constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, f"{self.scope}constant_{len(self.constants)}"))
        return self.constants[-1].name

    def dense(self, x: str, path: str, layers: int) -> str:
        for i in range(layers):
            x = self.add("Relu", self.add("Gemm", x, f"{path}.{i}.weight", f"{path}.{i}.bias", transB=1))
        return x
