"""Traces give the same result when they are old, sorted or in an archive."""

import json
import tarfile

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.track.load import load_track
from support.commands import in_process
from support.traces import drive, write_trace

REWARD = "def reward_function(p): return p['heading'] / 100 + abs(p['steering_angle'])"


@pytest.fixture
def trace(tmp_path):
    oval = load_track("oval")
    episodes = [drive(oval, steer=[-30.0, 15.0, 0.0]), drive(oval, 3.0, until=8.0, steer=15.0)]
    return write_trace(tmp_path / "0-iteration.csv", episodes)


def replayed(path, *arguments):
    return in_process("replay", path, "--track", "oval", *arguments)


def saved(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def test_a_log_of_2019_is_read_in_radians(trace, tmp_path):
    lines = []
    for cells in (line.split(",") for line in trace.read_text().splitlines()[1:]):
        cells[4:6] = (str(np.radians(float(angle))) for angle in cells[4:6])
        cells[9] = str(cells[15] != "in_progress")
        lines.append("SIM_TRACE_LOG:" + ",".join(cells[:15]))
    reward = saved(tmp_path / "reward.py", [REWARD])
    old, new = (replayed(path, "--reward", reward) for path in (saved(tmp_path / "a.log", lines), trace))
    assert old["median_error_m"] == pytest.approx(new["median_error_m"])
    assert [score["status"] for score in old["rewards"]] == ["lap_complete", "off_track"]
    assert old["rewards"] == [pytest.approx(score) for score in new["rewards"]]


@pytest.mark.parametrize("column", [1, 2, 5])
def test_a_sorted_trace_is_put_back_in_order(trace, tmp_path, column):
    header, *lines = trace.read_text().splitlines()
    lines.sort(key=lambda line: -float(line.split(",")[column]))
    assert replayed(saved(tmp_path / "sorted.csv", [header, *lines])) == replayed(trace)


def test_traces_that_share_episode_numbers_may_be_joined_but_not_sorted(trace, tmp_path):
    header, *lines = trace.read_text().splitlines()
    lines += [line.replace(",0,1.0,", ",0,2.0,") for line in lines]
    assert replayed(saved(tmp_path / "joined.csv", [header, *lines]))["episodes"] == 4
    lines.sort(key=lambda line: float(line.split(",")[2]))
    with pytest.raises(InputError, match="not in the order of driving"):
        replayed(saved(tmp_path / "sorted.csv", [header, *lines]))


@pytest.fixture(params=["csv", "log"])
def archive(request, trace, tmp_path):
    """As DeepRacer's console gives it, with or without the CSV files."""
    folder, lines = tmp_path / "logs" / "my-model", trace.read_text().splitlines()
    saved(folder / "logs/training/training-1-robomaker.log", [f"SIM_TRACE_LOG:{line}" for line in lines[1:]])
    saved(folder / "logs/training/training-1-sagemaker.log", ["Training> Name=main_level/agent"])
    saved(folder / "model/model_metadata.json", [json.dumps(DEFAULT_METADATA.to_json() | {"version": "4"})])
    if request.param == "csv":
        saved(folder / "sim-trace/training/training-simtrace/0-iteration.csv", lines)
    with tarfile.open(tmp_path / "logs.tar.gz", "w:gz") as file:
        file.add(folder, folder.name)
    return tmp_path / "logs.tar.gz"


def test_an_archive_of_logs_is_replayed(archive, trace):
    result, loose = replayed(archive), replayed(trace)
    assert [result[key] for key in ("rows", "episodes", "generation")] == [loose["rows"], 2, 4]


def test_an_archive_of_logs_is_reported(archive, tmp_path):
    result = in_process("report", archive, "--track", "oval", "--out", tmp_path / "report.html")
    assert result["runs"][0]["fastest_lap_seconds"] == pytest.approx(load_track("oval").length / 2, abs=0.15)
