"""The result of each lap, read from a car's rows."""

from dataclasses import dataclass

import numpy as np

from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.sim.interface import STEP_HZ


@dataclass(frozen=True, eq=False)
class Lap:
    """An episode, or one lap of a continuous race."""

    rows: np.ndarray
    """RACER [step], with any that the car then spent parked."""

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(self.rows["status"] != Status.PARK))

    @property
    def seconds(self) -> float:
        """The clock never stops, so this includes the penalties."""
        return self.steps / STEP_HZ

    @property
    def penalty_seconds(self) -> float:
        return self.count(Status.PAUSE) / STEP_HZ

    @property
    def status(self) -> Status:
        return Status(self.rows["status"][self.steps - 1])

    @property
    def progress(self) -> float:
        return float(self.rows["progress"][self.steps - 1])

    @property
    def complete(self) -> bool:
        return bool(self.rows["lap_done"][self.steps - 1])

    @property
    def reward(self) -> float:
        return float(self.rows["reward"].sum())

    @property
    def incidents(self) -> int:
        return sum(map(self.count, INCIDENTS))

    def count(self, status: Status) -> int:
        return int(np.count_nonzero(self.rows["status"] == status))


def split_laps(rows: np.ndarray) -> list[Lap]:
    """The laps of one car's episode."""
    return [Lap(part) for part in np.split(rows, np.flatnonzero(np.diff(rows["lap"])) + 1)]
