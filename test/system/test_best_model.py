"""A run's best model: how it is chosen, and that resuming never loses it or the run's logs."""

import csv
import itertools
import json
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from racecar_rl.algorithms.ppo.dense import DensePpo
from racecar_rl.errors import InputError
from racecar_rl.store.local import LocalStore
from support.commands import in_process, train

QUOTA = ("--track", "oval", "--episodes-per-iteration", 3, "--min-eval-trials", 2)
MODEL_BASED = (
    *("--track", "oval", "--min-eval-trials", 2, "--model-epochs", 2, "--updates", 1, "--warm-up-steps", 20),
    *("--imagined-rollouts", 8, "--imagined-steps", 5, "--algorithm", "me-trpo"),
)
GCG = (
    *("--algorithm", "gcg", "--track", "oval", "--min-eval-trials", 2, "--warm-up-steps", 60),
    *("--learn-after", 50, "--train-every", 20, "--candidates", 4, "--save-every", 20),
)
RANKING = "model/deepracer_checkpoints.json"
LOGS = ("metrics/progress.csv", "metrics/TrainingMetrics.json")


def stored_test(run):
    return json.loads((run / "metrics/best_model.json").read_text())


def checkpoints(run):
    return sorted((path.name for path in run.glob("model/*_Step-*.ckpt")), key=lambda n: int(n.split("_")[0]))


def raced(run, out):
    return in_process("evaluate", run, "--trials", 1, "--resets", 0, "--out", out)["cars"][0]["checkpoint"]


