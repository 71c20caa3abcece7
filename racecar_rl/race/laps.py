"""The result of each lap, read from a car's rows."""

from dataclasses import dataclass

import numpy as np

from racecar_rl.race.state import join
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

    @property
    def resets(self) -> int:
        """The incidents after which the car was put back. The one that ends a trial is no reset."""
        return int(np.count_nonzero(np.isin(self.rows["status"], INCIDENTS) & ~self.rows["done"]))

    def count(self, status: Status) -> int:
        return int(np.count_nonzero(self.rows["status"] == status))


def split_laps(rows: np.ndarray) -> list[Lap]:
    """The laps of one car's episode."""
    return [Lap(part) for part in np.split(rows, np.flatnonzero(np.diff(rows["lap"])) + 1)]


class EpisodeBuffer:
    """Collects the rows of the first few worlds until their episodes are whole."""

    def __init__(self, worlds: int) -> None:
        self._unfinished: list[list[np.ndarray]] = [[] for _ in range(worlds)]

    def add(self, rows: np.ndarray) -> list[Lap]:
        """The episodes that end within rows [step, world], in that order, unless their start was missed."""
        laps, starts = [], [0] * len(self._unfinished)
        for step, world in np.argwhere(rows["last"][:, : len(starts)]):
            laps.append(Lap(join([*self._unfinished[world], rows[starts[world] : step + 1, world].copy()])))
            self._unfinished[world], starts[world] = [], step + 1
        for world, start in enumerate(starts):
            rest = rows[start:, world]
            self._unfinished[world].append(rest[rest["status"] != Status.IDLE])
        return [lap for lap in laps if lap.rows["steps"][0] == 1]
