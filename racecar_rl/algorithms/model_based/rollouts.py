"""A Gaussian policy, its rollouts in an imagined world, and their advantages."""

import math
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from racecar_rl.algorithms.model_based.layers import Layers
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.state.perceptron import perceptron_graph
from racecar_rl.settings.training import TrainingSettings

HIDDEN = (32, 32)
FIRST_DEVIATION, LEAST_DEVIATION = 0.7, 0.2
"""A policy that always has some noise to recover from keeps a margin for the model's errors."""
GAE_LAMBDA, RIDGE = 0.95, 1e-5


class Environment(Protocol):
    def reset(self, count: int) -> np.ndarray:
        """[count, view]."""

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The next views, the rewards, and which rollouts are over."""


class Gaussian(NamedTuple):
    mean: Tensor
    deviation: Tensor

    def log_probability(self, actions: Tensor) -> Tensor:
        """But for a constant."""
        return -(((actions - self.mean) / self.deviation).square() / 2 + self.deviation.log()).sum(-1)

    def kl_from(self, old: "Gaussian") -> Tensor:
        spread = (old.deviation.square() + (old.mean - self.mean).square()) / self.deviation.square()
        return ((self.deviation / old.deviation).log() + (spread - 1) / 2).sum(-1)


class GaussianActor:
    """Its weights are those of the layers, then the log of each action's deviation above the least."""

    def __init__(self, views: int, actions: int) -> None:
        self.layers, self._actions = Layers((views, *HIDDEN, actions), "tanh"), actions

    def initial(self, random: np.random.Generator) -> Tensor:
        return self._join(self.layers.initial(random, 0.01), (FIRST_DEVIATION,) * self._actions)

    def graph(self, weights: Tensor) -> bytes:
        """From views to the mean action."""
        return perceptron_graph(self.layers.named(self.parts(weights)[0]), "tanh")

    def restore(self, graph: bytes, deviation: tuple[float, ...]) -> Tensor:
        return self._join(self.layers.flatten(weights_of(graph)), deviation)

    def _join(self, flat: Tensor, deviation: tuple[float, ...]) -> Tensor:
        return torch.cat([flat, torch.tensor([math.log(max(x - LEAST_DEVIATION, 1e-6)) for x in deviation])])

    def parts(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The layers' weights and the deviation."""
        return weights[..., : -self._actions], LEAST_DEVIATION + weights[..., -self._actions :].exp()

    def __call__(self, weights: Tensor, views: Tensor) -> Gaussian:
        flat, deviation = self.parts(weights)
        return Gaussian(self.layers(flat, views), deviation.unsqueeze(-2))


class ImaginedBatch(NamedTuple):
    """Tensors are [task, sample, ...]."""

    views: Tensor
    actions: Tensor
    advantages: Tensor
    shares: Tensor
    """Each sample's weight in its task's mean. It is 0 once its rollout is over."""
    drawn_from: Gaussian
    rewards: np.ndarray
    """[task, rollout, step]."""

    def mean(self, values: Tensor) -> Tensor:
        return (values * self.shares).sum(-1).mean()

    def ratios(self, policy: Gaussian) -> Tensor:
        return (policy.log_probability(self.actions) - self.drawn_from.log_probability(self.actions)).exp()


@torch.no_grad()
def imagine(
    world: Environment,
    actor: GaussianActor,
    weights: Tensor,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> ImaginedBatch:
    """The tasks of `weights` [task, weight] share the rollouts. A task's are one block of the world's."""
    tasks, (flat, deviation) = len(weights), actor.parts(weights)
    rollouts = max(settings.imagined_rollouts // tasks, 1)
    parts, deviation = actor.layers.split(flat), deviation[:, None]
    view, over, taken = world.reset(tasks * rollouts), np.zeros(tasks * rollouts, bool), []
    for _ in range(settings.imagined_steps):
        mean = actor.layers.apply(parts, torch.from_numpy(view).unflatten(0, (tasks, rollouts))).numpy()
        actions = mean + deviation.numpy() * random.standard_normal(mean.shape, np.float32)
        after, rewards, ended = world.step(actions.reshape(len(view), -1))
        taken.append([x.reshape(tasks, rollouts, -1) for x in (view, mean, actions, rewards * ~over, ~over)])
        view, over = after, over | ended
    views, means, actions, rewards, valid = (np.stack(x, axis=2) for x in zip(*taken, strict=True))
    rewards, valid = rewards[..., 0], valid[..., 0]
    gains = np.stack([advantages(*task, settings) for task in zip(views, rewards, valid, strict=True)])
    shares = valid / valid.sum(axis=(1, 2), keepdims=True)
    views_, actions_, gains_, shares_, means_ = (
        torch.tensor(x, dtype=weights.dtype).flatten(1, 2) for x in (views, actions, gains, shares, means)
    )
    return ImaginedBatch(views_, actions_, gains_, shares_, Gaussian(means_, deviation), rewards)


def advantages(
    views: np.ndarray, rewards: np.ndarray, valid: np.ndarray, settings: TrainingSettings
) -> np.ndarray:
    """[rollout, step]: GAE, against a baseline that is linear in simple features."""
    state, discount = views.clip(-10, 10).astype(np.float64), settings.discount_factor
    time = np.broadcast_to(np.arange(valid.shape[1])[:, None] / 100, (*valid.shape, 1))
    features = torch.tensor(
        np.concatenate([state, state**2, time ** np.arange(4)], axis=2) * valid[..., None]
    )
    rows, returns = features.flatten(0, 1), torch.tensor(discounted(rewards, discount)).flatten()
    fit = torch.linalg.solve(rows.T @ rows + RIDGE * torch.eye(rows.shape[1]), rows.T @ returns)
    values = np.pad((features @ fit).numpy(), ((0, 0), (0, 1)))
    gains = discounted(rewards + discount * values[:, 1:] - values[:, :-1], discount * GAE_LAMBDA)
    if settings.advantages != "raw":
        zero = gains[valid].min() if settings.advantages == "positive" else gains[valid].mean()
        gains = (gains - zero) / (gains[valid].std() + 1e-8)
    return gains * valid


def discounted(values: np.ndarray, discount: float) -> np.ndarray:
    """The sum from each step on, along the last axis."""
    sums = values.astype(np.float64)
    for step in reversed(range(values.shape[-1] - 1)):
        sums[..., step] += discount * sums[..., step + 1]
    return sums
