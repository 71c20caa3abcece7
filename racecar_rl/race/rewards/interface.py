"""What every reward does."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.race.env import Steps


class RewardError(InputError):
    """A user's reward function failed."""

    def __init__(self, message: str, params: dict[str, Any] | None = None, exception: str = "") -> None:
        super().__init__(message)
        self.params = params or {}
        """Of the call that failed, fit for JSON. Empty if it was the import, or if the process died."""
        self.exception = exception
        """The name of what the function raised, if it did."""


class Reward(ABC):
    """Scores steps after they were driven. It never changes the driving, so it can take many at once."""

    @abstractmethod
    def __call__(self, steps: Steps, scene: str = "training") -> np.ndarray:
        """Float64 [step, world, car] from rows of that shape; 0 where a row was not `driven`.

        Steps come in the order driven. A reward with state keeps it apart for each scene, world and car.
        """

    is_worth_overlapping = False
    """Whether to score part of a rollout while the rest is driven. That suits a compiled reward file."""

    @property
    def max_cars(self) -> int | None:
        """The most cars that one scene should have, or None for any number."""
        return None

    def take_output(self) -> str:
        """What the reward has printed since the last call."""
        return ""

    def close(self) -> None:  # noqa: B027 - most rewards hold nothing
        """Release any processes."""
