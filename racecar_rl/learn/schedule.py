"""When training anneals and stops."""

import math
from dataclasses import dataclass

import numpy as np

from racecar_rl.learn.segment import Segment
from racecar_rl.sim.saved import Saved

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


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None
    steps: int | None = None
    episodes: int | None = None


class Schedule:
    """Anneals linearly to the nearest limit. With none, it anneals once the score has levelled off."""

    def __init__(self, limits: Limits, discount: float, window: int) -> None:
        """Driving is scored once for each `window` of steps."""
        self._limits, self._discount, self._window = limits, min(discount, 0.999), window
        self.seconds, self.steps, self.episodes = 0.0, 0, 0
        self._window_steps, self._window_reward, self._window_incidents = 0, 0.0, 0
        self._worst, self._best, self._best_step = math.inf, -math.inf, 0
        self._cooling_from = 0

    @property
    def annealing(self) -> float:
        """Falls from 1 to 0, where training ends."""
        limits = self._limits
        pairs = [(self.seconds, limits.seconds), (self.steps, limits.steps), (self.episodes, limits.episodes)]
        used = [count / limit for count, limit in pairs if limit]
        if not used and self._cooling_from:
            used = [(self.steps / self._cooling_from - 1) / COOLING]
        return max(1 - max(used, default=0.0), 0.0)

    def count(self, segment: Segment, seconds: float) -> None:
        self.seconds = seconds
        self.steps += segment.steps
        self.episodes += len(segment.progress)
        self._window_steps += segment.steps
        self._window_reward += float(segment.rewards.sum())
        self._window_incidents += int(segment.terminated.sum())
        if self._window_steps >= self._window:
            self._close_window()

    def save(self) -> Saved:
        return {name.lstrip("_"): np.array(getattr(self, name)) for name in _STATE}

    def restore(self, saved: Saved) -> None:
        for name in _STATE:
            setattr(self, name, saved[name.lstrip("_")].item())

    def _close_window(self) -> None:
        # The discounted return of a car that earns the mean reward, and has incidents at the mean rate.
        survival = 1 - self._window_incidents / self._window_steps
        score = self._window_reward / self._window_steps / (1 - self._discount * survival)
        self._window_steps, self._window_reward, self._window_incidents = 0, 0.0, 0
        self._worst = min(self._worst, score)
        if score - self._best > IMPROVEMENT * (score - self._worst):
            self._best, self._best_step = score, self.steps
        patience = max(PATIENCE * self._window, self._best_step / 3)
        if not self._cooling_from and self.steps - self._best_step >= patience:
            self._cooling_from = self.steps
