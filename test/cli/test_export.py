import tarfile
from dataclasses import replace

import pytest

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.exporting import Exporter
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.store.lookup import FoundModel, find_model
from racecar_rl.store.onnx_file import encode_onnx
from support.commands import in_process, train
from support.models import random_model

BRIEF = "--steps", 64, "--cars", 4, "--segment-steps", 16


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def laps(*model):
    result = in_process("evaluate", *model, "--trials", 1, "--out", "race")
    return result["track"], result["cars"][0]["laps"]


@pytest.mark.parametrize("name", ["car.tar.gz", "car.onnx"])
def test_an_export_races_as_its_run_does(trained_run, name):
    assert in_process("export", trained_run, "--out", name, "--trials", 0)["difference"] < 1e-4
    assert laps(name) == laps(trained_run)


def test_the_archive_holds_what_the_car_looks_for(trained_run):
    in_process("export", trained_run, "--out", "car.tar.gz", "--trials", 0)
    with tarfile.open("car.tar.gz", "r:gz") as archive:
        assert archive.getnames() == ["model_metadata.json", "agent/model.pb"]


@pytest.mark.parametrize(
    ("metadata", "name"), [(DEFAULT_METADATA, "a.onnx"), (DEFAULT_SAC_METADATA, "a.tar.gz")]
)
def test_training_goes_on_from_an_export(tmp_path, metadata, name):
    parent = random_model(replace(metadata, version=3), "convolutional")
    (tmp_path / "parent.onnx").write_bytes(encode_onnx(parent))
    in_process("export", "parent.onnx", "--out", name, "--trials", 0)
    train("child", "--from", name, *BRIEF)
    first, last = (find_model("child", which).checkpoint.model for which in ("0", "last"))
    assert (first.graph == parent.graph, last.graph == parent.graph) == (True, False)
    assert last.manifest.metadata == parent.manifest.metadata


def test_pretrained_races_when_there_is_no_run(tmp_path, monkeypatch):
    (tmp_path / "pretrained.onnx").write_bytes(encode_onnx(random_model()))
    monkeypatch.setattr("racecar_rl.store.lookup.worlds_folder", lambda: tmp_path)
    result = in_process("evaluate", "--resets", 0, "--trials", 1)
    assert (result["track"], result["cars"][0]["model"]) == (DEFAULT_TRACK, "pretrained")
    assert find_model(None, "best").checkpoint == find_model("pretrained", "last").checkpoint


def test_nothing_is_overwritten_unasked(trained_run, tmp_path):
    (tmp_path / "a.onnx").write_text("mine")
    with pytest.raises(InputError, match="Add --overwrite"):
        in_process("export", trained_run, "--out", "a.onnx")
    assert (tmp_path / "a.onnx").read_text() == "mine"
    size = in_process("export", trained_run, "--out", "a.onnx", "--overwrite", "--trials", 0)["bytes"]
    assert (tmp_path / "a.onnx").stat().st_size == size


def test_an_export_that_differs_is_not_written(trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "racecar_rl.store.export.freeze", lambda _, source, **__: freeze(random_model(), source)
    )
    with pytest.raises(RacecarError, match="differs from"):
        in_process("export", trained_run, "--out", "a.tar.gz")
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_is_refused_with_the_reason(tmp_path):
    sensors = ("FRONT_FACING_CAMERA", "DISCRETIZED_SECTOR_LIDAR")
    (tmp_path / "lidar.onnx").write_bytes(
        encode_onnx(random_model(replace(DEFAULT_METADATA, sensors=sensors)))
    )
    (tmp_path / "rewritten.onnx").write_bytes(encode_onnx(random_model()).replace(b"head.bias", b"head.skew"))
    for arguments, reason in (
        ("export lidar.onnx --out a.zip", "must end in"),
        ("export lidar.onnx --out a.tar.gz", "which the car lacks"),
        ("export rewritten.onnx --out a.tar.gz", "does not hold the weights"),
        ("train --from rewritten.onnx", "does not hold the weights"),
    ):
        with pytest.raises(InputError, match=reason):
            in_process(*arguments.split())


def test_a_missing_track_is_noted_unless_another_is_named(trained_run, monkeypatch, caplog):
    def missing(_):
        raise InputError("Its track is not here.")

    monkeypatch.setattr(FoundModel, "tracks", missing)
    Exporter(find_model(str(trained_run), "best"), "onnx", "oval", None)
    assert "not here" not in caplog.text
    Exporter(find_model(str(trained_run), "best"), "onnx", None, None)
    assert f"The export is made for {DEFAULT_TRACK}" in caplog.text
