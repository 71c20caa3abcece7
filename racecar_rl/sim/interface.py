"""What every simulator does: move cars and sense. Progress, incidents and rewards are computed above it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from racecar_rl.errors import RacecarError
from racecar_rl.kernels import record
from racecar_rl.settings.sensors import Observation, Sensor
from racecar_rl.settings.world import TODAYS_CAR
from racecar_rl.state_dict import StateDict
from racecar_rl.track.track import Track

STEP_HZ = 15
"""Steps per simulated second, whatever the machine's load."""


class Mode(IntEnum):
    """What a command does with a car for one step."""

    HOLD = 0
    """Stand still where it is."""
    DRIVE = 1
    """Follow the command's steering and speed."""
    PLACE = 2
    """Stand still at the command's pose, on the command's track, in the conditions of its episode."""
    OFF = 3
    """As HOLD, and nobody needs its sensors."""


# Every field is a float64, so that a batch also travels as a flat list of numbers. Units are SI.
# A car's pose is that of its origin: on the ground, midway between the axles.
COMMAND = record(mode="f8", steering="f8", speed="f8", track="f8", x="f8", y="f8", yaw="f8", episode="f8")
CAR_STATE = record(x="f8", y="f8", yaw="f8", speed="f8", steering="f8", yaw_rate="f8", slide="f8")
"""`speed` is the origin's velocity straight ahead, and `slide` its velocity to the left."""
POSE = record(x="f8", y="f8", yaw="f8")


class Shape(IntEnum):
    """What an object looks like."""

    CAR = 0
    BOX = 1
    SMALL_BOX = 2


@dataclass(frozen=True)
class CarSpec:
    model: str = TODAYS_CAR
    """One of `CarName`."""
    sensors: tuple[Sensor, ...] = ()
    colour: str = "Red"


@dataclass(frozen=True)
class Scene:
    """A batch of independent worlds, each with the same cars and objects, on any of the tracks."""

    tracks: tuple[Track, ...]
    worlds: int = 1
    cars: tuple[CarSpec, ...] = (CarSpec(),)
    objects: tuple[Shape, ...] = ()
    seed: int = 0
    randomise: bool = False
    """Whether a world takes the `conditions_of` the seed and the episode that a car was last placed in."""
    transfer: bool = False
    """The same within narrower ranges: those by which DeepRacer's simulator may differ from ours."""

    @property
    def varied(self) -> bool:
        return self.randomise or self.transfer


class Reading(NamedTuple):
    state: np.ndarray
    """CAR_STATE [world, car]."""
    observations: list[Observation]
    """One for each car."""


class SimulatorPaused(RacecarError):
    """A step was sent to a paused simulator."""


class Simulator(ABC):
    """Holds scenes by name, so that training and evaluation each have worlds of their own. Starts paused."""

    max_worlds: int
    """The largest batch that one scene may have."""

    @abstractmethod
    def load(self, name: str, scene: Scene) -> None:
        """Build a scene's worlds, replacing any of that name. Its cars wait to be placed."""

    @abstractmethod
    def step(self, name: str, commands: np.ndarray, objects: np.ndarray) -> Reading:
        """Apply COMMAND [world, car] for 1/15 s, move the objects to POSE [world, object], then sense.

        The reading's arrays belong to the caller. Raises SimulatorPaused, and changes nothing, while paused.
        """

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def unpause(self) -> None: ...

    def save(self, name: str) -> StateDict:
        """A copy of a scene's state, random streams included. Empty if this simulator cannot give one."""
        return {}

    def restore(self, name: str, saved: StateDict) -> bool:
        """Put a scene back as it was saved, and say whether that could be done."""
        return False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Unpause for a block. After an error the simulator may be gone, so it is left alone."""
        self.unpause()
        yield
        self.pause()
