"""From a model to the frozen graph that the car converts with OpenVINO."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from tensorboard.compat.proto import graph_pb2, types_pb2
from tensorboard.util.tensor_util import make_tensor_proto

from racecar_rl.policy.architecture import WINDOW, Branch
from racecar_rl.policy.frozen.car import continuous_mapping
from racecar_rl.policy.frozen.names import (
    RASPBERRY_PI_SAC_OUTPUT,
    head_scope,
    input_name,
    layers_scope,
    output_name,
    trained_output_name,
)
from racecar_rl.policy.model import Model
from racecar_rl.policy.weights import checked_weights
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.sensors import CROP_ROWS, POOL, input_shape

_FLOAT, _INT = types_pb2.DT_FLOAT, types_pb2.DT_INT32
_WINDOWS = {"padding": b"VALID", "data_format": b"NHWC"}


def freeze(model: Model, source: str, for_the_car: bool = False) -> bytes:
    """SAC's graph has the tanh that it trained with, because the car only clips.

    `for_the_car`, continuous actions are then mapped to those of `car_metadata`.
    """
    metadata, layers = model.manifest.metadata, model.manifest.architecture
    graph = _Builder(checked_weights(model, source))
    scope = layers_scope(metadata)
    x, *others = (_branch(graph, each, f"branches.{i}", metadata) for i, each in enumerate(layers.branches))
    if others:
        axis = graph.constant(f"{scope}/concat/axis", 1, np.int32)
        x = graph.add("ConcatV2", f"{scope}/concat", x, *others, axis, N=1 + len(others), Tidx=_INT)
    x = graph.dense(x, f"{scope}/middleware_fc_embedder", "middle", len(layers.middle))
    x = graph.layer(x, f"{head_scope(metadata)}/policy_{'fc' if layers.discrete else 'mean'}", "head")
    last = "Softmax" if layers.discrete else "Tanh" if metadata.algorithm == "sac" else "Identity"
    if for_the_car and not layers.discrete:
        x = _mapped(graph, graph.add(last, trained_output_name(metadata), x), metadata)
        last = "Identity"
    x = graph.add(last, output_name(metadata), x)
    if metadata.algorithm == "sac":
        graph.add("Identity", RASPBERRY_PI_SAC_OUTPUT, x)
    return graph.proto.SerializeToString(deterministic=True)


def _mapped(graph: "_Builder", x: str, metadata: ModelMetadata) -> str:
    scope, mapping = f"{head_scope(metadata)}/car", continuous_mapping(metadata)

    def apply(operation: str, x: str, name: str) -> str:
        constant = graph.constant(f"{scope}/{name}/y", getattr(mapping, name))
        return graph.add(operation, f"{scope}/{name}", x, constant)

    x = apply("Minimum", apply("Maximum", x, "lowest"), "highest")
    root = graph.add("Sqrt", f"{scope}/root", apply("Add", apply("Mul", x, "under_slope"), "under_offset"))
    both = graph.add("Add", f"{scope}/sum", apply("Mul", x, "slope"), apply("Mul", root, "root_slope"))
    return apply("Add", both, "offset")


def _branch(graph: "_Builder", branch: Branch, path: str, metadata: ModelMetadata) -> str:
    scope = f"{layers_scope(metadata)}/{branch.name}"
    x = graph.placeholder(input_name(branch.name, metadata), input_shape(branch.name, metadata))
    if branch.pooled:
        begin = graph.constant(f"{scope}/crop/begin", (0, CROP_ROWS, 0, 0), np.int32)
        sides = [POOL * side for side in WINDOW] if branch.cropped else [-1, -1]
        size = graph.constant(f"{scope}/crop/size", (-1, *sides, -1), np.int32)
        x = graph.add("Slice", f"{scope}/crop", x, begin, size, Index=_INT)
        window = (1, POOL, POOL, 1)
        x = graph.add("AvgPool", f"{scope}/pool", x, ksize=window, strides=window, **_WINDOWS)
    x = graph.add("Sub", f"{scope}/sub", x, graph.constant(f"{scope}/sub/y", branch.offset))
    x = graph.add("Mul", f"{scope}/mul", x, graph.constant(f"{scope}/mul/y", branch.scale))
    for i, convolution in enumerate(branch.convolutions):
        name = f"{scope}/Conv2d_{2 * i}"  # DeepRacer counts the activations too
        x = graph.add(
            "Relu", f"{name}/Relu", graph.layer(x, name, f"{path}.convolutions.{i}", convolution.stride)
        )
    shape = graph.constant(f"{scope}/flatten/shape", (-1, branch.flat_size), np.int32)
    x = graph.add("Reshape", f"{scope}/flatten", x, shape, Tshape=_INT)
    if branch.cropped:
        axis = graph.constant(f"{scope}/mean/axis", (1,), np.int32)
        mean = graph.add("Mean", f"{scope}/mean", x, axis, keep_dims=True, Tidx=_INT)
        x = graph.add("Sub", f"{scope}/centred", x, mean)
    return graph.dense(x, scope, f"{path}.dense", len(branch.dense))


class _Builder:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.proto, self._weights = graph_pb2.GraphDef(), weights

    def add(self, operation: str, name: str, *inputs: str, **attributes: Any) -> str:
        node = self.proto.node.add(op=operation, name=name, input=inputs)
        for key, value in ({"T": _FLOAT} | attributes).items():
            if isinstance(value, tuple):
                node.attr[key].list.i.extend(value)
            else:
                field = "type" if key[0] in "TI" else {bool: "b", int: "i", bytes: "s"}[type(value)]
                setattr(node.attr[key], field, value)
        return name

    def placeholder(self, name: str, shape: tuple[int, ...]) -> str:
        node = self.proto.node.add(op="Placeholder", name=name)
        node.attr["dtype"].type = _FLOAT
        for size in (-1, *shape):
            node.attr["shape"].shape.dim.add(size=size)
        return name

    def constant(self, name: str, value: Any, kind: type = np.float32) -> str:
        node, tensor = self.proto.node.add(op="Const", name=name), make_tensor_proto(np.array(value, kind))
        node.attr["dtype"].type = tensor.dtype
        node.attr["value"].tensor.CopyFrom(tensor)
        return name

    def layer(self, x: str, name: str, path: str, stride: int = 0) -> str:
        """A convolution if it has a stride, and otherwise a dense layer."""
        weight = self._weights[f"{path}.weight"]
        kernel = self.constant(f"{name}/kernel", weight.transpose(2, 3, 1, 0) if stride else weight.T)
        if stride:
            steps = {"strides": (1, stride, stride, 1), "dilations": (1, 1, 1, 1)}
            x = self.add("Conv2D", f"{name}/Conv2D", x, kernel, **steps, **_WINDOWS)
        else:
            x = self.add("MatMul", f"{name}/MatMul", x, kernel, transpose_a=False, transpose_b=False)
        bias = self.constant(f"{name}/bias", self._weights[f"{path}.bias"])
        return self.add("BiasAdd", f"{name}/BiasAdd", x, bias, data_format=b"NHWC")

    def dense(self, x: str, scope: str, path: str, layers: int) -> str:
        for i in range(layers):
            name = f"{scope}/Dense_{2 * i}"
            x = self.add("Relu", f"{name}/Relu", self.layer(x, name, f"{path}.{i}"))
        return x
