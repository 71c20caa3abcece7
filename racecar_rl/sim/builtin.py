"""The built-in simulator: a batch of worlds, stepped by compiled kernels."""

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

    def __init__(self) -> None:
        self._scenes: dict[str, _Worlds] = {}
        self.paused = True

    def load(self, name: str, scene: Scene) -> None:
        check_scene(scene, self.max_worlds)
        self._scenes[name] = _Worlds(scene)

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


class _Worlds:
    def __init__(self, scene: Scene) -> None:
        scenery = pack_scenery(scene)
        self._scene, self._fields = scene, scenery.fields
        self._models = np.array([car_model(car.version) for car in scene.cars])
        self._state = np.zeros((scene.worlds, len(scene.cars)), CAR_STATE)
        self._tracks = np.zeros(scene.worlds, np.int64)
        self._obeyed, self._conditions = np.zeros(self._state.shape, OBEYED), NOMINAL.repeat(scene.worlds)
        self._bodies = np.zeros((scene.worlds, len(scene.cars) + len(scene.objects)), POSE)
        self._sensors = [
            {
                sensor: Lidar(index, scene.worlds, scene.seed, scenery)
                if sensor is Sensor.LIDAR
                else Camera(sensor, index, self._models[index], scene, scenery, self._conditions)
                for sensor in car.sensors
            }
            for index, car in enumerate(scene.cars)
        ]

    def arrays(self) -> Saved:
        """All that a step reads and changes."""
        lidars = (
            sensor for sensors in self._sensors for sensor in sensors.values() if isinstance(sensor, Lidar)
        )
        arrays = {"cars": self._state, "tracks": self._tracks}
        if self._scene.randomise:
            arrays |= {"obeyed": self._obeyed, "conditions": self._conditions}
        return arrays | {f"lidar_{k}": x.scanners for k, x in enumerate(lidars)}

    def step(self, commands: np.ndarray, objects: np.ndarray) -> Reading:
        check_step(self._scene, commands, objects)  # kernels check no bounds
        commands, objects = np.ascontiguousarray(commands), np.ascontiguousarray(objects)
        if self._scene.randomise:
            _draw_all(self._conditions, NOMINAL, COLOUR_RANGES, self._scene.seed, commands)
        moved = self._obeyed, self._state, self._tracks, self._bodies
        _move_all(self._models, self._fields, self._conditions, commands, objects, *moved)
        observations = [
            {name: sensor.sense(commands, self._tracks, self._bodies) for name, sensor in sensors.items()}
            for sensors in self._sensors
        ]
        return Reading(self._state.view(np.float64).copy().view(CAR_STATE), observations)


@kernel
def _draw_all(
    conditions: np.ndarray, nominal: np.ndarray, ranges: np.ndarray, seed: int, commands: np.ndarray
) -> None:
    for world in range(len(conditions)):
        update_conditions(conditions[world], nominal[0], ranges, seed, commands[world])


@kernel
def _move_all(
    models: np.ndarray,
    fields: np.ndarray,
    conditions: np.ndarray,
    commands: np.ndarray,
    objects: np.ndarray,
    obeyed: np.ndarray,
    state: np.ndarray,
    tracks: np.ndarray,
    bodies: np.ndarray,
) -> None:
    for world in range(len(state)):
        for index in range(len(models)):
            car, command = state[world, index], commands[world, index]
            if command.mode == Mode.PLACE.value:
                tracks[world] = int(command.track)
            move(car, models[index], fields[tracks[world]], conditions[world], obeyed[world, index], command)
            body = bodies[world, index]
            body.x, body.y, body.yaw = car.x, car.y, car.yaw
        for index in range(objects.shape[1]):
            bodies[world, len(models) + index] = objects[world, index]


@device
def move(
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
