"""The driver on a car that runs freely, with the topics' link replaced by a direct one."""

import itertools
import math
import os
import signal
import sys

import numpy as np
import pytest

from racecar_rl.algorithms.gcg.cars import CarFault
from racecar_rl.algorithms.gcg.pose_labeller import PoseLabeller, Sensed
from racecar_rl.algorithms.gcg.real_car import RealCar
from racecar_rl.algorithms.gcg.recording import keep, watched
from racecar_rl.algorithms.gcg.remote_driver import RemoteDriver
from racecar_rl.errors import RacecarError
from racecar_rl.race.driving import Decision, Policy, odometry_of
from racecar_rl.race.free_drive import FreeDrive
from racecar_rl.race.joints import joint_targets
from racecar_rl.race.pose import Pose
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import STEP_HZ, CarSpec
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import Episode, Rollouts
from racecar_rl.track.load import load_track
from racecar_rl.training.run_setup import open_for_training

TRACK = load_track("oval")


class Link:
    def __init__(self, silent=(), reverse=False, **objects):
        (simulator := BuiltinSimulator()).unpause()
        rules = Rules(objects=ObjectOptions(**objects), reverse=reverse)
        self.drive = FreeDrive(simulator, TRACK, rules, {"racecar": CarSpec()}, 0.3)
        self.car, self.silent, self.speeds = self.drive.cars[0], silent, {}

    def sense(self):
        self.drive.step()
        if self.drive.steps in self.silent:
            raise CarFault("silence")
        frame = self.drive.sense(self.car, Sensor.POOLED_CAMERA)[..., 0]
        return Sensed(self.drive.steps / STEP_HZ, frame, self.car.pose, self.car.speed)

    def command(self, steering, speed):
        self.speeds[self.drive.steps] = speed
        for joint, target in joint_targets(steering, speed).items():
            self.car.joints.command(joint, target)


class Steady(Policy):
    def __init__(self, *controls):
        self.controls = np.array([controls], float)

    def act(self, observation):
        return Decision(self.controls)


def next_episode(robot, policy):
    return next(filter(None, (robot.step(policy) for _ in range(2000))))[0]


@pytest.fixture
def job(tmp_path):
    flags = {"algorithm": "gcg", "collect": "apart", "steps": 100, "save_every": 40, "out": tmp_path}
    with open_for_training(flags | {"track": "oval"}) as job:
        yield job


@pytest.mark.parametrize("reverse", [False, True])
def test_it_backs_on_to_the_road_after_each_crash_and_labels_left_as_positive(reverse):
    robot = RealCar(link := Link(reverse=reverse), TRACK, reverse, timeout=1)
    for steering, speed in itertools.product((30, -30, 15, -15), (1, 2)):
        driven = next_episode(robot, Steady(steering, speed))
        assert driven.rows["status"][-1] == Status.OFF_TRACK
        assert driven.rows["wheels_on"][0] >= 2
        assert abs(driven.cues["speed"][0]) < 0.05 < driven.cues["progress"][3]
        assert driven.cues["collision"].tolist() == [0] * (driven.steps - 1) + [1]
        if abs(steering) == 30:
            assert driven.cues["lane"][-1] * steering > 0 < driven.cues["heading"][-1] * steering
    assert min(link.speeds.values()) < 0


def test_a_policy_reads_the_odometry_that_its_episode_stores():
    policy, read = Steady(30, 1), []
    policy.read_odometry = read.extend
    driven = next_episode(RealCar(Link(), TRACK, False, timeout=1), policy)
    np.testing.assert_array_equal(read, odometry_of(driven.rows))
    assert np.max(read) > 0.5


def test_a_dead_stop_at_a_box_is_a_crash():
    link = Link(obstacles=1)
    link.drive.teleport(link.drive.obstacles[0], link.car.pose.then(link.car.pose._make((1.2, 0, 0))))
    robot = RealCar(link, TRACK, False, timeout=1)
    assert [next_episode(robot, Steady(0, 1)).rows["status"][-1] for _ in range(2)] == [Status.CRASHED] * 2


