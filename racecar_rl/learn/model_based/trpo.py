"""One trust-region step on a flat vector of weights."""

from collections.abc import Callable

import torch
from torch import Tensor

ITERATIONS, DAMPING = 10, 1e-3
SHRINK, TRIES = 0.8, 15


def conjugate_gradient(
    product: Callable[[Tensor], Tensor], b: Tensor, iterations: int = ITERATIONS
) -> Tensor:
    """The x for which product(x) is b, for a symmetric positive product."""
    x, residual, direction, size = torch.zeros_like(b), b, b, b @ b
    for _ in range(iterations):
        if size < 1e-20:
            break
        bent = product(direction)
        rate = size / (direction @ bent)
        x, residual = x + rate * direction, residual - rate * bent
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return x


def trpo_step(
    weights: Tensor, measure: Callable[[Tensor], tuple[Tensor, Tensor]], max_kl: float
) -> tuple[Tensor, dict[str, float]]:
    """`measure` gives the objective, and the mean KL divergence from the policy that `weights` are now.

    Returns figures for the log too. The weights stay unless a step is both better and within the bound.
    """
    start = weights.detach().requires_grad_()
    objective, kl = measure(start)
    (gradient,) = torch.autograd.grad(objective, start, retain_graph=True)
    (slope,) = torch.autograd.grad(kl, start, create_graph=True)

    def fisher(vector: Tensor) -> Tensor:
        return torch.autograd.grad(slope, start, vector, retain_graph=True)[0] + DAMPING * vector

    direction = conjugate_gradient(fisher, gradient)
    step = direction * torch.sqrt(2 * max_kl / (direction @ fisher(direction)))
    before = {"objective_before": objective.item(), "kl_before": kl.item()}
    for attempt in range(TRIES):
        moved = weights + SHRINK**attempt * step
        after, moved_kl = (x.item() for x in measure(moved))
        if after > objective.item() and moved_kl <= max_kl:
            return moved, before | {"objective_after": after, "kl_after": moved_kl}
    return weights, before | {"objective_after": objective.item(), "kl_after": kl.item()}
