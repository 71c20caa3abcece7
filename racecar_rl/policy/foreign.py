"""Makes a policy of an ONNX graph that we did not write, by giving it the inputs and output of our own."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from racecar_rl.errors import InputError
from racecar_rl.policy.graph import OUTPUT, GraphBuilder
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.sensors import CAMERAS, input_shape

_OLDEST_OPSET = 11
_INTEGERS = (TensorProto.INT32, TensorProto.INT64)


def adapt(model: onnx.ModelProto, metadata: ModelMetadata) -> bool:
    """Changes `model`, and says whether it takes pooled images. Raises InputError if it cannot drive."""
    if not any(not each.domain and each.version >= _OLDEST_OPSET for each in model.opset_import):
        raise InputError(f"it needs ONNX opset {_OLDEST_OPSET} or later.")
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {tensor.name: tensor for tensor in graph.input if tensor.name not in constants}
    if len(inputs) == len(metadata.sensors) == 1:
        inputs = dict(zip(metadata.sensors, inputs.values(), strict=True))
    if inputs.keys() != set(metadata.sensors):
        raise InputError(
            f"its inputs are {', '.join(inputs) or 'none'}, and they must be named after the model "
            f"metadata's sensors: {', '.join(metadata.sensors)}."
        )
    if not graph.output:
        raise InputError("it has no output.")
    _rename(graph, {tensor.name: f"own/{tensor.name}" for tensor in (*inputs.values(), *graph.output)})
    before, after = GraphBuilder({}), GraphBuilder({})
    before.scope, after.scope = "before/", "after/"
    pooled = [_adapt_input(before, name, tensor, metadata) for name, tensor in inputs.items()]
    _adapt_output(after, graph.output[0], metadata)
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["batch", metadata.actions.size])
    nodes = [*before.nodes, *graph.node, *after.nodes]
    weights = [*graph.initializer, *before.constants, *after.constants]
    adapted = helper.make_graph(nodes, "racecar_rl", before.inputs, [output], weights)
    adapted.value_info.extend(before.pooled)
    graph.CopyFrom(adapted)
    return any(pooled)


def _adapt_input(
    graph: GraphBuilder, name: str, tensor: onnx.ValueInfoProto, metadata: ModelMetadata
) -> bool:
    batch, *shape = _shape(tensor) or [None]
    if batch is not None:
        raise InputError(
            f"its {name} input takes a batch of exactly {batch}. The first axis must take any size: "
            "give torch.onnx.export dynamic_axes or dynamic_shapes."
        )
    layouts: dict[tuple, tuple[tuple[int, ...], bool]] = {}
    for pooled in (True, False) if name in CAMERAS else (False,):
        ours = input_shape(name, metadata, pooled)
        layouts[ours[-1], *ours[:-1]] = layouts[ours] = ours, pooled
    if tuple(shape) not in layouts:
        wanted = " or ".join(str(["batch", *each]) for each in reversed(layouts))
        raise InputError(f"its {name} input has the shape {['batch', *shape]}, and it must be {wanted}.")
    ours, pooled = layouts[tuple(shape)]
    x = graph.input(name, ours, pooled)
    if tuple(shape) != ours:
        x = graph.add("Transpose", x, perm=(0, 3, 1, 2))
    if (kind := tensor.type.tensor_type.elem_type) in (TensorProto.UINT8, *_INTEGERS):
        x = graph.add("Round", x)
    graph.add("Cast", x, to=kind, output=tensor.name)
    return pooled


def _adapt_output(graph: GraphBuilder, tensor: onnx.ValueInfoProto, metadata: ModelMetadata) -> None:
    size, shape = metadata.actions.size, _shape(tensor)[1:]
    x = graph.add("Cast", tensor.name, to=TensorProto.FLOAT)
    if tensor.type.tensor_type.elem_type in _INTEGERS and isinstance(metadata.actions, DiscreteActions):
        x = graph.add("Equal", graph.add("Flatten", x), graph.constant(np.arange(size, dtype=np.float32)))
    elif shape not in ([size], [None]) and tensor.type.tensor_type.HasField("shape"):
        raise InputError(
            f"its first output has the shape {['batch', *shape]}. For the model metadata's action_space "
            f"it must be {['batch', size]}, or with discrete actions the chosen one's number."
        )
    graph.add("Cast", x, to=TensorProto.FLOAT, output=OUTPUT)


def _shape(tensor: onnx.ValueInfoProto) -> list[int | None]:
    """None for an axis of any size."""
    return [axis.dim_value or None for axis in tensor.type.tensor_type.shape.dim]


def _rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for tensor in (*graph.input, *graph.output):
        tensor.name = names.get(tensor.name, tensor.name)
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [names.get(name, name) for name in ends]
        for attribute in node.attribute:
            _rename(attribute.g, names)
