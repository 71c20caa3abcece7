"""Episodes, their ends and their rewards."""

import os

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from racecar_rl.gym.spaces import STATE_LIMIT
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.features import critic_features
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.status import Status
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.sensors import Sensor
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.car import NOSE
from racecar_rl.sim.interface import CarSpec
from racecar_rl.track.load import load_track
from racecar_rl.training.job import training_rules
from support.scenes import cars_in, loaded_scenes

SMOOTH_CAR = "deepracer-v5"
"""It has no random jolts, which the `prepare` step that only training takes would change."""
STRAIGHT_ON = 4
LEFT_OF_SECOND_POINT = 13


def finish(env, policy, **reset):
    """The steps of one episode."""
    observation, _ = env.reset(**reset)
    steps = [env.step(policy(observation))]
    while not any(steps[-1][2:4]):
        steps.append(env.step(policy(steps[-1][0])))
    return steps


def trace(episode, action):
    """Training's own episode with one action throughout: images, states and rewards, `prepare` left out."""
    tracks, simulator = [load_track("harbour")], BuiltinSimulator()
    rules, car = training_rules(TrainingSettings(), tracks), CarSpec(SMOOTH_CAR, (Sensor.POOLED_CAMERA,))
    race, images, taken = RaceEnv(simulator, "trace", tracks, rules, cars=(car,)), [], []
    with simulator.running():
        race.reset(episode, count=1)
        while race.playing:
            images.append(race.observations[0][Sensor.POOLED_CAMERA][0])
            taken.append(race.step(DEFAULT_METADATA.actions.controls(np.array([[action]]))))
    assert taken[0].rows["status"] == Status.PREPARE
    steps = Steps.stack(taken[1:])
    rewards = BuiltinReward("progress", tracks)(steps).ravel()
    return np.array(images[1:]), critic_features(race.courses, steps)[:, 0], rewards


def test_a_vector_plays_trainings_episodes_and_resets_in_the_same_step(make):
    actions = np.array([0, 5, 9])
    envs = make(3, observation=["pooled_camera", "state"], car=SMOOTH_CAR)
    assert envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP
    seen, steps = [envs.reset(seed=0, options={"episode": 0})[0]], []
    for _ in range(200):
        steps.append(envs.step(actions))
        seen.append(steps[-1][0])
        assert seen[-1] in envs.observation_space

    for world, action in enumerate(actions):
        start = 0
        for episode in (world, world + 3, world + 6):
            images, states, rewards = trace(episode, action)
            span = slice(start, start := start + len(rewards))
            _, paid, terminated, truncated, infos = zip(*steps[span], strict=True)
            np.testing.assert_array_equal([each["pooled_camera"][world] for each in seen[span]], images)
            np.testing.assert_allclose(
                [each["state"][world] for each in seen[span]][:-1], states[:-1], atol=1e-6
            )
            np.testing.assert_allclose(np.array(paid)[:, world], rewards, atol=1e-9)
            assert np.flatnonzero(np.array(terminated)[:, world]).tolist() == [len(rewards) - 1]
            assert not np.any(truncated)

            info = infos[-1]
            assert info["_final_obs"].tolist() == [final is not None for final in info["final_obs"]]
            assert info["_final_obs"].tolist() == info["_final_info"].tolist() == terminated[-1].tolist()
            np.testing.assert_array_equal(info["final_obs"][world]["pooled_camera"], images[-1])
            np.testing.assert_allclose(info["final_obs"][world]["state"], states[-1], atol=1e-6)
            assert info["final_info"]["seconds"][world] == (len(rewards) + 1) / 15
            assert info["seconds"][world] == 1 / 15


