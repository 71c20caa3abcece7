import math

import numpy as np
import pytest

from racecar_rl.evaluation.practice import plan_practice
from racecar_rl.race.joints import HINGES, WHEELS, Joints
from racecar_rl.race.pose import Pose
from racecar_rl.settings.resolve import resolve_simulation
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.car import LENGTH, WIDTH

STRAIGHT = {"car_version": 5}
"""An older car, which holds its line to the millimetre at full throttle."""


def start(**flags):
    simulator = BuiltinSimulator()
    simulator.unpause()
    return plan_practice(resolve_simulation(flags)).start(simulator)


def middle(drive):
    x0, y0, x1, y1 = drive.track.field
    return Pose((x0 + x1) / 2, (y0 + y1) / 2)


def run(drive, steps, *speeds):
    for _ in range(steps):
        for car, speed in zip(drive.cars, speeds, strict=False):
            car.joints.command_velocity(speed, 0.0)
        drive.step()


def test_a_command_lasts_for_the_timeout():
    joints = Joints("deepracer", timeout=0.2)
    joints.command(WHEELS[0], 10.0)
    joints.command(WHEELS[1], 30.0)
    joints.command(HINGES[0], 1e308)
    steering, speeds = zip(*(joints.step() for _ in range(4)), strict=True)
    assert speeds == pytest.approx([0.7, 0.7, 0.7, 0.0])
    assert steering == pytest.approx([math.radians(30)] * 4)


def test_only_joints_in_use_are_waited_for():
    joints = Joints("deepracer", timeout=0.2)
    assert joints.answered
    joints.command(WHEELS[0], 1.0)
    joints.command(HINGES[0], 0.0)
    joints.step()
    joints.command(WHEELS[0], 1.0)
    assert not joints.answered
    joints.command(HINGES[0], 0.0)
    assert joints.answered


@pytest.mark.parametrize("version", [None, 1, 5, 6])
@pytest.mark.parametrize("speed", [0.3, -0.3])
def test_a_car_settles_at_the_velocity_asked_for(version, speed):
    drive = start(car_version=version)
    (car,) = drive.cars
    drive.teleport(car, middle(drive))
    velocities = []
    for _ in range(75):
        car.joints.command_velocity(speed, 0.4)
        drive.step()
        velocities.append((car.speed, car.yaw_rate))
    assert np.mean(velocities[60:], axis=0) == pytest.approx((speed, 0.4), rel=0.02 if version else 0.06)
    assert middle(drive).then(car.odometry) == pytest.approx(car.pose)


@pytest.mark.parametrize(("clearance", "passes"), [(0.01, True), (-0.01, False)])
def test_a_box_stops_only_a_car_that_touches_it(clearance, passes):
    drive = start(obstacles=1, **STRAIGHT)
    (car,), (box,) = drive.cars, drive.obstacles
    drive.teleport(box, middle(drive))
    drive.teleport(car, box.pose.then(Pose(-2.0, 0.15 + WIDTH / 2 + clearance)))
    run(drive, 45, 4.0)
    assert (car.pose.x > box.pose.x - 0.2 - LENGTH / 2) == passes


def test_cars_that_meet_head_on_stop_and_can_back_away():
    drive = start(cars=2, **STRAIGHT)
    left, right = drive.cars
    drive.teleport(left, middle(drive).then(Pose(-2.0)))
    drive.teleport(right, middle(drive).then(Pose(2.0, 0.0, math.pi)))
    run(drive, 60, 4.0, 4.0)
    assert LENGTH <= right.pose.x - left.pose.x < LENGTH + 0.1
    run(drive, 15, -1.0)
    assert right.pose.x - left.pose.x > LENGTH + 0.5


def test_bots_drive_until_a_car_is_in_the_way():
    drive = start(race_type="HEAD_TO_BOT", bot_speed=1)
    (car,), bot, first = drive.cars, drive.bots[0], [body.pose for body in drive.bodies]
    run(drive, 15)
    assert math.hypot(*bot.velocity[:2]) == pytest.approx(1, abs=0.3)
    ahead = bot.pose
    drive.reset()
    assert [body.pose for body in drive.bodies] == first
    drive.teleport(car, ahead)
    run(drive, 60)
    assert 0.25 < math.dist(bot.pose[:2], car.pose[:2]) < 0.5


def test_looking_does_not_disturb_a_car():
    watched, alone = start(), start()
    for _ in range(10):
        for drive in (watched, alone):
            run(drive, 1, 1.0)
        assert np.ptp(watched.sense(watched.cars[0], Sensor.COLOUR)) > 100
    assert watched.cars[0].pose == alone.cars[0].pose


@pytest.mark.parametrize(("speed", "yaw_rate"), [(1.0, -1.0), (2.0, 2.5), (1.0, 1e308), (1e-320, 1.0)])
def test_todays_car_turns_as_asked_or_else_as_hard_as_it_can(speed, yaw_rate):
    drive, velocities = start(), []
    (car,) = drive.cars
    drive.teleport(car, middle(drive))
    for _ in range(45):
        car.joints.command_velocity(speed, yaw_rate)
        drive.step()
        velocities.append((car.speed, car.yaw_rate))
    tightest = speed / 0.55  # the URDF's radius at full lock
    expected = speed, min(yaw_rate, tightest)
    assert np.mean(velocities[15:], axis=0) == pytest.approx(
        expected, rel=0.05 if yaw_rate < tightest else 0.25
    )
