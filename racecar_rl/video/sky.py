"""A panorama of clouds and hills that turns with the camera."""

import functools
import math

import cv2
import numpy as np

from racecar_rl.video.lens import Lens

ZENITH_RGB, HORIZON_RGB, CLOUD_RGB = (104, 166, 232), (206, 228, 244), (252, 253, 255)
HAZE_RGB = (146, 180, 164)
"""The colour of the far ground, and so of the nearest hills."""
_HILLS = (((168, 196, 212), 26), (HAZE_RGB, 13))  # colour, and height in pixels


def draw_sky(picture: np.ndarray, lens: Lens) -> None:
    if lens.sky_rows:
        circumference = round(2 * math.pi * lens.focal / math.cos(lens.pitch))
        first = round(-lens.yaw / (2 * math.pi) * circumference)
        columns = np.arange(first, first + lens.size[0])
        picture[: lens.sky_rows] = _panorama(circumference, lens.sky_rows).take(columns, axis=1, mode="wrap")


@functools.cache
def _panorama(width: int, height: int) -> np.ndarray:
    random = np.random.default_rng(3)

    def noise(columns: int, rows: int) -> np.ndarray:
        """[height, width, 1] of about 0 to 1: smooth, and without a seam."""
        octaves = [np.tile(random.random((rows * k, columns * k), np.float32), 3) for k in (1, 2, 4)]
        coarse, middle, fine = (
            cv2.resize(o, (3 * width, height), interpolation=cv2.INTER_CUBIC) for o in octaves
        )
        return (0.62 * coarse + 0.26 * middle + 0.12 * fine)[:, width : 2 * width, None]

    altitude = np.arange(height, 0, -1)[:, None, None]
    sky = HORIZON_RGB + np.subtract(ZENITH_RGB, HORIZON_RGB) * altitude / height
    sky = sky + (CLOUD_RGB - sky) * np.clip(4 * noise(30, 4) - 2.2, 0, 0.85)
    for rgb, peak in _HILLS:
        sky += (rgb - sky) * np.clip(peak * noise(22, 1)[0] - altitude + 1, 0, 1)
    return sky.round().astype(np.uint8)
