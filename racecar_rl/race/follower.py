"""A driver that follows a lane by pure pursuit. It reads the car's pose, so it is for trials, not races."""

import math

import numpy as np

from racecar_rl.kernels import clip, kernel
from racecar_rl.race.env import RaceEnv
from racecar_rl.sim.car import to_body
from racecar_rl.track.course import CENTRE, lane_point

_WHEELBASE = 0.45
"""Longer than the car's own, which makes up for its understeer."""


def follow_lane(env: RaceEnv, speed: float = 1.0, lane: float = CENTRE) -> np.ndarray:
    """Controls for every car of an environment."""
    controls = np.full((*env.racers.shape, 2), float(speed))
    _steer(*env.courses, env.racers.ravel(), float(lane), controls.reshape(-1, 2))
    return controls


@kernel
def _steer(
    table: np.ndarray, waypoints: np.ndarray, racers: np.ndarray, lane: float, controls: np.ndarray
) -> None:
    for i in range(len(racers)):
        racer = racers[i]
        x, y = lane_point(table[racer.course], waypoints, racer.arc + 0.25 + 0.3 * racer.measured_speed, lane)
        forward, left = to_body(racer, x, y)
        curvature = 2 * left / max(forward**2 + left**2, 0.05)
        controls[i, 0] = clip(math.degrees(math.atan(_WHEELBASE * curvature)), -30.0, 30.0)
