from pytest import approx

from racecar_rl.race.laps import split_laps
from racecar_rl.race.status import Status
from support.scripted import cruise, race, story
from support.tracks import straight


def test_continuous_laps_are_one_episode_that_only_the_last_lap_completes():
    (rows,) = race(cruise(0, 120), laps=3)
    assert story(rows) == "prepare 1, in_progress 240, lap_complete 1"
    assert rows["progress"][80:83] == approx([39.64 / 0.4, 100, 0.64 / 0.4])
    laps = split_laps(rows)
    assert [(lap.steps, lap.complete, lap.progress) for lap in laps] == [(n, True, 100) for n in (82, 80, 80)]
    assert [lap.status for lap in laps] == [Status.IN_PROGRESS, Status.IN_PROGRESS, Status.LAP_COMPLETE]


def test_resets_are_counted_over_the_whole_race_and_a_lap_cut_short_is_kept():
    script = [*cruise(0, 1), (1.5, 0.7, 0), *cruise(1, 42), (2.5, 0.7, 0)]
    (rows,) = race(script, laps=3, resets=1)
    rows["reward"] = 0.5
    first, second = split_laps(rows)
    assert (first.seconds, first.penalty_seconds, first.incidents, first.reward) == (114 / 15, 2, 1, 57)
    assert (second.seconds, second.penalty_seconds, second.incidents) == (5 / 15, 0, 1)
    assert (first.complete, second.complete, second.status) == (True, False, Status.OFF_TRACK)
    assert second.progress == approx(2.64 / 0.4)


def test_crossing_the_line_again_after_backing_over_it_is_no_second_lap():
    (rows,) = race(cruise(0, 40) + cruise(38.5, 40.5) * 3, laps=2, limit=94)
    assert [lap.complete for lap in split_laps(rows)] == [True, False]


def test_an_incident_on_the_line_keeps_the_lap_and_costs_the_next():
    (rows,) = race([*cruise(0, 39.5), (0, 0.7, 0), *cruise(39.5, 80)], laps=2, resets=1)
    assert [(lap.complete, lap.steps, lap.penalty_seconds) for lap in split_laps(rows)] == [
        (True, 82, 0),
        (True, 30 + 82, 2),
    ]


def test_on_an_open_track_each_continuous_lap_is_driven_from_the_start():
    track = straight(10)
    (rows,) = race(cruise(0, 10, track=track) * 3, track=track, laps=3)
    assert [(lap.complete, lap.steps) for lap in split_laps(rows)] == [(True, 22), (True, 21), (True, 21)]
    assert (rows["x"][22], rows["progress"][22]) == approx((0, 1.4), abs=1e-9)
