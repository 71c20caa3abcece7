"""What the physical car must be told, so that it does what the model did in training.

The car takes each action as a share of the largest in its metadata, and bends the share of speed r into a
throttle of 2.2 r - 1.2 r^2, which gives half the speed 80 % of the throttle. So an archive's actions are
those whose throttle is in proportion to the trained speed.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.settings.actions import ActionSpace, ContinuousActions, DiscreteActions
from racecar_rl.settings.metadata import HIGHEST_COMMAND, LOWEST_COMMAND, TRAINED_ACTIONS, ModelMetadata
from racecar_rl.settings.sensors import LIDAR_CLIP, LIDAR_RANGE, LIDAR_RAYS

_SLOPE, _BEND = 2.2, 1.2
_LIDAR_CONFIG = {
    "num_values": LIDAR_RAYS,
    "num_sectors": LIDAR_RAYS,
    "min_angle": -150.0,
    "max_angle": 150.0,
    "min_distance": LIDAR_RANGE[0],
    "max_distance": LIDAR_CLIP,
    "clipping_distance": LIDAR_CLIP,
}
"""Without it, the car cuts its ranges at 0.5 m. It needs every key, and the last five as floats."""


class OutputMap(NamedTuple):
    """From a continuous policy's outputs x, clipped to `lowest` and `highest`, to those for the car:

    slope * x + root_slope * sqrt(under_slope * x + under_offset) + offset
    """

    lowest: np.ndarray
    highest: np.ndarray
    slope: tuple[float, float]
    offset: tuple[float, float]
    root_slope: tuple[float, float]
    under_slope: tuple[float, float]
    under_offset: tuple[float, float]


def car_metadata(metadata: ModelMetadata) -> dict[str, Any]:
    """The archive's model_metadata.json."""
    data = replace(metadata, actions=_car_actions(metadata)).to_json()
    data[TRAINED_ACTIONS] = metadata.to_json()["action_space"]
    return data | ({"lidar_config": _LIDAR_CONFIG} if "LIDAR" in metadata.sensors else {})


def continuous_mapping(metadata: ModelMetadata) -> OutputMap:
    actions = metadata.actions
    assert isinstance(actions, ContinuousActions)
    middle, half = np.add(actions.high, actions.low) / 2, np.subtract(actions.high, actions.low) / 2
    ends = _driven(metadata, (actions.low, actions.high))
    lock, top = np.abs(ends).max(axis=0)
    # The speed's range on the car starts at 0, so that its output is 2 r - 1.
    lowest, highest = (ends - middle) / half
    return OutputMap(
        lowest,
        highest,
        slope=(half[0] / lock, 0.0),
        offset=(middle[0] / lock, _SLOPE / _BEND - 1),
        root_slope=(0.0, -1 / _BEND),
        under_slope=(0.0, -4 * _BEND * half[1] / top),
        under_offset=(1.0, _SLOPE**2 - 4 * _BEND * middle[1] / top),
    )


def _car_actions(metadata: ModelMetadata) -> ActionSpace:
    actions = metadata.actions
    if isinstance(actions, ContinuousActions):
        lock, top = np.abs(_driven(metadata, (actions.low, actions.high))).max(axis=0).tolist()
        return ContinuousActions(low=(-lock, 0.0), high=(lock, top))
    angles, speeds = _driven(metadata, actions.choices).T
    shares = speeds / speeds.max()
    # The throttle is full from r = 0.83 to r = 1, and the largest speed is 1 by definition.
    asked = np.where(shares < 1, (_SLOPE - np.sqrt(_SLOPE**2 - 4 * _BEND * shares)) / (2 * _BEND), 1)
    return DiscreteActions(tuple(zip(angles.tolist(), (speeds.max() * asked).round(4).tolist(), strict=True)))


def _driven(metadata: ModelMetadata, controls: Any) -> np.ndarray:
    """Within the limits of the simulated car. The speeds of version 1 are on another scale, and have none."""
    highest = (HIGHEST_COMMAND[0], np.inf) if metadata.version == 1 else HIGHEST_COMMAND
    return np.clip(controls, LOWEST_COMMAND, highest)
