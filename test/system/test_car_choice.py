"""Which car a job drives, and whether it is varied for transfer."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from racecar_rl.settings.metadata import DEFAULT_METADATA
from support.commands import in_process, train
from support.scenes import cars_in, loaded_scenes

BRIEF = ("--track", "oval", "--steps", 1, "--cars", 2, "--min-eval-trials", 1)
RACE = ("--trials", 1, "--resets", 0)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def older_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("older") / "run"
    with loaded_scenes() as scenes:
        train(run, *BRIEF, "--car", "deepracer-v6")
    assert cars_in(scenes) == {"deepracer-v6"}
    return run


def metadata(version):
    Path("metadata.json").write_text(json.dumps(replace(DEFAULT_METADATA, version=version).to_json()))
    return "--model-metadata", "metadata.json"


def settings(*arguments):
    return in_process("check", *arguments)["settings"]


@pytest.mark.parametrize(("version", "car"), [(4, "deepracer-v4"), (5, "deepracer"), (6, "deepracer")])
def test_the_metadatas_version_chooses_the_car_unless_one_is_named(version, car):
    assert settings(*metadata(version))["car"] == car
    assert settings(*metadata(version), "--car", "deepracer-v5")["car"] == "deepracer-v5"


def test_a_child_keeps_its_parents_car_unless_another_is_named(older_run):
    with loaded_scenes() as scenes:
        train("child", "--from", older_run, *BRIEF)
    assert cars_in(scenes) == {"deepracer-v6"}
    assert settings("--params", older_run / "training_params.yaml")["car"] == "deepracer-v6"
    assert settings("--from", older_run, "--car", "deepracer")["car"] == "deepracer"


def test_an_export_keeps_its_car(older_run):
    in_process("export", older_run, "--out", "model.onnx", "--trials", 0)
    with loaded_scenes() as scenes:
        in_process("evaluate", "model.onnx", *RACE)
    assert cars_in(scenes) == {"deepracer-v6"}
    assert settings("--from", "model.onnx")["car"] == "deepracer-v6"


@pytest.mark.parametrize(
    ("options", "car", "varied"),
    [
        ((), "deepracer", True),
        (("--algorithm", "sac"), "deepracer", True),
        (("--no-transfer",), "deepracer", False),
        (("--car", "deepracer-v5"), "deepracer-v5", False),
        (("--car", "deepracer-v5", "--transfer"), "deepracer-v5", True),
    ],
)
def test_transfer_varies_training_and_not_races(options, car, varied):
    with loaded_scenes() as scenes:
        train("run", *BRIEF, *options)
        in_process("evaluate", "run", *RACE)
    assert cars_in(scenes) == {car}
    assert (scenes["training"].transfer, scenes["race"].varied) == (varied, False)
