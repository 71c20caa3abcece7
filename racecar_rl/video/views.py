"""The cameras that film a race. Each renders a frame as RGB bytes [480, 640, 3]."""

import math

import numpy as np

from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.car import LENGTH
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.video import ink
from racecar_rl.video.frame import Film, Frame
from racecar_rl.video.lens import SIZE, Lens
from racecar_rl.video.stage import Cast, landscape, still_landscape

BEHIND, HEIGHT, PITCH, FIELD_OF_VIEW = 1.3, 1.0, math.radians(20), 1.13
LAGS = np.array([0.06, 0.06, 0.2])
"""Seconds, for x, y and yaw. The camera passes through each lag twice, so it never starts with a jerk."""
LONGEST_GLIDE = 3.0
"""The camera jumps to a car that has been moved further than this, in metres."""


class ChaseCamera:
    """Follows one car, so it must be given the frames in order."""

    def __init__(self, film: Film, car: int) -> None:
        self._track, self._car, self._cast = film.track, car, Cast(film)
        self._leading = self._trailing = np.full(3, np.inf)

    def render(self, frame: Frame) -> np.ndarray:
        lens = self._follow(frame)
        picture = landscape(self._track, lens)
        self._cast.draw(picture, lens, frame)
        return picture

    def _follow(self, frame: Frame) -> Lens:
        car = frame.cars[self._car]
        pose = np.array([car["x"], car["y"], car["yaw"]])
        if frame.cut or math.dist(pose[:2], self._leading[:2]) > LONGEST_GLIDE:
            self._leading = self._trailing = pose
        pose[2] = self._leading[2] + math.remainder(pose[2] - self._leading[2], math.tau)
        blend = 1 - np.exp(-1 / (STEP_HZ * LAGS))
        self._leading = self._leading + blend * (pose - self._leading)
        self._trailing = self._trailing + blend * (self._leading - self._trailing)
        x, y, yaw = self._trailing
        eye = (x - BEHIND * math.cos(yaw), y - BEHIND * math.sin(yaw), HEIGHT)
        return Lens(eye, yaw, PITCH, focal=SIZE[0] / 2 / math.tan(FIELD_OF_VIEW / 2))


class TopCamera:
    """Sees the whole field from above, and rings the cars, which may be only a few pixels long."""

    def __init__(self, film: Film) -> None:
        self._film, self._cast = film, Cast(film)
        self._lens = Lens.above(np.reshape(film.track.field, (2, 2)), SIZE, margin=0.2)
        self._landscape = still_landscape(film.track, self._lens)
        self._radius = max(round(0.8 * LENGTH * self._lens.scale), 9)

    def render(self, frame: Frame) -> np.ndarray:
        picture = self._landscape.copy()
        self._cast.draw(picture, self._lens, frame)
        places = self._lens.pixels(np.column_stack([frame.cars["x"], frame.cars["y"]]))
        for (x, y), colour in zip(places, self._film.colours, strict=True):
            ink.disc(picture, x, y, self._radius + 1, ink.WHITE, thickness=4)
            ink.disc(picture, x, y, self._radius, CAR_RGB[colour], thickness=2)
        return picture
