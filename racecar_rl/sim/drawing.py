"""Draws the codes that a lens sees, a row at a time.

On flat ground each row of a level camera is a straight line through the ground texture, so a sample costs
two additions and a load. Walls and blocks are ray-cast, only where they can appear.
"""

import math

import numpy as np

from racecar_rl.kernels import Record, ceil, clip, device, floor
from racecar_rl.sim.appearance import CLUTTER_CODE, CLUTTERS, SKY_CODE, WALL_CODE, WALL_HEIGHT
from racecar_rl.sim.ground import TEXELS_PER_METRE
from racecar_rl.sim.lens import Eye, Vector, project, rays_of
from racecar_rl.sim.palette import GRAINS
from racecar_rl.sim.rays import hit_block, hit_wall, span

NEAR = 0.02
_FIXED = 1 << 16  # texture coordinates are fixed-point numbers
_SCALE = TEXELS_PER_METRE * _FIXED
_INSET = 0.001  # keeps rounding errors from reading outside the texture


@device
def draw_row(lens: Record, eye: Eye, field: Record, texels: np.ndarray, row: int, codes: np.ndarray) -> None:
    """Under nominal conditions."""
    ray, step = rays_of(lens, eye, row)
    first = end = 0
    if ray.z < 0:
        reach = eye.at.z / -ray.z
        x, y = eye.at.x + reach * ray.x - field.x0, eye.at.y + reach * ray.y - field.y0
        enter_x, leave_x = span(x, reach * step.x, _INSET, field.x1 - field.x0)
        enter_y, leave_y = span(y, reach * step.y, _INSET, field.y1 - field.y0)
        first = ceil(clip(max(enter_x, enter_y), 0.0, float(lens.columns)))
        end = max(floor(clip(min(leave_x, leave_y), -1.0, lens.columns - 1.0)) + 1, first)
        u, v = int((x + first * reach * step.x) * _SCALE), int((y + first * reach * step.y) * _SCALE)
        du, dv = int(reach * step.x * _SCALE), int(reach * step.y * _SCALE)
        texture, width, ground = texels[field.first_texel :], field.columns, codes[first:end]
        if lens.pooled:
            for column in range(len(ground)):
                ground[column] = _nearest(texture, width, u + column * du, v + column * dv)
        else:
            for column in range(len(ground)):
                ground[column] = _smooth(texture, width, u + column * du, v + column * dv)
    for start, stop in ((0, first), (end, lens.columns)):
        for column in range(start, stop):
            distance, wall = hit_wall(
                field, eye.at.x, eye.at.y, ray.x + column * step.x, ray.y + column * step.y
            )
            codes[column] = SKY_CODE if eye.at.z + distance * ray.z > WALL_HEIGHT else WALL_CODE + wall


@device
def draw_varied_row(
    lens: Record, eye: Eye, field: Record, texels: np.ndarray, conditions: Record, row: int, codes: np.ndarray
) -> None:
    """Under any conditions. A rolled camera's samples are unevenly spaced, so each one is ray-cast."""
    ray, step = rays_of(lens, eye, row)
    texture, width, pooled, pattern = (
        texels[field.first_texel :],
        field.columns,
        lens.pooled,
        conditions.pattern,
    )
    x0, y0, length, breadth = (
        eye.at.x - field.x0,
        eye.at.y - field.y0,
        field.x1 - field.x0,
        field.y1 - field.y0,
    )
    shift, patches, clutter = 16 + conditions.grain_shift, 1 / conditions.clutter_size, conditions.clutter
    for column in range(lens.columns):
        dx, dy, dz = ray.x + column * step.x, ray.y + column * step.y, ray.z + column * step.z
        reach = eye.at.z / max(-dz, 1e-9)
        x, y = x0 + reach * dx, y0 + reach * dy
        if _INSET < x < length and _INSET < y < breadth:
            u, v = int(x * _SCALE), int(y * _SCALE)
            code = _nearest(texture, width, u, v) if pooled else _smooth(texture, width, u, v)
            if code == 0:  # clear of the road
                code = _cluttered(code, _hash(int(x * patches), int(y * patches), pattern), clutter / 3)
            code += 256 * (_hash(u >> shift, v >> shift, pattern) & (GRAINS - 1))
        else:
            distance, wall = hit_wall(field, eye.at.x, eye.at.y, dx, dy)
            along, height = x0 + y0 + distance * (dx + dy), eye.at.z + distance * dz
            code = SKY_CODE if height > conditions.wall_height else WALL_CODE + wall
            code = _cluttered(
                code, _hash(int(along * patches), int(2 * height * patches), pattern + wall), clutter
            )
        codes[column] = code


@device
def _nearest(texture: np.ndarray, width: int, u: int, v: int) -> int:
    at = ((v + _FIXED // 2) >> 16) * width + ((u + _FIXED // 2) >> 16)
    return int(np.int64(texture[np.uint64(at)]))  # an unsigned index needs no test for negatives


@device
def _smooth(texture: np.ndarray, width: int, u: int, v: int) -> int:
    at, right, up = (v >> 16) * width + (u >> 16), u & 0xFFFF, v & 0xFFFF
    low, high = np.int64(texture[np.uint64(at)]), np.int64(texture[np.uint64(at + width)])
    low = low * (_FIXED - right) + np.int64(texture[np.uint64(at + 1)]) * right
    high = high * (_FIXED - right) + np.int64(texture[np.uint64(at + width + 1)]) * right
    return int(low * (_FIXED - up) + high * up + (1 << 31)) >> 32


@device
def _hash(a: int, b: int, pattern: int) -> int:
    """Sixteen bits that look random."""
    bits = (a * 0x2545F491 + b * 0x4F6CDD1D + pattern * 0x1B873593) & 0x7FFFFFFF
    return ((bits ^ (bits >> 15)) * 0x2C1B3C6D >> 24) & 0xFFFF


@device
def _cluttered(code: int, bits: int, share: float) -> int:
    return CLUTTER_CODE + ((bits >> 8) * CLUTTERS >> 8) if (bits & 0xFF) < share * 256 else code


@device
def outline(lens: Record, eye: Eye, block: Record) -> tuple[int, int, int, int]:
    """The first and end row, and the first and end column, that a block can cover. `eye` is in its frame."""
    left = top = math.inf
    right = bottom = farthest = -math.inf
    for corner in range(8):
        x, z = block.front if corner & 1 else block.back, block.top if corner & 2 else block.bottom
        point = Vector(x, block.half_width if corner & 4 else -block.half_width, z)
        row, column, depth = project(lens, eye, point, NEAR / 100)
        left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
        farthest = max(farthest, depth)
    if farthest < NEAR or right < 0 or left > lens.columns:
        return 0, 0, 0, 0
    first_row, end_row = max(ceil(top), 0), min(floor(bottom) + 1, lens.rows)
    return first_row, end_row, max(ceil(left), 0), min(floor(right) + 1, lens.columns)


@device
def draw_block_row(
    lens: Record,
    eye: Eye,
    block: Record,
    row: int,
    first: int,
    end: int,
    codes: np.ndarray,
    depths: np.ndarray,
) -> None:
    """`eye` is in the block's frame."""
    ray, step = rays_of(lens, eye, row)
    for column in range(first, end):
        enter, leave = span(eye.at.z, ray.z + column * step.z, block.bottom, block.top)
        dx, dy = ray.x + column * step.x, ray.y + column * step.y
        distance, face = hit_block(block, eye.at.x, eye.at.y, dx, dy, enter, leave)
        if distance < depths[column]:
            depths[column], codes[column] = distance, block.paint + face
