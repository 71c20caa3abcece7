"""A lap against the minimum-time line: where its time was lost."""

from typing import NamedTuple

import numpy as np

from racecar_rl.race.line import Car, Line
from racecar_rl.race.status import Status
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.sim.car import NOSE, SUBSTEP, car_model

_AT_REST = 0.02
"""A car that moves fewer metres than this in its first step has a standing start."""
_GRID = 0.01


class Comparison(NamedTuple):
    line: Line
    line_arcs: np.ndarray
    lap_arcs: np.ndarray
    """Of each station and each step, along the centre line."""
    losses: np.ndarray
    """Seconds in each sector, against the line's car after the same start."""
    start_cost: float | None
    """The rest of the gap to the line's flying lap: what a standing start costs any car. None without one."""


def compare(lap: Driving, circuit: Circuit, line: Line, car: Car) -> Comparison:
    length, rows, model = circuit.track.length, lap.rows, car_model(car.model)
    yaw = np.radians(rows["yaw"])
    pivots = lap.points - (NOSE + model["pivot"]) * np.column_stack([np.cos(yaw), np.sin(yaw)])
    lap_arcs, line_arcs = circuit.follow(pivots), circuit.follow(line.points)
    first = int(lap.driven.argmax())
    is_standing = rows["episode_status"][0] == Status.PREPARE or lap.moves()[0][0] < _AT_REST

    arcs = np.arange(lap_arcs[first], lap_arcs[-1], _GRID)
    ours = np.interp(arcs, lap_arcs[first:], rows["tstamp"][first:])
    ours[0] = rows["tstamp"][first]  # a car at rest has several times at one place
    metres = np.hypot(*(np.roll(line.points, -1, 0) - line.points).T)
    ideal, travelled = (_summed(each, line_arcs, length, arcs) for each in (line.durations, metres))
    durations = np.diff(ideal)
    if is_standing:
        durations = np.maximum(durations, np.diff(_launch(travelled, car)))
    losses = np.bincount(circuit.sector_at(arcs[:-1]), np.diff(ours) - durations, len(circuit.sectors))
    rest = float(lap.episodes["seconds"][0] - line.seconds - losses.sum())
    return Comparison(line, line_arcs % length, lap_arcs % length, losses, rest if is_standing else None)


def _summed(values: np.ndarray, stations: np.ndarray, length: float, arcs: np.ndarray) -> np.ndarray:
    """A quantity of each step of a closed line, added up from the first of the arcs to each."""
    laps, within = np.divmod(arcs - stations[0], length)
    totals = np.append(0, np.cumsum(values))
    sums = laps * totals[-1] + np.interp(within, np.append(stations - stations[0], length), totals)
    return sums - sums[0]


def _launch(metres: np.ndarray, car: Car) -> np.ndarray:
    """The seconds that it takes to cover each distance from rest, flat out."""
    model, speed, covered = car_model(car.model), 0.0, [0.0]
    gain, blend, acceleration = (float(model[name]) for name in ("gain", "speed_blend", "acceleration"))
    while covered[-1] <= metres[-1]:
        speed += min(
            (gain * min(car.speed[1], float(model["top_speed"])) - speed) * blend, acceleration * SUBSTEP
        )
        covered.append(covered[-1] + speed * SUBSTEP)
    return np.interp(metres, covered, SUBSTEP * np.arange(len(covered)))
