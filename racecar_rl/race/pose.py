"""Poses on the ground, one at a time."""

import math
from typing import NamedTuple

from racecar_rl.sim.car import to_body, to_world


class Pose(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def then(self, local: "Pose") -> "Pose":
        """A pose that is given in this one's frame, in this one's parent frame."""
        return Pose(*to_world(self, local.x, local.y), math.remainder(self.yaw + local.yaw, math.tau))

    def seen_from(self, origin: "Pose") -> "Pose":
        return Pose(*to_body(origin, self.x, self.y), math.remainder(self.yaw - origin.yaw, math.tau))

    def inverse(self) -> "Pose":
        return Pose().seen_from(self)
