"""Dense layers, or a fitted ensemble of several sets of them, as an ONNX graph."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from racecar_rl.policy.graph import serialised
from racecar_rl.policy.runner import open_session

LIMIT = 100.0
"""On a change, so that a rollout far from the data stays finite."""


class Dynamics:
    def __init__(self, graph: bytes) -> None:
        self._perceptron = OnnxPerceptron(graph)

    def all(self, inputs: np.ndarray) -> np.ndarray:
        """[member, row, change]."""
        return self._perceptron(inputs).clip(-LIMIT, LIMIT)

    def mean(self, inputs: np.ndarray) -> np.ndarray:
        return self.all(inputs).mean(axis=0)

    def deviation(self, inputs: np.ndarray) -> np.ndarray:
        """How much the members disagree."""
        return self.all(inputs).std(axis=0)

    def sampled(self, inputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Each row by a member drawn afresh."""
        changes = self.all(inputs)
        return changes[random.integers(len(changes), size=len(inputs)), np.arange(len(inputs))]

    def blockwise(self, inputs: np.ndarray, members: int) -> np.ndarray:
        """The rows are equal blocks, and block i goes to member i."""
        changes = self._perceptron(inputs.reshape(members, -1, inputs.shape[1]))
        return changes.reshape(len(inputs), -1).clip(-LIMIT, LIMIT)


Activation = Literal["tanh", "silu"]


def perceptron_graph(weights: Mapping[str, np.ndarray], activation: Activation) -> bytes:
    """Layer i is x @ `i.weight` + `i.bias`. `input` and `output`, if present, are x * weight + bias."""
    nodes, x = list[NodeProto](), "x"

    def add(operation: str, *inputs: str) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"x{len(nodes)}"]))
        return nodes[-1].output[0]

    layers = [name.removesuffix(".weight") for name in weights if name.endswith(".weight")]
    for layer in layers:
        if layer.isdecimal() and int(layer):
            x = add("Tanh", x) if activation == "tanh" else add("Mul", x, add("Sigmoid", x))
        x = add("Add", add("MatMul" if layer.isdecimal() else "Mul", x, f"{layer}.weight"), f"{layer}.bias")
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("x", x))
    constants = [numpy_helper.from_array(np.asarray(w, np.float32), name) for name, w in weights.items()]
    graph = helper.make_graph(nodes, "racecar_rl", next(ends), next(ends), constants)
    return serialised(graph)


class OnnxPerceptron:
    def __init__(self, graph: bytes) -> None:
        self._graph, self._session = graph, open_session(graph, threads=1)

    def __reduce__(self) -> tuple:
        return OnnxPerceptron, (self._graph,)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"x": x.astype(np.float32, copy=False)})[0]
