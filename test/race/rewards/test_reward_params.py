"""`params` on a square track, where every value can be worked out by hand."""

import json
import math

import numpy as np
import pytest

from racecar_rl.race.progress import follow_all
from racecar_rl.race.rewards.survey import Survey
from racecar_rl.race.state import OBJECT, RACER, WORLD
from racecar_rl.race.status import Status
from racecar_rl.sim.interface import CAR_STATE
from racecar_rl.track.course import pack
from racecar_rl.track.track import Track

# 40 m round and 1 m wide, anticlockwise from the origin, with one row written twice.
SQUARE = Track(
    "square",
    np.array(
        [
            [0, 0, 0.5, 0.5, -0.5, -0.5],
            [2, 0, 2, 0.5, 2, -0.5],
            [2, 0, 2, 0.5, 2, -0.5],
            [10, 0, 9.5, 0.5, 10.5, -0.5],
            [10, 10, 9.5, 9.5, 10.5, 10.5],
            [0, 10, 0.5, 9.5, -0.5, 10.5],
            [0, 0, 0.5, 0.5, -0.5, -0.5],
        ]
    ),
)
CLOCKWISE = SQUARE.reversed()


def params_at(x, y, yaw=0.0, *, track=SQUARE, course=0, near=None, things=(), survey=None, **fields):
    """For a car whose origin is at (x, y), and which started 2 m before `near`."""
    rows, worlds, state = np.zeros((1, 1), RACER), np.zeros(1, WORLD), np.zeros((1, 1), CAR_STATE)
    near = x if near is None else near
    worlds["playing"], worlds["course"], state["x"], state["y"], state["yaw"] = True, course, x, y, yaw
    for name, value in {
        "course": course,
        "arc": near - 2,
        "search_arc": near,
        "lap_length": 40,
        **fields,
    }.items():
        rows[name] = value
    follow_all(*pack([track]), worlds, rows, state)
    objects = np.zeros((1, 1, len(things)), OBJECT)
    for i, thing in enumerate(things):
        for name, value in {"half_length": 0.25, "half_width": 0.2, **thing}.items():
            objects[name][..., i] = value
    survey = survey or Survey([track])
    return next(survey.calls(rows[None], objects, np.array([0])).params(survey.lines))


def box(x, y, arc=None, **fields):
    return {"x": x, "y": y, "arc": x if arc is None else arc, **fields}


def test_all_27_keys():
    params = params_at(4, 0.2, steps=7, clock=30, speed=9.0, steering_deg=-45.0)
    expected = {
        "x": pytest.approx(4.14),
        "y": 0.2,
        "heading": 0.0,
        "speed": 9.0,
        "steering_angle": -45.0,
        "steps": 7.0,
        "sim_time": 2.0,
        "progress": pytest.approx(100 * 2.14 / 40),
        "projection_distance": pytest.approx(4.14),
        "distance_from_center": pytest.approx(0.2),
        "is_left_of_center": True,
        "track_width": pytest.approx(1.0),
        "track_length": 40.0,
        "waypoints": [(0, 0), (2, 0), (2, 0), (10, 0), (10, 10), (0, 10), (0, 0)],
        "closest_waypoints": [2, 3],
        "all_wheels_on_track": True,
        "is_offtrack": False,
        "is_crashed": False,
        "is_reversed": False,
        "objects_location": [],
        "objects_distance": [],
        "objects_distance_from_center": [],
        "objects_left_of_center": [],
        "objects_heading": [],
        "objects_speed": [],
        "closest_objects": [0, 0],
        "object_in_camera": False,
    }
    assert params == expected
    assert len(params) == 27


def test_values_are_plain_python():
    params = params_at(4, 0.2, things=[box(6, 0.25)])
    leaves = [*params.values()]
    for leaf in leaves:
        leaves += leaf if type(leaf) in (list, tuple) else []
    assert {type(leaf) for leaf in leaves} == {float, int, bool, list, tuple}
    assert (type(params["steps"]), type(params["closest_waypoints"][0])) == (float, int)
    json.dumps(params)


