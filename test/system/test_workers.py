"""Several rollout workers, on processes."""

import json
import os
import signal
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pytest import approx

from racecar_rl.errors import InputError
from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.choose import make_reward
from racecar_rl.race.rewards.trial_drive import drive_trial
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track
from racecar_rl.training.evaluator import evaluation_reward
from racecar_rl.training.run_setup import open_for_training
from support.commands import RACECAR, in_process, started, train, wait_until
from support.videos import frame_count

CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def trace(run, worker, iteration=0):
    return pd.read_csv(run / f"{worker}/training-simtrace/{iteration}-iteration.csv")


def children(process):
    """Its workers, without their guardian."""
    return sorted(each.pid for each in psutil.Process(process.pid).children() if "-c" in each.cmdline())


def progress(run):
    return pd.read_csv(run / "metrics/progress.csv")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_quota_is_split_and_analysis_tools_read_each_workers_part(tmp_path, monkeypatch):
    logs = pytest.importorskip("deepracer.logs", reason="deepracer-utils is not installed")
    train(tmp_path, "--workers", 3, "--episodes-per-iteration", 8, "--max-episodes", 16, "--profile")
    assert [[trace(tmp_path, w, i)["episode"].nunique() for w in range(3)] for i in range(2)] == [
        [3, 3, 2]
    ] * 2
    log = logs.DeepRacerLog(str(tmp_path))
    log.load()
    assert sorted(set(log.dataframe()["unique_episode"])) == list(range(16))
    assert len(log.dataframe().query("steps > 1")) == progress(tmp_path)["steps"].iloc[-1]

    metrics = [
        json.loads((tmp_path / f"metrics/TrainingMetrics{end}.json").read_text()) for end in ("", "_1", "_2")
    ]
    assert [{item["phase"] for item in each["metrics"]} for each in metrics] == [
        {"training", "evaluation"},
        {"training"},
        {"training"},
    ]
    # Each checkpoint is evaluated once worker 0 has driven its three episodes with it.
    assert {item["episode"] for item in metrics[0]["metrics"] if item["phase"] == "evaluation"} == {3, 6}
    assert not trace(tmp_path, 0)["steer"].equals(trace(tmp_path, 1)["steer"])
    assert len(list(tmp_path.glob("profile/*.prof"))) == 4


@pytest.mark.parametrize("sync", [pytest.param("sync", marks=pytest.mark.slow), "async"])
def test_two_workers_learn_to_lap(tmp_path, sync):
    result = in_process("train", "--out", tmp_path, "--workers", 2, "--sync", sync, "--steps", 120_000)
    assert result["evaluation"]["mean_progress"] > 75  # an untrained policy reaches about 10
    assert frame_count(result["video"]) > 100
    lag = progress(tmp_path)["lag"]
    assert lag.max() == 1 if sync == "sync" else 0 < lag.max() <= 4


def test_tracks_can_be_dealt_out(tmp_path):
    train(tmp_path, "--workers", 2, "--split-tracks", "--track", "oval", "--track", "lagoon", "--steps", 4000)
    lengths = [set(trace(tmp_path, worker)["track_len"].round(3)) for worker in range(2)]
    assert lengths == [{round(load_track(name).length, 3)} for name in ("oval", "lagoon")]


def test_deepracer_for_clouds_worker_files_give_each_worker_its_own_race(tmp_path):
    (tmp_path / "run.env").write_text("DR_WORLD_NAME=oval\nDR_TRAIN_MULTI_CONFIG=True\n")
    (tmp_path / "worker-2.env").write_text("DR_WORLD_NAME=lagoon\nDR_TRAIN_START_POSITION_OFFSET=0.5\n")
    train(tmp_path / "run", "--params", tmp_path, "--episodes-per-iteration", 2, "--max-episodes", 2)
    for worker, (name, start) in enumerate([("oval", 0), ("lagoon", 0.5)]):
        track, first = load_track(name), trace(tmp_path / "run", worker).iloc[0]
        assert (first["X"], first["Y"]) == approx(
            track.points_at([start * track.length + 0.14])[0, :2], abs=0.03
        )


