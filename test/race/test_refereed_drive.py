"""A race among cars that are driven through their joints."""

import math

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.evaluation.live_race import LiveRace
from racecar_rl.evaluation.practice import plan_practice
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.joints import joint_targets
from racecar_rl.race.pose import Pose
from racecar_rl.race.status import Status
from racecar_rl.settings.resolve import resolve_simulation
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.video.recorder import Recorder


def start(**flags):
    simulator, practice = BuiltinSimulator(), plan_practice(resolve_simulation({"laps": 1} | flags))
    simulator.unpause()
    return simulator, practice, practice.start(simulator)


def command(car, steering, speed):
    for joint, target in joint_targets(steering, speed).items():
        car.joints.command(joint, target)


@pytest.mark.parametrize("condition", ["all", "any"])
def test_the_same_commands_are_judged_as_in_an_evaluation(condition):
    flags = {"cars": 2, "bots": 2, "obstacles": 2, "resets": 6, "done_condition": condition}
    simulator, practice, drive = start(**flags)
    env = RaceEnv(simulator, "race", [practice.track], practice.rules, 1, list(practice.cars.values()))
    env.reset(0, 1)
    for _ in range(5):
        drive.step()  # waiting on the grid changes nothing
    controls, steps = np.array([[[0.0, 1.0], [5.0, 2.0]]]), []
    while env.playing:
        assert not drive.finished
        for car, (steering_deg, speed) in zip(drive.cars, controls[0], strict=True):
            command(car, math.radians(steering_deg), speed)
        drive.step()
        steps.append(env.step(controls))
    assert drive.finished
    rows, objects = (np.concatenate(part) for part in zip(*steps, strict=True))
    assert {Status.CRASHED, Status.OFF_TRACK, Status.PAUSE} <= set(rows["status"].flat)
    for field in ("status", "x", "y", "progress", "resets", "steering_deg", "speed"):
        assert drive.judged.rows[field] == pytest.approx(rows[field])
    assert drive.judged.objects["x"] == pytest.approx(objects["x"])


def test_nothing_moves_until_every_car_is_commanded_and_a_reset_waits_again():
    _, _, drive = start(cars=2, bots=1)
    grid = [body.pose for body in drive.bodies]
    for _ in range(2):
        for drivers in (drive.cars[:1], drive.cars):
            for _ in range(10):
                for car in drivers:
                    command(car, 0.0, 1.0)
                drive.step()
            moved = [
                math.dist(a[:2], body.pose[:2]) > 0.01 for a, body in zip(grid, drive.bodies, strict=True)
            ]
            assert moved == [len(drivers) == 2] * 3
        assert drive.race_steps == 10
        assert not drive.teleport(drive.cars[0], Pose(*drive.track.centre[5]))
        drive.restart()


def test_a_car_whose_driver_has_gone_retires(tmp_path):
    simulator, practice, drive = start(resets=2, video=False, out=str(tmp_path))
    race = LiveRace(practice.card, drive)
    race.step()
    command(drive.cars[0], 0.0, 0.0)
    while not drive.finished:
        race.step()
        assert drive.steps < 100
    (car,) = race.save(simulator, Recorder(), filmed=True).cars
    assert [(lap.status, lap.incidents, lap.resets) for lap in car.laps] == [("Immobilized", 3, 2)]
    assert car.summary == race.standings()[0].summary
    assert (car.name, car.videos) == ("racecar", [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"resets": 3}, "resets is for a race. Give laps"),
        ({"laps": 0}, "laps cannot be"),
        ({"laps": 1, "names": "a,b"}, "more than there are cars"),
        ({"model_cars": "racecar"}, "needs a model"),
        ({"model": "pretrained", "cars": 2, "model_cars": "racecar"}, "the cars are: racecar_0, racecar_1"),
    ],
)
def test_a_race_that_cannot_be_held_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        plan_practice(resolve_simulation(flags))


@pytest.mark.parametrize(
    ("wait", "awaited"), [({}, ("racecar_1",)), ({"wait_for_commands": True}, ("racecar_0", "racecar_1"))]
)
def test_time_waits_for_the_users_node_only_if_asked(wait, awaited):
    flags = {"model": "pretrained", "cars": 2, "model_cars": "racecar_1"}
    assert plan_practice(resolve_simulation(flags | wait)).awaited == awaited
