import ast
import socket
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from racecar_rl.race.rewards import sandbox
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.rewards.params import KEYS
from racecar_rl.race.rewards.trial_drive import drive_trial
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.training import RewardOptions
from racecar_rl.track.load import load_track
from racecar_rl.training.plan import plan_training
from support.commands import train

EXAMPLES = Path(__file__).parents[3] / "examples"
HEAD = "def reward_function(params):\n    "
ALL_KEYS = (
    HEAD + "return float(sum(len(repr(params[key])) * k for k, key in enumerate(sorted(params))) % 99991)"
)


@pytest.fixture(scope="module")
def driven():
    tracks = [load_track("oval")]
    return tracks, drive_trial(DEFAULT_METADATA, tracks, Rules(ObjectOptions(obstacles=2), alternate=True))


@pytest.fixture
def score(tmp_path, driven):
    def run(source, kind=sandbox.SandboxReward):
        (path := tmp_path / "reward.py").write_text(source)
        with closing(kind(path, driven[0], RewardOptions(reward_processes=1))) as reward:
            return reward(driven[1]), reward.take_output()

    return run


@pytest.mark.parametrize("name", ["centre_line", "fast_progress", "slow_for_bends", "avoid_objects", ""])
def test_it_pays_what_python_pays(score, name):
    source = (EXAMPLES / f"{name}.py").read_text() if name else ALL_KEYS
    rewards = score(source)[0]
    assert rewards.std() > 0
    np.testing.assert_allclose(rewards, score(source, FileReward)[0], rtol=1e-12)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while True: pass", "a loop that never ends"),
        ("x = [0] * 10**9", "line 2: It used too much memory"),
        ("x = []\n    while True: x.append('a' * 1000)", "too much memory"),
        ("return 10**10**9", "too much memory"),
        ("return ['a' * 10**7] * 10**6", "too much memory"),
        ("for _ in range(20): print('a' * 10**5)", "printed too much"),
        ("return reward_function(params)", "keeps calling itself"),
        ("import os\n    return len(os.environ['PATH'])", "line 3: .*cannot see the computer"),
        ("import subprocess", "sandbox here. It can import math"),
        ("import numpy", "No module named 'numpy'.*It can import math"),
        ("import time\n    return time.time()", r"params\['sim_time'\]"),
        ("yield 1", "only part of Python"),
        ("return params['sped']", "line 2: KeyError.*Did you mean speed"),
        ("return 1 / (params['steps'] - 30)", r"(?s)line 2: ZeroDivisionError.*at step 30 of"),
        ("return 1 +", "line 2: SyntaxError"),
        ("pass", "returned None.*every path"),
        ("return float('nan')", "returned nan"),
    ],
)
def test_what_it_cannot_run_is_stopped_and_explained(score, monkeypatch, body, message):
    if "never ends" in message:
        monkeypatch.setitem(sandbox._LIMITS, "max_feed_duration_secs", 0.2)
    with pytest.raises(RewardError, match=message):
        score(HEAD + body)


def test_it_reaches_no_file_or_socket(score, tmp_path):
    (secret := tmp_path / "secret").write_text("7")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for body in (
            f"return float(open({str(secret)!r}).read())",
            f"open({str(secret)!r}, 'w').write('8')\n    return 1",
            f"import pathlib\n    pathlib.Path({str(secret)!r}).unlink()\n    return 1",
            f"import socket\n    socket.create_connection({listener.getsockname()})\n    return 1",
        ):
            with pytest.raises(RewardError, match="sandbox"):
                score(HEAD + body)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert secret.read_text() == "7"


def test_only_the_start_of_its_output_is_kept(score):
    assert len(score(HEAD + "print('x' * 500)\n    return 1")[1]) == sandbox.KEPT_OUTPUT


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        ("return params['x'] + params['speed']", ["x", "speed"]),
        ("return params.get('x')", KEYS),
        ("key = 'x'\n    return params[key]", KEYS),
        ("return helper(params)", KEYS),
        ("return eval('params')['x']", KEYS),
        ("return params['x']\nreward_function = wrapped(reward_function)", KEYS),
    ],
)
def test_a_key_stays_behind_only_if_it_cannot_be_read(body, keys):
    assert sandbox.keys_read(ast.parse(HEAD + body)) == list(keys)


def test_a_sandboxed_run_stays_so_when_it_is_cloned_repeated_or_resumed(tmp_path):
    escape = f"try:\n    open({str(tmp_path / 'escaped')!r}, 'w')\nexcept OSError:\n    pass\n"
    (reward := tmp_path / "reward.py").write_text(escape + HEAD + "return 1")
    train(run := tmp_path / "run", "--reward", reward, "--sandbox", "--steps", 1)
    for flags in ({"from": run}, {"params": run / "training_params.yaml"}):
        assert plan_training(flags).try_reward().overall.max == 1
    train(run, "--resume", "--steps", 3000)
    assert not (tmp_path / "escaped").exists()
    plan_training({"from": run, "sandbox": False}).try_reward()
    assert (tmp_path / "escaped").exists()
