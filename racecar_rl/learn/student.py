"""A camera network that learns to give a teacher's outputs."""

import numpy as np
import torch
from torch.nn import functional

from racecar_rl.learn.adam import Adam
from racecar_rl.policy.architecture import Architecture
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.inputs import Inputs
from racecar_rl.policy.network import PolicyNetwork

BATCH, RATE = 128, 1e-3


class Student:
    def __init__(self, architecture: Architecture, seed: int) -> None:
        torch.manual_seed(seed)
        if architecture.is_dense:
            torch.set_num_threads(1)  # the products are too small to share, and idle threads spin
        self._network = PolicyNetwork(architecture)
        self._optimiser = Adam(self._network.parameters())

    def learn(self, inputs: Inputs, outputs: np.ndarray, updates: int, annealing: float) -> float:
        """`outputs` are probabilities, or mean actions. Returns the mean loss."""
        seen = {name: torch.from_numpy(x) for name, x in inputs.items()}
        wanted = torch.tensor(outputs).float()
        measure = functional.cross_entropy if self._network.architecture.discrete else functional.mse_loss
        total = 0.0
        for batch in torch.randint(len(wanted), (updates, BATCH)):
            given = self._network({name: x[batch] for name, x in seen.items()})
            loss = measure(given, wanted[batch])
            self._optimiser.descend(loss, RATE * annealing)
            total += loss.item()
        return total / updates

    def graph(self) -> bytes:
        weights = {name: value.numpy() for name, value in self._network.state_dict().items()}
        return build_graph(self._network.architecture, weights)
