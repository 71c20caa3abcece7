"""GCG's schedule: what happens in each turn, and how often."""

import math
from typing import Protocol

from racecar_rl.settings.gcg import GcgOptions


class Work(Protocol):
    @property
    def finished(self) -> bool: ...

    @property
    def between_episodes(self) -> bool: ...

    def advance(self) -> int:
        """Take a turn's steps, and say how many they were."""

    def evaluate(self) -> None: ...

    def train(self) -> None: ...

    def copy_target(self) -> None: ...

    def save(self) -> None: ...

    def reset(self) -> None: ...

    def log(self) -> None: ...


def run_turns(work: Work, options: GcgOptions, step: int = 0) -> None:
    """An event is due when the counter crosses a multiple of its period, so no stride can skip one."""
    evaluation_due = False
    while not work.finished:
        before, step = step, step + work.advance()
        evaluation_due |= crosses(before, step, options.evaluate_every)
        if evaluation_due and work.between_episodes:
            work.evaluate()
            evaluation_due = False
        for _ in range(updates_by(step, options) - updates_by(before, options)):
            work.train()
        if step > options.target_after and crosses(before, step, options.target_every):
            work.copy_target()
        if crosses(before, step, options.save_every):
            work.save()
        if crosses(before, step, options.reset_every) and not work.finished:
            work.reset()  # after the save, so that a driver has the old weights meanwhile
        if crosses(before, step, options.log_every):
            work.log()


def crosses(before: int, after: int, period: int) -> bool:
    return period > 0 and after // period > before // period


def updates_by(step: int, options: GcgOptions) -> int:
    steps, every = max(step - options.learn_after, 0), options.train_every
    return int(steps // every) if every >= 1 else steps * math.floor(1 / every + 1e-9)
