"""Drives one car with a policy, from full-size frames and scans that come when they please, or not at all."""

import math

import numpy as np
from PIL import Image

from racecar_rl.kernels import clip
from racecar_rl.race.driving import Policy
from racecar_rl.settings.sensors import SENSOR_SHAPES, Observation, Sensor
from racecar_rl.sim.appearance import to_grey
from racecar_rl.sim.car import MAX_SPEED, MAX_STEERING, MIN_SPEED
from racecar_rl.sim.interface import STEP_HZ

STALE_SECONDS = 0.3


class Pilot:
    """Its `feeds` are those of "left", "right", "scan" and "odometry" that the policy needs."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._cameras = ("left", "right") if Sensor.STEREO in policy.sensors else ("left",)
        self.feeds = self._cameras + (("scan",) if Sensor.LIDAR in policy.sensors else ())
        self.feeds += ("odometry",) if policy.uses_odometry else ()
        self._stamps = dict.fromkeys(self.feeds, -math.inf)
        self._readings: dict[str, np.ndarray] = {}
        self._answered = math.nan

    def sense(self, feed: str, stamp: float, reading: np.ndarray) -> None:
        """An RGB frame, lidar ranges, or speed and yaw rate, and when it was taken."""
        self._stamps[feed], self._readings[feed] = stamp, reading

    def stale_feeds(self, now: float) -> list[str]:
        """A reading from the future is from before a simulator started again."""
        return [feed for feed, stamp in self._stamps.items() if abs(now - stamp) > STALE_SECONDS]

    def reset(self) -> None:
        """The car has been stopped."""
        self._policy.reset(np.ones(1, bool))

    def decide(self) -> tuple[float, float] | None:
        """Steering in radians and speed, once for each frame or pair. Every feed must have been sensed."""
        stamps = [self._stamps[camera] for camera in self._cameras]
        if stamps[0] == self._answered or max(stamps) - min(stamps) > 0.5 / STEP_HZ:
            return None
        if self._policy.uses_odometry:
            if stamps[0] - self._stamps["odometry"] > 0.5 / STEP_HZ:
                return None  # that of the frame's own step is still to come
            self._policy.read_odometry(self._readings["odometry"][None])
        self._answered = stamps[0]
        steering_deg, speed = self._policy.act(self._observation()).controls[0].tolist()
        steering = clip(math.radians(steering_deg), -MAX_STEERING, MAX_STEERING)
        return steering, clip(speed, MIN_SPEED, MAX_SPEED)

    def _observation(self) -> Observation:
        frames = grey_frames([self._readings[camera] for camera in self._cameras])
        return {
            sensor: (self._readings["scan"] if sensor is Sensor.LIDAR else frames)[None]
            for sensor in self._policy.sensors
        }


def grey_frames(frames: list[np.ndarray]) -> np.ndarray:
    """One RGB frame or a pair, of any size, as a policy takes them."""
    return np.dstack([to_grey(_shrink(frame), len(frames) == 2) for frame in frames])


def _shrink(frame: np.ndarray) -> np.ndarray:
    """With DeepRacer's own filter, which averages where OpenCV's of that name would skip pixels."""
    rows, columns, _ = SENSOR_SHAPES[Sensor.CAMERA]
    return np.asarray(Image.fromarray(frame).resize((columns, rows), Image.Resampling.BILINEAR))