def test_a_model_has_trained_among_what_any_of_its_workers_met(tmp_path):
    (tmp_path / "run.env").write_text("DR_WORLD_NAME=oval\nDR_TRAIN_MULTI_CONFIG=True\n")
    (tmp_path / "worker-2.env").write_text("DR_RACE_TYPE=HEAD_TO_BOT\nDR_H2B_NUMBER_OF_BOT_CARS=2\n")
    run = train(tmp_path / "run", "--params", tmp_path, "--episodes-per-iteration", 2, "--max-episodes", 2)
    manifest = find_model(run["run"], "last").checkpoint.model.manifest
    assert (manifest.obstacles, manifest.bots) == (0, 2)


def test_evaluation_takes_the_waiting_workers_cores_and_scores_as_one_process_would(tmp_path, monkeypatch):
    monkeypatch.setattr("racecar_rl.training.evaluator.usable_cores", lambda: 2)
    (tmp_path / "r.py").write_text(
        "import random\ncalls = []\n"
        "def reward_function(p): return calls.append(0) or len(calls) + random.random()\n"
    )
    flags = {"out": str(tmp_path / "run"), "reward": str(tmp_path / "r.py"), "reward_processes": 1}
    with open_for_training(flags | {"workers": 2}) as opened:
        job = opened.for_worker(0)
        steps = Steps(*(x.repeat(3, axis=1) for x in drive_trial(job.metadata, job.tracks, job.rules)))
        with closing(make_reward(job.settings, job.tracks, job.rules)) as own:
            with closing(evaluation_reward(job, own)) as spread:
                assert (own.processes, spread.processes) == (1, 2)
                assert (spread(steps, "evaluation") == own(steps, "evaluation")).all()
            never_waiting = replace(job, settings=job.settings.model_copy(update={"sync": "async"}))
            assert evaluation_reward(never_waiting, own) is own


def test_a_reward_that_fails_in_a_worker_is_reported_as_it_would_be_alone(tmp_path):
    ready = str(tmp_path / "run/model/.ready")
    (tmp_path / "r.py").write_text(
        f"import os\ndef reward_function(p): return 1 / (not os.path.exists({ready!r}))\n"
    )
    with pytest.raises(InputError, match=r"line 2.*ZeroDivisionError"):
        train(tmp_path / "run", "--workers", 2, "--reward", tmp_path / "r.py")
    assert len(json.loads((tmp_path / "run/reward_failure.json").read_text())) == 27


def test_a_dead_and_a_hung_worker_are_replaced_and_nothing_is_lost(tmp_path):
    options = ("--workers", 2, "--steps", 60_000)
    with started(
        [*RACECAR, "train", *options, "--no-final-video", "--worker-timeout", 10, "--out", tmp_path / "hurt"],
        **CAPTURED,
    ) as process:
        wait_until((tmp_path / "hurt/metrics/progress.csv").exists)
        dead, hung = children(process)
        os.kill(dead, signal.SIGKILL)
        os.kill(hung, signal.SIGSTOP)
        _, messages = process.communicate(timeout=400)
    assert (process.returncode, is_alive(hung)) == (0, False), messages
    assert "Worker 0 ended with signal 9" in messages
    assert messages.count("Replacing it") >= 2
    train(tmp_path / "whole", *options)
    hurt, whole = (find_model(str(tmp_path / name), "last").checkpoint.model for name in ("hurt", "whole"))
    assert hurt == whole


@pytest.mark.parametrize("victim", ["trainer", "worker"])
def test_no_worker_outlives_the_trainer_or_the_limit_on_replacements(tmp_path, victim):
    command = [*RACECAR, "train", "--workers", 2, "--worker-restarts", 0, "--seconds", 600, "--out", tmp_path]
    with started(command, **CAPTURED) as process:
        wait_until((tmp_path / "metrics/progress.csv").exists)
        workers = children(process)
        os.kill(process.pid if victim == "trainer" else workers[1], signal.SIGKILL)
        _, messages = process.communicate(timeout=240)
        wait_until(lambda: not any(map(is_alive, workers)))
    assert len(workers) == 2
    assert (process.returncode, "Worker 1 ended with signal 9" in messages) == (
        (-9, False) if victim == "trainer" else (1, True)
    )
