"""Recorded driving, played again: its actions through our car, and its poses through our rules."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from racecar_rl.errors import InputError
from racecar_rl.kernels import clip, kernel
from racecar_rl.race.env import Steps
from racecar_rl.race.progress import follow
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.state import OBJECT, RACER
from racecar_rl.race.status import Status
from racecar_rl.sim.car import MAX_SPEED, MIN_SPEED, NOSE, car_model, drive, to_world
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.interface import CAR_STATE, POSE, STEP_HZ
from racecar_rl.sim.motion import OBEYED
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track

_WINDOW = STEP_HZ
_SETTLING_STEPS = 5
"""DeepRacer's car is still falling into place in the first steps after a reset."""
_LEAP = 0.75
"""Metres. A car that moves farther in one step was put there."""
_ROLLING = (Status.PREPARE, Status.IN_PROGRESS, Status.LAP_COMPLETE)
_NOT_DRIVEN = (Status.PREPARE, Status.PAUSE, Status.PARK)
_LENGTH_TOLERANCE = 0.01
"""Log lines give the track's length to the centimetre."""


class EpisodeScore(NamedTuple):
    episode: int
    steps: int
    progress: float
    status: str
    logged_reward: float
    new_reward: float


def position_errors(trace: np.ndarray, car: str) -> np.ndarray:
    """Metres between the logged car and ours after each second of driving.

    Our car is driven by the logged actions alone, from rest at each reset. Its displacement over a window is
    laid on the logged pose at the window's start. No window holds a reset, an incident or a pause.
    """
    rolling = np.isin(trace["episode_status"], _ROLLING)
    moved = np.hypot(np.diff(trace["x"]), np.diff(trace["y"]))
    from_rest = np.append(True, (np.diff(trace["steps"]) != 1) | (moved > _LEAP) | ~rolling[:-1]) | ~rolling
    # Our simulator pins a car that is preparing. Elsewhere every logged action counts.
    acts = rolling & ~(np.append(moved == 0, True) & (trace["episode_status"] == Status.PREPARE))
    model, smooth = np.zeros(len(trace), POSE), NOMINAL.copy()
    smooth["shake"] = 0
    _drive_actions(
        trace,
        from_rest,
        acts,
        np.array([car_model(car)]),
        smooth,
        np.zeros(2, OBEYED),
        np.zeros(1, CAR_STATE),
        model,
    )

    stint = np.cumsum(from_rest)
    first = np.arange(_SETTLING_STEPS, len(trace) - _WINDOW)
    first = first[stint[first - _SETTLING_STEPS] == stint[first + _WINDOW]]
    ours, theirs = (poses["x"] + 1j * poses["y"] for poses in (model, trace))
    turn = np.exp(1j * (np.radians(trace["yaw"][first]) - model["yaw"][first]))
    return np.abs(theirs[first] + (ours[first + _WINDOW] - ours[first]) * turn - theirs[first + _WINDOW])


@kernel
def _drive_actions(
    trace: np.ndarray,
    from_rest: np.ndarray,
    acts: np.ndarray,
    models: np.ndarray,
    conditions: np.ndarray,
    commands: np.ndarray,
    cars: np.ndarray,
    noses: np.ndarray,
) -> None:
    """As in a trace, a row's pose is that from before its action."""
    car, last, command = cars[0], commands[0], commands[1]
    for i in range(len(trace)):
        row = trace[i]
        if from_rest[i]:
            car.speed = car.slide = car.steering = car.yaw_rate = last.steering = last.speed = 0.0
        noses[i].x, noses[i].y = to_world(car, NOSE, 0.0)
        noses[i].yaw = car.yaw
        if acts[i]:
            command.steering = math.radians(row.steer)
            command.speed = clip(row.throttle, MIN_SPEED, MAX_SPEED)
            drive(car, models[0], conditions[0], last, command)
            last.steering, last.speed = command.steering, command.speed


def episode_starts(trace: np.ndarray) -> np.ndarray:
    """The first row of each episode, or of each lap of a continuous race."""
    return np.flatnonzero(np.append(True, (np.diff(trace["episode"]) != 0) | (np.diff(trace["steps"]) <= 0)))


