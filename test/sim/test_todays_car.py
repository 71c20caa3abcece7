"""Today's car, against measurements of DeepRacer's URDF in Gazebo and a trace of its own simulator."""

from math import radians

import numpy as np
import pytest
from pytest import approx

from racecar_rl.sim.interface import Mode
from support.commands import in_process
from support.data import shared_data
from support.tracks import straight

FIELD = straight(24, width=14)
WORLDS = 16
STEADY = {  # (commanded m/s, degrees): the URDF's radius and speed
    (2, 10): (1.39, 1.99),
    (2, 15): (0.97, 1.91),
    (2, 30): (0.55, 1.83),
    (3, 5): (2.98, 3.03),
    (3, 10): (1.39, 2.95),
    (3, 20): (1.00, 2.81),
    (4, 5): (2.71, 3.48),
}


@pytest.fixture
def placed(stage_with):
    """Gives a function that drives one car for each episode, and returns CAR_STATE [step, world]."""

    def placed(episodes=range(WORLDS), x=12, **scene):
        stage = stage_with(tracks=(FIELD,), worlds=len(episodes), **scene)
        stage.step(Mode.PLACE, x=x, episode=np.array(episodes)[:, None])
        return lambda steps, speed, degrees=0: np.stack(
            [stage.step(Mode.DRIVE, speed=speed, steering=radians(degrees)).state[:, 0] for _ in range(steps)]
        )

    return placed


def ground_speed(cars):
    return np.hypot(cars["speed"], cars["slide"]).mean()


def slip_degrees(cars):
    return np.degrees(np.abs(np.arctan2(cars["slide"], cars["speed"])))


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("speed", "degrees"), STEADY)
def test_it_corners_within_a_third_of_the_urdfs_radius(placed, speed, degrees, side):
    radius, actual_speed = STEADY[speed, degrees]
    cars = placed()(60, speed, side * degrees)[30:]
    assert ground_speed(cars) / cars["yaw_rate"].mean() == approx(side * radius, rel=1 / 3)
    assert ground_speed(cars) == approx(actual_speed, abs=0.15)


@pytest.mark.parametrize(("speed", "loss"), [(2, 0.17), (3, 0.38)])
def test_full_lock_costs_it_speed(placed, speed, loss):
    ahead, turning = (ground_speed(placed(x=2)(45, speed, degrees)[20:]) for degrees in (0, 30))
    assert ahead - turning == approx(loss, rel=0.4)


def test_it_tops_out_where_the_urdfs_wheels_do(placed):
    assert ground_speed(placed(x=2)(20, 4)[10:]) == approx(3.57, abs=0.07)


def test_at_top_speed_its_tyres_slide_so_that_more_lock_turns_it_no_harder(placed):
    """The URDF's lateral acceleration there is 9.8 m/s^2 at 15 degrees, and 9.4 at 20."""
    some, more = (
        (cars["speed"] * cars["yaw_rate"]).mean() for cars in (placed()(60, 4, d)[30:] for d in (15, 20))
    )
    assert [some, more] == approx([9.8, 9.4], rel=0.3)
    assert more == approx(some, rel=0.1)


def test_braking_into_full_lock_does_not_spin_it(placed):
    drive = placed(x=2)
    drive(15, 4)
    assert slip_degrees(drive(15, 1.3, 30)).max() < 30


def test_full_lock_at_top_speed_often_spins_it_and_half_lock_does_not(placed):
    """Held for 2.3 s, full lock spins the URDF five times in six. At 15 degrees it keeps its speed."""

    def spun(degrees):
        drive = placed(x=2)
        drive(10, 4)
        return np.mean(drive(35, 4, degrees)["speed"].min(axis=0) < 2)

    assert spun(30) > 0.2 > 0.1 > spun(15)


def test_full_throttle_from_rest_takes_it_ahead(placed):
    cars = placed(x=2)(10, 4)
    assert cars["speed"][5].mean() > 3  # the URDF needs 0.3 s
    assert np.abs(cars["yaw"]).max() < 0.4


def test_at_rest_it_stays_where_it_is(placed):
    drive = placed()
    still = drive(30, 0, 30)[-1]
    assert set(still[["x", "y", "yaw", "speed"]].tolist()) == {(12, 0, 0, 0)}
    drive(15, 3, 10)
    stopped = drive(45, 0, 30)[15:]
    assert max(np.ptp(stopped[name], axis=0).max() for name in ("x", "y", "yaw")) < 1e-6


def test_it_reverses_and_then_turns_the_other_way(placed):
    assert placed()(30, -1)[-1]["x"] == approx(10, abs=0.15)
    forwards, backwards = (placed()(30, speed, 20)[15:] for speed in (1, -1))
    assert backwards["speed"].mean() == approx(-1, abs=0.05)
    assert backwards["yaw_rate"].mean() == approx(-forwards["yaw_rate"].mean(), rel=0.35)


def test_its_jolts_follow_from_the_seed_and_the_episode_whatever_the_batch(placed):
    def yaws(episodes, seed):
        return placed(episodes, seed=seed)(20, 3, 10)[-1]["yaw"].tolist()

    batch = yaws([5, 6, 7], seed=1)
    assert yaws([5, 6, 7], seed=1) == batch
    assert yaws([7], seed=1) == batch[2:]
    assert len({*batch, *yaws([5, 6, 7], seed=2)}) == 6


def test_it_follows_a_trace_of_deepracers_present_simulator():
    trace, track = (
        shared_data("simtraces/v6_eval_discrete/simtrace.csv"),
        shared_data("tracks/Spain_track.npy"),
    )
    result = in_process("replay", trace, "--track", track)
    assert result["car"] == "deepracer"
    assert result["median_error_m"] <= 0.10
