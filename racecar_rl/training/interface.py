"""The parts that the Runner calls, and what passes between them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from racecar_rl.evaluation.results import TrainingResult
from racecar_rl.policy.model import Model
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.training.schedule import Tally


class Update(NamedTuple):
    model: Model
    stored_as: str = ""
    """The checkpoint's name if it is in the run's folder and still to be evaluated."""
    finished: bool = False
    seconds: float = 0.0
    """Of training so far."""


class Algorithm(ABC):
    @abstractmethod
    def exploration_policy(self) -> Any:
        """What its collector drives with next."""

    @abstractmethod
    def update(self, rollout: Any, remaining: float) -> Mapping[str, float]:
        """Learn, and return figures for the log. `remaining` is the share of the run that is left."""

    @abstractmethod
    def checkpoint(self) -> Checkpoint | None:
        """A copy of its model, and of what resuming needs. None while there is nothing to drive with."""


class Collector(ABC):
    @abstractmethod
    def collect(self, policy: Any) -> tuple[Any, Tally]:
        """The next rollout, and its totals, which it has counted in the run's schedule."""

    def stop(self) -> None:  # noqa: B027 - some hold nothing back
        """No more will be collected. This comes before the last checkpoint, however training ends."""


class Ranking(Protocol):
    """An Evaluator, or the way to the rollout worker that has one."""

    def rank(self, update: Update) -> None: ...

    def conclude(self, final: Update) -> TrainingResult | None:
        """None if another process reports the result."""
