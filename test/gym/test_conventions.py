"""What Gymnasium and Stable-Baselines3 expect of an environment."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from racecar_rl.errors import InputError

ROOT = Path(__file__).parents[2]
OBSERVATIONS = ["camera", "pooled_camera", "lidar", "state", ("camera", "lidar", "state")]
NO_SB3 = "stable-baselines3 is not installed"


@pytest.fixture(params=["discrete", "continuous"])
def actions(request, continuous):
    return {"model_metadata": continuous} if request.param == "continuous" else {}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", OBSERVATIONS, ids=str)
def test_gymnasiums_checker_is_content(make, observation, actions):
    check_env(make(observation=observation, race_type="HEAD_TO_BOT", **actions).unwrapped)


@pytest.mark.parametrize("observation", OBSERVATIONS, ids=str)
def test_stable_baselines_checker_is_content(make, observation, actions, recwarn):
    checker = pytest.importorskip("stable_baselines3.common.env_checker", reason=NO_SB3)
    recwarn.clear()
    checker.check_env(make(observation=observation, **actions))
    is_too_small_for_its_cnn = observation == "pooled_camera"
    assert ["36x36" in str(warning.message) for warning in recwarn] == [True] * is_too_small_for_its_cnn


def test_the_spaces(make, continuous):
    env = make(observation="camera")
    assert env.observation_space == spaces.Box(0, 255, (120, 160, 1), np.uint8)
    assert env.action_space == spaces.Discrete(10)
    envs = make(3, observation=["lidar"], model_metadata=continuous)
    assert envs.observation_space == spaces.Dict(lidar=spaces.Box(0.15, 12, (3, 64)))
    assert envs.action_space == spaces.Box(-1, 1, (3, 2))


@pytest.mark.parametrize("num_envs", [None, 3])
def test_a_seed_decides_everything(make, num_envs):
    env = make(num_envs, observation=["lidar", "state"], race_type="OBJECT_AVOIDANCE")

    def play(seed):
        env.action_space.seed(0)
        history = [env.reset(seed=seed)]
        for _ in range(100):
            history.append(step := env.step(env.action_space.sample()))
            if num_envs is None and (step[2] or step[3]):
                history.append(env.reset())
        return history

    first, second, third = play(1), play(2), play(1)
    assert data_equivalence(first, third, exact=True)
    assert not np.allclose(first[0][0]["state"], second[0][0]["state"])


def test_gymnasiums_wrappers_read_the_vectors_infos(make):
    envs = DictInfoToList(RecordEpisodeStatistics(make(4)))
    envs.reset(seed=0)
    infos = [info for _ in range(60) for info in envs.step(np.zeros(4, int))[-1] if "final_obs" in info]
    assert len(infos) >= 4
    for info in infos:
        assert info["final_info"]["seconds"] == pytest.approx((info["episode"]["l"] + 1) / 15)
        assert (info["final_info"]["status"], info["status"]) == ("off_track", "in_progress")


def test_the_picture_follows_the_car_to_the_episodes_end(make):
    env = make(render_mode="rgb_array", race_type="OBJECT_AVOIDANCE")
    env.reset(seed=0)
    start = env.render()
    assert (start.shape, start.dtype) == ((480, 640, 3), np.uint8)
    while not env.step(0)[2]:
        pass
    end = env.render()
    env.reset()
    assert not np.array_equal(end, start)
    assert not np.array_equal(end, env.render())

    envs = make(2, render_mode="rgb_array", race_type="OBJECT_AVOIDANCE")
    envs.reset(seed=0)
    assert [np.array_equal(picture, start) for picture in envs.render()] == [True, False]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"trak": "harbour"}, "no option called trak. Did you mean track?"),
        ({"algorithm": "sac"}, "belongs to racecar train"),
        ({"seed": 1}, r"reset\(seed="),
        ({"track": "harbor"}, "Did you mean harbour?"),
        ({"reward": "progres"}, "Did you mean progress?"),
        ({"observation": "lidr"}, "Did you mean lidar?"),
        ({"observation": []}, "observation cannot be"),
        ({"race_type": "F1"}, "parallel_env"),
        ({"bots": -1}, "bots cannot be -1"),
        ({"num_envs": 0}, "num_envs cannot be 0"),
        ({"num_envs": 2, "render_mode": "ansi"}, "render_mode cannot be 'ansi'"),
    ],
)
def test_bad_keywords_are_refused(make, keywords, message):
    with pytest.raises(InputError, match=message):
        make(**keywords)


def test_bad_calls_are_refused_and_change_nothing(make, continuous):
    envs, smooth = make(2), make(model_metadata=continuous)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    smooth.reset(seed=0)
    for actions in ([0], [0, -1], [0, 10], [0.5, 1.0], 3):
        with pytest.raises(InputError, match="whole number from 0 to 9"):
            envs.step(actions)
    for action in ([0.0], [0.0, np.nan], "left"):
        with pytest.raises(InputError, match="two finite numbers"):
            smooth.unwrapped.step(action)
    with pytest.raises(InputError, match="no option called reset_mask"):
        envs.reset(options={"reset_mask": np.ones(2, bool)})
    assert envs.step([0, 0])[-1]["seconds"] == pytest.approx(2 / 15)


def test_neither_torch_nor_ros_is_loaded():
    program = (
        "import sys, gymnasium; gymnasium.make('racecar_rl.gym:Racecar-v0').reset();"
        "assert not {'torch', 'rclpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_the_example_trains_and_drives(monkeypatch, capsys):
    pytest.importorskip("stable_baselines3", reason=NO_SB3)
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)  # it would outlast this test
    monkeypatch.setattr(sys, "argv", ["train_sb3.py", "--steps", "500"])
    runpy.run_path(str(ROOT / "examples/gymnasium/train_sb3.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("Trained for 2,048 steps")
    assert [line.partition(":")[0] for line in lines[1:]] == [f"Lap {lap}" for lap in range(1, 11)]
