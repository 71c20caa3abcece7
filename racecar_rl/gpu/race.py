"""A batch of races on the GPU: the simulator's worlds, and the rules above them."""

from collections.abc import Sequence

from torch import Tensor

from racecar_rl.gpu.arrays import Array, uploaded
from racecar_rl.gpu.camera import GpuCamera
from racecar_rl.gpu.launch import launch
from racecar_rl.race.env import ENDLESS
from racecar_rl.race.progress import follow_world
from racecar_rl.race.referee import judge_world
from racecar_rl.race.rules import Rules
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.conditions import variation_of
from racecar_rl.sim.interface import CarSpec, Scene
from racecar_rl.sim.lidar import scan_world, scanners_of
from racecar_rl.sim.motion import Motion, motion_of, move_world
from racecar_rl.sim.scenery import Scenery, pack_scenery
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track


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
        self._scanners = Array.of(scanners_of(0, scene.worlds, scene.seed))
        self._scenery = scenery
        self._motion = motion
        self.readings = self._scanners.field("ranges")

    def sense(self, commands: Array) -> None:
        placed = commands, self._motion.tracks, self._motion.bodies
        launch(scan_world, len(self.readings), self._scanners, self._scenery, 0, *placed)


class GpuRace:
    def __init__(
        self, tracks: Sequence[Track], rules: Rules, worlds: int, car: CarSpec, first: int = 0
    ) -> None:
        """Starts endless episodes, numbered from `first`."""
        race = rules.race(tracks, worlds, cars=1)
        race.rules["episode_limit"], race.worlds["episode"] = ENDLESS, range(first, first + worlds)
        self.state, self.courses, self.worlds = uploaded(race), uploaded(pack(tracks)), worlds
        self._simulator = GpuWorlds(
            Scene(tuple(tracks), worlds, (car,), rules.shapes, rules.seed, rules.randomise, rules.transfer)
        )
        self.observation = self._simulator.observation
        """What the cars sense now. Each step overwrites it."""
        self._advance(restart=True)

    def step(self, controls: Tensor, numbers: Tensor | int) -> None:
        """Apply [world, 2] steering in degrees and speed. The step is judged into `state.rows`."""
        racers = self.state.racers[:, 0]
        racers.field("steering_deg")[:], racers.field("speed")[:] = controls.T
        if isinstance(numbers, Tensor):
            racers.field("action").copy_(numbers)
        else:
            racers.field("action").fill_(numbers)
        self._advance(restart=False)

    def _advance(self, restart: bool) -> None:
        state = self.state
        launch(judge_world, self.worlds, self.courses, state, restart)
        cars = self._simulator.step(state.commands, state.poses)
        launch(follow_world, self.worlds, *self.courses, state.worlds, state.racers, cars)
