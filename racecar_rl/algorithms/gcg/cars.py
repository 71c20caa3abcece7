"""Cars that turn a policy's driving into episodes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from racecar_rl.errors import RacecarError
from racecar_rl.policy.gcg.policy import frames_of
from racecar_rl.race.driving import Policy, run_policies
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.laps import Lap
from racecar_rl.race.readings import readings_of
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.state import OBJECT, join
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.store.rollouts import Episode
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track


class CarFault(RacecarError):
    """A stale sensor or a lost link, which may pass."""


def laps_of(episodes: Sequence[Episode]) -> list[Lap]:
    """Those that were driven to their end. One that was cut short has neither failed nor finished."""
    return [Lap(each.rows) for each in episodes if each.rows is not None and each.rows["done"][-1]]


class Tape:
    """One car's unfinished episode."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self._courses, self._reward = pack(tracks), BuiltinReward("progress", tracks)
        self._frames: list[np.ndarray] = []
        self._rows: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, frame: np.ndarray, row: np.ndarray) -> list[Episode]:
        """RACER [1]. Returns the episode if this step ends it."""
        self._frames.append(frame)
        self._rows.append(row)
        return self.cut() if row["last"][0] else []

    def cut(self) -> list[Episode]:
        """End the episode here, if there is one. If its car was still driving, its last row is not `done`."""
        if not self._rows:
            return []
        frames, rows = np.stack(self._frames), join(self._rows)
        self.discard()
        rows["reward"] = self._reward(Steps(rows[:, None, None], np.zeros((len(rows), 1, 0), OBJECT))).ravel()
        controls = np.column_stack([rows["steering_deg"], rows["speed"]]) * rows["driven"][:, None]
        cues, crashed = readings_of(self._courses, rows), rows["status"][-1] in INCIDENTS
        return [Episode(frames, controls.astype(np.float32), cues, "crash" if crashed else "time-out", rows)]

    def discard(self) -> None:
        self._frames, self._rows = [], []


class Cars(ABC):
    tapes: list[Tape]

    @abstractmethod
    def step(self, policy: Policy) -> list[Episode]:
        """One step of each car, and the episodes that it ends. After a CarFault, `recover` must follow."""

    @property
    def unfinished_steps(self) -> int:
        return sum(map(len, self.tapes))

    def cut(self) -> list[Episode]:
        return [episode for tape in self.tapes for episode in tape.cut()]

    def stop(self) -> None:  # noqa: B027 - a car in lock-step stands between its steps
        """Until the next step."""

    def recover(self, fault: CarFault, timeout: float) -> None:
        """Stop, discard the unfinished episodes, and wait until the cars are healthy."""
        raise fault


class SimulatedCars(Cars):
    """Its simulator must be running, and its cars must have the pooled camera."""

    def __init__(self, env: RaceEnv) -> None:
        self._env = env
        self.tapes = [Tape(env.tracks) for _ in env.worlds]
        self._policy: Policy | None = None

    def step(self, policy: Policy) -> list[Episode]:
        if policy is not self._policy:
            self._policy, self._driving = policy, run_policies(self._env, policy)
        (seen,), (rows, _) = next(self._driving)
        steps = zip(self.tapes, frames_of(seen), rows, strict=True)
        return [
            done
            for tape, frame, row in steps
            if row["status"] != Status.IDLE
            for done in tape.add(frame, row)
        ]
