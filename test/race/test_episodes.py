import math

import numpy as np
import pytest
from pytest import approx

from racecar_rl.race.status import Status
from racecar_rl.sim.interface import Mode
from support.scripted import SQUARE, cruise, play, pose, race, scripted_env, story
from support.tracks import square, straight


def starts(count, worlds=1, **options):
    """The first row of each episode."""
    env = scripted_env([], worlds=worlds, **options)
    env.reset(0, count)
    rows = play(env).rows.ravel()
    rows = rows[rows["status"] == Status.PREPARE]
    return rows[np.argsort(rows["episode"])]


@pytest.mark.parametrize("worlds", [1, 3, 8])
def test_the_start_moves_round_the_lap_whatever_the_batch_size(worlds):
    rows = starts(5, worlds, start_offset=0.05, start_advance=0.25)
    poses = [(2, 0, 0), (5, 7, math.pi / 2), (-2, 10, math.pi), (-5, 3, -math.pi / 2), (2, 0, 0)]
    assert [pose(row) for row in rows] == [approx(each, abs=1e-9) for each in poses]
    assert rows["progress"] == approx([14 / 40] * 5)


def test_a_reversed_track_measures_its_start_along_the_reversed_line():
    (row,) = starts(1, reverse=True, start_offset=0.05)
    assert pose(row) == approx((-2, 0, math.pi))
    assert (row["arc"], row["course"]) == (approx(2.14), 1)


@pytest.mark.parametrize(
    ("options", "courses"),
    [
        ({}, [0, 2, 0, 2, 0]),
        ({"reverse": True}, [1, 3, 1, 3, 1]),
        ({"alternate": True}, [0, 1, 2, 3, 0]),
        ({"alternate": True, "reverse": True}, [1, 0, 3, 2, 1]),
    ],
)
def test_episodes_take_each_track_and_direction_in_turn(options, courses):
    rows = starts(5, worlds=2, tracks=[SQUARE, square(5)], **options)
    assert rows["course"].tolist() == courses
    assert rows["lap_length"].tolist() == [40 if course < 2 else 20 for course in courses]


@pytest.mark.parametrize(("arc", "lane", "y"), [(0.9, 1, -0.25), (39.1, -1, 0.25), (1.1, 1, 0), (39, 1, 0)])
def test_a_car_starts_in_the_free_lane_within_a_metre_of_an_object(arc, lane, y):
    assert starts(1, obstacle_positions=[(arc / 40, lane)])["y"] == approx([y])


@pytest.mark.parametrize("offset", [0, 0.5, 0.99])
def test_on_an_open_track_every_lap_runs_from_its_start_to_its_end(offset):
    track = straight(10)
    (rows,) = race(cruise(0, 10, track=track), track=track, start_offset=offset)
    assert story(rows) == "prepare 1, in_progress 20, lap_complete 1"
    assert rows["progress"][0] == approx(14 / 10)


def test_a_world_with_no_episode_left_is_idle_and_its_sensors_are_off():
    env = scripted_env([], worlds=2)
    env.reset(10, 3)
    rows = play(env).rows[..., 0]
    episode = "prepare 1, in_progress 14, immobilized 1"
    assert [story(rows[:, world]) for world in range(2)] == [f"{episode}, {episode}", f"{episode}, idle 16"]
    assert rows["episode"][:, 0].tolist() == [10] * 16 + [12] * 16
    assert not any(rows[flag][16:, 1].any() for flag in ("driven", "done", "last"))
    assert env.simulator.commands["mode"][1, 0] == Mode.OFF


def test_a_reset_in_mid_penalty_leaves_nothing_behind():
    env = scripted_env([(0.5, 0.7, 0)], resets=1)
    env.reset()
    assert story(play(env, 6).rows.ravel()).endswith("off_track 1, pause 3")
    env.reset(0, 1)
    still = "in_progress 14, immobilized 1"
    assert story(play(env).rows.ravel()) == f"prepare 1, {still}, pause 1, {still}"
