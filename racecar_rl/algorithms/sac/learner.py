"""Soft actor-critic, with twin critics that see privileged state."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from racecar_rl.algorithms.adam import Adam
from racecar_rl.algorithms.model_free.learner import Critic, Learner
from racecar_rl.algorithms.model_free.replay_buffer import ReplayBuffer
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.training.rollout import Rollout

REUSE = 32
"""How often a step is drawn for learning, on average."""
TARGET_RATE = 0.02
VALUE_SCALE = 10.0
"""Critics predict values in units of this many typical rewards."""


class Sac(Learner):
    replay: ReplayBuffer

    def __init__(self, settings: TrainingSettings, actor: PolicyNetwork, features: int) -> None:
        super().__init__(settings, actor, features)
        self.critics = nn.ModuleList(
            Critic(features + actor.outputs, settings.critic_sizes) for _ in range(2)
        )
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self._critic_optimiser = Adam(self.critics.parameters(), epsilon=1e-5)
        self._actor_optimiser = Adam([*self.actor.parameters(), self.log_deviation], epsilon=1e-5)
        self.replay = ReplayBuffer()
        # Rewards are divided by their mean size, so that sac_alpha means the same for every reward function.
        self.reward_sums = nn.Buffer(torch.zeros(2, dtype=torch.float64))  # of their sizes, and of steps

    def update(self, rollout: Rollout, remaining: float, random: np.random.Generator) -> dict[str, float]:
        settings, names = self.settings, list(rollout.inputs)
        total, count = self.reward_sums.add_(
            torch.tensor([np.abs(rollout.rewards).sum(), rollout.steps])
        ).tolist()
        typical_reward, rate = max(total / count, 1e-12), settings.lr * remaining
        steps = min(rollout.steps, settings.max_steps_per_iteration or rollout.steps)
        for _ in range(math.ceil(steps * REUSE / settings.batch_size)):
            batch = self.replay.sample(settings.batch_size, random)
            with torch.no_grad():
                actions, log_probabilities = self._sample({name: batch[f"next_{name}"] for name in names})
                future = self.values(self.targets, batch["next_features"], actions).amin(dim=0)
                future = batch["continues"] * (future - settings.sac_alpha * log_probabilities)
                target = batch["rewards"] / typical_reward + settings.discount_factor * future
            values = self.values(self.critics, batch["features"], batch["actions"].tanh())
            value_loss = self.value_loss(values, target.expand_as(values))
            self._critic_optimiser.descend(value_loss, rate)

            actions, log_probabilities = self._sample(batch)
            value = self.values(self.critics, batch["features"], actions).amin(dim=0)
            policy_loss = (settings.sac_alpha * log_probabilities - value).mean()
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
