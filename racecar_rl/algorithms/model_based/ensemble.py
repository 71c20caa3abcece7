"""Networks that each learn how the state changes, and stop when their validation loss does not fall."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from racecar_rl.algorithms.adam import Adam
from racecar_rl.algorithms.model_based.layers import Layers
from racecar_rl.algorithms.model_based.replay_buffer import SplitBuffer, Transitions
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.state.perceptron import perceptron_graph
from racecar_rl.settings.training import TrainingSettings

_LEAST_DEVIATION = 1e-4


class EarlyStop:
    """For one arrival of data. A member stops for good when the running average of its loss rises."""

    def __init__(self, members: int, persistence: float, most_epochs: int) -> None:
        self._persistence, self._most_epochs = persistence, most_epochs
        self.training, self.average, self.epochs = np.ones(members, bool), np.zeros(members), 0

    def record(self, losses: np.ndarray) -> None:
        before = self.average if self.epochs else 1.5 * losses
        after = self._persistence * before + (1 - self._persistence) * losses
        self.average, self.epochs = np.where(self.training, after, before), self.epochs + 1
        self.training &= (after <= before) & (self.epochs < self._most_epochs)


class Ensemble:
    """The members are one stack of weights, and train in step on batches of their own."""

    stop: EarlyStop

    def __init__(
        self, settings: TrainingSettings, inputs: int, changes: int, random: np.random.Generator
    ) -> None:
        self._settings, self._random = settings, random
        self._layers = Layers((inputs, *settings.model_layers, changes), "silu")
        self.weights = torch.stack([self._layers.initial(random, 0.3) for _ in range(settings.members)])
        self._optimiser = Adam([self.weights.requires_grad_()])
        self.buffer = SplitBuffer(settings.members, settings.buffer_size, random)
        self._uses = 0

    def restore(self, graph: bytes) -> None:
        self.weights.data = self._layers.flatten(weights_of(graph))

    def add(self, batches: Sequence[Transitions]) -> None:
        """Standardise afresh, by each member's own training rows, and set every member training again."""
        settings = self._settings
        self.buffer.add(batches)
        (inputs, changes, _), (training, validation) = self.buffer.data, self.buffer.split()
        self._scales = _scale_of(inputs[training]), _scale_of(changes[training])
        self._training, self._validation = self._standardised(training), self._standardised(validation)
        self.stop = EarlyStop(settings.members, settings.persistence, settings.model_epochs)

    def epoch(self) -> dict[str, float]:
        """Returns figures for the log."""
        settings, stopped = self._settings, torch.tensor(~self.stop.training)
        frozen, rows = self.weights.detach()[stopped], self._training[0].shape[1]
        order = torch.tensor(self._random.permutation(rows))
        # A falling rate lets each arrival's epochs end on settled weights.
        rate = settings.lr * (1 - self.stop.epochs / settings.model_epochs)
        for batch in order.tensor_split(max(round(rows / settings.batch_size), 1)):
            self._optimiser.descend(self._losses(*(x[:, batch] for x in self._training)).sum(), rate)
        with torch.no_grad():
            self.weights[stopped] = frozen
            training, validation = self._losses(*self._training), self._losses(*self._validation)
        self._uses += rows * int(self.stop.training.sum())
        self.stop.record(validation.numpy())
        return {
            "training_loss": float(training.mean()),
            "validation_loss": float(validation.mean()),
            "averaged_loss": float(self.stop.average.mean()),
            "members_training": int(self.stop.training.sum()),
            "received": self.buffer.received,
            "reuse": self._uses / settings.members / self.buffer.received,
        }

    def graph(self) -> bytes:
        """With the standardisation, so that it takes and gives the state's own units."""
        (mean, std), (change_mean, change_std) = self._scales
        before = {"input.weight": 1 / std, "input.bias": -mean / std}
        after = {"output.weight": change_std, "output.bias": change_mean}
        return perceptron_graph(before | self._layers.named(self.weights) | after, "silu")

    def _standardised(self, rows: np.ndarray) -> list[Tensor]:
        """The inputs and the changes, each [member, row, value]."""
        pairs = zip(self.buffer.data[:2], self._scales, strict=True)
        return [torch.tensor((x[rows] - mean) / std) for x, (mean, std) in pairs]

    def _losses(self, inputs: Tensor, changes: Tensor) -> Tensor:
        errors = self._layers(self.weights, inputs) - changes
        if self._settings.model_loss == "norm":
            return errors.norm(dim=2).mean(dim=1)
        return errors.square().mean(dim=(1, 2))


def _scale_of(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member's mean and deviation, from [member, row, value]."""
    return x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True) + _LEAST_DEVIATION
