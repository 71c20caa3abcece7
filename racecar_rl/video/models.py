"""The shapes of cars and boxes, in their own frames: x forward, y left, and the origin on the ground."""

import functools
from collections.abc import Sequence

import numpy as np

from racecar_rl.sim.appearance import BOX_RGB
from racecar_rl.sim.car import LENGTH, WHEEL_RADIUS, WHEELS
from racecar_rl.video.mesh import Colour, block, circle, joined, loft, moved

REAR_WHEELS, FRONT_WHEELS = WHEELS[:2], WHEELS[2:]
TYRE_WIDTH = 0.034

CARBON, RUBBER, ALLOY, GLASS = (40, 42, 48), (26, 26, 29), (200, 204, 212), (30, 52, 80)
STRIPE, TAIL_LIGHT, TAPE, LABEL = (248, 248, 248), (255, 70, 50), (168, 124, 72), (244, 242, 234)

# Cross-sections from tail to nose: x, half the width, the underside's height, the top's height.
_SHELL = (
    (-0.152, 0.040, 0.026, 0.056),
    (-0.125, 0.058, 0.014, 0.072),
    (-0.050, 0.062, 0.012, 0.082),
    (-0.030, 0.088, 0.012, 0.080),
    (0.022, 0.084, 0.012, 0.074),
    (0.048, 0.056, 0.012, 0.070),
    (0.115, 0.046, 0.014, 0.054),
    (LENGTH / 2, 0.022, 0.018, 0.032),
)
_CANOPY = (
    (-0.085, 0.016, 0.060, 0.080),
    (-0.040, 0.039, 0.056, 0.112),
    (0.005, 0.042, 0.052, 0.115),
    (0.040, 0.036, 0.050, 0.096),
    (0.072, 0.020, 0.048, 0.066),
)
_ROOF = ((-0.046, 0.024, 0.100, 0.112), (-0.036, 0.031, 0.100, 0.116), (0.008, 0.033, 0.102, 0.118))


def _hull(sections: Sequence[tuple[float, float, float, float]], rgb: Colour, gloss: float) -> np.ndarray:
    outline = np.sign(circle(12)) * np.abs(circle(12) / circle(12).max()) ** 0.6  # a rounded square
    rings = [
        [(x, y * half_width, low + (high - low) * (z + 1) / 2) for y, z in outline]
        for x, half_width, low, high in sections
    ]
    return loft(rings, rgb, gloss)


@functools.cache
def car_body(paint: Colour) -> np.ndarray:
    """All of a car but its front wheels, which steer."""
    tail, nose = -LENGTH / 2, LENGTH / 2
    stripe = CARBON if min(paint) > 200 else STRIPE
    parts = [
        _hull(_SHELL, paint, gloss=0.6),
        _hull(_CANOPY, GLASS, gloss=1.0),
        _hull(_ROOF, paint, gloss=0.6),
        _hull([(x, 0.009, high - 0.004, high + 0.001) for x, _, _, high in _SHELL], stripe, gloss=0.3),
        _hull([(x, 0.009, high - 0.004, high + 0.001) for x, _, _, high in _ROOF], stripe, gloss=0.3),
        block((tail, tail + 0.036), (-0.082, 0.082), (0.104, 0.110), paint),
        block((nose - 0.034, nose - 0.004), (-0.088, 0.088), (0.012, 0.018), paint),
        block((tail + 0.004, -0.12), (-0.05, 0.05), (0.012, 0.028), CARBON),
    ]
    for side in (-1, 1):
        parts += [
            block((tail, tail + 0.042), (side * 0.082, side * 0.087), (0.088, 0.120), CARBON),
            block((tail + 0.014, tail + 0.030), (side * 0.028, side * 0.034), (0.055, 0.104), CARBON),
            block((-0.155, -0.150), (side * 0.014, side * 0.036), (0.040, 0.051), TAIL_LIGHT),
        ]
    return joined(parts + [moved(wheel(), x, y) for x, y in REAR_WHEELS])


@functools.cache
def wheel() -> np.ndarray:
    def drum(radius: float, width: float, corners: int, rgb: Colour) -> np.ndarray:
        rim = radius * circle(corners)
        return loft([[(x, y, WHEEL_RADIUS + z) for x, z in rim] for y in (-width / 2, width / 2)], rgb, 0.2)

    hub = drum(0.55 * WHEEL_RADIUS, TYRE_WIDTH + 0.002, 8, ALLOY)
    return joined([drum(WHEEL_RADIUS, TYRE_WIDTH, 16, RUBBER), hub])


@functools.cache
def cardboard_box(length: float, width: float, height: float) -> np.ndarray:
    """Taped shut along its length, with a label through each pair of sides."""
    x, y, proud = length / 2, width / 2, 0.001
    return joined(
        [
            block((-x, x), (-y, y), (0, height), BOX_RGB),
            block((-x - proud, x + proud), (-0.025, 0.025), (0.7 * height, height + proud), TAPE),
            block((-x - proud, x + proud), (-0.8 * y, -0.3 * y), (0.18 * height, 0.4 * height), LABEL),
            block((0.1 * x, 0.75 * x), (-y - proud, y + proud), (0.45 * height, 0.8 * height), LABEL),
        ]
    )
