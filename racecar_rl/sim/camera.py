"""DeepRacer's pinhole camera, drawn a row at a time.

On flat ground each row of an image is a straight line through the ground texture, so a sample costs
two additions and a load. Walls and blocks are ray-cast, only where they can appear.
"""

import math
from typing import NamedTuple

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel, record
from racecar_rl.sim.appearance import SKY_CODE, WALL_CODE, WALL_HEIGHT
from racecar_rl.sim.car import to_body, to_world
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.ground import TEXELS_PER_METRE
from racecar_rl.sim.interface import CROP_ROWS, SENSOR_SHAPES, Mode, Sensor
from racecar_rl.sim.palette import palette_of
from racecar_rl.sim.rays import hit_block, hit_wall, span
from racecar_rl.sim.scenery import Scenery

FIELD_OF_VIEW = 1.13
PITCH = 0.2618
NEAR = 0.02
STEREO_BASELINE = 0.06

_COS_PITCH, _SIN_PITCH = math.cos(PITCH), math.sin(PITCH)
_FIXED = 1 << 16  # texture coordinates are fixed-point numbers

LENS = record(
    x="f8",  # where it is on the car
    y="f8",
    z="f8",
    rows="i8",  # of samples
    columns="i8",
    left="f8",  # the first sample, on the image plane at unit distance
    top="f8",
    spacing="f8",
    pooled="?",  # two samples each way make a pixel; otherwise one does, and the texture is interpolated
)


class Eye(NamedTuple):
    x: float
    y: float
    yaw: float


