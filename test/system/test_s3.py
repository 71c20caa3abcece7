"""Whole jobs whose runs are in S3."""

# ruff: noqa: F811 - fixtures are imported

import importlib.util
import json
import re
import signal
import subprocess
import time

import pytest
import yaml

from racecar_rl.ros.environment import executable
from racecar_rl.store.lookup import find_model
from support.commands import RACECAR, environment, in_process, racecar, started, train, wait_until
from support.ros import ros_environment
from support.s3 import HOST, SECRET, free_ports, line, server  # noqa: F401
from support.videos import frame_count

pytestmark = pytest.mark.usefixtures("line")
needs_ros = pytest.mark.skipif(not importlib.util.find_spec("racecar_rl.srv"), reason="needs a colcon build")

CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
REWARD = b"def reward_function(params):\n    return params['speed']\n"
PIP = "camera-pip/0-video.mp4"


@pytest.fixture(scope="module")
def bucket(server):
    return server.new_bucket()


@pytest.fixture
def home(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return f"s3://{bucket}/{tmp_path.name}"


@pytest.fixture
def model(home, line):
    return train(f"{home}/model-a", "--steps", 2000)["run"]


def newest(run):
    return find_model(str(run), "last").checkpoint.model


def test_a_run_in_s3_resumes_has_children_and_races_like_a_local_one(home, model, server, line, tmp_path):
    train(tmp_path / "local", "--steps", 2000)
    for run in (model, tmp_path / "local"):
        assert train(run, "--resume", "--steps", 5000)["steps"] >= 5000
    assert newest(model) == newest(tmp_path / "local")
    child = train(f"{home}/child", "--from", model, "--steps", 2000, "--s3-endpoint-url", line.url)
    assert not any(
        secret.encode() in data for secret in (SECRET, line.url) for data in server.files(home).values()
    )

    (car,) = in_process("evaluate", model, "--trials", 1, "--resets", 0, "--video")["cars"]
    files = server.files(model)
    assert {car["trace"], car["metrics"], *car["videos"]} <= {f"{model}/{key}" for key in files}
    (tmp_path / "video.mp4").write_bytes(files[f"mp4/{PIP}"])
    assert frame_count(tmp_path / "video.mp4") > 2

    checkpoint = f"{child['run']}/model/{child['checkpoint']}"
    board = ["--leaderboard", "--trials", 1, "--resets", 0, "--out", f"{home}/board"]
    in_process("evaluate", model, checkpoint, f"{home}/absent.ckpt", *board)
    table = server.files(f"{home}/board")["leaderboard.csv"].decode()
    assert checkpoint in table and "absent.ckpt does not exist" in table


def test_deepracers_yaml_names_the_run_its_inputs_and_its_outputs(server, bucket, tmp_path):
    other, params = server.new_bucket(), tmp_path / "training_params.yaml"
    server.client.put_object(Bucket=bucket, Key="custom_files/reward.py", Body=REWARD)
    keys = {
        "WORLD_NAME": "oval",
        "SAGEMAKER_SHARED_S3_BUCKET": bucket,
        "SAGEMAKER_SHARED_S3_PREFIX": "named",
        "REWARD_FILE_S3_KEY": "custom_files/reward.py",
        "METRICS_S3_OBJECT_KEY": "m/Training.json",
        "SIMTRACE_S3_PREFIX": "traces",
    } | dict.fromkeys(("METRICS_S3_BUCKET", "SIMTRACE_S3_BUCKET"), other)
    params.write_text(yaml.safe_dump(keys))
    result = in_process("train", "--params", params, "--storage", "s3", "--steps", 4000, "--no-final-video")
    run, copies = server.files(f"s3://{bucket}/named"), server.files(f"s3://{other}")
    assert (result["run"], run["reward_function.py"]) == (f"s3://{bucket}/named", REWARD)
    assert copies["m/Training.json"] == run["metrics/TrainingMetrics.json"]
    assert copies["traces/training-simtrace/0-iteration.csv"] == run["training-simtrace/0-iteration.csv"]


def test_training_goes_on_through_an_outage_and_ctrl_c_sends_everything(home, server, line, tmp_path):
    command = [*RACECAR, "train", "--out", home, "--seconds", 300]
    with started(command, environment(TMPDIR=str(tmp_path)), **CAPTURED) as job:
        wait_until(lambda: re.search(rb"PUT \S+/deepracer_checkpoints.json HTTP", line.sent))
        assert "Another trainer" in racecar("train", "--out", home, "--resume").stderr
        line.is_cut = True
        wait_until(lambda: len(list(tmp_path.glob("racecar_rl-unsent-*/**/*.ckpt"))) >= 2)
        job.send_signal(signal.SIGINT)
        time.sleep(1)
        line.is_cut = False
        messages = job.communicate(timeout=60)[1]
    assert job.returncode == 130, messages
    assert f"Checkpoint {find_model(home, 'last').checkpoint_name} is kept" in messages
    files = server.files(home)
    traces = [key for key in files if key.startswith("training-simtrace/")]
    assert set(traces) == {f"training-simtrace/{number}-iteration.csv" for number in range(len(traces))}
    assert "model/.finished" in files and ".lease" not in files
    assert not list(tmp_path.glob("racecar_rl-unsent-*"))


def test_wrong_credentials_or_a_missing_bucket_give_one_message(home, server):
    with server.checking_credentials():
        refused = racecar("train", "--out", home, env=environment(AWS_ACCESS_KEY_ID="wrong"))
    for result, cause in (
        (refused, "refused the credentials"),
        (racecar("evaluate", "s3://absent/run"), "no bucket called absent"),
    ):
        (message,) = result.stderr.splitlines()
        assert result.returncode == 2 and cause in message


@needs_ros
def test_every_node_of_a_launch_file_reaches_the_endpoint_that_it_was_given(home, server, line, tmp_path):
    env = environment(ROS_DOMAIN_ID="", AWS_ENDPOINT_URL=f"http://{HOST}:{free_ports(1)[0]}")
    given = {"out": f"{home}/run", "steps": 1000, "s3_endpoint_url": line.url, "mp4_to": f"{home}/videos"}
    result = racecar("launch", "training.launch.py", *(f"{k}:={v}" for k, v in given.items()), env=env)
    assert result.returncode == 0, result.stderr
    files = server.files(home)
    best = json.loads(files["run/model/deepracer_checkpoints.json"])["best_checkpoint"]["name"]
    assert {f"run/model/{best}", "run/model/.finished", "run/metrics/TrainingMetrics.json"} <= set(files)
    (video,) = (key.removeprefix("run/mp4/") for key in files if key.startswith("run/mp4/camera-pip"))
    assert files[f"videos/{video}"] == files[f"run/mp4/{video}"]
    (tmp_path / "video.mp4").write_bytes(files[f"videos/{video}"])
    assert f"{home}/run/mp4/{video}" in result.stdout and frame_count(tmp_path / "video.mp4") > 10


@needs_ros
@pytest.mark.slow
def test_the_evaluation_worker_takes_a_bucket_for_each_car(model, server, line, tmp_path):
    other, env = server.new_bucket(), ros_environment()
    for key, data in server.files(model).items():
        server.client.put_object(Bucket=other, Key=f"rival/{key}", Body=data)
    bucket, _, prefix = model.removeprefix("s3://").partition("/")
    flags = f"--s3_bucket {bucket} {other} --s3_prefix {prefix} rival --number_of_trials 1 --storage s3"
    command = [executable("evaluation_worker"), *flags.split(), "--aws_region", "eu-west-3"]
    with started([executable("simulator")], env), started(command, env, tmp_path, **CAPTURED) as worker:
        messages = worker.communicate(timeout=240)[1]
    assert worker.returncode == 0, messages
    assert b"/eu-west-3/s3/aws4_request" in line.sent
    for run in (model, f"s3://{other}/rival"):
        assert server.files(f"{run}/metrics/evaluation")
