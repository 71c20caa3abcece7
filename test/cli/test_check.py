import json

import numpy as np
import pytest
from click.testing import CliRunner

from racecar_rl.cli.check import command
from racecar_rl.errors import InputError
from racecar_rl.track.load import load_track


def check(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def reward(tmp_path):
    (path := tmp_path / "[bold]reward.py").write_text("def reward_function(params): return print('hi') or 2")
    return path


def test_the_defaults_need_no_files():
    output = check()
    assert "progress, built in" in output
    assert "Settings that differ from the defaults\n  none" in output


def test_each_input_is_explained(tmp_path, reward):
    rows = load_track("oval").rows
    np.save(track := tmp_path / "mine.npy", np.insert(rows, 3, rows[3], axis=0))
    (params := tmp_path / "run.env").write_text("DR_TRAIN_REVERSE_DIRECTION=True\nDR_NO_SUCH_THING=1\n")
    output = check("--track", track, "--reward", reward, "--params", params, "--waypoints", "unique")
    for expected in (
        "m wide, driven clockwise",
        f"waypoints 0 to {len(rows) - 1}; repeated rows: 1, dropped",
        "10 discrete, -30 to 30 degrees, 1 to 2 m/s",
        "run.env: DR_TRAIN_REVERSE_DIRECTION",
        "DR_NO_SUCH_THING",
        "[bold]reward.py gave the constant reward 2",
        "off the track",
        "[episode 0, step 2] hi",
    ):
        assert expected in output


def test_json_is_one_object_whatever_the_function_prints(reward):
    result = json.loads(check("--reward", reward, "--algorithm", "sac", "--seed", 3, "--json"))
    assert (result["settings"]["seed"], result["origins"]["seed"]) == (3, "flag")
    assert result["metadata"]["action_space_type"] == "continuous"
    assert result["trial"]["situations"]["lap complete"]["mean"] == 2
    assert any("constant" in note for note in result["notes"])


def test_a_function_that_cannot_work_is_bad_input(reward):
    reward.write_text("def reward_function(params): pass")
    with pytest.raises(InputError, match="line 1: It returned None"):
        check("--reward", reward)
