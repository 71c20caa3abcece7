"""From a frozen graph to a model.

The graph is run, its weights are put into the network that has their shapes, and the two must then agree.
So neither its layers' names nor the way that a TensorFlow version spells a layer matters.
"""

from itertools import product
from typing import Any, NamedTuple, get_args

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from tensorboard.compat.proto import graph_pb2

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.policy.frozen.names import input_name, output_name, trained_output_name
from racecar_rl.policy.frozen.operations import MAX_VALUES, OPERATIONS
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.probes import TOLERANCE, answers, probes
from racecar_rl.policy.weights import weight_shapes
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.sensors import Inputs

MAX_NODES = 2000


class Trace(NamedTuple):
    """What running a graph showed."""

    output: np.ndarray
    squashed: bool
    """By a final tanh."""
    weights: list[np.ndarray]
    """Each layer's weight and bias, in order, with PyTorch's axes."""


def thaw(frozen: bytes, metadata: ModelMetadata, source: str) -> Model:
    trace = _run(frozen, metadata, probes(metadata), source)
    dense = tuple(len(weight) for weight in trace.weights if weight.ndim == 2)[:-1]
    for hidden, kind, cropped in product(((), dense), get_args(NetworkKind), (True, False)):
        layers = {"network": kind, "cropped": cropped, "hidden_sizes": hidden}
        manifest = Manifest.model_construct(metadata=metadata, obstacles=None, bots=None, **layers)
        if weights := _fitted(trace.weights, weight_shapes(manifest.architecture)):
            model = Model(manifest, build_graph(manifest.architecture, weights))
            break
    else:
        widths = ", ".join(str(len(weight)) for weight in trace.weights[::2] if weight.ndim) or "none"
        raise InputError(
            f"{source} is not the network of its model_metadata.json, {metadata.network} with "
            f"{metadata.actions.size} outputs. The widths of its layers are: {widths}."
        )
    ours = answers(model, source, squashed=trace.squashed and metadata.squashed)
    if ours.shape != trace.output.shape or not np.allclose(ours, trace.output, TOLERANCE, TOLERANCE):
        raise InputError(
            f"{source} has the layers of the {kind} network, but computes something else with them: "
            "its scaling, strides, activations, pooling or kind of action space differ."
        )
    return model


def _run(frozen: bytes, metadata: ModelMetadata, inputs: Inputs, source: str) -> Trace:
    nodes = _nodes(frozen, source)
    output = name if (name := trained_output_name(metadata)) in nodes else output_name(metadata)
    values = {input_name(sensor, metadata): x for sensor, x in inputs.items()}
    if missing := next((name for name in (*values, output) if name not in nodes), None):
        raise InputError(f"{source} has no tensor {missing}, which its model_metadata.json calls for.")
    weights, pending, opened, room = [], [output], set(), 4 * MAX_VALUES
    while pending:
        node = nodes[pending[-1]]
        needs = [name.removesuffix(":0") for name in node.input if not name.startswith("^")]
        if node.name in values:
            pending.pop()
        elif unknown := [name for name in needs if name not in values]:
            if node.name in opened or not all(name in nodes for name in unknown):
                raise InputError(f"{source} is damaged: the inputs of {node.name} cannot be computed.")
            opened.add(node.name)
            pending += reversed(unknown)
        else:
            operands = [values[name] for name in needs]
            values[node.name] = value = _apply(node, operands, source)
            if node.op in ("Conv2D", "MatMul", "BiasAdd"):
                weights.append(operands[1].transpose(3, 2, 0, 1) if node.op == "Conv2D" else operands[1].T)
            if (room := room - value.size * (node.op != "Identity")) < 0:
                raise InputError(f"{source} is too large: it computes over {4 * MAX_VALUES:,} values.")
    return Trace(values[output], nodes[output].op == "Tanh", weights)


def _nodes(frozen: bytes, source: str) -> dict[str, Any]:
    try:
        graph = graph_pb2.GraphDef.FromString(frozen)
    except DecodeError as error:
        raise InputError(f"{source} is damaged, or is not a frozen TensorFlow graph.") from error
    if not 0 < len(graph.node) <= MAX_NODES:
        raise InputError(f"{source} has {len(graph.node):,} operations, not 1 to {MAX_NODES:,}.")
    return {node.name: node for node in graph.node}


def _apply(node: Any, operands: list[np.ndarray], source: str) -> np.ndarray:
    if node.op == "Placeholder":
        raise InputError(f"{source} takes {node.name}, which is no sensor of its model_metadata.json.")
    if node.op not in OPERATIONS:
        raise InputError(f"{source} uses {node.op}, at {node.name}. DeepRacer's frozen networks do not.")
    try:
        with np.errstate(all="ignore"):
            value = np.asarray(OPERATIONS[node.op](node.attr, *operands))
        if value.dtype.kind not in "fi":
            raise TypeError("its values are not numbers")
    except (ValueError, TypeError, LookupError, ArithmeticError, MemoryError) as error:
        raise InputError(f"{source} cannot be run at {node.name} ({node.op}): {error}.") from error
    return value


def _fitted(found: list[np.ndarray], shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    """Empty unless all fit. A dense layer fits a convolution of size 1."""
    if len(found) != len(shapes):
        return {}
    pairs = list(zip(found, shapes.values(), strict=True))
    if not all(shape in (x.shape, (*x.shape, 1, 1)) for x, shape in pairs):
        return {}
    return {name: x.reshape(shape).astype(np.float32) for name, (x, shape) in zip(shapes, pairs, strict=True)}
