"""A model's context: what --from and --params bring, and from where."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from racecar_rl.errors import InputError
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track
from support.commands import in_process, train
from support.models import random_model

BRIEF = ("--steps", 300, "--cars", 4, "--min-eval-trials", 1)
SLOW_CAR = replace(
    DEFAULT_METADATA, actions=DiscreteActions(tuple((a, 0.8) for a in range(-27, 30, 6))), version=3
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "racecar_rl")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def constant(value):
    return f"def reward_function(params):\n    return {value}\n"


def settings(run, *names):
    values = json.loads(Path(run, "settings.json").read_text())["settings"]
    return [values[name] for name in names]


def traced(run, column):
    rows = pd.concat(map(pd.read_csv, Path(run).glob("training-simtrace/*.csv")))
    return set(rows.query("steps > 1")[column].round(2))


def model(run):
    return find_model(str(run), "last").checkpoint.model


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """A run with nothing of the defaults, whose own input files are gone."""
    folder = tmp_path_factory.mktemp("parent")
    (inputs := folder / "inputs").mkdir()
    np.save(inputs / "mine.npy", load_track("oval").rows * 1.1)
    train(
        folder / "run",
        *("--track", inputs / "mine.npy", "--reward", write(inputs / "seven.py", constant(7))),
        *("--model-metadata", write(inputs / "slow.json", json.dumps(SLOW_CAR.to_json()))),
        *("--reverse", "--randomise", "--obstacle-positions", "0.5,1", "--race-type", "OBJECT_AVOIDANCE"),
        *("--lr", 0.0002, "--seed", 5, "--name", "first", "--trace", "all", *BRIEF),
    )
    shutil.rmtree(inputs)
    return folder / "run"


def test_a_child_inherits_everything_but_the_job(parent, caplog):
    train("child", "--from", parent, "--algorithm", "ppo", "--max-episodes", 12)
    assert (traced("child", "reward"), traced("child", "throttle")) == ({7}, {0.8})
    assert traced("child", "track_len") == traced(parent, "track_len")
    assert (model("child").manifest.metadata, model("child").manifest.reverse) == (SLOW_CAR, True)
    kept = settings("child", "track", "randomise", "obstacle_positions", "lr", "seed", "cars")
    assert kept == [["mine"], True, [[0.5, 1]], 0.0002, 5, 4]
    assert settings("child", "steps", "name", "trace") == [None, None, "sample"]
    assert "Differences from it: none." in caplog.text
    assert "seven.py" in next(line for line in caplog.messages if line.startswith("Reward: "))


def test_files_lie_over_the_parent_and_flags_over_both(parent, caplog):
    write("run.env", "DR_WORLD_NAME=oval\nDR_RACE_TYPE=HEAD_TO_BOT\nDR_TRAIN_REVERSE_DIRECTION=False")
    write("h.json", '{"batch_size": 16}')
    named = "--params", "run.env", "--hyperparameters", "h.json", "--track", "sprint", "--reward", "progress"
    train("child", "--from", parent, *named, *BRIEF)
    assert settings("child", "track", "reverse", "batch_size", "reward") == [
        ["sprint"],
        False,
        16,
        "progress",
    ]
    assert settings("child", "bots", "obstacles", "obstacle_positions") == [3, 0, []]
    assert settings("child", "lr", "start_advance") == settings(parent, "lr", "start_advance")
    assert "--track sprint (was mine)" in caplog.text
    assert "--reverse false (was true)" in caplog.text
    assert "Reward: progress, built in." in caplog.text


def test_a_child_takes_the_defaults_of_its_own_device(parent):
    record = json.loads((shutil.copytree(parent, Path("gpu")) / "settings.json").read_text())
    record["settings"] |= {"device": "cuda", "cars": 8192, "segment_steps": 32, "batch_size": 4096}
    write("gpu/settings.json", json.dumps(record))
    train("child", "--from", "gpu", "--steps", 1, "--reward", "progress")
    assert settings("child", "device", "cars", "batch_size", "lr") == ["cpu", 128, 256, 0.0002]


def test_a_runs_own_params_repeat_it_and_can_be_edited(parent):
    params = shutil.copytree(parent, Path("moved")) / "training_params.yaml"
    train("again", "--params", params)
    assert model("again") == model(parent)
    params.write_text(params.read_text().replace("REVERSE_DIR: 'true'", "REVERSE_DIR: 'false'"))
    train("forwards", "--params", "moved")
    assert (traced("forwards", "reward"), model("forwards").manifest.reverse) == ({7}, False)


def test_a_childs_params_repeat_it_from_the_same_parent(parent):
    train("child", "--from", parent, "--reward", "centre-line", "--no-randomise", "--lr", 0.0015, *BRIEF)
    train("again", "--params", "child/training_params.yaml")
    assert model("again") == model("child")


@pytest.mark.slow
def test_a_repeat_gives_each_worker_its_own_track_again():
    write("run.env", "DR_WORLD_NAME=oval\nDR_TRAIN_MULTI_CONFIG=True")
    write("worker-2.env", "DR_WORLD_NAME=sprint")
    train("first", "--params", "run.env", *BRIEF)
    Path("worker-2.env").unlink()
    train("again", "--params", "first", "--trace", "all")
    assert [traced(f"again/{worker}", "track_len") for worker in (0, 1)] == [
        {round(load_track(name).length, 2)} for name in ("oval", "sprint")
    ]


def test_a_launch_file_starts_the_nodes_of_the_parents_algorithm():
    train(
        "mpc", "--algorithm", "mpc", "--steps", 20, "--min-eval-trials", 1, "--candidates", 4, "--horizon", 5
    )
    nodes = in_process("launch", "training.launch.py", "from:=mpc", "--plan")["nodes"]
    assert [node["executable"] for node in nodes if node["leads"]] == ["training_worker"]


@pytest.fixture
def console_model(tmp_path):
    """As DeepRacer's console exports it. Its reward leaves a mark if it is ever run."""
    np.save("ring_cw.npy", load_track("lagoon").rows)
    write("theirs/model/model_metadata.json", json.dumps(SLOW_CAR.to_json()))
    Path("theirs/model/model_3.pb").write_bytes(freeze(random_model(SLOW_CAR), "model"))
    write("theirs/reward_function.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n{constant(7)}")
    write("theirs/ip/hyperparameters.json", '{"lr": 0.0001}')
    write(
        "theirs/training_params_0a1b2c3d-1111-2222-3333-444455556666.yaml",
        "WORLD_NAME: ring\nTRACK_DIRECTION_CLOCKWISE: 'true'\nREVERSE_DIR: 'true'\n"
        "REWARD_FILE_S3_KEY: prefix/reward_function.py\nSAGEMAKER_SHARED_S3_PREFIX: prefix\nNUM_WORKERS: 3",
    )
    return "theirs"


