import textwrap

import numpy as np
import pytest

from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.training import RewardOptions
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.track.load import load_track


@pytest.fixture(scope="session")
def oval():
    return load_track("oval")


@pytest.fixture
def drive(oval):
    """Rows [step, world, 1]. An episode is 10 steps, of which the first is not driven."""

    def drive(steps=20, worlds=3, tracks=(oval,)):
        env = RaceEnv(BuiltinSimulator(), "test", tracks, Rules(max_steps=10, start_advance=0.3), worlds)
        with env.simulator.running():
            env.reset()
            return Steps.stack([env.step(follow_lane(env)) for _ in range(steps)])

    return drive


@pytest.fixture
def save(tmp_path):
    def save(source, name="reward.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).lstrip().encode())
        return path

    return save


@pytest.fixture
def load(save, oval):
    rewards = []

    def load(source, tracks=(oval,), seed=0, patience=15.0, **options):
        options = RewardOptions(**{"reward_processes": 1, **options})
        rewards.append(FileReward(save(source), tracks, options, seed, patience))
        return rewards[-1]

    yield load
    for reward in rewards:
        reward.close()


@pytest.fixture
def score(load, drive):
    """The driven steps' rewards, [car, call]."""

    def score(source, **options):
        steps = drive()
        rewards = load(source, **options)(steps)
        assert not rewards[~steps.rows["driven"]].any()
        return np.squeeze(rewards[steps.rows["driven"][:, 0, 0]], axis=-1).T

    return score
