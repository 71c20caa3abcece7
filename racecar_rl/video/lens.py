"""A pinhole camera without roll, so that each row of its picture meets the ground at one depth."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from racecar_rl.kernels import device

SIZE = (640, 480)
"""The width and height of every video."""


@dataclass(frozen=True)
class Lens:
    """Pixel (0, 0) covers the picture's coordinates from 0 to 1."""

    eye: tuple[float, float, float]
    yaw: float
    pitch: float
    """Downwards."""
    focal: float
    """In pixels."""
    size: tuple[int, int] = SIZE

    @classmethod
    def above(cls, points: np.ndarray, size: tuple[int, int], margin: float, may_turn: bool = True) -> "Lens":
        """Look straight down at points [n, 2] and a margin round them, with +y up unless +x fits better."""
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        upright, turned = min(size / (high - low)), min(size / (high - low)[::-1])
        yaw, scale = (0.0, turned) if may_turn and turned > 1.1 * upright else (math.pi / 2, upright)
        (x, y), focal = (low + high) / 2, 2.0 * max(size)
        return cls((x, y, focal / scale), yaw, math.pi / 2, focal, size)

    def enlarged(self, factor: int) -> "Lens":
        """The same view with more pixels."""
        return replace(self, focal=self.focal * factor, size=(self.size[0] * factor, self.size[1] * factor))

    @cached_property
    def matrix(self) -> np.ndarray:
        """(3, 4): takes (x, y, z, 1) to (column, row, 1) times the depth."""
        cos, sin, level = math.cos(self.yaw), math.sin(self.yaw), math.cos(self.pitch)
        dip = math.sin(self.pitch)
        right = (sin, -cos, 0)
        down = (-dip * cos, -dip * sin, -level)
        ahead = (level * cos, level * sin, -dip)
        optics = np.array([(self.focal, 0, self.size[0] / 2), (0, self.focal, self.size[1] / 2), (0, 0, 1)])
        turn = optics @ np.array([right, down, ahead])
        return np.column_stack([turn, -turn @ self.eye])

    @cached_property
    def to_ground(self) -> np.ndarray:
        """(3, 3): takes (column, row, 1) to the ground's (x, y, 1) divided by the depth."""
        return np.linalg.inv(self.matrix[:, [0, 1, 3]])

    @property
    def sky_rows(self) -> int:
        """How many rows of the picture begin above the horizon."""
        return max(math.floor(self.size[1] / 2 - self.focal * math.tan(self.pitch)) + 1, 0)

    @property
    def scale(self) -> float:
        """Pixels to a metre of ground, for a lens that looks straight down."""
        return self.focal / self.eye[2]

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """The columns and rows [n, 2] of points [n, 2] on the ground."""
        seen = points @ self.matrix[:, :2].T + self.matrix[:, 3]
        return seen[:, :2] / seen[:, 2:]


def byte_rows(picture: np.ndarray) -> np.ndarray:
    """A picture as [row, 3 * column + channel]. Kernels vectorise only over strides that they know."""
    return picture.reshape(len(picture), -1)


@device
def ground_line(to_ground: np.ndarray, row: float) -> tuple[float, float, float, float]:
    """Where the first pixel of a row below the horizon meets the ground, and the step to the next pixel."""
    depth = 1 / (to_ground[2, 1] * row + to_ground[2, 2])
    dx, dy = to_ground[0, 0] * depth, to_ground[1, 0] * depth
    x = (to_ground[0, 1] * row + to_ground[0, 2]) * depth
    y = (to_ground[1, 1] * row + to_ground[1, 2]) * depth
    return x + dx / 2, y + dy / 2, dx, dy
