"""From sensor readings to the tensors that DeepRacer's networks take, under DeepRacer's names."""

import numpy as np

from racecar_rl.settings.metadata import LIDAR_RANGE, ModelMetadata
from racecar_rl.sim.interface import SENSOR_SHAPES, Observation, Sensor

Inputs = dict[str, np.ndarray]

LIDAR_CLIP, SECTOR_CLIP, SECTORS = 1.0, 0.5, 8


def sensor_of(name: str, pooled: bool = False) -> Sensor:
    """The simulator's sensor behind a name of model_metadata.json."""
    if "LIDAR" in name:
        return Sensor.LIDAR
    if name == "STEREO_CAMERAS":
        return Sensor.POOLED_STEREO if pooled else Sensor.STEREO
    return Sensor.POOLED_CAMERA if pooled else Sensor.CAMERA


def input_shape(name: str, metadata: ModelMetadata, pooled: bool = False) -> tuple[int, ...]:
    """Without the batch axis."""
    if name == "SECTOR_LIDAR":
        return (SECTORS,)
    if name == "DISCRETIZED_SECTOR_LIDAR":
        return (metadata.lidar.sectors * metadata.lidar.values_per_sector,)
    return SENSOR_SHAPES[sensor_of(name, pooled)]


def prepare(observation: Observation, metadata: ModelMetadata, pooled: bool = False) -> Inputs:
    """Images stay bytes, and the rest is float32."""
    return {name: _prepare(name, observation[sensor_of(name, pooled)], metadata) for name in metadata.sensors}


def _prepare(name: str, reading: np.ndarray, metadata: ModelMetadata) -> np.ndarray:
    if name == "LIDAR":
        return np.clip(reading, LIDAR_RANGE[0], LIDAR_CLIP)
    if name == "SECTOR_LIDAR":
        return (reading.reshape(len(reading), SECTORS, -1).min(axis=2) < SECTOR_CLIP).astype(np.float32)
    if name == "DISCRETIZED_SECTOR_LIDAR":
        lidar = metadata.lidar
        nearest = reading.reshape(len(reading), lidar.sectors, -1).min(axis=2)
        level = np.floor(nearest * lidar.values_per_sector / lidar.clipping_distance)
        one_hot = level[..., None] == np.arange(lidar.values_per_sector)
        return one_hot.reshape(len(reading), -1).astype(np.float32)
    return reading
