"""The car: its dimensions, and its motion, fitted to DeepRacer's simulator of today and of earlier years."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from racecar_rl.kernels import Record, clip, device, gaussian, record, uniform
from racecar_rl.settings.world import TODAYS_CAR, constants_of
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.track.load import worlds_folder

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
"""The period of DeepRacer's controllers."""
SERVO_GAIN = 0.1
"""Its steering closes this share of the gap to its command in each period."""
_TYRE_TICKS = 2
"""In a sub-step."""
_AXLE, _HALF_TRACK = 0.082, 0.0803

BICYCLE = (
    "steering_lag",  # seconds
    "yaw_lag",
    "speed_lag",
    "gain",
    "acceleration",
    "braking",
    "wheelbase",
    "understeer",
    "grip",  # the largest lateral acceleration
    "pivot",  # how far behind the origin the point that does not slide sideways is
)
"""A kinematic car with lags. It moves the older cars, and is a summary of today's that can be inverted."""
TYRES = (
    "traction",  # the acceleration that all the tyres together can give
    "fade",  # the share of it that each m/s takes away, as the faceted wheels hop
    "slip",  # m/s of sliding at which a tyre gives all of its force
    "slip_growth",  # more of that for each m/s of the wheels
    "rolling",  # the tyres' speed over the commanded one
    "toe",  # radians by which the front wheels point left of their hinges
    "centre",  # of mass, ahead of the origin
    "gyration",  # the moment of inertia over the mass
    "front_share",  # of the load, at rest
    "pitch_transfer",  # the share that moves to the rear at full traction
    "roll_transfer",  # the share that moves outwards for each m/s^2
)
"""Four driven tyres under a rigid body. Both sets are fitted as wholes, so no constant is physical alone."""
UNITS = 32
"""Of the small network that corrects each step for what rigid tyres lack, such as their hopping."""
SIGNS = 10
CORRECTED = ("x", "y", "yaw", "speed", "slide", "yaw_rate")
"""The network's inputs are `signs_of` a step, and its outputs are added to these. x is ahead and y left."""

MODEL = record(
    **dict.fromkeys((*BICYCLE, *TYRES), "f8"),
    hidden=("f8", (UNITS, SIGNS)),
    output=("f8", (UNITS, len(CORRECTED))),
    shake=("f8", (len(CORRECTED), 2)),  # the deviation of a step's random jolts, for each of `roughness`
    shake_mixing=("f8", (len(CORRECTED), len(CORRECTED))),  # the Cholesky factor of their correlations
    top_speed="f8",  # of commands
    delay="i8",  # sub-steps from a frame until its command reaches the wheels
    steering_blend="f8",  # the share of a gap that closes in one sub-step
    yaw_blend="f8",
    speed_blend="f8",
    camera_x="f8",
    camera_z="f8",
    camera_pitch="f8",  # downwards
)

# BICYCLE's constants, fitted to traces of each version of DeepRacer's simulator.
_V4 = (0.527, 0.001, 0.185, 1.000, 3.04, 3.26, 0.220, 0.004, 2.94, 0.064)
_OLDER = {
    "deepracer-v1": (*_V4[:3], 0.3, *_V4[4:]),  # it turned a wheel of 0.03 m as if its radius were 0.1 m
    "deepracer-v2": _V4,
    "deepracer-v3": _V4,
    "deepracer-v4": _V4,
    "deepracer-v5": (0.102, 0.040, 0.189, 0.993, 2.52, 4.01, 0.251, 0.100, 3.74, 0.037),
    "deepracer-v6": (0.131, 0.069, 0.027, 0.998, 9.09, 8.27, 0.229, 0.009, 4.35, 0.071),
}

# DeepRacer's front axle is mounted 4 mm below the rear one, which lifts the nose 1.4 degrees.
_CAMERA = {"camera_x": 0.1430, "camera_z": 0.1318, "camera_pitch": 0.2375}
_FIRST_CAMERA = {"camera_x": 0.2, "camera_z": 0.164, "camera_pitch": 0.2618}


def car_model(name: str) -> np.ndarray:
    """The MODEL record of one of `CarName`."""
    if name == TODAYS_CAR:
        return model_of(_fitted())
    if name not in _OLDER:
        own = constants_of(name).model_dump()
        own["camera_pitch"] = math.radians(own.pop("camera_pitch_deg"))
        return model_of({"gain": 1.0, "pivot": _fitted()["pivot"]} | own)
    camera = _FIRST_CAMERA if name in ("deepracer-v1", "deepracer-v2") else _CAMERA
    return model_of(dict(zip(BICYCLE, _OLDER[name], strict=True)) | camera)


