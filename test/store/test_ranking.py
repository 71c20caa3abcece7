import numpy as np
import pytest
from pytest import approx

from racecar_rl.race.laps import Lap
from racecar_rl.race.state import RACER
from racecar_rl.race.status import Status
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.store.ranking import Score


def lap(seconds, progress=100):
    rows = np.zeros(round(15 * seconds), RACER)
    rows["status"], rows["progress"], rows["lap_done"] = Status.IN_PROGRESS, progress, progress == 100
    return Lap(rows)


def score(seconds, failures, metric="racetime"):
    """Of 100 laps at one pace, some of which end half way."""
    return Score.of([lap(seconds / 2, 50)] * failures + [lap(seconds)] * (100 - failures), metric)


def test_racetime_is_the_time_to_cover_a_lap_with_ten_seconds_for_each_failure():
    assert [score(6, failures).mean for failures in (0, 1, 100)] == approx([6000, 6100, 26000], abs=1)


def test_only_racetime_prefers_a_quick_model_that_seldom_fails_to_a_slow_one():
    assert score(6, 1).beats(score(8, 0))
    assert score(8, 0).beats(score(6, 30))
    assert all(score(8, 0, metric).beats(score(6, 1, metric)) for metric in ("progress", "laptime"))


def test_on_a_long_track_a_quick_start_and_a_crash_do_not_beat_a_slow_lap():
    assert Score.of([lap(45)], "racetime").beats(Score.of([lap(3, 10)], "racetime"))


@pytest.mark.parametrize(
    ("flags", "metric"),
    [
        ({}, "racetime"),
        ({"reward": "lap-time"}, "racetime"),
        ({"algorithm": "sac"}, "racetime"),
        ({"reward": "centre-line"}, "progress"),
        ({"reward": "progress.py"}, "progress"),
        ({"best_model_metric": "progress"}, "progress"),
    ],
)
def test_racetime_is_the_default_for_the_built_in_rewards_for_speed(flags, metric):
    assert resolve_training(flags).settings.best_model_metric == metric
