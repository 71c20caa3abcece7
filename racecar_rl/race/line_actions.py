"""Between a model's action space and a racing line."""

import numpy as np

from racecar_rl.race.line import Car, Line
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.sim.car import MAX_SPEED, MAX_STEERING, MIN_SPEED

MOST_PAIRS = 15
GRID = np.array([10.0, 0.5])
"""Degrees and m/s."""


def car_of(metadata: ModelMetadata) -> Car:
    """It may use any command between the lowest and the highest of the action space."""
    controls = metadata.actions.commands
    steering = np.radians(controls[:, 0]).clip(-MAX_STEERING, MAX_STEERING).tolist()
    speeds = controls[:, 1].clip(MIN_SPEED, MAX_SPEED).tolist()
    return Car(metadata.car, (min(steering), max(steering)), (min(speeds), max(speeds)))


def suggested_actions(line: Line, car: Car) -> DiscreteActions:
    """The commonest pairs of steering and speed along the line, and three slow ones to recover with."""
    low, high = np.array([np.degrees(car.steering), car.speed]).T
    states = np.column_stack([np.degrees(line.angles), line.speeds])
    pairs, counts = np.unique((np.rint(states / GRID) * GRID).clip(low, high), axis=0, return_counts=True)
    commonest = pairs[np.argsort(-counts, kind="stable")[:MOST_PAIRS]]
    slow = max(0.75 * line.speeds.min(), car.speed[0])
    chosen = [*commonest, *((angle, slow) for angle in (low[0], np.clip(0, low[0], high[0]), high[0]))]
    return DiscreteActions(tuple(sorted({(float(round(angle)), round(float(v), 1)) for angle, v in chosen})))
