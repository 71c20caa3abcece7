"""Draws meshes over a picture, with a depth test on eight samples in each pixel.

Triangles stay in homogeneous coordinates (Olano and Greer, 1997), so one that passes behind the camera
needs no cutting: the near plane is only a fourth edge. A see-through part covers fewer of the samples.
"""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel, record
from racecar_rl.video.lens import Lens
from racecar_rl.video.light import shade

NEAR = 0.1
SAMPLES = 8
# Within a pixel. No two share a row or a column, and the first few are also spread evenly.
_SAMPLE_X = (np.array([4, 3, 6, 2, 1, 0, 5, 7]) + 0.5) / SAMPLES
_SAMPLE_Y = (np.array([2, 5, 4, 1, 6, 3, 7, 0]) + 0.5) / SAMPLES

# A sample is one integer: from the top, its nearness, a count of one, then red, green and blue. So the
# nearer of two samples is the greater, and one addition sums a pixel's count and all of its channels.
_LANE, _COUNT_SHIFT, _DEPTH_SHIFT = 11, 33, 37
_NEARNESS = 2.0**25 * NEAR

# Each line is the (a, b, c) of a * column + b * row + c.
_TRIANGLE = record(edges=("f8", (4, 3)), nearness=("f8", 3), paint="i8", samples="i8")


def draw(picture: np.ndarray, lens: Lens, faces: np.ndarray, parts: np.ndarray) -> None:
    """Draw FACE [n], each moved to its PART."""
    triangles, rows = np.empty(len(faces), _TRIANGLE), np.empty((len(faces), 2), np.int32)
    count = _project(faces, parts, lens.matrix, np.array(lens.eye), *lens.size, triangles, rows)
    _fill(triangles[:count], rows[:count], np.zeros((SAMPLES, lens.size[0]), np.int64), picture)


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
        red, green, blue = shade(face, cos, sin, eye[0] - part.x, eye[1] - part.y, eye[2])
        triangle.paint = 1 << _COUNT_SHIFT | red << 2 * _LANE | green << _LANE | blue
        triangle.samples = math.ceil(part.opacity * SAMPLES - 0.5)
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
def _fill(triangles: np.ndarray, rows: np.ndarray, samples: np.ndarray, picture: np.ndarray) -> None:
    """Work a row at a time, so that its samples [sample, column] stay in the processor's cache."""
    height, width, _ = picture.shape
    for row in range(height):
        first, last = width, 0
        for i in range(len(rows)):
            if rows[i, 0] <= row < rows[i, 1]:
                for k in range(triangles[i].samples):
                    start, stop = _cover(triangles[i], _SAMPLE_X[k], row + _SAMPLE_Y[k], samples[k])
                    if start < stop:
                        first, last = min(first, start), max(last, stop)
        if first < last:
            _resolve(samples, first, last, picture[row])


@device
def _cover(triangle: Record, x: float, y: float, samples: np.ndarray) -> tuple[int, int]:
    """Draw on a line of samples that starts at (x, y), and return the range that the triangle covers."""
    low, high = 0.0, float(len(samples))
    for k in range(4):
        slope, value = triangle.edges[k, 0], triangle.edges[k, 1] * y + triangle.edges[k, 2]
        if slope > 0:
            low = max(low, -value / slope - x)
        elif slope < 0:
            high = min(high, -value / slope - x)
        elif value < 0:
            return 0, 0
    if low >= high:
        return 0, 0
    start, stop, slope, paint = math.ceil(low), math.ceil(high), triangle.nearness[0], triangle.paint
    nearness = slope * (start + x) + triangle.nearness[1] * y + triangle.nearness[2]
    span = samples[start:stop]
    for i in range(len(span)):
        span[i] = max(span[i], np.int64(nearness + slope * i) << _DEPTH_SHIFT | paint)
    return start, stop


@device
def _resolve(samples: np.ndarray, first: int, last: int, pixels: np.ndarray) -> None:
    """Average each pixel's samples, taking the picture's colour for empty ones, and empty them all."""
    totals, pixels = samples[0, first:last], pixels[first:last]
    for k in range(1, SAMPLES):
        line = samples[k, first:last]
        for i in range(len(line)):
            totals[i] += line[i]  # what overflows is only the depth
            line[i] = 0
    for i in range(len(totals)):
        total, totals[i] = totals[i], 0
        if total:
            empty = SAMPLES - (total >> _COUNT_SHIFT & 15)
            for k in range(3):
                covered = total >> (2 - k) * _LANE & (1 << _LANE) - 1
                pixels[i, k] = (covered + empty * pixels[i, k]) // SAMPLES
