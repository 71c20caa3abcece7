"""Meshes of flat-coloured triangles, and the ways to build them."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from racecar_rl.kernels import record

Colour: TypeAlias = tuple[int, int, int]

FACE = record(
    corners=("f8", (3, 3)),  # anticlockwise from the only side that can be seen
    normal=("f8", 3),
    rgb=("f8", 3),
    gloss="f8",  # from 0, matt, to 1
    part="i8",  # which of a scene's rigid parts it moves with
)
PART = record(x="f8", y="f8", yaw="f8", opacity="f8")
"""Where a rigid part stands."""


def quads(corners: ArrayLike, rgb: ArrayLike, gloss: float = 0.0) -> np.ndarray:
    """FACE [n] from corners [quad, 4, xyz], and one colour or one for each quad."""
    triangles = np.reshape(corners, (-1, 4, 3))[:, [(0, 1, 2), (0, 2, 3)]]
    faces = np.zeros(triangles.shape[:2], FACE)
    faces["corners"], faces["rgb"], faces["gloss"] = triangles, np.reshape(rgb, (-1, 1, 3)), gloss
    normals = np.cross(triangles[:, :, 1] - triangles[:, :, 0], triangles[:, :, 2] - triangles[:, :, 0])
    areas = np.linalg.norm(normals, axis=-1, keepdims=True)
    faces["normal"] = normals / np.maximum(areas, 1e-12)
    return faces[areas[..., 0] > 1e-12]


def loft(rings: ArrayLike, rgb: Colour, gloss: float = 0.0) -> np.ndarray:
    """A closed solid, skinned over convex rings [ring, corner, xyz] that have an even number of corners."""
    rings = np.asarray(rings, float)
    beside = np.roll(rings, -1, axis=1)
    skin = np.stack([rings[:-1], beside[:-1], beside[1:], rings[1:]], axis=2).reshape(-1, 4, 3)
    fan = [(0, i, i + 1, i + 2) for i in range(1, rings.shape[1] - 1, 2)]
    corners = np.concatenate([skin, rings[0, ::-1][fan], rings[-1][fan]])
    inside_out = np.linalg.det(corners[:, [(0, 1, 2), (0, 2, 3)]]).sum() < 0
    return quads(corners[:, ::-1] if inside_out else corners, rgb, gloss)


def block(xs: Sequence[float], ys: Sequence[float], zs: Sequence[float], rgb: Colour) -> np.ndarray:
    """A cuboid between two values on each axis."""
    return loft([[(xs[i], ys[j], z) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))] for z in zs], rgb)


def circle(corners: int) -> np.ndarray:
    """[corner, 2] on the unit circle, with a flat side at the top if there are 4k corners."""
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    return np.column_stack([np.cos(angles), np.sin(angles)])


def moved(faces: np.ndarray, x: float, y: float, z: float = 0.0) -> np.ndarray:
    faces = faces.copy()
    faces["corners"] += (x, y, z)
    return faces


def joined(meshes: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, FACE), *meshes], dtype=FACE)
