"""Policy networks in PyTorch. Their parameters have the names of the ONNX graph's weights."""

import copy
import io
import math
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.policy.architecture import WINDOW, Architecture, Branch
from racecar_rl.policy.foreign import adapt
from racecar_rl.policy.graph import build_graph, weights_of
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.plugins import import_class
from racecar_rl.settings.sensors import input_shape


class Perceptron(nn.ModuleList):
    """Dense layers with a ReLU after each."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__(initialised(nn.Linear(a, b)) for a, b in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x).relu_()
        return x


class PolicyNetwork(nn.Module):
    """Gives logits, or the mean action, from inputs that are already pooled where the architecture pools."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        if not any(branch.convolutions for branch in architecture.branches):
            torch.set_num_threads(1)  # the products are too small to share, and idle threads spin
        self.architecture = architecture
        self.outputs, self.discrete = architecture.outputs, architecture.discrete
        self.branches = nn.ModuleList(_Branch(branch) for branch in architecture.branches)
        width = sum((branch.flat_size, *branch.dense)[-1] for branch in architecture.branches)
        self.middle = Perceptron((width, *architecture.middle))
        self.head = initialised(nn.Linear(architecture.middle[-1], architecture.outputs), gain=0.01)

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        return self.head(self.middle(self.embed(inputs)))

    def graph(self) -> bytes:
        return build_graph(self.architecture, _finite_weights(self))

    def load(self, graph: bytes) -> None:
        self.load_state_dict({name: torch.tensor(x) for name, x in weights_of(graph).items()})

    def embed(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """The outputs of the sensors' branches, side by side."""
        parts = [branch(inputs) for branch in self.branches]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


class CustomNetwork(nn.Module):
    """A user's module. It is traced once, and each later graph is that trace with new weights."""

    def __init__(self, path: str, metadata: ModelMetadata) -> None:
        super().__init__()
        self.outputs, self.discrete = metadata.actions.size, isinstance(metadata.actions, DiscreteActions)
        if not issubclass(kind := import_class(path), nn.Module):
            raise InputError(f"--network {path} is not a torch.nn.Module.")
        self.pooled = bool(getattr(kind, "pooled", True))
        if self.pooled:
            torch.set_num_threads(1)
        self._shapes = {name: input_shape(name, metadata, self.pooled) for name in metadata.sensors}
        try:
            self.module = kind(dict(self._shapes), self.outputs)
            self._trace = self._traced()
            adapt(self._trace, metadata)
        except Exception as error:
            raise InputError(f"--network {path} cannot be used: {type(error).__name__}: {error}") from error

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        outputs = self.module({name: inputs[name].float() for name in self._shapes})
        return outputs.softmax(dim=1) if self.discrete and torch.jit.is_tracing() else outputs

    def graph(self) -> bytes:
        model = copy.deepcopy(self._trace)
        model.graph.initializer.extend(
            numpy_helper.from_array(x, n) for n, x in _finite_weights(self).items()
        )
        return model.SerializeToString()

    def load(self, graph: bytes) -> None:
        tensors = {tensor.name: tensor for tensor in onnx.load_from_string(graph).graph.initializer}
        self.load_state_dict({n: torch.tensor(numpy_helper.to_array(tensors[n])) for n in self.state_dict()})

    def _traced(self) -> onnx.ModelProto:
        """Without the weights, whose names the nodes use."""
        names, file = list(self._shapes), io.BytesIO()
        blank = {name: torch.zeros(2, *shape) for name, shape in self._shapes.items()}
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            torch.onnx.export(
                self,
                (blank, {}),
                file,  # type: ignore[arg-type]
                input_names=names,
                output_names=["outputs"],
                dynamic_axes={name: {0: "batch"} for name in names},
                export_params=False,
                do_constant_folding=False,
                dynamo=False,  # the newer exporter takes seconds, and renames the weights
            )
        model = onnx.load_from_string(file.getvalue())
        sensors = [tensor for tensor in model.graph.input if tensor.name in names]
        # The exporter derives a weight from any other that happens to be equal now.
        nodes = [node for node in model.graph.node if node.output[0] not in self.state_dict()]
        model.graph.CopyFrom(helper.make_graph(nodes, "custom", sensors, model.graph.output))
        return model


def _finite_weights(network: nn.Module) -> dict[str, np.ndarray]:
    weights = {name: x.numpy(force=True) for name, x in network.state_dict().items()}
    if not all(np.isfinite(x).all() for x in weights.values()):
        raise RacecarError("Training diverged: the weights are no longer finite. Try a lower --lr.")
    return weights


class _Branch(nn.Module):
    def __init__(self, branch: Branch) -> None:
        super().__init__()
        self._branch = branch
        channels = (branch.shape[-1], *(layer.filters for layer in branch.convolutions))
        self.convolutions = nn.ModuleList(
            initialised(nn.Conv2d(width, *layer))
            for width, layer in zip(channels, branch.convolutions, strict=False)
        )
        self.dense = Perceptron((branch.flat_size, *branch.dense))

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        branch = self._branch
        x = inputs[branch.name]
        if branch.cropped:
            x = x[:, : WINDOW[0], : WINDOW[1]].flatten(1).to(torch.float32, copy=True)
            return x.sub_(x.mean(dim=1, keepdim=True)).mul_(branch.scale)
        x = x.to(torch.float32, copy=True).sub_(branch.offset).mul_(branch.scale)
        if self.convolutions:
            x = x.permute(0, 3, 1, 2)
            for convolution in self.convolutions:
                x = convolution(x).relu_()
            x = x.permute(0, 2, 3, 1)
        return self.dense(x.flatten(1))


def initialised(layer: nn.Linear | nn.Conv2d, gain: float = math.sqrt(2)) -> nn.Linear | nn.Conv2d:
    nn.init.normal_(layer.weight, std=gain / math.sqrt(layer.weight[0].numel()))
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer
