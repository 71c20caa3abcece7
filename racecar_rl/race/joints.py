"""A car's wheels and steering hinges, whose commands arrive one by one and go stale."""

import math
from statistics import fmean

from racecar_rl.kernels import clip
from racecar_rl.sim.car import MAX_SPEED, MAX_STEERING, WHEEL_RADIUS, car_model
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.sim.steady import controls_for

WHEELS = tuple(f"{side}_{axle}_wheel_velocity" for side in ("left", "right") for axle in ("rear", "front"))
HINGES = tuple(f"{side}_steering_hinge_position" for side in ("left", "right"))


def joint_targets(steering: float, speed: float) -> dict[str, float]:
    """As DeepRacer sends them: one rate for all the wheels, and one angle for both hinges."""
    return dict.fromkeys(WHEELS, speed / WHEEL_RADIUS) | dict.fromkeys(HINGES, steering)


class Joints:
    """The car follows the mean of the commands that are not stale. Any that is not finite is ignored."""

    def __init__(self, model: str, timeout: float) -> None:
        self._model, self._lifetime = car_model(model), math.ceil(timeout * STEP_HZ)
        self._targets: dict[str, float] = {}
        self._ages: dict[str, int] = {}
        self._steering = 0.0

    @property
    def answered(self) -> bool:
        """Whether every joint that is being commanded has heard again since the last step."""
        return not any(self._ages.values())

    @property
    def commanded(self) -> bool:
        """Whether a wheel has a command that is not stale."""
        return any(wheel in self._ages for wheel in WHEELS)

    def forget(self) -> None:
        """Be as if no command had ever come."""
        self._ages, self._steering = {}, 0.0

    def command(self, joint: str, target: float) -> None:
        """In rad/s for a wheel, and radians for a hinge."""
        if math.isfinite(target):
            limit = MAX_SPEED / WHEEL_RADIUS if joint in WHEELS else MAX_STEERING
            self._targets[joint], self._ages[joint] = clip(target, -limit, limit), 0

    def command_velocity(self, speed: float, yaw_rate: float) -> None:
        """Command every joint, so that the car settles at these if it can."""
        if math.isfinite(speed) and math.isfinite(yaw_rate):
            self._command_all(*controls_for(self._model, clip(speed, -MAX_SPEED, MAX_SPEED), yaw_rate))

    def command_steering(self, steering: float, speed: float) -> None:
        """Command every joint, from the hinges' angle and the speed over the ground."""
        if math.isfinite(steering) and math.isfinite(speed):
            self._command_all(steering, speed / float(self._model["gain"]))

    def _command_all(self, steering: float, speed: float) -> None:
        for joint, target in joint_targets(steering, speed).items():
            self.command(joint, target)

    def step(self) -> tuple[float, float]:
        """Steering and speed for one step. Without commands the wheels stop, and the hinges stay."""
        wheels, hinges = ([self._targets[j] for j in group if j in self._ages] for group in (WHEELS, HINGES))
        self._ages = {joint: age + 1 for joint, age in self._ages.items() if age + 1 < self._lifetime}
        self._steering = fmean(hinges or [self._steering])
        return self._steering, fmean(wheels or [0.0]) * WHEEL_RADIUS
