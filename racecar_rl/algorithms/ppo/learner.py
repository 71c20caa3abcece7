"""Proximal policy optimisation, with a critic that sees privileged state. Any network, on any device."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from racecar_rl.algorithms.adam import Adam, require_finite
from racecar_rl.algorithms.model_free.learner import Critic, Learner
from racecar_rl.algorithms.ppo.options import PPO_WINDOW, followed
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.training.rollout import Rollout

Batch = dict[str, Tensor]
"""The policy's inputs, and what else the loss needs to know of each step."""


def advantages(rollout: Rollout, values: Tensor, discount: float, decay: float) -> Tensor:
    """[T, N], from values [T + 1, N]. A truncated episode is worth its final state's value again."""
    rewards, valid, terminated, truncated = map(
        torch.as_tensor, (rollout.rewards, rollout.valid, rollout.terminated, rollout.truncated)
    )
    following = torch.where(truncated, values[:-1], values[1:]) * ~terminated
    estimates = (rewards + discount * following - values[:-1]) * valid
    carried = discount * decay * (~(terminated | truncated)).double()
    for t in reversed(range(len(estimates) - 1)):
        estimates[t].addcmul_(carried[t], estimates[t + 1])
    return estimates


class Ppo(Learner):
    window = PPO_WINDOW

    def __init__(self, settings: TrainingSettings, actor: PolicyNetwork, features: int) -> None:
        super().__init__(settings, actor, features)
        self.critic = Critic(features, settings.critic_sizes)
        self._optimiser = Adam(self.parameters(), epsilon=1e-5)
        # The critic predicts standardised returns, because users' rewards differ by orders of magnitude.
        self.return_scale = nn.Buffer(torch.zeros(2, dtype=torch.float64))  # their mean and spread

    def update(self, rollout: Rollout, remaining: float, random: np.random.Generator) -> dict[str, float]:
        valid, values = torch.as_tensor(rollout.valid), self.values(rollout.features)
        advantage = advantages(rollout, values, self.settings.discount_factor, self.settings.gae_lambda)[
            valid
        ]
        returns = advantage + values[:-1][valid]
        mean, spread = self._follow_scale(returns)
        steps = {name: torch.as_tensor(array) for name, array in rollout.inputs.items()} | {
            "actions": torch.as_tensor(rollout.actions)[valid],
            "features": torch.as_tensor(rollout.features)[:-1][valid],
            "log_probabilities": torch.as_tensor(rollout.log_probabilities)[valid],
            "targets": ((returns - mean) / spread).float(),
            "gains": ((advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-12)).float(),
        }
        value_loss, entropy = self._fit(steps, remaining, random).tolist()
        return {"value_loss": value_loss, "entropy": entropy}

    def epsilon(self, steps: int) -> float | None:
        return self.settings.epsilon(steps)

    def _fit(self, steps: Batch, remaining: float, random: np.random.Generator) -> Tensor:
        """Pass over the steps in batches. Returns the last one's figures."""
        settings = self.settings
        chosen = random.permutation(len(steps["gains"]))[: settings.max_steps_per_iteration]
        share = self.policy_share
        for _ in range(settings.epochs):
            order = torch.from_numpy(random.permutation(chosen))
            for indices in order.tensor_split(max(round(len(order) / settings.batch_size), 1)):
                batch = {name: x.index_select(0, indices) for name, x in steps.items()}
                loss, figures = self.loss(self.actor(batch), batch, remaining)
                require_finite(figures)
                self._step(self._optimiser.gradients(loss), settings.lr * remaining, share)
        return figures

    def _step(self, gradients: list[Tensor], rate: float | Tensor, share: float | Tensor) -> None:
        """The policy learns at its `share` of the rate. The critic's parameters come last."""
        if isinstance(share, float) and share == 1:
            return self._optimiser.step(gradients, rate)
        critic = len(gradients) - len(list(self.critic.parameters()))
        self._optimiser.step(gradients, rate * share, slice(critic))
        self._optimiser.step(gradients, rate, slice(critic, None))

    def loss(self, outputs: Tensor, batch: Batch, remaining: float | Tensor) -> tuple[Tensor, Tensor]:
        """From the actor's outputs. With it come the figures for the log: value loss and entropy."""
        log_probabilities, entropy = self._score(outputs, batch["actions"])
        ratio, gain = (log_probabilities - batch["log_probabilities"]).exp(), batch["gains"]
        clip = self.settings.clip_range
        policy_loss = -torch.min(ratio * gain, ratio.clamp(1 - clip, 1 + clip) * gain).mean()
        value_loss = self.value_loss(self.critic(batch["features"]), batch["targets"])
        loss = policy_loss + value_loss - self.settings.entropy * remaining * entropy
        return loss, torch.stack([value_loss.detach(), entropy.detach()])

    @torch.no_grad()
    def values(self, features: np.ndarray | Tensor) -> Tensor:
        """The expected return from each state, in the reward's own units."""
        mean, spread = self.return_scale.tolist()
        return mean + spread * self.critic(torch.as_tensor(features)).double()

    def _score(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the policy's mean entropy."""
        if self.actor.discrete:
            logs = outputs.log_softmax(dim=1)
            return logs.gather(1, actions[:, None]).squeeze(1), -(logs.exp() * logs).sum() / len(logs)
        noise = (actions - outputs) * (-self.log_deviation).exp()
        normaliser = (self.log_deviation + math.log(2 * math.pi) / 2).sum()
        return -noise.square().sum(dim=1) / 2 - normaliser, normaliser + len(self.log_deviation) / 2

    @torch.no_grad()
    def _follow_scale(self, returns: Tensor) -> tuple[float, float]:
        """Move the scale of returns towards this batch's, leaving the critic's predictions as they were."""
        old_mean, old_spread = self.return_scale.tolist()
        mean, spread = followed(old_mean, old_spread, returns.mean().item(), returns.std(correction=0).item())
        self.return_scale.copy_(torch.tensor([mean, spread], dtype=torch.float64))
        if old_spread:
            head = self.critic.head
            assert head.bias is not None
            head.weight.mul_(old_spread / spread)
            head.bias.mul_(old_spread).add_(old_mean - mean).div_(spread)
        return mean, spread
