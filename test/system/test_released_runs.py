"""Runs that an earlier release wrote still work, on a machine that has none of their inputs."""

import json
import tarfile
from pathlib import Path

import pytest

from racecar_rl.race.env import RaceEnv
from support.commands import in_process, train
from support.data import shared_data
from support.scenes import cars_in, loaded_scenes

STEPS = {"ppo": 121_637, "sac": 1722, "me-trpo": 300, "mpc": 300, "gcg": 600}


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    archive = shared_data("../released/4e3b96d.tar.xz")
    if not archive.is_file():
        pytest.skip("There is no released/4e3b96d.tar.xz beside the folder that RACECAR_TEST_DATA names.")
    monkeypatch.chdir(tmp_path)
    with tarfile.open(archive) as file:
        file.extractall(filter="data")
    return request.param


@pytest.mark.parametrize("run", STEPS, indirect=True)
def test_it_evaluates_reports_continues_and_resumes(run):
    race = in_process("evaluate", run, "--trials", 1, "--resets", 0)
    assert (race["track"], race["car"]) == ("oval", "deepracer-v5")
    assert race["cars"][0]["laps"][0]["progress"] > (99 if run == "ppo" else 1)
    (report,) = in_process("report", run, "--out", "report.html")["runs"]
    assert report["name"] == run

    train("child", "--from", run, "--steps", 40, "--min-eval-trials", 1, "--best-model-metric", "reward")
    child = json.loads(Path("child/settings.json").read_text())["settings"]
    assert (child["algorithm"], child["track"], child["car"]) == (run, ["oval"], "deepracer-v5")

    assert train(run, "--resume", "--steps", STEPS[run] + 40)["steps"] >= STEPS[run] + 40
    assert "/home/racer" not in Path(run, "settings.json").read_text()
    if run == "ppo":
        assert Path("child/reward_function.py").read_text() == Path("ppo/reward_function.py").read_text()


@pytest.mark.parametrize("run", ["ppo", "sac"], indirect=True)
def test_it_keeps_its_car_its_colours_and_its_episodes(run, monkeypatch):
    """Its track is given the name of a world that now has colours of its own."""
    Path(run, "tracks/0/oval.npy").rename(f"{run}/tracks/0/reInvent2019_track.npy")
    record = Path(run, "settings.json")
    record.write_text(record.read_text().replace("oval", "reInvent2019_track"))
    restored, restore = [], RaceEnv.restore
    monkeypatch.setattr(RaceEnv, "restore", lambda *given: restored.append(restore(*given)) or restored[-1])
    with loaded_scenes() as scenes:
        train(run, "--resume", "--steps", STEPS[run] + 1)
        in_process("evaluate", run, "--trials", 1, "--resets", 0)
    assert restored == [True]
    assert scenes.keys() >= {"training", "evaluation", "race"}
    assert cars_in(scenes) == {"deepracer-v5"}
    drawn = {(scene.tracks[0].name, scene.tracks[0].look, scene.varied) for scene in scenes.values()}
    assert drawn == {("reInvent2019_track", "", False)}


@pytest.mark.parametrize("run", ["ppo", "sac"], indirect=True)
def test_it_exports(run, monkeypatch):
    monkeypatch.setattr("racecar_rl.exporting.DISTILLING_STEPS", 4000)
    monkeypatch.setattr("racecar_rl.algorithms.dagger.UPDATES", 50)
    folder = in_process("export", run, "--format", "deepracer", "--out", "folder", "--trials", 0)
    assert folder["difference"] < 1e-4 and 0 < folder["agreement"] < 1  # it sees too many pixels to fit
    for name in ("car.tar.gz", "car.onnx"):
        assert in_process("export", run, "--out", name, "--trials", 0)["difference"] < 1e-4


@pytest.mark.parametrize("run", ["ppo"], indirect=True)
def test_where_it_was_trained_it_resumes_with_the_edited_reward_and_keeps_both(run):
    first, edited = Path("ppo/reward_function.py").read_text(), "from helper import reward_function\n"
    Path("reward_function.py").write_text(edited)
    Path("helper.py").write_text("def reward_function(params): return params['speed']")
    record = Path("ppo/settings.json")
    record.write_text(record.read_text().replace("/home/racer", str(Path.cwd())))
    train(run, "--resume", "--steps", STEPS[run] + 1)
    kept = [Path(f"ppo/rewards/{number}/reward_function.py").read_text() for number in (1, 2)]
    assert kept == [first, edited]
    assert Path("ppo/rewards/2/helper.py").is_file()
