import math

import numpy as np
import pytest

from racecar_rl.race.joints import HINGES, WHEELS, Joints
from racecar_rl.race.pose import Pose
from racecar_rl.settings.resolve import resolve_simulation
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.car import LENGTH, WIDTH
from racecar_rl.sim.interface import Sensor
from racecar_rl.workers.practice import plan_practice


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
    for _ in range(60):
        car.joints.command_velocity(speed, 0.4)
        drive.step()
    assert (car.speed, car.yaw_rate) == pytest.approx((speed, 0.4), rel=0.02)
    assert middle(drive).then(car.odometry) == pytest.approx(car.pose)


@pytest.mark.parametrize(("clearance", "passes"), [(0.01, True), (-0.01, False)])
def test_a_box_stops_only_a_car_that_touches_it(clearance, passes):
    drive = start(obstacles=1)
    (car,), (box,) = drive.cars, drive.obstacles
    drive.teleport(box, middle(drive))
    drive.teleport(car, box.pose.then(Pose(-2.0, 0.15 + WIDTH / 2 + clearance)))
    run(drive, 45, 4.0)
    assert (car.pose.x > box.pose.x - 0.2 - LENGTH / 2) == passes


def test_cars_that_meet_head_on_stop_and_can_back_away():
    drive = start(cars=2)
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
