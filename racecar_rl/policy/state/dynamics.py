"""A fitted ensemble's predictions. Inputs are [row, input], and results [row, change] unless stated."""

import numpy as np

from racecar_rl.policy.state.perceptron import OnnxPerceptron

LIMIT = 100.0
"""On a change, so that a rollout far from the data stays finite."""


class Dynamics:
    def __init__(self, graph: bytes) -> None:
        self._perceptron = OnnxPerceptron(graph)

    def all(self, inputs: np.ndarray) -> np.ndarray:
        """[member, row, change]."""
        return self._perceptron(inputs).clip(-LIMIT, LIMIT)

    def mean(self, inputs: np.ndarray) -> np.ndarray:
        return self.all(inputs).mean(axis=0)

    def deviation(self, inputs: np.ndarray) -> np.ndarray:
        """How much the members disagree."""
        return self.all(inputs).std(axis=0)

    def sampled(self, inputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Each row by a member drawn afresh."""
        changes = self.all(inputs)
        return changes[random.integers(len(changes), size=len(inputs)), np.arange(len(inputs))]

    def blockwise(self, inputs: np.ndarray, members: int) -> np.ndarray:
        """The rows are equal blocks, and block i goes to member i."""
        changes = self._perceptron(inputs.reshape(members, -1, inputs.shape[1]))
        return changes.reshape(len(inputs), -1).clip(-LIMIT, LIMIT)
