import math

import numpy as np
import pytest

from racecar_rl.race.env import RaceEnv
from racecar_rl.race.status import Status
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from support.scripted import along, cruise, race, rules_with, story
from support.tracks import straight

BOX = {"obstacle_positions": [(0.1, 1)]}
"""At x = 4, y = 0.25. Its rectangle spans x from 3.75 to 4.25, and y from 0.05 to 0.45."""
HALF_LENGTH, HALF_WIDTH = 0.16176, 0.09805


def status_at(pose, **rules):
    """After driving up the outer lane."""
    (rows,) = race([*cruise(0, 3, -0.25), pose], limit=9, **rules)
    return Status(rows["status"][8])


def test_statuses_have_deepracers_names():
    logged = [status for status in Status if status is not Status.IDLE]
    assert {status.trace_name: status.label for status in logged} == {
        "prepare": "Prepare",
        "in_progress": "In progress",
        "pause": "Pause",
        "park": "Park",
        "lap_complete": "Lap complete",
        "crashed": "Crashed",
        "off_track": "Off track",
        "immobilized": "Immobilized",
        "reversed": "Reversed",
        "time_up": "Time Up",
    }


def test_a_lap_ends_when_the_nose_reaches_the_line_that_the_origin_started_on():
    (rows,) = race(cruise(0, 39.5) + along([39.85, 39.87]))
    assert story(rows) == "prepare 1, in_progress 81, lap_complete 1"
    assert rows["progress"][[0, 1, -2, -1]] == pytest.approx([14 / 40, 14 / 40, 99.975, 100])
    assert rows["steps"].tolist() == list(range(1, 84))
    assert rows["done"].tolist() == [False] * 82 + [True]


def test_reversing_over_the_line_earns_no_lap():
    (rows,) = race(along([-0.5, -1, -1.5, -1, -0.5, 0, 0.5] * 3), limit=23)
    assert story(rows) == "prepare 1, in_progress 22"
    assert rows["progress"] == pytest.approx((rows["x"] + 0.14) / 40 * 100)


def test_a_whole_lap_backwards_is_minus_one_lap():
    (rows,) = race(along(np.arange(-0.5, -40.1, -0.5)), reverse_steps=1000, limit=82)
    assert story(rows) == "prepare 1, in_progress 81"
    assert rows["progress"][-1] == pytest.approx(-100 + 14 / 40)


@pytest.mark.parametrize(
    ("left", "wheels", "status"),
    [(0.41, 4, "in_progress"), (0.43, 2, "in_progress"), (0.5805, 1, "in_progress"), (0.582, 0, "off_track")],
)
@pytest.mark.parametrize("side", [1, -1])
def test_a_car_is_off_track_when_no_wheel_is_on_the_road(left, wheels, status, side):
    (rows,) = race([(1, side * left, 0)], limit=3)
    assert (rows["wheels_on"][2], Status(rows["status"][2]).trace_name) == (wheels, status)


@pytest.mark.parametrize(("clear", "status"), [(0.01, Status.IN_PROGRESS), (-0.001, Status.CRASHED)])
def test_a_crash_is_a_corner_inside_the_boxs_rectangle(clear, status):
    assert status_at((4, 0.05 - HALF_WIDTH - clear, 0), **BOX) is status
    assert status_at((3.75 - HALF_LENGTH - clear, 0.25, 0), **BOX) is status
    assert status_at((4, 0.05 - HALF_LENGTH - clear, math.pi / 2), **BOX) is status


def test_a_parked_car_has_a_cars_rectangle_and_cannot_be_driven_through_in_line():
    assert status_at((4, 0.25 - 2 * HALF_WIDTH - 0.01, 0), parked_cars=True, **BOX) is Status.IN_PROGRESS
    assert status_at((3.7, 0.25, 0), parked_cars=True, **BOX) is Status.CRASHED


@pytest.mark.parametrize(("clear", "status"), [(0.01, Status.LAP_COMPLETE), (-0.01, Status.CRASHED)])
def test_at_full_speed_a_box_is_passed_1_cm_clear_and_hit_1_cm_in(clear, status):
    track = straight(12, width=4 * (0.2 + HALF_WIDTH + clear))
    rules, car = rules_with(obstacle_positions=[(0.8, 1)]), CarSpec("deepracer-v5")  # which holds its line
    env = RaceEnv(simulator := BuiltinSimulator(), "box", [track], rules, cars=[car])
    with simulator.running():
        env.reset(0, 1)
        while env.playing:
            row = env.step(np.array([[[0.0, 4.0]]])).rows[0, 0]
    assert row["status"] == status
    assert row["measured_speed"] > 3.95


def test_fifteen_still_steps_in_a_row_are_immobilized():
    assert story(race([])[0]) == "prepare 1, in_progress 14, immobilized 1"
    assert story(race(along(np.arange(1, 40) * 0.00029))[0]) == "prepare 1, in_progress 14, immobilized 1"
    assert story(race(along(np.arange(1, 40) * 0.00031), limit=40)[0]) == "prepare 1, in_progress 39"
    assert story(race(along([0] * 13 + [0.1]))[0]) == "prepare 1, in_progress 29, immobilized 1"


def test_fifteen_steps_of_falling_progress_in_a_row_are_reversed():
    back = along(np.arange(1, 16) * -0.01)
    assert story(race(back)[0]) == "prepare 1, in_progress 15, reversed 1"
    assert story(race([*back[:14], (0, 0, 0), *back])[0]) == "prepare 1, in_progress 30, reversed 1"
    assert story(race(back, reverse_steps=3)[0]) == "prepare 1, in_progress 3, reversed 1"


def test_time_is_up_at_the_step_limit_whatever_resets_are_left():
    (rows,) = race(cruise(0, 40), max_steps=20, resets=5)
    assert story(rows) == "prepare 1, in_progress 18, time_up 1"
    assert rows["done"][-1]


def test_a_lap_wins_over_a_crash_and_over_leaving_the_track():
    crash = race([*cruise(0, 39.5, -0.25), (0, 0.25, 0)], obstacle_positions=[(0, 1)])
    for (rows,) in (crash, race([*cruise(0, 39.5), (0, 0.7, 0)])):
        assert story(rows) == "prepare 1, in_progress 80, lap_complete 1"


def test_a_crash_wins_over_leaving_the_track():
    facing_the_road = (4, 0.6, -math.pi / 2)
    assert status_at(facing_the_road) is Status.OFF_TRACK
    assert status_at(facing_the_road, **BOX) is Status.CRASHED


def test_off_track_wins_over_immobilized_which_wins_over_time_up_which_wins_over_reversed():
    assert story(race([(0, 0.581, 0)] * 15 + [(0, 0.5811, 0)])[0]).endswith("in_progress 16, off_track 1")
    assert story(race([(0, 0.581, 0)] * 16)[0]).endswith("in_progress 16, immobilized 1")
    assert story(race([], max_steps=16)[0]).endswith("in_progress 14, immobilized 1")
    assert story(race(along(np.arange(1, 16) * -0.01), max_steps=17)[0]).endswith("in_progress 15, time_up 1")
