"""Proximal policy optimisation, with a critic that sees privileged state."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from racecar_rl.learn.learner import Critic, Learner, descend
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import Architecture
from racecar_rl.settings.learning import LearningOptions

CLIP = 0.2
TRACE_DECAY = 0.9
"""Lambda of generalised advantage estimation."""


def advantages(
    segment: Segment, values: np.ndarray, discount: float, decay: float = TRACE_DECAY
) -> np.ndarray:
    """[T, N], from values [T + 1, N]. A truncated episode is worth its final state's value again."""
    following = np.where(segment.truncated, values[:-1], values[1:]) * ~segment.terminated
    estimates = (segment.rewards + discount * following - values[:-1]) * segment.valid
    carried = discount * decay * ~(segment.terminated | segment.truncated)
    for t in reversed(range(len(estimates) - 1)):
        estimates[t] += carried[t] * estimates[t + 1]
    return estimates


class Ppo(Learner):
    window = 40_000

    def __init__(
        self, options: LearningOptions, architecture: Architecture, features: int, seed: int
    ) -> None:
        super().__init__(options, architecture, seed)
        self.critic = Critic(features)
        self._optimiser = self._adam(list(self.parameters()))
        # The critic predicts standardised returns, because users' rewards differ by orders of magnitude.
        self.return_scale = nn.Buffer(torch.zeros(2, dtype=torch.float64))  # their mean and spread

    def _update(self, segment: Segment, annealing: float, random: np.random.Generator) -> dict[str, float]:
        options, valid = self.options, segment.valid
        values = self.values(segment.features)
        advantage = advantages(segment, values, options.discount_factor)[valid]
        returns = advantage + values[:-1][valid]
        mean, spread = self._follow_scale(returns)

        inputs = {name: torch.from_numpy(array) for name, array in segment.inputs.items()}
        actions, features = (
            torch.from_numpy(segment.actions[valid]),
            torch.from_numpy(segment.features[:-1][valid]),
        )
        old_log_probabilities = torch.from_numpy(segment.log_probabilities[valid])
        targets = torch.from_numpy((returns - mean) / spread).float()
        gains = torch.from_numpy((advantage - advantage.mean()) / (advantage.std() + 1e-12)).float()

        chosen = random.permutation(len(gains))[: options.max_steps_per_iteration]
        for _ in range(options.epochs):
            order = torch.from_numpy(random.permutation(chosen))
            for batch in order.tensor_split(max(round(len(order) / options.batch_size), 1)):
                outputs = self.actor({name: x.index_select(0, batch) for name, x in inputs.items()})
                log_probabilities, entropy = self._score(outputs, actions[batch])
                ratio, gain = (log_probabilities - old_log_probabilities[batch]).exp(), gains[batch]
                policy_loss = -torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain).mean()
                value_loss = self._value_loss(self.critic(features.index_select(0, batch)), targets[batch])
                loss = policy_loss + value_loss - options.entropy * annealing * entropy
                descend(self._optimiser, loss, options.lr * annealing)
        return {"value_loss": value_loss.item(), "entropy": entropy.item()}

    @torch.no_grad()
    def values(self, features: np.ndarray) -> np.ndarray:
        """The expected return from each state, in the reward's own units."""
        mean, spread = self.return_scale.tolist()
        return mean + spread * self.critic(torch.from_numpy(features)).double().numpy()

    def _score(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the policy's mean entropy."""
        if self.actor.architecture.discrete:
            logs = outputs.log_softmax(dim=1)
            return logs.gather(1, actions[:, None]).squeeze(1), -(logs.exp() * logs).sum() / len(logs)
        noise = (actions - outputs) * (-self.log_deviation).exp()
        normaliser = (self.log_deviation + math.log(2 * math.pi) / 2).sum()
        return -noise.square().sum(dim=1) / 2 - normaliser, normaliser + len(self.log_deviation) / 2

    @torch.no_grad()
    def _follow_scale(self, returns: np.ndarray) -> tuple[float, float]:
        """Move the scale of returns towards this batch's, leaving the critic's predictions as they were."""
        old_mean, old_spread = self.return_scale.tolist()
        batch = torch.tensor([returns.mean(), max(returns.std(), 0.05 * abs(returns.mean()), 1e-12)])
        mean, spread = self.return_scale.lerp_(batch.double(), 0.2 if old_spread else 1.0).tolist()
        if old_spread:
            head = self.critic.head
            assert head.bias is not None
            head.weight.mul_(old_spread / spread)
            head.bias.mul_(old_spread).add_(old_mean - mean).div_(spread)
        return mean, spread
