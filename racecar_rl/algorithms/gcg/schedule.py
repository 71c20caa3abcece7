"""GCG's counters. An event is due when a turn crosses a multiple of its period, so no stride can skip one."""

import math

from racecar_rl.algorithms.gcg.options import GcgOptions
from racecar_rl.training.schedule import Schedule


class GcgSchedule(Schedule):
    """Turns count steps if this process drives, and otherwise updates."""

    updates = 0
    before = now = 0
    """The turns' counter, at the start and the end of this one."""
    earned: int | None = None
    """With a driver elsewhere: the updates that its steps have paid for."""

    @property
    def owed(self) -> int:
        return 0 if self.earned is None else self.earned - self.updates

    @property
    def remaining(self) -> float:
        """A driver may be far ahead, and the updates that its steps have earned are still made."""
        settings = self._settings
        left = min(super().remaining, 1 - self.updates / (settings.max_updates or math.inf))
        if settings.steps and self.owed > 0 and not (settings.seconds or settings.max_updates):
            return max(left, self.owed / (self.updates + self.owed))
        return max(left, 0.0)

    def advance(self, count: int) -> None:
        self.before, self.now = self.now, self.now + count

    def crossed(self, period: int) -> bool:
        return crosses(self.before, self.now, period)


def crosses(before: int, after: int, period: int) -> bool:
    return period > 0 and after // period > before // period


def updates_by(step: int, options: GcgOptions) -> int:
    steps, every = max(step - options.learn_after, 0), options.train_every
    return int(steps // every) if every >= 1 else steps * math.floor(1 / every + 1e-9)
