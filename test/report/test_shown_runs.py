"""What the dashboard and the report say of a run: its saved model's test first, and nothing untrue."""

import csv
import io
import json
import os
import re
import shutil

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.race.status import Status
from racecar_rl.report.dashboard import driver
from racecar_rl.report.dashboard.server import make_app
from racecar_rl.track.load import load_track
from support.commands import in_process, train, wait_until
from support.traces import drive, write_trace

OVAL = load_track("oval")
TABLE = "metrics/progress.csv"


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    """The search for the minimum-time line takes seconds, and no test here needs it."""

    def refuse(track, car):
        raise InputError("No way round.")

    monkeypatch.setattr("racecar_rl.report.page.study.cached_line", refuse)
    monkeypatch.setattr(driver, "NICENESS", os.nice(0))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path, trained_run):
    return shutil.copytree(trained_run, tmp_path / "runs/a")


@pytest.fixture
def client(tmp_path):
    return make_app((tmp_path / "runs").resolve, driver.LapDriver()).test_client()


def listed(client):
    (run,) = client.get("/api/list").json["runs"]
    return run


def report(*arguments):
    return in_process("report", *arguments)["runs"]


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding)


@pytest.mark.parametrize(
    ("rows", "completion"),
    [
        ([(100, 10), (200, 50), (219, 100), (220, 20)], 96),
        ([(2, 10), (4, 10), (7, 100), (7, "nan"), (8, 20)], 80),
        ([(1, 20)], None),
    ],
    ids=["the last 20", "the later half", "one episode"],
)
def test_completion_at_the_end_is_never_one_episode(tmp_path, client, rows, completion):
    lines = (f"{k},{k}00,{episodes},{progress}\n" for k, (episodes, progress) in enumerate(rows, 1))
    write(tmp_path / "runs/a" / TABLE, "seconds,steps,episodes,mean_progress\n" + "".join(lines))
    assert report("runs/a")[0]["completion"] == listed(client).get("completion") == completion


def test_a_short_run_of_deepracers_is_not_judged_by_its_last_episode(tmp_path):
    times = {"elapsed_time_in_milliseconds": 1000, "reward_score": 1}
    items = [
        times | {"metric_time": 1000 * k, "completion_percentage": progress}
        for k, progress in enumerate([5] * 5 + [100] * 4 + [10], 1)
    ]
    write(tmp_path / "theirs/TrainingMetrics.json", json.dumps({"metrics": items}))
    assert report("theirs")[0]["completion"] == 82


def test_a_run_whose_trained_checkpoints_are_damaged_says_so_and_is_not_driven(tmp_path, client):
    train(run := tmp_path / "runs/a", "--steps", 3000, "--min-eval-trials", 1)
    first, *trained = sorted((run / "model").glob("*_Step-*.ckpt"), key=lambda path: path.name[:2] != "0_")
    assert (first.name, listed(client)["state"]) == ("0_Step-0.ckpt", "finished")
    for path in trained:
        path.write_bytes(path.read_bytes()[:1000])

    assert (listed(client)["state"], listed(client).get("test")) == ("damaged", None)
    assert ".ckpt is damaged" in listed(client)["problems"][0]
    wait_until(lambda: client.get("/api/lap?id=a").json)
    assert "damaged" in client.get("/api/lap?id=a").json["message"]
    (summary,) = report(run)
    assert (summary["test"], ".ckpt is damaged" in summary["messages"][0]) == (None, True)


def test_a_run_that_has_lost_its_checkpoints_is_not_finished(run, client):
    for path in run.glob("model/*.ckpt"):
        path.unlink()
    assert listed(client)["state"] == "damaged"


def test_a_pattern_that_also_matches_races_and_files_reports_the_runs(tmp_path, run):
    race = "--track", "oval", "--obstacle-positions", "0.1,-1;0.1,1", "--trials", 1, "--resets", 0
    for name, models in {
        "solo": [],
        "duel": ["pretrained"],
        "board": ["pretrained", "--leaderboard"],
    }.items():
        in_process("evaluate", "pretrained", *models, *race, "--out", f"runs/{name}")
    write(tmp_path / "runs/notes.txt", "mine")
    result = in_process("report", *sorted((tmp_path / "runs").iterdir()))
    assert [summary["name"] for summary in result["runs"]] == ["a"]
    assert [sum(word in each for each in result["left_out"]) for word in ("holds a race", "a file")] == [3, 1]
    assert report("runs/solo")[0]["track"] == "oval"
    with pytest.raises(InputError, match="runs/duel holds a race"):
        report("runs/duel")


