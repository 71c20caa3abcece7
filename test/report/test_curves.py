import json

import numpy as np
import pandas as pd
import plotly.graph_objects as plotly
import pytest

from racecar_rl.errors import InputError
from racecar_rl.report.curves import MAX_POINTS, read_curves
from racecar_rl.report.figures import curve_figures
from racecar_rl.report.run_settings import differences, read_settings
from racecar_rl.store.local import LocalStore
from racecar_rl.store.progress_log import TABLE
from support.data import shared_files

HEADER = "seconds,steps,mean_progress,best_lap_seconds,loss\n"


def stored(folder, files):
    store = LocalStore(folder)
    for key, content in files.items():
        store.put(key, (content if isinstance(content, str) else json.dumps(content)).encode())
    return store


def episode(end, seconds, progress, phase="training"):
    times = {"metric_time": 1000 * end, "elapsed_time_in_milliseconds": 1000 * seconds}
    return times | {"completion_percentage": progress, "reward_score": 2 * progress, "phase": phase}


def test_a_real_runs_curves_are_its_progress_log(trained_run):
    curves, table = read_curves(LocalStore(trained_run)), pd.read_csv(trained_run / TABLE)
    assert list(curves.by_measure) == ["reward", "completion", "lap_time", "speed"]
    assert curves.by_measure["reward"].values == pytest.approx(table["episode_reward"])
    assert curves.by_measure["reward"].steps == pytest.approx(table["steps"])
    assert curves.latest["lap_time"] == pytest.approx(table["best_lap_seconds"].min())
    assert (
        len(list(map(plotly.Figure, curve_figures({"a": [curves], "b": [curves] * 2}).values()))) == 4
    )  # which checks each key


def test_a_long_run_is_thinned_to_means_and_keeps_its_end_and_its_best_lap(tmp_path):
    rows = [f"{k},{10 * k},{100 * (k % 2)},{30 - k / 1000},nan\n" for k in range(1, 10 * MAX_POINTS + 1)]
    curves = read_curves(stored(tmp_path, {TABLE: HEADER + "".join(rows)}))
    completion = curves.by_measure["completion"]
    assert completion.values.tolist() == [50] * MAX_POINTS
    assert (completion.steps[-1], curves.latest["lap_time"]) == (100 * MAX_POINTS, 30 - MAX_POINTS / 100)


def test_a_run_without_episodes_has_only_its_loss(tmp_path):
    curves = read_curves(stored(tmp_path, {TABLE: HEADER + "1,100,nan,nan,1.4\n2,200,nan,nan,0.7\n"}))
    assert curves.latest == {"loss": 0.7}


def test_garbled_rows_are_left_out_and_a_resumed_run_keeps_its_record(tmp_path):
    rows = "1,10,50,9.5,1\nnan,x,1,1e999,1\n2,20,inf,nan,1\n3,30,70,9.9,1\n4,4"
    curves = read_curves(stored(tmp_path, {TABLE: HEADER + rows}))
    assert curves.by_measure["completion"].values.tolist() == [50, 70]
    assert (curves.steps, curves.latest["lap_time"]) == (30, 9.5)


@pytest.mark.parametrize("files", [{}, {TABLE: HEADER}, {"metrics/TrainingMetrics.json": {"metrics": []}}])
def test_a_run_that_has_logged_nothing_has_no_curves(tmp_path, files):
    assert read_curves(stored(tmp_path, files)).by_measure == {}


@pytest.mark.parametrize(
    ("key", "text"),
    [(TABLE, text) for text in ("", "secon", "steps,seconds\n\0\0\0", HEADER + "1,2")]
    + [("TrainingMetrics.json", text) for text in ("", '{"metrics": [{"rew', "[]", '{"metrics": [1]}')],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, key, text):
    with pytest.raises(InputError, match=key):
        read_curves(stored(tmp_path, {key: text}))


def test_deepracers_workers_are_merged_in_time_without_their_evaluations(tmp_path):
    first = [episode(12, 2, 20), episode(40, 10, 100), episode(50, 8, 100, "evaluation")]
    files = {"metrics/TrainingMetrics.json": first, "metrics/TrainingMetrics_1.json": [episode(20, 4, 40)]}
    curves = read_curves(stored(tmp_path, {key: {"metrics": items} for key, items in files.items()}))
    assert np.array(curves.by_measure["reward"]).tolist() == [[30, 90, 240], [2, 10, 30], [40, 80, 200]]
    assert curves.latest == {"lap_time": 10}  # its later half is one episode, which is no mean


@pytest.mark.parametrize("path", shared_files("simtraces/*/TrainingMetrics.json"))
def test_real_deepracer_runs_have_curves_and_settings(path):
    store = LocalStore(path.parent)
    items = pd.DataFrame(json.loads(path.read_text())["metrics"]).query("phase == 'training'")
    completion = read_curves(store).by_measure["completion"].values
    assert completion.mean() == pytest.approx(items["completion_percentage"].mean(), abs=1)
    assert "m/s" in read_settings(store)["action_space"]


def test_settings_of_a_later_format_are_not_guessed_at(tmp_path):
    store = stored(tmp_path, {"settings.json": {"format_version": 99, "settings": {"lr": 0.1}}})
    with pytest.raises(InputError, match=r"format version 99\. Upgrade"):
        read_settings(store)


def test_runs_differ_in_their_options_and_their_reward_files_but_not_their_folders(tmp_path):
    def settings(name, reward, **values):
        record = {"settings": {"out": name, "reward": "/r.py", "track": ["oval"], **values}}
        return read_settings(stored(tmp_path / name, {"settings.json": record, "reward_function.py": reward}))

    differing = differences([settings("a", "1", lr=0.001), settings("b", "2", lr=0.0003, seed=4)])
    assert len(set(differing.pop("reward_sha256"))) == 2
    assert differing == {"lr": ["0.001", "0.0003"], "seed": ["", "4"]}


def test_an_episode_of_an_unknown_phase_is_named_and_not_left_out(tmp_path):
    episodes = {"metrics": [episode(10, 2, 20), episode(20, 4, 40, "Training ")]}
    with pytest.raises(InputError, match="phase is 'Training '"):
        read_curves(stored(tmp_path, {"TrainingMetrics.json": episodes}))
