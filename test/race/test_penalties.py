import math

import numpy as np
import pytest
from pytest import approx

from racecar_rl.race.laps import Lap
from racecar_rl.race.status import Status
from racecar_rl.sim.interface import Mode
from support.scripted import along, cruise, pose, race, scripted_env, story

OFF = (1.5, 0.7, 0)
BOX = {"obstacle_positions": [(0.1, 1)]}
IN_BOX = (3.7, 0.25, 0)


def landings(rows):
    """Where the car stood on the first row of each pause."""
    paused = rows["status"] == Status.PAUSE
    return np.array([pose(row)[:2] for row in rows[1:][paused[1:] & ~paused[:-1]]])


def test_the_first_action_is_logged_but_not_applied_and_later_ones_are_clamped():
    env = scripted_env(cruise(0, 5))
    env.reset()
    for speed, mode, applied in [(2, Mode.HOLD, 0), (9, Mode.DRIVE, 4), (-1, Mode.DRIVE, 0.1)]:
        row, command = env.step(np.array([[[15.0, speed]]]), 7).rows[0, 0], env.simulator.commands[0, 0]
        assert row[["steering_deg", "speed", "action", "driven"]].item() == (15, speed, 7, mode is Mode.DRIVE)
        assert (command["mode"], command["speed"]) == (mode, applied)
    assert command["steering"] == approx(math.radians(15))
    assert row["x"] == 0.5, "a row holds the pose from before its action"


def test_without_resets_the_first_incident_ends_the_episode():
    (rows,) = race([*cruise(0, 1), OFF])
    assert story(rows) == "prepare 1, in_progress 3, off_track 1"
    assert rows[-1][["done", "last", "resets", "pause_steps"]].item() == (True, True, 0, 0)


def test_a_forgiven_incident_pins_the_car_and_the_clock_runs_on():
    (rows,) = race([*cruise(0, 1), OFF, *cruise(1, 40)], resets=1)
    assert story(rows) == "prepare 1, in_progress 3, off_track 1, pause 30, in_progress 78, lap_complete 1"
    assert rows["pause_steps"][4:35].tolist() == list(range(30, -1, -1))
    assert not rows["done"][:-1].any()
    assert not rows["driven"][5:35].any()
    assert [pose(row) for row in rows[5:36]] == [approx((1.14, 0.25, 0))] * 31
    assert (Lap(rows).seconds, Lap(rows).penalty_seconds) == (114 / 15, 2)


def test_the_incident_after_the_last_reset_ends_the_episode():
    (rows,) = race([OFF] * 5, resets=2)
    forgiven = "in_progress 1, off_track 1, pause 30"
    assert story(rows) == f"prepare 1, {forgiven}, {forgiven}, in_progress 1, off_track 1"


@pytest.mark.parametrize(("seconds", "steps"), [(0, 1), (0.01, 1), (0.1, 2), (0.2, 3), (2.2, 33), (5, 75)])
def test_a_penalty_is_rounded_up_to_whole_steps_and_costs_at_least_one(seconds, steps):
    (rows,) = race([OFF, OFF], resets=1, off_track_penalty=seconds)
    assert Lap(rows).count(Status.PAUSE) == steps


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([*cruise(0, 3), IN_BOX], "in_progress 7, crashed 1, pause 75"),
        (along(np.arange(1, 16) * -0.01), "in_progress 15, reversed 1, pause 30"),
        ([], "in_progress 14, immobilized 1, pause 1"),
    ],
)
def test_each_incident_has_its_own_penalty_and_the_counts_then_start_again(script, expected):
    (rows,) = race(script, resets=1, **BOX)
    assert story(rows) == f"prepare 1, {expected}, in_progress 14, immobilized 1"


def test_a_car_that_does_nothing_but_crash_runs_out_of_time():
    (rows,) = race([OFF] * 100, resets=1000, off_track_penalty=0, max_steps=9)
    assert len(rows) == 9
    assert rows["done"][-1]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("start", [0, -3])