def test_a_dropout_stops_the_car_and_leaves_no_partial_episode(job):
    RemoteDriver(job).drive(RealCar(link := Link(silent=(6, 7)), TRACK, False, timeout=5))
    assert link.speeds[5] > 0 == link.speeds[6] == link.speeds[7] == link.speeds[link.drive.steps]
    episodes = [episode for file in Rollouts(job.run.store).news() for episode in file]
    assert sum(episode.steps for episode in episodes) == 100
    assert min(episode.rows["wall_clock"][0] for episode in episodes) > 7 / STEP_HZ
    assert {episode.ending for episode in episodes[:-1]} == {"crash"}


def test_the_wait_for_a_silent_car_has_a_limit():
    with pytest.raises(RacecarError, match=r"Gave up .* camera and pose"):
        RealCar(Link(silent=range(1000)), TRACK, False, timeout=1).recover(CarFault("silence"), 0.1)


def test_only_a_yes_keeps_a_batch_and_the_car_stands_meanwhile(job, monkeypatch, capsys):
    reading, writing = os.pipe()
    os.write(writing, b"no\n\nYes\n")
    os.close(writing)
    with os.fdopen(reading) as terminal, pytest.raises(RacecarError, match="Nobody answered"):
        monkeypatch.setattr(sys, "stdin", terminal)
        (driver := RemoteDriver(job, ask=True)).drive(RealCar(link := Link(), TRACK, False, timeout=5))
    asked = [int(text.split()[0]) for text in capsys.readouterr().err.split("episodes of ")[1:]]
    assert (len(asked), Rollouts(job.run.store).steps(), driver.delivered) == (4, asked[2], asked[2])
    assert link.speeds[link.drive.steps] == 0


def test_someone_elses_driving_is_recorded_with_the_command_that_answered_each_frame():
    link = Link(silent=(8,))

    def sense():
        link.command(math.radians(link.drive.steps), float(link.drive.steps > 3))
        return link.sense()

    driven = next(
        watched(PoseLabeller(TRACK, False), sense, lambda: (math.radians(link.drive.steps - 1), 1.0))
    )
    assert driven.ending == "crash"
    np.testing.assert_allclose(driven.controls[:, 0], driven.rows["wall_clock"] * STEP_HZ, rtol=1e-5)
    assert driven.controls[0, 0] == pytest.approx(9)


@pytest.mark.parametrize("file_steps", [1, 1000])
@pytest.mark.parametrize("is_stored", [False, True])
def test_ctrl_c_while_a_recording_is_written_neither_loses_nor_repeats_it(tmp_path, file_steps, is_stored):
    class Interrupted(LocalStore):
        def put(self, key, data):
            if is_stored:
                super().put(key, data)
            signal.raise_signal(signal.SIGINT)
            super().put(key, data)

    episode = Episode(None, np.zeros((5, 2), np.float32), {}, "crash")
    with pytest.raises(KeyboardInterrupt):
        keep(Interrupted(tmp_path), [episode], file_steps)
    assert Rollouts(LocalStore(tmp_path)).steps() == 5


@pytest.mark.parametrize(("start", "ending"), [(0.0, Status.LAP_COMPLETE), (10.0, Status.TIME_UP)])
def test_on_an_open_track_a_car_that_starts_midway_finishes_no_lap(start, ending):
    track = load_track("sprint")
    witness, arcs = PoseLabeller(track, False), np.arange(start, track.length, 0.1)
    poses = [Pose(*point[:3]) for point in track.points_at(arcs)]
    poses += [poses[-1].then(Pose(0.1 * step, 0, 0)) for step in range(1, 5)]
    sensed = (Sensed(k / STEP_HZ, np.zeros((22, 40), np.uint8), pose, 1.5) for k, pose in enumerate(poses))
    episode = next(done for each in sensed for done in witness.add(each, np.array([0, 1.5])))
    assert (episode.rows["status"][-1], episode.ending) == (ending, "time-out")