def model_of(constants: Mapping[str, Any]) -> np.ndarray:
    """A MODEL record. Without TYRES, it is a bicycle."""
    model = np.zeros((), MODEL)
    for name, value in {"top_speed": MAX_SPEED, **_CAMERA, **constants}.items():
        model[name] = value
    for part in ("steering", "yaw", "speed"):
        model[f"{part}_blend"] = 1 - math.exp(-SUBSTEP / constants[f"{part}_lag"])
    return model


@functools.cache
def _fitted() -> dict[str, Any]:
    """What tools/fit_car.py wrote."""
    return json.loads((worlds_folder() / "car.json").read_text())


@device
def drive(car: Record, model: Record, conditions: Record, last: Record, command: Record) -> None:
    """Advance a CAR_STATE by one step, under CONDITIONS. The `last` command stays in force for a while."""
    late = min(max(model.delay + conditions.latency, 0), SUBSTEPS)
    signs = signs_of(
        car, model, last.speed * conditions.throttle, command.speed * conditions.throttle, command.steering
    )
    for substep in range(SUBSTEPS):
        steering, speed = (last.steering, last.speed) if substep < late else (command.steering, command.speed)
        steering = clip(steering + conditions.steering_bias, -MAX_STEERING, MAX_STEERING)
        speed = clip(speed * conditions.throttle, -model.top_speed, model.top_speed)
        if model.traction:
            _roll(car, model, steering, model.rolling * speed, conditions.grip)
        else:
            _follow(car, model, steering, speed, model.grip * conditions.grip)
    if model.traction:
        _correct(car, model, signs)
        if conditions.shake:
            _shake(car, model, conditions)
    car.yaw = (car.yaw + math.pi) % (2 * math.pi) - math.pi


@device
def signs_of(
    car: Record, model: Record, last_speed: float, speed: float, steering: float
) -> tuple[float, ...]:
    """Each is of the order of 1. Gazebo limits friction along the world's axes, so the heading counts."""
    return (
        1.0,
        car.speed - 2,
        2 * (min(speed, model.top_speed) - car.speed),
        min(last_speed, model.top_speed) - car.speed,
        math.cos(4 * car.yaw) / 2,
        # These change sign in a mirror.
        math.sin(4 * car.yaw) / 2,
        3 * car.slide,
        car.yaw_rate / 2,
        4 * car.steering,
        4 * clip(steering, -MAX_STEERING, MAX_STEERING),
    )


@device
def correction_share(speed: float) -> float:
    """The correction fades out towards rest, and is gone at a crawl, of which the fit has seen little."""
    return clip(min(speed - 0.2, 3 * (speed - 0.35)), 0.0, 1.0)


@device
def _correct(car: Record, model: Record, signs: tuple[float, ...]) -> None:
    share = correction_share(car.speed)
    ahead = left = yaw = speed = slide = yaw_rate = 0.0
    for unit in range(UNITS):
        total = 0.0
        for i in range(SIGNS):
            total += model.hidden[unit, i] * signs[i]
        level = share * total / (1 + abs(total))
        ahead += level * model.output[unit, 0]
        left += level * model.output[unit, 1]
        yaw += level * model.output[unit, 2]
        speed += level * model.output[unit, 3]
        slide += level * model.output[unit, 4]
        yaw_rate += level * model.output[unit, 5]
    _add(car, ahead, left, yaw, speed, slide, yaw_rate)


@device
def roughness(speed: float, yaw_rate: float) -> tuple[float, float]:
    """The faceted wheels hop harder with speed, up to a point, and throw the car further in a hard bend."""
    return min(abs(speed), 2.2), min(abs(speed * yaw_rate), 12.0)


@device
def _shake(car: Record, model: Record, conditions: Record) -> None:
    """What no model can foresee. A random strength gives the jolts the long tails that the real ones have."""
    strength = conditions.shake * math.sqrt(0.4 - 0.6 * math.log(1.0 - uniform(conditions, 0.0, 1.0)))
    rolling, turning = roughness(car.speed, car.yaw_rate)
    c, rough = conditions, (strength * rolling, strength * turning)
    draws = gaussian(c), gaussian(c), gaussian(c), gaussian(c), gaussian(c), gaussian(c)
    _add(
        car,
        _jolt(model, 0, rough, draws),
        _jolt(model, 1, rough, draws),
        _jolt(model, 2, rough, draws),
        _jolt(model, 3, rough, draws),
        _jolt(model, 4, rough, draws),
        _jolt(model, 5, rough, draws),
    )


