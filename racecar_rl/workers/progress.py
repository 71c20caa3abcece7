"""Totals over every car: a line on the terminal every few seconds, and a row of the progress log."""

import math
import time
from collections.abc import Sequence

import numpy as np

from racecar_rl.learn.schedule import Schedule
from racecar_rl.learn.segment import Segment
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.interface import Store
from racecar_rl.store.progress_log import ProgressLog
from racecar_rl.workers.console import log
from racecar_rl.workers.timing import Stopwatch

PERIOD = 2.0
"""Seconds between rows, or a hundredth of the time so far if that is longer."""
FIRST_PERIOD = 0.25
"""Most learning is over in seconds, so the first rows come sooner: each at twice the time of the last."""
ACTIVITIES = ("driving", "reward", "tracing", "evaluating", "learning", "saving")


class Progress:
    def __init__(self, store: Store, schedule: Schedule) -> None:
        self._log, self._schedule = ProgressLog(store, schedule.steps), schedule
        self.stopwatch = Stopwatch()
        """Summed over the trainer and every worker."""
        self._figures: dict[str, float] = {}
        self._best_lap = math.inf
        self._start_period()

    def add(self, segment: Segment, figures: dict[str, float]) -> None:
        self._figures = figures
        self._steps += segment.steps
        self._returns += segment.returns[np.isfinite(segment.returns)].tolist()
        self._progress += segment.progress.tolist()
        self._episode_steps += float((segment.seconds * STEP_HZ - 1).sum())  # the first is spent preparing
        self._best_lap = float(segment.seconds[segment.progress >= 100].min(initial=self._best_lap))
        period = max(min(max(FIRST_PERIOD, self._since), PERIOD), self._since / 100)
        if self._progress and self._schedule.seconds - self._since >= period:
            self.flush()

    def flush(self) -> None:
        """What an episode measures is NaN if none has ended since the last row."""
        if not (self._steps or self._progress):
            return
        schedule, spent = self._schedule, self.stopwatch.take()
        elapsed = max(schedule.seconds - self._since, 1e-9)
        row = {
            "seconds": schedule.seconds,
            "steps": schedule.steps,
            "episodes": schedule.episodes,
            "steps_per_second": self._steps / elapsed,
            "mean_progress": _mean(self._progress),
            "laps_completed": 100 * _mean([progress >= 100 for progress in self._progress]),
            "best_lap_seconds": self._best_lap if self._best_lap < math.inf else math.nan,
            "episode_reward": _mean(self._returns),
            "episode_steps": self._episode_steps / (len(self._progress) or math.nan),
            "annealing": schedule.annealing,
            **self._figures,
            **{f"{activity}_share": spent.get(activity, 0.0) / elapsed for activity in ACTIVITIES},
            "wall_clock": time.time(),
        }
        laps = f"progress {row['mean_progress']:3.0f} %   laps completed {row['laps_completed']:3.0f} %   "
        log.info(
            f"{row['seconds']:6.1f} s {row['steps']:>11,} steps {row['steps_per_second']:>7,.0f} steps/s   "
            + (laps if self._progress else "")
            + (f"best lap {self._best_lap:.2f} s" if self._best_lap < math.inf else "no lap yet")
        )
        self._log.add(row)
        self._start_period()

    def _start_period(self) -> None:
        self._since = self._schedule.seconds
        self._steps = 0
        self._episode_steps = 0.0
        self._progress: list[float] = []
        self._returns: list[float] = []


def _mean(values: Sequence[float]) -> float:
    return float(np.mean(values)) if values else math.nan
