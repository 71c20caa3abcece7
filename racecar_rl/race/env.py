"""A batch of races: the rules applied on top of any simulator."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from racecar_rl.race.progress import follow_all
from racecar_rl.race.referee import judge_all
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import Phase, join, snapshot
from racecar_rl.race.status import Status
from racecar_rl.settings.sensors import Observation
from racecar_rl.sim.interface import CarSpec, Scene, Simulator
from racecar_rl.state_dict import StateDict, copy_into, nest, part
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track

ENDLESS = 2**62


class Steps(NamedTuple):
    """What was judged, with the same leading axes in both arrays."""

    rows: np.ndarray
    """RACER [..., car]."""
    objects: np.ndarray
    """OBJECT [..., object], as the cars saw them."""

    @classmethod
    def stack(cls, steps: Sequence["Steps"]) -> "Steps":
        """Add a leading axis of steps."""
        return cls(join([step.rows[None] for step in steps]), join([step.objects[None] for step in steps]))


class RaceEnv:
    """World w of N plays episodes w, w + N, w + 2 N and so on. Each starts in the step that ends the last.

    That step moves no car, so the observation that it answered is the episode's final one.
    """

    def __init__(
        self,
        simulator: Simulator,
        name: str,
        tracks: Sequence[Track],
        rules: Rules,
        worlds: int = 1,
        cars: Sequence[CarSpec] = (CarSpec(),),
    ) -> None:
        self.simulator, self.tracks, self.rules, self._name = simulator, tuple(tracks), rules, name
        self.courses = pack(tracks)
        self._race = race = rules.race(tracks, worlds, len(cars))
        self.worlds, self.racers, self.objects = race.worlds, race.racers, race.objects
        self.observations: list[Observation] = []
        """What each car senses now."""
        scene = Scene(
            self.tracks, worlds, tuple(cars), rules.shapes, rules.seed, rules.randomise, rules.transfer
        )
        simulator.load(name, scene)

    @property
    def playing(self) -> bool:
        """Whether any world has an episode under way."""
        return bool(self.worlds["playing"].any())

    def reset(self, first: int = 0, count: int = ENDLESS) -> None:
        """Abandon what is under way, and play `count` episodes, numbered from `first`."""
        self._race.rules["episode_limit"] = first + count
        self.worlds["episode"] = first + np.arange(len(self.worlds))
        self._advance(restart=True)

    def step(self, controls: np.ndarray, actions: np.ndarray | int = -1) -> Steps:
        """Apply [world, car, 2] steering in degrees and speed. `actions` numbers them for the logs."""
        racers = self.racers
        racers["steering_deg"], racers["speed"] = controls[..., 0], controls[..., 1]
        racers["action"], racers["wall_clock"] = actions, time.time()
        objects = snapshot(self.objects)
        return Steps(self._advance(restart=False), objects)

    def skip_preparation(self) -> None:
        """Count each new episode's `prepare` step as served."""
        racers = self.racers
        if (new := racers["phase"] == Phase.PREPARE).any():
            racers["phase"][new] = Phase.RUN
            racers["status"][new] = Status.IN_PROGRESS
            racers["steps"][new] = 1
            for field in ("moved", "advance", "still_steps", "reverse_steps"):
                racers[field][new] = 0

    def save(self) -> StateDict:
        """A copy of the episodes under way. Empty if the simulator cannot give its part."""
        if not (simulated := self.simulator.save(self._name)):
            return {}
        return {key: snapshot(array) for key, array in self._arrays().items()} | nest("simulator", simulated)

    def restore(self, saved: StateDict) -> bool:
        """Go on with saved episodes, and say whether that could be done. If not, `reset` must follow."""
        self.reset()
        return copy_into(self._arrays(), saved) and self.simulator.restore(
            self._name, part("simulator", saved)
        )

    def _arrays(self) -> StateDict:
        sensed = {
            f"{car}/{name}": x for car, seen in enumerate(self.observations) for name, x in seen.items()
        }
        return {"worlds": self.worlds, "racers": self.racers, "objects": self.objects} | nest(
            "sensed", sensed
        )

    def _advance(self, restart: bool) -> np.ndarray:
        judge_all(self.courses, self._race, restart)
        reading = self.simulator.step(self._name, self._race.commands, self._race.poses)
        follow_all(*self.courses, self.worlds, self.racers, reading.state)
        self.observations = reading.observations
        return snapshot(self._race.rows)
