"""A track's field seen from above, as a texture of ground codes."""

import functools
import math

import numpy as np

from racecar_rl.kernels import clip, device, kernel
from racecar_rl.sim.appearance import (
    BORDER_CODE,
    CODE_STEP,
    DASH_CODE,
    DASH_LENGTH,
    DASH_PERIOD,
    DASH_WIDTH,
    LAST_GROUND_CODE,
    ROAD_CODE,
)
from racecar_rl.track.load import looks
from racecar_rl.track.track import Track

TEXELS_PER_METRE = 100


def texture_shape(track: Track) -> tuple[int, int]:
    x0, y0, x1, y1 = track.field
    return math.ceil((y1 - y0) * TEXELS_PER_METRE) + 2, math.ceil((x1 - x0) * TEXELS_PER_METRE) + 2


def dashes_of(track: Track) -> np.ndarray:
    """[dash, 4]: x and y of each centre dash's start, then of its end."""
    count = max(round(track.length / DASH_PERIOD), 1)
    starts = np.arange(count) * track.length / count
    return np.hstack([track.points_at(arcs)[:, :2] for arcs in (starts, starts + DASH_LENGTH)])


@functools.lru_cache(maxsize=64)
def ground_texture(track: Track) -> np.ndarray:
    """Bytes [row, column]. Texel (0, 0) is centred on the field's lowest corner; rows run along +y."""
    (x0, y0), shape = track.field[:2], texture_shape(track)
    inner, outer = track.inner - (x0, y0), track.outer - (x0, y0)
    borders = np.concatenate([np.hstack([line[:-1], line[1:]]) for line in (inner, outer)])
    ends = np.hstack([inner[[0, -1]], outer[[0, -1]]])
    dashes = dashes_of(track) - (x0, y0, x0, y0)
    crossings, codes = np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)
    edges = borders if track.is_loop else np.concatenate([borders, ends])
    outset = round(looks().get(track.look, {}).get("line_outset", 0.0) / CODE_STEP)
    _paint(edges, dashes, outset, crossings, codes)
    codes.flags.writeable = False
    return codes


@kernel
def _paint(
    edges: np.ndarray, dashes: np.ndarray, outset: int, crossings: np.ndarray, codes: np.ndarray
) -> None:
    """Edges and dashes are rows of x, y, x, y in metres from texel (0, 0).

    Many of DeepRacer's worlds paint their lines outside the borders, by `outset` codes.
    """
    reach = max(ROAD_CODE - BORDER_CODE, BORDER_CODE + outset) * CODE_STEP
    for i in range(len(edges)):
        _measure_edge(edges[i, 0], edges[i, 1], edges[i, 2], edges[i, 3], reach, crossings, codes)
    for row in range(codes.shape[0]):
        on_road = 0
        for column in range(codes.shape[1]):
            on_road ^= crossings[row, column]
            distance = np.int64(codes[row, column])
            code = BORDER_CODE + outset + (distance if on_road else -distance)
            codes[row, column] = min(max(code, 0), ROAD_CODE)
    for i in range(len(dashes)):
        _paint_dash(dashes[i, 0], dashes[i, 1], dashes[i, 2], dashes[i, 3], codes)


@device
def _texels_near(a: float, b: float, margin: float) -> range:
    return range(
        int((min(a, b) - margin) * TEXELS_PER_METRE), int((max(a, b) + margin) * TEXELS_PER_METRE) + 2
    )


@device
def _measure_edge(
    ax: float, ay: float, bx: float, by: float, margin: float, crossings: np.ndarray, distances: np.ndarray
) -> None:
    """Lower the distances near an edge, and mark the first texel to its right in each row."""
    dx, dy = bx - ax, by - ay
    for row in _texels_near(ay, by, margin):
        y = row / TEXELS_PER_METRE
        if (ay > y) != (by > y):
            crossings[row, math.ceil((ax + (y - ay) / dy * dx) * TEXELS_PER_METRE)] ^= 1
        for column in _texels_near(ax, bx, margin):
            x = column / TEXELS_PER_METRE
            t = clip(((x - ax) * dx + (y - ay) * dy) / max(dx * dx + dy * dy, 1e-18), 0.0, 1.0)
            distance = math.sqrt((ax + t * dx - x) ** 2 + (ay + t * dy - y) ** 2)
            distances[row, column] = min(distances[row, column], round(min(distance / CODE_STEP, 255.0)))


@device
def _paint_dash(ax: float, ay: float, bx: float, by: float, codes: np.ndarray) -> None:
    length = max(math.hypot(bx - ax, by - ay), 1e-9)
    cos = (bx - ax) / length
    sin = (by - ay) / length
    margin = DASH_WIDTH + (DASH_CODE - ROAD_CODE) * CODE_STEP
    for row in _texels_near(ay, by, margin):
        for column in _texels_near(ax, bx, margin):
            x, y = column / TEXELS_PER_METRE - (ax + bx) / 2, row / TEXELS_PER_METRE - (ay + by) / 2
            depth = min(length / 2 - abs(x * cos + y * sin), DASH_WIDTH / 2 - abs(y * cos - x * sin))
            code = min(DASH_CODE + round(depth / CODE_STEP), LAST_GROUND_CODE)
            if code > codes[row, column] >= ROAD_CODE:
                codes[row, column] = code
