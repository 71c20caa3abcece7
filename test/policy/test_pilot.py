import math

import numpy as np
import pytest

from racecar_rl.policy.pilot import Pilot
from racecar_rl.race.driving import Decision, Policy
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor


class Reckless(Policy):
    def __init__(self, *sensors):
        self.sensors = sensors

    def act(self, observation):
        self.seen = observation
        return Decision(np.array([[60.0, 0.0]]))


def frame(*rgb):
    return np.full(SENSOR_SHAPES[Sensor.COLOUR], rgb, np.uint8)


def test_each_frame_is_answered_once_within_deepracers_limits():
    pilot = Pilot(policy := Reckless(Sensor.CAMERA))
    pilot.sense("left", 1.0, frame(100, 0, 0))
    assert pilot.decide() == pytest.approx((math.radians(30), 0.1))
    assert pilot.decide() is None
    assert np.array_equal(policy.seen[Sensor.CAMERA], np.full((1, 120, 160, 1), 29))


def test_a_pair_is_answered_when_both_frames_are_of_one_moment():
    pilot = Pilot(policy := Reckless(Sensor.STEREO, Sensor.LIDAR))
    pilot.sense("scan", 1.0, np.ones(64, np.float32))
    pilot.sense("right", 1.0, frame(0, 0, 0))
    pilot.sense("left", 1.067, frame(100, 0, 0))
    assert pilot.decide() is None
    pilot.sense("right", 1.067, frame(0, 100, 0))
    assert pilot.decide()
    assert policy.seen[Sensor.STEREO][0, 0, 0].tolist() == [30, 59]
    assert policy.seen[Sensor.LIDAR].shape == (1, 64)


def test_a_feed_is_stale_when_missing_old_or_from_before_a_restart():
    pilot = Pilot(Reckless(Sensor.CAMERA, Sensor.LIDAR))
    pilot.sense("left", 5.0, frame(0, 0, 0))
    assert pilot.stale_feeds(5.1) == ["scan"]
    assert pilot.stale_feeds(5.4) == pilot.stale_feeds(0.0) == ["left", "scan"]
