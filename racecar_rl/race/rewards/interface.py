"""What every reward does."""

from abc import ABC, abstractmethod

import numpy as np

from racecar_rl.race.env import Steps


class Reward(ABC):
    """Scores steps after they were driven. A reward never changes the driving, so it can take many at once."""

    @abstractmethod
    def __call__(self, steps: Steps, scene: str = "training") -> np.ndarray:
        """Float64 [step, world, car] from rows of that shape; 0 where a row was not `driven`.

        Steps come in the order driven. A reward with state keeps it apart for each scene, world and car.
        """

    def take_output(self) -> str:
        """What the reward has printed since the last call."""
        return ""

    def close(self) -> None:  # noqa: B027 - most rewards hold nothing
        """Release any processes."""
