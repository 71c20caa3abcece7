"""The minimum-time flying lap of a track, for one of our cars.

A path and its speeds fix, through the car's equations read backwards, the commands that drive it. The lap
is made as quick as the limits on those commands and the road allow, by a series of linear programs.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.optimize import linprog

from racecar_rl.errors import InputError
from racecar_rl.settings.world import TODAYS_CAR
from racecar_rl.sim.car import MAX_SPEED, MAX_STEERING, MIN_SPEED, SUBSTEP, car_model
from racecar_rl.track.outline import paved_area
from racecar_rl.track.track import Track

OVERHANG = 0.1
"""How far beyond the border a car's middle can be while one wheel is on the road."""
CORRIDOR = 0.04
"""How far the car may stray from a path that is given, whose points may be rounded."""
SPACING = 0.2
MAX_STATIONS = 1500
ROUNDS = 60
_REACH = (0.12, 0.002)
"""How far a station may move in the first round, and in the last. Its speed may change five times as much."""
_PENALTY = 2.0
"""Seconds for each unit by which a limit is broken, which lets the search start from an impossible lap."""
_STENCIL = 7
"""A station's limits depend on this many stations, so every seventh can be nudged at once."""


class Car(NamedTuple):
    model: str = TODAYS_CAR
    steering: tuple[float, float] = (-MAX_STEERING, MAX_STEERING)
    speed: tuple[float, float] = (MIN_SPEED, MAX_SPEED)
    """The ranges of its commands."""


@dataclass(frozen=True)
class Line:
    """Arrays over stations. The last leads back to the first."""

    points: np.ndarray
    """Of the point on the car's axis that does not slide sideways."""
    speeds: np.ndarray
    durations: np.ndarray
    """To the next station."""
    angles: np.ndarray
    """Of the front wheels, on the way there."""
    commands: np.ndarray
    """Steering in radians, and speed."""
    excesses: np.ndarray
    """[station, limit]: by how much each is broken. None is positive on a lap that can be driven."""

    @property
    def seconds(self) -> float:
        return float(self.durations.sum())


def minimum_time_line(track: Track, car: Car, margin: float = 0.0, path: np.ndarray | None = None) -> Line:
    """It keeps `margin` metres from where the last wheel leaves the road, or follows a closed `path`."""
    if not track.is_loop:
        raise InputError(f"{track.name} is not a loop, so it has no flying lap.")
    top_speed = float(car_model(car.model)["top_speed"])
    car = car._replace(speed=(min(car.speed[0], top_speed), min(car.speed[1], top_speed)))
    problem = _Problem(paved_area(track), car, OVERHANG - margin)
    count = _STENCIL * math.ceil(min(track.length / SPACING, MAX_STATIONS) / _STENCIL)
    points = track.points_at(np.linspace(0, track.length, count, endpoint=False))[:, :2]
    for _ in range(4):  # takes the corners off the waypoints
        points = (np.roll(points, 1, 0) + 2 * points + _next(points)) / 4
    if path is not None:
        ring = shapely.LinearRing(path)
        points = shapely.get_coordinates(ring.interpolate(np.arange(count) / count, normalized=True))
        problem = _Problem(ring.buffer(CORRIDOR), car, 0.0)
    speeds = np.full(count, np.clip(1.0, *car.speed))
    for reach in np.geomspace(*_REACH, ROUNDS):
        points, speeds = problem.improve(
            *_respaced(points, speeds), reach, reach if path is None else reach / 5
        )
    line = problem.line(points, speeds)
    if line.excesses.max() > 0.05:
        cause = "The car may be too fast to take its bends" + ", or the margin too wide" * (margin > 0)
        raise InputError(
            f"No way {'round' if path is None else 'along that line on'} {track.name} was found. {cause}."
        )
    return line


