"""Gazebo behind the Simulator interface. It moves only inside a step, so a pause is just a refusal."""

from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.errors import RacecarError
from racecar_rl.settings.sensors import SENSOR_SHAPES, Observation, Sensor
from racecar_rl.sim.car import MAX_SPEED, MAX_STEERING
from racecar_rl.sim.checks import check_scene, check_step
from racecar_rl.sim.conditions import NOMINAL, conditions_of
from racecar_rl.sim.gazebo.installation import find_gazebo
from racecar_rl.sim.gazebo.paint import materials
from racecar_rl.sim.gazebo.process import GazeboProcess
from racecar_rl.sim.gazebo.rig import develop, devices, measure
from racecar_rl.sim.gazebo.world import STOWED, World
from racecar_rl.sim.interface import CAR_STATE, Mode, Reading, Scene, Simulator, SimulatorPaused
from racecar_rl.sim.lidar import is_due
from racecar_rl.sim.motion import WALL_CLEARANCE
from racecar_rl.track.simapp import world_file

MAX_GAZEBOS = 4
"""That a scene keeps running. Each takes half a gigabyte."""


class GazeboSimulator(Simulator):
    max_worlds = 1

    def __init__(self) -> None:
        self._prefix = find_gazebo()
        self._stages: dict[str, _Stage] = {}
        self.paused = True

    def load(self, name: str, scene: Scene) -> None:
        """A Gazebo takes seconds to start, so those that already have this scene's worlds are kept."""
        check_scene(scene, self.max_worlds)
        old = self._stages.pop(name, None)
        self._stages[name] = _Stage(scene, self._prefix, old.gazebos if old else [])

    def step(self, name: str, commands: np.ndarray, objects: np.ndarray) -> Reading:
        if self.paused:
            raise SimulatorPaused("The simulator is paused.")
        if name not in self._stages:
            raise RacecarError(f"The simulator has no scene named {name!r}.")
        check_step(self._stages[name].scene, commands, objects)
        return self._stages[name].step(commands[0], objects[0])

    def pause(self) -> None:
        self.paused = True

    def unpause(self) -> None:
        self.paused = False

    def close(self) -> None:
        while self._stages:
            for gazebo in self._stages.popitem()[1].gazebos:
                gazebo.close()


