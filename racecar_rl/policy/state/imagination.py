"""Cars that a learned model moves, on the real track and under the real rules and reward."""

import math
from collections.abc import Callable

import numpy as np

from racecar_rl.kernels import kernel
from racecar_rl.policy.state.perception import MOTION, displace, motions_of
from racecar_rl.race.incidents import classify
from racecar_rl.race.progress import follow
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS, score_step
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import OBJECT, RACER, WORLD, Phase, snapshot
from racecar_rl.race.status import Status
from racecar_rl.sim.car import WHEELS
from racecar_rl.sim.interface import CAR_STATE
from racecar_rl.track.course import Courses, heading_at, lane_point

Predict = Callable[[np.ndarray], np.ndarray]
"""From [car, INPUTS], which are its MOTION and then the new command, to [car, CHANGES]."""
INPUTS = len(MOTION) + 2


class Imagination:
    def __init__(self, courses: Courses, reward: str, caution: float = 0.0) -> None:
        """`caution` is a further cost for each wheel off the road, which leaves room for a model's errors."""
        self._courses, self._scoring = courses, (BUILTIN_REWARDS.index(reward), float(caution))
        self._rules = Rules().pack(len(courses.table) // 2)
        self._scratch = np.zeros(1, WORLD), np.zeros(0, OBJECT), np.zeros(1, CAR_STATE)
        self.cars = np.zeros(0, RACER)

    def start_from(self, cars: np.ndarray, copies: int = 1) -> None:
        """That many of each car, side by side. No finish line lies ahead of them, except an open track's."""
        cars = snapshot(np.ascontiguousarray(cars))
        cars["lap_length"], cars["phase"], cars["driven"] = math.inf, Phase.RUN, True
        cars["done"] = cars["lap_done"] = cars["steps"] = 0
        cars["status"] = Status.IN_PROGRESS
        self.cars = cars.view(np.uint8).reshape(len(cars), -1).repeat(copies, axis=0).view(RACER).ravel()

    def start_at(self, courses: np.ndarray, places: np.ndarray, motions: np.ndarray) -> None:
        """`places` are [car, 3]: the arc, the lane, and the angle to the road."""
        cars = np.zeros(len(courses), RACER)
        cars["course"], cars["lap_length"] = courses, math.inf
        _place_all(*self._courses, cars, places, self._scratch[-1])
        for name, column in zip(MOTION, motions.T, strict=True):
            cars[name] = column
        self.start_from(cars)

    def step(self, controls: np.ndarray, predict: Predict) -> tuple[np.ndarray, np.ndarray]:
        """Each car's reward, and whether it is done. One that is done stays put, and earns nothing."""
        cars, rewards = self.cars, np.zeros(len(self.cars))
        changes = predict(np.concatenate([motions_of(cars), controls], axis=1, dtype=np.float32))
        cars["steering_deg"], cars["speed"] = controls.T
        _step_all(*self._courses, self._rules, *self._scratch, *self._scoring, cars, changes, rewards)
        return rewards, cars["done"].copy()


@kernel
def _step_all(
    table: np.ndarray,
    waypoints: np.ndarray,
    rules: np.ndarray,
    worlds: np.ndarray,
    objects: np.ndarray,
    states: np.ndarray,
    reward: int,
    caution: float,
    cars: np.ndarray,
    changes: np.ndarray,
    rewards: np.ndarray,
) -> None:
    for i in range(len(cars)):
        car, course = cars[i], table[cars[i].course]
        if not car.done:
            displace(course, waypoints, car, changes[i], states[0])
            car.status = classify(rules[0], course, waypoints, worlds[0], cars[i : i + 1], 0, objects)
            car.done = car.status != Status.IN_PROGRESS.value
            score_step(i, reward, table, waypoints, cars, rewards)
            rewards[i] -= caution * (len(WHEELS) - car.wheels_on)


@kernel
def _place_all(
    table: np.ndarray, waypoints: np.ndarray, cars: np.ndarray, places: np.ndarray, states: np.ndarray
) -> None:
    for i in range(len(cars)):
        car, course, state, arc = cars[i], table[cars[i].course], states[0], places[i, 0]
        state.x, state.y = lane_point(course, waypoints, arc, places[i, 1])
        state.yaw = heading_at(course, waypoints, arc) + places[i, 2]
        car.arc = car.search_arc = arc
        follow(course, waypoints, car, state)
