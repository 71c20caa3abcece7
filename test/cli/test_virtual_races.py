"""racecar export --format deepracer, against what DeepRacer on AWS 1.2.5 and DeepRacer-for-Cloud look for."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import DEEP, SHALLOW
from racecar_rl.policy.probes import answers
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS
from racecar_rl.settings.actions import ContinuousActions
from racecar_rl.settings.metadata import DEFAULT_METADATA as PPO
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA as SAC
from racecar_rl.store.lookup import find_model
from racecar_rl.store.onnx_file import encode_onnx
from racecar_rl.store.virtual_race import _reward
from racecar_rl.track.load import load_track
from support.commands import in_process, train
from support.data import shared_data
from support.models import random_model

BRIEF = "--steps", 64, "--cars", 4, "--segment-steps", 16
REWARD = "import math\n\n\ndef reward_function(params):\n    return math.sqrt(params['speed'])\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(model, *options, out="out"):
    return in_process("export", model, "--format", "deepracer", "--out", out, "--trials", 0, *options)


def model_file(metadata=PPO, kind="compact", **manifest):
    model = random_model(metadata, kind)
    Path("model.onnx").write_bytes(
        encode_onnx(model._replace(manifest=model.manifest.model_copy(update=manifest)))
    )
    return "model.onnx"


def read(name):
    text = Path("out", name).read_text()
    return yaml.safe_load(text) if name.endswith(".yaml") else json.loads(text)


def official(name):
    return shared_data(f"tracks/{name}.npy")


def test_the_folder_has_every_file_that_an_import_or_an_upload_asks_for(trained_run):
    result = export(trained_run)
    name = Path("out/model/.coach_checkpoint").read_text()
    assert re.fullmatch(r"1_Step-[0-9]{1,7}\.ckpt", name)
    on_aws = {"model_metadata.json", "reward_function.py", "training_params.yaml", "hyperparameters.json"}
    on_aws |= {"ip/hyperparameters.json", "model/model_metadata.json"}
    on_aws |= {f"model/{name}.{end}" for end in ("index", "meta", "data-00000-of-00001")}
    for_cloud = {"model/deepracer_checkpoints.json", "model/model_1.pb", "metrics/TrainingMetrics.json"}
    assert all(Path("out", key).is_file() for key in on_aws | for_cloud)
    assert {each["name"] for each in read("model/deepracer_checkpoints.json").values()} == {name}
    assert read("model_metadata.json")["neural_network"] == result["network"] == DEEP
    assert result["bytes"] < 2**30 and result["difference"] < 1e-4 and result["agreement"] is None
    assert (read("training_params.yaml")["BODY_SHELL_TYPE"], read("training_params.yaml")["CAR_COLOR"]) == (
        "deepracer",
        "Black",
    )


def test_the_export_drives_and_says_how_it_did(trained_run):
    (drive,) = in_process("export", trained_run, "--format", "deepracer", "--out", "out", "--trials", 4)[
        "drives"
    ]
    assert (drive["simulator"], drive["variation"], drive["track"]) == ("builtin", "transfer", "harbour")
    assert drive["summary"]["trials"] == 4 and drive["summary"]["mean_progress"] > 50
    (drive,) = in_process("export", model_file(), "--out", "car.tar.gz", "--trials", 2)["drives"]
    assert (drive["variation"], drive["summary"]["completed"]) == ("randomise", 0)


@pytest.mark.parametrize(
    ("track", "options", "keys"),
    [
        ("reInvent2019_track", (), {"WORLD_NAME": "reInvent2019_track", "TRACK_DIRECTION_CLOCKWISE": False}),
        (
            "reInvent2019_track",
            ("--reverse",),
            {"WORLD_NAME": "reInvent2019_track", "TRACK_DIRECTION_CLOCKWISE": True},
        ),
        (
            "reInvent2019_track_cw",
            (),
            {"WORLD_NAME": "reInvent2019_track", "TRACK_DIRECTION_CLOCKWISE": True},
        ),
        ("reinvent_base", (), {"WORLD_NAME": "reinvent_base"}),
        ("reinvent_base", ("--reverse",), {"WORLD_NAME": "reinvent_base", "REVERSE_DIR": True}),
    ],
)
def test_the_track_has_their_id_and_direction_and_races_here_as_it_was(track, options, keys):
    export(model_file(), "--track", official(track), *options)
    params = read("training_params.yaml")
    assert {key: value for key, value in params.items() if re.search("WORLD|DIR", key)} == keys
    found = find_model("out", "best")
    wanted = load_track(str(official(track))).is_clockwise != bool(options)
    assert (found.tracks()[0].is_clockwise != found.reverse()) == wanted


@pytest.mark.parametrize("name", ["harbour", "reinvent_wood"])
def test_a_track_that_they_lack_gives_way_to_one_of_theirs(name, caplog):
    shutil.copy(official("reinvent_base"), "reinvent_wood.npy")
    export(model_file(), "--track", name)
    assert read("training_params.yaml")["WORLD_NAME"] == "reinvent_base"
    assert f"has no track {name}" in caplog.text


def test_object_avoidance_has_one_to_six_boxes_at_random_places():
    export(model_file(obstacles=9, bots=2))
    params = read("training_params.yaml")
    assert (params["RACE_TYPE"], params["NUMBER_OF_OBSTACLES"]) == ("OBJECT_AVOIDANCE", 6)
    assert params["RANDOMIZE_OBSTACLE_LOCATIONS"] is True and "OBJECT_POSITIONS" not in params


def test_sac_updates_after_each_episode_and_has_rising_ranges(caplog):
    actions = ContinuousActions((-30.0, 0.3), (15.0, 2.0))
    assert export(model_file(replace(SAC, actions=actions)))["network"] == SHALLOW
    assert read("ip/hyperparameters.json")["num_episodes_between_training"] == 1
    metadata = read("model_metadata.json")
    assert (metadata["training_algorithm"], metadata["action_space_type"]) == ("sac", "continuous")
    assert metadata["action_space"] == {
        "steering_angle": {"low": -30, "high": 15},
        "speed": {"low": 0.3, "high": 2},
    }
    assert "clones only a model with" in caplog.text


def test_the_hyperparameters_are_within_their_ranges():
    export(model_file())
    values = read("hyperparameters.json")
    assert 3 <= values["num_epochs"] <= 10 and 1e-8 <= values["lr"] <= 1e-3
    assert 1 <= values["num_episodes_between_training"] <= 100 and values["loss_type"] == "huber"


def test_the_left_camera_which_they_refuse_becomes_the_front_one():
    export(model_file(replace(PPO, sensors=("LEFT_CAMERA", "LIDAR"))))
    assert read("model_metadata.json")["sensor"] == ["FRONT_FACING_CAMERA", "LIDAR"]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("", None),
        ("import os", "imports os"),
        ("from os import path", "imports os"),
        ("eval('1')", "calls eval"),
        ("# saved on Monday", 'contains "save"'),
        ("#" * 140_000, "has more than 140,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_reward_is_the_users_unless_their_import_would_refuse_it(trained_run, line, fault, caplog):
    shutil.copytree(trained_run, "run")
    settings = json.loads(Path("run/settings.json").read_text())
    settings["settings"]["reward"] = "mine.py"
    Path("run/settings.json").write_text(json.dumps(settings))
    Path("run/reward_function.py").write_text(REWARD + line)
    export("run")
    assert (Path("out/reward_function.py").read_text() == REWARD + line) == (fault is None)
    assert fault is None or f"since it {fault}" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_reward_that_windows_saved_is_exported_as_utf_8(encoding):
    text, notes = f"# Stay near the centre, as in the café.\n{REWARD}", []
    assert _reward(text.replace("\n", "\r\n").encode(encoding), notes) == text.encode()
    assert not notes


@pytest.mark.parametrize("name", BUILTIN_REWARDS)
def test_a_built_in_reward_becomes_a_file_that_pays_the_same(trained_run, name):
    def rewards(out, reward):
        train(
            out,
            "--from",
            trained_run,
            "--steps",
            1200,
            "--cars",
            4,
            "--segment-steps",
            300,
            "--reward",
            reward,
        )
        traces = sorted(Path(out).glob("training-simtrace/*.csv"))
        return np.concatenate([np.genfromtxt(x, delimiter=",", names=True)["reward"] for x in traces])

    built_in = rewards("built-in", name)
    export("built-in")
    from_the_file = rewards("file", "out/reward_function.py")
    assert len(built_in) > 200 and np.mean(np.abs(from_the_file - built_in) < 0.01) > 0.9


def test_only_an_earlier_export_is_ever_replaced(trained_run):
    with pytest.raises(InputError, match="not an export's"):
        export(model_file(), "--overwrite", out=trained_run)
    export(trained_run)
    with pytest.raises(InputError, match="Add --overwrite"):
        export(model_file())
    Path("out/notes.txt").write_text("mine")
    export(model_file(), "--overwrite")
    assert Path("out/notes.txt").exists() and [x.name for x in Path("out/model").glob("*.index")] == [
        "1_Step-0.ckpt.index"
    ]
    Path("out/model/2_Step-900.ckpt.index").write_text("trained on by DeepRacer")
    with pytest.raises(InputError, match="trained after the export"):
        export(trained_run, "--overwrite")


def test_a_folder_of_checkpoints_alone_races_and_trains_on(trained_run):
    export(trained_run, "--track", official("reinvent_base"))
    Path("out/model/model_1.pb").unlink()
    (index,) = Path("out/model").glob("*.index")
    ours = answers(find_model(str(trained_run), "best").checkpoint.model, "run")
    for name in ("out", "out/model", str(index)):
        np.testing.assert_allclose(answers(find_model(name, "best").checkpoint.model, name), ours, atol=1e-4)
    train("child", "--from", "out", *BRIEF)
    child = find_model("child", "last").checkpoint.model
    assert child.manifest.network == "declared"
    np.testing.assert_allclose(answers(child, "child"), ours, atol=0.01)  # its first update is gentle


def test_the_shallow_form_of_a_two_layer_network_is_distilled_and_drives_alike(trained_run, monkeypatch):
    monkeypatch.setattr("racecar_rl.exporting.DISTILLING_STEPS", 12_000)
    monkeypatch.setattr("racecar_rl.algorithms.dagger.UPDATES", 100)
    result = in_process(
        "export", trained_run, "--format", "deepracer", "--shallow", "--out", "out", "--trials", 4
    )
    assert result["network"] == read("model_metadata.json")["neural_network"] == SHALLOW
    assert 0.6 < result["agreement"] < 1 and result["drives"][0]["summary"]["mean_progress"] > 50


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--out folder", "add --format deepracer"),
        ("--out a.tar.gz --format deepracer", "writes a folder"),
        ("--out a.onnx --format car", r"must end in \.tar\.gz"),
        ("--out a.onnx --shallow", "is for --format deepracer"),
    ],
)
def test_a_place_that_does_not_suit_the_format_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        in_process("export", "pretrained", *options.split())
