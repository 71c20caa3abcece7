"""An exploring policy on the GPU: what `policy.runner` does with NumPy."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from racecar_rl.gpu.runtime import DEVICE, SIMULATED
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.sensors import (
    Sensor,
    prepare,
    sensor_of,
)


def infer(network: PolicyNetwork, inputs: Mapping[str, Tensor]) -> Tensor:
    """A network with convolutions runs in bfloat16, on a GPU that has it. Its weights stay float32."""
    halved = any(branch.convolutions for branch in network.architecture.branches)
    halved = halved and not SIMULATED and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=halved, cache_enabled=False):
        return network(inputs).float()


class Choice(NamedTuple):
    actions: Tensor
    """Numbers, or continuous values before they are bounded."""
    log_probabilities: Tensor
    controls: Tensor
    """[world, 2]: steering in degrees, and speed."""


class GpuPolicy:
    """Each checkpoint is loaded into the same tensors, so that a CUDA graph can go on using them."""

    def __init__(self, manifest: Manifest) -> None:
        self._metadata, actions = manifest.metadata, manifest.metadata.actions
        self._network = PolicyNetwork(manifest.architecture).to(DEVICE)
        self._network.requires_grad_(False)
        self._pooled = manifest.pooled
        self.sensors = tuple(sensor_of(name, self._pooled) for name in self._metadata.sensors)
        self.discrete = isinstance(actions, DiscreteActions)
        self._controls = torch.tensor(actions.commands, device=DEVICE)
        self._deviation = torch.tensor(manifest.deviation, device=DEVICE)
        self._epsilon = None if manifest.epsilon is None else torch.zeros((), device=DEVICE)

    def load(self, model: Model) -> None:
        self._network.load(model.graph)
        self._deviation.copy_(torch.tensor(model.manifest.deviation))
        if self._epsilon is not None:
            self._epsilon.fill_(model.manifest.epsilon or 0.0)

    def prepare(self, observation: Mapping[Sensor, Tensor]) -> dict[str, Tensor]:
        return prepare(observation, self._metadata, self._pooled, torch)

    def explore(self, inputs: Mapping[str, Tensor]) -> Choice:
        outputs = infer(self._network, inputs)
        if self.discrete:
            logs = outputs.log_softmax(dim=1)
            actions = self._choose(logs)
            return Choice(actions, logs.gather(1, actions[:, None])[:, 0], self._controls[actions])
        noise = torch.randn_like(outputs)
        actions = outputs + self._deviation * noise
        log_probabilities = -(noise**2 / 2 + (self._deviation * math.sqrt(2 * math.pi)).log()).sum(dim=1)
        low, high = self._controls
        return Choice(
            actions, log_probabilities, low + (actions.clamp(-1, 1).double() + 1) / 2 * (high - low)
        )

    def _choose(self, logs: Tensor) -> Tensor:
        draws = torch.rand(len(logs), device=DEVICE)
        if self._epsilon is None:
            return (logs[:, :-1].exp().cumsum(dim=1) < draws[:, None]).sum(dim=1)
        at_random = torch.randint(logs.shape[1], draws.shape, device=DEVICE)
        return torch.where(draws < self._epsilon, at_random, logs.argmax(dim=1))
