"""The community's deepracer-utils reads our runs."""

import json

import pytest
from pytest import approx

from support.commands import in_process, train

logs = pytest.importorskip("deepracer.logs", reason="deepracer-utils is not installed")


@pytest.fixture(autouse=True)
def no_aws(monkeypatch):
    """It makes a boto3 client even for a local file."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "unused")


@pytest.fixture(params=["sampled", "quota", "continuous"])
def run(request, trained_run, tmp_path):
    if request.param == "sampled":
        return trained_run
    start = ("--from", trained_run) if request.param == "quota" else ("--algorithm", "sac")
    train(tmp_path, *start, "--episodes-per-iteration", 5, "--max-episodes", 15, "--lr", 1e-5)
    return tmp_path


def test_training_has_the_right_episodes_iterations_and_times(run):
    log = logs.DeepRacerLog(str(run))
    log.load()
    steps, size = log.dataframe(), log.hyperparameters()["num_episodes_between_training"]
    items = json.loads((run / "metrics/TrainingMetrics.json").read_text())["metrics"]
    items = [item for item in items if item["phase"] == "training"]
    episodes = logs.AnalysisUtils.simulation_agg(steps, secondgroup="unique_episode")

    assert len(items) >= 15
    assert episodes["unique_episode"].tolist() == list(range(len(items)))
    assert episodes["iteration"].tolist() == [number // size for number in range(len(items))]
    assert episodes["steps"].tolist() == [
        round(item["elapsed_time_in_milliseconds"] * 0.015) for item in items
    ]
    # It measures from the first row to the last, which leaves out one step, as it does on DeepRacer's traces.
    assert (episodes["time"] + 1 / 15).tolist() == approx(
        [i["elapsed_time_in_milliseconds"] / 1000 for i in items], abs=0.003
    )
    assert steps["tstamp"].is_monotonic_increasing
    assert log.agent_and_network()["sensor_list"] == ["FRONT_FACING_CAMERA"]

    metrics = logs.TrainingMetrics(None, fname=str(run / "metrics/TrainingMetrics.json"))
    assert metrics.getTraining()["iteration"].tolist() == episodes["iteration"].tolist()
    assert metrics.getTraining()["complete"].sum() == (episodes["progress"] == 100).sum()
    assert len(metrics.getEvaluation()) >= 5
    assert len(metrics.getSummary()) == episodes["iteration"].nunique()


def test_an_evaluation_has_the_right_laps(trained_run, tmp_path):
    (car,) = in_process("evaluate", trained_run, "--race-type", "HEAD_TO_BOT", "--out", tmp_path)["cars"]
    log = logs.DeepRacerLog(str(tmp_path))
    log.load_evaluation_trace(ignore_metadata=True)
    laps = logs.AnalysisUtils.simulation_agg(log.dataframe(), "stream", is_eval=True)
    assert laps["progress"].tolist() == [100] * 3
    assert (laps["time"] + 1 / 15).tolist() == approx([lap["seconds"] for lap in car["laps"]], abs=0.002)