def findings(run):
    return {finding["kind"]: finding["headline"] for finding in report(run)[0]["findings"]}


def test_a_crash_finding_names_the_boxes_that_the_run_trained_among():
    wall = "--track", "oval", "--obstacle-positions", "0.4,-1;0.4,1"
    train("run", "--from", "pretrained", *wall, "--steps", 8000, "--trace", "all", "--min-eval-trials", 1)
    assert "the boxes at 40 % of the lap" in findings("run")["worst_bend"]


@pytest.mark.parametrize(
    ("params", "fractions", "cause"),
    [
        (
            'OBJECT_POSITIONS: ["0.3,-1", "0.8,1"]',
            [0.28] * 12,
            "the box at 30 % of the lap, in the outer lane",
        ),
        ("NUMBER_OF_OBSTACLES: 3", np.linspace(0.1, 0.9, 12), "a box"),
        ("NUMBER_OF_BOT_CARS: 3", np.linspace(0.1, 0.9, 12), "a bot car"),
        ("", np.linspace(0.1, 0.9, 12), "an obstacle or another car"),
    ],
)
def test_a_crash_finding_names_what_deepracers_settings_put_there(tmp_path, params, fractions, cause):
    episodes = [drive(OVAL, until=fraction * OVAL.length) for fraction in fractions]
    for episode in episodes:
        episode["episode_status"][-1] = Status.CRASHED
    write_trace(tmp_path / "run/training-simtrace/0-iteration.csv", episodes)
    write(tmp_path / "run/training_params.yaml", f"WORLD_NAME: oval\n{params}")
    assert findings("run").get("crashes") == f"Most incidents on oval are crashes into {cause}."


def test_files_that_a_spreadsheet_saved_give_the_same_pages(run, client):
    def pages():
        return report(run), client.get("/api/entry?id=a").json["charts"]

    before = pages()
    for path in (run / TABLE, *run.glob("training-simtrace/*.csv")):
        header, *rows = csv.reader(io.StringIO(path.read_text()))
        rows = rows[::-1] if path.name == "progress.csv" else rows
        lines = (";".join(re.sub(r"(?<=\d)\.(?=\d)", ",", cell) for cell in row) for row in (header, *rows))
        write(path, "\r\n".join([*lines, ";" * (len(header) - 1)]), "utf-8-sig")
    assert pages() == before


@pytest.mark.parametrize("pattern", [TABLE, "metrics/*.json", "training-simtrace/*", "model/*.json"])
def test_an_empty_file_breaks_no_page(run, client, pattern):
    for path in run.glob(pattern):
        path.write_bytes(b"")
    assert client.get("/api/entry?id=a").json["run"]["algorithm"] == "ppo"
    assert "unexpected" not in " ".join(report(run)[0]["messages"])


def test_a_run_of_format_1_shows_no_false_collapse_and_its_reward_as_an_estimate(tmp_path, client):
    record = {"format_version": 1, "settings": {"algorithm": "mpc"}, "tracks": []}
    write(tmp_path / "runs/a/settings.json", json.dumps(record))
    rows = "1,100,3,15,26,0.8\n2,300,4,100,255,0.4\n3,400,5,100,255,0.2\n4,500,6,63,159,0\n"
    write(
        tmp_path / "runs/a" / TABLE, f"seconds,steps,episodes,mean_progress,episode_reward,annealing\n{rows}"
    )
    page = client.get("/api/entry?id=a").json
    curves = {chart["key"]: chart["data"][0]["y"] for chart in page["charts"]}
    assert curves["completion"] == [15, 100, 100]
    assert (report("runs/a")[0]["completion"], page["run"].get("reward")) == (100, None)
    assert page["run"]["caveat"].startswith("An earlier racecar_rl logged")
    assert "An earlier racecar_rl logged" in (tmp_path / "report.html").read_text()
