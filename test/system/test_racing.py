"""Whole evaluations in one process."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from pytest import approx

from support.commands import in_process, racecar, started, wait_until
from support.data import shared_data
from support.videos import frame_count


@pytest.fixture
def run(trained_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(trained_run, tmp_path / "runs/champion")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def trace(car):
    return pd.read_csv(car["trace"]).drop(columns="wall_clock")


def test_the_newest_run_races_and_its_model_is_named_and_unchanged(run):
    before = contents(run / "model")
    result = racecar("evaluate")
    best = json.loads((run / "model/deepracer_checkpoints.json").read_text())["best_checkpoint"]["name"]
    assert f"runs/champion, checkpoint {best}" in result.stdout
    assert "3 of 3 laps completed" in result.stdout
    assert contents(run / "model") == before


def test_racing_bots_shows_penalties_apart_and_says_how_to_train_for_it(run, caplog):
    (car,) = in_process("evaluate", "--race-type", "HEAD_TO_BOT", "--trials", 10)["cars"]
    assert "never trained among bots" in caplog.text
    assert "train --from runs/champion --race-type HEAD_TO_BOT" in caplog.text
    assert car["summary"]["completed"] == 10 > car["summary"]["clean"]
    items = json.loads(Path(car["metrics"]).read_text())["metrics"]
    for lap, item in zip(car["laps"], items, strict=True):
        assert lap["penalty_seconds"] == approx(5 * lap["crashes"] + 2 * lap["off_track"])
        assert (item["crash_count"], item["reset_count"]) == (lap["crashes"], lap["incidents"])
        assert item["elapsed_time_in_milliseconds"] == round(1000 * lap["seconds"])


def test_the_videos_play_to_the_end_in_a_browser(run, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    (car,) = in_process("evaluate", "--trials", 1, "--video")["cars"]
    events = (
        'onplay="this.playbackRate = 8" onended="console.log(`ended ${this.videoWidth} ${this.duration}`)"'
    )
    tags = (
        f'<video src="{Path(video).absolute().as_uri()}" autoplay muted {events}></video>'
        for video in car["videos"]
    )
    (page := tmp_path / "page.html").write_text("".join(tags))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--enable-logging=stderr"]
    flags += ["--window-size=2000,600", f"--user-data-dir={tmp_path}/profile"] + ["--no-sandbox"] * (
        os.geteuid() == 0
    )

    def endings():
        return re.findall(r'"ended (\d+) ([\d.]+)"', (tmp_path / "console").read_text())

    with (
        (tmp_path / "console").open("w") as console,
        started([browser, *flags, page.as_uri()], stderr=console),
    ):
        wait_until(lambda: len(endings()) == 3, 120)
    assert [(int(width), float(seconds)) for width, seconds in endings()] == [
        (640, approx(car["laps"][0]["seconds"], abs=0.01))
    ] * 3


def test_a_video_has_a_frame_for_each_step_and_changes_nothing(run):
    arguments = ("evaluate", "--race-type", "OBJECT_AVOIDANCE", "--trials", 2, "--resets", 0)
    (plain,), (filmed,) = in_process(*arguments)["cars"], in_process(*arguments, "--video")["cars"]
    (other_seed,) = in_process(*arguments, "--seed", 1)["cars"]
    assert plain["trace"] != filmed["trace"]
    assert trace(plain).equals(trace(filmed))
    assert not trace(plain).equals(trace(other_seed))
    assert [frame_count(video) for video in filmed["videos"]] == [len(trace(filmed))] * 3


def test_a_continuous_race_has_flying_laps(run):
    """The bundled driver's older car is slow off the line. Today's loses less there than its laps vary."""
    (car,) = in_process("evaluate", "pretrained", "--continuous")["cars"]
    times = [lap["seconds"] for lap in car["laps"]]
    assert len(times) == 3
    assert max(times[1:]) < times[0]
    items = json.loads(Path(car["metrics"]).read_text())["metrics"]
    assert [item["episode_status"] for item in items] == ["In progress", "In progress", "Lap complete"]
    assert trace(car)["steps"].tolist() == list(range(1, round(15 * sum(times)) + 1))


def test_cars_with_different_sensors_race_together(run, tmp_path):
    metadata = json.loads((run / "model/model_metadata.json").read_text())
    Path("stereo.json").write_text(
        json.dumps(metadata | {"sensor": ["STEREO_CAMERAS", "LIDAR"], "version": "4"})
    )
    in_process(
        "train", "--model-metadata", "stereo.json", "--steps", 100, "--no-final-video", "--out", "novice"
    )
    result = in_process(
        "evaluate", run, "novice", "--trials", 1, "--resets", 0, "--names", "Bo", "--names", "Ann"
    )
    assert result["race_type"] == "HEAD_TO_MODEL"
    assert [(car["name"], car["position"], car["summary"]["completed"]) for car in result["cars"]] == [
        ("Bo", 1, 1),
        ("Ann", 2, 0),
    ]
    assert [Path(car["trace"]).parents[2] for car in result["cars"]] == [run, tmp_path / "novice"]


def test_a_race_type_for_several_cars_fills_its_grid(run):
    cars = in_process("evaluate", "--race-type", "F1", "--trials", 1, "--out", "race")["cars"]
    assert [car["name"] for car in cars] == ["champion", "champion-2", "champion-3", "champion-4"]
    assert sorted(car["position"] for car in cars)[0] == 1
    folders = ["race-results", *(f"racecar_{k}" for k in range(4))]
    assert sorted(path.name for path in Path("race").iterdir()) == folders


def test_one_run_named_in_two_ways_still_gives_each_car_a_folder(run):
    cars = in_process("evaluate", "champion", run, "--trials", 1)["cars"]
    assert [Path(car["trace"]).parents[2].name for car in cars] == ["racecar_0", "racecar_1"]


def test_a_race_records_what_was_raced_and_can_be_repeated_from_that(run):
    (car,) = in_process("evaluate", "--trials", 1)["cars"]
    params = Path(car["trace"]).parents[1] / "evaluation_params.yaml"
    keys = "WORLD_NAME", "REVERSE_DIR", "MODEL_S3_PREFIX"
    assert [yaml.safe_load(params.read_text())[key] for key in keys] == [
        "harbour",
        "false",
        ["runs/champion"],
    ]
    assert trace(*in_process("evaluate", "--params", params)["cars"]).equals(trace(car))


def test_a_real_leaderboard_file_sets_the_race(run):
    params = shared_data("configs/params/evaluation_leaderboard_console.yaml")
    (car,) = in_process("evaluate", run, "--params", params, "--track", "harbour")["cars"]
    assert (car["name"], car["summary"]["completed"], trace(car)["steps"].is_monotonic_increasing) == (
        "example",
        3,
        True,
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_a_leaderboard_ranks_a_class_and_reports_a_broken_entry(run, workers):
    shutil.copytree(run, "class/=SUM(1)")
    in_process("train", "--steps", 100, "--track", "oval", "--no-final-video", "--out", "class/novice")
    for checkpoint in Path(shutil.copytree(run, "class/broken")).glob("model/*.ckpt"):
        checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    Path("class/broken/settings.json").write_text("{")
    Path("class/notes.txt").write_text("not a model")
    before = contents(Path("class"))

    result = in_process(
        "evaluate", *sorted(Path("class").iterdir()), "--leaderboard", "--resets", 0, "--workers", workers
    )
    with Path(result["leaderboard"]).open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (result["track"], [len(trace(car)) > 10 for car in result["cars"]]) == ("harbour", [True, True])
    assert [(row["position"], row["name"], row["completed"], "damaged" in row["error"]) for row in rows] == [
        ("1", "'=SUM(1)", "3", False),
        ("2", "novice", "0", False),
        ("", "broken", "", True),
        ("", "notes.txt", "", True),
    ]
    assert contents(Path("class")) == before
