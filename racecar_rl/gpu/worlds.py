"""The built-in simulator's worlds on the GPU, with one car in each."""

from racecar_rl.gpu.arrays import Array, uploaded
from racecar_rl.gpu.camera import GpuCamera
from racecar_rl.gpu.launch import launch
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.conditions import variation_of
from racecar_rl.sim.interface import Scene
from racecar_rl.sim.lidar import scan_world, scanners_of
from racecar_rl.sim.motion import Motion, motion_of, move_world
from racecar_rl.sim.scenery import Scenery, pack_scenery


class GpuWorlds:
    def __init__(self, scene: Scene) -> None:
        (car,), motion = scene.cars, motion_of(scene)
        self._scene, self._scenery, self._motion = scene, uploaded(pack_scenery(scene)), uploaded(motion)
        self._sensors = {
            sensor: (
                _GpuLidar(scene, self._scenery, self._motion)
                if sensor is Sensor.LIDAR
                else GpuCamera(sensor, motion.models[0], scene, self._scenery, self._motion)
            )
            for sensor in car.sensors
        }
        self.observation = {name: sensor.readings for name, sensor in self._sensors.items()}

    def step(self, commands: Array, objects: Array) -> Array:
        """As `Simulator.step`. Returns CAR_STATE [world, 1], and overwrites `observation`."""
        scene, fields = self._scene, self._scenery.fields
        launch(
            move_world, scene.worlds, self._motion, fields, variation_of(scene), scene.seed, commands, objects
        )
        for sensor in self._sensors.values():
            sensor.sense(commands)
        return self._motion.cars


class _GpuLidar:
    def __init__(self, scene: Scene, scenery: Scenery, motion: Motion) -> None:
        self._scanners, self._scenery, self._motion = (
            Array.of(scanners_of(0, scene.worlds, scene.seed)),
            scenery,
            motion,
        )
        self.readings = self._scanners.field("ranges")

    def sense(self, commands: Array) -> None:
        placed = commands, self._motion.tracks, self._motion.bodies
        launch(scan_world, len(self.readings), self._scanners, self._scenery, 0, *placed)
