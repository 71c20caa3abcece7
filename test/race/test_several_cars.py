import itertools
import math

import numpy as np
import pytest
from pytest import approx

from racecar_rl.race.laps import Lap
from racecar_rl.race.status import Status
from support.scripted import SQUARE, cruise, pose, race, rules_with, story
from support.tracks import square, straight

LEADER, SECOND = cruise(0, 40, -0.25), cruise(-1, 40, 0.25)


@pytest.mark.parametrize("cars", [2, 3, 10])
def test_the_grid_is_staggered_behind_one_line(cars):
    rows = race(*[[]] * cars, track=square(20), limit=1)[:, 0]
    assert rows["x"] == approx(-0.75 * np.arange(cars), abs=1e-9)
    assert rows["y"] == approx(np.resize([-0.25, 0.25], cars))
    assert rows["progress"] == approx((0.14 - 0.75 * np.arange(cars)) / 80 * 100)


def test_a_car_on_the_grid_takes_the_lane_that_a_box_leaves_free():
    rows = race([], [], obstacle_positions=[(1 - 1.25 / 40, 1)], limit=1)[:, 0]
    assert rows["y"] == approx([-0.25, -0.25])


@pytest.mark.parametrize("track", [straight(5), square(1.5)], ids=["open", "loop"])
def test_the_grid_closes_up_to_fit_a_short_track(track):
    rows = race(*[[]] * 10, track=track, limit=2)[:, 1]
    assert (rows["status"] == Status.IN_PROGRESS).all()
    assert min(math.dist(pose(a)[:2], pose(b)[:2]) for a, b in itertools.combinations(rows, 2)) > 0.33


@pytest.mark.parametrize("x", [1.0, 0.0], ids=["mid-track", "across the line"])
@pytest.mark.parametrize("behind", [0, 1])
def test_only_the_car_behind_is_at_fault_and_it_stays_where_it_is(x, behind):
    scripts = [[(x, 0, 0)], [(x, 0, 0)]]
    scripts[behind] = [(x - 0.3, 0, 0)]
    rows = race(*scripts, resets=1, limit=10)
    assert story(rows[behind]) == "prepare 1, in_progress 1, crashed 1, pause 7"
    assert story(rows[1 - behind]) == "prepare 1, in_progress 9"
    assert pose(rows[behind, -1]) == (x - 0.3, 0, 0)


def test_a_paused_car_cannot_be_hit_until_it_runs_again():
    into_it = [(-0.5, 0.25, 0), (-0.4, 0.25, 0)] + [(-0.1 - 0.001 * i, -0.25 + 0.01, 0) for i in [0, 1] * 20]
    paused, other = race([(0.1, -0.7, 0)], into_it, resets=1, limit=35)
    assert story(paused) == "prepare 1, in_progress 1, off_track 1, pause 30, in_progress 2"
    assert story(other) == "prepare 1, in_progress 32, crashed 1, pause 1"


def test_under_any_the_first_car_to_be_done_ends_the_race():
    first, second = race(LEADER, SECOND, done_condition="any")
    assert story(first) == "prepare 1, in_progress 80, lap_complete 1"
    assert story(second) == "prepare 1, in_progress 81"
    assert second["done"].tolist() == second["last"].tolist() == [False] * 81 + [True]
    assert not Lap(second).complete
    assert story(race(LEADER, [(0, 0.7, 0)], done_condition="any")[0]) == "prepare 1, in_progress 2"


def test_under_all_a_finished_car_parks_until_the_last_is_done():
    first, second = race(LEADER, SECOND, done_condition="all")
    assert story(first) == "prepare 1, in_progress 80, lap_complete 1, park 2"
    assert story(second) == "prepare 1, in_progress 82, lap_complete 1"
    assert first["done"].tolist() == [False] * 81 + [True] * 3
    assert first["last"].tolist() == [False] * 83 + [True]
    assert (Lap(first).seconds, Lap(first).progress, Lap(first).complete) == (82 / 15, 100, True)


def test_cars_park_in_finishing_order_where_they_cannot_be_hit():
    retires, retires_later = [(-1.5, 0.7, 0)], [(0, -0.25, 0), (0, -0.7, 0)]
    places = [(1, 0.25), (2, 0.25)]
    rows = race(retires_later, SECOND, retires, park_positions=places, park_location="top")
    assert [pose(rows[car, -1]) for car in (2, 0)] == [approx((*place, math.pi)) for place in places]
    assert story(rows[1]) == "prepare 1, in_progress 82, lap_complete 1"


@pytest.mark.parametrize(("side", "yaw_deg"), [("bottom", 0), ("right", 90), ("top", 180), ("left", 270)])
@pytest.mark.parametrize("reverse", [False, True])
def test_by_default_cars_park_apart_along_a_wall_facing_as_the_race_goes(side, yaw_deg, reverse):
    spots = rules_with(park_location=side, reverse=reverse).parking(SQUARE, 10)
    assert np.exp(1j * spots["yaw"]) == approx([np.exp(1j * math.radians(yaw_deg + 180 * reverse))] * 10)
    assert np.hypot(np.diff(spots["x"]), np.diff(spots["y"])) == approx([0.45] * 9)
    axis, place = {"bottom": ("y", -1), "right": ("x", 6), "top": ("y", 11), "left": ("x", -6)}[side]
    assert spots[axis] == approx([place] * 10)
