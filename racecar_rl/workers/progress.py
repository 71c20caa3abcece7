"""Totals over every car: a line on the terminal every few seconds, and a row of progress.csv."""

import math

import numpy as np

from racecar_rl.learn.schedule import Schedule
from racecar_rl.learn.segment import Segment
from racecar_rl.store.interface import Store
from racecar_rl.workers.console import log

PROGRESS = "metrics/progress.csv"
PERIOD = 2.0
"""Seconds between rows, or a hundredth of the time so far if that is longer."""


class Progress:
    def __init__(self, store: Store, schedule: Schedule) -> None:
        self._store, self._schedule = store, schedule
        self._lines: list[str] = []
        self._figures: dict[str, float] = {}
        self._best_lap, self._seconds = math.inf, 0.0
        self._start_period()

    def add(self, segment: Segment, figures: dict[str, float]) -> None:
        self._figures = figures
        self._steps += segment.steps
        self._reward += float(segment.rewards.sum())
        self._progress += segment.progress.tolist()
        self._best_lap = float(segment.seconds[segment.progress >= 100].min(initial=self._best_lap))
        if self._schedule.seconds - self._seconds >= max(PERIOD, self._seconds / 100) and self._progress:
            self.flush()

    def flush(self) -> None:
        if not self._progress:
            return
        schedule = self._schedule
        row = {
            "seconds": schedule.seconds,
            "steps": schedule.steps,
            "episodes": schedule.episodes,
            "steps_per_second": self._steps / max(schedule.seconds - self._seconds, 1e-9),
            "mean_progress": float(np.mean(self._progress)),
            "laps_completed": 100 * float(np.mean(np.array(self._progress) >= 100)),
            "best_lap_seconds": self._best_lap if self._best_lap < math.inf else math.nan,
            "reward_per_step": self._reward / self._steps,
            "annealing": schedule.annealing,
            **self._figures,
        }
        log.info(
            f"{row['seconds']:5.0f} s {row['steps']:>11,} steps {row['steps_per_second']:>7,.0f} steps/s   "
            f"progress {row['mean_progress']:3.0f} %   laps completed {row['laps_completed']:3.0f} %   "
            + (f"best lap {self._best_lap:.2f} s" if self._best_lap < math.inf else "no lap yet")
        )
        self._lines.append(",".join(f"{value:.10g}" for value in row.values()))
        self._store.put(PROGRESS, "\n".join([",".join(row), *self._lines, ""]).encode())
        self._seconds = schedule.seconds
        self._start_period()

    def _start_period(self) -> None:
        self._steps, self._reward = 0, 0.0
        self._progress: list[float] = []