@pytest.mark.parametrize(
    ("track", "course", "yaw", "arc", "is_left", "bracket"),
    [
        (SQUARE, 0, 0.0, 4.14, True, [2, 3]),
        (SQUARE, 1, math.pi, 36.14, False, [3, 4]),
        (CLOCKWISE, 0, math.pi, 36.14, False, [3, 4]),
        (CLOCKWISE, 1, 0.0, 4.14, True, [2, 3]),
    ],
)
def test_both_senses_and_directions(track, course, yaw, arc, is_left, bracket):
    ahead = box(4 + 2 * math.cos(yaw), 0.25, arc + 1.86)
    params = params_at(4, 0.2, yaw, track=track, course=course, near=arc, things=[ahead])
    assert params["projection_distance"] == pytest.approx(arc)
    assert params["objects_distance"] == [pytest.approx(arc + 1.86)]
    assert (params["is_left_of_center"], params["objects_left_of_center"]) == (is_left, [is_left])
    assert (params["is_reversed"], params["heading"]) == (course == 1, math.degrees(yaw))
    assert params["closest_waypoints"] == bracket
    assert params["waypoints"][1] == ((0, 10) if yaw else (2, 0))


@pytest.mark.parametrize(
    ("y", "flags"), [(-0.41, (True, False)), (-0.5, (False, False)), (-0.59, (False, True))]
)
def test_wheels(y, flags):
    params = params_at(4, y)
    assert (params["all_wheels_on_track"], params["is_offtrack"]) == flags
    assert not params["is_left_of_center"]


def test_only_a_crash_is_a_crash():
    assert [status for status in Status if params_at(4, 0, status=status)["is_crashed"]] == [Status.CRASHED]


def test_the_last_segment_ends_at_the_closing_waypoint():
    assert params_at(0, 1, -math.pi / 2, near=39)["closest_waypoints"] == [5, 6]


def test_unique_waypoints_lower_the_later_numbers():
    params = params_at(4, 0.2, survey=Survey([SQUARE.without_repeats()]))
    assert (params["closest_waypoints"], len(params["waypoints"])) == ([1, 2], 6)


def test_objects_keep_their_order_and_neighbours_wrap():
    things = [box(8, 0.25), box(3, -0.25, yaw=0.1), box(10.25, 5, arc=15)]
    params = params_at(4, 0, things=things)
    assert params["objects_location"] == [[8, 0.25], [3, -0.25], [10.25, 5]]
    assert params["objects_distance"] == pytest.approx([8, 3, 15])
    assert params["objects_distance_from_center"] == pytest.approx([0.25] * 3)
    assert params["objects_left_of_center"] == [True, False, False]
    assert params["objects_heading"] == params["objects_speed"] == [0.0] * 3
    assert params["closest_objects"] == [1, 0]
    assert params_at(2.5, 0, things=things)["closest_objects"] == [2, 1]
    assert params_at(4, 0, things=things[:1])["closest_objects"] == [0, 0]


def test_with_a_bot_every_object_has_a_heading_and_the_bots_speed():
    params = params_at(4, 0, things=[box(3, 0.25, yaw=0.1), box(8, 0.25, yaw=0.2, speed=0.7, is_bot=True)])
    assert (params["objects_heading"], params["objects_speed"]) == ([0.1, 0.2], [0.7, 0.7])


def test_each_other_racer_has_its_own_speed():
    racers = [box(3, 0.25, speed=1.5, is_bot=True), box(8, 0.25, speed=0.7, is_bot=True)]
    assert params_at(4, 0, things=racers)["objects_speed"] == [1.5, 0.7]


@pytest.mark.parametrize(("yaw_deg", "seen"), [(0, True), (37, True), (45, False), (180, False)])
def test_the_object_ahead_is_seen_within_the_cameras_field(yaw_deg, seen):
    """The field is 32 degrees each way. At 37 only a corner is in it."""
    params = params_at(4, 0, math.radians(yaw_deg), things=[box(3, 0), box(7, 0, half_width=0.4)])
    assert params["object_in_camera"] == seen
