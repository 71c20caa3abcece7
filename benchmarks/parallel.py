"""Measures the executor's figure in benchmarks/README.md.

    ./run shell python benchmarks/parallel.py

Run it on an otherwise idle machine with at least two cores.
"""

import time
from statistics import median
from typing import Any

import gymnasium
import numpy as np

from racecar_rl.parallel.executor import Executor
from racecar_rl.parallel.pool import Pool

ENVIRONMENTS, STEPS, REPEATS = 16, 60, 5


class Busy(gymnasium.Env):
    """A step takes a millisecond of processor time, and gives a camera frame."""

    observation_space = gymnasium.spaces.Box(0, 255, (120, 160), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)
    frame = np.zeros((120, 160), np.uint8)

    def reset(self, **_: Any) -> tuple[Any, ...]:
        return self.frame, {}

    def step(self, action: int) -> tuple[Any, ...]:
        end = time.thread_time() + 1e-3
        while time.thread_time() < end:
            pass
        return self.frame, 0.0, False, False, {}


def steps_per_second(workers: int) -> float:
    with Pool(workers) as pool, Executor(pool, Busy, ENVIRONMENTS) as envs:
        envs.reset()
        start = time.perf_counter()
        for _ in range(STEPS):
            envs.step(envs.action_space.sample())
        return ENVIRONMENTS * STEPS / (time.perf_counter() - start)


def executor() -> None:
    """Two workers should be at least 1.7 times as fast as the serial twin."""
    runs = [(steps_per_second(1), steps_per_second(2)) for _ in range(REPEATS)]
    one, two = map(median, zip(*runs, strict=True))
    print(f"serial {one:,.0f} steps/s, two workers {two:,.0f} steps/s: {two / one:.2f} times")


if __name__ == "__main__":
    executor()
