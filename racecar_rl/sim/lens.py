"""DeepRacer's pinhole camera: where it is, and the ray of each sample."""

import math
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, device, record
from racecar_rl.settings.sensors import CROP_ROWS, SENSOR_SHAPES, Sensor
from racecar_rl.sim.car import to_body, to_world

FIELD_OF_VIEW = 1.13
STEREO_BASELINE = 0.06
NEAR = 0.02
"""The depth of the nearest thing that a lens can see."""

LENS = record(
    x="f8",  # where it is on the car
    y="f8",
    z="f8",
    pitch="f8",
    rows="i8",  # of samples
    columns="i8",
    left="f8",  # the first sample, on the image plane at unit distance
    top="f8",
    spacing="f8",
    pooled="?",  # two samples each way make a pixel; otherwise one does, and the texture is interpolated
)


class Vector(NamedTuple):
    x: float
    y: float
    z: float


class Eye(NamedTuple):
    """A lens in some frame. The ray through the image's (a, b) is zoom * forward + a * right + b * down."""

    at: Vector
    forward: Vector
    right: Vector
    down: Vector
    zoom: float


def lenses_of(sensor: Sensor, model: Record) -> np.ndarray:
    """LENS [1 or 2], the left one first."""
    pooled = sensor.is_pooled
    rows, columns = (side * (2 if pooled else 1) for side in SENSOR_SHAPES[sensor][:2])
    half_width = math.tan(FIELD_OF_VIEW / 2)
    spacing = 2 * half_width / columns
    top = half_width * (-3 / 4 + (CROP_ROWS / 80 if pooled else 0))
    grid = (rows, columns, -half_width + spacing / 2, top + spacing / 2, spacing, pooled)
    sides = (STEREO_BASELINE / 2, -STEREO_BASELINE / 2) if sensor.is_stereo else (0.0,)
    x, z, pitch = model["camera_x"], model["camera_z"], model["camera_pitch"]
    return np.array([(x, y, z, pitch, *grid) for y in sides], LENS)


@device
def eye_of(lens: Record, car: Record, conditions: Record) -> Eye:
    """In the world's frame."""
    x, y = to_world(car, lens.x, lens.y)
    yaw, pitch = car.yaw + conditions.camera_yaw, lens.pitch + conditions.camera_pitch
    cos_yaw, sin_yaw, cos_pitch, sin_pitch = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    right = Vector(sin_yaw, -cos_yaw, 0.0)
    down = Vector(-sin_pitch * cos_yaw, -sin_pitch * sin_yaw, -cos_pitch)
    cos_roll, sin_roll = math.cos(conditions.camera_roll), math.sin(conditions.camera_roll)
    return Eye(
        Vector(x, y, lens.z + conditions.camera_rise),
        Vector(cos_pitch * cos_yaw, cos_pitch * sin_yaw, -sin_pitch),
        _sum(cos_roll, right, sin_roll, down),
        _sum(-sin_roll, right, cos_roll, down),
        conditions.zoom,
    )


@device
def seen_from(body: Record, eye: Eye) -> Eye:
    """The same eye in a body's frame."""
    (x, y), cos, sin = to_body(body, eye.at.x, eye.at.y), math.cos(body.yaw), math.sin(body.yaw)
    forward, right, down = _turn(eye.forward, cos, sin), _turn(eye.right, cos, sin), _turn(eye.down, cos, sin)
    return Eye(Vector(x, y, eye.at.z), forward, right, down, eye.zoom)


@device
def rays_of(lens: Record, eye: Eye, row: int) -> tuple[Vector, Vector]:
    """A row's first ray, and the change from one column to the next."""
    middle = _sum(eye.zoom, eye.forward, lens.top + row * lens.spacing, eye.down)
    return _sum(1.0, middle, lens.left, eye.right), _sum(0.0, middle, lens.spacing, eye.right)


@device
def project(lens: Record, eye: Eye, point: Vector, nearest: float) -> tuple[float, float, float]:
    """A point's row, column and depth. One that is nearer than `nearest`, or behind, is put at that depth."""
    offset = _sum(1.0, point, -1.0, eye.at)
    depth = _dot(offset, eye.forward)
    scale = eye.zoom / max(depth, nearest)
    row, column = _dot(offset, eye.down) * scale - lens.top, _dot(offset, eye.right) * scale - lens.left
    return row / lens.spacing, column / lens.spacing, depth


@device
def _sum(a: float, u: Vector, b: float, v: Vector) -> Vector:
    return Vector(a * u.x + b * v.x, a * u.y + b * v.y, a * u.z + b * v.z)


@device
def _dot(u: Vector, v: Vector) -> float:
    return u.x * v.x + u.y * v.y + u.z * v.z


@device
def _turn(v: Vector, cos: float, sin: float) -> Vector:
    return Vector(v.x * cos + v.y * sin, v.y * cos - v.x * sin, v.z)
