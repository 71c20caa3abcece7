"""PPO's passes over a rollout for networks of dense layers, as one kernel that never needs the interpreter.

The gradients are worked out by hand. `Ppo.loss` is the definition that they must agree with.
"""

import math
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import device, kernel
from racecar_rl.matrices import multiply
from racecar_rl.policy.dense import CHUNK, Encoded, Layers, forward

EPSILON, _FIRST_DECAY, _SECOND_DECAY = 1e-5, 0.9, 0.999
_TINY = np.float32(1e-30)
"""The moments of dead units would decay into denormal numbers, which processors handle slowly."""


class Coefficients(NamedTuple):
    clip: float
    entropy: float
    huber: bool
    actor_rate: float
    critic_rate: float


class Targets(NamedTuple):
    """For each step."""

    actions: np.ndarray
    """[step, value]. A discrete action is its number."""
    log_probabilities: np.ndarray
    gains: np.ndarray
    returns: np.ndarray


class Trainable(NamedTuple):
    """A network, and the room to train it."""

    layers: Layers
    gradients: Layers
    activations: tuple[np.ndarray, ...]
    slopes: tuple[np.ndarray, ...]
    """Of the loss, by each activation before its ReLU."""
    transposed: tuple[np.ndarray, ...]
    """Each layer's weights, but the first's."""
    outputs: int
    adam: np.ndarray
    """[4, weight]: the flat weights, their gradients, and those gradients' two moments."""


@kernel
def fit(
    batches: np.ndarray,
    ends: np.ndarray,
    count: int,
    seen: Encoded,
    features: Encoded,
    targets: Targets,
    actor: Trainable,
    critic: Trainable,
    deviation: np.ndarray,
    coefficients: Coefficients,
) -> tuple[float, float]:
    """One step of Adam for each of the batches, after `count` earlier ones. `deviation` is like `adam`.

    Returns the last batch's value loss and entropy.
    """
    value_loss = entropy = 0.0
    for number in range(len(ends)):
        batch = batches[ends[number - 1] if number else 0 : ends[number]]
        share, value_loss, entropy = 1 / len(batch), 0.0, 0.0
        for i in range(deviation.shape[1]):
            deviation[1, i] = -coefficients.entropy
        for first in range(0, len(batch), CHUNK):
            chunk = batch[first : first + CHUNK]
            forward(seen, chunk, actor.layers, actor.activations)
            entropy += share * _policy_slopes(chunk, targets, actor, deviation, coefficients, share)
            _backward(actor, len(chunk), first > 0)
        _adam(actor.adam, coefficients.actor_rate, count + number + 1)
        _adam(deviation, coefficients.actor_rate, count + number + 1)
        for first in range(0, len(batch), CHUNK):
            chunk = batch[first : first + CHUNK]
            forward(features, chunk, critic.layers, critic.activations)
            for row in range(len(chunk)):
                miss = critic.activations[-1][row, 0] - targets.returns[chunk[row]]
                slope = min(max(miss, -1.0), 1.0) if coefficients.huber else miss
                value_loss += share * slope * (miss - slope / 2)
                critic.slopes[-1][row, 0] = slope * share
            _backward(critic, len(chunk), first > 0)
        _adam(critic.adam, coefficients.critic_rate, count + number + 1)
    return value_loss, entropy


@device
def _policy_slopes(
    chunk: np.ndarray,
    targets: Targets,
    actor: Trainable,
    deviation: np.ndarray,
    coefficients: Coefficients,
    share: float,
) -> float:
    """Returns the sum of the steps' entropies."""
    entropy = 0.0
    for row in range(len(chunk)):
        outputs, slopes = actor.activations[-1][row], actor.slopes[-1][row, : actor.outputs]
        if deviation.shape[1]:
            entropy += _gaussian(outputs, slopes, targets, chunk[row], deviation, coefficients, share)
        else:
            entropy += _categorical(outputs, slopes, targets, chunk[row], coefficients, share)
    return entropy


