"""Named weights in one flat array, which PyTorch trains and NumPy reads."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from racecar_rl.sim.saved import Saved, copy_into

MAX_NORM, DECAY = 10.0, 1e-6
_MEMORY, _SQUARES_MEMORY, _EPSILON = 0.9, 0.999, 1e-8


class Optimiser:
    """Adam or SGD. torch.optim takes seconds to import, and longer over a step than this network does."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], sgd: bool) -> None:
        sizes, self._sgd = [math.prod(shape) for shape in shapes.values()], sgd
        self._flat, self._mean, self._square = torch.zeros(3, sum(sizes)).numpy()
        parts = np.split(self._flat, np.cumsum(sizes)[:-1])
        self.arrays = {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}
        self.tensors = {name: torch.from_numpy(x).requires_grad_() for name, x in self.arrays.items()}
        self._steps = np.zeros((), int)

    def step(self, loss: torch.Tensor, rate: float) -> None:
        flat, mean, square = map(torch.from_numpy, (self._flat, self._mean, self._square))
        gradient = torch.cat([x.ravel() for x in torch.autograd.grad(loss, list(self.tensors.values()))])
        gradient.mul_(MAX_NORM / max(gradient.norm().item(), MAX_NORM)).add_(flat, alpha=DECAY)
        self._steps += 1
        if self._sgd:
            flat.sub_(gradient, alpha=rate)
            return
        mean.lerp_(gradient, 1 - _MEMORY)
        square.lerp_(gradient.square_().add_(_EPSILON**2), 1 - _SQUARES_MEMORY)
        rate *= math.sqrt(1 - _SQUARES_MEMORY ** int(self._steps)) / (1 - _MEMORY ** int(self._steps))
        flat.addcdiv_(mean, square.sqrt(), value=-rate)

    def reset(self) -> None:
        for x in self.save().values():
            x[...] = 0

    def save(self) -> Saved:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def restore(self, saved: Saved) -> None:
        copy_into(self.save(), saved)
