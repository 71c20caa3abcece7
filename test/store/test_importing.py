# ruff: noqa: F811 - fixtures are imported
import io
import json
import tarfile
import tracemalloc
from functools import cache

import onnx
import pytest

from racecar_rl.errors import InputError
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.store import archive
from racecar_rl.store.access import flush_uploads, open_store
from racecar_rl.store.lookup import find_model
from racecar_rl.store.onnx_file import decode_onnx, encode_onnx
from support.commands import in_process
from support.models import random_model
from support.s3 import line, server  # noqa: F401

METADATA = json.dumps(DEFAULT_METADATA.to_json()).encode()
RANKING = b'{"best_checkpoint": {"name": "2_Step-20.ckpt"}, "last_checkpoint": {"name": "9_Step-90.ckpt"}}'
OLD_RECORD = b'model_checkpoint_path: "/opt/ml/9_Step-90.ckpt"\nall_model_checkpoint_paths: "2_Step-20.ckpt"'


@cache
def frozen(number):
    return freeze(random_model(seed=number), "model")


def deepracer_folder(location, **others):
    store = open_store(str(location))
    graphs = {f"model/model_{number}.pb": frozen(number) for number in (2, 9, 10)}
    for key, data in ({"model/model_metadata.json": METADATA} | graphs | others).items():
        store.put(key, data)
    return store.location


def tar(path, files, mode="w:gz"):
    with tarfile.open(path, mode) as file:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            file.addfile(member, io.BytesIO(data))
    return path


def number_of(name, which="best"):
    graph = find_model(str(name), which).checkpoint.model.graph
    return next(number for number in (2, 9, 10) if graph == random_model(seed=number).graph)


@pytest.mark.parametrize(
    ("records", "best", "last"),
    [
        ({"deepracer_checkpoints.json": RANKING, ".coach_checkpoint": b"10_Step-100.ckpt"}, 2, 9),
        ({"deepracer_checkpoints.json": RANKING.decode().encode("utf-16")}, 2, 9),
        (
            {
                "deepracer_checkpoints.json": b'{"best_checkpoint": null}',
                ".coach_checkpoint": b"2_Step-20.ckpt",
            },
            2,
            2,
        ),
        ({"checkpoint": OLD_RECORD}, 9, 9),
        ({}, 10, 10),
    ],
)
def test_a_folders_records_choose_the_checkpoint(tmp_path, records, best, last):
    deepracer_folder(tmp_path, **{f"model/{name}": data for name, data in records.items()})
    assert [number_of(tmp_path, which) for which in ("best", "last", "10")] == [best, last, 10]
    assert (number_of(tmp_path / "model"), number_of(tmp_path / "model/model_9.pb")) == (best, 9)


def test_a_missing_checkpoint_is_named(tmp_path, caplog):
    deepracer_folder(tmp_path, **{"model/.coach_checkpoint": b"11_Step-110.ckpt"})
    assert number_of(tmp_path) == 10
    assert "has no model_11.pb" in caplog.text
    with pytest.raises(InputError, match=r"no checkpoint 3\. It has 2, 9, 10"):
        number_of(tmp_path, "3")


def test_a_folder_says_what_it_lacks(tmp_path):
    deepracer_folder(tmp_path, **{"model/2_Step-20.ckpt.index": b"", "model/deepracer_checkpoints.json": b""})
    with pytest.raises(InputError, match=r"deepracer_checkpoints\.json is empty"):
        number_of(tmp_path)
    (tmp_path / "model/deepracer_checkpoints.json").unlink()
    (tmp_path / "model/model_metadata.json").unlink()
    for name in (tmp_path, tmp_path / "model/model_2.pb"):
        with pytest.raises(InputError, match=r"needs its model_metadata\.json"):
            number_of(name)
    for graph in tmp_path.glob("model/*.pb"):
        graph.unlink()
    (tmp_path / "model/model_metadata.json").write_bytes(METADATA)
    with pytest.raises(InputError, match=r"whose name ends in \.data-00000-of-00001"):
        number_of(tmp_path / "model/2_Step-20.ckpt.index")
    (tmp_path / "model/2_Step-20.ckpt.data-00000-of-00001").touch()
    with pytest.raises(InputError, match="is not a TensorFlow checkpoint"):
        number_of(tmp_path)


