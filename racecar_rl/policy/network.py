"""A policy network in PyTorch. Its parameters have the names of the ONNX graph's weights."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from racecar_rl.policy.architecture import WINDOW, Architecture, Branch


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
        self.architecture = architecture
        self.branches = nn.ModuleList(_Branch(branch) for branch in architecture.branches)
        width = sum((branch.flat_size, *branch.dense)[-1] for branch in architecture.branches)
        self.middle = Perceptron((width, *architecture.middle))
        self.head = initialised(nn.Linear(architecture.middle[-1], architecture.outputs), gain=0.01)

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        return self.head(self.middle(self.embed(inputs)))

    def embed(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """The outputs of the sensors' branches, side by side."""
        parts = [branch(inputs) for branch in self.branches]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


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
