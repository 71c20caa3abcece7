"""What the workers are built from, and what they send each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.policy.model import Manifest, StateDriving
from racecar_rl.policy.planner import Search
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.choose import builtin_name
from racecar_rl.state_dict import StateDict
from racecar_rl.training.job import TrainingJob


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


class StepResult(NamedTuple):
    """Of a worker's step."""

    message: Any
    """None if nobody has asked for one."""
    figures: dict[str, float]
    seconds: dict[str, float]
    note: str = ""
    """A sentence for its text log."""
    blocked: bool = False
    """Whether it has nothing to do until a message comes."""
    laps: Sequence[Lap] = ()
    """The episodes that a data worker drove."""


class Origin(NamedTuple):
    """Where a run's workers start: from nothing, a parent or a checkpoint."""

    ensemble: bytes | None = None
    policy: Improved | None = None
    episodes: int = 0

    def save(self) -> StateDict:
        graphs = {"ensemble": self.ensemble, "policy": self.policy.graph if self.policy else None}
        saved = {name: np.frombuffer(graph, np.uint8) for name, graph in graphs.items() if graph}
        return saved | ({"deviation": np.array(self.policy.deviation)} if self.policy else {})

    @classmethod
    def saved_in(cls, state: StateDict, episodes: int = 0) -> "Origin":
        ensemble, graph = (
            state[name].tobytes() if name in state else None for name in ("ensemble", "policy")
        )
        return cls(ensemble, Improved(graph, tuple(state["deviation"].tolist())) if graph else None, episodes)


def manifest_of(job: TrainingJob) -> Manifest:
    settings, plans = job.settings, job.settings.algorithm == "mpc"
    search = Search(
        method=settings.planner,
        horizon=settings.horizon,
        knots=settings.knots,
        candidates=settings.candidates,
        rounds=settings.rounds,
        capped=False,  # the best speed is usually at its bound, where a capped search could never leave it
    )
    state = {
        "noise": settings.state_noise,
        "reward": builtin_name(settings.reward),
        "caution": settings.caution,
        "discount": settings.discount_factor,
        "particles": settings.particles,
    }
    return Manifest(
        kind="mpc" if plans else "state",
        metadata=job.metadata,
        network=cast(NetworkKind, settings.network),
        reverse=settings.reverse,
        search=search if plans else None,
        state=StateDriving.model_validate(state),
    )
