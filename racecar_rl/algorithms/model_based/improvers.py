"""One policy update from imagined rollouts: ME-TRPO, ME-PPO and MB-MPO."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from racecar_rl.algorithms.adam import Adam
from racecar_rl.algorithms.model_based.rollouts import Environment, GaussianActor, ImaginedBatch, imagine
from racecar_rl.settings.training import TrainingSettings

CLIP, PASSES, PPO_RATE = 0.3, 5, 3e-3


class MeTrpo:
    def __init__(self, settings: TrainingSettings, actor: GaussianActor, random: np.random.Generator) -> None:
        self._settings, self.actor, self._random = settings, actor, random
        self.weights = actor.initial(random)

    def update(self, world: Environment) -> dict[str, float]:
        """Returns figures for the log."""
        batch = self.imagine(world, self.weights[None])
        return self._improve(batch) | _returns(batch)

    def imagine(self, world: Environment, weights: Tensor) -> ImaginedBatch:
        return imagine(world, self.actor, weights, self._settings, self._random)

    def measure(self, weights: Tensor, batch: ImaginedBatch) -> tuple[Tensor, Tensor]:
        """The objective, and the mean KL divergence from the policies that drew the batch."""
        policy = self.actor(weights, batch.views)
        objective = batch.mean(batch.ratios(policy) * batch.advantages)
        return objective, batch.mean(policy.kl_from(batch.drawn_from))

    def _improve(self, batch: ImaginedBatch) -> dict[str, float]:
        self.weights, figures = trpo_step(
            self.weights, lambda w: self.measure(w, batch), self._settings.max_kl
        )
        return figures


class MePpo(MeTrpo):
    def __init__(self, settings: TrainingSettings, actor: GaussianActor, random: np.random.Generator) -> None:
        super().__init__(settings, actor, random)
        self._moving = self.weights.clone().requires_grad_()
        self._optimiser = Adam([self._moving])

    def _improve(self, batch: ImaginedBatch) -> dict[str, float]:
        self._moving.data, before = self.weights.clone(), self.measure(self.weights, batch)
        for _ in range(PASSES):
            ratios = batch.ratios(self.actor(self._moving, batch.views))
            gains = torch.minimum(
                ratios * batch.advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * batch.advantages
            )
            self._optimiser.descend(-batch.mean(gains), PPO_RATE)
        self.weights = self._moving.detach().clone()
        names = ("objective_before", "kl_before", "objective_after", "kl_after")
        return dict(zip(names, map(float, (*before, *self.measure(self.weights, batch))), strict=True))


class MbMpo(MeTrpo):
    """Learns weights that one gradient step adapts to any member. The world ties each task to one."""

    adapted: Tensor
    """[task, weight], from the last update."""

    def __init__(self, settings: TrainingSettings, actor: GaussianActor, random: np.random.Generator) -> None:
        super().__init__(settings, actor, random)
        self.tasks = settings.members * settings.tasks_per_member

    def update(self, world: Environment) -> dict[str, float]:
        before = self.imagine(world, self.weights.expand(self.tasks, -1))
        self.adapted = self.adapt(self.weights, before)
        after = self.imagine(world, self.adapted)
        self.weights, figures = trpo_step(
            self.weights, lambda w: self.measure(self.adapt(w, before), after), self._settings.max_kl
        )
        return figures | _returns(after)

    def adapt(self, weights: Tensor, batch: ImaginedBatch) -> Tensor:
        """[task, weight] after the inner step. Gradients pass through that step, if `weights` has any."""
        copies = weights.expand(self.tasks, -1)
        copies = copies if weights.requires_grad else copies.clone().requires_grad_()
        policy, by_ratio = self.actor(copies, batch.views), self._settings.inner_objective == "ratio"
        likelihoods = batch.ratios(policy) if by_ratio else policy.log_probability(batch.actions)
        gain = batch.mean(likelihoods * batch.advantages)
        (gradients,) = torch.autograd.grad(self.tasks * gain, copies, create_graph=weights.requires_grad)
        return weights + self._settings.inner_rate * gradients


def improver_for(settings: TrainingSettings, actor: GaussianActor, random: np.random.Generator) -> MeTrpo:
    method = MbMpo if settings.algorithm == "mb-mpo" else MePpo if settings.optimiser == "ppo" else MeTrpo
    return method(settings, actor, random)


def _returns(batch: ImaginedBatch) -> dict[str, float]:
    steps = int(batch.shares.count_nonzero())
    return {
        "imagined_return": batch.rewards.sum(axis=2).mean(),
        "imagined_step_reward": batch.rewards.sum() / steps,
    }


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
