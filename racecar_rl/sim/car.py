"""The car: its dimensions, and a motion model fitted to traces of DeepRacer's simulator."""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, record
from racecar_rl.sim.interface import STEP_HZ

# The body frame has x forward and y left, with its origin on the ground midway between the axles.
NOSE = 0.14
"""DeepRacer reports the position of a point this far ahead of the origin."""
LENGTH, WIDTH, HEIGHT = 0.32352, 0.1961, 0.19
WHEELS = ((-0.081663, 0.08105), (-0.081663, -0.08105), (0.082311, 0.079601), (0.082311, -0.079601))
WHEEL_RADIUS = 0.035
MAX_STEERING = math.radians(30)
MIN_SPEED, MAX_SPEED = 0.1, 4.0
"""The range that a policy's speed is clamped to: it can neither stop nor reverse."""

SUBSTEPS = 4
SUBSTEP = 1 / (STEP_HZ * SUBSTEPS)

MODEL = record(
    steering_blend="f8",  # the share of a gap that closes in one sub-step
    yaw_blend="f8",
    speed_blend="f8",
    gain="f8",
    acceleration="f8",
    braking="f8",
    wheelbase="f8",
    understeer="f8",
    grip="f8",  # the largest lateral acceleration
    pivot="f8",  # how far behind the origin the point that does not slide sideways is
    camera_x="f8",
    camera_z="f8",
    camera_pitch="f8",  # downwards
)

# The constants were fitted as a set, and are not separately physical. Lags are in seconds.
_GENERATIONS = {
    # lags of steering, yaw and speed; gain; acceleration; braking; wheelbase; understeer; grip; nose to pivot
    4: (0.527, 0.001, 0.185, 1.000, 3.04, 3.26, 0.220, 0.004, 2.94, 0.204),
    5: (0.102, 0.040, 0.189, 0.993, 2.52, 4.01, 0.251, 0.100, 3.74, 0.177),
    6: (0.131, 0.069, 0.027, 0.998, 9.09, 8.27, 0.229, 0.009, 4.35, 0.211),
}

# x, z and pitch. DeepRacer's front axle is mounted 4 mm below the rear one, which lifts the nose 1.4 degrees.
_OLD_CAMERA = (0.2, 0.164, 0.2618)
_CAMERA = (0.1430, 0.1318, 0.2375)


def generation(version: int) -> int:
    """The fitted car that stands for a `version` of model_metadata.json."""
    return min(max(version, min(_GENERATIONS)), max(_GENERATIONS))


def car_model(version: int) -> np.ndarray:
    """A MODEL record."""
    steering_lag, yaw_lag, speed_lag, gain, *limits, nose_to_pivot = _GENERATIONS[generation(version)]
    blends = [1 - math.exp(-SUBSTEP / lag) for lag in (steering_lag, yaw_lag, speed_lag)]
    if version == 1:
        gain *= 0.3  # version 1 turned a wheel of 0.03 m as if it had a radius of 0.1 m
    camera = _OLD_CAMERA if version <= 2 else _CAMERA
    return np.array((*blends, gain, *limits, nose_to_pivot - NOSE, *camera), MODEL)


@device
def drive(car: Record, model: Record, steering: float, speed: float) -> None:
    """Advance a CAR_STATE by one step."""
    _drive_for(car, model, steering, speed, SUBSTEPS, model.grip)


@device
def drive_under(car: Record, model: Record, conditions: Record, last: Record, command: Record) -> None:
    """The same under an episode's CONDITIONS. Latency keeps the `last` command in force for a while."""
    bias, throttle, grip = conditions.steering_bias, conditions.throttle, model.grip * conditions.grip
    if conditions.latency > 0:
        _drive_for(car, model, last.steering + bias, last.speed * throttle, conditions.latency, grip)
    _drive_for(
        car, model, command.steering + bias, command.speed * throttle, SUBSTEPS - conditions.latency, grip
    )


@device
def _drive_for(car: Record, model: Record, steering: float, speed: float, substeps: int, grip: float) -> None:
    steering, speed = clip(steering, -MAX_STEERING, MAX_STEERING), clip(speed, -MAX_SPEED, MAX_SPEED)
    x, y = to_world(car, -model.pivot, 0.0)
    for _ in range(substeps):
        car.steering += (steering - car.steering) * model.steering_blend
        change = (model.gain * speed - car.speed) * model.speed_blend
        car.speed += clip(change, -model.braking * SUBSTEP, model.acceleration * SUBSTEP)
        turn = car.speed * math.tan(car.steering) / (model.wheelbase + model.understeer * car.speed**2)
        limit = grip / max(abs(car.speed), 0.05)
        car.yaw_rate += (clip(turn, -limit, limit) - car.yaw_rate) * model.yaw_blend
        course = car.yaw + car.yaw_rate * SUBSTEP / 2
        x += SUBSTEP * car.speed * math.cos(course)
        y += SUBSTEP * car.speed * math.sin(course)
        car.yaw += car.yaw_rate * SUBSTEP
    car.yaw = (car.yaw + math.pi) % (2 * math.pi) - math.pi
    car.x, car.y = x + model.pivot * math.cos(car.yaw), y + model.pivot * math.sin(car.yaw)


@device
def to_world(pose: Record, forward: float, left: float) -> tuple[float, float]:
    """A point of a body's frame, in the world's."""
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return pose.x + forward * cos - left * sin, pose.y + forward * sin + left * cos


@device
def to_body(pose: Record, x: float, y: float) -> tuple[float, float]:
    """A point of the world, as distances forward and left of a body."""
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return (x - pose.x) * cos + (y - pose.y) * sin, (y - pose.y) * cos - (x - pose.x) * sin
