"""DeepRacer's own car and worlds in real Gazebo. A step takes 40 ms and a start seconds, so both are few."""

import math
from contextlib import closing

import numpy as np
import pytest
from pytest import approx

from racecar_rl.errors import InputError
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.gazebo.simulator import GazeboSimulator
from racecar_rl.sim.interface import CarSpec, Mode, Shape
from racecar_rl.track.load import load_track
from racecar_rl.track.simapp import simapp_folder
from support.commands import in_process
from support.contract import SimulatorContract, Stage, poses
from support.gazebo import download, needs_gazebo

pytestmark = needs_gazebo

X, Y = 2.6, 0.68
"""On the first straight of reinvent_base, which runs east."""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        download("reinvent_base", "reinvent_wood")
        with closing(GazeboSimulator()) as simulator:
            yield simulator


@pytest.fixture
def gazebo(shared):
    shared.unpause()
    return shared


@pytest.mark.slow
class TestTheUrdfOnOurOwnTrack(SimulatorContract):
    """Without those parts of the contract that need further worlds and do not depend on the car."""

    test_each_car_gets_the_sensors_that_it_asked_for = None
    test_worlds_are_independent_and_each_has_its_own_track = None
    test_scenes_are_independent_and_loading_replaces_one = None
    test_it_starts_paused = None
    test_a_bad_step_is_refused_and_changes_nothing = None

    @pytest.fixture
    def simulator(self, gazebo):
        return gazebo


class TestOneCarInTwoWorldsAndOneOfOurs:
    @pytest.fixture
    def stage(self, gazebo):
        tracks = tuple(map(load_track, ("reinvent_base", "reinvent_wood", "oval")))
        return Stage(gazebo, tracks=tracks, cars=(CarSpec(sensors=(Sensor.CAMERA,)),))

    def test_the_wheels_limit_the_top_speed(self, stage):
        stage.place(X, Y)
        before, after = (stage.step(Mode.DRIVE, steps, speed=4) for steps in (10, 6))
        assert np.hypot(*(poses(after) - poses(before))[0, 0, :2]) * 15 / 6 == approx(3.57, abs=0.12)

    def test_it_turns_as_tightly_as_deepracers_traces_show(self, stage):
        stage.place(4, 1.5)
        turning = [stage.step(Mode.DRIVE, speed=2, steering=math.radians(15)).state[0, 0] for _ in range(20)]
        speed, yaw_rate = (np.mean([car[name] for car in turning[12:]]) for name in ("speed", "yaw_rate"))
        assert speed / yaw_rate == approx(0.97, abs=0.12)

    def test_each_track_is_driven_in_its_own_world(self, stage):
        frames = []
        for track in (0, 1, 2, 0):
            x, y = (X, Y) if track < 2 else stage.scene.tracks[2].centre[0]
            frames.append(stage.place(x, y, track=track).observations[0][Sensor.CAMERA].astype(int))
            assert poses(stage.step(Mode.DRIVE, 5, speed=1))[0, 0, :2] == approx([x + 0.27, y], abs=0.06)
        base, wood, oval, again = frames
        assert min(np.abs(base - wood).mean(), np.abs(wood - oval).mean()) > 10
        assert np.abs(base - again).mean() < 1


