"""Any policy with noise on its actions, so that its driving shows what other actions would have done."""

import time
from collections import deque

import numpy as np

from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.race.driving import Decision, Policy
from racecar_rl.settings.actions import ActionSpace, DiscreteActions
from racecar_rl.settings.sensors import Observation, Sensor
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.track.course import Courses

CORRELATION = 0.8
"""Of the noise from step to step, and the chance that a random action is held for another. Independent draws
would average out to driving straight ahead."""
TIMED_DECISIONS = 10_000


class NoisyPolicy(Policy):
    sensors = (Sensor.POOLED_CAMERA,)
    uses_odometry = True

    def __init__(self, policy: Policy | None, actions: ActionSpace, random: np.random.Generator) -> None:
        self.policy, self._random = policy, random
        ends = actions.choices if isinstance(actions, DiscreteActions) else (actions.low, actions.high)
        self._low, self._high = np.min(ends, axis=0), np.max(ends, axis=0)
        self.noise = self.epsilon = 0.0
        """A share of each action's range, and the share of actions that are random."""
        self.decision_seconds = deque[float](maxlen=TIMED_DECISIONS)
        self._drift = self._held = np.zeros((0, 2))
        self._is_blind = self._draws_goals = False

    def follow(self, settings: TrainingSettings, step: int) -> None:
        """Explore as a run does at this step."""
        self.noise, self.epsilon = (
            float(np.interp(step, [at for at, _ in points], [share for _, share in points]))
            for points in (settings.action_noise, settings.random_actions)
        )
        self._is_blind = step < max(settings.warm_up_steps, settings.learn_after)
        self._draws_goals = bool(settings.goal_inputs)

    def attach(self, courses: Courses, racers: np.ndarray) -> None:
        if self.policy:
            self.policy.attach(courses, racers)

    def reset(self, mask: np.ndarray) -> None:
        if self.policy:
            self.policy.reset(mask)
        if self._draws_goals and isinstance(self.policy, Gcg):
            self.policy.draw_goals(mask, self._random)

    def read_odometry(self, odometry: np.ndarray) -> None:
        if self.policy:
            self.policy.read_odometry(odometry)

    def act(self, observation: Observation) -> Decision:
        random, shape = self._random, (len(next(iter(observation.values()))), 2)
        drawn = random.uniform(self._low, self._high, shape)
        if self._held.shape != shape:
            self._held, self._drift = drawn, np.zeros(shape)
        self._held = np.where(random.random(shape) < CORRELATION, self._held, drawn)
        if self._is_blind or not self.policy:
            return Decision(self._held)
        start = time.perf_counter()
        controls = self.policy.act(observation).controls
        self.decision_seconds.append(time.perf_counter() - start)
        self._drift = CORRELATION * self._drift + random.normal(0, (1 - CORRELATION**2) ** 0.5, shape)
        noise = self.noise * (self._high - self._low) * self._drift
        controls = np.clip(controls + noise, self._low, self._high)
        controls = np.where(random.random((shape[0], 1)) < self.epsilon, self._held, controls)
        self.policy.overruled(controls)
        return Decision(controls)
