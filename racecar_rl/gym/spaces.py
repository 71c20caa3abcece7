"""Observations and actions, in Gymnasium's terms."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from racecar_rl.errors import InputError
from racecar_rl.race.driving import Decision
from racecar_rl.race.env import Steps
from racecar_rl.race.features import FEATURES, critic_features
from racecar_rl.settings.actions import ActionSpace, DiscreteActions
from racecar_rl.settings.sensors import LIDAR_RANGE, SENSOR_SHAPES, Sensor
from racecar_rl.settings.values import parse_value
from racecar_rl.track.course import Courses

STATE_LIMIT = 10.0
"""Features grow with a track's width, so they are clipped. On ordinary tracks they stay well inside this."""


_BOXES: dict[str, tuple[float, float, tuple[int, ...], Any]] = {
    **{sensor.value: (0, 255, shape, np.uint8) for sensor, shape in SENSOR_SHAPES.items()},
    "lidar": (*LIDAR_RANGE, SENSOR_SHAPES[Sensor.LIDAR], np.float32),
    "state": (-STATE_LIMIT, STATE_LIMIT, (FEATURES,), np.float32),
}
_Kinds: Any = Annotated[tuple[Literal[tuple(_BOXES)], ...], Field(min_length=1)]  # type: ignore[misc]


class Observer:
    """One kind of observation gives a Box, and a list of them a Dict."""

    def __init__(self, observation: object) -> None:
        self.kinds: list[str] = sorted(set(parse_value(observation, _Kinds, "observation")))
        self._is_dict = len(self.kinds) > 1 or not isinstance(observation, str)
        self.sensors = tuple(Sensor(kind) for kind in self.kinds if kind != "state")
        boxes: dict[str, spaces.Space] = {kind: spaces.Box(*_BOXES[kind]) for kind in self.kinds}
        self.space = spaces.Dict(boxes) if self._is_dict else boxes[self.kinds[0]]

    def __call__(self, courses: Courses, steps: Steps, readings: Mapping[Any, np.ndarray]) -> Any:
        if "state" in self.kinds:
            state = critic_features(courses, Steps(steps.rows[None], steps.objects[None]))[0]
            readings = {**readings, "state": state}
        return self.select(readings)

    def select(self, readings: Mapping[Any, np.ndarray]) -> Any:
        """New arrays, whose first axis is the world."""
        parts = {kind: readings[kind].clip(*_BOXES[kind][:2]) for kind in self.kinds}
        return parts if self._is_dict else parts[self.kinds[0]]


def of_world(observations: Any, world: int) -> Any:
    """One world's part of a batch of observations."""
    if isinstance(observations, dict):
        return {kind: part[world] for kind, part in observations.items()}
    return observations[world]


def action_space(actions: ActionSpace) -> spaces.Space:
    if isinstance(actions, DiscreteActions):
        return spaces.Discrete(actions.size)
    return spaces.Box(-1.0, 1.0, (actions.size,), np.float32)


def decide(actions: ActionSpace, chosen: np.ndarray, worlds: int) -> Decision:
    """Refuses what is not one action for each world. Continuous ones beyond their range are clipped."""
    if isinstance(actions, DiscreteActions):
        are_whole = chosen.shape == (worlds,) and chosen.dtype.kind in "iu"
        if are_whole and 0 <= chosen.min() <= chosen.max() < actions.size:
            return Decision(actions.controls(chosen), chosen)
        wanted = f"a whole number from 0 to {actions.size - 1}"
    else:
        if (
            chosen.shape == (worlds, actions.size)
            and chosen.dtype.kind in "iuf"
            and np.isfinite(chosen).all()
        ):
            return Decision(actions.controls(chosen))
        wanted = "two finite numbers, steering and speed"
    raise InputError(f"A step needs an action for each car ({worlds} here), which is {wanted}. Got {chosen}.")