def contents(folder):
    return {path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def items(run, phase):
    metrics = json.loads((run / "metrics/TrainingMetrics.json").read_text())["metrics"]
    return [item for item in metrics if item["phase"] == phase]


def interrupt(monkeypatch, update):
    learn, calls = DensePpo.learn, itertools.count(1)

    def learning(*arguments):
        if next(calls) == update:
            raise KeyboardInterrupt
        return learn(*arguments)

    monkeypatch.setattr(DensePpo, "learn", learning)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    run = tmp_path_factory.mktemp("finished") / "run"
    return run, train(run, "--track", "oval", "--cars", 8, "--steps", 1500, "--trace", "all")


@pytest.fixture
def finished(original, tmp_path):
    """A short run, and the name of its best checkpoint."""
    return shutil.copytree(original[0], tmp_path / "run"), original[1]["checkpoint"]


@pytest.mark.parametrize(
    ("options", "limit", "first", "second"),
    [
        (QUOTA, "--max-episodes", 6, 27),
        ((*QUOTA, "--algorithm", "sac"), "--max-episodes", 3, 21),
        ((*MODEL_BASED, "--episode-steps", 20), "--steps", 40, 160),
        ((*GCG, "--evaluate-every", 40), "--steps", 100, 240),
    ],
    ids=["ppo", "sac", "me-trpo", "gcg"],
)
def test_resuming_a_finished_run_keeps_its_model_and_ends_no_worse(tmp_path, options, limit, first, second):
    before = train(tmp_path, *options, "--best-model-metric", "progress", limit, first)
    model = (tmp_path / "model" / before["checkpoint"]).read_bytes()
    after = train(tmp_path, "--resume", limit, second)
    assert model in contents(tmp_path / "model")
    assert after["evaluation"]["trials"] == before["evaluation"]["trials"]
    assert after["evaluation"]["mean_progress"] >= before["evaluation"]["mean_progress"]
    assert len(checkpoints(tmp_path)) <= 7
    assert stored_test(tmp_path) == {
        "format_version": 1,
        "checkpoint": after["checkpoint"],
        "tracks": ["oval"],
        "summary": after["evaluation"],
    }


def test_a_checkpoint_that_only_ties_leaves_the_final_model_in_its_place(trained_run, tmp_path):
    standing_still = "--from", trained_run, "--lr", 1e-12, "--episodes-per-iteration", 1
    before = train(tmp_path / "run", *standing_still, "--min-eval-trials", 1, "--max-episodes", 1)
    after = train(tmp_path / "run", "--resume", "--max-episodes", 3)
    assert after["checkpoint"] == before["checkpoint"] == raced(tmp_path / "run", tmp_path / "race")


def test_a_better_checkpoint_takes_over_with_its_own_test_even_if_the_run_is_stopped(
    finished, tmp_path, monkeypatch
):
    run, best = finished
    monkeypatch.setattr("racecar_rl.training.cadence.Cadence.gap", lambda self, steps: 8000)
    before = stored_test(run)["summary"]
    interrupt(monkeypatch, 70)
    with pytest.raises(AssertionError, match="Aborted"):
        train(run, "--resume", "--steps", 20_000)
    test = stored_test(run)
    assert best != test["checkpoint"] == raced(run, tmp_path / "race")
    new, old = ((x["mean_progress"], -x["total_seconds"] / x["trials"]) for x in (test["summary"], before))
    assert new > old
    assert test["summary"]["trials"] > before["trials"]


def test_a_run_that_is_stopped_early_races_what_it_learned(tmp_path, monkeypatch):
    interrupt(monkeypatch, 3)
    with pytest.raises(AssertionError, match="Aborted"):
        train(tmp_path / "run", "--cars", 8)
    assert raced(tmp_path / "run", tmp_path / "race").startswith("2_")


@pytest.fixture
def best_is_old(tmp_path):
    """A run whose best checkpoint is not its last, and that checkpoint's path."""
    train(run := tmp_path / "run", *QUOTA, "--max-episodes", 6)
    best = checkpoints(run)[1]
    entry = {"name": best, "avg_eval_metric": 100, "time_stamp": 0}
    (run / RANKING).write_text(json.dumps({"best_checkpoint": entry, "last_checkpoint": entry}))
    return run, run / "model" / best


def test_a_best_checkpoint_that_is_refused_for_a_moment_stops_the_resume(best_is_old, monkeypatch):
    (run, best), get = best_is_old, LocalStore.get

    def refusing(store, key):
        if key.endswith(best.name):
            raise InputError(f"Cannot read {key}: Input/output error.")
        return get(store, key)

    monkeypatch.setattr(LocalStore, "get", refusing)
    with pytest.raises(InputError, match="Input/output error"):
        train(run, "--resume", "--max-episodes", 24)
    assert best.exists()
    assert json.loads((run / RANKING).read_text())["best_checkpoint"]["name"] == best.name


def test_a_best_checkpoint_that_is_half_copied_is_left_alone(best_is_old):
    run, best = best_is_old
    best.write_bytes(half := best.read_bytes()[:5000])
    for episodes in (24, 30):
        train(run, "--resume", "--max-episodes", episodes)
        assert best.read_bytes() == half


def test_replay_files_newer_than_a_fallback_checkpoint_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("racecar_rl.store.experience.ExperienceFiles.clear", lambda self: None)  # a kill
    train(tmp_path, *QUOTA, "--algorithm", "sac", "--max-episodes", 6)
    newest = max(tmp_path.glob("replay/*"), key=lambda path: int(path.name.split("-")[0])).read_bytes()
    (tmp_path / "model" / checkpoints(tmp_path)[-1]).write_bytes(b"half")
    train(tmp_path, "--resume", "--max-episodes", 3)
    assert newest in contents(tmp_path)


def as_a_spreadsheet_saves(path, delimiter=";", encoding="utf-8-sig"):
    rows = [[cell.replace(".", ",") for cell in row] for row in csv.reader(path.read_text().splitlines())]
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


@pytest.mark.parametrize("name", [RANKING, *LOGS, "training-simtrace/*"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        as_a_spreadsheet_saves,
        lambda path: as_a_spreadsheet_saves(path, "\t", "utf-16"),
    ],
    ids=["empty", "semicolons", "utf-16"],
)
def test_a_spoilt_log_blocks_nothing_and_nothing_of_it_is_lost(finished, tmp_path, name, spoil):
    run, best = finished
    steps = pd.read_csv(run / LOGS[0])["steps"].tolist()
    for path in run.glob(name):
        spoil(path)
    spoilt = {path.read_bytes() for path in run.glob(name)} - {b""}
    traces = {path: path.read_bytes() for path in run.glob("training-simtrace/*")}
    if name == RANKING:
        assert raced(run, tmp_path / "race") == best
    assert train(run, "--resume", "--steps", 2000)["steps"] >= 2000
    assert spoilt <= contents(run)
    assert all(path.read_bytes().startswith(data) for path, data in traces.items())
    table = pd.read_csv(run / LOGS[0])
    assert table["steps"].iloc[-1] >= 2000
    assert table["steps"].tolist()[: len(steps)] == steps or (name == LOGS[0] and not spoilt)
    assert items(run, "training")


def test_without_a_ranking_the_kept_checkpoints_meet_again(trained_run, tmp_path, monkeypatch):
    learn = DensePpo.learn  # every update after the first is ruinous
    monkeypatch.setattr(
        DensePpo, "learn", lambda self, seg, rate, k: learn(self, seg, 1e14 if k else rate, k)
    )
    options = "--from", trained_run, "--lr", 1e-12, "--episodes-per-iteration", 2, "--workers", 2
    best = train(tmp_path, *options, "--max-episodes", 6)["checkpoint"]
    assert best != checkpoints(tmp_path)[-1]
    (tmp_path / "metrics/best_model.json").unlink(missing_ok=True)
    for name in (RANKING, LOGS[1]):
        (tmp_path / name).write_bytes(b"")
    traces = {path: path.read_bytes() for path in tmp_path.glob("0/training-simtrace/*")}
    assert train(tmp_path, "--resume", "--max-episodes", 8)["checkpoint"] == best
    assert traces == {path: path.read_bytes() for path in traces}


def test_a_model_based_workers_table_goes_on_after_a_spreadsheet_saved_it(tmp_path):
    train(tmp_path, *MODEL_BASED, "--steps", 40)
    as_a_spreadsheet_saves(table := tmp_path / "metrics/data_0/progress.csv")
    train(tmp_path, "--resume", "--steps", 60)
    assert pd.read_csv(table)["real_steps"].sum() == 60


@pytest.mark.slow
def test_a_slow_machine_stores_and_ranks_the_same_checkpoints(tmp_path, monkeypatch):
    options = "--track", "oval", "--cars", 64, "--steps", 54_000
    quick = train(tmp_path / "quick", *options)
    slow_clock = SimpleNamespace(monotonic=lambda: 100 * time.monotonic())
    monkeypatch.setattr("racecar_rl.training.schedule.time", slow_clock)
    slow = train(tmp_path / "slow", *options)
    assert checkpoints(tmp_path / "slow") == checkpoints(tmp_path / "quick")
    assert len(checkpoints(tmp_path / "slow")) == 3
    assert (slow["checkpoint"], slow["evaluation"]) == (quick["checkpoint"], quick["evaluation"])


def test_evaluation_makes_few_of_a_slow_rewards_calls(tmp_path, monkeypatch):
    from racecar_rl.race.rewards.file import FileReward

    calls, score = {"training": 0, "evaluation": 0}, FileReward.__call__

    def counting(reward, steps, scene="training"):
        calls[scene] += int(steps.rows["driven"].sum())
        return score(reward, steps, scene)

    monkeypatch.setattr(FileReward, "__call__", counting)
    costly = SimpleNamespace(monotonic=lambda: sum(calls.values()) / 200)  # 5 ms a call
    monkeypatch.setattr("racecar_rl.training.schedule.time", costly)
    (tmp_path / "reward.py").write_text("def reward_function(params):\n    return params['speed']\n")
    train(tmp_path / "run", "--reward", tmp_path / "reward.py", "--cars", 32, "--steps", 20_000)
    assert 0 < calls["evaluation"] < 0.1 * calls["training"]


@pytest.mark.parametrize("options", [(), ("--workers", 2, "--split-tracks")], ids=["one", "split"])
def test_a_run_is_ranked_on_every_track_in_each_direction(tmp_path, options):
    tracks = "--track", "oval", "--track", "lagoon", "--track", "harbour", "--alternate"
    result = train(tmp_path, *tracks, *options, "--cars", 8, "--steps", 300, "--min-eval-trials", 1)
    assert result["evaluation"]["trials"] == 6
    assert stored_test(tmp_path)["tracks"] == ["oval", "lagoon", "harbour"]


def test_on_an_open_track_only_its_whole_length_is_a_lap(tmp_path):
    result = train(tmp_path, "--track", "sprint", "--cars", 8, "--steps", 300, "--min-eval-trials", 30)
    assert (result["evaluation"]["best_lap_seconds"] or 99) > 14 / 2  # metres, at the top speed


@pytest.mark.parametrize("options", [MODEL_BASED, (*GCG, "--cars", 4)], ids=["me-trpo", "gcg"])
def test_the_logs_hold_whole_episodes_and_none_that_the_limit_cut_short(tmp_path, options):
    train(tmp_path, *options, "--steps", 204)
    traces = pd.concat(map(pd.read_csv, Path(tmp_path).glob("training-simtrace/*")))
    episodes = traces.groupby("episode").agg({"reward": "sum", "progress": "last", "episode_status": "last"})
    assert "time_up" not in set(episodes["episode_status"])
    assert len(episodes) == len(items(tmp_path, "training"))
    table = pd.read_csv(tmp_path / LOGS[0])
    assert table["steps"].iloc[-1] == 204
    for column, logged in {"reward": "episode_reward", "progress": "mean_progress"}.items():
        values = episodes[column].tolist()
        if "gcg" in options:  # one row for the whole of so short a run
            values = [sum(values) / len(values)]
        assert table[logged].dropna().tolist() == pytest.approx(values)
