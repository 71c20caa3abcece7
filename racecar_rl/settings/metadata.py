"""model_metadata.json: a model's actions, sensors, network, learner and car."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from racecar_rl.errors import InputError
from racecar_rl.settings.actions import ActionSpace, ContinuousActions, DiscreteActions
from racecar_rl.settings.document import Document
from racecar_rl.settings.formats import parse_json
from racecar_rl.settings.sensors import (
    CAMERAS,
    INPUTS,
    LIDAR_RANGE,
    LIDAR_RAYS,
    LidarConfig,
    Sensor,
    sensor_of,
)
from racecar_rl.settings.text import read_text
from racecar_rl.settings.world import TODAYS_CAR, CarName, car_for

MAX_ACTIONS = 1000
LOWEST_COMMAND, HIGHEST_COMMAND = (-30.0, 0.1), (30.0, 4.0)
"""The steering and speed that the car clamps every action to, as DeepRacer's does."""
TRAINED_ACTIONS = "trained_action_space"
"""In our archives for the car, whose `action_space` makes up for the car's throttle."""
_REACH = "the car steers at most 30 degrees and drives at 0.1 to 4 m/s"

Network = Literal[
    "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW", "DEEP_CONVOLUTIONAL_NETWORK", "DEEP_CONVOLUTIONAL_NETWORK_DEEP"
]

_CONTROLS = {
    "steering_angle": Annotated[float, Field(ge=-60, le=60)],
    "speed": Annotated[float, Field(ge=0, le=20)],
}
_Count = Annotated[int, Field(ge=1, le=LIDAR_RAYS)]
_Version = Annotated[float, Field(ge=1, lt=7)]


@dataclass(frozen=True)
class ModelMetadata:
    actions: ActionSpace
    sensors: tuple[str, ...] = ("FRONT_FACING_CAMERA",)
    network: str = "DEEP_CONVOLUTIONAL_NETWORK_SHALLOW"
    algorithm: Literal["ppo", "sac"] = "ppo"
    version: int = 5
    lidar: LidarConfig = field(default=LidarConfig())
    car: CarName = field(default=TODAYS_CAR, compare=False)
    """The car that it drives. DeepRacer's file has no key for it, and gives it by the version."""

    @property
    def squashed(self) -> bool:
        """Whether the network's outputs pass through a tanh on their way to the car."""
        return self.algorithm == "sac"

    @property
    def has_one_camera(self) -> bool:
        """And no other sensor."""
        return [*map(sensor_of, self.sensors)] == [Sensor.CAMERA]

    def to_json(self) -> dict[str, Any]:
        """A complete model_metadata.json."""
        actions: list[dict[str, float]] | dict[str, dict[str, float]]
        if isinstance(self.actions, DiscreteActions):
            actions = [dict(zip(_CONTROLS, choice, strict=True)) for choice in self.actions.choices]
        else:
            ranges = zip(_CONTROLS, self.actions.low, self.actions.high, strict=True)
            actions = {control: {"low": low, "high": high} for control, low, high in ranges}
        data: dict[str, Any] = {
            "action_space": actions,
            "sensor": list(self.sensors),
            "neural_network": self.network,
            "training_algorithm": "sac" if self.algorithm == "sac" else "clipped_ppo",
            "action_space_type": "discrete" if isinstance(actions, list) else "continuous",
            "version": str(self.version),
        }
        if "DISCRETIZED_SECTOR_LIDAR" in self.sensors:
            data["lidar_config"] = {
                "num_sectors": self.lidar.sectors,
                "num_values_per_sector": self.lidar.values_per_sector,
                "clipping_dist": self.lidar.clipping_distance,
            }
        return data


DEFAULT_METADATA = ModelMetadata(
    DiscreteActions(
        tuple((angle, speed) for angle in (-30.0, -15.0, 0.0, 15.0, 30.0) for speed in (1.0, 2.0))
    )
)
DEFAULT_SAC_METADATA = ModelMetadata(ContinuousActions(low=(-30.0, 1.0), high=(30.0, 2.0)), algorithm="sac")

_KNOWN_KEYS = (*DEFAULT_METADATA.to_json(), "lidar_config", "preprocess_type", "regional_parameters")


def read_metadata(path: Path | str, notes: list[str] | None = None) -> ModelMetadata:
    return parse_metadata(parse_json(read_text(Path(path)), str(path)), str(path), notes)