def test_a_car_is_put_on_the_nearer_lane_at_the_previous_steps_progress(side, start):
    script = [(start + 0.5, 0, 0), (start + 1, side * 0.7, 1)]
    (rows,) = race(script, resets=1, start_offset=start / 40 % 1)
    assert pose(rows[4]) == approx((start + 0.64, side * 0.25, 0), abs=1e-9)
    assert rows["progress"][4] == approx(0.78 / 40 * 100)


@pytest.mark.parametrize(("lane", "behind"), [(1, 1.0), (-1, 2.5)])
def test_after_hitting_a_box_a_car_is_put_behind_it_in_the_other_lane(lane, behind):
    script = [*cruise(0, 3), (3.7, lane * 0.25, 0)]
    (rows,) = race(script, resets=1, obstacle_positions=[(0.1, lane)], reset_behind=behind)
    assert landings(rows) == approx(np.array([(4 - behind, -lane * 0.25)]))
    assert rows["progress"][9] == approx((4.14 - behind) / 40 * 100)


@pytest.mark.parametrize(("reached", "landing"), [(2.8, (2.94, 0.25)), (2.9, (3, -0.25)), (4.4, (3, -0.25))])
def test_leaving_the_track_within_a_metre_of_a_box_also_puts_a_car_behind_it(reached, landing):
    script = [*cruise(0, reached, -0.25), (reached, -0.25, 0), (reached, 0.8, 0)]
    assert landings(race(script, resets=1, **BOX)[0]) == approx(np.array([landing]))


def test_a_box_just_past_the_line_counts_from_before_it_and_no_lap_is_gained():
    script = [*cruise(0, 39.5, -0.25), (-0.4, -0.8, 0)]
    (rows,) = race(script, resets=1, obstacle_positions=[(0.005, 1)])
    assert landings(rows) == approx(np.array([(-0.8, -0.25)]))
    assert rows["progress"][-1] == approx(39.34 / 40 * 100)


def test_a_car_is_never_put_inside_another_box():
    script = [*cruise(0, 3, 0.25), IN_BOX]
    (rows,) = race(script, resets=1, obstacle_positions=[(0.075, -1), (0.1, 1)])
    assert landings(rows) == approx(np.array([(2, 0.25)]))
    assert Lap(rows).count(Status.CRASHED) == 1


def test_a_very_long_way_behind_a_box_is_no_short_cut():
    (rows,) = race([*cruise(0, 3), IN_BOX], resets=1, reset_behind=30, **BOX)
    assert rows["progress"][-1] < 0


@pytest.mark.parametrize(("mercy", "places"), [(False, [3] * 6), (True, [3, 3, 4.5, 3, 3, 4.5])])
def test_mercy_puts_every_third_reset_in_a_row_past_the_box(mercy, places):
    (rows,) = race(cruise(0, 3) + [IN_BOX] * 6, resets=6, reset_ahead=0.5, mercy=mercy, **BOX)
    assert landings(rows) == approx(np.array([(x, -0.25) for x in places]))


def test_a_reset_elsewhere_breaks_the_row_for_mercy():
    script = [*cruise(0, 3), IN_BOX, IN_BOX, (2, 0, 0), (2, 0.8, 0), (3, 0, 0), IN_BOX]
    (rows,) = race(script, resets=4, mercy=True, **BOX)
    assert landings(rows)[:, 0] == approx([3, 3, 2.14, 3])


def test_after_hitting_a_bot_a_car_stays_where_it_is_until_it_is_shown_mercy():
    (rows,) = race([*cruise(0, 1.5), (1.8, 0.25, 0)], resets=3, bots=1, bot_speed=0, mercy=True)
    assert story(rows).startswith("prepare 1, in_progress 4, crashed 1, pause 75, crashed 1, pause 75")
    assert landings(rows) == approx(np.array([(1.8, 0.25), (1.8, 0.25), (3, -0.25)]))