@device
def _categorical(
    logits: np.ndarray,
    slopes: np.ndarray,
    targets: Targets,
    step: int,
    coefficients: Coefficients,
    share: float,
) -> float:
    largest, total, weighted = logits[0], 0.0, 0.0
    for i in range(len(slopes)):
        largest = max(largest, logits[i])
    for i in range(len(slopes)):
        slopes[i] = math.exp(logits[i] - largest) if logits[i] - largest > -30 else 0.0
        total += slopes[i]
        weighted += slopes[i] * (logits[i] - largest)
    entropy, normaliser = math.log(total) - weighted / total, largest + math.log(total)
    action = int(targets.actions[step, 0])
    pull = _pull(logits[action] - normaliser, targets, step, coefficients.clip)
    for i in range(len(slopes)):
        chance = slopes[i] / total
        bonus = coefficients.entropy * chance * (logits[i] - normaliser + entropy)
        slopes[i] = share * (pull * ((i == action) - chance) + bonus)
    return entropy


@device
def _gaussian(
    means: np.ndarray,
    slopes: np.ndarray,
    targets: Targets,
    step: int,
    deviation: np.ndarray,
    coefficients: Coefficients,
    share: float,
) -> float:
    """It also adds to the gradient of the deviation's logarithm."""
    normaliser = squares = 0.0
    for i in range(len(slopes)):
        slopes[i] = (targets.actions[step, i] - means[i]) * math.exp(-deviation[0, i])
        squares += slopes[i] ** 2
        normaliser += deviation[0, i] + math.log(2 * math.pi) / 2
    pull = share * _pull(-squares / 2 - normaliser, targets, step, coefficients.clip)
    for i in range(len(slopes)):
        deviation[1, i] += pull * (slopes[i] ** 2 - 1)
        slopes[i] *= pull * math.exp(-deviation[0, i])
    return normaliser + len(slopes) / 2


@device
def _pull(log_probability: float, targets: Targets, step: int, clip: float) -> float:
    """The slope of the clipped surrogate loss by an action's log-probability."""
    ratio, gain = math.exp(log_probability - targets.log_probabilities[step]), targets.gains[step]
    is_clipped = ratio > 1 + clip if gain > 0 else ratio < 1 - clip
    return 0.0 if is_clipped else -gain * ratio


@device
def _backward(network: Trainable, rows: int, adding: bool) -> None:
    """From the slopes by the outputs to the gradients. A batch's later chunks add to those of its first."""
    for i in range(len(network.layers.weights) - 1, -1, -1):
        below, slopes, sums = network.activations[i], network.slopes[i + 1], network.gradients.biases[i]
        multiply(below.T, slopes, network.gradients.weights[i], below.shape[1], rows, adding)
        for column in range(0 if adding else len(sums)):
            sums[column] = 0
        for row in range(rows):
            for column in range(len(sums)):
                sums[column] += slopes[row, column]
        if i:
            weights, transposed, earlier = (
                network.layers.weights[i],
                network.transposed[i - 1],
                network.slopes[i],
            )
            for row in range(0 if adding else transposed.shape[0]):
                for column in range(transposed.shape[1]):
                    transposed[row, column] = weights[column, row]
            multiply(slopes, transposed, earlier, rows, slopes.shape[1], False)
            for row in range(rows):
                for column in range(below.shape[1]):
                    earlier[row, column] *= np.float32(below[row, column] > 0)


@device
def _adam(state: np.ndarray, rate: float, count: int) -> None:
    weights, gradients, means, squares = state[0], state[1], state[2], state[3]
    size = np.float32(rate / (1 - _FIRST_DECAY ** float(count)))
    scale = np.float32((1 - _SECOND_DECAY ** float(count)) ** -0.5)
    for i in range(len(weights)):
        mean = means[i] + np.float32(1 - _FIRST_DECAY) * (gradients[i] - means[i])
        square = squares[i] + np.float32(1 - _SECOND_DECAY) * (gradients[i] * gradients[i] - squares[i])
        weights[i] -= size * mean / (np.sqrt(square) * scale + np.float32(EPSILON))
        means[i] = np.float32(0) if abs(mean) < _TINY else mean
        squares[i] = np.float32(0) if square < _TINY else square


@kernel
def estimate_advantages(
    rewards: np.ndarray,
    valid: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    values: np.ndarray,
    discount: float,
    decay: float,
    estimates: np.ndarray,
) -> None:
    """GAE into [T + 1, N], whose last row is zero. A truncated episode is worth its final state's value."""
    for t in range(len(rewards) - 1, -1, -1):
        for n in range(rewards.shape[1]):
            following = 0.0 if terminated[t, n] else values[t if truncated[t, n] else t + 1, n]
            carried = 0.0 if terminated[t, n] or truncated[t, n] else discount * decay * estimates[t + 1, n]
            estimates[t, n] = (rewards[t, n] + discount * following - values[t, n]) * valid[t, n] + carried
