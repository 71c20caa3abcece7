"""The built-in rewards."""

import math
from collections.abc import Sequence

import numpy as np

from racecar_rl.kernels import Record, device, kernel
from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.status import is_incident
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.track.course import nearest_borders, pack
from racecar_rl.track.track import Track

BUILTIN_REWARDS = ("progress", "centre-line", "lap-time")

INCIDENT_COST = 10.0
WHEELS_COST = (3.0, 3.0, 1.5, 1.5, 0.0)
"""By the number of wheels on the road. A policy that may cut corners for free leaves itself no margin."""
LAST_WHEEL_COST = 1.0


@device
def _progress(row: Record) -> float:
    """Speed along the centre line, in m/s, less costs for an incident and for wheels off the road."""
    return (
        row.advance * STEP_HZ
        - WHEELS_COST[row.wheels_on]
        - (INCIDENT_COST if is_incident(row.status) else 0.0)
    )


@device
def _lap_time(row: Record) -> float:
    """The same, but the whole road is free to use, and only the last wheel on it is a warning."""
    return (
        row.advance * STEP_HZ
        - LAST_WHEEL_COST * (row.wheels_on <= 1)
        - INCIDENT_COST * is_incident(row.status)
    )


@device
def _centre_line(course: Record, waypoints: np.ndarray, row: Record) -> float:
    """Three bands round the centre line. DeepRacer logs this one in every evaluation."""
    inner_x, inner_y, outer_x, outer_y = nearest_borders(course, waypoints, row.arc)
    share = row.off_centre / math.hypot(inner_x - outer_x, inner_y - outer_y)
    return 1.0 if share <= 0.1 else 0.5 if share <= 0.25 else 0.1 if share <= 0.5 else 0.001


@kernel
def _score(
    which: int, table: np.ndarray, waypoints: np.ndarray, rows: np.ndarray, rewards: np.ndarray
) -> None:
    for i in range(len(rows)):
        score_step(i, which, table, waypoints, rows, rewards)


@device
def score_step(
    i: int, which: int, table: np.ndarray, waypoints: np.ndarray, rows: np.ndarray, rewards: np.ndarray
) -> None:
    row = rows[i]
    if not row.driven:
        rewards[i] = 0.0
    elif which == 1:
        rewards[i] = _centre_line(table[row.course], waypoints, row)
    else:
        rewards[i] = _progress(row) if which == 0 else _lap_time(row)


class BuiltinReward(Reward):
    def __init__(self, name: str, tracks: Sequence[Track]) -> None:
        self.which, self._courses = BUILTIN_REWARDS.index(name), pack(tracks)

    def __call__(self, steps: Steps, scene: str = "training") -> np.ndarray:
        rewards = np.zeros(steps.rows.shape)
        _score(self.which, *self._courses, steps.rows.ravel(), rewards.ravel())
        return rewards
