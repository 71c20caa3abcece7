"""PyTorch's fused Adam, through its function: the class imports a compiler, which takes over a second."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from racecar_rl.errors import RacecarError
from racecar_rl.state_dict import StateDict


def require_finite(losses: Tensor) -> None:
    if not losses.isfinite().all():
        raise RacecarError("Training diverged: the loss is no longer finite. Try a lower --lr.")


class Adam:
    def __init__(self, parameters: Iterable[Tensor], epsilon: float = 1e-8) -> None:
        self.parameters, self._epsilon = [x for x in parameters if x.numel()], epsilon
        self.reset()

    def reset(self) -> None:
        """Forget every gradient, and start afresh on the device that the parameters are now on."""
        self._means = [torch.zeros_like(x) for x in self.parameters]
        self._squares = [torch.zeros_like(x) for x in self.parameters]
        self._steps = [torch.zeros((), device=x.device) for x in self.parameters]

    def descend(self, loss: Tensor, rate: float) -> None:
        require_finite(loss)
        self.step(self.gradients(loss), rate)

    def gradients(self, loss: Tensor) -> list[Tensor]:
        # The fused step walks a gradient's memory beside its parameter's.
        return [x.contiguous() for x in torch.autograd.grad(loss, self.parameters)]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float | Tensor, part: slice = slice(None)) -> None:
        """Of the parameters in `part`."""
        # The moments of dead units decay into denormal numbers, which CPUs handle slowly.
        torch.set_flush_denormal(True)
        try:
            adam(
                params=self.parameters[part],
                grads=list(gradients[part]),
                exp_avgs=self._means[part],
                exp_avg_sqs=self._squares[part],
                max_exp_avg_sqs=[],
                state_steps=self._steps[part],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=self._epsilon,
                maximize=False,
            )
        finally:
            torch.set_flush_denormal(False)

    def save(self) -> StateDict:
        return {name: x.to("cpu", copy=True).numpy() for name, x in self._state().items()}

    def restore(self, saved: StateDict) -> None:
        for name, x in self._state().items():
            if name in saved:
                x.copy_(torch.tensor(saved[name]))

    def _state(self) -> dict[str, Tensor]:
        kinds = {"mean": self._means, "square": self._squares, "steps": self._steps}
        return {f"{i}/{kind}": x for kind, tensors in kinds.items() for i, x in enumerate(tensors)}
