"""Draws the blocks that cars and boxes are made of. They are ray-cast, only where they can appear."""

import math

import numpy as np

from racecar_rl.kernels import Record, ceil, device, floor, unsigned
from racecar_rl.sim.lens import NEAR, Eye, Vector, project, rays_of, seen_from
from racecar_rl.sim.rays import hit_block, span


@device
def draw_blocks(
    lens: Record,
    eye: Eye,
    blocks: np.ndarray,
    car: int,
    bodies: np.ndarray,
    palette: np.ndarray,
    top: int,
    depths: np.ndarray,
    shades: np.ndarray,
) -> None:
    """Over `shades`, the rows of samples from `top` down. `depths` are infinite, and are left so."""
    highest, lowest = len(shades), 0
    for i in range(len(blocks)):
        if blocks[i].body != car:
            local = seen_from(bodies[blocks[i].body], eye)
            first_row, end_row, first, end = _outline(lens, local, blocks[i])
            for row in range(max(first_row - top, 0), min(end_row - top, len(shades))):
                _draw_row(lens, local, blocks[i], palette, top + row, first, end, depths[row], shades[row])
                highest, lowest = min(highest, row), max(lowest, row + 1)
    for row in range(highest, lowest):
        for column in range(depths.shape[1]):
            depths[row, column] = math.inf


@device
def _outline(lens: Record, eye: Eye, block: Record) -> tuple[int, int, int, int]:
    """The first and end row, and the first and end column, that a block can cover. `eye` is in its frame."""
    left = top = math.inf
    right = bottom = farthest = -math.inf
    for corner in range(8):
        x, z = block.front if corner & 1 else block.back, block.top if corner & 2 else block.bottom
        point = Vector(x, block.half_width if corner & 4 else -block.half_width, z)
        row, column, depth = project(lens, eye, point, NEAR / 100)
        left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
        farthest = max(farthest, depth)
    if not (farthest >= NEAR and right >= 0 and left <= lens.columns):
        return 0, 0, 0, 0
    first_row, end_row = max(ceil(top), 0), min(floor(bottom) + 1, lens.rows)
    return first_row, end_row, max(ceil(left), 0), min(floor(right) + 1, lens.columns)


@device
def _draw_row(
    lens: Record,
    eye: Eye,
    block: Record,
    palette: np.ndarray,
    row: int,
    first: int,
    end: int,
    depths: np.ndarray,
    shades: np.ndarray,
) -> None:
    """`eye` is in the block's frame."""
    ray, step = rays_of(lens, eye, row)
    on_top, on_ends, on_sides = palette[block.paint], palette[block.paint + 1], palette[block.paint + 2]
    for column in range(first, end):
        c, i = float(np.int32(column)), unsigned(column)
        enter, leave = span(eye.at.z, ray.z + c * step.z, block.bottom, block.top)
        distance, face = hit_block(
            block, eye.at.x, eye.at.y, ray.x + c * step.x, ray.y + c * step.y, enter, leave
        )
        shade = on_top if face == 0 else on_ends if face == 1 else on_sides
        behind = shades[i]
        depth = depths[i]
        shades[i], depths[i] = shade if distance < depth else behind, min(distance, depth)
