"""What a video is made from: a description of the race, then one frame per step."""

from dataclasses import dataclass

import numpy as np

from racecar_rl.sim.interface import Shape
from racecar_rl.track.track import Track

VIEWS = ("camera-pip", "camera-45degree", "camera-topview")

CAR_ON_FILM = np.dtype(
    [
        ("x", "f8"),  # the pose of the car's origin
        ("y", "f8"),
        ("yaw", "f8"),
        ("speed", "f8"),  # measured
        ("steering", "f8"),
        ("lap", "f8"),  # the lap or trial under way, from 1
        ("progress", "f8"),  # through that lap, in percent
        ("time", "f8"),  # seconds since the race began, earlier trials included; stops when the car is done
        ("best_lap", "f8"),  # seconds; NaN before a lap is complete
        ("resets", "f8"),
        ("position", "f8"),  # 1 for the leader
        ("penalty_left", "f8"),  # seconds still to serve; the car blinks meanwhile
        ("status", "f8"),  # a race.status.Status
    ]
)


@dataclass(frozen=True)
class Film:
    track: Track
    """With its rows in the direction of travel."""
    title: str
    """Such as "Time trial evaluation"."""
    laps: int
    names: tuple[str, ...]
    colours: tuple[str, ...]
    """One for each car: keys of sim.appearance.CAR_RGB."""
    objects: tuple[Shape, ...] = ()


@dataclass(frozen=True)
class Frame:
    cars: np.ndarray
    """CAR_ON_FILM [car]."""
    objects: np.ndarray
    """sim.interface.POSE [object]."""
    driver_views: tuple[bytes, ...]
    """For each car, the picture that its policy saw, as a PNG file; empty if it has no camera."""
    cut: bool = False
    """A new trial starts here, so cameras jump instead of following."""
