"""GCG through its commands, as a user would run them."""

import csv
import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from racecar_rl.algorithms.gcg.learner import GcgLearner
from racecar_rl.algorithms.gcg.remote_driver import RemoteDriver
from racecar_rl.cli.train import command
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.policy.graph import weights_of
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import find_model
from racecar_rl.store.rollouts import Rollouts
from racecar_rl.store.run import FINISHED, RANKING, Run
from racecar_rl.training.job import TrainingJob
from racecar_rl.video.recorder import Recorder
from support.commands import environment, in_process, train, wait_until

GCG = ("--algorithm", "gcg", "--track", "oval", "--min-eval-trials", 1)
BRIEF = (*GCG, "--warm-up-steps", 60, "--learn-after", 50, "--train-every", 10, "--candidates", 4)
LABELLER = """
CUES = {"bright": {"mirrored": "same", "scale": 0.1}, "collision": {"never_falls": True}}

def label(episode):
    episode["infos"]["yaw_rate"][:] = 99  # which must spoil nothing
    return {"bright": episode["frames"].mean(axis=(1, 2)) / 255}
"""


def episodes_in(folder, purpose="training"):
    return [episode for file in Rollouts(LocalStore(folder), purpose).news() for episode in file]


def table_of(run):
    return list(csv.DictReader((run / "metrics/progress.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Sixteen cars make a turn's decisions cheap."""
    run = tmp_path_factory.mktemp("gcg") / "run"
    train(run, *GCG, "--steps", 2400, "--cars", 16, "--warm-up-steps", 1600, "--evaluate-every", 1200)
    return run


def test_it_follows_goals_with_frozen_weights(run, tmp_path):
    def driven(goal, steps):
        options = "--goal", goal, "--noise", 0, "--steps", steps
        in_process("rollouts", "record", run, *options, "--out", tmp_path / goal)
        (episode,) = episodes_in(tmp_path / goal)
        return episode.cues[goal.partition("=")[0]][20:].mean()

    assert [driven(f"speed={goal}", 50) for goal in (0.8, 1.2, 1.6)] == pytest.approx(
        [0.8, 1.2, 1.6], rel=0.15
    )
    assert [driven(f"lane={goal}", 60) for goal in (-0.15, 0.15)] == pytest.approx([-0.15, 0.15], abs=0.05)


def test_racing_takes_a_goal_and_never_imports_torch(run, tmp_path):
    script = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
    script += "; import racecar_rl.__main__"
    arguments = ["evaluate", run / "model/inference.ckpt", "--goal", "speed=1.3", "--trials", "1", "--json"]
    command = [sys.executable, "-P", "-c", script, *arguments, "--out", tmp_path]
    result, imported = subprocess.check_output(command, env=environment(), text=True).strip().rsplit("\n", 1)
    (car,) = json.loads(result)["cars"]
    length = find_model(str(run), "last").tracks()[0].length
    assert (car["summary"]["clean"], imported) == (1, "False")
    assert length / car["laps"][0]["seconds"] == pytest.approx(1.3, rel=0.15)


def test_its_folder_is_an_ordinary_run(run):
    rows = table_of(run)
    traced = sum(len(file.read_text().splitlines()) - 1 for file in run.glob("training-simtrace/*"))
    assert traced == sum(episode.steps for episode in episodes_in(run) if episode.rows["done"][-1])
    assert sum(episode.steps for episode in episodes_in(run)) == int(rows[-1]["steps"]) == 2400
    assert int(rows[-1]["updates"]) == (2400 - 500) // 2
    for column in (
        "mean_progress",
        "eval_mean_progress",
        "eval_lane_loss",
        "collision_chance",
        "collision_accuracy",
        "decision_p99_seconds",
        "eval_pool_steps",
        "step_reward",
        "final_reward",
        "batching_share",
    ):
        assert np.nanmax([abs(float(row[column])) for row in rows]) > 0
    assert (run / "model/.finished").exists() and episodes_in(run, "evaluation")
    last, inference = find_model(str(run), "last"), find_model(str(run / "model/inference.ckpt"), "last")
    assert (inference.checkpoint.model, inference.checkpoint.state) == (last.checkpoint.model, {})
    assert any(name.startswith("learner/optimiser") for name in last.checkpoint.state)


def test_it_can_learn_from_recordings_before_it_drives(run, tmp_path):
    train(tmp_path, *BRIEF, "--rollouts", run, "--drive-after", 80, "--steps", 90, "--log-every", 80)
    assert (table_of(tmp_path)[0]["updates"], table_of(tmp_path)[0]["episodes"]) == ("3", "0")
    assert sum(episode.steps for episode in episodes_in(tmp_path)) == 10


def test_offline_it_is_judged_on_the_held_out_recordings(run, tmp_path):
    train(
        tmp_path,
        *GCG,
        "--collect",
        "never",
        "--rollouts",
        run,
        "--steps",
        4,
        "--evaluate-every",
        2,
        "--candidates",
        2,
    )
    assert float(table_of(tmp_path)[-1]["eval_lane_loss"]) > 0


def test_recording_goes_on_with_a_folders_numbering(run, tmp_path):
    for _ in range(2):
        in_process("rollouts", "record", run, "--steps", 5, "--out", tmp_path)
    assert sorted(file.name[:9] for file in tmp_path.glob("rollouts/training/*")) == [
        "0_Steps-5",
        "1_Steps-5",
    ]


def test_a_resumed_run_learns_from_its_rollouts_and_never_from_evaluations(run, tmp_path, monkeypatch):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    (tmp_path / RANKING).unlink()  # which saves a play-off
    sizes, batch = set(), GcgLearner.batch
    monkeypatch.setattr(
        GcgLearner, "batch", lambda self, pool, *a: sizes.add(len(pool)) or batch(self, pool, *a)
    )
    assert train(tmp_path, "--resume", "--steps", 2432)["steps"] == 2432
    assert (sizes, int(table_of(tmp_path)[-1]["updates"])) == ({2400}, 966)


@pytest.mark.parametrize(
    "options",
    [
        "--preset double-q-5 --target-every 20 --sampling prioritised --planner shooting"
        " --goal-inputs lane,speed --readings speed,yaw_rate --batch-producers 2 --background-saves",
        "--preset collision --cell multiplicative-lstm --network convolutional --frames 2",
    ],
)
def test_a_seed_decides_the_weights(options, tmp_path):
    for name in "ab":
        train(tmp_path / name, *BRIEF, "--steps", 100, *options.split())
    assert len({find_model(str(tmp_path / name), "last").checkpoint.model.graph for name in "ab"}) == 1
    assert sum(episode.steps for episode in episodes_in(tmp_path / "a")) == 100
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gcg-")]


@pytest.mark.parametrize(("collect", "steps"), [("here", None), ("apart", None), ("never", 9000)])
def test_no_default_limit_ends_a_run_before_max_updates(collect, steps):
    flags = {"algorithm": "gcg", "collect": collect, "rollouts": ["laps"], "max_updates": 9000}
    assert resolve_training(flags).settings.steps == steps


def test_start_up_is_not_training_time_and_earlier_checkpoints_can_be_filmed(tmp_path, monkeypatch):
    clips, start_up, reset = [], [], GcgLearner.reset
    monkeypatch.setattr(Recorder, "record", lambda self, clip, frames: clips.append(clip.number))
    monkeypatch.setattr(GcgLearner, "reset", lambda self: start_up.append(1e6) or reset(self))
    monkeypatch.setattr("racecar_rl.training.schedule.time", SimpleNamespace(monotonic=lambda: sum(start_up)))
    result = train(tmp_path, *BRIEF, "--max-updates", 3, "--save-every", 40, "--video")
    assert (result["seconds"], table_of(tmp_path)[-1]["updates"], clips) == (0, "3", [1])


def test_any_models_driving_teaches_a_new_cue_offline(run, tmp_path):
    (cues := tmp_path / "cues.py").write_text(LABELLER)
    recorded = in_process("rollouts", "record", "pretrained", "--steps", 300, "--out", tmp_path / "laps")
    assert recorded["steps"] + recorded["held_out_steps"] == 300
    in_process("rollouts", "label", tmp_path / "laps", "--cues", cues, "--out", tmp_path / "labelled")
    labelled = episodes_in(tmp_path / "labelled")[0]
    assert labelled.cues["bright"].all() and labelled.infos["yaw_rate"].max() < 99
    cues.write_text(LABELLER.partition("def")[0])
    options = (*GCG, "--collect", "never", "--cues", cues, "--steps", 40, "--log-every", 20, "--from", run)
    with pytest.raises(InputError, match="declares bright, and an episode has no labels"):
        train(tmp_path / "new", *options, "--rollouts", tmp_path / "laps")
    train(
        tmp_path / "new",
        *options,
        "--rollouts",
        tmp_path / "labelled",
        "--candidates",
        4,
        "--batch-producers",
        1,
    )
    first, last = table_of(tmp_path / "new")
    assert float(last["bright_loss"]) < float(first["bright_loss"]) / 2
    assert not episodes_in(tmp_path / "new")
    train(tmp_path / "new", "--resume", "--steps", 50)
    assert [row["updates"] for row in table_of(tmp_path / "new")] == ["20", "40", "50"]


@pytest.mark.parametrize("copier", ["folder", "rsync"])
def test_trainer_and_driver_share_only_files_and_either_can_start_again(copier, tmp_path, monkeypatch):
    if copier == "rsync" and not shutil.which("rsync"):
        pytest.skip("rsync is not installed.")
    for constant in ("collectors.POLL_SECONDS", "rsync.PERIOD"):
        monkeypatch.setattr(f"racecar_rl.algorithms.gcg.{constant}", 0.05)
    run = tmp_path / "run"
    place = (run,) if copier == "folder" else (tmp_path / "copy", "--rsync", run)

    def both(steps, *options):
        flags = ["--out", str(run), "--no-final-video", "--steps", steps, "--worker-timeout", 60, *options]
        trainer = threading.Thread(
            target=command.main, args=[list(map(str, flags))], kwargs={"standalone_mode": False}
        )
        trainer.start()
        wait_until(lambda: (run / "model/.ready").exists() and not (run / "model/.finished").exists())
        assert in_process("rollouts", "drive", *place)["steps"] == steps
        trainer.join(120)
        assert sum(episode.steps for episode in episodes_in(run)) == steps
        assert int(table_of(run)[-1]["updates"]) == (steps - 50) // 10

    both(150, *BRIEF, "--collect", "apart", "--save-every", 40, "--reset-every", 7, "--background-saves")
    both(200, "--resume")


def test_a_truncated_checkpoint_leaves_the_previous_one_driving(run, tmp_path, caplog):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    job = TrainingJob.stored_in(Run(LocalStore(tmp_path)))
    number, name = job.run.checkpoints().popitem()
    whole, newer, driver = (
        job.run.store.get(f"model/{name}"),
        f"model/{number + 1}_Step-9.ckpt",
        RemoteDriver(job),
    )
    job.run.store.put(newer, whole[:-100])
    assert [(driver.refresh(), driver.checkpoint) for _ in range(2)] == [(True, number)] * 2
    assert "earlier checkpoint drives on" in caplog.text
    job.run.store.put(newer, whole)
    assert (driver.refresh(), driver.checkpoint) == (True, number + 1)


def test_a_driver_gives_up_on_a_trainer_that_has_died_and_keeps_what_it_drove(run, tmp_path, caplog):
    caplog.set_level("INFO", "racecar_rl")
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    (tmp_path / FINISHED).unlink()
    job = TrainingJob.stored_in(Run(LocalStore(tmp_path)))
    endless = job.settings.model_copy(update={"steps": None, "save_every": 1, "worker_timeout": 1e-6})
    with pytest.raises(RacecarError, match=r"Gave up .* next checkpoint"):
        (driver := RemoteDriver(replace(job, settings=endless))).drive_in_simulator()
    assert Rollouts(job.run.store).steps() == driver.delivered > 2400
    assert f"{driver.delivered:,} steps delivered" in caplog.text and "after 950 updates" in caplog.text


def test_a_run_cannot_overwrite_its_rollouts_under_another_name(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (tmp_path / "latest").symlink_to(copy)
    with pytest.raises(InputError, match="holds the rollouts to learn from"):
        train(copy, *BRIEF, "--overwrite", "--rollouts", tmp_path / "latest")
    assert episodes_in(copy)


def test_the_encoder_can_be_taken_alone(run, tmp_path):
    options = (*BRIEF, "--steps", 20, "--from", run, "--preset", "double-q")
    with pytest.raises(InputError, match="--parent-part encoder"):
        train(tmp_path, *options)
    train(tmp_path, *options, "--parent-part", "encoder")
    old, new = (weights_of(find_model(str(each), "last").checkpoint.model.graph) for each in (run, tmp_path))
    assert [
        np.array_equal(old[name], new[name]) for name in ("encoder.image.weight", "cell.state.weight")
    ] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("evaluate", "RUN", "--goal", "sped=1"), "no sped. Did you mean"),
        (("evaluate", "RUN", "--goal", "speed=nan"), "CUE=NUMBER"),
        (("evaluate", "RUN", "--goal", "speed=1,speed=2"), "each cue once"),
        (("evaluate", "pretrained", "--goal", "speed=1"), "only a model of --algorithm gcg"),
        (("export", "RUN", "--out", "car.tar.gz"), "searches for each action"),
        (("train", "--from", "RUN", "--algorithm", "ppo"), "cannot be continued by PPO"),
        (("train", *GCG, "--from", "pretrained"), "not a GCG model"),
        (("train", *GCG, "--collect", "never"), "needs --rollouts"),
        (("train", *GCG, "--rollouts", "nowhere"), "holds no rollouts"),
        (("train", *GCG, "--cues", "nowhere.py"), "not a file"),
        (("train", *GCG, "--sandbox", "--cues", __file__), "needs all of Python"),
        (("train", *GCG, "--label-steps", 3), "less than --horizon"),
        (("train", *GCG, "--action-noise", "5,0.1;2,0.1"), "rising steps"),
        (("train", *GCG, "--goal-inputs", "lane"), "only a return depends on goals"),
        (("train", *GCG, "--readings", "lane"), "yaw_rate"),
        (("train", *GCG, "--readings", "speed", "--no-save-infos"), "they hold the --readings"),
        (("train", *GCG, "--readings", "speed", "--from", "RUN"), "Keep its --readings"),
        (("train", *GCG, "--out", "RUN"), "--resume"),
        (("rollouts", "drive", "RUN"), "not started with"),
        (("rollouts", "record", "RUN"), "Give out"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, reason, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=reason):
        in_process(*(run if word == "RUN" else word for word in arguments))
    assert not list(tmp_path.iterdir())
