"""Privileged state, for a critic. A camera policy never sees any of it."""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel
from racecar_rl.race.env import Steps
from racecar_rl.race.status import is_incident
from racecar_rl.sim.car import to_body
from racecar_rl.track.course import CENTRE, INNER, Courses, gap, lane_point

LOOK_AHEAD = (0.3, 0.6, 1.0, 1.5, 2.0, 2.7, 3.5)
"""Centre-line points, in metres ahead of the nose."""
_BEHIND, _AHEAD = 0.7, 3.5
"""An object counts from when it is this far ahead until it is this far behind."""
_OBJECTS, _PER_OBJECT, _CAR = 2, 8, 10

FEATURES = _CAR + 2 * len(LOOK_AHEAD) + _OBJECTS * _PER_OBJECT


def critic_features(courses: Courses, steps: Steps) -> np.ndarray:
    """Float32 [step, world, FEATURES] for each world's first car, each of the order of 1."""
    features = np.empty((*steps.rows.shape[:2], FEATURES), np.float32)
    _describe_all(*courses, steps.rows, steps.objects, features)
    return features


@kernel
def _describe_all(
    table: np.ndarray, waypoints: np.ndarray, rows: np.ndarray, objects: np.ndarray, features: np.ndarray
) -> None:
    for i in range(rows.shape[0] * rows.shape[1]):
        describe_step(i, table, waypoints, rows, objects, features)


@device
def describe_step(
    i: int,
    table: np.ndarray,
    waypoints: np.ndarray,
    rows: np.ndarray,
    objects: np.ndarray,
    features: np.ndarray,
) -> None:
    """`i` counts through the steps and worlds."""
    t, w = i // rows.shape[1], i % rows.shape[1]
    _describe(table[rows[t, w, 0].course], waypoints, rows[t, w, 0], objects[t, w], features[t, w])


@device
def _describe(
    course: Record, waypoints: np.ndarray, row: Record, objects: np.ndarray, out: np.ndarray
) -> None:
    x, y = lane_point(course, waypoints, row.arc, CENTRE)
    lane_x, lane_y = lane_point(course, waypoints, row.arc, INNER)
    lane_offset = max(math.hypot(lane_x - x, lane_y - y), 1e-3)
    side = 1.0 if course.inner_is_left else -1.0
    # 1 in the left lane, and -1 in the right.
    lane = side * ((row.nose_x - x) * (lane_x - x) + (row.nose_y - y) * (lane_y - y)) / lane_offset**2

    out[0], out[1], out[2] = row.measured_speed - 1.5, row.measured_steering * 3, row.yaw_rate * 0.7
    out[3], out[4], out[5] = lane, abs(lane), lane_offset * 4
    out[6], out[7], out[8] = row.advance * 15 - 1.5, 1 - row.wheels_on / 4, row.progress / 50 - 1
    out[9] = 2.0 * is_incident(row.status)
    at = _CAR
    for distance in LOOK_AHEAD:
        x, y = lane_point(course, waypoints, row.arc + distance, CENTRE)
        forward, left = to_body(row, x, y)
        out[at], out[at + 1] = 2 * (forward / (distance + 0.14) - 0.8), 2 * left / (distance + 0.14)
        at += 2

    for i in range(at, FEATURES):
        out[i] = 0.0
    passed = -_BEHIND
    for _ in range(_OBJECTS):
        nearest, ahead = -1, _AHEAD
        for i in range(len(objects)):
            if passed < gap(course, row.arc, objects[i].arc) < ahead:
                nearest, ahead = i, gap(course, row.arc, objects[i].arc)
        if nearest < 0:
            break
        thing, passed = objects[nearest], ahead
        nearness = 2 * clip(1 - ahead / _AHEAD, 0.0, 1.0) ** 2
        forward, left = to_body(row, thing.x, thing.y)
        along, across = to_body(thing, row.x, row.y)
        its_lane = side * thing.across
        out[at], out[at + 1], out[at + 2] = nearness, nearness * forward, nearness * left
        out[at + 3], out[at + 4] = nearness * its_lane, nearness * its_lane * lane
        out[at + 5] = nearness * its_lane * math.sin(row.yaw - thing.yaw) * 2
        out[at + 6] = nearness * math.exp(-((left / 0.35) ** 2)) * (forward > 0)
        out[at + 7] = 2 * math.exp(-((along / 0.7) ** 2) - (across / 0.35) ** 2)
        at += _PER_OBJECT
