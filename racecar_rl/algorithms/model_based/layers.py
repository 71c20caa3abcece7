"""Dense layers as a function of one flat vector of weights, or of a stack of such vectors."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from racecar_rl.errors import RacecarError
from racecar_rl.policy.state.perceptron import Activation


class Layers:
    def __init__(self, sizes: Sequence[int], activation: Activation) -> None:
        torch.set_num_threads(1)  # the products are too small to share, and idle threads spin
        self._activation = torch.tanh if activation == "tanh" else functional.silu
        self.shapes: dict[str, tuple[int, int]] = {}
        for i, (a, b) in enumerate(pairwise(sizes)):
            self.shapes |= {f"{i}.weight": (a, b), f"{i}.bias": (1, b)}

    def initial(self, random: np.random.Generator, last_gain: float) -> Tensor:
        weights = {name: np.zeros(shape) for name, shape in self.shapes.items()}
        for name in (names := list(self.shapes)[::2]):
            gain = last_gain if name == names[-1] else 1.0
            weights[name] = random.normal(0, gain / math.sqrt(len(weights[name])), self.shapes[name])
        return self.flatten(weights)

    def __call__(self, flat: Tensor, x: Tensor) -> Tensor:
        """[..., weight] and [..., row, input] give [..., row, output]."""
        return self.apply(self.split(flat), x)

    def apply(self, parts: Sequence[Tensor], x: Tensor) -> Tensor:
        for i, (weight, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            x = (self._activation(x) if i else x) @ weight + bias
        return x

    def split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([a * b for a, b in self.shapes.values()], dim=-1)
        return [part.unflatten(-1, shape) for part, shape in zip(parts, self.shapes.values(), strict=True)]

    def named(self, flat: Tensor) -> dict[str, np.ndarray]:
        """As `perceptron_graph` takes them."""
        if not flat.isfinite().all():
            raise RacecarError("Training diverged: the weights are no longer finite. Try a lower --lr.")
        return {name: x.numpy() for name, x in zip(self.shapes, self.split(flat.detach()), strict=True)}

    def flatten(self, named: Mapping[str, np.ndarray]) -> Tensor:
        return torch.cat([torch.tensor(named[name]).float().flatten(-2) for name in self.shapes], dim=-1)
