"""A run keeps what trained it, wherever it goes, and replaces only what it wrote."""

# ruff: noqa: F811 - fixtures are imported

import io
import json
import logging
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from racecar_rl.algorithms.ppo.dense import DensePpo
from racecar_rl.errors import InputError
from racecar_rl.track.load import load_track
from support.commands import in_process, train
from support.s3 import line, server  # noqa: F401

SMALL = ("--cars", 4, "--min-eval-trials", 1, "--trace", "all")
REWARD = """\
from pathlib import Path
from parts.scale import SCALE

BASE = float(Path(__file__).with_name("base.txt").read_text()) + float(open("bonus.txt").read())

def reward_function(params):
    return SCALE * BASE
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, caplog):
    """Its reward is 3, from a helper module and two data files."""
    files = {
        "code/mine.py": REWARD,
        "code/parts/scale.py": "SCALE = 1",
        "code/base.txt": "2",
        "bonus.txt": "1",
    }
    for name, text in files.items():
        write(tmp_path / "project" / name, text)
    monkeypatch.chdir(tmp_path / "project")
    caplog.set_level(logging.INFO, "racecar_rl")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def start(run="runs/a", *options):
    return train(run, "--reward", "code/mine.py", "--steps", 300, *SMALL, *options)


def last_reward(run):
    path = max(Path(run).glob("training-simtrace/*"), key=lambda path: int(path.name.split("-")[0]))
    return pd.read_csv(path)["reward"].iloc[-1]


def texts(run, name):
    return sorted(path.read_text() for path in Path(run).rglob(name))


def listing(run):
    return {path.relative_to(run).as_posix() for path in Path(run).rglob("*")}


def test_a_run_keeps_every_version_that_trained_it():
    first = start()
    write("code/parts/scale.py", "SCALE = 10")
    train("runs/a", "--resume", "--steps", 600)
    assert (last_reward("runs/a"), texts("runs/a", "scale.py")) == (30, ["SCALE = 1", "SCALE = 10"])
    write("code/mine.py", edited := f"{REWARD}BASE = 5\n")
    train("runs/a", "--resume", "--steps", 900)
    train("runs/a", "--resume", "--steps", 1000)
    assert (last_reward("runs/a"), Path("runs/a/reward_function.py").read_text()) == (50, edited)
    assert texts("runs/a", "mine.py") == [REWARD, REWARD, edited]
    versions = json.loads(Path("runs/a/settings.json").read_text())["code"]["reward"]["versions"]
    assert [version["from_step"] for version in versions[:2]] == [0, first["steps"]]


def test_a_copied_project_resumes_with_its_own_files(tmp_path, monkeypatch):
    np.save("ring.npy", load_track("oval").rows)
    start("runs/a", "--track", "ring.npy")
    monkeypatch.chdir(shutil.copytree(tmp_path / "project", tmp_path / "copy"))
    write(tmp_path / "project/code/base.txt", "100")
    train("runs/a", "--resume", "--steps", 600)
    assert last_reward("runs/a") == 3
    write("bonus.txt", "2")
    train("runs/a", "--resume", "--steps", 900, "--reward", "code/mine.py", "--track", "ring.npy")
    assert last_reward("runs/a") == 4
    write("other.py", "def reward_function(params): return 1")
    np.save("ring.npy", load_track("lagoon").rows)
    for option, value in (("--reward", "other.py"), ("--track", "ring.npy")):
        with pytest.raises(InputError, match=f"started with {option}"):
            train("runs/a", "--resume", option, value)


def test_a_moved_run_trains_from_its_own_copies_and_names_no_absolute_path(tmp_path, monkeypatch):
    np.save("ring.npy", load_track("oval").rows)
    write("run.env", "DR_WORLD_NAME=ring")
    write("h.json", '{"lr": 0.001}')
    train("runs/parent", "--steps", 100, *SMALL)
    start("runs/a", "--params", "run.env", "--hyperparameters", "h.json", "--from", "runs/parent")
    shutil.move("runs/a", tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("project")
    train("moved", "--resume", "--steps", 600)
    train("child", "--from", "moved", "--steps", 300, "--trace", "all")
    assert last_reward("moved") == last_reward("child") == 3
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if str(tmp_path).encode() in path.read_bytes()] == []


@pytest.mark.slow
def test_a_run_on_s3_trains_its_workers_and_children_from_its_own_copies(server, line):
    run = start(f"s3://{server.new_bucket()}/a")["run"]
    shutil.rmtree("code")
    Path("bonus.txt").unlink()
    train(run, "--resume", "--steps", 600)
    traces = [pd.read_csv(io.BytesIO(data)) for key, data in server.files(run).items() if "simtrace" in key]
    assert set(pd.concat(traces).query("steps > 1")["reward"]) == {3}
    train("child", "--from", run, "--steps", 300, "--trace", "all", "--workers", 2)
    assert last_reward("child/1") == 3


def test_a_child_has_the_reward_that_trained_its_parent_and_says_so_if_the_file_has_changed(caplog):
    start()
    write("code/base.txt", "100")
    train("runs/b", "--from", "runs/a", "--steps", 300, *SMALL)
    assert last_reward("runs/b") == 3
    assert "code/mine.py has changed since the parent trained" in caplog.text


def test_a_moved_gcg_run_has_its_cues_and_finds_the_rollouts_that_moved_with_it(tmp_path, monkeypatch):
    write("cues.py", "def label(episode):\n    return {}\n")
    in_process("rollouts", "record", "pretrained", "--steps", 100, "--out", "laps")
    options = "--algorithm", "gcg", "--collect", "never", "--candidates", 4, "--min-eval-trials", 1
    train("runs/a", *options, "--rollouts", "laps", "--cues", "cues.py", "--steps", 4)
    Path("cues.py").unlink()
    monkeypatch.chdir(shutil.move(tmp_path / "project", tmp_path / "moved"))
    assert train("runs/a", "--resume", "--steps", 8)["steps"] == 8


def test_overwriting_deletes_all_that_we_wrote_and_nothing_else():
    start("runs/a", "--track", "sprint", "--profile")
    in_process("evaluate", "runs/a", "--trials", 1, "--resets", 0, "--video")
    mine = ["tracks/mine.npy", "tracks/0/notes.txt", "model/best.ckpt", "metrics/plot.png", "mp4/talk.mp4"]
    mine += ["rewards/1/idea.py", f"{next(Path('runs/a').glob('evaluation-*')).name}/notes.txt"]
    for name in mine:
        write(f"runs/a/{name}", "mine")
    for run in ("runs/a", "runs/fresh"):
        train(run, "--steps", 100, *SMALL, "--overwrite")
    folders = {parent.as_posix() for name in mine for parent in Path(name).parents[:-1]}
    assert listing("runs/a") == listing("runs/fresh") | {*mine, *folders}


def test_a_reward_file_of_the_users_in_a_run_is_never_replaced():
    start()
    write("runs/a/reward_function.py", mine := "def reward_function(params): return 9")
    before = listing("runs/a")
    with pytest.raises(InputError, match="not the run's own copy"):
        start("runs/a", "--overwrite")
    assert listing("runs/a") == before
    train("runs/a", "--reward", "runs/a/reward_function.py", "--steps", 300, *SMALL, "--overwrite")
    assert (last_reward("runs/a"), Path("runs/a/reward_function.py").read_text()) == (9, mine)


def test_a_run_can_be_repeated_in_its_own_folder():
    start()
    shutil.rmtree("code")
    train("runs/a", "--params", "runs/a/training_params.yaml", "--overwrite")
    assert last_reward("runs/a") == 3


def test_resuming_without_a_checkpoint_never_asks_for_resume():
    start("runs/a", "--track", "oval")
    for checkpoint in Path("runs/a/model").glob("*.ckpt"):
        checkpoint.unlink()
    before = listing("runs/a")
    with pytest.raises(InputError, match="checkpoints in its model/ are gone"):
        train("runs/a", "--resume")
    assert listing("runs/a") == before
    Path("runs/a/model/.coach_checkpoint").unlink()  # as if it was killed before its first
    assert 300 <= train("runs/a", "--resume")["steps"] < 400
    assert (last_reward("runs/a"), "tracks/0/oval.npy" in listing("runs/a")) == (3, True)


@pytest.mark.parametrize(
    "command", ["evaluate", "evaluate runs/a", "export --out a.onnx", "train --steps 1 --from a"]
)
def test_untrained_weights_are_not_taken_for_a_model(command, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Aborted"):
        patch.setattr(DensePpo, "learn", interrupt)
        train("runs/a", "--steps", 300, *SMALL)
    before = listing(".")
    with pytest.raises(InputError, match=r"holds no trained model, only 0_Step-0\.ckpt"):
        in_process(*command.split())
    assert listing(".") == before


def test_export_writes_pretrained_only_by_name():
    with pytest.raises(InputError, match="There is no run"):
        in_process("export", "--out", "car.onnx", "--trials", 0)
    assert in_process("export", "pretrained", "--out", "car.onnx", "--trials", 0)["model"] == "pretrained"


def test_a_large_reward_gets_the_cars_that_fit(caplog, monkeypatch):
    write("large.py", "TABLE = b'x' * 5 * 2**20\ndef reward_function(params): return params['speed']")

    def sizes(run, *options):
        train(run, "--reward", "large.py", "--steps", 1, *options)
        settings = json.loads(Path(run, "settings.json").read_text())["settings"]
        return settings["cars"], settings["segment_steps"]

    assert sizes("runs/a") == (64, 32)
    assert "So 64 cars drive, not 128" in caplog.text
    assert sizes("runs/b", "--cars", 65) == (65, 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**30))
    with pytest.raises(InputError, match=r"--cars 512 needs .* and this machine has 1,024 MB"):
        sizes("runs/c", "--cars", 512)
    assert not Path("runs/c").exists()
