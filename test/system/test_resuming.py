"""Training survives being killed."""

import json
import math
import os
import pstats
import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from racecar_rl.algorithms.ppo.dense import DensePpo
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import find_model
from racecar_rl.store.run import Run
from support.commands import RACECAR, in_process, racecar, started, train, wait_until

BRIEF = ("--steps", 2000, "--cars", 8)
LIDAR = {
    "action_space": [{"steering_angle": a, "speed": 2} for a in (-30, 0, 30)],
    "sensor": ["LEFT_CAMERA", "LIDAR"],
}


class Killed(BaseException):
    """Ends a run with as little clean-up as an exception can."""


def last(run):
    return find_model(str(run), "last").checkpoint.model


def numbers(run):
    return list(Run(LocalStore(run)).checkpoints())


@pytest.fixture
def every_update_is_stored(monkeypatch):
    monkeypatch.setattr("racecar_rl.training.cadence.Cadence.gap", lambda self, steps: 0)


def stop_at(monkeypatch, owner, method, call, error):
    original, calls = getattr(owner, method), []

    def stopping(*arguments, **keywords):
        calls.append(None)
        if len(calls) == call:
            raise error
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, method, stopping)


@pytest.mark.usefixtures("every_update_is_stored")
@pytest.mark.parametrize(
    "options",
    [
        "--cars 8",
        "--cars 8 --race-type HEAD_TO_BOT --lane-changes --model-metadata lidar.json"
        " --track oval --track lagoon",
        "--cars 8 --algorithm sac",
        "--episodes-per-iteration 8 --exploration-type e-greedy",
        "--cars 9 --workers 2",
    ],
)
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    Path("lidar.json").write_text(json.dumps(LIDAR))
    arguments = ("--steps", 1500, *options.split())
    whole = train(tmp_path / "whole", *arguments)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        stop_at(patch, Run, "save", 4, Killed)
        train(tmp_path / "cut", *arguments)
    assert numbers(tmp_path / "cut") == [0, 1, 2]
    assert train(tmp_path / "cut", "--resume")["steps"] == whole["steps"]
    assert last(tmp_path / "cut") == last(tmp_path / "whole")


def test_ctrl_c_in_the_middle_of_an_update_loses_only_that_update(tmp_path, monkeypatch):
    train(tmp_path / "whole", *BRIEF)
    with monkeypatch.context() as patch:
        stop_at(patch, DensePpo, "_fit", 7, KeyboardInterrupt)  # in the third update's second epoch
        with pytest.raises(AssertionError, match="Aborted"):
            train(tmp_path / "cut", *BRIEF)
    assert numbers(tmp_path / "cut") == [0, 2]
    train(tmp_path / "cut", *BRIEF, "--resume")
    assert last(tmp_path / "cut") == last(tmp_path / "whole")


def test_a_killed_trainers_lock_does_not_block_and_a_living_ones_does(tmp_path):
    with started(
        [*RACECAR, "train", "--seconds", 600, "--out", tmp_path], stderr=subprocess.DEVNULL
    ) as process:
        wait_until(lambda: len(numbers(tmp_path)) > 1)
        for flag in ("--resume", "--overwrite"):
            with pytest.raises(InputError, match="Another trainer is writing"):
                train(tmp_path, flag)
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    steps = last(tmp_path).manifest.steps
    (tmp_path / "model/.9_Step-9.ckpt.1.partial").write_text("half a checkpoint")
    assert train(tmp_path, "--resume", "--steps", steps + 8000)["steps"] >= steps + 8000
    assert not list(tmp_path.glob("model/*.partial"))