@device
def _jolt(model: Record, i: int, rough: tuple[float, float], draws: tuple[float, ...]) -> float:
    total = 0.0
    for j in range(i + 1):
        total += model.shake_mixing[i, j] * draws[j]
    return total * (model.shake[i, 0] * rough[0] + model.shake[i, 1] * rough[1])


@device
def _add(
    car: Record, ahead: float, left: float, yaw: float, speed: float, slide: float, yaw_rate: float
) -> None:
    car.x, car.y = to_world(car, ahead, left)
    car.yaw += yaw
    car.speed += speed
    car.slide += slide
    car.yaw_rate += yaw_rate


@device
def _roll(car: Record, model: Record, steering: float, wheels: float, grip: float) -> None:
    """One sub-step on tyres. All four turn at one speed, and each pulls against the way that it slides."""
    tick, turn = SUBSTEP / _TYRE_TICKS, (steering - car.steering) * SERVO_GAIN / _TYRE_TICKS
    slip = model.slip + model.slip_growth * abs(wheels)
    traction = grip * model.traction * (1 - model.fade * abs(wheels))
    cos, sin = math.cos(car.yaw), math.sin(car.yaw)
    # Velocities are those of the centre of mass, in the body's frame.
    forward, left, spin = car.speed, car.slide + car.yaw_rate * model.centre, car.yaw_rate
    for _ in range(_TYRE_TICKS):
        car.steering += turn
        angle = car.steering + model.toe
        steered = wheels * math.cos(angle), wheels * math.sin(angle)
        front = model.front_share - model.pitch_transfer * clip((wheels - forward) / slip, -1.0, 1.0)
        outwards = model.roll_transfer * forward * spin
        push = sideways = torque = 0.0
        for wheel in range(4):
            is_front, side = wheel >= 2, 1.0 - 2.0 * (wheel % 2)
            x, y = (_AXLE if is_front else -_AXLE) - model.centre, side * _HALF_TRACK
            along, across = steered if is_front else (wheels, 0.0)
            along, across = along - (forward - spin * y), across - (left + spin * x)
            load = max((front if is_front else 1 - front) - side * outwards, 0.0) / 2
            pull = load * traction / math.sqrt(along**2 + across**2 + slip**2)
            push += pull * along
            sideways += pull * across
            torque += pull * (x * across - y * along)
        forward += tick * push
        left += tick * sideways
        spin += tick * torque / model.gyration
        car.x += tick * (forward * cos - (left - spin * model.centre) * sin)
        car.y += tick * (forward * sin + (left - spin * model.centre) * cos)
        turned = tick * spin  # small enough for its own sine
        straight = 1 - turned**2 / 2
        car.yaw += turned
        cos, sin = cos * straight - sin * turned, sin * straight + cos * turned
        forward, left = forward * straight + left * turned, left * straight - forward * turned
    car.speed, car.slide, car.yaw_rate = forward, left - spin * model.centre, spin


@device
def _follow(car: Record, model: Record, steering: float, speed: float, grip: float) -> None:
    """One sub-step of a bicycle."""
    x, y = to_world(car, -model.pivot, 0.0)
    car.steering += (steering - car.steering) * model.steering_blend
    change = (model.gain * speed - car.speed) * model.speed_blend
    car.speed += clip(change, -model.braking * SUBSTEP, model.acceleration * SUBSTEP)
    turn = car.speed * math.tan(car.steering) / (model.wheelbase + model.understeer * car.speed**2)
    limit = grip / max(abs(car.speed), 0.05)
    car.yaw_rate += (clip(turn, -limit, limit) - car.yaw_rate) * model.yaw_blend
    course = car.yaw + car.yaw_rate * SUBSTEP / 2
    car.yaw += car.yaw_rate * SUBSTEP
    car.x = x + SUBSTEP * car.speed * math.cos(course) + model.pivot * math.cos(car.yaw)
    car.y = y + SUBSTEP * car.speed * math.sin(course) + model.pivot * math.sin(car.yaw)
    car.slide = car.yaw_rate * model.pivot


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