class Camera:
    """One car's camera, or its pair, in every world."""

    def __init__(self, sensor: Sensor, car: int, model: Record, scenery: Scenery) -> None:
        self._car, self._scenery, self._shape = car, scenery, SENSOR_SHAPES[sensor]
        stereo = sensor in (Sensor.STEREO, Sensor.POOLED_STEREO, Sensor.COLOUR_STEREO)
        pooled = sensor in (Sensor.POOLED_CAMERA, Sensor.POOLED_STEREO)
        rows, columns = (side * (2 if pooled else 1) for side in self._shape[:2])
        half_width = math.tan(FIELD_OF_VIEW / 2)
        spacing = 2 * half_width / columns
        top = half_width * (-3 / 4 + (CROP_ROWS / 80 if pooled else 0))
        grid = (rows, columns, -half_width + spacing / 2, top + spacing / 2, spacing, pooled)
        sides = (STEREO_BASELINE / 2, -STEREO_BASELINE / 2) if stereo else (0.0,)
        self._lenses = np.array([(model["camera_x"], y, model["camera_z"], *grid) for y in sides], LENS)
        self._palette = palette_of(NOMINAL, self._shape[2] // len(sides), stereo)
        self._codes, self._depths = np.empty((rows, columns), np.uint8), np.empty((rows, columns), np.float32)

    def sense(self, commands: np.ndarray, tracks: np.ndarray, bodies: np.ndarray) -> np.ndarray:
        images = np.zeros((len(bodies), *self._shape), np.uint8)
        scratch = self._codes, self._depths
        _photograph(
            self._lenses, self._palette, *self._scenery, self._car, commands, tracks, bodies, *scratch, images
        )
        return images


@kernel
def _photograph(
    lenses: np.ndarray,
    palette: np.ndarray,
    fields: np.ndarray,
    texels: np.ndarray,
    blocks: np.ndarray,
    car: int,
    commands: np.ndarray,
    tracks: np.ndarray,
    bodies: np.ndarray,
    codes: np.ndarray,
    depths: np.ndarray,
    images: np.ndarray,
) -> None:
    for world in range(len(bodies)):
        if commands[world, car].mode == Mode.OFF.value:
            continue
        for side in range(len(lenses)):
            lens = lenses[side]
            x, y = to_world(bodies[world, car], lens.x, lens.y)
            eye = Eye(x, y, bodies[world, car].yaw)
            for row in range(lens.rows):
                _draw_row(lens, eye, fields[tracks[world]], texels, row, codes[row])
            if bodies.shape[1] > 1:
                depths[:] = math.inf
                for i in range(len(blocks)):
                    if blocks[i].body != car:
                        _draw_block(lens, eye, bodies[world, blocks[i].body], blocks[i], codes, depths)
            _develop(lens, codes, palette, images[world], side * palette.shape[1])


@device
def _ray(lens: Record, row: int, yaw: float) -> tuple[float, float, float, float, float]:
    """A row's first ray as x, y, z, then the change of x and y from one column to the next."""
    down = lens.top + row * lens.spacing
    forward, cos, sin = _COS_PITCH - down * _SIN_PITCH, math.cos(yaw), math.sin(yaw)
    dx, dy, dz = (
        forward * cos + lens.left * sin,
        forward * sin - lens.left * cos,
        -_SIN_PITCH - down * _COS_PITCH,
    )
    return dx, dy, dz, lens.spacing * sin, -lens.spacing * cos


@device
def _draw_row(lens: Record, eye: Eye, field: Record, texels: np.ndarray, row: int, codes: np.ndarray) -> None:
    dx, dy, dz, step_x, step_y = _ray(lens, row, eye.yaw)
    first = end = 0
    if dz < 0:
        reach = lens.z / -dz
        x, y = eye.x + reach * dx - field.x0, eye.y + reach * dy - field.y0
        # The millimetre keeps rounding errors from reading outside the texture.
        enter_x, leave_x = span(x, reach * step_x, 0.001, field.x1 - field.x0)
        enter_y, leave_y = span(y, reach * step_y, 0.001, field.y1 - field.y0)
        first = math.ceil(clip(max(enter_x, enter_y), 0.0, float(lens.columns)))
        end = max(math.floor(clip(min(leave_x, leave_y), -1.0, lens.columns - 1.0)) + 1, first)
        scale = TEXELS_PER_METRE * _FIXED
        u, v = int((x + first * reach * step_x) * scale), int((y + first * reach * step_y) * scale)
        du, dv = int(reach * step_x * scale), int(reach * step_y * scale)
        if lens.pooled:
            _sample_nearest(texels[field.first_texel :], field.columns, u, v, du, dv, codes[first:end])
        else:
            _sample_smoothly(texels[field.first_texel :], field.columns, u, v, du, dv, codes[first:end])
    for start, stop in ((0, first), (end, lens.columns)):
        for column in range(start, stop):
            distance, wall = hit_wall(field, eye.x, eye.y, dx + column * step_x, dy + column * step_y)
            codes[column] = SKY_CODE if lens.z + distance * dz > WALL_HEIGHT else WALL_CODE + wall


@device
def _sample_nearest(
    texels: np.ndarray, width: int, u: int, v: int, du: int, dv: int, codes: np.ndarray
) -> None:
    u, v = u + _FIXED // 2, v + _FIXED // 2
    for column in range(len(codes)):
        codes[column] = texels[np.uint64((v >> 16) * width + (u >> 16))]  # unsigned, so no test for negatives
        u, v = u + du, v + dv


@device
def _sample_smoothly(
    texels: np.ndarray, width: int, u: int, v: int, du: int, dv: int, codes: np.ndarray
) -> None:
    for column in range(len(codes)):
        at, right, up = (v >> 16) * width + (u >> 16), u & 0xFFFF, v & 0xFFFF
        low = texels[np.uint64(at)] * (_FIXED - right) + texels[np.uint64(at + 1)] * right
        high = texels[np.uint64(at + width)] * (_FIXED - right) + texels[np.uint64(at + width + 1)] * right
        codes[column] = (low * (_FIXED - up) + high * up + (1 << 31)) >> 32
        u, v = u + du, v + dv


@device
def _draw_block(
    lens: Record, eye: Eye, body: Record, block: Record, codes: np.ndarray, depths: np.ndarray
) -> None:
    left = top = math.inf
    right = bottom = farthest = -math.inf
    for corner in range(4):
        side = block.half_width if corner & 2 else -block.half_width
        x, y = to_world(body, block.front if corner & 1 else block.back, side)
        ahead, aside = to_body(eye, x, y)
        for height in (block.bottom - lens.z, block.top - lens.z):
            depth = ahead * _COS_PITCH - height * _SIN_PITCH
            farthest = max(farthest, depth)
            column = (-aside / max(depth, NEAR / 100) - lens.left) / lens.spacing
            row = (
                (-ahead * _SIN_PITCH - height * _COS_PITCH) / max(depth, NEAR / 100) - lens.top
            ) / lens.spacing
            left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
    if farthest < NEAR or right < 0 or left > lens.columns:
        return
    x, y = to_body(body, eye.x, eye.y)
    for r in range(max(math.ceil(top), 0), min(math.floor(bottom) + 1, lens.rows)):
        dx, dy, dz, step_x, step_y = _ray(lens, r, eye.yaw - body.yaw)
        enter, leave = span(lens.z, dz, block.bottom, block.top)
        for c in range(max(math.ceil(left), 0), min(math.floor(right) + 1, lens.columns)):
            distance, face = hit_block(block, x, y, dx + c * step_x, dy + c * step_y, enter, leave)
            if distance < depths[r, c]:
                depths[r, c], codes[r, c] = distance, block.paint + face


@device
def _develop(lens: Record, codes: np.ndarray, palette: np.ndarray, image: np.ndarray, channel: int) -> None:
    for row in range(image.shape[0]):
        if lens.pooled:
            upper, lower = codes[2 * row], codes[2 * row + 1]
            for column in range(image.shape[1]):
                total = palette[upper[2 * column], 0] + palette[upper[2 * column + 1], 0]
                total += palette[lower[2 * column], 0] + palette[lower[2 * column + 1], 0]
                image[row, column, channel] = (int(total) + 2) >> 2
        else:
            for colour in range(palette.shape[1]):
                for column in range(image.shape[1]):
                    image[row, column, channel + colour] = palette[codes[row, column], colour]
