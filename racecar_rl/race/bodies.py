"""The cars, obstacles and bots of a free drive, and how they get in each other's way."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from racecar_rl.race.pose import Pose
from racecar_rl.sim.appearance import BOX_SIZES
from racecar_rl.sim.car import HEIGHT, LENGTH, WIDTH
from racecar_rl.sim.interface import STEP_HZ, Shape

CAR_SIZE = (LENGTH, WIDTH, HEIGHT)


class Velocity(NamedTuple):
    """Along the world's axes."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0


class Body:
    def __init__(self, name: str, shape: Shape) -> None:
        self.name, self.shape = name, shape
        self.size = BOX_SIZES.get(shape, CAR_SIZE)
        """The visible length, width and height."""
        self.put(Pose())

    def put(self, pose: Pose) -> None:
        self.pose, self.velocity = pose, Velocity()
        self.acceleration: tuple[float, ...] = (0.0, 0.0, 0.0)
        """The rate of change of each part of the velocity."""

    def move(self, pose: Pose) -> None:
        """In the course of one step."""
        change = pose.x - self.pose.x, pose.y - self.pose.y, pose.seen_from(self.pose).yaw
        velocity = Velocity(*(part * STEP_HZ for part in change))
        self.acceleration = tuple((a - b) * STEP_HZ for a, b in zip(velocity, self.velocity, strict=True))
        self.pose, self.velocity = pose, velocity

    def ran_into(self, others: Iterable["Body"], start: Pose) -> bool:
        """Whether moving here from `start` took it into one of them. Getting out of one is allowed."""
        return any(
            self._depth(self.pose, other) > max(self._depth(start, other), 0.0)
            for other in others
            if other is not self and math.dist(self.pose[:2], other.pose[:2]) < self.size[0] + other.size[0]
        )

    def _depth(self, pose: Pose, other: "Body") -> float:
        """The least overlap of two rectangles along any of their sides; negative if they are apart."""
        overlaps = []
        for size, seen, seen_size in (
            (self.size, other.pose.seen_from(pose), other.size),
            (other.size, pose.seen_from(other.pose), self.size),
        ):
            cos, sin = abs(math.cos(seen.yaw)), abs(math.sin(seen.yaw))
            overlaps.append((size[0] + seen_size[0] * cos + seen_size[1] * sin) / 2 - abs(seen.x))
            overlaps.append((size[1] + seen_size[0] * sin + seen_size[1] * cos) / 2 - abs(seen.y))
        return min(overlaps)
