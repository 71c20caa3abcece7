"""The Gazebo sensors behind each of ours, and how their data becomes an observation."""

import math
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.settings.sensors import CROP_ROWS, POOL, SENSOR_SHAPES, Sensor
from racecar_rl.sim import lidar
from racecar_rl.sim.appearance import to_grey
from racecar_rl.sim.car import car_model
from racecar_rl.sim.lens import FIELD_OF_VIEW, NEAR, STEREO_BASELINE

FAR = 500.0
"""Metres. Tracks that are not in use wait further away than this."""
_COLOUR = (Sensor.COLOUR, Sensor.COLOUR_STEREO)


class Device(NamedTuple):
    """One of Gazebo's sensors. A pooled and a whole image come from the same one."""

    name: str
    kind: str
    """camera or lidar."""
    values: dict[str, Any]
    """For the template of that kind."""


def devices(car: int, model_name: str, sensor: Sensor) -> list[Device]:
    if sensor is Sensor.LIDAR:
        reach = math.pi - lidar.FIRST_ANGLE
        values: dict[str, Any] = {"x": lidar.MOUNT_X, "z": lidar.MOUNT_Z, "rays": lidar.RAYS, "reach": reach}
        return [
            Device(
                f"car_{car}_lidar", "lidar", values | {"yaw": math.pi, "near": NEAR, "far": lidar.MAX_RANGE}
            )
        ]
    model, (height, width) = car_model(model_name), _frame_size(sensor)
    values = {"x": model["camera_x"], "z": model["camera_z"], "pitch": model["camera_pitch"]}
    values |= {"field_of_view": FIELD_OF_VIEW, "width": width, "height": height, "near": NEAR, "far": FAR}
    sides = (
        {"left": STEREO_BASELINE / 2, "right": -STEREO_BASELINE / 2} if sensor.is_stereo else {"centre": 0.0}
    )
    return [Device(f"car_{car}_{side}_{width}", "camera", values | {"y": y}) for side, y in sides.items()]


def develop(sensor: Sensor, frames: list[bytes]) -> np.ndarray:
    """From the RGB frame of each of a sensor's cameras."""
    eyes = [np.frombuffer(frame, np.uint8).reshape(*_frame_size(sensor), 3) for frame in frames]
    if sensor in _COLOUR:
        return np.concatenate(eyes, axis=2)
    grey = np.stack([to_grey(rgb, sensor.is_stereo) for rgb in eyes], axis=2)
    if not sensor.is_pooled:
        return grey
    rows, columns, channels = SENSOR_SHAPES[sensor]
    blocks = grey[CROP_ROWS:].reshape(rows, POOL, columns, POOL, channels)
    return blocks.mean(axis=(1, 3)).round().astype(np.uint8)


def measure(scan: bytes, random: np.random.Generator) -> np.ndarray:
    """The noise is added here, since Gazebo's own cannot be seeded from Python."""
    ranges = np.frombuffer(scan, np.float32) + random.normal(0, lidar.NOISE, lidar.RAYS)
    return ranges.clip(lidar.MIN_RANGE).astype(np.float32)


def _frame_size(sensor: Sensor) -> tuple[int, ...]:
    return SENSOR_SHAPES[Sensor.COLOUR if sensor in _COLOUR else Sensor.CAMERA][:2]
