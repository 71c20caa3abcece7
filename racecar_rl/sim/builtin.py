"""The built-in simulator: a batch of worlds, stepped by compiled kernels."""

from typing import NamedTuple

import numpy as np

from racecar_rl.errors import RacecarError
from racecar_rl.kernels import Record, clip, device, kernel, record
from racecar_rl.sim.camera import Camera
from racecar_rl.sim.car import car_model, drive_under
from racecar_rl.sim.conditions import COLOUR_RANGES, NOMINAL, update_conditions
from racecar_rl.sim.interface import (
    CAR_STATE,
    POSE,
    Mode,
    Reading,
    Scene,
    Sensor,
    Simulator,
    SimulatorPaused,
    check_scene,
    check_step,
)
from racecar_rl.sim.lidar import Lidar
from racecar_rl.sim.saved import Saved, copy_into
from racecar_rl.sim.scenery import pack_scenery

WALL_CLEARANCE = 0.25
"""A car's origin stops this far from a wall, which keeps its sensors inside the field."""
OBEYED = record(steering="f8", speed="f8")
"""A car's last command, which it goes on obeying while the next one is late."""


class BuiltinSimulator(Simulator):
    max_worlds = 4096

    def __init__(self, conditions: np.ndarray = NOMINAL) -> None:
        """`conditions` are the CONDITIONS [1] of every world that is not randomised."""
        self._scenes: dict[str, _Worlds] = {}
        self._conditions = conditions
        self.paused = True

    def load(self, name: str, scene: Scene) -> None:
        check_scene(scene, self.max_worlds)
        self._scenes[name] = _Worlds(scene, self._conditions)

    def step(self, name: str, commands: np.ndarray, objects: np.ndarray) -> Reading:
        if self.paused:
            raise SimulatorPaused("The simulator is paused.")
        if name not in self._scenes:
            raise RacecarError(f"The simulator has no scene named {name!r}.")
        return self._scenes[name].step(commands, objects)

    def save(self, name: str) -> Saved:
        return {key: array.copy() for key, array in self._scenes[name].arrays().items()}

    def restore(self, name: str, saved: Saved) -> bool:
        return copy_into(self._scenes[name].arrays(), saved)

    def pause(self) -> None:
        self.paused = True

    def unpause(self) -> None:
        self.paused = False


class Motion(NamedTuple):
    """All that moving the cars reads and writes, for a batch of worlds."""

    models: np.ndarray
    """MODEL [car]."""
    nominal: np.ndarray
    colour_ranges: np.ndarray
    conditions: np.ndarray
    tracks: np.ndarray
    cars: np.ndarray
    obeyed: np.ndarray
    bodies: np.ndarray
    """POSE [world, body]: the cars, then the objects."""


def motion_of(scene: Scene) -> Motion:
    worlds, cars = scene.worlds, len(scene.cars)
    return Motion(
        models=np.array([car_model(car.version) for car in scene.cars]),
        nominal=NOMINAL,
        colour_ranges=COLOUR_RANGES,
        conditions=NOMINAL.repeat(worlds),
        tracks=np.zeros(worlds, np.int64),
        cars=np.zeros((worlds, cars), CAR_STATE),
        obeyed=np.zeros((worlds, cars), OBEYED),
        bodies=np.zeros((worlds, cars + len(scene.objects)), POSE),
    )


class _Worlds:
    def __init__(self, scene: Scene, conditions: np.ndarray) -> None:
        scenery, motion = pack_scenery(scene), motion_of(scene)
        motion.conditions[:] = conditions
        self._scene, self._fields, self._motion = scene, scenery.fields, motion
        self._sensors = [
            {
                sensor: Lidar(index, scene.worlds, scene.seed, scenery)
                if sensor is Sensor.LIDAR
                else Camera(sensor, index, motion.models[index], scene, scenery, motion.conditions)
                for sensor in car.sensors
            }
            for index, car in enumerate(scene.cars)
        ]

    def arrays(self) -> Saved:
        """All that a step reads and changes."""
        lidars = (
            sensor for sensors in self._sensors for sensor in sensors.values() if isinstance(sensor, Lidar)
        )
        arrays = {"cars": self._motion.cars, "tracks": self._motion.tracks}
        if self._scene.randomise:
            arrays |= {"obeyed": self._motion.obeyed, "conditions": self._motion.conditions}
        return arrays | {f"lidar_{k}": x.scanners for k, x in enumerate(lidars)}

    def step(self, commands: np.ndarray, objects: np.ndarray) -> Reading:
        check_step(self._scene, commands, objects)  # kernels check no bounds
        commands, objects = np.ascontiguousarray(commands), np.ascontiguousarray(objects)
        scene, motion, state = self._scene, self._motion, np.empty(commands.shape, CAR_STATE)
        _move_all(motion, self._fields, scene.randomise, scene.seed, commands, objects, state)
        observations = [
            {name: sensor.sense(commands, motion.tracks, motion.bodies) for name, sensor in sensors.items()}
            for sensors in self._sensors
        ]
        return Reading(state, observations)


@kernel
def _move_all(
    motion: Motion,
    fields: np.ndarray,
    varied: bool,
    seed: int,
    commands: np.ndarray,
    objects: np.ndarray,
    state: np.ndarray,
) -> None:
    for world in range(len(commands)):
        move_world(world, motion, fields, varied, seed, commands, objects)
        for car in range(state.shape[1]):
            state[world, car] = motion.cars[world, car]


@device
def move_world(
    world: int,
    motion: Motion,
    fields: np.ndarray,
    varied: bool,
    seed: int,
    commands: np.ndarray,
    objects: np.ndarray,
) -> None:
    conditions, tracks, cars = motion.conditions[world], motion.tracks, len(motion.models)
    if varied:
        update_conditions(conditions, motion.nominal[0], motion.colour_ranges, seed, commands[world])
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
        drive_under(car, model, conditions, obeyed, command)
        obeyed.steering, obeyed.speed = command.steering, command.speed
    else:
        car.speed = car.steering = car.yaw_rate = obeyed.steering = obeyed.speed = 0.0
    if command.mode == Mode.PLACE.value:
        car.x, car.y, car.yaw = command.x, command.y, command.yaw
    x = clip(car.x, field.x0 + WALL_CLEARANCE, field.x1 - WALL_CLEARANCE)
    y = clip(car.y, field.y0 + WALL_CLEARANCE, field.y1 - WALL_CLEARANCE)
    if x != car.x or y != car.y:
        car.x, car.y, car.speed = x, y, 0.0
