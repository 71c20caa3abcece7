"""A batch of one-car races that never leaves the GPU: `RaceEnv`, for training."""

from collections.abc import Sequence

from torch import Tensor

from racecar_rl.gpu.arrays import uploaded
from racecar_rl.gpu.launch import launch
from racecar_rl.gpu.worlds import GpuWorlds
from racecar_rl.race.env import ENDLESS
from racecar_rl.race.progress import follow_world
from racecar_rl.race.referee import judge_world
from racecar_rl.race.rules import Rules
from racecar_rl.sim.interface import CarSpec, Scene
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track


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
