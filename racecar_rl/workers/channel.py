"""How experience reaches the trainer, and new weights come back."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from racecar_rl.learn.segment import Segment
from racecar_rl.policy.model import Model

PEER_TIMEOUT = 3600.0
"""Seconds that one worker waits for a living other. One update of a declared network can take minutes."""


class Update(NamedTuple):
    model: Model
    stored_as: str
    """The checkpoint's name if it is in the run's folder; otherwise empty."""
    finished: bool = False
    seconds: float = 0.0
    """Of training so far."""


class ExperienceChannel(ABC):
    @abstractmethod
    def send(self, segment: Segment) -> None:
        """May return before the trainer has learned from it."""

    @abstractmethod
    def receive(self) -> Update:
        """Wait for the update that the last segment led to."""