def parse_metadata(data: Any, source: str, notes: list[str] | None = None) -> ModelMetadata:
    """From parsed JSON. Sentences about keys that have no effect are added to `notes`."""
    file, notes = _object(data, source), [] if notes is None else notes
    version = int(file.get("version", _Version, 2 if "sensor" in file.data else 1))
    sensors = _sensors(file) if version >= 2 else ("observation",)
    is_sac = file.get("training_algorithm", Literal["clipped_ppo", "ppo", "sac"]) == "sac"
    metadata = ModelMetadata(
        actions=_actions(file),
        sensors=sensors,
        network=file.get("neural_network", Network, DEFAULT_METADATA.network),
        algorithm="sac" if is_sac else "ppo",
        version=version,
        car=car_for(version),
        lidar=_lidar(file, notes) if "DISCRETIZED_SECTOR_LIDAR" in sensors else LidarConfig(),
    )
    if is_sac and isinstance(metadata.actions, DiscreteActions):
        raise InputError(f"{source}: training_algorithm sac needs a continuous action_space.")
    if (metadata.actions.commands != _driven(metadata.actions)).any():
        notes.append(
            f"{Path(source).name}: {_REACH}, and actions beyond that are clamped. "
            "As in DeepRacer, a reward function still sees them as written."
        )
    notes += file.empty_notes(DEFAULT_METADATA.to_json()) + file.notes(_KNOWN_KEYS)
    return metadata


def require_distinct_actions(metadata: ModelMetadata, source: str) -> None:
    """For a new model. It could not tell apart actions that the car drives alike, but a reward would."""
    if metadata.version == 1:  # its speeds are on another scale
        return
    commands, driven = metadata.actions.commands.tolist(), _driven(metadata.actions).tolist()
    if isinstance(metadata.actions, ContinuousActions):
        for control, low, high in zip(_CONTROLS, *driven, strict=True):
            if low == high:
                raise InputError(f"{source}: the whole range of {control} is out of reach: {_REACH}.")
        return
    for number, command in enumerate(commands):
        if commands[first := driven.index(driven[number])] != command:
            one, other = (
                f"{angle:g} degrees at {speed:g} m/s" for angle, speed in (commands[first], command)
            )
            raise InputError(
                f"{source}: action_space[{first}] ({one}) and action_space[{number}] ({other}) drive alike, "
                f"since {_REACH}. Keep the actions within that."
            )


def _driven(actions: ActionSpace) -> np.ndarray:
    return actions.commands.clip(LOWEST_COMMAND, HIGHEST_COMMAND)


def _object(data: Any, source: str) -> Document:
    if not isinstance(data, Mapping):
        raise InputError(f"{source} must be a JSON object, in braces.")
    return Document(data, source)


def _sensors(file: Document) -> tuple[str, ...]:
    sensors = file.require("sensor", tuple[Literal[tuple(INPUTS)], ...])  # type: ignore[misc]
    if sum(sensor in CAMERAS for sensor in sensors) != 1 or len(sensors) > 2:
        raise InputError(
            f"{file.source}: sensor must list exactly one of {', '.join(CAMERAS)}, "
            f"and at most one of {', '.join(name for name in INPUTS if name not in CAMERAS)}."
        )
    return sensors


def _actions(file: Document) -> ActionSpace:
    space, where = file.require("action_space", object), f"{file.source}: action_space"
    if TRAINED_ACTIONS in file.data:
        space, where = file.require(TRAINED_ACTIONS, object), f"{file.source}: {TRAINED_ACTIONS}"
    if file.get("action_space_type", Literal["discrete", "continuous"]) == "continuous":
        if isinstance(space, list):
            raise InputError(f"{where} is a list of actions, but action_space_type is continuous.")
        steering, speed = (_range(_object(space, where), control) for control in _CONTROLS)
        return ContinuousActions(low=(steering[0], speed[0]), high=(steering[1], speed[1]))
    if not isinstance(space, list):
        raise InputError(f'{where} must be a list, or else action_space_type must be "continuous".')
    if len(space) > MAX_ACTIONS:
        raise InputError(f"{where} has {len(space):,} actions. The limit is {MAX_ACTIONS:,}.")
    actions = (_object(action, f"{where}[{number}]") for number, action in enumerate(space))
    return DiscreteActions(
        tuple(tuple(action.require(*control) for control in _CONTROLS.items()) for action in actions)
    )


def _range(space: Document, control: str) -> tuple[float, float]:
    ends = _object(space.require(control, object), f"{space.source}.{control}")
    low, high = (ends.require(end, _CONTROLS[control]) for end in ("low", "high"))
    if low >= high:
        raise InputError(f"{ends.source}: low ({low:g}) must be below high ({high:g}).")
    return low, high


def _lidar(file: Document, notes: list[str]) -> LidarConfig:
    config = _object(file.get("lidar_config", object, {}), f"{file.source}: lidar_config")
    default = LidarConfig()
    lidar = LidarConfig(
        config.get("num_sectors", _Count, default.sectors),
        config.get("num_values_per_sector", _Count, default.values_per_sector),
        min(
            max(config.get("clipping_dist", float, default.clipping_distance), LIDAR_RANGE[0]), LIDAR_RANGE[1]
        ),
    )
    if LIDAR_RAYS % lidar.sectors:
        raise InputError(
            f"{config.source}: num_sectors cannot be {lidar.sectors}: it must divide {LIDAR_RAYS}."
        )
    keys = ("num_sectors", "num_values_per_sector", "clipping_dist")
    notes += config.empty_notes(keys) + config.notes(keys)
    return lidar