class _Stage:
    """A scene, with a Gazebo for each of DeepRacer's worlds and one for all its other tracks."""

    def __init__(self, scene: Scene, prefix: Path, running: list[GazeboProcess]) -> None:
        """Takes over the `running` Gazebos, in whatever state an earlier scene left them."""
        self.scene = scene
        self._prefix = prefix
        files = [world_file(track) for track in scene.tracks]
        generated = [number for number, file in enumerate(files) if file is None]
        worlds = {file: World(scene, file, generated) for file in dict.fromkeys(files)}
        self._worlds = [worlds[file] for file in files]
        self.gazebos: list[GazeboProcess] = []
        """The one that was used last comes last."""
        for gazebo in running:
            if not gazebo.failure and any(gazebo.files == world.files for world in worlds.values()):
                self.gazebos.append(gazebo)
            else:
                gazebo.close()
        self._gazebo = self._gazebo_of(self._worlds[0])
        self._state = np.zeros(len(scene.cars), CAR_STATE)
        self._track, self._conditions = 0, NOMINAL
        self._shown: tuple[int, bytes] | None = None
        self._devices = [
            {sensor: [each.name for each in devices(number, car.model, sensor)] for sensor in car.sensors}
            for number, car in enumerate(scene.cars)
        ]
        self._ages = [0] * len(scene.cars)  # steps since each car was placed
        self._scans = np.zeros((len(scene.cars), *SENSOR_SHAPES[Sensor.LIDAR]), np.float32)
        self._random = np.random.default_rng(scene.seed)

    def step(self, commands: np.ndarray, objects: np.ndarray) -> Reading:
        for command in commands[commands["mode"] == Mode.PLACE]:
            self._track = int(command["track"])
            self._conditions = conditions_of(self.scene, int(command["episode"]), self._track)
        world = self._worlds[self._track]
        if not self._shown or world is not self._worlds[self._shown[0]]:
            self._gazebo, self._shown = self._gazebo_of(world), None
        cars = [self._order(car, command) for car, command in enumerate(commands)]
        wanted = [self._due(car, command["mode"]) for car, command in enumerate(commands)]
        names = sorted({name for due in wanted for each in due.values() for name in each})
        props = {
            f"object_{number}": (x, y, world.heights[number], yaw)
            for number, (x, y, yaw) in enumerate(objects.tolist())
        }
        request = {"ticks": world.ticks, "cars": cars, "props": props, "paint": {}, "sensors": names}
        if self._shown != (shown := (self._track, self._conditions["colours"].tobytes())):
            self._shown, paints = shown, materials(self._conditions)
            request["paint"] = {name: paints[surface] for name, surface in world.surfaces.items()}
            for number in world.fields:
                props[f"field_{number}"] = (0, 0, 0 if number == self._track else STOWED, 0)

        states, data = self._gazebo.ask(request, len(names))
        self._state = np.array(list(map(tuple, states)), CAR_STATE)
        sensed, state = dict(zip(names, data, strict=True)), self._state.copy()
        for car in state:
            if (inside := self._inside(car["x"], car["y"])) != (car["x"], car["y"]):
                car["x"], car["y"], car["speed"] = *inside, 0
        return Reading(state[None], [self._observe(car, due, sensed) for car, due in enumerate(wanted)])

    def _gazebo_of(self, world: World) -> GazeboProcess:
        if gazebo := next((each for each in self.gazebos if each.files == world.files), None):
            self.gazebos.remove(gazebo)
        elif len(self.gazebos) == MAX_GAZEBOS:
            self.gazebos.pop(0).close()
        self.gazebos.append(gazebo or GazeboProcess(self._prefix, world.files))
        return self.gazebos[-1]

    def _order(self, car: int, command: np.ndarray) -> dict[str, Any]:
        """The arguments of bridge.car.Car.obey. As in the built-in simulator, a car stops short of a wall."""
        mode, conditions = command["mode"], self._conditions[0]
        x, y, yaw = (command if mode == Mode.PLACE else self._state[car])[["x", "y", "yaw"]].item()
        put = (*self._inside(x, y), yaw)
        if mode != Mode.DRIVE:
            return {"put": put, "drive": None}
        steering = np.clip(command["steering"] + conditions["steering_bias"], -MAX_STEERING, MAX_STEERING)
        speed = np.clip(command["speed"] * conditions["throttle"], -MAX_SPEED, MAX_SPEED)
        return {"put": put if put != (x, y, yaw) or not self._shown else None, "drive": (steering, speed)}

    def _inside(self, x: float, y: float) -> tuple[float, float]:
        x0, y0, x1, y1 = self.scene.tracks[self._track].field
        margin = WALL_CLEARANCE
        return min(max(x, x0 + margin), x1 - margin), min(max(y, y0 + margin), y1 - margin)

    def _due(self, car: int, mode: float) -> dict[Sensor, list[str]]:
        """The lidar turns more slowly than the camera, so some steps repeat a scan."""
        age = self._ages[car] = 0 if mode == Mode.PLACE else self._ages[car] + 1
        scans = is_due(age)
        fitted = self._devices[car].items() if mode != Mode.OFF else ()
        return {sensor: names for sensor, names in fitted if scans or sensor is not Sensor.LIDAR}

    def _observe(self, car: int, due: dict[Sensor, list[str]], sensed: dict[str, bytes]) -> Observation:
        observation = {}
        for sensor in self._devices[car]:
            data = [sensed[name] for name in due.get(sensor, ())]
            if sensor is Sensor.LIDAR:
                if data:
                    self._scans[car] = measure(data[0], self._random)
                seen = self._scans[car].copy()
            else:
                seen = develop(sensor, data) if data else np.zeros(SENSOR_SHAPES[sensor], np.uint8)
            observation[sensor] = seen[None]
        return observation
