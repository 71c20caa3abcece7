"""Environments whose reward is a user's file."""

import copy
import os
import pickle
import textwrap

import numpy as np
import psutil
import pytest

from racecar_rl.errors import InputError

STATEFUL = """
    import enum, functools, logging, random
    from dataclasses import dataclass
    from time import time
    import numpy as np

    logging.basicConfig(level=logging.ERROR)
    handler, diary, total = logging.StreamHandler(), open(__file__ + ".log", "a"), 0

    class Mood(enum.Enum):
        CALM = 1

    @dataclass
    class Memory:
        last: float = 0
        calls = 0
        def __post_init__(self):
            self.file, self.mood, self.log = open(__file__ + ".txt", "a"), Mood.CALM, logging.getLogger("a")

    def counter():
        count = 0
        def next_count():
            nonlocal count
            count += 1
            return count
        return next_count

    @functools.cache
    def double(x):
        return 2 * x

    memory, next_count = Memory(), counter()
    alias = memory

    def reward_function(params, seen=[]):
        global total
        import helper
        total += params["speed"]
        Memory.calls += 1
        helper.steps += 1
        reward_function.count = getattr(reward_function, "count", 0) + 1
        seen.append(params["x"])
        elapsed, memory.last = time() - alias.last, time()
        print(total, file=memory.file)
        counts = total + Memory.calls + helper.read() + reward_function.count + len(seen) + next_count()
        return counts + elapsed % 1 + random.random() + np.random.rand() + double(memory.mood is Mood.CALM)
"""


@pytest.fixture
def reward(tmp_path):
    def reward(source):
        (tmp_path / "helper.py").write_text("steps = 0\ndef read():\n    return steps")
        (path := tmp_path / "reward.py").write_text(textwrap.dedent(source))
        return str(path)

    return reward


def pickled(env):
    return pickle.loads(pickle.dumps(env))


@pytest.mark.parametrize(("duplicate", "cars"), [(copy.deepcopy, None), (pickled, 3)])
def test_a_copy_goes_on_as_the_original_does(make, reward, duplicate, cars):
    env = make(cars, reward=reward(STATEFUL), reward_processes=2 if cars else 1)
    action = np.full(cars, 5) if cars else 5
    env.reset(seed=1)
    for _ in range(3):
        env.step(action)
    twin = duplicate(duplicate(env))
    expected = [env.step(action)[:2] for _ in range(4)]
    env.close()
    np.testing.assert_equal([twin.step(action)[:2] for _ in range(4)], expected)
    twin.close()


def test_a_variable_that_cannot_be_copied_is_explained_and_spoils_nothing(make, reward):
    env = make(reward=reward("up = (n for n in range(9999))\nreward_function = lambda params: next(up)"))
    env.reset(seed=1)
    assert env.step(5)[1] == 0
    with pytest.raises(InputError, match=r"(?s)reward\.py: .*generator.*cannot be copied"):
        copy.deepcopy(env)
    assert env.step(5)[1] == 1


def test_each_world_finds_its_own_track_in_the_environment(make, reward):
    source = "import os\nreward_function = lambda params: len(os.environ.get('WORLD_NAME', ''))"
    envs = make(2, reward=reward(source), track=["oval", "harbour"])
    envs.reset(seed=1, options={"episode": 0})
    assert envs.step(np.full(2, 5))[1].tolist() == [len("oval"), len("harbour")]
    assert "WORLD_NAME" not in os.environ


def test_more_copies_than_the_machine_can_hold_are_refused(make, reward):
    size = psutil.virtual_memory().total // 2000
    with pytest.raises(InputError, match=r"4,096 copies need .* Use fewer cars"):
        make(4096, reward=reward(f"table = b'x' * {size}\nreward_function = lambda params: 1"))


def test_a_reward_that_keeps_every_step_is_renewed_between_episodes(make, reward, caplog):
    source = """
        history = []
        def reward_function(params):
            history.append((params["steps"], b"x" * 200_000))
            assert history[0][0] == 2
            return len(history)
    """
    envs = make(64, reward=reward(source))
    envs.reset(seed=1)
    held = np.array([envs.step(np.full(64, 9))[1] for _ in range(150)])
    assert held[40].min() == 41  # through several episodes, while there is room
    assert held.sum(axis=1).max() < 0.6 * held.size
    assert caplog.text.count("imported afresh") == 1
