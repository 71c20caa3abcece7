"""A free drive under the rules of a race. The referee says when a car may go, and its driver says where."""

import time
from collections.abc import Mapping

import numpy as np

from racecar_rl.race.bodies import Body
from racecar_rl.race.env import Steps
from racecar_rl.race.free_drive import FreeDrive, poses_of
from racecar_rl.race.progress import follow_all
from racecar_rl.race.referee import judge_all
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import join, snapshot
from racecar_rl.sim.interface import CarSpec, Mode, Simulator
from racecar_rl.track.track import Track


class RefereedDrive(FreeDrive):
    """The cars wait on the grid until each of them is being commanded.

    Unlike a policy, a driver may stop or reverse. So the car of one that has gone stands still until it has
    no resets left, where the referee's least speed would have crept it round the track.
    """

    def __init__(
        self,
        simulator: Simulator,
        track: Track,
        rules: Rules,
        cars: Mapping[str, CarSpec],
        command_timeout: float,
    ) -> None:
        self._rules = rules
        super().__init__(simulator, track, rules, cars, command_timeout)

    @property
    def judged(self) -> Steps:
        """The race so far, as [step, car] and [step, object]."""
        return Steps(*(records[: self.race_steps] for records in self._log))

    @property
    def finished(self) -> bool:
        return not self._race.worlds["playing"][0]

    @property
    def driverless(self) -> list[str]:
        """The cars that the start waits for."""
        return [] if self.race_steps else [car.name for car in self.cars if not car.joints.commanded]

    def reset(self) -> None:
        """Abandon the race, and go back to the grid."""
        self._race = race = self._rules.race([self.track], 1, len(self.cars))
        race.rules["episode_limit"] = 1
        self.race_steps = 0
        self._log = Steps(snapshot(race.rows), snapshot(race.objects))
        judge_all(self._courses, race, True)
        for body, pose in zip(self.bodies, poses_of(race.commands[0]) + poses_of(race.poses[0]), strict=True):
            body.put(pose)
        self._on_grid = False

    def why_fixed(self, body: Body) -> str:
        return "in a race, only the referee puts things down"

    def step(self) -> None:
        race = self._race
        racing = self._on_grid and not self.driverless
        wanted = np.array([[car.next_command() for car in self.cars]], race.commands.dtype)
        if racing and not self.finished:
            self._judge(wanted)
        modes = race.commands["mode"][0]
        commands = np.where(modes == Mode.DRIVE, wanted, race.commands)
        starts = {car: car.pose for car, mode in zip(self.cars, modes, strict=True) if mode != Mode.PLACE}
        state = self._move_cars(commands)
        for car in self.cars:
            if car not in starts:
                car.stand(car.pose)
        if racing or not self._on_grid:
            follow_all(*self._courses, race.worlds, race.racers, state[None])
        self._on_grid = True
        self._end_step(starts)

    def _judge(self, wanted: np.ndarray) -> None:
        race = self._race
        race.racers["steering_deg"] = np.degrees(wanted["steering"])
        race.racers["speed"] = wanted["speed"]
        race.racers["action"], race.racers["wall_clock"] = -1, time.time()
        if self.race_steps == len(self._log.rows):
            self._log = Steps(*(join([records, records]) for records in self._log))
        self._log.objects[self.race_steps] = race.objects[0]
        judge_all(self._courses, race, False)
        self._log.rows[self.race_steps] = race.rows[0]
        self.race_steps += 1
        for body, pose in zip(self.objects, poses_of(race.poses[0]), strict=True):
            body.move(pose)
