"""What the workers are built from, what they send each other, and the links that carry it."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from racecar_rl.algorithms.model_based.replay_buffer import Transitions
from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.policy.model import Manifest, StateDriving
from racecar_rl.policy.planner import Search
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.choose import builtin_name
from racecar_rl.state_dict import StateDict
from racecar_rl.training.job import TrainingJob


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


Message = TypeVar("Message")


class ParameterServer(Generic[Message]):
    """A parameter server. The last writer wins, so a stalled reader costs no memory."""

    def __init__(self) -> None:
        self.newest: Message | None = None
        self.version, self.asked = 0, True
        """`asked` says whether any reader has pulled since the last push."""
        self._held: dict[Hashable, int] = {}

    def push(self, message: Message) -> None:
        self.newest, self.version, self.asked = message, self.version + 1, False

    def pull(self, reader: Hashable) -> Message | None:
        """None if the reader has the newest already."""
        is_new, self._held[reader], self.asked = self.held_by(reader) < self.version, self.version, True
        return self.newest if is_new else None

    def held_by(self, reader: Hashable) -> int:
        return self._held.get(reader, 0)


class Buffers(Generic[Message]):
    """A queue for each reader. Every message goes to all of them, and none is dropped."""

    def __init__(self, readers: Iterable[Hashable]) -> None:
        self.waiting: dict[Hashable, list[Message]] = {reader: [] for reader in readers}
        self.version = 0

    def push(self, message: Message) -> None:
        self.version += 1
        for queue in self.waiting.values():
            queue.append(message)

    def pull(self, reader: Hashable) -> list[Message]:
        messages, self.waiting[reader] = self.waiting[reader], []
        return messages

    def held_by(self, reader: Hashable) -> int:
        return self.version - len(self.waiting[reader])
