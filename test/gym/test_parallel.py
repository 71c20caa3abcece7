import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from racecar_rl.errors import InputError
from racecar_rl.gym.parallel import parallel_env

STRAIGHT_SLOW, STRAIGHT_FAST = 4, 5


@pytest.mark.filterwarnings("error::UserWarning")
def test_pettingzoo_accepts_it():
    parallel_api_test(parallel_env(cars=3, observation=["pooled_camera", "lidar"], obstacles=1), 200)
    parallel_seed_test(lambda: parallel_env(observation="state"))


def test_agents_see_each_other_and_leave_one_by_one():
    env = parallel_env(track="oval", info="params")
    first, _ = env.reset(seed=0, options={"episode": 0})
    assert first["racecar_0"].shape == (120, 160, 1) and not np.array_equal(*first.values())
    with pytest.raises(InputError, match="racecar_1"):
        env.step({"racecar_0": 0})
    endings = []
    while env.agents:
        actions = {"racecar_0": STRAIGHT_FAST, "racecar_1": STRAIGHT_SLOW}
        _, _, terminated, _, infos = env.step({agent: actions[agent] for agent in env.agents})
        if len(infos) == 2:
            mine, theirs = (infos[agent]["params"] for agent in env.possible_agents)
            assert np.hypot(*np.subtract(mine["objects_location"][0], (theirs["x"], theirs["y"]))) < 0.15
        endings += [(agent, infos[agent]["status"]) for agent in terminated if terminated[agent]]
    assert endings == [("racecar_0", "off_track"), ("racecar_1", "off_track")]


def test_it_takes_the_render_mode_that_pettingzoos_tools_pass():
    assert parallel_env(render_mode=None).render_mode is None
    with pytest.raises(InputError, match="must be None"):
        parallel_env(render_mode="rgb_array")
