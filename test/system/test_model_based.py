"""Whole model-based runs."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from itertools import chain, combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from parallel.private_network import needs_private_ray

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.parallel.ray_actors import RayActors
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import find_model
from racecar_rl.store.onnx_file import encode_onnx
from racecar_rl.training.schedule import Schedule
from racecar_rl.video.recorder import Recorder
from support.commands import RACECAR, environment, in_process, started, survivors, train, wait_until
from support.models import random_model

TINY = (
    *("--track", "oval", "--min-eval-trials", 1, "--model-epochs", 4),
    *("--warm-up-steps", 20, "--episode-steps", 20, "--imagined-rollouts", 8, "--imagined-steps", 5),
    *("--candidates", 8, "--horizon", 3),
)


def log_of(run, worker):
    return pd.read_csv(Path(run) / "metrics" / worker / "progress.csv")


def kept(run):
    return sorted(int(path.name.split("_")[0]) for path in Path(run).glob("model/*.ckpt"))


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    run = tmp_path_factory.mktemp("model_based") / "run"
    return run, train(run, "--algorithm", "me-trpo", "--track", "oval", "--steps", 200, "--updates", "20,10")


def test_me_trpo_laps_after_200_steps_and_leaves_an_ordinary_run(learned):
    run, result = learned
    assert (result["steps"], result["evaluation"]["completed"]) == (200, 5)
    traces = pd.concat(map(pd.read_csv, run.glob("training-simtrace/*.csv")))
    assert len(traces) < log_of(run, "data_0").real_steps.sum() == 200  # some episodes were cut short
    assert "time_up" not in set(traces.episode_status)
    assert traces.groupby("episode").done.sum().eq(1).all()
    assert pd.read_csv(run / "metrics/progress.csv").steps.iloc[-1] == 200
    assert (
        find_model(str(run), "best").checkpoint_name
        == result["checkpoint"]
        == f"{kept(run)[-1]}_Step-200.ckpt"
    )


def test_taking_turns_fits_until_every_member_stops_and_then_makes_fewer_and_fewer_updates(learned):
    data, model, policy = (log_of(learned[0], f"{role}_0") for role in ("data", "model", "policy"))
    assert model.groupby("version").members_training.last().tolist() == [0] * len(data)
    assert policy.groupby("version").size().tolist() == [round(20 - x / 20) for x in data.real_steps.cumsum()]


def test_each_worker_has_a_text_log_and_a_table_of_its_own_figures(learned):
    times = "seconds step_seconds sleep_seconds pull_seconds push_seconds sync_seconds blocked_seconds"
    own = {
        "data_0": "episodes real_steps return_mean return_deviation return_min return_max discounted_return "
        "policy_seconds environment_seconds imagined_minus_real_return",
        "model_0": "training_loss validation_loss averaged_loss members_training reuse",
        "policy_0": "imagined_return objective_before objective_after kl_before kl_after",
    }
    for worker, names in own.items():
        table = log_of(learned[0], worker)
        assert table[f"{times} pulls pushes version staleness {names}".split()].notna().any().all()
        assert table.steps.tolist() == list(range(1, len(table) + 1))
        assert table.steps_per_pull.iloc[-1] == pytest.approx(len(table) / table.pulls.iloc[-1])
        assert " s: " in (learned[0] / "metrics" / worker / "log.txt").read_text()


def test_its_policy_and_mpc_in_its_ensemble_race_on_another_track_without_torch(learned, tmp_path):
    flags = "--algorithm", "mpc", "--from", learned[0], "--warm-up", "policy", "--steps", 100
    train(tmp_path / "mpc", *flags, "--min-eval-trials", 1)
    assert log_of(tmp_path / "mpc", "data_0").episodes.tolist() == [1]  # the parent's ensemble drove
    script = (
        "import sys; sys.path.append('.'); from support.commands import in_process; "
        "cars = in_process(*sys.argv[1:])['cars']; "
        "print([car['summary']['clean'] for car in cars], 'torch' in sys.modules)"
    )
    models = learned[0], tmp_path / "mpc"
    race = "evaluate", *models, "--leaderboard", "--workers", 1, "--track", "harbour", "--trials", 1
    command = [sys.executable, "-c", script, *map(str, race), "--out", tmp_path / "race"]
    printed = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment(), capture_output=True, text=True
    )
    assert printed.stdout == "[1, 1] False\n", printed.stderr


def test_distilling_a_finished_run_gives_a_camera_policy_that_laps_and_exports(
    learned, tmp_path, monkeypatch
):
    monkeypatch.setattr("racecar_rl.algorithms.dagger.UPDATES", 60)
    run = shutil.copytree(learned[0], tmp_path / "run")
    with pytest.raises(InputError, match="--distill"):
        in_process("export", run, "--out", tmp_path / "car.onnx", "--trials", 0)
    result = train(run, "--resume", "--distill", "--distill-steps", 4000)
    assert result["steps"] == 200 and result["evaluation"]["completed"] >= 4
    assert (
        in_process("export", run, "--out", tmp_path / "car.tar.gz", "--trials", 0)["checkpoint"]
        == result["checkpoint"]
    )
    folder = in_process("export", run, "--format", "deepracer", "--out", tmp_path / "folder", "--trials", 0)
    assert folder["agreement"] is None and folder["difference"] < 1e-4


def test_a_parent_must_fit(learned, tmp_path):
    (tmp_path / "camera.onnx").write_bytes(encode_onnx(random_model()))
    for flags, reason in (
        (("--from", learned[0], "--algorithm", "ppo"), "cannot be continued by PPO or SAC"),
        (("--from", tmp_path / "camera.onnx", "--algorithm", "mpc"), "no dynamics ensemble"),
        (("--from", learned[0], "--algorithm", "mpc", "--members", 2), r"--members \(4\)"),
    ):
        with pytest.raises(InputError, match=reason):
            train(tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ("mb-mpo", "--episodes-per-iteration", 2, "--imagined-starts", "episodes", "--state-noise", 1),
        ("me-trpo", "--optimiser", "ppo", "--reward", "centre-line", "--alternate"),
        ("mpc", "--planner", "shooting", "--particles", 2, "--warm-up", "sinusoid"),
    ],
)
def test_a_seed_repeats_a_sequential_run(flags, tmp_path):
    for name in "ab":
        train(tmp_path / name, *TINY, "--updates", 1, "--steps", 61, "--algorithm", *flags)
    first, second = (find_model(str(tmp_path / name), "last").checkpoint.model for name in "ab")
    assert first == second and first.manifest.steps == 61


@pytest.mark.parametrize(
    ("flags", "numbers"),
    [
        ((), [4, 5, 6, 7]),
        (("--snapshots", "all"), [1, 2, 3, 4, 5, 6, 7]),
        (("--snapshot-gap", 3), [1, 2, 3]),
        (("--snapshot-gap", 0), [1]),
    ],
)
def test_snapshots(flags, numbers, tmp_path):
    train(tmp_path, *TINY, "--algorithm", "me-trpo", "--updates", 1, "--max-episodes", 7, *flags)
    assert kept(tmp_path) == numbers


def test_a_store_that_tidies_late_keeps_every_snapshot_too(tmp_path, monkeypatch):
    chores = []

    def catch_up():
        while chores:
            chores.pop()()

    monkeypatch.setattr(LocalStore, "later", lambda self, chore: chores.append(chore))
    train(tmp_path, *TINY, "--algorithm", "mpc", "--max-episodes", 6, "--snapshots", "all")
    catch_up()
    assert kept(tmp_path) == [1, 2, 3, 4, 5, 6]


def check_transport(run, model_workers, data_workers=1):
    """Each model worker has all that was sent before its last pull, and no version goes back."""
    sent = [len(find_model(str(run), str(k)).checkpoint.state["data/inputs"]) for k in kept(run)]
    sizes = np.diff([0, *sent])
    for number in range(model_workers):
        steps = log_of(run, f"model_{number}")
        assert steps.version.max() > 1
        for version, received in set(zip(steps.version, steps.received, strict=True)):
            # The batches of several data workers may reach a buffer and the checkpoints in different orders.
            first = sizes[:version] if data_workers == 1 else sizes
            assert received in map(sum, combinations(first, version))
    for table in Path(run).glob("metrics/*/progress.csv"):
        assert pd.read_csv(table).version.is_monotonic_increasing


def children():
    return {
        int(pid) for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
    }


def test_driving_goes_on_past_a_stalled_learner_whose_death_ends_the_run_and_it_resumes(tmp_path):
    others = children()

    def stall_then_kill_the_policy_worker():
        wait_until(lambda: kept(tmp_path))
        (pid,) = (
            pid
            for pid in children() - others
            if b"main()\x001\0" in Path(f"/proc/{pid}/cmdline").read_bytes()
        )
        os.kill(pid, signal.SIGSTOP)
        enough = len(kept(tmp_path)) + 5
        wait_until(lambda: len(kept(tmp_path)) >= enough)
        os.kill(pid, signal.SIGKILL)

    threading.Thread(target=stall_then_kill_the_policy_worker, daemon=True).start()
    flags = "--sync", "async", "--pace", 0.2, "--push", "on-request", "--snapshots", "all", "--steps", 5000
    tiny = dict(zip(TINY[::2], TINY[1::2], strict=True)) | {"--warm-up-steps": 60}
    with pytest.raises(RacecarError, match="Worker policy_0 ended with signal 9"):
        train(tmp_path, *chain(*tiny.items()), "--algorithm", "me-trpo", "--updates", 1, *flags)
    assert children() <= others
    data = log_of(tmp_path, "data_0")
    assert (data.step_seconds + data.sleep_seconds >= 0.199 * data.driving_seconds).all()
    check_transport(tmp_path, 1)
    model, policy = log_of(tmp_path, "model_0"), log_of(tmp_path, "policy_0")
    assert data.seconds[0] < model.seconds[0] < policy.seconds[0] < data.seconds[1]  # the first steps
    assert data.real_steps[0] < 40 and 60 in set(data.real_steps.cumsum())  # the warm-up came in parts

    before = find_model(str(tmp_path), "last").checkpoint
    steps, old = before.model.manifest.steps + 20, before.state["data/inputs"]
    assert train(tmp_path, "--resume", "--sync", "sync", "--pace", 0, "--steps", steps)["steps"] == steps
    inputs = find_model(str(tmp_path), "last").checkpoint.state["data/inputs"]
    assert (inputs[: len(old)] == old).all()
    assert log_of(tmp_path, "model_0").received.iloc[-1] == len(inputs) > len(old)
    assert log_of(tmp_path, "data_0").real_steps.sum() == steps


def test_a_few_checkpoints_are_filmed_evenly_spaced(tmp_path, monkeypatch):
    clips = []
    monkeypatch.setattr(Recorder, "record", lambda self, clip, frames: clips.append(clip.number))
    monkeypatch.setattr(
        Schedule, "tick", lambda self: setattr(self, "seconds", self.episodes) or self.seconds
    )
    flags = "--algorithm", "me-trpo", "--updates", 1, "--max-episodes", 9, "--video"
    train(tmp_path, *TINY, *flags)
    assert clips == [1, 3, 5, 7]


@needs_private_ray
@pytest.mark.slow
def test_on_ray_every_model_worker_gets_every_batch_and_weights_bypass_the_coordinator(tmp_path, monkeypatch):
    ask, with_weights = RayActors._ask, set()

    def watching(actors, verb, *arguments):
        answer = ask(actors, verb, *arguments)
        if any(isinstance(x, bytes) and b"0.weight" in x for x in (*arguments, answer)):
            with_weights.add(verb)
        return answer

    monkeypatch.setattr(RayActors, "_ask", watching)
    flags = "--ray", "local", "--workers", 2, "--model-workers", 2, "--snapshots", "all", "--steps", 100
    assert train(tmp_path, *TINY, "--algorithm", "mpc", *flags)["steps"] == 100
    assert sum(log_of(tmp_path, f"data_{k}").real_steps.sum() for k in (0, 1)) == 100
    check_transport(tmp_path, 2, data_workers=2)
    assert log_of(tmp_path, "model_1").blocked_seconds.sum() > 0  # as it was when the run ended
    assert log_of(tmp_path, "data_1").pulls.iloc[-1] > 0
    assert with_weights == {"call"}  # its own pulls from the server, and no worker's job or reply


@pytest.mark.slow
def test_the_launch_file_learns_what_one_process_would(tmp_path):
    pytest.importorskip("racecar_rl.srv", reason="the package was not built by colcon")
    flags = [*TINY, "--algorithm", "me-trpo", "--steps", 40, "--updates", 1]
    arguments = [
        f"{flag[2:].replace('-', '_')}:={x}" for flag, x in zip(flags[::2], flags[1::2], strict=True)
    ]
    command = [
        *RACECAR,
        "launch",
        "training.launch.py",
        *arguments,
        "final_video:=false",
        f"out:={tmp_path / 'a'}",
    ]
    with started(command, environment(ROS_DOMAIN_ID=""), stdout=subprocess.PIPE, text=True) as job:
        assert "40 steps" in job.communicate(timeout=400)[0]
        assert (job.returncode, survivors(job)) == (0, [])
    train(tmp_path / "b", *flags)
    launched, alone = (find_model(str(tmp_path / name), "last").checkpoint.model for name in "ab")
    assert launched == alone
