"""Which checkpoint is the best: deepracer_checkpoints.json."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from racecar_rl.race.laps import Lap
from racecar_rl.store.run import RANKING, Run

UNFINISHED_LAP_MS = 999_999
UNFINISHED_PENALTY = 10.0
"""Seconds. Under racetime, finishing 1 % more of the laps is worth as much as laps that are 0.1 s quicker."""


class Score(NamedTuple):
    """A checkpoint's, over some trials. Only scores from the same trials can be compared."""

    metric: str
    mean: float
    steps: int
    """Of all the trials together."""

    @classmethod
    def of(cls, laps: Sequence[Lap], metric: str) -> "Score":
        if metric == "laptime":
            mean = fmean(round(1000 * lap.seconds) if lap.complete else UNFINISHED_LAP_MS for lap in laps)
        elif metric == "racetime":
            # For each lap's worth of road, so that a car that fails early pays the penalty many times.
            seconds = sum(lap.seconds + UNFINISHED_PENALTY * (not lap.complete) for lap in laps)
            mean = 1000 * seconds / max(sum(lap.progress for lap in laps) / 100, 0.01)
        else:
            mean = fmean(lap.reward if metric == "reward" else lap.progress for lap in laps)
        return cls(metric, mean, sum(lap.steps for lap in laps))

    def beats(self, other: "Score") -> bool:
        """By the metric, and then by time."""
        return (self._cost, self.steps) < (other._cost, other.steps)

    def matches(self, other: "Score") -> bool:
        """Whether it is at least as good by the metric."""
        return self._cost <= other._cost

    @property
    def _cost(self) -> float:
        return self.mean if self.metric in ("laptime", "racetime") else -self.mean


class Entry(NamedTuple):
    name: str
    avg_eval_metric: float
    time_stamp: float
    """In simulated seconds."""


def store_ranking(run: Run, best: Entry, last: Entry) -> None:
    run.put_json(RANKING, {"best_checkpoint": best._asdict(), "last_checkpoint": last._asdict()})