def test_a_deepracer_folder_brings_its_settings_and_never_its_code(console_model, caplog):
    train("child", "--from", console_model, *BRIEF)
    assert settings("child", "track", "reverse", "lr") == [["ring_cw"], True, 0.0001]
    assert settings("child", "reward", "workers", "name") == ["progress", 1, None]
    assert "Give another with --reward" in caplog.text
    assert not Path("ran").exists()


@pytest.mark.parametrize("inside", ["", "/model", "/model/model_3.pb"])
def test_a_deepracer_folder_races_where_it_trained(console_model, inside):
    race = in_process("evaluate", console_model + inside, "--trials", 1, "--resets", 0, "--out", "race")
    assert race["track"] == "ring_cw"
    (params,) = Path("race").glob("evaluation-*/evaluation_params.yaml")
    assert "REVERSE_DIR: 'true'" in params.read_text()


def test_an_export_brings_its_car_and_direction_and_no_code(parent, console_model):
    for number, source in enumerate((parent, console_model)):
        in_process("export", source, "--out", f"{number}.onnx", "--trials", 0)
        train(child := f"child{number}", "--from", f"{number}.onnx", "--algorithm", "ppo", *BRIEF)
        assert [*settings(child, "reward", "reverse"), model(child).manifest.metadata] == [
            "progress",
            True,
            SLOW_CAR,
        ]


@pytest.mark.parametrize(
    ("name", "text"), [("run.env", "DR_WORLD_NAME=oval"), ("a.yaml", "WORLD_NAME: oval")]
)
def test_params_without_keys_take_the_custom_files(name, text):
    write("project/custom_files/reward_function.py", constant(7))
    write("project/custom_files/model_metadata.json", json.dumps(SLOW_CAR.to_json()))
    write("project/custom_files/hyperparameters.json", '{"lr": 0.0001}')
    train("run", "--params", write(f"project/{name}", text), *BRIEF)
    assert (traced("run", "reward"), traced("run", "throttle"), settings("run", "lr")) == (
        {7},
        {0.8},
        [0.0001],
    )


@pytest.mark.parametrize("key", ["REWARD", "MODEL_METADATA", "HYPERPARAMETERS"])
def test_a_named_file_that_is_missing_stops_the_job(key):
    write("run.env", f"DR_WORLD_NAME=oval\nDR_LOCAL_S3_{key}_KEY=custom_files/absent")
    with pytest.raises(InputError, match=f"DR_LOCAL_S3_{key}_KEY names custom_files/absent"):
        train("run", "--params", "run.env", *BRIEF)
    assert not Path("run").exists()


def test_a_file_here_wins_over_the_built_in_of_its_name():
    np.save("oval.npy", load_track("oval").rows * 1.5)
    write("centre_line.py", constant(7))
    train("run", "--track", "oval", "--reward", "centre_line", *BRIEF)
    assert (*traced("run", "track_len"), *traced("run", "reward")) == (pytest.approx(25.8, abs=0.1), 7)


def test_a_folder_of_inputs_does_not_hide_the_run_of_its_name():
    write("mine/run.env", "DR_WORLD_NAME=oval\nDR_LOCAL_S3_MODEL_PREFIX=mine\nDR_EVAL_NUMBER_OF_TRIALS=1")
    write("mine/model_metadata.json", json.dumps(SLOW_CAR.to_json()))
    train("runs/1", "--params", "mine", *BRIEF)
    assert in_process("evaluate", "--params", "mine")["cars"][0]["model"].endswith("runs/1")
    train("runs/2", "--from", "mine", *BRIEF)
    assert settings("runs/2", "track") == [["oval"]]
    resumed = in_process("train", "--params", "mine", "--resume", "--no-final-video")
    assert resumed["run"].endswith("runs/1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check --reward progress --reward lap-time", "--reward is given 2 times"),
        ("train --steps 1 --seed 1 --seed=2", "--seed is given 2 times"),
        ("evaluate --trials 1 --reverse --no-reverse", "--reverse or --no-reverse, not both"),
        ("export pretrained --out a.onnx --out b.onnx", "--out is given 2 times"),
        ("tracks generate --out a.npy --out b.npy", "--out is given 2 times"),
    ],
)
def test_an_option_that_takes_one_value_is_not_given_twice(arguments, message):
    with pytest.raises(InputError, match=message):
        in_process(*arguments.split())
    assert not list(Path().iterdir())
