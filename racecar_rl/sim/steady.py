"""The steering and wheel speed at which a car settles at a given velocity."""

import math

import numpy as np

from racecar_rl.kernels import clip, kernel
from racecar_rl.sim.car import drive
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.interface import CAR_STATE, STEP_HZ
from racecar_rl.sim.motion import OBEYED

_CORRECTIONS = 4
_REACH = 0.4
"""The largest correction, as a share of the velocity. A trial in which the car spins says little."""


def controls_for(model: np.ndarray, speed: float, yaw_rate: float) -> tuple[float, float]:
    """Radians and m/s. A car on tyres only resembles its bicycle, so trial drives correct the answer."""
    if not speed:
        return 0.0, 0.0
    controls = _bicycle_controls(model, speed, yaw_rate)
    if not model["traction"]:
        return controls
    smooth = NOMINAL.copy()
    smooth["shake"] = 0
    speed_reach = _REACH * abs(speed)
    turn_reach = _REACH * abs(yaw_rate)
    faster = tighter = 0.0
    for _ in range(_CORRECTIONS):
        cars = np.zeros(1, CAR_STATE)
        cars["speed"] = speed
        reached, turned = _settle(cars, model[None], smooth, np.array([controls], OBEYED))
        faster = clip(faster + speed - reached, -speed_reach, speed_reach)
        tighter = clip(tighter + yaw_rate - turned, -turn_reach, turn_reach)
        controls = _bicycle_controls(model, speed + faster, yaw_rate + tighter)
    return controls


def _bicycle_controls(model: np.ndarray, speed: float, yaw_rate: float) -> tuple[float, float]:
    wheelbase = float(model["wheelbase"] + model["understeer"] * speed**2)
    return math.atan(wheelbase * yaw_rate / speed), speed / float(model["gain"])


@kernel
def _settle(
    cars: np.ndarray, models: np.ndarray, conditions: np.ndarray, commands: np.ndarray
) -> tuple[float, float]:
    """The mean speed and yaw rate in the second of two seconds."""
    speed = yaw_rate = 0.0
    for step in range(2 * STEP_HZ):
        drive(cars[0], models[0], conditions[0], commands[0], commands[0])
        if step >= STEP_HZ:
            speed += cars[0].speed / STEP_HZ
            yaw_rate += cars[0].yaw_rate / STEP_HZ
    return speed, yaw_rate
