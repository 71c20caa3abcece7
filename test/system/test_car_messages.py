"""Every job says once which car it drives, and in Gazebo whose car and world those are."""

import logging
import shutil

import pytest

from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.practice import plan_practice
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.track.load import download_folder, load_track
from racecar_rl.track.simapp import simapp_folder
from support.commands import in_process, train
from support.gazebo import download, needs_gazebo

BRIEFLY = ("--cars", 4, "--segment-steps", 16, "--min-eval-trials", 1)
RACE = ("--trials", 1)


@pytest.fixture(autouse=True)
def said(caplog, tmp_path, monkeypatch):
    """Gives the messages that begin with a word."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("RACECAR_COMMAND", "racecar")
    caplog.set_level(logging.INFO, "racecar_rl")
    return lambda word: [message for message in caplog.messages if message.startswith(word)]


def test_a_training_and_its_resumption_each_name_the_runs_car(tmp_path, said):
    train(tmp_path / "run", *BRIEFLY, "--steps", 1, "--car", "deepracer-v5")
    train(tmp_path / "run", "--resume", "--steps", 100)
    assert said("Car:") == ["Car: deepracer-v5 (the older car of version 5), in the built-in simulator."] * 2


@pytest.mark.parametrize("more", [(), ("pretrained", "--leaderboard")], ids=["race", "leaderboard"])
def test_a_race_names_its_car_once(tmp_path, said, more):
    in_process("evaluate", "pretrained", *more, *RACE, "--car", "deepracer", "--out", tmp_path / "out")
    assert said("Car:") == ["Car: deepracer (today's), in the built-in simulator."]


def test_the_free_running_simulator_names_its_car_once(said):
    plan_practice(SimulationSettings(cars=2)).start(BuiltinSimulator())
    assert said("Car:") == ["Car: deepracer (today's), in the built-in simulator."]


def test_without_the_downloads_gazebo_says_how_to_get_them(said):
    download("reinvent_wood", "--route-only")
    say_car("gazebo", "deepracer", [load_track("reinvent_wood")])
    for (message,) in (said("Car:"), said("World:")):
        assert "our stand-in" in message
        assert "`racecar tracks download reinvent_wood`" in message


def test_each_stand_in_comes_with_its_reason(said):
    download("reinvent_base", "reInvent2019_track")
    shutil.copy(download_folder() / "reinvent_base.npy", download_folder() / "reinvent_wood.npy")
    shutil.copy(download_folder() / "reinvent_base.npy", download_folder() / "reInvent2019_track.npy")
    names = "reinvent_base", "reinvent_wood", "reInvent2019_track", "oval"
    say_car("gazebo", "deepracer-v4", list(map(load_track, names)))
    (car,), (real, absent, changed, ours) = said("Car:"), said("World:")
    assert ("our stand-in" in car, car.endswith("--car deepracer.")) == (True, True)
    assert real == "World: DeepRacer's own for reinvent_base."
    assert "`racecar tracks download reinvent_wood`" in absent
    assert "reInvent2019_track, since DeepRacer's world of that name has another road" in changed
    assert "oval, since DeepRacer has none" in ours


@needs_gazebo
@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_damaged_mesh_is_named_before_anything_is_written(command, tmp_path):
    download("reinvent_wood")
    (simapp_folder() / "meshes/reinvent/walls.dae").write_text("<COLLADA")
    with pytest.raises(InputError, match=r"walls\.dae is damaged. `racecar tracks download reinvent_wood`"):
        in_process(command, "--simulator", "gazebo", "--track", "reinvent_wood", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
