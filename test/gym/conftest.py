import json

import gymnasium
import pytest

ENV = "racecar_rl.gym:Racecar-v0"


@pytest.fixture
def make():
    """Makes a single environment, or with `num_envs` a vector one, and closes it after the test."""
    made = []

    def make(num_envs=None, **keywords):
        keywords = {"observation": "state"} | keywords
        is_single = num_envs is None
        made.append(
            gymnasium.make(ENV, **keywords) if is_single else gymnasium.make_vec(ENV, num_envs, **keywords)
        )
        return made[-1]

    yield make
    for env in made:
        env.close()


@pytest.fixture
def continuous(tmp_path):
    """A model_metadata.json with continuous actions."""
    ranges = {"steering_angle": {"low": -30, "high": 30}, "speed": {"low": 0.5, "high": 1.5}}
    path = tmp_path / "model_metadata.json"
    metadata = {"action_space_type": "continuous", "action_space": ranges}
    path.write_text(json.dumps(metadata | {"sensor": ["FRONT_FACING_CAMERA"], "version": "5"}))
    return path
