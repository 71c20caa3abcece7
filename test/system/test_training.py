"""Whole training runs in one process."""

import itertools
import json
import logging
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from racecar_rl.errors import InputError
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track
from support.commands import RACECAR, in_process, racecar, started, survivors, train, wait_until
from support.data import shared_data, shared_files
from support.videos import frame_count

BRIEF = ("--steps", 600, "--cars", 8)


def trace(run):
    paths = sorted(Path(run).glob("training-simtrace/*.csv"), key=lambda path: int(path.name.split("-")[0]))
    return pd.concat(map(pd.read_csv, paths), ignore_index=True)


def weights(run):
    return find_model(str(run), "last").checkpoint.model.graph


def test_a_trained_model_laps_from_the_camera_and_an_untrained_one_does_not(trained_run, tmp_path):
    def laps(run):
        arguments = ("--trials", 20, "--spread-starts", "--resets", 0, "--out", tmp_path / "race")
        return in_process("evaluate", run, *arguments)["cars"][0]["summary"]["completed"]

    assert laps(trained_run) >= 19
    assert laps(train(tmp_path / "novice", *BRIEF)["run"]) == 0


def test_training_ends_with_the_result_a_video_and_a_command_that_works(tmp_path):
    result = racecar("train", "--steps", 20_000, "--video", cwd=tmp_path)
    assert "steps/s" in result.stderr
    assert "compact network" in result.stderr
    lines = dict(line.split(":", 1) for line in result.stdout.splitlines()[1:])
    assert frame_count(tmp_path / lines["Video"].strip()) > 10
    raced = racecar(*lines["Race it"].split()[1:-1], "--resets", 0, cwd=tmp_path)
    assert lines["Model"].split()[-1].rstrip(")") in raced.stdout


def test_a_run_has_deepracers_layout(trained_run):
    names = {path.relative_to(trained_run).as_posix() for path in trained_run.rglob("*")}
    assert names >= {
        "training_params.yaml",
        "ip/hyperparameters.json",
        "model/model_metadata.json",
        "model/deepracer_checkpoints.json",
        "model/.ready",
        "model/.finished",
        f"model/{(trained_run / 'model/.coach_checkpoint').read_text()}",
        "training-simtrace/0-iteration.csv",
        "metrics/TrainingMetrics.json",
    }
    assert 200_000 <= pd.read_csv(trained_run / "metrics/progress.csv")["steps"].iloc[-1] < 205_000


def test_one_seed_gives_one_model(tmp_path):
    first, other, again = (
        weights(train(tmp_path / str(n), *BRIEF, "--seed", seed)["run"]) for n, seed in enumerate("121")
    )
    assert first == again != other


def test_a_quota_plays_whole_episodes_from_deepracers_starts(tmp_path):
    params = tmp_path / "run.env"
    params.write_text(
        "DR_WORLD_NAME=oval\nDR_TRAIN_ALTERNATE_DRIVING_DIRECTION=True\nDR_TRAIN_START_POSITION_OFFSET=0.1\n"
    )
    (tmp_path / "h.json").write_text('{"num_episodes_between_training": 4, "term_cond_max_episodes": 12}')
    run = train(tmp_path / "run", "--params", params, "--hyperparameters", tmp_path / "h.json")["run"]
    starts, oval = trace(run).query("steps == 1"), load_track("oval")
    assert starts["episode"].tolist() == list(range(12))
    assert find_model(run, "last").checkpoint.model.manifest.checkpoint == 3
    for episode, x, y in starts[["episode", "X", "Y"]].itertuples(index=False):
        track = oval.reversed() if episode % 2 else oval
        assert (x, y) == approx(
            track.points_at([(0.1 + 0.05 * episode) * track.length + 0.14])[0, :2], abs=0.03
        )


