"""Training and races as real ROS 2 processes."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

pytest.importorskip("racecar_rl.srv", reason="the package was not built by colcon")

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Empty, Trigger

from racecar_rl.ros.environment import executable
from racecar_rl.store.lookup import find_model
from support.commands import (
    RACECAR,
    environment,
    in_process,
    racecar,
    racecar_json,
    started,
    survivors,
    train,
    wait_until,
)
from support.ros import ros_environment, ros_node
from support.videos import frame_count

CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def launching(file, env=None, cwd=None, **arguments):
    command = [*RACECAR, "launch", file, *(f"{name}:={value}" for name, value in arguments.items())]
    return started(command, env or environment(ROS_DOMAIN_ID=""), cwd, **CAPTURED)


def node_process(job, name):
    (pid,) = (pid for pid in survivors(job) if f"/{name}\0" in Path(f"/proc/{pid}/cmdline").read_text())
    return pid


def trace(car):
    return pd.read_csv(car["trace"]).drop(columns="wall_clock")


def test_two_jobs_at_once_each_learn_what_one_process_would(tmp_path):
    with ExitStack() as stack:
        jobs = [
            stack.enter_context(
                launching("training.launch.py", cwd=tmp_path, steps=6000, seed=seed, final_video=False)
            )
            for seed in (1, 2)
        ]
        outputs = [job.communicate(timeout=400) for job in jobs]
        assert [(job.returncode, survivors(job)) for job in jobs] == [(0, []), (0, [])], outputs
    assert len({messages.split("ROS_DOMAIN_ID=")[1].split(".")[0] for _, messages in outputs}) == 2
    for seed, (words, _) in enumerate(outputs, 1):
        lines = dict(line.split(":", 1) for line in words.splitlines()[1:])
        alone = train(tmp_path / str(seed), "--steps", 6000, "--seed", seed)["run"]
        launched = str(tmp_path / lines["Model"].split()[0])
        assert find_model(launched, "last").checkpoint.model == find_model(alone, "last").checkpoint.model
        assert "Video" not in lines


@pytest.mark.slow
def test_each_further_worker_has_its_own_simulator_and_the_run_resumes_without_waiting(tmp_path):
    run = tmp_path / "run"
    options = "workers:=2", "final_video:=false", f"out:={run}"
    first = racecar("launch", "training.launch.py", "steps:=8000", *options)
    assert first.returncode == 0, first.stderr
    assert "worker_1/simulator, worker_1/rollout_worker" in first.stderr
    assert all((run / f"{k}/training-simtrace/0-iteration.csv").exists() for k in range(2))
    alone = train(tmp_path / "alone", "--steps", 8000, "--workers", 2)["run"]
    assert find_model(str(run), "last").checkpoint.model == find_model(alone, "last").checkpoint.model

    again = "resume:=true", "sync:=async", "steps:=12000", options[-1]
    assert racecar_json("launch", "training.launch.py", *again)["steps"] >= 12000
    assert json.loads((run / "settings.json").read_text())["settings"]["sync"] == "async"


def test_a_running_job_shows_its_phases_waits_when_paused_and_keeps_its_model_on_ctrl_c(tmp_path):
    env, phases = ros_environment(), []
    with launching("training.launch.py", env, seconds=600, out=tmp_path) as job, ros_node(env) as node:
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(String, "/agent/training_phase", lambda m: phases.append(m.data), latched)
        node.spin_until(lambda: {"Training", "Waiting", "Evaluating"} <= set(phases), 240)
        assert {"simulator", "training_worker", "rollout_worker", "mp4_recorder"} <= set(
            node.get_node_names()
        )
        assert node.call(Trigger, "/training_worker/get_run").message == str(tmp_path)

        def phases_within(seconds):
            count, until = len(phases), time.monotonic() + seconds
            node.spin_until(lambda: time.monotonic() > until)
            return phases[count:]

        for _ in range(2):
            node.call(Empty, "/gazebo/pause_physics")
            assert any("The simulator has been paused" in line for line in job.stderr)
            phases_within(1)  # those that were on their way
            assert phases_within(2) == []
            node.call(Empty, "/gazebo/unpause_physics")
            count = len(phases)
            node.spin_until(lambda count=count: len(phases) > count + 4)

        os.killpg(job.pid, signal.SIGINT)
        _, messages = job.communicate(timeout=60)
        assert (job.returncode, survivors(job)) == (130, [])
    assert f"Checkpoint {find_model(str(tmp_path), 'last').checkpoint_name} is kept" in messages
    assert "Traceback" not in messages


@pytest.mark.parametrize("victim", [pytest.param("simulator", marks=pytest.mark.slow), "launcher"])
def test_no_node_outlives_a_killed_one(tmp_path, victim):
    with launching("training.launch.py", seconds=600, out=tmp_path) as job:
        wait_until((tmp_path / "metrics/progress.csv").exists)
        os.kill(job.pid if victim == "launcher" else node_process(job, victim), signal.SIGKILL)
        _, messages = job.communicate(timeout=60)
        wait_until(lambda: not survivors(job))
    assert ("The simulator node was ended by SIGKILL" in messages) == (victim == "simulator")
    assert find_model(str(tmp_path), "last").checkpoint.model.manifest.steps > 0


@pytest.mark.parametrize(
    ("file", "argument", "message"),
    [
        ("training.launch.py", "track:=harbor", "Did you mean harbour?"),
        ("evaluation.launch.py", "models:=x", "no model x"),
    ],
)
def test_a_node_that_refuses_its_input_ends_the_job_with_status_2(tmp_path, file, argument, message):
    result = racecar("launch", file, argument, cwd=tmp_path)
    _, discovery, error = result.stderr.splitlines()
    assert discovery.startswith("The nodes stay on this machine.")
    assert (result.returncode, message in error) == (2, True)
    assert not (tmp_path / "runs").exists()


def test_four_cars_race_as_they_would_in_one_process(trained_run, tmp_path):
    options = {"trials": 1, "bots": 2, "collision_penalty": 0.5, "seed": 3}
    arguments = [f"{name}:={value}" for name, value in options.items()]
    models = ",".join([str(trained_run)] * 4)
    launched = racecar_json(
        "launch", "evaluation.launch.py", f"models:={models}", f"out:={tmp_path}/ros", *arguments
    )
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    alone = in_process("evaluate", *[trained_run] * 4, "--out", tmp_path / "alone", *flags)
    assert (launched["race_type"], len(launched["cars"])) == ("F1", 4)
    for car, twin in zip(launched["cars"], alone["cars"], strict=True):
        assert car["laps"] == twin["laps"]
        assert trace(car).equals(trace(twin))
        assert [frame_count(video) for video in car["videos"]] == [len(trace(car))] * 3
    assert len({Path(car["videos"][0]).read_bytes() for car in launched["cars"]}) == 4


def test_the_evaluation_worker_takes_deepracers_flags_and_defaults(trained_run, tmp_path):
    run, env = shutil.copytree(trained_run, tmp_path / "bucket/prefix"), ros_environment()
    (run / "model/.lock").touch()
    flags = "--s3_bucket bucket --s3_prefix prefix --preset x --job_type EVALUATION --is_continuous false"
    command = [executable("evaluation_worker"), *flags.split(), "--ros-args", "-p", "json:=true"]
    with started(command, env, tmp_path, **CAPTURED) as worker, ros_node(env) as node:
        node.call(Empty, "/robomaker_markov_package_ready")
        wait_until(lambda: "evaluation_worker" in node.get_node_names())
        clients = dict(node.get_client_names_and_types_by_node("evaluation_worker", "/"))
        with started([executable("simulator")], env):
            words, messages = worker.communicate(timeout=240)
    (car,) = json.loads(words)["cars"]
    assert {"/gazebo/pause_physics_dr", "/gazebo/unpause_physics_dr"} <= set(clients)
    assert "--preset has no effect" in messages
    assert (trace(car)["episode_status"] == "prepare").sum() == car["summary"]["completed"] == 10
    assert Path(car["trace"]).is_relative_to(run)


def test_the_launch_files_work_under_ros2_launch(tmp_path):
    if not shutil.which("ros2"):
        pytest.skip("ros2 launch is not installed")

    def launch(*words):
        return subprocess.run(["ros2", "launch", "racecar_rl", *words], cwd=tmp_path, timeout=400, **CAPTURED)

    assert "'race_type':" in launch("training.launch.py", "--show-args").stdout
    trained = launch("training.launch.py", "steps:=5000", "final_video:=false")
    assert (trained.returncode, "Race it:" in trained.stdout) == (0, True)
    raced = launch("evaluation.launch.py", "race_type:=HEAD_TO_BOT", "resets:=0", "video:=false")
    assert (raced.returncode, "HEAD_TO_BOT on harbour" in raced.stdout) == (0, True)
    for arguments, message in (
        ("track:=harbor", "Did you mean harbour?"),
        ("trak:=oval", "Did you mean track?"),
        ("seed:=1 seed:=2 steps:=1", "seed is given more than once"),
    ):
        refused = launch("training.launch.py", *arguments.split())
        assert (refused.returncode, message in refused.stdout + refused.stderr) == (1, True)


@pytest.mark.slow
def test_the_launch_file_takes_a_users_algorithm_and_car(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/td3.py", tmp_path)
    (tmp_path / "kart.yaml").write_text("grip: 5")
    arguments = {"algorithm": "td3:Td3", "algorithm_options": "reuse=2,noise=0.25", "car": "kart.yaml"}
    with launching(
        "training.launch.py", cwd=tmp_path, steps=500, final_video=False, out="run", **arguments
    ) as job:
        assert job.communicate(timeout=400) and job.returncode == 0
    manifest = find_model(str(tmp_path / "run"), "last").checkpoint.model.manifest
    assert (manifest.deviation, manifest.metadata.car) == ((0.25, 0.25), "kart(grip=5.0)")
