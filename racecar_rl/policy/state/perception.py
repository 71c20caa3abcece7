"""What a state policy knows of a car, as arrays made from RACER records."""

import math

import numpy as np

from racecar_rl.kernels import Record, device, kernel
from racecar_rl.race.progress import follow
from racecar_rl.race.state import snapshot
from racecar_rl.race.status import Status
from racecar_rl.sim.car import to_body, to_world
from racecar_rl.sim.interface import CAR_STATE
from racecar_rl.track.course import CENTRE, INNER, Courses, lane_point

MOTION = ("measured_speed", "measured_steering", "yaw_rate", "steering_deg", "speed")
"""The last two are the last command, which a slow car may still be obeying."""
CHANGES = 6
"""Over one step: metres forward and left in the car's frame, then yaw, speed, steering and yaw rate."""
NOISE = np.array([0.01, 0.01, 0.01, 0.05, 0.02, 0.1])
"""The deviation of each of those at a `state_noise` of 1."""

LOOK_AHEAD = (0.0, 0.3, 0.6, 1.0, 1.5, 2.1)
"""Centre-line points, in metres ahead of the nose."""
VIEW = len(MOTION) + 1 + 2 * len(LOOK_AHEAD)


def motions_of(cars: np.ndarray) -> np.ndarray:
    """Float32 [car, MOTION]."""
    motions = np.empty((len(cars), len(MOTION)), np.float32)
    for column, name in enumerate(MOTION):
        motions[:, column] = cars[name]
    return motions


def changes_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Float32 [car, CHANGES]."""
    x, y, yaw, *rest = (after[name] - before[name] for name in ("x", "y", "yaw", *MOTION[:3]))
    cos, sin = np.cos(before["yaw"]), np.sin(before["yaw"])
    turn = (yaw + math.pi) % (2 * math.pi) - math.pi
    return np.column_stack([x * cos + y * sin, y * cos - x * sin, turn, *rest]).astype(np.float32)


def perceive(courses: Courses, racers: np.ndarray, noise: float, random: np.random.Generator) -> np.ndarray:
    """A copy of RACER [car], as noisy instruments would give it."""
    cars = snapshot(np.ascontiguousarray(racers))
    ignored = cars["status"] != Status.IN_PROGRESS
    cars["steering_deg"][ignored] = cars["speed"][ignored] = 0.0
    if noise:
        errors = noise * NOISE * random.standard_normal((len(cars), CHANGES))
        _displace_all(*courses, cars, errors, np.zeros(1, CAR_STATE))
    return cars


def view_of(courses: Courses, cars: np.ndarray) -> np.ndarray:
    """Float32 [car, VIEW], each of the order of 1: its motion, the road's width and the road ahead."""
    view = np.empty((len(cars), VIEW), np.float32)
    _view_all(*courses, cars, view)
    return view


@device
def displace(course: Record, waypoints: np.ndarray, car: Record, change: np.ndarray, scratch: Record) -> None:
    """Apply CHANGES, and find the car on its course again. `scratch` is any CAR_STATE."""
    scratch.x, scratch.y = to_world(car, change[0], change[1])
    scratch.yaw, scratch.speed = car.yaw + change[2], car.measured_speed + change[3]
    scratch.steering, scratch.yaw_rate = car.measured_steering + change[4], car.yaw_rate + change[5]
    follow(course, waypoints, car, scratch)


@kernel
def _displace_all(
    table: np.ndarray, waypoints: np.ndarray, cars: np.ndarray, changes: np.ndarray, scratch: np.ndarray
) -> None:
    for i in range(len(cars)):
        displace(table[cars[i].course], waypoints, cars[i], changes[i], scratch[0])


@kernel
def _view_all(table: np.ndarray, waypoints: np.ndarray, cars: np.ndarray, view: np.ndarray) -> None:
    for i in range(len(cars)):
        car, course, out = cars[i], table[cars[i].course], view[i]
        out[0], out[1], out[2] = 2 * (car.measured_speed - 1.5), 3 * car.measured_steering, 0.7 * car.yaw_rate
        out[3], out[4] = car.steering_deg / 30, car.speed - 1.5
        x, y = lane_point(course, waypoints, car.arc, CENTRE)
        lane_x, lane_y = lane_point(course, waypoints, car.arc, INNER)
        out[5] = 4 * math.hypot(lane_x - x, lane_y - y) - 1
        for k, distance in enumerate(LOOK_AHEAD):
            x, y = lane_point(course, waypoints, car.arc + distance, CENTRE)
            forward, left = to_body(car, x, y)
            scale = 3 / (distance + 0.6)
            out[6 + 2 * k], out[7 + 2 * k] = scale * (forward - distance), scale * left
