"""How experience reaches the trainer, and new weights come back."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from racecar_rl.learn.segment import Segment
from racecar_rl.policy.model import Model
from racecar_rl.sim.saved import Saved

PEER_TIMEOUT = 3600.0
"""Seconds that one worker waits for a living other. One update of a declared network can take minutes."""


class Delivery(NamedTuple):
    worker: int
    segment: Segment
    seconds: dict[str, float]
    """What the worker has spent on each activity since its last delivery."""
    state: Saved
    """From which it, or its replacement, can drive on."""


class Update(NamedTuple):
    model: Model
    stored_as: str
    """The checkpoint's name if it is in the run's folder and still to be evaluated; otherwise empty."""
    finished: bool = False
    seconds: float = 0.0
    """Of training so far."""


class ExperienceChannel(ABC):
    """The trainer, as one rollout worker sees it."""

    @abstractmethod
    def join(self) -> tuple[Update, Saved]:
        """The newest checkpoint, and the state of this worker's last delivery, if it has made one."""

    @abstractmethod
    def send(self, delivery: Delivery) -> None:
        """May return before the trainer has learned from it."""

    @abstractmethod
    def receive(self) -> Update:
        """The update that the last delivery led to; in an asynchronous run, whichever is the newest."""
