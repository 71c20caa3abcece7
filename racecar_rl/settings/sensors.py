"""Each sensor, declared once: what a simulator gives, and the tensor that DeepRacer's networks take."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from racecar_rl.settings.metadata import ModelMetadata

LIDAR_RAYS = 64
LIDAR_RANGE = (0.15, 12.0)
LIDAR_CLIP, SECTOR_CLIP, SECTORS = 1.0, 0.5, 8


class Sensor(StrEnum):
    CAMERA = "camera"
    STEREO = "stereo"
    POOLED_CAMERA = "pooled_camera"
    POOLED_STEREO = "pooled_stereo"
    COLOUR = "colour"
    COLOUR_STEREO = "colour_stereo"
    LIDAR = "lidar"

    @property
    def is_stereo(self) -> bool:
        return self in (Sensor.STEREO, Sensor.POOLED_STEREO, Sensor.COLOUR_STEREO)

    @property
    def is_pooled(self) -> bool:
        return self in (Sensor.POOLED_CAMERA, Sensor.POOLED_STEREO)


CROP_ROWS, POOL = 32, 4
"""A pooled image is the frame without its top rows, averaged over square blocks."""
SENSOR_SHAPES = {
    Sensor.CAMERA: (120, 160, 1),
    Sensor.STEREO: (120, 160, 2),
    Sensor.POOLED_CAMERA: (22, 40, 1),
    Sensor.POOLED_STEREO: (22, 40, 2),
    Sensor.COLOUR: (480, 640, 3),
    Sensor.COLOUR_STEREO: (480, 640, 6),
    Sensor.LIDAR: (LIDAR_RAYS,),
}
"""Images are bytes, grey or RGB, the left camera's channels first. Lidar ranges are float32 metres."""

Observation = dict[Sensor, np.ndarray]
"""One car's sensors in every world; each array's first axis is the world."""

Inputs = dict[str, np.ndarray]
"""A network's tensors, by the names of model_metadata.json."""


class LidarConfig(NamedTuple):
    """How DISCRETIZED_SECTOR_LIDAR divides what it sees."""

    sectors: int = 8
    values_per_sector: int = 8
    clipping_distance: float = 2.0


def _clipped(ranges: Any, _: LidarConfig, xp: ModuleType) -> Any:
    return xp.clip(ranges, LIDAR_RANGE[0], LIDAR_CLIP)


def _near_in_sector(ranges: Any, _: LidarConfig, xp: ModuleType) -> Any:
    return xp.asarray(xp.amin(ranges.reshape(len(ranges), SECTORS, -1), 2) < SECTOR_CLIP, dtype=xp.float32)


def _level_in_sector(ranges: Any, lidar: LidarConfig, xp: ModuleType) -> Any:
    nearest = xp.amin(ranges.reshape(len(ranges), lidar.sectors, -1), 2)
    level = xp.floor(nearest * lidar.values_per_sector / lidar.clipping_distance)
    one_hot = xp.stack([level == each for each in range(lidar.values_per_sector)], 2)
    return xp.asarray(one_hot.reshape(len(ranges), -1), dtype=xp.float32)


class Input(NamedTuple):
    sensor: Sensor
    pooled: Sensor | None = None
    """The smaller image that our own networks take. Only a camera has one."""
    convert: Callable[[Any, LidarConfig, ModuleType], Any] = lambda reading, *_: reading
    """From a batch of readings, with the functions of NumPy or of PyTorch."""
    clear: float = 0.0
    """What a lidar's values are when nothing is near."""


INPUTS = {
    "FRONT_FACING_CAMERA": Input(Sensor.CAMERA, Sensor.POOLED_CAMERA),
    "STEREO_CAMERAS": Input(Sensor.STEREO, Sensor.POOLED_STEREO),
    "LEFT_CAMERA": Input(Sensor.CAMERA, Sensor.POOLED_CAMERA),
    "observation": Input(Sensor.CAMERA, Sensor.POOLED_CAMERA),
    "LIDAR": Input(Sensor.LIDAR, convert=_clipped, clear=LIDAR_CLIP),
    "SECTOR_LIDAR": Input(Sensor.LIDAR, convert=_near_in_sector),
    "DISCRETIZED_SECTOR_LIDAR": Input(Sensor.LIDAR, convert=_level_in_sector),
}
"""By the names of model_metadata.json."""
CAMERAS = [name for name, each in INPUTS.items() if each.pooled]


def sensor_of(name: str, pooled: bool = False) -> Sensor:
    return (pooled and INPUTS[name].pooled) or INPUTS[name].sensor


def input_shape(name: str, metadata: "ModelMetadata", pooled: bool = False) -> tuple[int, ...]:
    """Without the batch axis."""
    blank = np.zeros((1, *SENSOR_SHAPES[sensor_of(name, pooled)]), np.float32)
    return INPUTS[name].convert(blank, metadata.lidar, np).shape[1:]


def prepare(
    observation: Mapping[Sensor, Any], metadata: "ModelMetadata", pooled: bool = False, xp: ModuleType = np
) -> dict[str, Any]:
    """Images stay bytes, and the rest is float32."""
    return {
        name: INPUTS[name].convert(observation[sensor_of(name, pooled)], metadata.lidar, xp)
        for name in metadata.sensors
    }
