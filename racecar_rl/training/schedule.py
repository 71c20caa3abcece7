"""A run's clock and counters, and when it anneals and stops."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np

from racecar_rl.race.laps import Lap
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.state_dict import StateDict, part
from racecar_rl.training.job import Monitor, TrainingJob

PATIENCE = 3
"""Windows without a better score, or a third of the steps that led to the best if that is more."""
IMPROVEMENT = 0.02
"""A score counts as better if it beats the best by this share of what has been gained so far."""
COOLING = 0.4
"""Once the score has stopped improving, training anneals for this share of its steps so far."""

_STATE = (
    "seconds",
    "steps",
    "episodes",
    "_window_steps",
    "_window_reward",
    "_window_incidents",
    "_worst",
    "_best",
    "_best_step",
    "_cooling_from",
)


class Tally(NamedTuple):
    """The totals of a rollout."""

    steps: int = 0
    reward: float = 0.0
    incidents: int = 0
    progress: np.ndarray = np.zeros(0)
    """[episode]: the percentage reached by each episode that ended."""
    seconds: np.ndarray = np.zeros(0)
    returns: np.ndarray = np.zeros(0)
    """NaN for an episode whose first steps are not known."""
    spent: Mapping[str, float] = {}
    """The seconds that workers in other threads and processes spent on each activity."""

    @classmethod
    def of_laps(cls, steps: int, laps: Sequence[Lap]) -> "Tally":
        """`laps` are the episodes that were driven to their end."""
        ends = np.array([(lap.progress, lap.seconds, lap.reward) for lap in laps]).reshape(-1, 3).T
        return cls(steps, float(ends[2].sum()), sum(lap.incidents for lap in laps), *ends)


class Schedule:
    """Anneals linearly to the nearest limit. With none, it anneals once the score has levelled off."""

    def __init__(self, settings: TrainingSettings, window: float = math.inf) -> None:
        self._settings = settings
        self.window = window
        """Driving is scored once for each this many steps."""
        self.seconds, self.steps, self.episodes = 0.0, 0, 0
        self._window_steps, self._window_reward, self._window_incidents = 0, 0.0, 0
        self._worst, self._best, self._best_step = math.inf, -math.inf, 0
        self._cooling_from = 0
        self._clock_zero: float | None = None
        self._monitor: Monitor | None = None
        self._is_stopped = False

    @classmethod
    def of(cls, job: TrainingJob, window: float = math.inf) -> Self:
        schedule = cls(job.settings, window)
        schedule._monitor = job.monitor
        if job.resumed:
            schedule.restore(part("schedule", job.resumed.state))
        return schedule

    @property
    def remaining(self) -> float:
        """The share of the run that is left. It falls from 1 to 0, where training ends."""
        if self._is_stopped:
            return 0.0
        limits = self._settings.seconds, self._settings.steps, self._settings.max_episodes
        counts = self.seconds, self.steps, self.episodes
        used = [count / limit for count, limit in zip(counts, limits, strict=True) if limit]
        if not used and self._cooling_from:
            used = [(self.steps / self._cooling_from - 1) / COOLING]
        return max(1 - max(used, default=0.0), 0.0)

    def tick(self) -> float:
        """Bring `seconds` up to date. The first call starts the clock, so start-up is not counted."""
        if self._clock_zero is None:
            self._clock_zero = time.monotonic() - self.seconds
        self.seconds = time.monotonic() - self._clock_zero
        return self.seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The block's time is not training time."""
        self.tick()
        yield
        self._clock_zero = time.monotonic() - self.seconds

    def count(self, tally: Tally) -> None:
        self.tick()
        self.steps += tally.steps
        self.episodes += len(tally.progress)
        if self._monitor and self._monitor.wants_stop():
            self._is_stopped = True
        self._window_steps += tally.steps
        self._window_reward += tally.reward
        self._window_incidents += tally.incidents
        if self._window_steps >= self.window:
            self._close_window()

    def save(self) -> StateDict:
        return {name.lstrip("_"): np.array(getattr(self, name)) for name in _STATE}

    def restore(self, saved: StateDict) -> None:
        for name in _STATE:
            setattr(self, name, saved[name.lstrip("_")].item())

    def _close_window(self) -> None:
        # The discounted return of a car that earns the mean reward, and has incidents at the mean rate.
        survival = 1 - self._window_incidents / self._window_steps
        score = (
            self._window_reward
            / self._window_steps
            / (1 - min(self._settings.discount_factor, 0.999) * survival)
        )
        self._window_steps, self._window_reward, self._window_incidents = 0, 0.0, 0
        self._worst = min(self._worst, score)
        if score - self._best > IMPROVEMENT * (score - self._worst):
            self._best, self._best_step = score, self.steps
        patience = max(PATIENCE * self.window, self._best_step / 3)
        if not self._cooling_from and self.steps - self._best_step >= patience:
            self._cooling_from = self.steps
