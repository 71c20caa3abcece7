"""Named weights in one flat array, which PyTorch trains and NumPy reads."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from racecar_rl.learn.adam import Adam

MAX_NORM, DECAY = 10.0, 1e-6


class Optimiser:
    """Adam or SGD, with clipped gradients and weight decay."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], sgd: bool) -> None:
        sizes, self._sgd = [math.prod(shape) for shape in shapes.values()], sgd
        self._flat = torch.zeros(sum(sizes))
        parts = np.split(self._flat.numpy(), np.cumsum(sizes)[:-1])
        self.arrays = {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}
        self.tensors = {name: torch.from_numpy(x).requires_grad_() for name, x in self.arrays.items()}
        self.adam = Adam([self._flat])

    def step(self, loss: torch.Tensor, rate: float) -> None:
        gradient = torch.cat([x.ravel() for x in torch.autograd.grad(loss, list(self.tensors.values()))])
        gradient.mul_(MAX_NORM / max(gradient.norm().item(), MAX_NORM)).add_(self._flat, alpha=DECAY)
        if self._sgd:
            self._flat.sub_(gradient, alpha=rate)
        else:
            self.adam.step([gradient], rate)
