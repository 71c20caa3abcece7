"""What a race stores, what it leaves alone, and what it does when it cannot write."""

import csv
import errno
import json
import os
import shutil
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx

from racecar_rl.cli import main
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.local import LocalStore
from support.commands import in_process, train
from support.entrants import entrant, race

BLOCKED = ("--obstacle-positions", "0.5,-1;0.5,1")
"""Both lanes, so that every car crashes."""
AT_ONCE = ("--obstacle-positions", "0.02,-1;0.02,1", "--resets", 0)
"""A crash within a few steps."""
BRIEF = ("--from", "pretrained", "--track", "oval", "--steps", 600, "--cars", 2, "--min-eval-trials", 1)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def stored(folder):
    from racecar_rl.evaluation.result_files import read_races

    return list(read_races(LocalStore(Path(folder))))


def outcome(result):
    """What a stored result and a printed one have in common."""
    result = json.loads(json.dumps(result, default=vars))
    cars = [(car["name"], car["position"], car["summary"], car["laps"]) for car in result["cars"]]
    return (
        result["race_type"],
        result["track"],
        result["reverse"],
        result["continuous"],
        result["failures"],
        cars,
    )


@pytest.fixture
def disk_full(monkeypatch):
    """Call it with the ends of the file names that no longer fit."""
    write = Path.write_bytes

    def fill(*suffixes):
        def write_bytes(path, data):
            if any(suffix in path.name for suffix in suffixes):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(path, data)

        monkeypatch.setattr(Path, "write_bytes", write_bytes)

    return fill


@pytest.mark.parametrize(
    "arguments",
    [
        ("pretrained", "pretrained", *BLOCKED, "--resets", 0, "--trials", 1),
        ("pretrained", *BLOCKED, "--resets", 1, "--trials", 2, "--reverse"),
        ("pretrained", "--continuous", "--trials", 2),
        ("pretrained", "missing", "pretrained", "--leaderboard", *BLOCKED, "--resets", 1, "--trials", 1),
    ],
)
def test_a_moved_folder_gives_the_printed_result_and_so_do_its_logs_alone(arguments):
    printed = race(*arguments, "--out", "race")
    Path("race").rename("moved")
    (result,) = stored("moved")
    assert outcome(result) == outcome(printed)
    assert all(Path("moved", file).is_file() for car in result.cars for file in (car.trace, car.metrics))

    shutil.rmtree("moved/race-results")  # as the first release left a race
    assert list(map(outcome, stored("moved"))) == [outcome(printed)]


def test_an_older_race_still_shows_after_a_spreadsheet_saved_its_tables():
    printed = race("pretrained", "--leaderboard", *BLOCKED, "--resets", 1, "--trials", 1, "--out", "race")
    shutil.rmtree("race/race-results")
    for path in Path("race").rglob("*.csv"):
        header, *rows = path.read_text().replace(",", ";").replace(".", ",").splitlines()
        path.write_text("\r\n".join([header, *reversed(rows)]))
    assert list(map(outcome, stored("race"))) == [outcome(printed)]

    Path(printed["cars"][0]["trace"]).write_text("no longer a table")
    (lap,) = stored("race")[0].cars[0].laps
    assert (lap.status, lap.resets, lap.penalty_seconds) == ("Crashed", 1, 5)


def test_the_incident_that_ends_a_trial_is_no_reset():
    for allowed in (0, 1):
        (lap,) = race("pretrained", *BLOCKED, "--resets", allowed, "--trials", 1)["cars"][0]["laps"]
        assert (lap["incidents"], lap["resets"]) == (allowed + 1, allowed)
        assert lap["penalty_seconds"] == approx(5 * allowed)


def test_each_run_keeps_the_whole_race_and_its_own_drivers_videos(tmp_path):
    train("ann", *BRIEF)
    shutil.copytree("ann", "bo")
    printed = race(tmp_path / "ann", tmp_path / "bo", *AT_ONCE, "--trials", 1, "--video")
    for name in ("ann", "bo"):
        (result,) = stored(name)
        assert outcome(result) == outcome(printed)
        videos = {car.name: [Path(name, video).is_file() for video in car.videos] for car in result.cars}
        assert videos == {"ann": [], "bo": []} | {name: [True] * 3}
        written = [*Path(name).glob("race-results/*"), *Path(name).glob("evaluation-*/*.yaml")]
        assert [str(tmp_path) in path.read_text() for path in written] == [False, False]


def test_a_second_leaderboard_is_kept_beside_the_first():
    first = race(entrant("ann"), entrant("bo"), "--leaderboard", *AT_ONCE, "--out", "class")
    before = contents("class")
    second = race("bo.onnx", "--leaderboard", *AT_ONCE, "--out", "class")
    assert before.items() <= contents("class").items()
    assert pd.read_csv(second["leaderboard"])["name"].tolist() == ["bo"]
    assert list(map(outcome, stored("class"))) == [outcome(second), outcome(first)]

    Path("class/race-results", f"{first['stamp']}.json").unlink()
    assert list(map(outcome, stored("class"))) == [outcome(second), outcome(first)]


@pytest.mark.parametrize(
    ("text", "reason"), [("", "damaged"), ("[]", "damaged"), ('{"format_version": 2}', "Upgrade")]
)
def test_an_unreadable_result_hides_no_other(text, reason):
    first, second = (race("pretrained", *AT_ONCE, "--out", "race") for _ in range(2))
    Path("race/race-results", f"{second['stamp']}.json").write_text(text)
    unreadable, other = stored("race")
    assert reason in unreadable.reason
    assert outcome(other) == outcome(first)


