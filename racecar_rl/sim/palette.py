"""The colour or grey that each code has under given conditions."""

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel
from racecar_rl.sim.appearance import (
    BORDER_CODE,
    CODE_STEP,
    DASH_CODE,
    FIRST_PAINT_CODE,
    SHADES,
    SKY_CODE,
    grey_of,
)
from racecar_rl.sim.conditions import DASH, FIRST_BACKDROP, FIRST_PAINT, GRASS, LINE, ROAD

GRAINS = 4
"""A palette has 256 codes for each level of grain. The first level is plain."""
UNMIXED = -2
"""The number of no episode, not even the nominal one."""
_EDGE = 3.0
"""How many codes one surface takes to fade into the next."""


@kernel
def mix_palettes(conditions: np.ndarray, stereo: bool, mixed_for: np.ndarray, palettes: np.ndarray) -> None:
    """Fill bytes [world, 1 or 3, code], in each world whose episode is not the one it was `mixed_for`."""
    for world in range(len(palettes)):
        if mixed_for[world] != conditions[world].episode:
            mixed_for[world] = conditions[world].episode
            for code in range(256):
                mix_code(conditions[world], stereo, code, palettes[world])


def palettes_of(conditions: np.ndarray, channels: int, stereo: bool = False) -> np.ndarray:
    """Bytes [conditions, channel, code], without grain."""
    palettes = np.zeros((len(conditions), channels, 256), np.uint8)
    mix_palettes(conditions, stereo, np.full(len(conditions), UNMIXED), palettes)
    return palettes


@device
def mix_code(conditions: Record, stereo: bool, code: int, palette: np.ndarray) -> None:
    red, green, blue = _lit(conditions, code, 0), _lit(conditions, code, 1), _lit(conditions, code, 2)
    for channel in range(len(palette)):
        value = grey_of(red, green, blue, stereo) if len(palette) == 1 else (red, green, blue)[channel]
        for level in range(palette.shape[1] // 256):
            gain = 1.0 + conditions.grain * (0.0, -1.0, 1.0, -0.4)[level]
            palette[channel, 256 * level + code] = int(min(value * gain, 255.0))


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