def test_logs_go_on_where_they_stopped(tmp_path):
    train(tmp_path, *BRIEF, "--trace", "all")
    train(tmp_path, "--resume", "--steps", 4000, "--profile")
    paths = sorted(tmp_path.glob("training-simtrace/*"), key=lambda path: int(path.name.split("-")[0]))
    traces = [pd.read_csv(path) for path in paths]
    steps, items = (
        pd.concat(traces),
        json.loads((tmp_path / "metrics/TrainingMetrics.json").read_text())["metrics"],
    )
    episodes = steps.query("steps == 1")["episode"].tolist()
    assert (
        episodes
        == list(range(len(episodes)))
        == [i["episode"] - 1 for i in items if i["phase"] == "training"]
    )
    assert {trace["episode"].nunique() for trace in traces[:-1]} == {20}
    assert steps["tstamp"].is_monotonic_increasing

    table, events = (
        pd.read_csv(tmp_path / "metrics/progress.csv"),
        EventAccumulator(str(tmp_path / "tensorboard")).Reload(),
    )
    assert table["steps"].iloc[0] < 2500 < 4000 <= table["steps"].iloc[-1]
    for tag, column in {"time/fps": "steps_per_second", "time_share/learning": "learning_share"}.items():
        assert [event.step for event in events.Scalars(tag)] == table["steps"].tolist()
        assert [event.value for event in events.Scalars(tag)] == pytest.approx(table[column].tolist())
    assert {"rollout/ep_rew_mean", "train/entropy", "train/value_loss"} < set(events.Tags()["scalars"])
    assert any(
        name == "drive" for _, _, name in pstats.Stats(str(tmp_path / "profile/training_worker.prof")).stats
    )


@pytest.mark.usefixtures("every_update_is_stored")
def test_a_corrupt_newest_checkpoint_gives_way_to_the_one_before(tmp_path, caplog):
    train(tmp_path, *BRIEF)
    whole, newest = last(tmp_path), tmp_path / "model" / (tmp_path / "model/.coach_checkpoint").read_text()
    newest.write_bytes(cut := newest.read_bytes()[:-5000])
    (car,) = in_process("evaluate", tmp_path, "--checkpoint", "last", "--resets", 0)["cars"]
    assert car["checkpoint"].startswith(f"{numbers(tmp_path)[-2]}_")
    caplog.clear()
    train(tmp_path, "--resume")
    assert f"{newest} is damaged" in caplog.text
    assert last(tmp_path) == whole
    assert (tmp_path / "model/set-aside/1" / newest.name).read_bytes() == cut


@pytest.mark.usefixtures("every_update_is_stored")
def test_a_loss_that_is_not_finite_leaves_the_good_checkpoints(tmp_path, monkeypatch):
    values, calls = DensePpo.values, []
    monkeypatch.setattr(
        DensePpo, "values", lambda *a: values(*a) * (calls.append(0) or (math.nan if len(calls) > 3 else 1))
    )
    with pytest.raises(RacecarError, match="diverged"):
        train(tmp_path, *BRIEF)
    assert numbers(tmp_path) == [0, 1, 2]
    assert (
        in_process("evaluate", tmp_path, "--checkpoint", "last", "--resets", 0)["cars"][0]["checkpoint"][0]
        == "2"
    )


def test_a_full_disk_stops_the_run_with_its_checkpoints_whole(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=4m tmpfs {disk}"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    script = f'{mount} && "$@"; status=$?; cp -r {disk}/run {tmp_path}; exit $status'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", *RACECAR, "train", "--episodes-per-iteration", 8]
    with started([*command, "--out", disk / "run"], stderr=subprocess.PIPE, text=True) as process:
        messages = process.communicate(timeout=300)[1]
    assert (process.returncode, "No space left on device" in messages, "Traceback" in messages) == (
        1,
        True,
        False,
    )
    run = Run(LocalStore(tmp_path / "run"))
    assert [run.load(name).model.manifest.checkpoint for name in run.checkpoints().values()][:2] == [0, 1]
    assert train(tmp_path / "run", "--resume", "--steps", 2000)["steps"] >= 2000


def test_resuming_keeps_the_runs_settings(tmp_path):
    first = train(tmp_path / "runs/a", *BRIEF, "--resume")  # there is nothing to resume yet
    assert train(tmp_path / "runs/a", *BRIEF, "--resume")["steps"] == first["steps"]
    assert train(tmp_path / "runs/a", "--resume", "--max-episodes", 200)["steps"] > first["steps"] + 1000
    refused = racecar("train", "--resume", "--lr", 0.5, cwd=tmp_path)
    assert (refused.returncode, "started with --lr 0.0015" in refused.stderr) == (2, True)