def test_excel_reads_a_leaderboards_names_as_text_in_any_script():
    plain = ["Zoë", "小明", "علی\u200cقلی", "May", "3rd try", "20261230-021639"]
    converted = ["007", "1-2", "1e5", "12:30", "Mar 3", "TRUE", "50%", "=1+1"]
    names = [word for name in plain + converted for word in ("--names", name)]
    result = race(*["pretrained"] * len(plain + converted), *names, "--leaderboard", *AT_ONCE, "--trials", 1)
    data = Path(result["leaderboard"]).read_bytes()
    text = data.decode(
        "utf-8-sig" if data.startswith(b"\xef\xbb\xbf") else "cp1252", "replace"
    )  # as Excel does
    rows = list(csv.DictReader(text.splitlines()))
    assert {row["name"] for row in rows} == {*plain, *(f"'{name}" for name in converted)}
    assert {(row["track"], row["direction"], row["car"]) for row in rows} == {
        ("oval", "anticlockwise", "deepracer")
    }


@pytest.mark.parametrize(
    ("command", "option", "place", "file"),
    [
        ("evaluate", "--metrics-to", "mine/notes.txt", "notes.txt"),
        ("evaluate", "--simtrace-to", "mine", "evaluation-simtrace/0-iteration.csv"),
        ("evaluate", "--mp4-to", "mine", "camera-pip/0-video.mp4"),
        ("train", "--metrics-to", "mine/TrainingMetrics.json", "TrainingMetrics.json"),
        ("train", "--simtrace-to", "mine", "training-simtrace/0-iteration.csv"),
        ("train", "--mp4-to", "mine", "camera-pip/1-video.mp4"),
    ],
)
def test_a_copy_replaces_no_file_of_the_users(command, option, place, file):
    LocalStore(Path("mine")).put(file, b'{"metrics": [{"trial": 1}]}')
    before = contents(".")
    arguments = BRIEF if command == "train" else ("pretrained", *AT_ONCE, "--trials", 1, "--video")
    with pytest.raises(InputError, match=f"{option} would replace .*{file}"):
        in_process(command, *arguments, option, place, "--out", "out")
    assert contents(".") == before


def test_a_copy_replaces_an_earlier_copy_but_never_an_original():
    copies = ("--metrics-to", "copy/metrics.json", "--simtrace-to", "copy", "--mp4-to", "copy")
    for seed in (0, 1):
        (car,) = race(
            "pretrained", *AT_ONCE, "--trials", 1, *copies, "--video", "--seed", seed, "--out", "race"
        )["cars"]
    pairs = {"metrics.json": car["metrics"], "evaluation-simtrace/0-iteration.csv": car["trace"]}
    pairs["camera-pip/0-video.mp4"] = car["videos"][0]
    assert all(Path("copy", copy).read_bytes() == Path(file).read_bytes() for copy, file in pairs.items())
    for option, place in (("--metrics-to", car["metrics"]), ("--simtrace-to", Path(car["trace"]).parents[1])):
        with pytest.raises(InputError, match="would replace"):
            race("pretrained", *AT_ONCE, option, place, "--out", "race")


def test_training_goes_on_with_its_own_copies_and_a_race_leaves_them_alone():
    copies = ("--metrics-to", "copy/metrics.json", "--simtrace-to", "copy")
    train("run", *BRIEF, *copies)
    train("run", "--resume", "--steps", 1200, *copies)
    with pytest.raises(InputError, match="would replace"):
        race("run", *AT_ONCE, *copies)
    assert Path("copy/metrics.json").read_bytes() == Path("run/metrics/TrainingMetrics.json").read_bytes()


@pytest.mark.parametrize("kind", [[], ["--leaderboard"]])
def test_a_folder_that_takes_no_file_is_refused_before_any_car_drives(disk_full, monkeypatch, kind):
    disk_full("")
    monkeypatch.setattr(BuiltinSimulator, "step", lambda *_: pytest.fail("a car drove"))
    with pytest.raises(InputError, match=r"No space left on device.*--out"):
        race("pretrained", *kind, "--out", "race")


@pytest.mark.parametrize("kind", [[], ["--leaderboard"]])
def test_a_disk_that_fills_up_still_gives_the_result(disk_full, kind):
    disk_full(".csv", ".json", ".mp4")
    words = ["evaluate", "pretrained", *AT_ONCE, "--trials", 1, "--video", *kind, "--out", "race"]
    result = CliRunner().invoke(main.racecar, list(map(str, words)))
    assert ("0/1" if kind else "0 of 1 laps completed") in result.stdout
    assert isinstance(result.exception, RacecarError)
    assert (result.exception.exit_status, "No space left" in str(result.exception)) == (1, True)


@pytest.mark.parametrize("kind", [[], ["--leaderboard"]])
def test_a_long_race_holds_only_the_figures_of_its_earlier_trials(monkeypatch, kind):
    monkeypatch.setattr("racecar_rl.store.evaluation_log.PART_LAPS", 16, raising=False)
    monkeypatch.setattr("racecar_rl.evaluation.heat.TRIALS_AT_ONCE", 16)
    arguments = ("pretrained", "--obstacle-positions", "0.15,-1;0.15,1", "--resets", 0, *kind)
    race(*arguments, "--trials", 1)
    peaks = []
    for trials in (32, 160):
        tracemalloc.start()
        (car,) = race(*arguments, "--trials", trials)["cars"]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    parts = [pd.read_csv(part) for part in Path(car["trace"]).parent.iterdir()]
    assert sorted(pd.concat(parts)["episode"].unique()) == list(range(160))
    assert peaks[1] - peaks[0] < 128 * 2000  # a trial's steps alone take over 5,000 bytes