def retrace(trace: np.ndarray, track: Track, start_lines: Sequence[float] | None = None) -> Steps:
    """Rows [step, 1, 1], as our rules measure the logged poses. Each episode's direction is inferred.

    Progress counts from each episode's start line, a fraction of the lap. Without those, it is as logged.
    """
    starts = episode_starts(trace)
    lengths = np.diff(starts, append=len(trace))
    arcs, alignment = _nearest_arcs(trace, track)
    is_reversed = np.repeat(np.add.reduceat(alignment, starts) < 0, lengths)

    rows = np.zeros(len(trace), RACER)
    rows["course"], rows["search_arc"] = is_reversed, np.where(is_reversed, track.length - arcs, arcs)
    rows["arc"][starts] = arcs[starts] if start_lines is None else np.multiply(start_lines, track.length)
    states, yaw = np.zeros(len(trace), CAR_STATE), np.radians(trace["yaw"])
    states["x"], states["y"] = trace["x"] - NOSE * np.cos(yaw), trace["y"] - NOSE * np.sin(yaw)
    states["yaw"] = yaw
    _follow_poses(*pack([track]), states, np.isin(np.arange(len(trace)), starts), rows)

    rows["episode"], rows["steps"], rows["clock"] = trace["episode"], trace["steps"], 1 + np.arange(len(rows))
    rows["steering_deg"], rows["speed"] = trace["steer"], trace["throttle"]
    rows["status"], rows["driven"] = trace["episode_status"], ~np.isin(trace["episode_status"], _NOT_DRIVEN)
    if start_lines is None:
        rows["progress"], rows["advance"][starts] = trace["progress"], 0.0
    return Steps(rows.reshape(-1, 1, 1), np.zeros((len(rows), 1, 0), OBJECT))


def _nearest_arcs(trace: np.ndarray, track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Roughly where on the track each pose is, and the cosine of its angle to the track's direction."""
    if (mismatch := np.abs(trace["track_len"] - track.length)).max() > _LENGTH_TOLERANCE:
        raise InputError(
            f"The trace was driven on a track of {trace['track_len'][mismatch.argmax()]:.2f} m, "
            f"and {track.name} is {track.length:.2f} m long."
        )
    arcs = np.linspace(0, track.length, math.ceil(track.length / 0.05))
    points = track.points_at(arcs)[:, :2]
    distances, nearest = KDTree(points).query(np.column_stack([trace["x"], trace["y"]]))
    if np.median(distances) > track.width:
        raise InputError(f"The trace does not lie on {track.name}: most of its poses are off the road.")
    dx, dy = np.gradient(points, axis=0)[nearest].T
    return arcs[nearest], np.cos(np.radians(trace["yaw"]) - np.arctan2(dy, dx))


@kernel
def _follow_poses(
    table: np.ndarray, waypoints: np.ndarray, states: np.ndarray, is_start: np.ndarray, rows: np.ndarray
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        row.lap_length = table[row.course].length
        if not is_start[i]:
            before = rows[i - 1]
            row.arc, row.travelled = before.arc, before.travelled
            if math.hypot(states[i].x - before.x, states[i].y - before.y) <= _LEAP:
                row.search_arc = before.arc
        follow(table[row.course], waypoints, row, states[i])


def rescore(trace: np.ndarray, steps: Steps, reward: Reward) -> list[EpisodeScore]:
    """Each episode's total under a new reward, beside the logged one."""
    starts = episode_starts(trace)
    ends = np.append(starts[1:], len(trace))
    old, new = (
        np.add.reduceat(rewards, starts).tolist() for rewards in (trace["reward"], reward(steps).ravel())
    )
    return [
        EpisodeScore(
            int(last["episode"]),
            count,
            float(last["progress"]),
            Status(last["episode_status"]).trace_name,
            *totals,
        )
        for last, count, *totals in zip(trace[ends - 1], (ends - starts).tolist(), old, new, strict=True)
    ]
