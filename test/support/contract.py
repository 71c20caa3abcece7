"""What every Simulator must do. Subclass SimulatorContract, and supply a new, paused `simulator` fixture."""

import math

import numpy as np
import pytest
from pytest import approx

from racecar_rl.errors import RacecarError
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor
from racecar_rl.sim.interface import CAR_STATE, COMMAND, POSE, CarSpec, Mode, Scene, Shape, SimulatorPaused
from support.tracks import square, straight

ROAD = straight(10)


class Stage:
    """A loaded scene. Every argument of a step is broadcast over [world, car]."""

    def __init__(self, simulator, name="scene", tracks=(ROAD,), **scene):
        self.simulator, self.name, self.scene = simulator, name, Scene(tracks, **scene)
        self.objects = np.zeros((self.scene.worlds, len(self.scene.objects)), POSE)
        simulator.load(name, self.scene)

    def commands(self, mode, **fields):
        commands = np.zeros((self.scene.worlds, len(self.scene.cars)), COMMAND)
        for name, value in {"mode": mode, **fields}.items():
            commands[name] = value
        return commands

    def step(self, mode, times=1, **fields):
        for _ in range(times):
            reading = self.simulator.step(self.name, self.commands(mode, **fields), self.objects)
        return reading

    def place(self, x=1.0, y=0.0, yaw=0.0, track=0):
        return self.step(Mode.PLACE, x=x, y=y, yaw=yaw, track=track)


def poses(reading):
    """[world, car, 3]"""
    return np.stack([reading.state[name] for name in ("x", "y", "yaw")], axis=-1)


