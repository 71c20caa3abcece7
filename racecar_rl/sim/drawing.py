"""Draws the ground, walls and sky for a level camera, a row of one colour channel at a time.

On flat ground each row of a level camera is a straight line through the ground texture. Most of a picture
is runs of one shade, so the work goes into finding where they end.
"""

import numpy as np

from racecar_rl.kernels import Record, ceil, device, unsigned
from racecar_rl.sim.appearance import SKY_CODE, WALL_CODE, WALL_HEIGHT
from racecar_rl.sim.lens import Eye, Vector, rays_of
from racecar_rl.sim.optics import Optics
from racecar_rl.sim.palette import GRAINS
from racecar_rl.sim.rays import columns_over_field, hit_wall
from racecar_rl.sim.texels import FRACTION_BITS, UNITS_PER_METRE, nearest_place, smooth, texel

_RUN = 8
"""How many samples are tested at once for being of one colour."""


@device
def draw_field(
    lens: Record,
    eye: Eye,
    field: Record,
    optics: Optics,
    conditions: Record,
    palette: np.ndarray,
    top: int,
    places: np.ndarray | None,
    samples: np.ndarray,
) -> None:
    """Fill the rows of samples from `top` down. A CPU is quicker with a row of 32-bit `places` as scratch."""
    texture, clearances = optics.texels[field.first_texel :], optics.clearances[field.first_texel :]
    (rows, columns), width = samples.shape, field.columns
    ray, across = rays_of(lens, eye, top + rows - 1)
    step = Vector(across.x, across.y, 0.0)  # level, whatever the eye
    last_row = first, end = columns_over_field(field, eye.at, ray, step, 0.0, columns)
    all_ground = False
    for row in range(rows):
        ray, shades = rays_of(lens, eye, top + row)[0], samples[row]
        if not all_ground:  # the field is convex, so rows between two that see only ground do too
            height = 0.0 if ray.z < 0 else WALL_HEIGHT
            first, end = columns_over_field(field, eye.at, ray, step, height, columns)
            all_ground = ray.z < 0 and (first, end) == last_row == (0, columns)
        if first > 0:
            _draw_walls(field, eye.at, ray, step, palette, 0, first, shades)
        if end < columns:
            _draw_walls(field, eye.at, ray, step, palette, end, columns, shades)
        if ray.z >= 0:
            _fill(shades, first, end - first, palette[SKY_CODE])
        elif first < end:
            reach = eye.at.z / -ray.z
            u = int((eye.at.x - field.x0 + reach * (ray.x + first * step.x)) * UNITS_PER_METRE)
            v = int((eye.at.y - field.y0 + reach * (ray.y + first * step.y)) * UNITS_PER_METRE)
            du, dv = int(reach * step.x * UNITS_PER_METRE), int(reach * step.y * UNITS_PER_METRE)
            if lens.pooled:
                _draw_nearest(texture, width, u, v, du, dv, conditions, palette, places, shades[first:end])
            else:
                _draw_smooth(texture, clearances, width, u, v, du, dv, palette, shades[first:end])


@device
def _draw_nearest(
    texture: np.ndarray,
    width: int,
    u: int,
    v: int,
    du: int,
    dv: int,
    conditions: Record,
    palette: np.ndarray,
    places: np.ndarray | None,
    shades: np.ndarray,
) -> None:
    """Arithmetic can be vectorised and look-ups cannot, so with `places` each has a loop of its own."""
    shift, pattern = np.int32((FRACTION_BITS + conditions.grain_shift) & 31), np.int32(conditions.pattern)
    grains = np.int32(256 * (GRAINS - 1) if len(palette) > 256 else 0)
    at_u, at_v = np.int32(u), np.int32(v)
    for i in range(len(shades)):
        square = np.int32(((at_u >> shift) * 0x2545F491 ^ (at_v >> shift) * 0x4F6CDD1D) + pattern)
        grain, place = (np.int32(square * 0x2C1B3C6D) >> 20) & grains, nearest_place(width, at_u, at_v)
        if places is None:
            shades[i] = palette[unsigned(grain | texel(texture, place))]  # type: ignore[arg-type]
        else:
            places[0, i], places[1, i] = place, grain
        at_u, at_v = np.int32(at_u + du), np.int32(at_v + dv)
    if places is not None:
        for i in range(len(shades)):
            shades[i] = palette[unsigned(places[1, i] | texture[places[0, i]])]


@device
def _draw_smooth(
    texture: np.ndarray,
    clearances: np.ndarray,
    width: int,
    u: int,
    v: int,
    du: int,
    dv: int,
    palette: np.ndarray,
    shades: np.ndarray,
) -> None:
    """The texture from (u, v) onwards. It is interpolated only where that could make a difference.

    A run has one colour if the clearances at its two ends add up to more than the steps between them.
    """
    whole, column, row = len(shades) // _RUN * _RUN, u >> FRACTION_BITS, v >> FRACTION_BITS
    clear = texel(clearances, row * width + column)
    for start in range(0, whole, _RUN):
        last = start + _RUN - 1
        to_column, to_row = (u + last * du) >> FRACTION_BITS, (v + last * dv) >> FRACTION_BITS
        to_clear = texel(clearances, to_row * width + to_column)
        if clear + to_clear > abs(to_column - column) + abs(to_row - row):
            _fill(shades, start, _RUN, palette[texel(texture, to_row * width + to_column)])
        else:
            for i in range(start, start + _RUN):
                shades[unsigned(i)] = palette[unsigned(smooth(texture, width, u + i * du, v + i * dv))]
        column, row, clear = to_column, to_row, to_clear
    for i in range(whole, len(shades)):
        shades[unsigned(i)] = palette[unsigned(smooth(texture, width, u + i * du, v + i * dv))]


@device
def _draw_walls(
    field: Record,
    at: Vector,
    ray: Vector,
    step: Vector,
    palette: np.ndarray,
    start: int,
    stop: int,
    shades: np.ndarray,
) -> None:
    """Each wall fills the columns up to the corner on its right."""
    while start < stop:
        wall = hit_wall(field, at.x, at.y, ray.x + start * step.x, ray.y + start * step.y)[1]
        x, y = (field.x0 if wall < 2 else field.x1) - at.x, (field.y0 if 0 < wall < 3 else field.y1) - at.y
        end, closing = stop, step.x * y - step.y * x
        if closing > 0:
            corner = (ray.y * x - ray.x * y) / closing
            end = max(ceil(corner), start + 1) if -1 < corner < stop else stop
        _fill(shades, start, end - start, palette[WALL_CODE + wall])
        start = end


@device
def _fill(shades: np.ndarray, start: int, count: int, shade: int) -> None:
    for i in range(count):
        shades[unsigned(start + i)] = shade
