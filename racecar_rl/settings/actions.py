"""A model's action space, in DeepRacer's units: degrees, left positive, and m/s."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class DiscreteActions:
    choices: tuple[tuple[float, float], ...]
    """Steering and speed. An action is a position in this list."""

    @property
    def size(self) -> int:
        return len(self.choices)

    @property
    def commands(self) -> np.ndarray:
        """[action, 2] steering and speed."""
        return np.array(self.choices, np.float64)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        """[car, 2] steering and speed, from action numbers."""
        return self.commands[actions]


@dataclass(frozen=True)
class ContinuousActions:
    low: tuple[float, float]
    high: tuple[float, float]
    """Steering and speed."""

    @property
    def size(self) -> int:
        return 2

    @property
    def commands(self) -> np.ndarray:
        """The lowest steering and speed, and then the highest."""
        return np.array((self.low, self.high), np.float64)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        """[car, 2] steering and speed, from actions whose range is -1 to 1."""
        share = (np.clip(actions, -1.0, 1.0).astype(np.float64) + 1) / 2
        return np.add(self.low, share * np.subtract(self.high, self.low))


ActionSpace = DiscreteActions | ContinuousActions
