"""`racecar train --device cuda`."""

import csv
import json
import re

import pytest
from torch.utils._python_dispatch import TorchDispatchMode

from racecar_rl.errors import InputError
from racecar_rl.gpu.runtime import SIMULATED, Replayed
from racecar_rl.ros.graph import launch_file
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.training.cadence import Cadence
from racecar_rl.training.collector import WorkerCollector
from racecar_rl.training.evaluator import Evaluator
from racecar_rl.training.run_setup import open_for_training
from support.commands import environment, in_process, racecar, train


@pytest.fixture
def small(tmp_path, monkeypatch):
    """The options of a short run whose cars soon leave the track."""
    if SIMULATED:  # a frame takes it a third of a second, and test_race.py compares them
        monkeypatch.setattr("racecar_rl.gpu.camera.GpuCamera.sense", lambda self, commands: None)
    actions = [{"steering_angle": angle, "speed": 4} for angle in (20, 30)]
    metadata = {"action_space": actions, "sensor": ["FRONT_FACING_CAMERA"], "version": "5"}
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    return (
        "--device",
        "cuda",
        "--cars",
        2,
        "--segment-steps",
        16,
        "--model-metadata",
        tmp_path / "metadata.json",
    )


def files(run):
    return {str(path.relative_to(run)) for path in run.rglob("*.*") if "tfevents" not in path.name}


def test_a_run_has_a_cpu_runs_files_and_can_be_resumed_continued_and_raced(tmp_path, small):
    gpu, cpu = tmp_path / "gpu", tmp_path / "cpu"
    first = train(gpu, *small, "--steps", 40)
    train(cpu, *small[2:], "--steps", 40)
    assert {re.sub(r"\d+", "", name) for name in files(gpu)} == {
        re.sub(r"\d+", "", name) for name in files(cpu)
    }
    assert first["steps"] < train(gpu, "--resume", "--steps", 80)["steps"] < 80 + 32
    assert train(tmp_path / "child", *small, "--from", cpu, "--steps", 1)["steps"] <= 32
    assert in_process("evaluate", gpu, "--trials", 1, "--resets", 0)["cars"][0]["summary"]["trials"] == 1


def test_a_python_reward_scores_the_traced_steps(tmp_path, small):
    (tmp_path / "reward.py").write_text("def reward_function(params):\n    return params['x']\n")
    train(tmp_path / "run", *small, "--steps", 40, "--reward", tmp_path / "reward.py")
    with (tmp_path / "run/training-simtrace/0-iteration.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["episode_status"] == "in_progress"]
    assert len(rows) > 5
    assert [float(row["reward"]) for row in rows] == pytest.approx(
        [float(row["X"]) for row in rows], abs=1e-3
    )


@pytest.mark.skipif(not SIMULATED, reason="a real GPU refuses to capture such work")
def test_driving_and_gradient_steps_never_wait_for_a_result(tmp_path, small, monkeypatch):
    operations = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            operations.add(operation.overloadpacket.__name__)
            return operation(*args, **kwargs or {})

    def watched(replayed):
        with Watch():
            replayed._work()

    monkeypatch.setattr(Replayed, "__call__", watched)
    train(tmp_path / "run", *small, "--steps", 1)
    assert operations >= {"rand", "_fused_adam_"}
    assert operations.isdisjoint({"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh"})


def test_the_first_evaluation_is_start_up_and_checkpoints_are_millions_of_steps_apart(
    tmp_path, small, monkeypatch
):
    events, drive, accept = [], Evaluator._drive, WorkerCollector._accept
    monkeypatch.setattr(Evaluator, "_drive", lambda *a, **k: events.append("evaluated") or drive(*a, **k))
    monkeypatch.setattr(WorkerCollector, "_accept", lambda *a: events.append("delivered") or accept(*a))
    train(tmp_path / "run", *small, "--steps", 1)
    assert events[:2] == ["evaluated", "delivered"]  # the clock starts with the first delivery
    with open_for_training({"out": str(tmp_path / "long"), "device": "cuda"}) as job:
        assert Cadence(job).next_checkpoint(0) > 1_000_000


def test_a_trainer_in_a_node_of_its_own_refuses_the_gpu():
    with pytest.raises(InputError, match="is for `racecar train`"):
        launch_file("training.launch.py").plan({"device": "cuda"})


@pytest.mark.parametrize(
    "flags",
    [
        {"simulator": "gazebo"},
        {"algorithm": "sac"},
        {"workers": 2},
        {"ray": "local"},
        {"sync": "async"},
        {"episodes_per_iteration": 20},
    ],
    ids=str,
)
def test_what_a_gpu_cannot_do_is_refused_by_name(flags):
    (flag,) = flags
    with pytest.raises(
        InputError, match=f"--{flag.replace('_', '-')} .* cannot be used with --device cuda: "
    ):
        resolve_training({"device": "cuda", **flags})


def test_only_a_gpu_takes_tens_of_thousands_of_cars():
    assert resolve_training({"device": "cuda", "cars": 30_000}).settings.cars == 30_000
    with pytest.raises(InputError, match="at most 4,096, except with --device cuda"):
        resolve_training({"cars": 30_000, "segment_steps": 1})


def test_without_a_gpu_there_is_one_message_and_no_run(tmp_path):
    hidden = environment(CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM="0")
    result = racecar("train", "--device", "cuda", cwd=tmp_path, env=hidden)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "needs an NVIDIA GPU" in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(SIMULATED, reason="needs a real GPU")
def test_a_model_from_the_gpu_laps_on_the_cpu(tmp_path):
    evaluation = train(tmp_path / "run", "--device", "cuda", "--steps", 6_000_000)["evaluation"]
    assert evaluation["completed"] >= 0.95 * evaluation["trials"]
