"""Other racers, as one car's reward and critic see them, and as several policies drive them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from racecar_rl.kernels import clip, kernel
from racecar_rl.race.driving import Decision, Policy, side_by_side
from racecar_rl.race.env import Steps
from racecar_rl.race.state import OBJECT, Phase
from racecar_rl.settings.sensors import Observation
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.car import LENGTH, NOSE, WIDTH
from racecar_rl.sim.interface import CarSpec
from racecar_rl.track.course import CENTRE, INNER, Courses, lane_point, wrap


def seen_by(courses: Courses, steps: Steps, car: int = 0) -> Steps:
    """That car's rows alone. The other racers follow the objects, as bots."""
    if (cars := steps.rows.shape[-1]) == 1:
        return steps
    others = np.delete(steps.rows, car, axis=-1).ravel()
    bots = np.zeros(len(others), OBJECT)
    _as_bots(*courses, steps.rows["arc"][..., car].repeat(cars - 1), others, bots)
    objects = np.concatenate([steps.objects, bots.reshape(*steps.rows.shape[:-1], cars - 1)], axis=-1)
    return Steps(steps.rows[..., car : car + 1].copy(), objects)


@kernel
def _as_bots(
    table: np.ndarray, waypoints: np.ndarray, own_arcs: np.ndarray, racers: np.ndarray, bots: np.ndarray
) -> None:
    for i in range(len(racers)):
        racer, bot, course = racers[i], bots[i], table[racers[i].course]
        bot.x, bot.y, bot.yaw, bot.speed = racer.x, racer.y, racer.yaw, racer.measured_speed
        bot.half_length, bot.half_width, bot.is_bot = LENGTH / 2, WIDTH / 2, True
        # A parked car is off the track. Left at the finish line, it would seem to block every lap's end.
        is_parked = racer.phase == Phase.PARK.value
        bot.arc = wrap(course, own_arcs[i] + course.length / 2 if is_parked else racer.arc - NOSE)
        if is_parked:
            bot.x, bot.y = lane_point(course, waypoints, bot.arc, INNER)
        x, y = lane_point(course, waypoints, bot.arc, CENTRE)
        lane_x, lane_y = lane_point(course, waypoints, bot.arc, INNER)
        along = (bot.x - x) * (lane_x - x) + (bot.y - y) * (lane_y - y)
        bot.across = clip(along / max((lane_x - x) ** 2 + (lane_y - y) ** 2, 1e-6), -2.0, 2.0)


def grid_of(car: str, policies: Sequence[Policy]) -> list[CarSpec]:
    """Cars for a learner and its opponents, in the colours that a race gives its first cars."""
    colours = list(CAR_RGB)
    return [CarSpec(car, policy.sensors, colours[k]) for k, policy in enumerate(policies)]


class SharedWorlds(Policy):
    """Several policies, each driving an equal share of the worlds. With too few worlds, the last are idle."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._policies = policies
        self.sensors = tuple(dict.fromkeys(sensor for policy in policies for sensor in policy.sensors))
        self.uses_odometry = any(policy.uses_odometry for policy in policies)

    def attach(self, courses: Courses, racers: np.ndarray) -> None:
        ends = np.linspace(0, len(racers), min(len(self._policies), len(racers)) + 1).astype(int)
        self._shares = [
            (policy, slice(*span)) for policy, span in zip(self._policies, pairwise(ends), strict=False)
        ]
        for policy, worlds in self._shares:
            policy.attach(courses, racers[worlds])

    def reset(self, mask: np.ndarray) -> None:
        for policy, worlds in self._shares:
            policy.reset(mask[worlds])

    def read_odometry(self, odometry: np.ndarray) -> None:
        for policy, worlds in self._shares:
            if policy.uses_odometry:
                policy.read_odometry(odometry[worlds])

    def act(self, observation: Observation) -> Decision:
        parts = [
            side_by_side([policy.act({sensor: observation[sensor][worlds] for sensor in policy.sensors})])
            for policy, worlds in self._shares
        ]
        return Decision(*(np.concatenate(arrays)[:, 0] for arrays in zip(*parts, strict=True)))
