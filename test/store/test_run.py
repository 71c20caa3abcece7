import io
import json
import os
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from racecar_rl.errors import InputError, RacecarError
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.record import SETTINGS
from racecar_rl.store import experience
from racecar_rl.store.access import open_store
from racecar_rl.store.checkpoint import Checkpoint, decode, encode
from racecar_rl.store.clearing import clear_run
from racecar_rl.store.experience import ExperienceFiles
from racecar_rl.store.inputs import stored_plans, stored_settings, stored_tracks
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import find_model, new_run_folder
from racecar_rl.store.run import NEWEST, RANKING, Run
from racecar_rl.store.set_aside import SET_ASIDE


def checkpoint(number=1):
    manifest = Manifest(metadata=DEFAULT_METADATA, network="compact", checkpoint=number, steps=10 * number)
    return Checkpoint(Model(manifest, b"graph"), {"critic": np.arange(3.0)})


def rewritten(name, data):
    """A checkpoint file with one member replaced."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(encode(checkpoint()))) as old, zipfile.ZipFile(buffer, "w") as new:
        for member in old.namelist():
            new.writestr(member, data(old.read(member)) if member == name else old.read(member))
    return buffer.getvalue()


def test_a_checkpoint_comes_back_whole():
    loaded = decode(encode(checkpoint()), "file")
    assert loaded.model == checkpoint().model
    assert loaded.state["critic"].tolist() == [0, 1, 2]


def test_a_later_format_is_refused_by_its_version():
    data = rewritten("manifest.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99}))
    with pytest.raises(InputError, match="format version is 99"):
        decode(data, "file")


@pytest.mark.parametrize("read", [stored_settings, stored_plans, stored_tracks])
def test_later_or_damaged_settings_are_refused(read, tmp_path):
    run, record = Run(LocalStore(tmp_path)), {"settings": {}, "workers": [], "tracks": []}
    run.put_json(SETTINGS, record | {"format_version": 3})
    with pytest.raises(InputError, match="format version 3"):
        read(run)
    run.put_json(SETTINGS, {"format_version": 1})
    with pytest.raises(InputError, match="is damaged"):
        read(run)


def test_a_later_replay_is_refused_and_kept(tmp_path, monkeypatch):
    store = LocalStore(tmp_path)
    with monkeypatch.context() as later:
        later.setattr(experience, "FORMAT_VERSION", 2)
        ExperienceFiles(store).write(lambda first, end: {"rewards": np.zeros(end - first)}, end=5, oldest=0)
    with pytest.raises(InputError, match="format version 2"):
        list(ExperienceFiles(store).read(end=5))
    assert store.list() == ["replay/0-5.npz"]


def test_a_pickle_in_a_checkpoint_is_never_loaded():
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], object))
    with pytest.raises(InputError, match="allow_pickle"):
        decode(rewritten("state/critic.npy", lambda _: buffer.getvalue()), "file")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(encode(checkpoint())) - 1), st.binary(max_size=4), st.booleans())
def test_a_damaged_checkpoint_is_refused_or_has_its_model_whole(at, junk, cut):
    data = encode(checkpoint())
    try:
        loaded = decode(data[:at] + junk + (b"" if cut else data[at + len(junk) :]), "file.ckpt")
    except InputError as error:
        assert "file.ckpt" in str(error)
    else:
        assert loaded.model == checkpoint().model


def test_old_checkpoints_go_but_never_the_best(tmp_path):
    run = Run(LocalStore(tmp_path))
    for number in range(12):
        name = run.save(checkpoint(number))
        if number >= 2:
            ranking = {"best_checkpoint": {"name": "2_Step-20.ckpt"}, "last_checkpoint": {"name": name}}
            run.put_json(RANKING, ranking)
    assert list(run.checkpoints()) == [2, 8, 9, 10, 11]
    assert [run.choose(which) for which in ("best", "last", "9")] == [
        "2_Step-20.ckpt",
        "11_Step-110.ckpt",
        "9_Step-90.ckpt",
    ]
    assert (tmp_path / NEWEST).read_text() == "11_Step-110.ckpt"
    with pytest.raises(InputError, match=r"no checkpoint 3\. It has 2, 8, 9, 10, 11"):
        run.choose("3")


def test_a_checkpoint_that_the_ranking_has_yet_to_judge_stays(tmp_path):
    run = Run(LocalStore(tmp_path))
    run.put_json(RANKING, {f"{which}_checkpoint": {"name": "1_Step-10.ckpt"} for which in ("best", "last")})
    for number in range(8):
        run.save(checkpoint(number))
    assert list(run.checkpoints()) == [1, 2, 3, 4, 5, 6, 7]


def test_resuming_loses_no_checkpoint_that_it_could_not_read(tmp_path):
    run = Run(LocalStore(tmp_path))
    run.save(checkpoint(1))
    later = rewritten("manifest.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99}))
    for data in (later, b"damaged"):
        run.store.put("model/2_Step-20.ckpt", data)
        run.set_aside_after(run.load_chosen("last")[1].model.manifest.checkpoint)
        assert list(run.checkpoints()) == [1]
    assert [run.store.get(key) for key in run.store.list(SET_ASIDE)] == [later, b"damaged"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    store = LocalStore(tmp_path)
    store.put("a/file", b"old")

    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", fill_the_disk)
    with pytest.raises(RacecarError, match="No space left"):
        store.put("a/file", b"new")
    assert store.get("a/file") == b"old"
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["file"]


@pytest.mark.parametrize("text", [b'{"theme": "dark"}', b"// a comment", b"7"])
def test_another_programs_settings_do_not_make_a_folder_a_run(text, tmp_path):
    run = Run(LocalStore(tmp_path))
    run.store.put("metrics/progress.csv", b"")
    run.store.put(SETTINGS, text)
    with pytest.raises(InputError, match="is not a run"):
        clear_run(run)
    assert run.store.list() == ["metrics/progress.csv", SETTINGS]
    run.put_json(SETTINGS, {"format_version": 1, "settings": {}})
    clear_run(run)
    assert run.store.list() == [SETTINGS]


def test_what_cannot_be_deleted_is_named(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(RacecarError, match=r"Cannot delete .*folder"):
        LocalStore(tmp_path).delete("folder")


def test_a_file_cannot_hold_a_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is not a folder"):
        open_store(str(tmp_path / "file/run"))


def test_models_are_found_by_folder_name_file_or_age(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, empty = new_run_folder(), new_run_folder(), new_run_folder()
    for age, folder in enumerate((first, second)):
        Run(open_store(folder)).save(checkpoint())
        os.utime(f"{folder}/{NEWEST}", (age, age))
    Run(open_store(first)).put_json(SETTINGS, {"settings": {"name": "team/fast"}})

    assert find_model(None, "best").source == second
    assert find_model("team/fast", "best").source == first
    assert find_model(f"{first}/model/1_Step-10.ckpt", "best").checkpoint.model == checkpoint().model
    with pytest.raises(InputError, match="Did you mean team/fast"):
        find_model("team/fats", "best")
    with pytest.raises(InputError, match="holds no racecar_rl checkpoint"):
        find_model(empty, "best")


def test_a_trainer_removes_what_a_killed_one_was_writing(tmp_path):
    (tmp_path / "replay").mkdir()
    old, recent = tmp_path / "replay/.0-5.npz.17.partial", tmp_path / "replay/.5-9.npz.18.partial"
    users = tmp_path / "replay/.notes.partial"
    for path in (old, recent, users):
        path.write_text("half")
    for path in (old, users):
        os.utime(path, (0, 0))
    with LocalStore(tmp_path).writing():
        assert (old.exists(), recent.exists(), users.exists()) == (False, True, True)