def test_several_tracks_are_all_trained_on(tmp_path):
    run = train(tmp_path / "run", "--steps", 3000, "--cars", 6, "--track", "oval", "--track", "sprint")["run"]
    assert sorted(set(trace(run)["track_len"])) == approx(
        sorted(load_track(n).length for n in ("oval", "sprint"))
    )


def test_a_child_starts_where_its_parent_stopped(trained_run, tmp_path):
    child = train(tmp_path / "child", "--from", trained_run, "--lr", 1e-5, *BRIEF)
    assert child["evaluation"]["mean_progress"] > 75  # an untrained policy reaches about 10
    with pytest.raises(InputError, match="cannot be continued"):
        train(tmp_path / "other", "--from", trained_run, "--algorithm", "sac")
    assert not (tmp_path / "other").exists()


def test_a_child_has_its_parents_algorithm_with_that_algorithms_defaults(tmp_path):
    parent = train(tmp_path / "parent", "--algorithm", "sac", "--steps", 100)["run"]
    train(tmp_path / "child", "--from", parent, "--steps", 100)
    settings = json.loads((tmp_path / "child/settings.json").read_text())["settings"]
    assert (settings["algorithm"], settings["cars"], settings["batch_size"]) == ("sac", 16, 256)


def test_a_run_is_never_overwritten_unasked(tmp_path):
    run = tmp_path / "run"
    before = weights(train(run, *BRIEF)["run"])
    (run / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a run"):
        train(run, *BRIEF, "--seed", 1)
    assert weights(run) == before
    train(run, "--steps", 100, "--cars", 8, "--overwrite")
    assert weights(run) != before
    assert (run / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="not empty"):
        train(tmp_path, *BRIEF, "--overwrite")


def test_a_run_never_overwrites_its_parent_however_that_is_named(trained_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(trained_run, tmp_path / "runs/a")
    Path("latest").symlink_to(run)
    Path("linked.ckpt").symlink_to(checkpoint := min(run.glob("model/*.ckpt")))
    (aside := run / "model/set-aside/1").mkdir(parents=True)
    parents = ("a", "runs/a/", "latest", checkpoint, "linked.ckpt", shutil.copy(checkpoint, aside))
    before = sorted(run.rglob("*"))
    for parent, out in itertools.product(parents, ("runs/a", "latest")):
        with pytest.raises(InputError, match="the parent's own folder"):
            train(out, *BRIEF, "--from", parent, "--overwrite")
    assert sorted(run.rglob("*")) == before


def test_a_users_reward_is_what_the_run_records(tmp_path):
    reward = tmp_path / "reward.py"
    reward.write_text(
        "def reward_function(params):\n    print('hello')\n    return params['progress'] + params['speed']\n"
    )
    run = train(tmp_path / "run", *BRIEF, "--reward", reward)["run"]
    rows = trace(run).query("steps > 1")
    assert rows["reward"].tolist() == approx((rows["progress"] + rows["throttle"]).tolist())
    assert Path(run, "reward_function.py").read_text() == reward.read_text()
    assert "hello" in Path(run, "reward_output.log").read_text()


def test_a_reward_that_fails_in_training_leaves_its_params_and_the_model(tmp_path):
    reward = tmp_path / "reward.py"
    reward.write_text(
        "from pathlib import Path\n\n"
        "def reward_function(params):\n"
        f"    return 1 / (not Path({str(tmp_path / 'run/metrics')!r}).exists())\n"
    )
    with pytest.raises(InputError, match=r"reward\.py.*line 4.*ZeroDivisionError(?s:.*)reward_failure\.json"):
        train(tmp_path / "run", "--steps", 50_000, "--reward", reward)
    assert len(json.loads((tmp_path / "run/reward_failure.json").read_text())) == 27
    assert weights(tmp_path / "run")


@pytest.mark.parametrize("path", shared_files("configs/model_metadata/*.json"))
def test_every_real_model_metadata_trains_and_races(path, tmp_path):
    run = train(tmp_path / "run", "--model-metadata", path, "--steps", 200, "--cars", 4, "--seed", 1)["run"]
    (car,) = in_process("evaluate", run, "--trials", 2, "--resets", 0)["cars"]
    assert [lap["progress"] > 1 for lap in car["laps"]] == [True, True]


@pytest.mark.parametrize("path", shared_files("configs/hyperparameters/*.json"))
def test_every_real_hyperparameters_file_trains_with_its_values(path, tmp_path):
    algorithm = "sac" if "sac" in path.name else "ppo"
    run = train(tmp_path / "run", "--hyperparameters", path, "--algorithm", algorithm, "--steps", 10)["run"]
    theirs, ours = json.loads(path.read_text()), json.loads(Path(run, "ip/hyperparameters.json").read_text())
    assert trace(run)["episode"].nunique() == theirs["num_episodes_between_training"]
    assert all(ours[key] == theirs[key] for key in ("lr", "batch_size", "discount_factor", "loss_type"))


def test_a_real_console_job_trains_among_its_boxes(tmp_path):
    params = shared_data("configs/params/training_object_avoidance_console.yaml")
    instead = "--track", "oval", "--reward", "progress", "--model-metadata", "none"
    run = train(tmp_path / "run", "--params", params, *instead, "--steps", 4000, "--trace", "all")["run"]
    assert "crashed" in set(trace(run)["episode_status"])


def test_a_declared_network_trains_and_races(tmp_path):
    run = train(tmp_path / "run", "--network", "declared", "--steps", 32, "--cars", 2, "--segment-steps", 20)[
        "run"
    ]
    assert len(weights(run)) == approx(23e6, rel=0.03)
    assert in_process("evaluate", run, "--trials", 1, "--resets", 0)["cars"][0]["laps"][0]["progress"] > 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_model_and_leaves_no_process(tmp_path, number):
    reward = Path(__file__).parents[2] / "examples/centre_line.py"
    command = [
        *RACECAR,
        "train",
        "--seconds",
        600,
        "--out",
        tmp_path,
        "--reward",
        reward,
        "--reward-processes",
        2,
    ]
    with started(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "metrics/progress.csv").exists)
        process.send_signal(number)
        _, messages = process.communicate(timeout=60)
        assert (process.returncode, survivors(process)) == (130, [])
    kept = find_model(str(tmp_path), "last")
    assert (
        kept.checkpoint.model.manifest.steps >= pd.read_csv(tmp_path / "metrics/progress.csv")["steps"].max()
    )
    assert f"Checkpoint {kept.checkpoint_name} is kept" in messages
    assert "Traceback" not in messages


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --track bad.npy", "bad.npy"),
        ("train --seconds soon", "--seconds cannot be 'soon'"),
        ("train --reward missing.py", "missing.py does not exist"),
        ("train --model-metadata bad.npy", "bad.npy"),
        ("trian", "Did you mean train?"),
        ("evaluate pretraned", "Did you mean pretrained?"),
        ("evaluate bad.npy", "not a racecar_rl checkpoint"),
        ("evaluate --race-type HEAD_TO_BOTS", "Did you mean HEAD_TO_BOT?"),
    ],
)
def test_bad_input_is_refused_in_one_line(tmp_path, monkeypatch, caplog, arguments, message):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "racecar_rl")
    np.save("bad.npy", np.zeros((5, 2)))
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        in_process(*arguments.split())
    assert (len(str(refusal.value).splitlines()), caplog.text) == (1, "")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --track harbor", "Did you mean harbour?"),
        ("train --second 5", "--seconds"),
        ("launch training.launch.py trak:=oval", "Did you mean track?"),
        ("launch train", "Did you mean training.launch.py?"),
    ],
)
def test_bad_input_is_one_message_and_status_2(tmp_path, arguments, message):
    result = racecar(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr
    assert not (tmp_path / "runs").exists()
