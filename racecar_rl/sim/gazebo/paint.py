"""An episode's light and colours, as Gazebo's materials."""

import numpy as np

from racecar_rl.sim.appearance import BACKDROPS
from racecar_rl.sim.conditions import SURFACES

GLOW = 0.55
"""The share of its colour that a surface shows out of the sun. Gazebo's ambient light cannot reach this."""

Material = dict[str, list[float]]
"""The diffuse and emissive red, green and blue, from 0 to 1."""


def materials(conditions: np.ndarray) -> dict[str, Material]:
    """For each surface. Nothing is glossy, so tinting every surface is the same as tinting the light."""
    srgb = (conditions["colours"][0] * conditions["light"][0] / 255).clip(0, 1)
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    lit = np.array([[surface not in BACKDROPS] for surface in SURFACES])  # walls and sky only glow
    return {
        surface: {"diffuse": diffuse.tolist(), "emissive": emissive.tolist()}
        for surface, diffuse, emissive in zip(
            SURFACES, linear * lit, linear * np.where(lit, GLOW, 1), strict=True
        )
    }
