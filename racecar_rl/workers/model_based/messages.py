"""What the workers send each other, and what they are built from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.learn.model_based.buffer import Transitions
from racecar_rl.race.laps import Lap
from racecar_rl.sim.saved import Saved


class Collection(NamedTuple):
    transitions: Transitions
    laps: list[Lap]


def whole_episodes(laps: Sequence[Lap]) -> list[Lap]:
    """Without any that the end of the run or of its warm-up cut short. Those neither failed nor finished."""
    return [lap for lap in laps if lap.rows["last"][-1]]


class Fitted(NamedTuple):
    graph: bytes
    """The ensemble."""
    motions: np.ndarray
    """A sample of the real car's, for imagined ones to start with."""
    starts: np.ndarray


class Improved(NamedTuple):
    graph: bytes
    deviation: tuple[float, ...]
    adapted: Sequence[bytes] = ()
    """Each of MB-MPO's tasks' policies, if those are to drive."""
    step_reward: float = np.nan
    """The mean that it imagined."""


class Output(NamedTuple):
    """Of a worker's step."""

    message: Any
    """None if nobody has asked for one."""
    figures: dict[str, float]
    seconds: dict[str, float]
    note: str = ""
    """A sentence for its text log."""
    blocked: bool = False
    """Whether it has nothing to do until a message comes."""


class Origin(NamedTuple):
    """Where a run's workers start: from nothing, a parent or a checkpoint."""

    ensemble: bytes | None = None
    policy: Improved | None = None
    episodes: int = 0

    def save(self) -> Saved:
        graphs = {"ensemble": self.ensemble, "policy": self.policy.graph if self.policy else None}
        saved = {name: np.frombuffer(graph, np.uint8) for name, graph in graphs.items() if graph}
        return saved | ({"deviation": np.array(self.policy.deviation)} if self.policy else {})

    @classmethod
    def saved_in(cls, state: Saved, episodes: int = 0) -> "Origin":
        ensemble, graph = (
            state[name].tobytes() if name in state else None for name in ("ensemble", "policy")
        )
        return cls(ensemble, Improved(graph, tuple(state["deviation"].tolist())) if graph else None, episodes)
