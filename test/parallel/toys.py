"""Environments and policies for the tests, in a module that workers can import."""

import os
import random
import time

import gymnasium
import numpy as np
from gymnasium import spaces

from racecar_rl.parallel.paths import Policy


class Walk(gymnasium.Env):
    """A noisy walk that ends at a wall. It reuses its buffers, and has infos on some steps only."""

    def __init__(self, delay=0.0):
        self.observation_space = spaces.Dict(
            camera=spaces.Box(0, 255, (3, 5), np.uint8),
            state=spaces.Tuple([spaces.Box(-np.inf, np.inf, (1,), np.float64), spaces.Discrete(1000)]),
        )
        self.action_space = spaces.Box(-1, 1, (1,))
        self.delay, self.wall = delay, 2.0
        self._place, self._camera = np.zeros(1), np.zeros((3, 5), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place[:], self._steps = self.np_random.uniform(-0.5, 0.5), 0
        return self._observe(), {"start": self._place[0]}

    def step(self, action):
        time.sleep(self.delay * random.SystemRandom().random())
        self._place += action + self.np_random.normal(0, 0.5)
        self._steps += 1
        info = {"right": self._place} if self._place[0] > 0 else {}
        return self._observe(), -abs(self._place[0]), abs(self._place[0]) > self.wall, False, info

    def _observe(self):
        self._camera[:] = self.np_random.integers(256, size=(3, 5))
        return {"camera": self._camera, "state": (self._place, self._steps)}


class Counter(gymnasium.Env):
    """Counts up from the reset's "start", and terminates on action 1."""

    observation_space, action_space = spaces.Box(0, 1e6, (1,)), spaces.Discrete(2)
    reward, closed = 1.0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = (options or {}).get("start", 0)
        return np.float32([self.count]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), self.reward, action == 1, False, {}

    def process(self):
        return os.getpid()

    def close(self):
        self.closed += 1


class Talker(Counter):
    """Its observations have no fixed size."""

    observation_space = spaces.Text(100)

    def reset(self, **arguments):
        return "a", super().reset(**arguments)[1]

    def step(self, action):
        _, *rest = super().step(action)
        return "a" * (self.count + 1), *rest


class Reporter(Policy):
    """Always takes action 0, and records its parameters, its process and its own count of the steps."""

    closed = 0

    def reset(self, rng):
        self._steps = 0

    def act(self, observation):
        self._steps += 1
        return 0, {"parameters": self.parameters, "process": os.getpid(), "step": self._steps}

    def close(self):
        self.closed += 1


def wander(scale, observation, rng):
    """Draws from the episode's generator and from both global ones."""
    return np.float32([scale * (rng.uniform(-1, 1) + random.uniform(-1, 1) + np.random.uniform(-1, 1)) / 3])
