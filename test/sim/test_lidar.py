import numpy as np
import pytest
from pytest import approx

from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.interface import CarSpec, Mode, Shape
from support.tracks import straight

SCANNER = CarSpec(sensors=(Sensor.LIDAR,))
ANGLES = np.radians(30 + 300 * np.arange(64) / 63)
REAR, LEFT = [31, 32], 13
"""The rays at 180 degrees less and plus 2.4, and the one at 91.9."""


def ranges(reading):
    return reading.observations[0][Sensor.LIDAR]


@pytest.fixture
def scan(stage_with):
    """The mean of many scans from a lidar at (5, 0), with the walls at x = -0.9, 10.9 and y = -1.4, 1.4."""

    def scan(*objects, yaw=0.0):
        stage = stage_with(worlds=400, cars=(SCANNER,), objects=tuple(shape for shape, _ in objects))
        stage.objects[:] = [pose for _, pose in objects]
        return ranges(stage.place(5 - 0.0291 * np.cos(yaw), -0.0291 * np.sin(yaw), yaw)).mean(axis=0)

    return scan


@pytest.mark.parametrize("yaw", [0, 1, -2.5])
def test_rays_run_from_the_left_round_the_rear_to_the_walls(scan, yaw):
    expected = np.minimum(5.9 / np.abs(np.cos(ANGLES + yaw)), 1.4 / np.abs(np.sin(ANGLES + yaw)))
    assert scan(yaw=yaw) == approx(expected, abs=0.002)


def test_a_box_on_the_left_shortens_only_the_rays_that_meet_it(scan):
    seen = scan((Shape.BOX, (5, 1, 0)))
    assert np.flatnonzero(seen < scan() - 0.01).tolist() == [10, 11, 12, 13, 14, 15]
    assert seen[LEFT] == approx(0.85 / np.sin(ANGLES[LEFT]), abs=0.002)
    assert scan((Shape.BOX, (5, 1, np.pi / 2)))[LEFT] == approx(0.8, abs=0.002)


def test_the_nearer_of_a_box_and_a_cars_cabin_hides_the_other(scan):
    assert scan((Shape.BOX, (4, 0, 0)), (Shape.CAR, (3, 0, 0)))[REAR] == approx([0.8, 0.8], abs=0.003)
    assert scan((Shape.BOX, (3, 0, 0)), (Shape.CAR, (4, 0, 0)))[REAR] == approx([0.95, 0.95], abs=0.003)


def test_another_racer_is_seen(stage_with):
    stage = stage_with(cars=(SCANNER, CarSpec()))
    assert ranges(stage.place(x=[5, 4]))[0, REAR] == approx([0.98, 0.98], abs=0.04)


def test_nothing_is_seen_straight_ahead(scan):
    assert np.array_equal(scan((Shape.BOX, (5.5, 0, 0))), scan())


def test_ranges_lie_between_the_limits_or_are_infinite(stage_with, scan):
    assert scan((Shape.BOX, (5, 0.26, 0)))[LEFT] == approx(0.15, abs=1e-4)
    stage = stage_with(tracks=(straight(30),), worlds=2, cars=(SCANNER,))
    near, far = ranges(stage.place(x=[[11], [11.2]]))[:, REAR]
    assert near == approx([11.94, 11.94], abs=0.04)
    assert np.isposinf(far).all()


def test_the_noise_is_a_centimetre_and_follows_the_seed(stage_with):
    first, second, third = (
        ranges(stage_with(worlds=100, cars=(SCANNER,), seed=s).place()) for s in (1, 2, 1)
    )
    assert (first - first.mean(axis=0)).std() == approx(0.01, rel=0.05)
    assert np.array_equal(first, third)
    assert (first != second).mean() > 0.99


def test_there_are_ten_scans_a_second_and_a_new_one_on_being_placed(stage_with):
    stage = stage_with(cars=(SCANNER,))
    scans = [
        ranges(stage.place()),
        *(ranges(stage.step(Mode.HOLD)) for _ in range(15)),
        ranges(stage.place()),
    ]
    assert np.diff(scans, axis=0).any(axis=(1, 2)).tolist() == [False, True, True] * 5 + [True]
