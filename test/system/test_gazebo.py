"""Whole jobs in real Gazebo."""

import json
import logging
import subprocess

import gymnasium
import pytest
from pytest import approx

from support.commands import RACECAR, environment, in_process, racecar, started, train, wait_until
from support.gazebo import download, gazebos, needs_gazebo

GAZEBO = ("--simulator", "gazebo")


@needs_gazebo
@pytest.mark.slow
def test_a_model_of_the_built_in_simulator_laps_in_gazebo(trained_run, tmp_path):
    race = ("evaluate", trained_run, "--trials", 2, "--spread-starts", "--resets", 0, "--out", tmp_path)
    at_home, away = (in_process(*race, *where)["cars"][0]["summary"] for where in ((), GAZEBO))
    assert away["clean"] >= 1
    assert away["best_lap_seconds"] == approx(at_home["best_lap_seconds"], rel=0.15)


@needs_gazebo
def test_a_model_laps_deepracers_world_in_deepracers_car(trained_run, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    caplog.set_level(logging.INFO, "racecar_rl")
    download("reinvent_base")
    race = ("--track", "reinvent_base", "--trials", 1, "--resets", 0, "--out", tmp_path / "out")
    result = in_process("evaluate", trained_run, *GAZEBO, *race)
    assert "Gazebo drives DeepRacer's own URDF" in caplog.text
    assert "World: DeepRacer's own for reinvent_base." in caplog.text
    assert result["cars"][0]["summary"]["clean"] == 1


@needs_gazebo
def test_training_on_two_tracks_with_a_box(tmp_path):
    world = ("--track", "oval", "--track", "sprint", "--race-type", "OBJECT_AVOIDANCE", "--randomise")
    small = ("--cars", 4, "--segment-steps", 16, "--min-eval-trials", 1)
    result = train(tmp_path, *GAZEBO, *world, *small, "--steps", 100)
    assert 100 <= result["steps"] <= 128
    assert result["evaluation"]["mean_progress"] > 0


@needs_gazebo
def test_a_job_that_is_killed_leaves_no_gazebo(trained_run, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command = [*RACECAR, "evaluate", trained_run, *GAZEBO, "--trials", 100, "--out", tmp_path / "out"]
    with started(command, environment(TMPDIR=str(temporary))) as job:
        wait_until(lambda: gazebos(temporary))
        job.kill()
        wait_until(lambda: not gazebos(temporary), 60)
    assert not list(temporary.glob("*gazebo*"))


@needs_gazebo
@pytest.mark.slow
def test_a_launched_race_uses_gazebo(trained_run, tmp_path):
    pytest.importorskip("racecar_rl.srv", reason="the package was not built by colcon")
    arguments = (
        f"models:={trained_run}",
        "simulator:=gazebo",
        "trials:=1",
        "video:=false",
        f"out:={tmp_path}/out",
    )
    variables = environment(TMPDIR=str(tmp_path), ROS_DOMAIN_ID="")
    command = [*RACECAR, "launch", "evaluation.launch.py", *arguments, "--json"]
    with started(command, variables, stdout=subprocess.PIPE) as job:
        wait_until(lambda: gazebos(tmp_path) or job.poll() is not None)
        assert gazebos(tmp_path)
        result = json.loads(job.communicate(timeout=300)[0])
    assert (result["cars"][0]["summary"]["completed"], gazebos(tmp_path)) == (1, [])


@pytest.mark.parametrize(("named", "problem"), [("", "Gazebo is not installed"), (".", "holds no Gazebo")])
@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_missing_gazebo_is_one_message_and_nothing_is_written(command, tmp_path, named, problem):
    variables = environment(RACECAR_GAZEBO=named)
    result = racecar(command, *GAZEBO, "--out", "out", cwd=tmp_path, env=variables)
    (message,) = result.stderr.splitlines()
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert problem in message
    assert "./run setup gazebo" in message


@needs_gazebo
def test_the_gymnasium_environment_drives_in_gazebo(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with gymnasium.make("racecar_rl.gym:Racecar-v0", simulator="gazebo", track="oval") as env:
        frame, _ = env.reset(seed=0, options={"episode": 0})
        *_, info = [env.step(4)[4] for _ in range(10)]
        assert frame.std() > 5 and info["progress"] > 1 and gazebos(tmp_path)
    assert not gazebos(tmp_path)
