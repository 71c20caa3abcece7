"""Reads a ground texture at fixed-point coordinates, which must lie on it."""

from typing import Any

import numpy as np

from racecar_rl.kernels import device, kernel, unsigned
from racecar_rl.sim.ground import TEXELS_PER_METRE

FRACTION_BITS = 16
_TEXEL = 1 << FRACTION_BITS
UNITS_PER_METRE = TEXELS_PER_METRE * _TEXEL
"""Coordinates fit in 32 bits on any field of up to 327 m."""


@device
def nearest(texture: np.ndarray, width: int, u: int, v: int) -> int:
    return texel(texture, nearest_place(width, u, v))


@device
def nearest_place(width: int, u: Any, v: Any) -> int:
    row, column = np.int32(v + _TEXEL // 2) >> FRACTION_BITS, np.int32(u + _TEXEL // 2) >> FRACTION_BITS
    return np.int32(row * width + column)  # type: ignore[return-value]


@device
def smooth(texture: np.ndarray, width: int, u: int, v: int) -> int:
    at, right, up = (v >> FRACTION_BITS) * width + (u >> FRACTION_BITS), u & (_TEXEL - 1), v & (_TEXEL - 1)
    low = _between(texel(texture, at), texel(texture, at + 1), right)
    high = _between(texel(texture, at + width), texel(texture, at + width + 1), right)
    return (_between(low, high, up) + _TEXEL**2 // 2) >> 2 * FRACTION_BITS


@device
def _between(a: int, b: int, fraction: int) -> int:
    return a * _TEXEL + (b - a) * fraction


@device
def texel(texture: np.ndarray, index: int) -> int:
    return int(np.int64(texture[unsigned(index)]))


def clearances_of(texture: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Bytes of the texture's shape: the steps along rows and columns to where its colour changes.

    They count the squares between four texels, as `smooth` blends them. `palette` is [channel, code].
    """
    bands = np.cumsum(np.diff(palette, prepend=0).any(axis=0)).astype(np.uint8)  # runs of codes of one colour
    clearances = np.zeros(texture.shape, np.uint8)
    _measure(texture, bands, clearances)
    return clearances


@kernel
def _measure(texture: np.ndarray, bands: np.ndarray, clearances: np.ndarray) -> None:
    """One sweep from the lowest corner, and one back. The rim is left at zero."""
    rows, columns = texture.shape
    for row in range(1, rows - 1):
        low = texture[row]
        high = texture[row + 1]
        here = clearances[row]
        before = clearances[row - 1]
        steps = 0
        for column in range(1, columns - 1):
            band = bands[low[column]]
            plain = band == bands[low[column + 1]] == bands[high[column]] == bands[high[column + 1]]
            here[column] = steps = min(steps, before[column], 254) + 1 if plain else 0
    for row in range(rows - 2, 0, -1):
        here, before, steps = clearances[row], clearances[row + 1], 0
        for column in range(columns - 2, 0, -1):
            here[column] = steps = min(steps + 1, min(before[column] + 1, here[column]))
