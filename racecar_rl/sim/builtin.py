"""The built-in simulator: a batch of worlds, stepped by compiled kernels."""

import numpy as np

from racecar_rl.errors import RacecarError
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.camera import Camera
from racecar_rl.sim.checks import check_scene, check_step
from racecar_rl.sim.conditions import NOMINAL, variation_of
from racecar_rl.sim.interface import CAR_STATE, Reading, Scene, Simulator, SimulatorPaused
from racecar_rl.sim.lidar import Lidar
from racecar_rl.sim.motion import motion_of, move_all
from racecar_rl.sim.scenery import pack_scenery
from racecar_rl.state_dict import StateDict, copy_into


class BuiltinSimulator(Simulator):
    max_worlds = 4096

    def __init__(self, conditions: np.ndarray = NOMINAL) -> None:
        """`conditions` are the CONDITIONS [1] that looks and variation start from."""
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

    def save(self, name: str) -> StateDict:
        return {key: array.copy() for key, array in self._scenes[name].arrays().items()}

    def restore(self, name: str, saved: StateDict) -> bool:
        return copy_into(self._scenes[name].arrays(), saved)

    def pause(self) -> None:
        self.paused = True

    def unpause(self) -> None:
        self.paused = False


class _Worlds:
    def __init__(self, scene: Scene, conditions: np.ndarray) -> None:
        scenery, motion = pack_scenery(scene), motion_of(scene, conditions)
        self._scene, self._fields, self._motion = scene, scenery.fields, motion
        self._sensors = [
            {
                sensor: Lidar(index, scene.worlds, scene.seed, scenery)
                if sensor is Sensor.LIDAR
                else Camera(sensor, index, motion.models[index], scene, scenery, motion)
                for sensor in car.sensors
            }
            for index, car in enumerate(scene.cars)
        ]

    def arrays(self) -> StateDict:
        """All that a step reads and changes."""
        lidars = (
            sensor for sensors in self._sensors for sensor in sensors.values() if isinstance(sensor, Lidar)
        )
        arrays = {"cars": self._motion.cars, "tracks": self._motion.tracks}
        if self._scene.varied or self._motion.models["delay"].any():
            arrays |= {"obeyed": self._motion.obeyed, "conditions": self._motion.conditions}
        return arrays | {f"lidar_{k}": x.scanners for k, x in enumerate(lidars)}

    def step(self, commands: np.ndarray, objects: np.ndarray) -> Reading:
        check_step(self._scene, commands, objects)  # kernels check no bounds
        commands, objects = np.ascontiguousarray(commands), np.ascontiguousarray(objects)
        scene, motion, state = self._scene, self._motion, np.empty(commands.shape, CAR_STATE)
        move_all(motion, self._fields, variation_of(scene), scene.seed, commands, objects, state)
        observations = [
            {name: sensor.sense(commands, motion.tracks, motion.bodies) for name, sensor in sensors.items()}
            for sensors in self._sensors
        ]
        return Reading(state, observations)
