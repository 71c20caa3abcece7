"""A car that runs in its own time, cannot be put anywhere, and may fall silent."""

import contextlib
import math
from typing import Protocol

import numpy as np

from racecar_rl.algorithms.gcg.cars import CarFault, Cars
from racecar_rl.algorithms.gcg.pose_labeller import STANDING, PoseLabeller, Sensed
from racecar_rl.console import log, wait_for
from racecar_rl.errors import RacecarError
from racecar_rl.kernels import clip
from racecar_rl.race.driving import Policy
from racecar_rl.race.pose import Pose
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.car import MAX_STEERING
from racecar_rl.sim.interface import STEP_HZ
from racecar_rl.store.rollouts import Episode
from racecar_rl.track.track import Track

HEALTH_PERIOD = 0.25
BACKING_SPEED, BACKING_SECONDS, MOST_BACKING_SECONDS = 0.8, 1.0, 20.0
_AIM_BEHIND, _ASKEW, _WOBBLE = 0.6, 0.6, 0.15
"""Metres, radians and radians."""


class Link(Protocol):
    def sense(self) -> Sensed:
        """The next step's. Raises CarFault if it is late."""

    def command(self, steering: float, speed: float) -> None:
        """Radians and m/s."""


class RealCar(Cars):
    """Each episode starts from rest. The pose makes labels and steers it backwards; no policy sees it."""

    def __init__(self, link: Link, track: Track, reverse: bool, timeout: float, seed: int = 0) -> None:
        self._link, self._labeller, self._timeout = link, PoseLabeller(track, reverse), timeout
        self.tapes, self._random, self._crashed = [self._labeller.tape], np.random.default_rng(seed), False

    def step(self, policy: Policy) -> list[Episode]:
        if not self.unfinished_steps:
            self._make_ready()
            policy.reset(np.ones(1, bool))
        sensed = self._link.sense()
        policy.read_odometry(np.array([[sensed.speed, sensed.yaw_rate]], np.float32))
        controls = policy.act({Sensor.POOLED_CAMERA: sensed.frame[None, ..., None]}).controls[0]
        if episodes := self._labeller.add(sensed, controls):
            self._crashed = episodes[0].ending == "crash"
            self.stop()
        else:
            self._link.command(math.radians(controls[0]), float(controls[1]))
        return episodes

    def stop(self) -> None:
        self._link.command(0.0, 0.0)

    def recover(self, fault: CarFault, timeout: float) -> None:
        self.stop()
        log.warning(
            "Stopped the car: %s. The %d steps of its episode are discarded.", fault, self.unfinished_steps
        )
        self._labeller.tape.discard()
        self.wait_until_healthy(timeout)
        log.info("The car is healthy, and drives on.")

    def wait_until_healthy(self, timeout: float) -> None:
        def is_healthy() -> bool:
            self.stop()
            with contextlib.suppress(CarFault):
                return bool(self._link.sense())
            return False

        wait_for("the car's camera and pose", is_healthy, timeout, HEALTH_PERIOD)

    def _make_ready(self) -> None:
        sensed = self._halt()
        if self._crashed or not self._can_start(sensed):
            sensed = self._back_away(sensed)
        if not self._can_start(sensed):
            log.warning("The car cannot back on to the track. Put it there, facing the way that it drives.")
            wait_for(
                "the car to be put on the track", lambda: self._can_start(self._halt()), self._timeout, 0
            )

    def _halt(self) -> Sensed:
        for _ in range(round(MOST_BACKING_SECONDS * STEP_HZ)):
            self.stop()
            if abs((sensed := self._link.sense()).speed) < STANDING:
                self.stop()
                return sensed
        raise RacecarError("The car does not stop. Is another node driving it?")

    def _back_away(self, sensed: Sensed) -> Sensed:
        """With random steering, about what leads to the centre line: a track has no walls to keep it in."""
        wobble, self._crashed = self._random.uniform(-_WOBBLE, _WOBBLE), False
        for step in range(round(MOST_BACKING_SECONDS * STEP_HZ)):
            if step >= BACKING_SECONDS * STEP_HZ and self._can_start(sensed, wheels=4):
                break
            aim = self._on_centre_line(sensed, -_AIM_BEHIND).seen_from(sensed.pose)
            steering = clip(math.atan2(aim.y, -aim.x) + wobble, -MAX_STEERING, MAX_STEERING)
            self._link.command(steering, -BACKING_SPEED)
            sensed = self._link.sense()
        return self._halt()

    def _can_start(self, sensed: Sensed, wheels: int = 2) -> bool:
        car = self._labeller.locate(sensed)[0]
        ahead = self._on_centre_line(sensed, 0.0).seen_from(sensed.pose)
        return car["wheels_on"] >= wheels and abs(ahead.yaw) < _ASKEW * 4 / wheels and car["progress"] < 100

    def _on_centre_line(self, sensed: Sensed, ahead: float) -> Pose:
        course = self._labeller.course
        arcs = self._labeller.locate(sensed)["arc"] + ahead + np.array([-0.05, 0.05])
        a, b = course.points_at(arcs % course.length if course.is_loop else arcs.clip(0, course.length))
        return Pose((a[0] + b[0]) / 2, (a[1] + b[1]) / 2, math.atan2(b[1] - a[1], b[0] - a[0]))
