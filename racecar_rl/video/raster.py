"""Draws meshes over a picture, with a depth test on four samples in each pixel.

Triangles stay in homogeneous coordinates (Olano and Greer, 1997), so one that passes behind the camera
needs no cutting: the near plane is only a fourth edge. A see-through part covers fewer of the samples.
"""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel, record
from racecar_rl.video.lens import Lens, byte_rows
from racecar_rl.video.light import shade

NEAR = 0.1
SAMPLES = 4
# Within a pixel: a rotated grid, so that no two share a row or a column.
_SAMPLE_X, _SAMPLE_Y = np.array([3, 5, 1, 7]) / 8, np.array([1, 7, 5, 3]) / 8

# A sample is one integer: from the top, its nearness, a count of one, then red, green and blue. So the
# nearer of two samples is the greater, and one addition sums a pixel's count and all of its channels.
_LANE, _COUNT_SHIFT, _DEPTH_SHIFT = 10, 30, 34
_NEARNESS = 2.0**28 * NEAR

# A line (a, b, c) is the function a * column + b * row + c. For speed, an edge holds 1 / a instead of a.
_TRIANGLE = record(edges=("f8", (4, 3)), nearness=("f8", 3), paint="i8", samples="i8")


def draw(picture: np.ndarray, lens: Lens, faces: np.ndarray, parts: np.ndarray) -> None:
    """Draw FACE [n], each moved to its PART."""
    triangles, rows = np.empty(len(faces), _TRIANGLE), np.empty((len(faces), 2), np.int32)
    count = _project(faces, parts, lens.matrix, np.array(lens.eye), *lens.size, triangles, rows)
    samples = np.zeros((SAMPLES, lens.size[0]), np.int64)
    _fill(triangles, rows, np.argsort(rows[:count, 0]), samples, byte_rows(picture))


@kernel
def _project(
    faces: np.ndarray,
    parts: np.ndarray,
    matrix: np.ndarray,
    eye: np.ndarray,
    width: int,
    height: int,
    triangles: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Set up the triangles that can be seen, with the range of rows of each, and count them."""
    count, yaw, cos, sin = 0, 0.0, 1.0, 0.0
    for i in range(len(faces)):
        face, triangle = faces[i], triangles[count]
        part = parts[face.part]
        if part.yaw != yaw:
            yaw, cos, sin = part.yaw, math.cos(part.yaw), math.sin(part.yaw)
        a = _see(face.corners[0], part, cos, sin, matrix)
        b = _see(face.corners[1], part, cos, sin, matrix)
        c = _see(face.corners[2], part, cos, sin, matrix)
        ab, bc, ca = _cross(b, a), _cross(c, b), _cross(a, c)
        volume = ab[0] * c[0] + ab[1] * c[1] + ab[2] * c[2]
        if not volume > 1e-9 or max(a[2], b[2], c[2]) < NEAR or max(a[0], b[0], c[0]) < 0:
            continue
        if min(a[0] - width * a[2], b[0] - width * b[2], c[0] - width * c[2]) > 0:
            continue
        top, bottom = 0.0, float(height)
        if min(a[2], b[2], c[2]) > 0:
            heights = a[1] / a[2], b[1] / b[2], c[1] / c[2]
            top, bottom = clip(min(heights), top, bottom), clip(max(heights) + 1, top, bottom)
        rows[count, 0], rows[count, 1] = int(top), int(bottom)
        for k in range(3):
            inverse_depth = (ab[k] + bc[k] + ca[k]) / volume
            triangle.edges[0, k], triangle.edges[1, k], triangle.edges[2, k] = ab[k], bc[k], ca[k]
            triangle.edges[3, k], triangle.nearness[k] = -inverse_depth, inverse_depth * _NEARNESS
        triangle.edges[3, 2] += 1 / NEAR
        for k in range(4):
            triangle.edges[k, 0] = 1 / triangle.edges[k, 0]
        red, green, blue = shade(face, cos, sin, eye[0] - part.x, eye[1] - part.y, eye[2])
        triangle.paint = 1 << _COUNT_SHIFT | red << 2 * _LANE | green << _LANE | blue
        triangle.samples = round(part.opacity * SAMPLES)
        count += 1
    return count


@device
def _see(point: np.ndarray, part: Record, cos: float, sin: float, m: np.ndarray) -> tuple[float, ...]:
    x, y, z = part.x + point[0] * cos - point[1] * sin, part.y + point[0] * sin + point[1] * cos, point[2]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@device
def _cross(a: tuple[float, ...], b: tuple[float, ...]) -> tuple[float, ...]:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _fill(
    triangles: np.ndarray, rows: np.ndarray, order: np.ndarray, samples: np.ndarray, picture: np.ndarray
) -> None:
    """Work down the rows, so that one row's samples [sample, column] are all that there are.

    The order is that of the triangles' first rows. Those from `done` to `begun` in it cross the row.
    """
    done = begun = 0
    for row in range(len(picture)):
        while begun < len(order) and rows[order[begun], 0] <= row:
            begun += 1
        first, last = samples.shape[1], 0
        for i in range(done, begun):
            if rows[order[i], 1] <= row:
                order[i], done = order[done], done + 1
                continue
            triangle = triangles[order[i]]
            for k in range(triangle.samples):
                start, stop = _span(triangle, _SAMPLE_X[k], row + _SAMPLE_Y[k], samples.shape[1])
                if start < stop:
                    _cover(triangle, start + _SAMPLE_X[k], row + _SAMPLE_Y[k], samples[k][start:stop])
                    first, last = min(first, start), max(last, stop)
        if first < last:
            _resolve(samples, first, last, picture[row][3 * first :])


@device
def _span(triangle: Record, x: float, y: float, width: int) -> tuple[int, int]:
    """Which of a line of samples, starting at (x, y), lie inside a triangle."""
    low, high = 0.0, float(width)
    for k in range(4):
        crossing = -(triangle.edges[k, 1] * y + triangle.edges[k, 2]) * triangle.edges[k, 0] - x
        is_left = triangle.edges[k, 0] > 0
        low = crossing if is_left & (crossing > low) else low
        high = crossing if (not is_left) & (crossing < high) else high
    return (math.ceil(low), math.ceil(high)) if low < high else (0, 0)


@device
def _cover(triangle: Record, x: float, y: float, samples: np.ndarray) -> None:
    slope, paint = triangle.nearness[0], triangle.paint
    nearness = slope * x + triangle.nearness[1] * y + triangle.nearness[2]
    for i in range(len(samples)):
        samples[i] = max(samples[i], np.int64(nearness + slope * i) << _DEPTH_SHIFT | paint)


@device
def _resolve(samples: np.ndarray, first: int, last: int, pixels: np.ndarray) -> None:
    """Average each pixel's samples, taking the picture's colour for empty ones, and empty them all."""
    totals = samples[0][first:last]
    for k in range(1, SAMPLES):
        line = samples[k][first:last]
        for i in range(len(line)):
            totals[i] += line[i]  # what overflows is only the nearness
            line[i] = 0
    for i in range(len(totals)):
        total, totals[i] = totals[i], 0
        empty = SAMPLES - (total >> _COUNT_SHIFT & 15)
        for k in range(3):
            covered = total >> (2 - k) * _LANE & (1 << _LANE) - 1
            pixels[3 * i + k] = (covered + empty * pixels[3 * i + k]) // SAMPLES
