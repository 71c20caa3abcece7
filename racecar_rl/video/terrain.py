"""Draws the road and the grass from the texture that the policy's camera samples.

A pixel's patch of ground grows longer with distance, so far rows average several lines of samples. The
texture holds distances to painted edges, so a softer palette blurs what lies between the samples.
"""

import functools
import math

import numpy as np

from racecar_rl.kernels import clip, device, kernel
from racecar_rl.sim import appearance as look
from racecar_rl.sim.ground import TEXELS_PER_METRE, ground_texture
from racecar_rl.track.track import Track
from racecar_rl.video.lens import Lens, byte_rows, ground_line
from racecar_rl.video.sky import HAZE_RGB

LAWN_RGB = (92, 152, 92)
STRIPE_WIDTH, STRIPE_CONTRAST = 0.75, 0.05
HAZE_DISTANCE = 45.0
"""How far away, in metres, the ground is half hidden."""

_MAX_LINES, _MAX_BLUR = 12, 40  # for each row; in codes, to each side of an edge
_SUBCODES = 2
_LANE = 16  # a palette entry packs red, green, blue and the share of grass, with room to sum them


def draw_terrain(picture: np.ndarray, lens: Lens, track: Track) -> None:
    """Fill the rows below the horizon."""
    x0, y0, _, _ = track.field
    to_field = np.array([(1, 0, -x0), (0, 1, -y0), (0, 0, 1)]) @ lens.to_ground
    haze_per_width = lens.focal / HAZE_DISTANCE if lens.sky_rows else 0.0
    sums = np.zeros(lens.size[0], np.int64)
    _draw(
        ground_texture(track), _palettes(), to_field, lens.sky_rows, haze_per_width, sums, byte_rows(picture)
    )


@functools.cache
def _palettes() -> np.ndarray:
    """[blur, code * _SUBCODES]. Grass is left black, to be coloured by its share."""
    codes, blur = np.arange(256 * _SUBCODES) / _SUBCODES, np.arange(_MAX_BLUR + 1)[:, None] + 0.5

    def beyond(edge: float, limit: float = _MAX_BLUR) -> np.ndarray:
        return np.clip(0.5 + (codes - edge) / (2 * np.minimum(blur, limit)), 0, 1)[..., None]

    paved, road = beyond(look.BORDER_CODE), beyond(look.BORDER_CODE + look.LINE_WIDTH / look.CODE_STEP)
    reach = look.DASH_CODE - look.ROAD_CODE
    dash = beyond(look.DASH_CODE, reach) - beyond(look.DASH_CODE + look.DASH_WIDTH / look.CODE_STEP, reach)
    rgb = (paved - road) * look.LINE_RGB + (road - dash) * look.ROAD_RGB + dash * look.DASH_RGB
    lanes = np.concatenate([rgb, 255 * (1 - paved)], axis=-1).round().astype(np.int64)
    return (lanes << _LANE * np.arange(4)).sum(axis=-1)


@kernel
def _draw(
    codes: np.ndarray,
    palettes: np.ndarray,
    to_field: np.ndarray,
    sky_rows: int,
    haze_per_width: float,
    sums: np.ndarray,
    picture: np.ndarray,
) -> None:
    for row in range(sky_rows, len(picture)):
        x, y, dx, dy = ground_line(to_field, row + 0.5)
        near_x, near_y, near_dx, near_dy = ground_line(to_field, row + 1.0)
        middle = len(sums) / 2
        width = math.hypot(dx, dy)  # of a pixel's patch of ground
        length = 2 * math.hypot(x - near_x + middle * (dx - near_dx), y - near_y + middle * (dy - near_dy))
        lines = min(math.ceil(length / (2.2 * width)), _MAX_LINES)
        blur = min(int(0.6 * max(width, length / lines) / look.CODE_STEP), _MAX_BLUR)
        for line in range(lines):
            _sample(codes, palettes[blur], ground_line(to_field, row + (line + 0.5) / lines), sums)
        footprint = width + length * abs(dy) / width  # across the stripes
        haze = 1 - 1 / (1 + (width * haze_per_width) ** 2)
        _colour(sums, lines, x, dx, footprint, haze, picture[row])


@device
def _sample(codes: np.ndarray, palette: np.ndarray, line: tuple[float, ...], sums: np.ndarray) -> None:
    """Add the colours along a line of the field. Texel coordinates have 16 fractional bits."""
    scale = TEXELS_PER_METRE * 65536
    u, v, du, dv = int(line[0] * scale), int(line[1] * scale), int(line[2] * scale), int(line[3] * scale)
    rows, columns, one = np.uint64(codes.shape[0] - 1), np.uint64(codes.shape[1] - 1), np.uint64(1)
    for i in range(len(sums)):
        column, row, code = np.uint64(u >> 16), np.uint64(v >> 16), np.int64(0)
        # Unsigned, so negative ones fail too. Most of the field is code 0, which needs no interpolation.
        if column < columns and row < rows and codes[row, column]:
            a, b = np.int64(codes[row, column]), np.int64(codes[row, column + one])
            c, d = np.int64(codes[row + one, column]), np.int64(codes[row + one, column + one])
            low, high = (a << 16) + (b - a) * (u & 65535), (c << 16) + (d - c) * (u & 65535)
            code = ((low << 16) + (high - low) * (v & 65535)) * _SUBCODES >> 32
        sums[i] += palette[np.uint64(code)]
        u, v = u + du, v + dv


@device
def _colour(
    sums: np.ndarray, lines: int, x: float, dx: float, footprint: float, haze: float, pixels: np.ndarray
) -> None:
    """Turn a row's sums into pixels of mown grass and hazy road, and clear them."""
    single = np.float32  # twice as many fit in a vector register
    start, step = single(x / (2 * STRIPE_WIDTH) % 1), single(dx / (2 * STRIPE_WIDTH))
    sharpness, clear = single(4 * STRIPE_WIDTH / footprint), single((1 - haze) / lines)
    contrast = single(STRIPE_CONTRAST * clip(1.5 - footprint / STRIPE_WIDTH, 0.0, 1.0))
    for i in range(len(sums)):
        phase = start + step * single(i)
        wave = abs(phase - np.floor(phase) - single(0.5)) - single(0.25)
        stripe = min(max(wave * sharpness, single(-1)), single(1))
        total, sums[i] = sums[i], 0
        grass = single(np.int32(total >> 3 * _LANE)) * (single(1) + contrast * stripe)
        for k in range(3):
            paint = single(np.int32(total >> k * _LANE & 65535)) + grass * single(LAWN_RGB[k] / 255)
            pixels[3 * i + k] = np.int32(paint * clear + single(haze * HAZE_RGB[k] + 0.5))
