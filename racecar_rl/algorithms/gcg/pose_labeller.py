"""Judges and records a car that nothing here moves, from its pose and a map of the track."""

import math
from typing import NamedTuple

import numpy as np

from racecar_rl.algorithms.gcg.cars import CarFault, Tape
from racecar_rl.race.incidents import STILL_STEPS
from racecar_rl.race.pose import Pose
from racecar_rl.race.progress import follow_all
from racecar_rl.race.state import RACER, WORLD, snapshot
from racecar_rl.race.status import Status
from racecar_rl.sim.car import LENGTH
from racecar_rl.sim.interface import CAR_STATE, STEP_HZ
from racecar_rl.store.rollouts import Episode
from racecar_rl.track.course import directed, pack
from racecar_rl.track.track import Track

LONGEST_GAP, MOST_STEPS = 0.3, 1000
MOVING, STANDING = 0.3, 0.03
"""Speeds. No brake takes a car from one to the other within a step."""


class Sensed(NamedTuple):
    stamp: float
    frame: np.ndarray
    """Pooled."""
    pose: Pose
    """On the track's map."""
    speed: float
    yaw_rate: float = 0.0


class PoseLabeller:
    def __init__(self, track: Track, reverse: bool) -> None:
        self.tape, self._courses, self.course = Tape([track]), pack([track]), directed([track])[reverse]
        self._arcs = np.linspace(0, track.length, math.ceil(track.length / 0.1))
        self._centre = self.course.points_at(self._arcs)[:, :2]
        self._world, self._row = np.zeros(1, WORLD), np.zeros(1, RACER)
        self._world["course"], self._world["playing"], self._stamp = reverse, True, 0.0

    def locate(self, sensed: Sensed) -> np.ndarray:
        """RACER [1], for an episode that would start here."""
        self._row = row = np.zeros(1, RACER)
        row["search_arc"] = self._arcs[np.hypot(*(self._centre - sensed.pose[:2]).T).argmin()]
        row["course"], row["lap_length"], row["action"], row["hit"] = self._world["course"], np.inf, -1, -1
        self._follow(sensed)
        row["travelled"] = row["advance"] = row["moved"] = 0
        row["lap_length"] = self.course.length - (
            0 if self.course.is_loop else min(row["arc"][0], LENGTH) + 1e-6
        )
        return row

    def add(self, sensed: Sensed, controls: np.ndarray) -> list[Episode]:
        """A step: what was sensed, and the steering in degrees and speed that answered it."""
        gap, self._stamp = sensed.stamp - self._stamp, sensed.stamp
        if not len(self.tape):
            row, status = self.locate(sensed), Status.IN_PROGRESS
        elif not 0 < gap <= LONGEST_GAP:
            raise CarFault(f"its frames jumped by {gap:.2f} s")
        else:
            row, before = self._row, float(self._row["measured_speed"][0])
            self._follow(sensed)
            row["progress"] = np.minimum(100 * row["travelled"] / row["lap_length"], 100)
            row["advance"] /= gap * STEP_HZ
            status = self._judge(row[0], before)
        row["steering_deg"], row["speed"], row["wall_clock"] = *controls, sensed.stamp
        row["steps"], row["status"], row["driven"] = len(self.tape) + 1, status, True
        row["lap_done"] = status == Status.LAP_COMPLETE
        row["done"] = row["last"] = status != Status.IN_PROGRESS
        return self.tape.add(sensed.frame, snapshot(row))

    def _follow(self, sensed: Sensed) -> None:
        state = np.array([[(*sensed.pose, sensed.speed, 0, sensed.yaw_rate, 0)]], CAR_STATE)
        follow_all(*self._courses, self._world, self._row[None], state)

    def _judge(self, car: np.void, speed_before: float) -> Status:
        """As in a race, but nothing here knows of obstacles. A crash shows as a dead stop under power."""
        held = car["speed"] > MOVING and abs(car["measured_speed"]) < STANDING
        car["still_steps"] = (car["still_steps"] + 1) * held
        car["reverse_steps"] = (car["reverse_steps"] + 1) * (car["advance"] < 0 and car["speed"] > 0)
        for status, holds in (
            (Status.LAP_COMPLETE, car["progress"] >= 100),
            (Status.TIME_UP, not self.course.is_loop and car["arc"] >= self.course.length),  # it began midway
            (Status.CRASHED, held and speed_before > MOVING),
            (Status.OFF_TRACK, car["wheels_on"] == 0),
            (Status.IMMOBILIZED, car["still_steps"] >= STILL_STEPS),
            (Status.REVERSED, car["reverse_steps"] >= STILL_STEPS),
            (Status.TIME_UP, len(self.tape) + 1 >= MOST_STEPS),
        ):
            if holds:
                return status
        return Status.IN_PROGRESS