def test_racing_a_folder_takes_its_track_and_neither_runs_nor_changes_it(tmp_path, caplog):
    reward = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    files = {"reward_function.py": reward, "training_params.yaml": b"WORLD_NAME: oval"}
    folder = deepracer_folder(tmp_path / "theirs", **files)
    before = open_store(folder).list()
    arguments = "--resets", 0, "--trials", 1, "--race-type", "HEAD_TO_BOT", "--out", tmp_path / "out"
    result = in_process("evaluate", folder, *arguments)
    assert (result["track"], result["cars"][0]["checkpoint"]) == ("oval", "model_10.pb")
    assert (open_store(folder).list(), (tmp_path / "ran").exists()) == (before, False)
    assert "never trained" not in caplog.text  # which nothing in the folder says


def test_models_on_s3_are_read_and_written(server, line, tmp_path):
    bucket = f"s3://{server.new_bucket()}"
    folder = deepracer_folder(f"{bucket}/theirs", **{"model/deepracer_checkpoints.json": RANKING})
    flush_uploads()
    assert (number_of(folder), number_of(f"{folder}/model/model_9.pb")) == (2, 9)
    for name in ("car.tar.gz", "exports/car.onnx"):
        in_process("export", folder, "--checkpoint", 10, "--out", f"{bucket}/{name}", "--trials", 0)
        assert number_of(f"{bucket}/{name}") == 10
    in_process("export", folder, "--format", "deepracer", "--out", f"{bucket}/entry", "--trials", 0)
    assert number_of(f"{bucket}/entry") == 2
    assert (
        find_model(f"{bucket}/entry/model/1_Step-0.ckpt.index", "best").checkpoint.model.manifest.network
        == "declared"
    )


@pytest.mark.parametrize(("top", "mode"), [("", "w:gz"), ("./", "w"), ("my model/", "w:gz")])
def test_archives_are_read_as_people_pack_them(tmp_path, top, mode):
    files = {"model_metadata.json": METADATA, "agent/._model.pb": b"macOS", "agent/model.pb": frozen(9)}
    assert number_of(tar(tmp_path / "a.tar.gz", {top + name: x for name, x in files.items()}, mode)) == 9
    for name, data in files.items():
        open_store(str(tmp_path / "unpacked")).put(name, data)
    assert number_of(tmp_path / "unpacked") == number_of(tmp_path / "unpacked/agent/model.pb") == 9


def test_an_archive_writes_nothing_and_follows_no_link(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    files = {"../up": b"x", str(tmp_path / "absolute"): b"x", "model_metadata.json": METADATA}
    assert number_of(tar("a.tar.gz", files | {"agent/model.pb": frozen(2)})) == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar.gz", "here"]
    (tmp_path / "real.pb").write_bytes(frozen(2))
    with pytest.raises(InputError, match="holds: none"):
        number_of(tar("a.tar.gz", files | {"agent/model.pb": str(tmp_path / "real.pb")}))


def test_archives_that_are_too_large_ambiguous_or_cut_are_refused(tmp_path, monkeypatch):
    path = tar(tmp_path / "a.tar.gz", {"a.pb": frozen(2), "b.pb": frozen(9)})
    with pytest.raises(InputError, match=r"holds: a\.pb, b\.pb"):
        number_of(path)
    for limit in ("MAX_FILES", "MAX_BYTES"):
        with monkeypatch.context() as patch, pytest.raises(InputError, match="more than the limit"):
            patch.setattr(archive, limit, 1)
            number_of(path)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match="is damaged"):
        number_of(path)


def test_only_our_own_whole_onnx_files_are_models():
    model = random_model()
    data = encode_onnx(model)
    assert decode_onnx(data, "a.onnx") == model
    scattered = onnx.load_from_string(data)
    scattered.graph.initializer[0].external_data.add(key="location", value="weights")
    for bad, reason in (
        (model.graph, "has no manifest"),
        (data[:1000], "is damaged"),
        (data.replace(b'"format_version": 2', b'"format_version": 7'), "format version is 7"),
        (scattered.SerializeToString(), "in other files"),
    ):
        with pytest.raises(InputError, match=f"^a.onnx .*{reason}"):
            decode_onnx(bad, "a.onnx")


def test_a_small_archive_needs_little_memory_whatever_the_limits(tmp_path):
    (path := tmp_path / "car.tar.gz").write_bytes(archive.pack(DEFAULT_METADATA.to_json(), frozen(2)))
    find_model(str(path), "best")  # imports what it needs
    tracemalloc.start()
    try:
        find_model(str(path), "best")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 200e6
