"""The dashboard shows each race as the command printed it."""

import json
import shutil

import pytest

from racecar_rl.report.dashboard.driver import LapDriver
from racecar_rl.report.dashboard.server import make_app
from support.commands import in_process

WALL = ("--track", "oval", "--obstacle-positions", "0.5,-1;0.5,1", "--trials", 1)
"""Boxes in both lanes, so every car crashes at half a lap."""
TWINS = ("pretrained", "pretrained", "--names", "Ada", "--names", "Ben")


@pytest.fixture
def entry(tmp_path):
    client = make_app(tmp_path.resolve, LapDriver()).test_client()
    return lambda name: client.get("/api/entry", query_string={"id": name}).json


def column(result, name):
    assert name in result["columns"]
    return [row[result["columns"].index(name)] for row in result["rows"]]


def places(cars):
    return sorted([str(car["position"]), car["name"]] for car in cars)


def test_the_car_that_came_furthest_wins_though_both_round_to_one_percent(tmp_path, entry, trained_run):
    shown, printed = [], []
    for number, models in enumerate([("pretrained", trained_run), (trained_run, "pretrained"), TWINS]):
        cars = in_process("evaluate", *models, *WALL, "--resets", 0, "--out", tmp_path / str(number))["cars"]
        (result,) = entry(str(number))["results"]
        shown.append([row[:2] for row in result["rows"]])
        printed.append(places(cars))
        assert result["verdict"].startswith(printed[-1][0][1])
    assert shown == printed


def test_a_crash_that_ends_a_lap_is_no_reset(tmp_path, entry):
    in_process("evaluate", "pretrained", *WALL, "--resets", 0, "--out", tmp_path / "race")
    (result,) = entry("race")["results"]
    assert (column(result, "Status"), column(result, "Resets")) == (["Crashed"], ["0"])


@pytest.mark.parametrize("models", [("pretrained",), TWINS], ids=["laps", "standings"])
def test_penalties_are_shown(tmp_path, entry, models):
    cars = in_process("evaluate", *models, *WALL, "--resets", 1, "--out", tmp_path / "race")["cars"]
    penalties = [car["summary"]["penalty_seconds"] for car in sorted(cars, key=lambda car: car["position"])]
    assert max(penalties) >= 5
    assert column(entry("race")["results"][0], "Penalties") == [f"{each:.3f} s" for each in penalties]


def test_every_finished_lap_of_a_continuous_race_is_complete(tmp_path, entry):
    in_process("evaluate", "pretrained", "--continuous", "--trials", 2, "--out", tmp_path / "race")
    assert column(entry("race")["results"][0], "Status") == ["Lap complete"] * 2


def test_a_race_between_two_runs_shows_its_order_in_both(tmp_path, entry, trained_run):
    runs = [shutil.copytree(trained_run, tmp_path / name) for name in "ab"]
    cars = in_process("evaluate", *runs, *WALL, "--resets", 0)["cars"]
    for name in "ab":
        (result,) = entry(name)["results"]
        assert [row[:2] for row in result["rows"]] == places(cars)
        assert sorted(laps["name"] for laps in result["laps"]) == ["a", "b"]


def test_every_race_into_one_folder_is_shown_with_its_own_cars(tmp_path, entry):
    grids = [
        ("pretrained",),
        ("pretrained",) * 3,
        TWINS,
        (*TWINS, "--leaderboard"),
        (*TWINS, "--leaderboard"),
    ]
    for grid in grids:
        in_process("evaluate", *grid, *WALL, "--resets", 0, "--out", tmp_path / "races")
    results = entry("races")["results"]
    assert [len(result["rows"]) for result in results] == [2, 2, 2, 3, 1]
    assert "Unreadable" not in {result["title"] for result in results}


def test_a_leaderboard_names_its_track_and_whoever_could_not_race(tmp_path, entry):
    (broken := tmp_path / "broken.onnx").write_text("no model")
    in_process(
        "evaluate", "pretrained", broken, "--leaderboard", *WALL, "--resets", 0, "--out", tmp_path / "b"
    )
    (result,) = entry("b")["results"]
    assert "leaderboard on oval" in result["title"]
    assert [(row[0], "broken" in row[1]) for row in result["rows"]] == [("1", False), ("", True)]


def test_each_video_names_its_driver(tmp_path, entry):
    near = "--track", "oval", "--obstacle-positions", "0.1,-1;0.1,1", "--trials", 1, "--resets", 0
    in_process("evaluate", *TWINS, *near, "--video", "--out", tmp_path / "duel")
    clips = {clip["title"]: clip["views"]["Top"] for clip in entry("duel")["clips"]}
    assert {title: file.split("/")[1] for title, file in clips.items()} == {
        "Ada on oval": "racecar_0",
        "Ben on oval": "racecar_1",
    }


def test_a_race_that_kept_only_deepracers_metrics_is_shown(tmp_path, entry):
    lap = {
        "completion_percentage": 100,
        "episode_status": "In progress",
        "elapsed_time_in_milliseconds": 9500,
    }
    (metrics := tmp_path / "theirs/metrics/evaluation").mkdir(parents=True)
    (metrics / "evaluation-20260101000000.json").write_text(json.dumps({"metrics": [lap]}), "utf-16")
    (result,) = entry("theirs")["results"]
    assert (column(result, "Status"), column(result, "Time")) == (["Lap complete"], ["9.500 s"])
