"""PPO on the GPU. Every batch has one size, so that a gradient step can be a CUDA graph."""

from typing import cast

import numpy as np
import torch
from torch import Tensor

from racecar_rl.algorithms.ppo.learner import Batch, Ppo
from racecar_rl.gpu.policy import infer
from racecar_rl.gpu.runtime import DEVICE, Replayed
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.training import TrainingSettings

UPDATES_PER_WINDOW = 10


class GpuPpo(Ppo):
    def __init__(self, settings: TrainingSettings, actor: PolicyNetwork, features: int) -> None:
        super().__init__(settings, actor, features)
        self.to(DEVICE)
        self._optimiser.reset()
        steps = settings.cars * settings.segment_steps
        self.window = max(self.window, UPDATES_PER_WINDOW * steps)
        self._size = min(settings.batch_size, settings.max_steps_per_iteration or steps, steps)
        self._annealing, self._figures = torch.ones((), device=DEVICE), torch.zeros(2, device=DEVICE)
        self._batch: Batch = {}
        self._share = torch.ones((), device=DEVICE)
        self._descent = Replayed(self._descend, warm_ups=3)

    def _fit(self, steps: Batch, remaining: float, random: np.random.Generator) -> Tensor:
        self._batch = self._batch or {
            name: x.new_empty(self._size, *x.shape[1:]) for name, x in steps.items()
        }
        self._annealing.fill_(remaining)
        self._share.fill_(self.policy_share)
        chosen = torch.randperm(len(steps["gains"]), device=DEVICE)[: self.settings.max_steps_per_iteration]
        # The last batch of a pass is filled up from the first, or the steps left over sit the pass out.
        batches = max(round(len(chosen) / self._size), 1)
        places = torch.arange(batches * self._size, device=DEVICE) % len(chosen)
        for _ in range(self.settings.epochs):
            order = chosen[torch.randperm(len(chosen), device=DEVICE)]
            for indices in order[places].split(self._size):
                for name, x in steps.items():
                    torch.index_select(x, 0, indices, out=self._batch[name])
                self._descent()
        return self._figures

    def _descend(self) -> None:
        """Testing the loss would mean waiting for it, so divergence is left to show in the weights."""
        loss, figures = self.loss(
            infer(cast(PolicyNetwork, self.actor), self._batch), self._batch, self._annealing
        )
        self._figures.copy_(figures)
        self._step(self._optimiser.gradients(loss), self.settings.lr * self._annealing, self._share)
