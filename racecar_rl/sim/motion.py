"""Moves the cars and objects of a batch of worlds, as their commands say."""

from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel, record
from racecar_rl.sim.car import car_model, drive
from racecar_rl.sim.conditions import COLOUR_RANGES, NOMINAL, nominal_conditions, update_conditions
from racecar_rl.sim.interface import CAR_STATE, POSE, Mode, Scene

WALL_CLEARANCE = 0.25
"""A car's origin stops this far from a wall, which keeps its sensors inside the field."""
OBEYED = record(steering="f8", speed="f8")
"""A car's last command, which it goes on obeying while the next one is late."""


class Motion(NamedTuple):
    """All that moving the cars reads and writes, for a batch of worlds."""

    models: np.ndarray
    """MODEL [car]."""
    nominal: np.ndarray
    """CONDITIONS [track]."""
    colour_ranges: np.ndarray
    conditions: np.ndarray
    tracks: np.ndarray
    cars: np.ndarray
    obeyed: np.ndarray
    bodies: np.ndarray
    """POSE [world, body]: the cars, then the objects."""


def motion_of(scene: Scene, plain: np.ndarray = NOMINAL) -> Motion:
    worlds, cars, nominal = scene.worlds, len(scene.cars), nominal_conditions(scene, plain)
    return Motion(
        models=np.array([car_model(car.model) for car in scene.cars]),
        nominal=nominal,
        colour_ranges=COLOUR_RANGES,
        conditions=nominal[:1].repeat(worlds),
        tracks=np.zeros(worlds, np.int64),
        cars=np.zeros((worlds, cars), CAR_STATE),
        obeyed=np.zeros((worlds, cars), OBEYED),
        bodies=np.zeros((worlds, cars + len(scene.objects)), POSE),
    )


@kernel
def move_all(
    motion: Motion,
    fields: np.ndarray,
    variation: int,
    seed: int,
    commands: np.ndarray,
    objects: np.ndarray,
    state: np.ndarray,
) -> None:
    """Also fills `state` with a copy of the cars."""
    for world in range(len(commands)):
        move_world(world, motion, fields, variation, seed, commands, objects)
        for car in range(state.shape[1]):
            state[world, car] = motion.cars[world, car]


@device
def move_world(
    world: int,
    motion: Motion,
    fields: np.ndarray,
    variation: int,
    seed: int,
    commands: np.ndarray,
    objects: np.ndarray,
) -> None:
    conditions, tracks, cars = motion.conditions[world], motion.tracks, len(motion.models)
    update_conditions(
        motion.conditions, world, motion.nominal, motion.colour_ranges, variation, seed, commands[world]
    )
    for k in range(cars):
        car, command, body = motion.cars[world, k], commands[world, k], motion.bodies[world, k]
        if command.mode == Mode.PLACE.value:
            tracks[world] = int(command.track)
        _move(car, motion.models[k], fields[tracks[world]], conditions, motion.obeyed[world, k], command)
        body.x, body.y, body.yaw = car.x, car.y, car.yaw
    for i in range(objects.shape[1]):
        motion.bodies[world, cars + i] = objects[world, i]


@device
def _move(
    car: Record, model: Record, field: Record, conditions: Record, obeyed: Record, command: Record
) -> None:
    if command.mode == Mode.DRIVE.value:
        drive(car, model, conditions, obeyed, command)
        obeyed.steering, obeyed.speed = command.steering, command.speed
    else:
        car.speed = car.slide = car.steering = car.yaw_rate = obeyed.steering = obeyed.speed = 0.0
    if command.mode == Mode.PLACE.value:
        car.x, car.y, car.yaw = command.x, command.y, command.yaw
    x = clip(car.x, field.x0 + WALL_CLEARANCE, field.x1 - WALL_CLEARANCE)
    y = clip(car.y, field.y0 + WALL_CLEARANCE, field.y1 - WALL_CLEARANCE)
    if x != car.x or y != car.y:
        car.x, car.y, car.speed, car.slide = x, y, 0.0, 0.0
