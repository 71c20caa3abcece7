"""The sun: how it shades faces, and the soft shadows that it casts on the ground."""

import math

import numpy as np

from racecar_rl.kernels import Record, clip, device, kernel, record
from racecar_rl.video.lens import Lens, ground_line

SUN = (-0.36, -0.48, 0.8)
"""A unit vector towards it."""
SHADOW = record(x="f8", y="f8", yaw="f8", opacity="f8", length="f8", width="f8", height="f8")
"""The block that casts one."""
PENUMBRA, DARKNESS = 0.04, 0.55


@device
def shade(face: Record, cos: float, sin: float, x: float, y: float, z: float) -> tuple[int, int, int]:
    """The RGB of a FACE that is turned by an angle, seen from (x, y, z). Level, matt faces keep their own."""
    nx, ny = face.normal[0] * cos - face.normal[1] * sin, face.normal[0] * sin + face.normal[1] * cos
    nz = face.normal[2]
    sunlight = nx * SUN[0] + ny * SUN[1] + nz * SUN[2]
    light = 0.68 + 0.08 * nz + 0.3 * (sunlight if sunlight > 0 else 0.3 * sunlight)
    facing = (nx * x + ny * y + nz * z) / math.sqrt(x * x + y * y + z * z)
    mirrored = 2 * sunlight * facing - (x * SUN[0] + y * SUN[1] + z * SUN[2]) / math.sqrt(
        x * x + y * y + z * z
    )
    glint = face.gloss * (110 * max(mirrored, 0.0) ** 6 + 60 * (1 - abs(facing)) ** 3)
    return (
        int(min(face.rgb[0] * light + glint + 0.5, 255)),
        int(min(face.rgb[1] * light + glint + 0.5, 255)),
        int(min(face.rgb[2] * light + glint + 0.5, 255)),
    )


def cast_shadows(picture: np.ndarray, lens: Lens, shadows: np.ndarray) -> None:
    """Darken a picture of the ground under each SHADOW."""
    _darken(shadows, lens.to_ground, lens.sky_rows, picture)


@kernel
def _darken(shadows: np.ndarray, to_ground: np.ndarray, sky_rows: int, picture: np.ndarray) -> None:
    for row in range(sky_rows, picture.shape[0]):
        x, y, dx, dy = ground_line(to_ground, row + 0.5)
        density = 1 / (dx * dx + dy * dy)
        for i in range(len(shadows)):
            shadow = shadows[i]
            lean = 0.25 * shadow.height / SUN[2]
            x0, y0 = x - shadow.x + lean * SUN[0], y - shadow.y + lean * SUN[1]
            # The columns at which the row crosses a circle round the shadow.
            radius = 0.75 * max(shadow.length, shadow.width) + PENUMBRA
            middle = -(x0 * dx + y0 * dy) * density
            square = middle * middle + (radius * radius - x0 * x0 - y0 * y0) * density
            if not square > 0:
                continue
            cos, sin, reach = math.cos(shadow.yaw), math.sin(shadow.yaw), math.sqrt(square)
            width = picture.shape[1]
            for column in range(int(clip(middle - reach, 0, width)), int(clip(middle + reach + 1, 0, width))):
                east, north = x0 + column * dx, y0 + column * dy
                along = max(abs(east * cos + north * sin) - shadow.length / 2 + PENUMBRA / 2, 0.0)
                across = max(abs(north * cos - east * sin) - shadow.width / 2 + PENUMBRA / 2, 0.0)
                depth = max(1 - math.sqrt(along * along + across * across) / (1.5 * PENUMBRA), 0.0)
                light = 1 - DARKNESS * shadow.opacity * depth * depth * (3 - 2 * depth)
                for k in range(3):
                    picture[row, column, k] = int(picture[row, column, k] * light)
