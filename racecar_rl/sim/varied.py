"""Draws the ground, walls and sky under any conditions, a row of one colour channel at a time.

A rolled camera's samples are unevenly spaced, so each one is ray-cast. Arithmetic and look-ups are in
separate loops, since only the first kind can be vectorised. AVX2 converts to and from floats only in 32 bits.
"""

import numpy as np

from racecar_rl.kernels import Record, ceil, device, unsigned
from racecar_rl.sim.appearance import CLUTTER_CODE, CLUTTERS, SKY_CODE, WALL_CODE
from racecar_rl.sim.lens import Eye, Vector, rays_of
from racecar_rl.sim.palette import GRAINS
from racecar_rl.sim.rays import columns_over_field, hit_wall
from racecar_rl.sim.texels import FRACTION_BITS, UNITS_PER_METRE, nearest, smooth

NOTES = 3
"""The 32-bit numbers that the first loop leaves for the second, for each sample."""


@device
def draw_varied_field(
    lens: Record,
    eye: Eye,
    field: Record,
    texels: np.ndarray,
    conditions: Record,
    palette: np.ndarray,
    top: int,
    notes: np.ndarray,
    samples: np.ndarray,
) -> None:
    """Fill the rows of samples from `top` down. `notes` is scratch space, [NOTES, column]."""
    texture, width, pooled = texels[field.first_texel :], field.columns, lens.pooled
    (rows, columns), us, vs, codes = samples.shape, notes[0], notes[1], notes[2]
    for row in range(rows):
        (ray, step), shades = rays_of(lens, eye, top + row), samples[row]
        first, end = columns_over_field(field, eye.at, ray, step, 0.0, columns)
        for start, stop in ((0, first), (end, columns)):
            if start < stop:
                _cast_at_walls(field, conditions, eye.at, ray, step, start, stop, codes)
            for column in range(start, stop):
                shades[unsigned(column)] = palette[unsigned(codes[unsigned(column)])]
        _cast_at_ground(field, conditions, eye.at, ray, step, first, end, us, vs, codes)
        for column in range(first, end):
            i = unsigned(column)
            u, v, on_grass = int(us[i]), int(vs[i]), int(codes[i])
            code = nearest(texture, width, u, v) if pooled else smooth(texture, width, u, v)
            shades[i] = palette[unsigned(on_grass if code == 0 else on_grass & ~0xFF | code)]


@device
def _cast_at_ground(
    field: Record,
    conditions: Record,
    at: Vector,
    ray: Vector,
    step: Vector,
    first: int,
    end: int,
    us: np.ndarray,
    vs: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Note each sample's place on the texture, and its code with grain if that is clear of the road."""
    u, v = (at.x - field.x0) * UNITS_PER_METRE, (at.y - field.y0) * UNITS_PER_METRE
    for column in range(first, end):
        c, i = float(np.int32(column)), unsigned(column)
        reach = at.z * UNITS_PER_METRE / -(ray.z + c * step.z)
        us[i], vs[i] = np.int32(u + reach * (ray.x + c * step.x)), np.int32(v + reach * (ray.y + c * step.y))
    patches, pattern = 1 / (conditions.clutter_size * UNITS_PER_METRE), conditions.pattern
    clutter, shift = ceil(conditions.clutter / 3 * 256), FRACTION_BITS + conditions.grain_shift
    for column in range(first, end):
        i = unsigned(column)
        patch = _hash(np.int32(us[i] * patches), np.int32(vs[i] * patches), pattern)
        grain = _hash(np.uint32(us[i]) >> shift, np.uint32(vs[i]) >> shift, pattern) & (GRAINS - 1)
        codes[i] = 256 * grain + _cluttered(0, patch, clutter)


@device
def _cast_at_walls(
    field: Record,
    conditions: Record,
    at: Vector,
    ray: Vector,
    step: Vector,
    first: int,
    end: int,
    codes: np.ndarray,
) -> None:
    origin, top = at.x - field.x0 + at.y - field.y0, conditions.wall_height
    patches = 1 / conditions.clutter_size
    clutter = ceil(conditions.clutter * 256)
    pattern = conditions.pattern
    for column in range(first, end):
        c = float(np.int32(column))
        dx, dy = ray.x + c * step.x, ray.y + c * step.y
        distance, wall = hit_wall(field, at.x, at.y, dx, dy)
        along, height = origin + distance * (dx + dy), at.z + distance * (ray.z + c * step.z)
        bits = _hash(np.int32(along * patches), np.int32(2 * height * patches), pattern + wall)
        codes[unsigned(column)] = _cluttered(SKY_CODE if height > top else WALL_CODE + wall, bits, clutter)


@device
def _hash(a: np.integer, b: np.integer, pattern: int) -> int:
    """Sixteen bits that look random."""
    bits = (np.int64(a) * 0x2545F491 + np.int64(b) * 0x4F6CDD1D + pattern * 0x1B873593) & 0x7FFFFFFF
    return int((bits ^ (bits >> 15)) * 0x2C1B3C6D >> 24) & 0xFFFF


@device
def _cluttered(code: int, bits: int, share: int) -> int:
    """`share` is out of 256."""
    return CLUTTER_CODE + ((bits >> 8) * CLUTTERS >> 8) if (bits & 0xFF) < share else code