class _Problem:
    def __init__(self, road: shapely.Geometry, car: Car, overhang: float = OVERHANG) -> None:
        self._road, self._car, self._model = road, car, car_model(car.model)
        self._overhang = overhang
        shapely.prepare(road)

    def line(self, points: np.ndarray, speeds: np.ndarray) -> Line:
        return self._line(points, speeds, self._outside(points))

    def _outside(self, points: np.ndarray) -> np.ndarray:
        """Metres beyond the nearest border. It costs more than all the rest of a line."""
        distances = shapely.distance(self._road.boundary, shapely.points(points))
        return np.where(shapely.contains_xy(self._road, points), -distances, distances)

    def _line(self, points: np.ndarray, speeds: np.ndarray, outside: np.ndarray) -> Line:
        model, car = self._model, self._car
        chords = (_next(points) - points) @ (1, 1j)
        durations = 2 * np.abs(chords) / (speeds + _next(speeds))
        around = (durations + np.roll(durations, 1)) / 2

        # Each lag is undone half a station further on, where its difference is centred.
        yaw_rates = np.angle(chords / np.roll(chords, 1)) / around
        between, accelerations = (speeds + _next(speeds)) / 2, (_next(speeds) - speeds) / durations
        turns = _before_lag(yaw_rates, _next(yaw_rates), durations, model["yaw_blend"])
        angles = np.arctan(turns * (model["wheelbase"] + model["understeer"] * between**2) / between)
        steering = _before_lag(np.roll(angles, 1), angles, around, model["steering_blend"])
        throttle = _before_lag(speeds, _next(speeds), durations, model["speed_blend"]) / model["gain"]

        grips = turns * between / model["grip"]
        excesses = (
            *(5 * (outside - self._overhang), grips - 1, -grips - 1),
            *(accelerations / model["acceleration"] - 1, -accelerations / model["braking"] - 1),
            *(car.steering[0] - steering, steering - car.steering[1]),
            *(car.speed[0] - throttle, throttle - car.speed[1]),
            speeds / model["gain"] - car.speed[1],  # or a station could overshoot between two that do not
        )
        commands = np.column_stack([steering, throttle])
        return Line(points, speeds, durations, angles, commands, np.column_stack(excesses))

    def improve(
        self, points: np.ndarray, speeds: np.ndarray, reach: float, sideways: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """One linear program, over each station's move to the left and change of speed."""
        tangents = _next(points) - np.roll(points, 1, 0)
        lefts = tangents[:, ::-1] * (-1, 1) / np.hypot(*tangents.T)[:, None]
        count, here = len(points), self.line(points, speeds)
        by_time, by_limit = self._slopes(here, lefts)
        bounds = [(-sideways, sideways)] * count + [
            (max(-5 * reach, -speed / 2), 5 * reach) for speed in speeds
        ]
        # One slack for each station covers whichever of its limits is broken most.
        slack = sparse.kron(sparse.eye(count), np.ones((here.excesses.shape[1], 1)))
        result = linprog(
            np.concatenate([by_time, np.full(count, _PENALTY)]),
            sparse.hstack([by_limit, -slack]),
            -here.excesses.ravel(),
            bounds=bounds + [(0, None)] * count,
        )
        if result.x is None:  # numerical trouble, which the next round's other bounds get past
            return points, speeds
        moves, changes, _ = result.x.reshape(3, count)
        return points + moves[:, None] * lefts, speeds + changes

    def _slopes(self, here: Line, lefts: np.ndarray) -> tuple[np.ndarray, sparse.spmatrix]:
        """Of the lap time, and of every excess, against the moves and then the changes of speed."""
        count, limits, nudge = *here.excesses.shape, 1e-6
        stations, by_time, entries = np.arange(count), np.zeros(2 * count), []
        outside, moved = self._outside(here.points), self._outside(here.points + nudge * lefts)
        for is_speed in (0, 1):
            for phase in range(_STENCIL):
                change = nudge * (stations % _STENCIL == phase)
                points = here.points + (1 - is_speed) * change[:, None] * lefts
                beyond = outside if is_speed else np.where(change, moved, outside)
                there = self._line(points, here.speeds + is_speed * change, beyond)
                nearest = stations + (phase - stations + _STENCIL // 2) % _STENCIL - _STENCIL // 2
                columns = nearest % count + is_speed * count
                np.add.at(by_time, columns, (there.durations - here.durations) / nudge)
                slopes = ((there.excesses - here.excesses) / nudge).ravel()
                (rows,) = np.nonzero(np.abs(slopes) > 1e-3)
                entries.append((slopes[rows], rows, columns[rows // limits]))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return by_time, sparse.coo_matrix((values, (rows, columns)), (count * limits, 2 * count))


def _before_lag(earlier: np.ndarray, later: np.ndarray, seconds: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """The input that takes a first-order lag from one value to the other."""
    return (earlier + later) / 2 + SUBSTEP * (1 - blend) / blend * (later - earlier) / seconds


def _respaced(points: np.ndarray, speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stations bunch up on the inside of a bend, so they are spread evenly again."""
    closed = np.column_stack([points, speeds])[[*range(len(points)), 0]]
    arcs = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(closed[:, :2], axis=0).T))])
    even = CubicSpline(arcs, closed, bc_type="periodic")(
        np.linspace(0, arcs[-1], len(points), endpoint=False)
    )
    return even[:, :2], even[:, 2]


def _next(values: np.ndarray) -> np.ndarray:
    return np.roll(values, -1, 0)
