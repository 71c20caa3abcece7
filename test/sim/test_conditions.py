import math

import numpy as np
import pytest
from pytest import approx

from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rules import Rules
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.conditions import CONDITIONS, NOMINAL, SURFACES, conditions_of
from racecar_rl.sim.interface import CarSpec, Mode, Scene, Shape
from racecar_rl.track.load import load_track
from support.contract import ROAD, poses

CAMERA = Sensor.CAMERA


@pytest.fixture
def under(stage_with):
    """A car that stands behind a box, under nominal conditions with some changed."""

    def under(randomise=True, sensor=CAMERA, car="deepracer", **changes):
        stage = stage_with(cars=(CarSpec(car, (sensor,)),), objects=(Shape.BOX,), randomise=randomise)
        stage.objects[:] = (2.5, 0.2, 0.3)
        stage.place(y=0.1, yaw=0.1)
        if randomise:
            saved = stage.simulator.save(stage.name)
            saved["conditions"][:] = NOMINAL
            for name, value in changes.items():
                saved["conditions"][name] = value
            assert stage.simulator.restore(stage.name, saved)
        return stage

    return under


def frame(stage):
    (image,) = stage.step(Mode.HOLD).observations[0].values()
    return image[0].astype(int)


def test_every_condition_is_drawn_and_racers_keep_their_colours():
    scene, other = (Scene((ROAD,), seed=seed, randomise=True) for seed in (3, 4))
    drawn = np.concatenate([conditions_of(scene, episode) for episode in range(200)])
    assert [name for name in CONDITIONS.names if len(np.unique(drawn[name])) < 4] == []
    kept = [name for i, name in enumerate(SURFACES) if not np.ptp(drawn["colours"][:, i], axis=0).any()]
    assert len(kept) == 11 and {"Red", "White"} < set(kept)
    assert conditions_of(scene, 7)["grip"] == drawn["grip"][7] != conditions_of(other, 7)["grip"]


@pytest.mark.parametrize("sensor", [CAMERA, Sensor.POOLED_STEREO, Sensor.COLOUR])
def test_the_general_renderer_draws_nominal_conditions_as_the_fast_one_does(under, sensor):
    assert np.abs(frame(under(sensor=sensor)) - frame(under(False, sensor))).mean() < 0.2


@pytest.mark.parametrize(
    "change",
    [
        {"light": 0.8},
        {"colours": NOMINAL["colours"] / 2},
        {"line_width": 0.04},
        {"dash_growth": -0.02},
        {"grain": 0.2},
        {
            "clutter": 0.5,
            "colours": NOMINAL["colours"] + 50 * np.char.startswith(SURFACES, "clutter")[:, None],
        },
        {"wall_height": 0.3},
        {"camera_rise": 0.01},
        {"camera_pitch": 0.02},
        {"camera_yaw": 0.02},
        {"zoom": 1.05},
        {"blur": 1.0},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_condition_shows_in_the_frame(under, change):
    assert (np.abs(frame(under(**change)) - frame(under())) > 4).mean() > 0.01


def test_roll_tilts_the_horizon_by_its_angle(under):
    stage = under(camera_roll=0.05, wall_height=0.1318)  # the walls' tops are level with the camera
    stage.objects[:] = (0, 0, 0)
    skies = (frame(stage)[..., 0] == 177).sum(axis=0)
    assert math.atan(np.polyfit(range(160), skies, 1)[0]) == approx(-0.05, abs=0.005)


@pytest.mark.parametrize(("sensor", "deviation"), [(CAMERA, 8), (Sensor.POOLED_CAMERA, 2)])
def test_noise_has_its_deviation_and_is_new_in_each_step(under, sensor, deviation):
    plain, stage = frame(under(sensor=sensor)), under(sensor=sensor, noise=8.0, random=5)
    first, second = ((frame(stage) - plain)[plain > 30] for _ in range(2))  # black clips its noise
    assert first.std() == approx(deviation, rel=0.1)
    assert abs(first.mean()) < 0.3
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


def test_an_older_car_feels_bias_grip_and_latency(under):
    def after(steps, steering, speed, **changes):
        return under(car="deepracer-v5", **changes).step(Mode.DRIVE, steps, steering=steering, speed=speed)

    biased = poses(after(10, 0.1, 1.0, steering_bias=0.05, throttle=1.1))
    assert biased == approx(poses(after(10, 0.15, 1.1)))
    assert poses(after(11, 0.1, 1.0, latency=4)) == approx(poses(after(10, 0.1, 1.0)))
    sliding = after(12, 0.5, 2.0, grip=0.2).state[0, 0]
    assert sliding["yaw_rate"] * sliding["speed"] == approx(0.2 * 3.74, rel=0.1)


def test_an_episode_looks_the_same_in_any_world_and_after_a_restore():
    def start(worlds, first):
        (simulator := BuiltinSimulator()).unpause()
        rules = Rules(randomise=True, seed=2)
        env = RaceEnv(simulator, "a", [load_track("oval")], rules, worlds, [CarSpec(sensors=(CAMERA,))])
        env.reset(first)
        return env

    def drive(env):
        for _ in range(4):
            env.step(np.tile([5.0, 1.0], (len(env.worlds), 1, 1)))
        return env.observations[0][CAMERA]

    batch, alone, restored = start(3, 0), start(1, 2), start(1, 9)
    frames = drive(batch)
    assert np.array_equal(frames[2], drive(alone)[0])
    assert np.abs(frames[2] - frames[1].astype(int)).mean() > 5
    assert restored.restore(alone.save())
    assert np.array_equal(drive(restored), drive(alone))