class SimulatorContract:
    tolerance = 0.01
    """Metres and radians by which a standing car may be off."""

    @pytest.fixture
    def running(self, simulator):
        simulator.unpause()
        return simulator

    @pytest.fixture
    def stage(self, running):
        stage = Stage(running)
        stage.place()
        return stage

    def test_a_moving_car_is_placed_at_rest(self, stage):
        stage.step(Mode.DRIVE, 10, speed=1, steering=0.2)
        reading = stage.place(4, -0.3, 2.5)
        assert (reading.state.dtype, reading.state.shape) == (CAR_STATE, (1, 1))
        assert poses(reading)[0, 0] == approx([4, -0.3, 2.5], abs=self.tolerance)
        assert reading.state[["speed", "yaw_rate"]].item() == approx((0, 0), abs=0.05)

    @pytest.mark.parametrize("mode", [Mode.HOLD, Mode.OFF])
    def test_a_held_car_stands_where_it_is(self, stage, mode):
        before = stage.step(Mode.DRIVE, 10, speed=1)
        after = stage.step(mode, 5, speed=1)
        assert poses(after) == approx(poses(before), abs=self.tolerance)
        assert after.state["speed"] == approx(0, abs=0.05)

    def test_a_car_drives_straight_at_its_speed_for_a_fifteenth_of_a_second_a_step(self, stage):
        before, after = (poses(stage.step(Mode.DRIVE, 15, speed=1))[0, 0] for _ in range(2))
        assert after - before == approx([1, 0, 0], abs=0.07)
        assert stage.step(Mode.DRIVE, speed=1).state["speed"] == approx(1, abs=0.07)

    @pytest.mark.parametrize("side", [1, -1])
    def test_positive_steering_turns_left(self, stage, side):
        car = stage.step(Mode.DRIVE, 15, speed=1, steering=side * math.radians(15)).state[0, 0]
        assert 0.1 < side * car["y"] < 0.8
        assert 0.3 < side * car["yaw"] < 1.6
        assert side * car["yaw_rate"] > 0.4
        assert side * car["steering"] == approx(math.radians(15), abs=0.05)

    @pytest.mark.parametrize("sensor", Sensor)
    def test_each_car_gets_the_sensors_that_it_asked_for(self, running, sensor):
        worlds = min(2, running.max_worlds)
        stage = Stage(running, worlds=worlds, cars=(CarSpec(), CarSpec(sensors=(sensor,))))
        blind, seeing = stage.place(x=[1, 3]).observations
        assert (blind, list(seeing)) == ({}, [sensor])
        assert seeing[sensor].shape == (worlds, *SENSOR_SHAPES[sensor])
        assert seeing[sensor].dtype == (np.float32 if sensor is Sensor.LIDAR else np.uint8)
        assert len(np.unique(seeing[sensor])) > 3

    def test_sensors_show_the_objects_where_this_step_put_them(self, running):
        stage = Stage(running, cars=(CarSpec(sensors=(Sensor.CAMERA,)),), objects=(Shape.BOX,))
        images = []
        for x in (0.0, 1.8, 0.0):
            stage.objects["x"] = x
            images.append(stage.place().observations[0][Sensor.CAMERA].astype(int))
        assert (np.abs(images[1] - images[0]) > 30).mean() > 0.1
        assert (np.abs(images[2] - images[0]) > 30).mean() < 0.01

    def test_a_reading_belongs_to_the_caller(self, running):
        stage = Stage(running, cars=(CarSpec(sensors=(Sensor.CAMERA, Sensor.LIDAR)),))
        first = stage.place()
        arrays = [first.state, *first.observations[0].values()]
        kept = [array.tobytes() for array in arrays]
        stage.place(5, 0.3, 1)
        assert [array.tobytes() for array in arrays] == kept

    def test_worlds_are_independent_and_each_has_its_own_track(self, running):
        if running.max_worlds < 2:
            pytest.skip("This simulator has one world")
        stage = Stage(running, tracks=(ROAD, square()), worlds=2)
        stage.place(x=[[1], [-5]], y=[[0], [8]], track=[[0], [1]])
        after = poses(stage.step([[Mode.DRIVE], [Mode.HOLD]], 15, speed=1))
        assert after[0, 0, 0] > 1.5
        assert after[1, 0] == approx([-5, 8, 0], abs=self.tolerance)

    def test_scenes_are_independent_and_loading_replaces_one(self, stage):
        before = stage.step(Mode.DRIVE, 10, speed=1)
        for cars in (1, 2):
            other = Stage(stage.simulator, "other", cars=(CarSpec(),) * cars)
            other.place(x=[5, 7][:cars])
            assert other.step(Mode.DRIVE, 5, speed=1).state.shape == (1, cars)
        assert poses(stage.step(Mode.HOLD)) == approx(poses(before), abs=self.tolerance)

    def test_it_starts_paused(self, simulator):
        stage = Stage(simulator)
        with pytest.raises(SimulatorPaused):
            stage.place()

    def test_while_paused_a_step_is_refused_and_nothing_moves(self, stage):
        before = stage.step(Mode.DRIVE, 15, speed=1)
        stage.simulator.pause()
        for mode in (Mode.DRIVE, Mode.DRIVE, Mode.PLACE):
            with pytest.raises(SimulatorPaused):
                stage.step(mode, speed=1, x=8)
        with stage.simulator.running():
            assert poses(stage.step(Mode.HOLD)) == approx(poses(before), abs=self.tolerance)
        with pytest.raises(SimulatorPaused):
            stage.step(Mode.HOLD)

    def test_a_bad_step_is_refused_and_changes_nothing(self, running):
        stage = Stage(running, objects=(Shape.BOX,))
        before, good = stage.place(), stage.commands(Mode.PLACE, x=5)
        for name, commands, objects in [
            ("unknown", good, stage.objects),
            (stage.name, np.tile(good, (1, 2)), stage.objects),
            (stage.name, np.tile(good, (2, 1)), stage.objects),
            (stage.name, good, stage.objects[:, :0]),
            (stage.name, good, np.array([[(math.nan, 0, 0)]], POSE)),
            (stage.name, stage.commands(Mode.DRIVE, steering=math.nan), stage.objects),
            (stage.name, stage.commands(Mode.PLACE, x=math.inf), stage.objects),
            (stage.name, stage.commands(Mode.PLACE, x=5, track=1), stage.objects),
            (stage.name, stage.commands(1.5), stage.objects),
        ]:
            with pytest.raises(RacecarError):
                running.step(name, commands, objects)
        assert poses(stage.step(Mode.HOLD)) == approx(poses(before), abs=self.tolerance)

    def test_an_impossible_scene_is_refused(self, simulator):
        for scene in ({"worlds": 0}, {"worlds": simulator.max_worlds + 1}, {"tracks": ()}, {"cars": ()}):
            with pytest.raises(RacecarError):
                Stage(simulator, **scene)
