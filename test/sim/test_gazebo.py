"""Our stand-ins in real Gazebo. Every different world costs seconds to start, so the tests share them."""

import math
import os
import signal
import tempfile
from contextlib import closing

import numpy as np
import pytest
from pytest import approx

from racecar_rl.errors import RacecarError
from racecar_rl.settings.sensors import Sensor
from racecar_rl.settings.world import older_car
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.conditions import ROAD, conditions_of
from racecar_rl.sim.gazebo.simulator import GazeboSimulator
from racecar_rl.sim.interface import CarSpec, Mode, Shape
from racecar_rl.track.load import load_track
from support.contract import SimulatorContract, Stage, poses
from support.gazebo import gazebos, needs_gazebo
from support.tracks import square

pytestmark = needs_gazebo


@pytest.fixture(scope="module")
def shared():
    with closing(GazeboSimulator()) as simulator:
        yield simulator


@pytest.fixture
def both(shared):
    """Loads one scene in the built-in simulator and in Gazebo."""

    def load(**scene):
        simulators = BuiltinSimulator(), shared
        for simulator in simulators:
            simulator.unpause()
        return [Stage(simulator, **scene) for simulator in simulators]

    return load


class TestGazeboSimulator(SimulatorContract):
    tolerance = 1e-3

    @pytest.fixture
    def simulator(self, shared):
        shared.pause()
        return shared

    def test_it_starts_paused(self):
        with closing(GazeboSimulator()) as simulator:
            super().test_it_starts_paused(simulator)


class TestResponse:
    @pytest.fixture
    def stages(self, both):
        """Every older generation of the car, in one place: cars do not touch each other."""
        stages = both(tracks=(square(20),), cars=tuple(CarSpec(older_car(each)) for each in (1, 4, 5, 6)))
        for stage in stages:
            stage.place(-5, 10)
        return stages

    @pytest.mark.parametrize(("steering_deg", "speed"), [(0, 3), (15, 1), (-30, 2), (30, 4), (15, -1)])
    def test_a_second_of_one_command_ends_near_the_calibrated_car(self, stages, steering_deg, speed):
        for stage in stages:
            stage.step(Mode.DRIVE, 8, speed=speed)
        calibrated, wheeled = (
            stage.step(Mode.DRIVE, 15, speed=speed, steering=math.radians(steering_deg)) for stage in stages
        )
        assert poses(wheeled) == approx(poses(calibrated), abs=0.15)
        for name in ("speed", "yaw_rate"):
            assert wheeled.state[name] == approx(calibrated.state[name], rel=0.06, abs=0.01)

    def test_a_car_stops_short_of_a_wall_and_can_back_away(self, stages):
        for stage in stages:
            stage.place(10.5, 10)
        for speed in (3, -1):
            calibrated, wheeled = (stage.step(Mode.DRIVE, 20, speed=speed) for stage in stages)
            assert poses(wheeled) == approx(poses(calibrated), abs=0.05)


class TestLooks:
    TRACKS = load_track("oval"), load_track("harbour")
    CARS = (
        CarSpec(sensors=(Sensor.STEREO, Sensor.POOLED_STEREO, Sensor.COLOUR, Sensor.LIDAR)),
        CarSpec(colour="Blue"),
    )

    def view(self, stage, track, arc, episode=0):
        """From the centre line: a box, a bot and a car ahead, and a box close behind."""
        rows = self.TRACKS[track].points_at(arc + np.array([0, 0.1, 1.0, 1.5, 2.2, -0.7]))
        yaw = math.atan2(*(rows[1, :2] - rows[0, :2])[::-1])
        stage.objects["x"], stage.objects["y"] = np.array([rows[3, 2:4], rows[4, :2], rows[5, :2]]).T
        stage.objects["yaw"] = yaw
        x, y = np.array([rows[0, :2], rows[2, 4:]]).T
        return stage.step(Mode.PLACE, x=x, y=y, yaw=yaw, track=track, episode=episode).observations[0]

    def stages(self, both, **scene):
        return both(
            tracks=self.TRACKS, cars=self.CARS, objects=(Shape.BOX, Shape.CAR, Shape.SMALL_BOX), **scene
        )

    def test_each_episode_has_its_own_light_and_colours(self, both):
        stage = self.stages(both, seed=7, randomise=True)[1]
        for episode in (0, 1, 2, 0):
            (conditions,) = conditions_of(stage.scene, episode)
            road = self.view(stage, 0, 2, episode)[Sensor.COLOUR][0, 400, 100]
            assert road == approx(conditions["colours"][ROAD] * conditions["light"], abs=3)

    @pytest.mark.parametrize(("track", "arc"), [(1, 5), (0, 3), (1, 12)])
    def test_the_sensors_agree_with_the_built_in_ones(self, both, track, arc):
        drawn, rendered = (self.view(stage, track, arc) for stage in self.stages(both))
        for sensor in (Sensor.STEREO, Sensor.POOLED_STEREO, Sensor.COLOUR):
            assert np.abs(rendered[sensor].astype(int) - drawn[sensor]).mean() < 4, sensor
        assert drawn[Sensor.LIDAR].min() < 0.7
        assert np.isclose(rendered[Sensor.LIDAR], drawn[Sensor.LIDAR], atol=0.05, rtol=0.02).mean() > 0.95


@pytest.fixture
def lone(tmp_path, monkeypatch):
    """A Gazebo whose files are in tmp_path."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(GazeboSimulator()) as simulator:
        simulator.unpause()
        yield Stage(simulator)


def test_a_crash_is_reported_and_the_next_load_recovers(lone, tmp_path):
    os.kill(*gazebos(tmp_path), signal.SIGKILL)
    for _ in range(2):
        with pytest.raises(RacecarError, match=r"Gazebo crashed \(Killed\)"):
            lone.place()
    assert poses(Stage(lone.simulator).place(2))[0, 0, 0] == approx(2)
    lone.simulator.close()
    assert (gazebos(tmp_path), list(tmp_path.iterdir())) == ([], [])


def test_a_hung_gazebo_is_reported_and_ended(lone, tmp_path, monkeypatch):
    os.kill(*gazebos(tmp_path), signal.SIGSTOP)
    monkeypatch.setattr("racecar_rl.sim.gazebo.process.TIMEOUT", 0.2)
    with pytest.raises(RacecarError, match="did not answer"):
        lone.place()
    assert not gazebos(tmp_path)