def test_a_single_environment_is_a_vector_of_one(make):
    keywords = {"observation": "lidar", "alternate": True, "race_type": "HEAD_TO_BOT"}
    env, envs = make(**keywords), make(1, **keywords)
    np.testing.assert_array_equal(env.reset(seed=5)[0], envs.reset(seed=5)[0][0])
    episodes = 0
    for _ in range(100):
        observation, reward, terminated, _, _ = env.step(1)
        observations, rewards, *_, infos = envs.step([1])
        if terminated:
            np.testing.assert_array_equal(observation, infos["final_obs"][0])
            observation, episodes = env.reset()[0], episodes + 1
        np.testing.assert_array_equal(observation, observations[0])
        assert reward == rewards[0]
    assert episodes >= 3


def test_a_lap_is_truncated(make, continuous):
    steps = finish(
        make(model_metadata=continuous), lambda state: [2 * state[LEFT_OF_SECOND_POINT], 0], seed=0
    )
    *_, terminated, truncated, info = steps[-1]
    assert (terminated, truncated) == (False, True)
    assert info == {"status": "lap_complete", "progress": 100, "seconds": (len(steps) + 1) / 15}
    assert info["seconds"] == pytest.approx(load_track("harbour").length / 1.0, rel=0.1)


def test_an_incident_is_terminated(make):
    env = make()
    _, reward, terminated, truncated, info = finish(env, lambda _: 0, seed=0)[-1]
    assert (terminated, truncated, info["status"]) == (True, False, "off_track")
    assert reward < -5
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_the_start_moves_unless_told_not_to(make):
    for change_start, starts in ((True, 4), (False, 1)):
        env = make(observation="camera", change_start=change_start)
        assert len({env.reset(seed=seed)[0].tobytes() for seed in (1, None, None, 2)}) == starts


def test_the_state_stays_clear_of_its_bounds(make):
    envs = make(64, obstacles=3, bots=3, alternate=True)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    assert max(np.abs(envs.step(envs.action_space.sample())[0]).max() for _ in range(200)) < STATE_LIMIT


def test_a_reward_file_scores_prints_is_seeded_and_is_released(make, tmp_path, capsys):
    path = tmp_path / "reward_function.py"
    path.write_text(
        "import os, random\n"
        "def reward_function(params):\n"
        "    print(os.getpid())\n"
        "    return params['steps'] * params['speed'] + random.random()\n"
    )
    env = make(reward=path)
    first, second, third = (
        [step[1] for step in finish(env, lambda _: STRAIGHT_ON, seed=seed)[:3]] for seed in (1, 2, 1)
    )
    assert np.floor(first).tolist() == [2, 3, 4]
    assert first == third != second
    processes = {int(word) for word in capsys.readouterr().out.split() if word.isdecimal()}
    assert processes
    env.close()
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_broken_reward_file_is_refused_at_once(make, tmp_path):
    path = tmp_path / "reward_function.py"
    path.write_text("def reward_function(params):\n    return params['sped']\n")
    with pytest.raises(RewardError, match="sped"):
        make(reward=path)


@pytest.mark.parametrize(("keywords", "varied"), [({}, False), ({"transfer": True}, True)])
def test_it_is_varied_for_transfer_only_if_asked(make, keywords, varied):
    with loaded_scenes() as scenes:
        make(**keywords).reset(seed=0)
    assert (cars_in(scenes), scenes["gymnasium"].varied) == ({"deepracer"}, varied)


def test_info_gives_the_pose_and_the_params_that_the_reward_saw():
    keywords = {"observation": ["pooled_stereo", "colour"], "info": ["pose", "params"]}
    with gymnasium.make("racecar_rl.gym:Racecar-v0", reward=lambda params: params["x"], **keywords) as env:
        seen, before = env.reset(seed=0)
        assert (seen["pooled_stereo"].shape, seen["colour"].shape) == ((22, 40, 2), (480, 640, 3))
        for _ in range(3):
            _, reward, _, _, info = env.step(5)
            assert reward == info["params"]["x"] == pytest.approx(before["x"] + NOSE * np.cos(before["yaw"]))
            before = info
