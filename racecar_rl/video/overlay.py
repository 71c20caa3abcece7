"""What camera-pip writes over the chase view of one car."""

import math

import cv2
import numpy as np

from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.car import MAX_SPEED
from racecar_rl.video import ink
from racecar_rl.video.frame import Film, Frame
from racecar_rl.video.lens import SIZE
from racecar_rl.video.mesh import Colour
from racecar_rl.video.minimap import MiniMap
from racecar_rl.video.notices import Notices

WIDTH, HEIGHT = SIZE
MARGIN, PAD, CARD = 10, 10, 168
INSET, MAP = (160, 120), (168, 124)
BEST_RGB = (255, 208, 84)
STANDINGS_ROWS = 5


class Overlay:
    """Its notices remember what happened, so it must be given the frames in order."""

    def __init__(self, film: Film, car: int) -> None:
        self._film, self._car, self._map = film, car, MiniMap(film, MAP)
        self._names = [ink.display_name(name) for name in film.names]
        self._title, self._rgb = ink.legible(film.title)[:32], CAR_RGB[film.colours[car]]
        self._notices = Notices(film.laps)

    def draw(self, picture: np.ndarray, frame: Frame) -> None:
        car = frame.cars[self._car]
        bottom = self._timing(picture, car)
        if len(frame.cars) > 1:
            self._standings(picture, bottom + 6, frame.cars["position"])
        self._speed(picture, abs(car["speed"]))
        self._map.draw(picture, WIDTH - MARGIN - MAP[0], HEIGHT - MARGIN - MAP[1], frame, self._car)
        if frame.driver_views and frame.driver_views[self._car]:
            _inset(picture, frame.driver_views[self._car])
        if notice := self._notices.update(car):
            notice.draw(picture)

    def _timing(self, picture: np.ndarray, car: np.void) -> int:
        """Returns the row below its panel."""
        left, right, laps = MARGIN + PAD, MARGIN + CARD - PAD, self._film.laps
        rows = [
            ("LAP", f"{min(car['lap'], laps):.0f}/{laps}", ink.WHITE),
            ("BEST", ink.clock(car["best_lap"]), BEST_RGB if car["best_lap"] > 0 else ink.MUTED),
            ("RESETS", f"{car['resets']:.0f}", ink.WHITE),
        ]
        if len(self._names) > 1:
            rows.append(("POSITION", f"{car['position']:.0f}/{len(self._names)}", ink.WHITE))
        height, name = 74 + 18 * len(rows), self._names[self._car]
        ink.panel(picture, MARGIN, MARGIN, CARD, height)
        ink.text(picture, left, MARGIN + 16, name, ink.fitting(name, 15, right - left))
        _bar(picture, left, MARGIN + 29, right - left, car["progress"] / 100, self._rgb)
        ink.text(picture, left, MARGIN + 51, ink.clock(car["time"]), 26)
        for index, (label, value, rgb) in enumerate(rows):
            ink.text(picture, left, MARGIN + 77 + 18 * index, label, 11, ink.MUTED)
            ink.text(picture, right, MARGIN + 77 + 18 * index, value, 13, rgb, ink.RIGHT)
        return MARGIN + height

    def _standings(self, picture: np.ndarray, top: int, positions: np.ndarray) -> None:
        """The leaders, and this car wherever it is."""
        order = np.argsort(positions, kind="stable").tolist()
        shown = order[:STANDINGS_ROWS]
        if self._car not in shown:
            shown[-1] = self._car
        ink.panel(picture, MARGIN, top, CARD, 17 * len(shown) + 10)
        for index, car in enumerate(shown):
            y = top + 13 + 17 * index
            rgb = ink.WHITE if car == self._car else ink.MUTED
            name = self._names[car]
            ink.text(picture, MARGIN + 22, y, f"{positions[car]:.0f}", 12, rgb, ink.RIGHT)
            ink.disc(picture, MARGIN + 32, y, 5, rgb)
            ink.disc(picture, MARGIN + 32, y, 4, CAR_RGB[self._film.colours[car]])
            ink.text(picture, MARGIN + 42, y, name, ink.fitting(name, 12, CARD - 48), rgb)

    def _speed(self, picture: np.ndarray, speed: float) -> None:
        left, top, figure = MARGIN + PAD, HEIGHT - MARGIN - 72, f"{speed:.2f}"
        width = max(CARD, ink.text_width(self._title, 12) + 2 * PAD)
        ink.panel(picture, MARGIN, top, width, 72)
        ink.text(picture, left, top + 22, figure, 30)
        ink.text(picture, left + ink.text_width(figure, 30) + 5, top + 28, "m/s", 13, ink.MUTED)
        _bar(picture, left, top + 41, width - 2 * PAD, speed / MAX_SPEED, self._rgb)
        ink.text(picture, left, top + 58, self._title, 12, ink.MUTED)


def _bar(picture: np.ndarray, x: int, y: int, width: int, share: float, rgb: Colour) -> None:
    ink.panel(picture, x, y, width, 4, ink.WHITE, opacity=0.25)
    ink.panel(picture, x, y, round(width * min(max(share, 0), 1)), 4, rgb, opacity=1)


def _inset(picture: np.ndarray, png: bytes) -> None:
    view = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    if view is None:
        return
    (width, height), left, top = INSET, WIDTH - MARGIN - CARD + 4, MARGIN + 4
    height = min(height, math.ceil(width * view.shape[0] / view.shape[1]))
    ink.panel(picture, left - 4, top - 4, CARD, height + 24)
    view = cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA)
    picture[top : top + height, left : left + width] = cv2.cvtColor(view, cv2.COLOR_BGR2RGB)
    ink.text(picture, left + width / 2, top + height + 10, "DRIVER'S VIEW", 10, ink.MUTED, ink.CENTRE)
