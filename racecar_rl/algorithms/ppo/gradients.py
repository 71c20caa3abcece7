"""The gradients of PPO's loss for networks of dense layers, worked out by hand.

PyTorch's own take several times as long, since each of their hundred small operations needs the
interpreter, which the thread that drives needs too. Here one kernel does all but the first layer's two
large products. `Ppo.loss` is the definition that it must agree with.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401 - its BLAS multiplies for the kernels, and must be loaded to be limited
import torch
from llvmlite.binding import get_host_cpu_features  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from racecar_rl.algorithms.model_free.learner import Critic
from racecar_rl.kernels import allocating_kernel, device
from racecar_rl.policy.network import PolicyNetwork

PRECISION = torch.bfloat16 if get_host_cpu_features().get("avx512bf16") else torch.float32
"""Of the first layer's products, which take a third of the time in bfloat16 on a processor that has it."""


class Coefficients(NamedTuple):
    clip: float
    entropy: float
    huber: bool


class _Layers(NamedTuple):
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    weight_gradients: tuple[np.ndarray, ...]
    bias_gradients: tuple[np.ndarray, ...]


class _Steps(NamedTuple):
    actions: np.ndarray
    """[step, value]. A discrete action is its number."""
    log_probabilities: np.ndarray
    gains: np.ndarray
    targets: np.ndarray
    features: np.ndarray


class DenseGradients:
    """Each call leaves the gradients of a batch of the loaded steps in `of`, by parameter."""

    def __init__(self, actor: PolicyNetwork, critic: Critic, log_deviation: Tensor) -> None:
        threadpool_limits(1, "blas")  # the products are too small to share, and idle threads spin
        parameters = (*actor.parameters(), *critic.parameters(), log_deviation)
        self.of = {parameter: torch.empty_like(parameter) for parameter in parameters}
        self._first, self._embed = next(actor.middle.parameters()), actor.embed
        self._actor = self._layers(*actor.middle, actor.head)
        self._critic = self._layers(*critic.body, critic.head)
        self._deviation = log_deviation.detach().numpy(), self.of[log_deviation].numpy()

        # One blank step, so that compiling is part of the start and not of a run's --seconds.
        blank = {branch.name: torch.zeros(1, *branch.shape) for branch in actor.architecture.branches}
        blank |= dict.fromkeys(_Steps._fields, torch.zeros(1)) | {"actions": torch.zeros(1, 2)}
        self.load(blank | {"features": torch.zeros(1, self._critic.weights[0].shape[1])})
        self(torch.tensor([0]), Coefficients(0.0, 0.0, False))

    def load(self, steps: Mapping[str, Tensor]) -> None:
        self._inputs = self._embed(steps).to(PRECISION)
        columns = {**steps, "actions": steps["actions"].view(len(self._inputs), -1)}
        self._steps = _Steps(*(columns[name].float().contiguous().numpy() for name in _Steps._fields))

    @torch.no_grad()
    def __call__(self, indices: Tensor, coefficients: Coefficients) -> Tensor:
        """Returns the value loss and the entropy."""
        inputs = self._inputs.index_select(0, indices)
        products = (inputs @ self._first.to(PRECISION).T).float().numpy()
        slopes, *figures = _back_propagate(
            products, indices.numpy(), self._steps, self._actor, self._critic, *self._deviation, coefficients
        )
        self.of[self._first].copy_(torch.from_numpy(slopes).to(PRECISION).T @ inputs)
        return torch.tensor(figures)

    def _layers(self, *layers: nn.Module) -> _Layers:
        weights, biases = zip(*(layer.parameters() for layer in layers), strict=True)
        groups = weights, biases, [self.of[x] for x in weights], [self.of[x] for x in biases]
        return _Layers(*(tuple(x.detach().numpy() for x in group) for group in groups))


