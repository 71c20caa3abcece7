"""Proximal policy optimisation, with a critic that sees privileged state."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from racecar_rl.learn.adam import require_finite
from racecar_rl.learn.learner import Critic, Learner
from racecar_rl.learn.ppo_gradients import Coefficients, DenseGradients
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import Architecture
from racecar_rl.settings.learning import LearningOptions

Batch = dict[str, Tensor]
"""The policy's inputs, and what else the loss needs to know of each step."""
Gradients = Callable[[Tensor, float], tuple[list[Tensor], Tensor]]
"""From the indices of a batch's steps and the annealing, to the loss's gradients and figures."""


def advantages(segment: Segment, values: Tensor, discount: float, decay: float) -> Tensor:
    """[T, N], from values [T + 1, N]. A truncated episode is worth its final state's value again."""
    rewards, valid, terminated, truncated = map(
        torch.as_tensor, (segment.rewards, segment.valid, segment.terminated, segment.truncated)
    )
    following = torch.where(truncated, values[:-1], values[1:]) * ~terminated
    estimates = (rewards + discount * following - values[:-1]) * valid
    carried = discount * decay * (~(terminated | truncated)).double()
    for t in reversed(range(len(estimates) - 1)):
        estimates[t].addcmul_(carried[t], estimates[t + 1])
    return estimates


class Ppo(Learner):
    window = 40_000
    on_cpu = True

    def __init__(
        self, options: LearningOptions, architecture: Architecture, features: int, seed: int
    ) -> None:
        super().__init__(options, architecture, seed)
        self.critic = Critic(features)
        self._optimiser = self._adam(list(self.parameters()))
        # The critic predicts standardised returns, because users' rewards differ by orders of magnitude.
        self.return_scale = nn.Buffer(torch.zeros(2, dtype=torch.float64))  # their mean and spread
        is_dense = architecture.is_dense and self.on_cpu
        self._dense = DenseGradients(self.actor, self.critic, self.log_deviation) if is_dense else None

    def _update(self, segment: Segment, annealing: float, random: np.random.Generator) -> dict[str, float]:
        if segment.steps == 0:  # in a segment of one step, every car may be waiting to start
            return {"value_loss": math.nan, "entropy": math.nan}
        valid, values = torch.as_tensor(segment.valid), self.values(segment.features)
        advantage = advantages(segment, values, self.options.discount_factor, self.options.gae_lambda)[valid]
        returns = advantage + values[:-1][valid]
        mean, spread = self._follow_scale(returns)
        steps = {name: torch.as_tensor(array) for name, array in segment.inputs.items()} | {
            "actions": torch.as_tensor(segment.actions)[valid],
            "features": torch.as_tensor(segment.features)[:-1][valid],
            "log_probabilities": torch.as_tensor(segment.log_probabilities)[valid],
            "targets": ((returns - mean) / spread).float(),
            "gains": ((advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-12)).float(),
        }
        value_loss, entropy = self._fit(steps, annealing, random).tolist()
        return {"value_loss": value_loss, "entropy": entropy}

    def _fit(self, steps: Batch, annealing: float, random: np.random.Generator) -> Tensor:
        """Pass over the steps in batches. Returns the last one's figures."""
        options = self.options
        chosen = random.permutation(len(steps["gains"]))[: options.max_steps_per_iteration]
        share = self.policy_share
        gradients_of = self.by_hand(steps) if self._dense else self.by_autograd(steps)
        for _ in range(options.epochs):
            order = torch.from_numpy(random.permutation(chosen))
            for indices in order.tensor_split(max(round(len(order) / options.batch_size), 1)):
                gradients, figures = gradients_of(indices, annealing)
                require_finite(figures)
                self._step(gradients, options.lr * annealing, share)
                if self.abandoned:
                    return figures
        return figures

    def _step(self, gradients: list[Tensor], rate: float | Tensor, share: float | Tensor) -> None:
        """The policy learns at its `share` of the rate. The critic's parameters come last."""
        if isinstance(share, float) and share == 1:
            return self._optimiser.step(gradients, rate)
        critic = len(gradients) - len(list(self.critic.parameters()))
        self._optimiser.step(gradients, rate * share, slice(critic))
        self._optimiser.step(gradients, rate, slice(critic, None))

    def by_autograd(self, steps: Batch) -> Gradients:
        def gradients_of(indices: Tensor, annealing: float) -> tuple[list[Tensor], Tensor]:
            batch = {name: x.index_select(0, indices) for name, x in steps.items()}
            loss, figures = self.loss(self.actor(batch), batch, annealing)
            return self._optimiser.gradients(loss), figures

        return gradients_of

    def by_hand(self, steps: Batch) -> Gradients:
        dense, options = self._dense, self.options
        assert dense
        dense.load(steps)
        gradients = [dense.of[parameter] for parameter in self._optimiser.parameters]

        def gradients_of(indices: Tensor, annealing: float) -> tuple[list[Tensor], Tensor]:
            coefficients = Coefficients(
                options.clip_range, options.entropy * annealing, options.loss_type == "huber"
            )
            return gradients, dense(indices, coefficients)

        return gradients_of

    def loss(self, outputs: Tensor, batch: Batch, annealing: float | Tensor) -> tuple[Tensor, Tensor]:
        """From the actor's outputs. With it come the figures for the log: value loss and entropy."""
        log_probabilities, entropy = self._score(outputs, batch["actions"])
        ratio, gain = (log_probabilities - batch["log_probabilities"]).exp(), batch["gains"]
        clip = self.options.clip_range
        policy_loss = -torch.min(ratio * gain, ratio.clamp(1 - clip, 1 + clip) * gain).mean()
        value_loss = self._value_loss(self.critic(batch["features"]), batch["targets"])
        loss = policy_loss + value_loss - self.options.entropy * annealing * entropy
        return loss, torch.stack([value_loss.detach(), entropy.detach()])

    @torch.no_grad()
    def values(self, features: np.ndarray | Tensor) -> Tensor:
        """The expected return from each state, in the reward's own units."""
        mean, spread = self.return_scale.tolist()
        return mean + spread * self.critic(torch.as_tensor(features)).double()

    def _score(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the policy's mean entropy."""
        if self.actor.architecture.discrete:
            logs = outputs.log_softmax(dim=1)
            return logs.gather(1, actions[:, None]).squeeze(1), -(logs.exp() * logs).sum() / len(logs)
        noise = (actions - outputs) * (-self.log_deviation).exp()
        normaliser = (self.log_deviation + math.log(2 * math.pi) / 2).sum()
        return -noise.square().sum(dim=1) / 2 - normaliser, normaliser + len(self.log_deviation) / 2

    @torch.no_grad()
    def _follow_scale(self, returns: Tensor) -> tuple[float, float]:
        """Move the scale of returns towards this batch's, leaving the critic's predictions as they were."""
        old_mean, old_spread = self.return_scale.tolist()
        mean, spread = returns.mean().item(), returns.std(correction=0).item()
        batch = self.return_scale.new_tensor([mean, max(spread, 0.05 * abs(mean), 1e-12)])
        mean, spread = self.return_scale.lerp_(batch, 0.2 if old_spread else 1.0).tolist()
        if old_spread:
            head = self.critic.head
            assert head.bias is not None
            head.weight.mul_(old_spread / spread)
            head.bias.mul_(old_spread).add_(old_mean - mean).div_(spread)
        return mean, spread
