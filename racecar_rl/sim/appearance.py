"""What things look like, as measured on DeepRacer's frames and meshes.

Cameras draw one-byte codes, and a palette turns codes into grey or colour. On the ground, a code is a
distance to the nearest painted edge, so that interpolating between texels keeps edges sharp and smooth.
"""

from typing import Any

import numpy as np

from racecar_rl.kernels import device
from racecar_rl.sim.interface import Shape

LINE_WIDTH = 0.076
"""Edge lines lie inside the borders, unless a track's look moves them out."""
WIDEST_LINE = 0.1
DASH_LENGTH, DASH_WIDTH, DASH_PERIOD = 0.051, 0.025, 0.102
WALL_HEIGHT = 1.0

GRASS_RGB, LINE_RGB, ROAD_RGB, DASH_RGB = (106, 151, 116), (216, 215, 211), (41, 55, 72), (217, 130, 0)
WALLS_RGB = ((8, 16, 18), (1, 2, 4), (14, 28, 31), (12, 23, 26))
"""At the lowest x, the lowest y, the highest x and the highest y."""
SKY_RGB, TYRE_RGB, BOX_RGB = (178, 178, 178), (14, 14, 16), (205, 164, 110)
CAR_RGB = {
    "Red": (222, 48, 48),
    "Blue": (48, 118, 235),
    "Orange": (250, 140, 30),
    "Purple": (156, 84, 220),
    "Green": (52, 190, 96),
    "Yellow": (245, 212, 48),
    "Cyan": (48, 202, 220),
    "Pink": (244, 120, 180),
    "Grey": (140, 144, 150),
    "Black": (34, 34, 38),
    "White": (238, 238, 240),
}
BOT_COLOUR = "White"

BOX_SIZES = {Shape.BOX: (0.4, 0.3, 0.25), Shape.SMALL_BOX: (0.36, 0.265, 0.24)}
"""The visible length, width and height."""

CODE_STEP = 0.001
"""Metres from one ground code to the next."""
BORDER_CODE = 40
"""The code on a border. Lower codes are grass, and higher ones lie further onto the road."""
ROAD_CODE = 156
DASH_CODE = 180
"""The code on a dash's outline. Codes between ROAD_CODE and this approach it, and higher ones are inside."""
LAST_GROUND_CODE = 195

CLUTTERS = 13
BACKDROPS = {
    "sky": SKY_RGB,
    **{f"wall_{i}": rgb for i, rgb in enumerate(WALLS_RGB)},
    **{f"clutter_{i}": WALLS_RGB[0] for i in range(CLUTTERS)},
}
"""Each has one code. Only randomised worlds have clutter."""
SKY_CODE = LAST_GROUND_CODE + 1
WALL_CODE = SKY_CODE + 1
CLUTTER_CODE = WALL_CODE + len(WALLS_RGB)

PAINTS = {"tyre": TYRE_RGB, "box": BOX_RGB, "bot": CAR_RGB[BOT_COLOUR], **CAR_RGB}
SHADES = (1.0, 0.82, 0.64)
"""A solid's top, its ends and its sides each have a code: its paint's code plus 0, 1 or 2."""
FIRST_PAINT_CODE = CLUTTER_CODE + CLUTTERS
PAINT_CODES = {name: FIRST_PAINT_CODE + len(SHADES) * index for index, name in enumerate(PAINTS)}
assert FIRST_PAINT_CODE + len(SHADES) * len(PAINTS) == 256


@device
def grey_of(red: Any, green: Any, blue: Any, stereo: bool) -> Any:
    """DeepRacer's grey, once it is truncated: in effect, that rounds it for a pair of cameras."""
    return (0.299 * red + 0.5 if stereo else 0.2989 * red) + 0.587 * green + 0.114 * blue


def to_grey(rgb: np.ndarray, stereo: bool = False) -> np.ndarray:
    """Bytes, from RGB on the last axis."""
    return grey_of(rgb[..., 0], rgb[..., 1], rgb[..., 2], stereo).astype(np.uint8)
