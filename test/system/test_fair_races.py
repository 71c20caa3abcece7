"""A race gives every model the same conditions, and its trials are samples."""

import json
from pathlib import Path
from statistics import median

import pandas as pd
import pytest
from pytest import approx

from racecar_rl.errors import InputError
from racecar_rl.evaluation.trials import play
from racecar_rl.policy.kinds import policy_of
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track
from support.commands import in_process, racecar, train
from support.entrants import entrant, race, traces


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def laps_by_name(result):
    return {car["name"]: (car["position"], car["laps"]) for car in result["cars"]}


def test_the_order_of_a_leaderboards_names_changes_nothing():
    models = entrant("ann", reverse=True), entrant("bo", car="deepracer-v6")
    one, other = (race(*order, "--leaderboard", "--trials", 1) for order in (models, models[::-1]))
    assert laps_by_name(one) == laps_by_name(other)
    assert [(each["direction"], each["car"]) for each in (one, other)] == [("anticlockwise", "deepracer")] * 2


def test_the_track_and_its_direction_are_those_of_most_entries_in_any_order():
    for name, *course in (("ann", "oval", "--reverse"), ("bo", "sprint")):
        train(
            name,
            "--from",
            "pretrained",
            "--steps",
            1,
            "--cars",
            1,
            "--min-eval-trials",
            1,
            "--track",
            *course,
        )
    results = [
        in_process("evaluate", *models, "--leaderboard", "--trials", 1, "--resets", 0)
        for models in (["ann", "bo"], ["bo", "ann"], ["ann", "bo", "bo"])
    ]
    assert [result["track"] for result in results] == ["oval", "oval", "sprint"]
    assert [result["direction"] for result in results] == ["clockwise", "clockwise", "forward"]


def test_the_same_weights_gain_nothing_by_claiming_a_quicker_car(caplog):
    result = race(entrant("honest"), entrant("claimant", car="deepracer-v6"), "--leaderboard", "--trials", 1)
    assert [car["position"] for car in result["cars"]] == [1, 1]
    assert "claimant was made for the car deepracer-v6, but all drive deepracer" in caplog.text


def test_cars_that_race_together_are_of_one_kind_too():
    claimed, honest = (
        race(entrant("host"), entrant("rival", car), "--trials", 1) for car in ("deepracer-v6", "deepracer")
    )
    assert laps_by_name(claimed) == laps_by_name(honest)


def test_a_model_alone_keeps_its_car_unless_another_is_named():
    own = race(entrant("six", car="deepracer-v6"), "--trials", 1)
    named, plain = (
        race("pretrained", "--car", "deepracer-v6", "--trials", 1),
        race("pretrained", "--trials", 1),
    )
    assert (own["car"], named["car"], plain["car"]) == ("deepracer-v6", "deepracer-v6", "deepracer")
    assert own["cars"][0]["laps"] == named["cars"][0]["laps"] != plain["cars"][0]["laps"]
    with pytest.raises(InputError, match="deepracer-v6"):
        race("pretrained", "--car", "deepracer-6")


def test_the_conditions_are_printed():
    printed = racecar("evaluate", "pretrained", "--track", "oval", "--reverse", "--trials", 1).stdout
    assert "TIME_TRIAL on oval, clockwise, car deepracer" in printed


def test_trials_differ_and_a_seed_repeats_them_whatever_their_number():
    three, many, other_seed = (
        traces(race("pretrained", *arguments)["cars"][0])
        for arguments in ([], ["--trials", 8], ["--seed", 1])
    )
    assert len({tuple(trial["steer"]) for trial in three + other_seed}) == 6
    assert all(one.equals(again) for one, again in zip(three, many[:3], strict=True))


def test_trials_start_together_and_take_the_time_of_a_lap_with_even_steps():
    result = race("pretrained", "--trials", 40)
    (car,) = result["cars"]
    starts = pd.concat(trial[:1] for trial in traces(car))
    assert 0 < (starts[["X", "Y"]].max() - starts[["X", "Y"]].min()).max() < 0.05
    assert starts["progress"].max() - starts["progress"].min() < 0.01
    policy, tracks = policy_of(find_model("pretrained", "best").checkpoint.model), [load_track("oval")]
    env = RaceEnv(BuiltinSimulator(), "even", tracks, Rules(), 40, [CarSpec(result["car"], policy.sensors)])
    with env.simulator.running():
        even = [Lap(trial.rows[:, 0]) for trial in play(env, [policy], BuiltinReward("progress", tracks), 40)]
    expected = median(lap.seconds for lap in even)
    assert median(lap["seconds"] for lap in car["laps"]) == approx(expected, rel=0.02)


def test_a_race_is_repeated_from_its_own_file_with_its_seed_and_car():
    (car,) = race("pretrained", "--trials", 2, "--seed", 5, "--car", "deepracer-v4", "--spread-starts")[
        "cars"
    ]
    (again,) = in_process("evaluate", "--params", Path(car["trace"]).parents[1] / "evaluation_params.yaml")[
        "cars"
    ]
    assert all(one.equals(other) for one, other in zip(traces(car), traces(again), strict=True))


def test_a_lap_of_an_open_track_is_all_of_it_in_a_race_and_in_training():
    quickest = 14.4 / 4  # metres, at the top speed of any car
    (car,) = in_process("evaluate", "pretrained", "--track", "sprint", "--spread-starts", "--trials", 8)[
        "cars"
    ]
    assert car["summary"]["completed"] == 8
    assert car["summary"]["best_lap_seconds"] > quickest

    result = train("run", "--from", "pretrained", "--track", "sprint", "--steps", 1500, "--cars", 4)
    items = json.loads(Path("run/metrics/TrainingMetrics.json").read_text())["metrics"]
    laps = [
        item["elapsed_time_in_milliseconds"] / 1000
        for item in items
        if item["episode_status"] == "Lap complete"
    ]
    assert min(laps) > quickest
    assert result["evaluation"]["best_lap_seconds"] > quickest
