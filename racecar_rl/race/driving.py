"""What every policy does, and the one loop in which policies drive cars."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.settings.goals import Goal
from racecar_rl.settings.sensors import Observation, Sensor
from racecar_rl.track.course import Courses


class Decision(NamedTuple):
    controls: np.ndarray
    """[world, 2]: steering in degrees, and speed."""
    numbers: np.ndarray | int = -1
    """Each action's number in a discrete action space; otherwise -1."""


def side_by_side(decisions: Sequence[Decision]) -> tuple[np.ndarray, np.ndarray]:
    """One decision for each car, as the controls and numbers [world, car] that an environment takes."""
    controls = np.empty((len(decisions[0].controls), len(decisions), 2))
    numbers = np.empty(controls.shape[:2], np.int32)
    for car, decision in enumerate(decisions):
        controls[:, car], numbers[:, car] = decision
    return controls, numbers


def odometry_of(racers: np.ndarray) -> np.ndarray:
    """[..., 2]: the speed in m/s and the yaw rate in rad/s, which a real car's wheels and gyroscope give."""
    return np.stack([racers["measured_speed"], racers["yaw_rate"]], axis=-1).astype(np.float32)


class Policy(ABC):
    """Drives one car in each of a batch of worlds, from the sensors that it declares and nothing else."""

    sensors: tuple[Sensor, ...]
    uses_odometry = False

    def attach(self, courses: Courses, racers: np.ndarray) -> None:  # noqa: B027
        """Before it drives: a view of its car's RACER [world]. Only a StatePolicy keeps it."""

    def reset(self, mask: np.ndarray) -> None:  # noqa: B027 - a reactive policy remembers nothing
        """Forget the past in the worlds of a boolean mask, whose episodes start now."""

    def read_odometry(self, odometry: np.ndarray) -> None:  # noqa: B027
        """Before each action, if it `uses_odometry`: that of `odometry_of`, for each world."""

    @abstractmethod
    def act(self, observation: Observation) -> Decision: ...

    def overruled(self, controls: np.ndarray) -> None:  # noqa: B027 - as above
        """The cars were given these controls in place of the last decision's."""

    def aim(self, goals: Mapping[str, Goal]) -> None:
        """Replace the user's goals. Raises InputError, and changes nothing, if it cannot follow them."""
        if goals:
            raise InputError("only a model of --algorithm gcg predicts what its actions will lead to.")


class StatePolicy(Policy):
    """Drives from the car's state and a map. No Observation holds either, so no other policy gets them."""

    sensors = ()

    def attach(self, courses: Courses, racers: np.ndarray) -> None:
        self._courses, self._racers = courses, racers


class ScriptedPolicy(Policy):
    def __init__(self, decide: Callable[[Observation], Decision], sensors: tuple[Sensor, ...] = ()) -> None:
        self._decide = decide
        self.sensors = sensors

    def act(self, observation: Observation) -> Decision:
        return self._decide(observation)


def run_policies(env: RaceEnv, *policies: Policy) -> Iterator[tuple[list[Observation], Steps]]:
    """Each step, with what its cars had sensed, until no world is playing. Each car has a policy."""
    for car, policy in enumerate(policies):
        policy.attach(env.courses, env.racers[:, car])
    starting = np.ones(env.racers.shape, bool)
    while env.playing:
        for car, (policy, mask) in enumerate(zip(policies, starting.T, strict=True)):
            if mask.any():
                policy.reset(mask)
            if policy.uses_odometry:
                policy.read_odometry(odometry_of(env.racers[:, car]))
        seen = env.observations
        steps = env.step(*side_by_side([policy.act(x) for policy, x in zip(policies, seen, strict=True)]))
        starting = steps.rows["last"] | ~steps.rows["driven"]
        yield seen, steps