class TestEveryUrdfAmongObjects:
    CARS = (
        CarSpec(sensors=(Sensor.STEREO, Sensor.LIDAR)),
        CarSpec(sensors=(Sensor.CAMERA, Sensor.LIDAR), colour="Blue"),
        CarSpec(sensors=(Sensor.STEREO,), colour="White"),
    )
    SHAPES = Shape.BOX, Shape.SMALL_BOX, Shape.CAR

    @pytest.fixture
    def stages(self, gazebo):
        """The built-in simulator's and Gazebo's, with the objects out of the way."""
        (builtin := BuiltinSimulator()).unpause()
        scene = {"tracks": (load_track("reinvent_base"),), "cars": self.CARS, "objects": self.SHAPES}
        stages = [Stage(simulator, **scene) for simulator in (builtin, gazebo)]
        for stage in stages:
            stage.objects["x"], stage.objects["y"] = 1.0, 4.0
        return stages

    def sensed(self, stage, car):
        """By one car on the straight, with the others far away."""
        x, y = np.where(np.arange(3) == car, [[X], [Y]], [[1.0], [4.5]])
        return {sensor: seen[0].astype(float) for sensor, seen in stage.place(x, y).observations[car].items()}

    @pytest.mark.parametrize("number", range(3), ids=[shape.name for shape in SHAPES])
    @pytest.mark.parametrize(("car", "sensor"), [(0, Sensor.STEREO), (1, Sensor.CAMERA), (2, Sensor.STEREO)])
    def test_each_eye_sees_an_object_where_the_built_in_one_does(self, stages, car, sensor, number):
        centres = []
        for stage in stages:
            empty = self.sensed(stage, car)[sensor]
            stage.objects[0, number] = X + 0.7, Y + 0.05, 0
            covered = np.abs(self.sensed(stage, car)[sensor] - empty) > 3
            assert covered.mean() > 0.03
            centres.append([np.argwhere(eye).mean(axis=0) for eye in covered.transpose(2, 0, 1)])
        assert np.array(centres[1]) == approx(np.array(centres[0]), abs=6)
        if sensor is Sensor.STEREO:
            left, right = centres[1]
            assert left[1] - right[1] > 8

    @pytest.mark.parametrize("car", [0, 1])
    def test_the_lidar_finds_a_box_on_the_left_and_not_its_own_car(self, stages, car):
        for stage in stages:
            stage.objects[0, 0] = X, Y + 0.6, 0
        drawn, rendered = (self.sensed(stage, car)[Sensor.LIDAR] for stage in stages)
        assert np.sum(drawn < 0.6) > 5
        assert np.sum((rendered < 0.6) != (drawn < 0.6)) <= 2
        assert rendered.min() == approx(0.45, abs=0.04)

    def test_a_car_sees_another(self, stages):
        alone = self.sensed(stages[1], 1)[Sensor.CAMERA]
        behind = stages[1].place([1, X, X + 0.6], [4.5, Y, Y]).observations[1][Sensor.CAMERA][0]
        assert (np.abs(behind - alone) > 30).mean() > 0.02

    def test_cars_obey_their_own_commands_and_pass_through_each_other_and_a_box(self, stages):
        for stage in stages:
            stage.objects[0, 0] = X + 0.6, Y, 0
            stage.place([X, X + 0.3, X], Y)
        fitted, real = (
            stage.step([Mode.DRIVE, Mode.HOLD, Mode.DRIVE], 8, speed=[2, 2, 1], steering=[0, 0, 0.2])
            for stage in stages
        )
        assert poses(real)[0, 0, 0] > X + 0.75
        assert poses(real) == approx(poses(fitted), abs=0.1)


def test_an_older_cars_stand_in_drives_in_deepracers_world(gazebo):
    stage = Stage(gazebo, tracks=(load_track("reinvent_base"),), cars=(CarSpec("deepracer-v5"),))
    stage.place(X, Y)
    before, after = (poses(stage.step(Mode.DRIVE, 15, speed=1))[0, 0] for _ in range(2))
    assert after - before == approx([1, 0, 0], abs=0.07)


@pytest.mark.parametrize(
    ("track", "mesh"), [("reinvent_base", "reinvent/reinvent_base.dae"), ("oval", "deepracer/laser.STL")]
)
def test_a_scene_is_refused_without_one_of_its_meshes(gazebo, track, mesh, tmp_path):
    hidden = (file := simapp_folder() / "meshes" / mesh).rename(tmp_path / "mesh")
    try:
        with pytest.raises(InputError, match=f"{mesh} is missing"):
            Stage(gazebo, "broken", tracks=(load_track(track),))
    finally:
        hidden.rename(file)


def test_an_export_drives_deepracers_car_in_its_world(shared, tmp_path):
    options = "--format", "deepracer", "--track", "reinvent_base", "--trials", 1
    ours, theirs = in_process("export", "pretrained", "--out", tmp_path / "out", *options)["drives"]
    assert (ours["simulator"], theirs["simulator"], theirs["car"]) == ("builtin", "gazebo", "deepracer")
    assert theirs["summary"]["completed"] == 1
