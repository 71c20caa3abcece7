"""Soft actor-critic, with twin critics that see privileged state."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from racecar_rl.learn.learner import Critic, Learner
from racecar_rl.learn.replay import Replay, transitions
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import Architecture
from racecar_rl.settings.learning import LearningOptions

REUSE = 32
"""How often a step is drawn for learning, on average."""
TARGET_RATE = 0.02
VALUE_SCALE = 10.0
"""Critics predict values in units of this many typical rewards."""


class Sac(Learner):
    window = 5_000

    def __init__(
        self, options: LearningOptions, architecture: Architecture, features: int, seed: int
    ) -> None:
        super().__init__(options, architecture, seed)
        self.critics = nn.ModuleList(Critic(features + architecture.outputs) for _ in range(2))
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self._critic_optimiser = self._adam(list(self.critics.parameters()))
        self._actor_optimiser = self._adam([*self.actor.parameters(), self.log_deviation])
        self.replay: Replay = Replay()
        # Rewards are divided by their mean size, so that sac_alpha means the same for every reward function.
        self.reward_sums = nn.Buffer(torch.zeros(2, dtype=torch.float64))  # of their sizes, and of steps

    def _update(self, segment: Segment, annealing: float, random: np.random.Generator) -> dict[str, float]:
        options, names = self.options, list(segment.inputs)
        self.replay.add(transitions(segment), int(self.reward_sums[1]))
        total, count = self.reward_sums.add_(
            torch.tensor([np.abs(segment.rewards).sum(), segment.steps])
        ).tolist()
        typical_reward, rate = max(total / count, 1e-12), options.lr * annealing
        steps = min(segment.steps, options.max_steps_per_iteration or segment.steps)
        for _ in range(math.ceil(steps * REUSE / options.batch_size)):
            batch = self.replay.sample(options.batch_size, random)
            with torch.no_grad():
                actions, log_probabilities = self._sample({name: batch[f"next_{name}"] for name in names})
                future = self.values(self.targets, batch["next_features"], actions).amin(dim=0)
                future = batch["continues"] * (future - options.sac_alpha * log_probabilities)
                target = batch["rewards"] / typical_reward + options.discount_factor * future
            values = self.values(self.critics, batch["features"], batch["actions"].tanh())
            value_loss = self._value_loss(values, target.expand_as(values))
            self._critic_optimiser.descend(value_loss, rate)

            actions, log_probabilities = self._sample(batch)
            value = self.values(self.critics, batch["features"], actions).amin(dim=0)
            policy_loss = (options.sac_alpha * log_probabilities - value).mean()
            self._actor_optimiser.descend(policy_loss, rate * self.policy_share)
            with torch.no_grad():
                for slow, fast in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
                    slow.lerp_(fast, TARGET_RATE)
        return {"value_loss": value_loss.item(), "entropy": -log_probabilities.mean().item()}

    def _sample(self, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Actions squashed into -1 to 1, and their log-probabilities."""
        mean = self.actor(inputs)
        noise = torch.randn_like(mean)
        raw = mean + self.log_deviation.exp() * noise
        log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))  # of tanh
        log_density = -noise.square() / 2 - self.log_deviation - math.log(2 * math.pi) / 2
        return raw.tanh(), (log_density - log_slope).sum(dim=1)

    @staticmethod
    def values(critics: nn.ModuleList, features: Tensor, actions: Tensor) -> Tensor:
        """[critic, step], in typical rewards."""
        both = torch.cat([features, actions], dim=1)
        return VALUE_SCALE * torch.stack([critic(both) for critic in critics])
