"""How many steps lie between checkpoints, and how many trials each one drives.

Both follow from the settings and the count of steps. No clock is read, so one seed ranks the same checkpoints
on the same trials on any machine, however its processes are arranged.
"""

import math
from statistics import fmean

import numpy as np

from racecar_rl.algorithms.registry import traits_of
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.sim.car import MIN_SPEED
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.training.job import TrainingJob

SHARE = 0.08
"""Of a worker's steps, that evaluation may take. A step of either kind calls the reward once."""
GAP_STEPS = {"cuda": 4_000_000, "quick": 50_000, "slow": 5_000}
"""A few seconds of training, by its speed. A GPU is idle while the CPU evaluates."""
GROWTH = 0.02
"""The gap is at least this share of the steps so far."""
MAX_TRIALS = 64
TEST_TRIALS, SERIAL_TEST_TRIALS, STEPS_PER_TEST_TRIAL = 200, 10, 500
"""A short run gets a short test, and so does a simulator with one world."""


class Cadence:
    def __init__(self, job: TrainingJob) -> None:
        self._settings = settings = job.settings
        tracks, actions = job.run_tracks or job.tracks, job.metadata.actions
        self.courses = len(tracks) * (2 if settings.alternate else 1)
        """Each track in each direction that is trained. Every one gets as many trials as the others."""
        self.fewest_trials = self._whole_rounds(settings.min_eval_trials)
        ends = actions.choices if isinstance(actions, DiscreteActions) else (actions.low, actions.high)
        speeds = np.maximum(np.array(ends)[:, 1], MIN_SPEED)
        lap_seconds = fmean(track.length for track in tracks) / math.sqrt(speeds.min() * speeds.max())
        self._steps_per_trial = settings.workers * lap_seconds * STEP_HZ / SHARE
        """The training that pays for one trial. One worker evaluates, and the others wait for it."""

    def gap(self, steps: int) -> int:
        """After a checkpoint at `steps`. 0 stores every update, as DeepRacer does."""
        settings = self._settings
        if settings.episodes_per_iteration or settings.simulator == "gazebo":
            return 0
        is_quick = traits_of(settings.algorithm).quick and settings.network != "declared"
        speed = "cuda" if settings.device == "cuda" else "quick" if is_quick else "slow"
        return round(max(GAP_STEPS[speed], self.fewest_trials * self._steps_per_trial, GROWTH * steps))

    def next_checkpoint(self, steps: int) -> int:
        """Counted from the run's start, so that a stop and a resume do not move the later ones."""
        due = 0
        while due <= steps and (gap := self.gap(due)):
            due += gap
        return max(due, steps + 1)

    def trials(self, steps: int) -> int:
        """Of the short evaluation that a checkpoint gets."""
        affordable = min(int(self.gap(steps) / self._steps_per_trial), MAX_TRIALS)
        return max(self.fewest_trials, affordable - affordable % self.courses)

    def test_trials(self, steps: int, serial: bool) -> int:
        """Of the long test that a run's best model gets."""
        by_reward = self._settings.best_model_metric == "reward"
        most = SERIAL_TEST_TRIALS if serial else MAX_TRIALS if by_reward else TEST_TRIALS
        return max(self.fewest_trials, self._whole_rounds(min(steps // STEPS_PER_TEST_TRIAL, most)))

    def _whole_rounds(self, trials: int) -> int:
        return math.ceil(trials / self.courses) * self.courses
