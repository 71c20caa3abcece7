"""The colour or grey that each code has under given conditions."""

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel
from racecar_rl.sim.appearance import BORDER_CODE, CODE_STEP, DASH_CODE, FIRST_PAINT_CODE, SHADES, SKY_CODE
from racecar_rl.sim.conditions import DASH, FIRST_BACKDROP, FIRST_PAINT, GRASS, LINE, ROAD

GRAINS = 4
"""A palette has 256 codes for each level of grain. The first level is plain."""
_EDGE = 3.0
"""How many codes one surface takes to fade into the next."""


def palette_of(conditions: np.ndarray, channels: int, rounded: bool) -> np.ndarray:
    palette = np.zeros((256, channels), np.uint8)
    _mix_one(conditions, rounded, palette)
    return palette


@kernel
def _mix_one(conditions: np.ndarray, rounded: bool, palette: np.ndarray) -> None:
    mix_palette(conditions[0], rounded, palette)


@device
def mix_palette(conditions: Record, rounded: bool, palette: np.ndarray) -> None:
    """Fill bytes [code, 1 or 3]. DeepRacer's grey is truncated for one camera, and rounded for a pair."""
    for code in range(256):
        mix_code(conditions, rounded, code, palette)


@device
def mix_code(conditions: Record, rounded: bool, code: int, palette: np.ndarray) -> None:
    red, green, blue = _lit(conditions, code, 0), _lit(conditions, code, 1), _lit(conditions, code, 2)
    grey = 0.587 * green + 0.114 * blue + (0.299 * red + 0.5 if rounded else 0.2989 * red)
    for level in range(len(palette) // 256):
        gain = 1.0 + conditions.grain * (0.0, -1.0, 1.0, -0.4)[level]
        for channel in range(palette.shape[1]):
            value = grey if palette.shape[1] == 1 else (red, green, blue)[channel]
            palette[256 * level + code, channel] = int(min(value * gain, 255.0))


@device
def _lit(conditions: Record, code: int, channel: int) -> float:
    colours = conditions.colours
    if code >= FIRST_PAINT_CODE:
        paint, face = (code - FIRST_PAINT_CODE) // len(SHADES), (code - FIRST_PAINT_CODE) % len(SHADES)
        value = colours[FIRST_PAINT + paint, channel] * SHADES[face]
    elif code >= SKY_CODE:
        value = colours[FIRST_BACKDROP + code - SKY_CODE, channel]
    else:
        value = colours[GRASS, channel]
        line_end = BORDER_CODE + conditions.line_width / CODE_STEP
        value += (colours[LINE, channel] - value) * _beyond(code, BORDER_CODE)
        value += (colours[ROAD, channel] - value) * _beyond(code, line_end)
        value += (colours[DASH, channel] - value) * _beyond(
            code, DASH_CODE - conditions.dash_growth / CODE_STEP
        )
    return float(int(min(value * conditions.light[channel], 255.0) + 0.5))


@device
def _beyond(code: int, edge: float) -> float:
    return clip((code - edge) / _EDGE + 0.5, 0.0, 1.0)
