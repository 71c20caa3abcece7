"""A small plan of the track that marks the cars, bots and obstacles."""

import cv2
import numpy as np

from racecar_rl.sim.appearance import BOT_COLOUR, BOX_RGB, CAR_RGB
from racecar_rl.sim.interface import Shape
from racecar_rl.video import ink
from racecar_rl.video.frame import Film, Frame
from racecar_rl.video.lens import Lens

ROAD_RGB = (104, 118, 138)
_FINE = 4  # lines are drawn this much larger, and then reduced


class MiniMap:
    def __init__(self, film: Film, size: tuple[int, int]) -> None:
        track = film.track
        margin = track.width / 2 + 0.07 * np.ptp(track.centre, axis=0).max()
        self._film, self._lens = film, Lens.above(track.centre, size, margin)
        width = max(track.width * self._lens.scale, 4)
        self._road = self._line(track.centre, width)
        self._start = self._line(np.array([track.inner[0], track.outer[0]]), 2)

    def draw(self, picture: np.ndarray, x: int, y: int, frame: Frame, car: int) -> None:
        """With its top left at (x, y), and one car marked above the others."""

        def places(poses: np.ndarray) -> list[list[float]]:
            pixels = self._lens.pixels(np.column_stack([poses["x"], poses["y"]]))
            return (pixels.clip(6, np.subtract(self._lens.size, 6)) + np.array([x, y])).tolist()

        ink.panel(picture, x, y, *self._lens.size)
        ink.stamp(picture, x, y, self._road, ROAD_RGB)
        ink.stamp(picture, x, y, self._start, ink.WHITE)
        for (column, row), shape in zip(places(frame.objects), self._film.objects, strict=True):
            if shape == Shape.CAR:
                ink.disc(picture, column, row, 3, CAR_RGB[BOT_COLOUR])
            else:
                ink.stamp(picture, round(column) - 3, round(row) - 3, np.full((6, 6), 255, np.uint8), BOX_RGB)
        for index, (column, row) in sorted(enumerate(places(frame.cars)), key=lambda item: item[0] == car):
            radius = 4.5 if index == car else 3
            ink.disc(picture, column, row, radius + 1, ink.WHITE if index == car else ink.MUTED)
            ink.disc(picture, column, row, radius, CAR_RGB[self._film.colours[index]])

    def _line(self, points: np.ndarray, width: float) -> np.ndarray:
        lens = self._lens.enlarged(_FINE)
        mask = np.zeros(lens.size[::-1], np.uint8)
        cv2.polylines(mask, [lens.pixels(points).astype(np.int32)], False, (255,), round(width * _FINE))
        return cv2.resize(mask, self._lens.size, interpolation=cv2.INTER_AREA)
