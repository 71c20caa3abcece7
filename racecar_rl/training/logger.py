"""A run's totals, as a line on the terminal and a row of the progress log, and where its time goes."""

import cProfile
import marshal
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from statistics import fmean

import numpy as np

from racecar_rl.console import log
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.interface import Store
from racecar_rl.store.progress_log import ProgressLog
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.schedule import Schedule, Tally

PERIOD = 2.0
"""Seconds between rows, or a hundredth of the time so far if that is longer."""
FIRST_PERIOD = 0.25
"""Most learning is over in seconds, so the first rows come sooner: each at twice the time of the last."""
ACTIVITIES = ("driving", "reward", "tracing", "evaluating", "learning", "saving")
_SHOWN = {
    "updates": "{:,} updates",
    "loss": "loss {:.3f}",
    "mean_progress": "progress {:3.0f} %",
    "laps_completed": "laps completed {:3.0f} %",
    "best_lap_seconds": "best lap {:.2f} s",
}


class Logger:
    def __init__(self, store: Store, schedule: Schedule, due: Callable[[], bool] | None = None) -> None:
        """Without `due`, rows come by the clock."""
        self._log = ProgressLog(store, schedule.steps)
        self._schedule = schedule
        self._due = due or self._is_time
        self.stopwatch = Stopwatch()
        self.gauges: Callable[[], Mapping[str, float]] = dict
        """Gives further columns, which are read as each row is written."""
        self._best_lap = math.inf
        self._start_period()

    def record(self, figures: Mapping[str, float], prefix: str = "") -> None:
        """The next row has the mean of each."""
        for name, value in figures.items():
            self._figures[prefix + name].append(value)

    def count(self, tally: Tally) -> None:
        for activity, seconds in tally.spent.items():
            self.stopwatch.seconds[activity] += seconds
        if len(tally.progress):
            self._tallies.append(tally)

    def add(self, tally: Tally, figures: Mapping[str, float]) -> None:
        """After each update."""
        self.count(tally)
        self.record(figures)
        if self._schedule.remaining and self._due():  # the last row waits for the last episodes
            self.flush()

    def flush(self) -> None:
        """Write a row, if anything has happened since the last. What did not happen is NaN."""
        schedule, (seconds, steps) = self._schedule, self._since
        if schedule.steps == steps and not self._figures:
            return
        tallies = [Tally(), *self._tallies]
        progress = np.concatenate([tally.progress for tally in tallies])
        durations = np.concatenate([tally.seconds for tally in tallies])
        self._best_lap = float(durations[progress >= 100].min(initial=self._best_lap))
        elapsed = max(schedule.seconds - seconds, 1e-9)
        spent = dict.fromkeys(ACTIVITIES, 0.0) | self.stopwatch.take()
        row = {
            "seconds": schedule.seconds,
            "steps": schedule.steps,
            "episodes": schedule.episodes,
            "steps_per_second": (schedule.steps - steps) / elapsed,
            "mean_progress": _mean(progress),
            "laps_completed": 100 * _mean(progress >= 100),
            "best_lap_seconds": self._best_lap if self._best_lap < math.inf else math.nan,
            "episode_reward": _mean(np.concatenate([tally.returns for tally in tallies])),
            "episode_steps": _mean(durations * STEP_HZ - 1),  # the first is spent preparing
            "annealing": schedule.remaining,
            **self.gauges(),
            **{name: _mean(values) for name, values in self._figures.items()},
            **{f"{activity}_share": each / elapsed for activity, each in spent.items()},
            "wall_clock": time.time(),
        }
        counts = f"{row['seconds']:6.1f} s {row['steps']:>11,} steps {row['steps_per_second']:>7,.0f} steps/s"
        shown = (text.format(row[name]) for name, text in _SHOWN.items() if row.get(name, math.nan) >= 0)
        log.info("   ".join([counts, *shown]))
        self._log.add(row)
        self._start_period()

    def _is_time(self) -> bool:
        since = self._since[0]
        period = max(min(max(FIRST_PERIOD, since), PERIOD), since / 100)
        return bool(self._tallies) and self._schedule.seconds - since >= period

    def _start_period(self) -> None:
        self._since = self._schedule.seconds, self._schedule.steps
        self._tallies: list[Tally] = []
        self._figures = defaultdict[str, list[float]](list)


def _mean(values: Iterable[float]) -> float:
    return fmean([value for value in values if math.isfinite(value)] or [math.nan])


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, activity: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[activity] += time.perf_counter() - start

    def take(self) -> dict[str, float]:
        """The seconds spent on each activity since the last call."""
        seconds = dict(self.seconds)
        self.seconds.clear()
        return seconds


@contextmanager
def profiled(job: TrainingJob, name: str) -> Iterator[None]:
    """With `--profile`, store what this block spends its time on, in the format that pstats reads."""
    if not job.settings.profile:
        yield
        return
    profile = cProfile.Profile()
    try:
        with profile:
            yield
    finally:
        profile.create_stats()
        job.run.store.put(f"profile/{name}.prof", marshal.dumps(profile.stats))
