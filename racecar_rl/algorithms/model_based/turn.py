"""One turn of any worker: pull its input, take one step, and push its output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from racecar_rl.algorithms.model_based.links import Link, Server
from racecar_rl.algorithms.model_based.messages import StepResult


class Report(NamedTuple):
    """What the coordinator hears of a turn."""

    result: StepResult
    """Without any weights."""
    pulled: bool
    pushed: bool
    version: int
    """Of the step's input."""
    staleness: int
    """How many pushes that input was behind by the step's end."""


@dataclass
class Turn:
    """Whoever can reach the links pulls and pushes: the worker itself, or the coordinator for it."""

    reader: str
    inbox: Link
    outboxes: Sequence[Link]
    orders: tuple[Any, ...] | Server
    """The step's other arguments. A learner that pushes only on request has the server to ask instead."""
    _pulled: bool = False
    _version: int = 0

    def take(self, worker: Any) -> Report:
        return self.push(worker.step(*self.pull()))

    def pull(self) -> tuple[Any, ...]:
        """The arguments of the worker's step."""
        message, self._version = self.inbox.pull(self.reader)
        self._pulled = message is not None
        return message, *(self.orders if isinstance(self.orders, tuple) else [self.orders.is_asked()])

    def push(self, result: StepResult) -> Report:
        pushed = result.message is not None
        for outbox in self.outboxes if pushed else ():
            outbox.push(result.message)
        kept = result if result.laps else result._replace(message=None)  # checkpoints hold the real steps
        return Report(kept, self._pulled, pushed, self._version, self.inbox.version() - self._version)