@allocating_kernel
def _back_propagate(
    products: np.ndarray,
    indices: np.ndarray,
    steps: _Steps,
    actor: _Layers,
    critic: _Layers,
    log_deviation: np.ndarray,
    deviation_gradient: np.ndarray,
    coefficients: Coefficients,
) -> tuple[np.ndarray, float, float]:
    """From the products of the actor's first layer: the loss's slopes by them, and the two figures."""
    features = np.empty((len(indices), steps.features.shape[1]), np.float32)
    for row in range(len(indices)):
        for column in range(features.shape[1]):
            features[row, column] = steps.features[indices[row], column]
    policy = _forward(products, actor)
    values = _forward(np.dot(features, critic.weights[0].T), critic)

    for i in range(len(log_deviation)):
        deviation_gradient[i] = -coefficients.entropy
    share, value_loss, entropy = 1 / len(indices), 0.0, 0.0
    for row in range(len(indices)):
        outputs, step = policy[-1][row], indices[row]
        if len(log_deviation):
            entropy += _gaussian(outputs, steps, step, log_deviation, deviation_gradient, coefficients, share)
        else:
            entropy += _categorical(outputs, steps, step, coefficients, share)
        miss = values[-1][row, 0] - steps.targets[step]
        slope = min(max(miss, -1.0), 1.0) if coefficients.huber else miss
        value_loss += slope * (miss - slope / 2)
        values[-1][row, 0] = slope * share

    np.dot(_backward(values, critic).T, features, critic.weight_gradients[0])
    return _backward(policy, actor), value_loss * share, entropy * share


@allocating_kernel
def _forward(products: np.ndarray, layers: _Layers) -> Any:
    """Every layer's outputs, from the first one's products."""
    outputs = [products]
    for i in range(len(layers.weights)):
        if i:
            outputs.append(np.dot(outputs[-1], layers.weights[i].T))
        x, bias = outputs[-1], layers.biases[i]
        least = np.float32(0.0 if i < len(layers.weights) - 1 else -math.inf)
        for row in range(x.shape[0]):
            for column in range(x.shape[1]):
                total = x[row, column] + bias[column]
                x[row, column] = least if total < least else total
    return outputs


@allocating_kernel
def _backward(outputs: Any, layers: _Layers) -> np.ndarray:
    """The last outputs have been replaced by the loss's slopes. Returns its slopes by the first products."""
    slopes = outputs[-1]
    for i in range(len(layers.weights) - 1, -1, -1):
        sums = layers.bias_gradients[i]
        sums.fill(0)
        for row in range(slopes.shape[0]):
            for column in range(slopes.shape[1]):
                sums[column] += slopes[row, column]
        if i:
            below = outputs[i - 1]
            np.dot(slopes.T, below, layers.weight_gradients[i])
            slopes = np.dot(slopes, layers.weights[i])
            for row in range(below.shape[0]):
                for column in range(below.shape[1]):
                    slopes[row, column] *= np.float32(below[row, column] > 0)
    return slopes


@device
def _pull(log_probability: float, steps: _Steps, step: int, clip: float) -> float:
    """The slope of the clipped surrogate loss by an action's log-probability."""
    ratio, gain = math.exp(log_probability - steps.log_probabilities[step]), steps.gains[step]
    is_clipped = ratio > 1 + clip if gain > 0 else ratio < 1 - clip
    return 0.0 if is_clipped else -gain * ratio


@device
def _categorical(
    logits: np.ndarray, steps: _Steps, step: int, coefficients: Coefficients, share: float
) -> float:
    """Replaces the logits by the loss's slopes, and returns the entropy."""
    largest, total, weighted = logits[0], 0.0, 0.0
    for i in range(len(logits)):
        largest = max(largest, logits[i])
    for i in range(len(logits)):
        odds = math.exp(logits[i] - largest)
        total += odds
        weighted += odds * (logits[i] - largest)
    entropy, normaliser = math.log(total) - weighted / total, np.float32(largest + math.log(total))
    action = int(steps.actions[step, 0])
    pull = _pull(logits[action] - normaliser, steps, step, coefficients.clip)
    for i in range(len(logits)):
        log = logits[i] - normaliser
        chance = math.exp(log) if log > -30 else 0.0  # smaller slopes would be slow, denormal numbers
        logits[i] = share * (
            pull * ((i == action) - chance) + coefficients.entropy * chance * (log + entropy)
        )
    return entropy


@device
def _gaussian(
    means: np.ndarray,
    steps: _Steps,
    step: int,
    log_deviation: np.ndarray,
    deviation_gradient: np.ndarray,
    coefficients: Coefficients,
    share: float,
) -> float:
    """The same for the means of a continuous action. It also adds to the gradient of their deviation."""
    normaliser = squares = 0.0
    for i in range(len(means)):
        means[i] = (steps.actions[step, i] - means[i]) * math.exp(-log_deviation[i])
        squares += means[i] ** 2
        normaliser += log_deviation[i] + math.log(2 * math.pi) / 2
    pull = share * _pull(-squares / 2 - normaliser, steps, step, coefficients.clip)
    for i in range(len(means)):
        deviation_gradient[i] += pull * (means[i] ** 2 - 1)
        means[i] *= pull * math.exp(-log_deviation[i])
    return normaliser + len(means) / 2
