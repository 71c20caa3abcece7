import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from racecar_rl.cli.replay import command
from racecar_rl.errors import InputError
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.follower import follow_lane
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.simtrace import HEADER, trace_lines
from racecar_rl.track.load import load_track


@pytest.fixture
def simtrace(tmp_path):
    """50 steps of a generation 4 car, where a run would keep them."""
    oval = load_track("oval")
    env = RaceEnv(BuiltinSimulator(), "test", [oval], Rules(reverse=True), cars=[CarSpec("deepracer-v4")])
    with env.simulator.running():
        env.reset()
        rows = Steps.stack([env.step(follow_lane(env)) for _ in range(50)]).rows.ravel()
    path = tmp_path / "training-simtrace" / "0-iteration.csv"
    path.parent.mkdir()
    path.write_text(HEADER + trace_lines(rows, 0, 0, oval.length))
    return path


def replay(simtrace, *arguments):
    return (
        CliRunner()
        .invoke(command, [str(simtrace), "--track", "oval", *arguments], catch_exceptions=False)
        .stdout
    )


def test_the_runs_metadata_chooses_the_car(simtrace, tmp_path):
    assert "Car: deepracer (assumed)" in replay(simtrace)
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model_metadata.json").write_text(
        json.dumps(replace(DEFAULT_METADATA, version=4).to_json())
    )
    result = json.loads(replay(simtrace, "--json"))
    assert (result["generation"], result["direction"], result["windows"]) == (4, "reversed", 30)
    assert result["car"] == "deepracer-v4"
    assert result["median_error_m"] <= result["p90_error_m"] < 1e-9


def test_a_new_reward_is_shown_beside_the_old(simtrace, tmp_path):
    (reward := tmp_path / "new.py").write_text("def reward_function(params): return print('x') or 2")
    (score,) = json.loads(replay(simtrace, "--reward", str(reward), "--json"))["rewards"]
    assert (score["steps"], score["logged_reward"], score["new_reward"]) == (50, 0, 98)
    assert replay(simtrace, "--reward", "center-line").split()[-2:] == ["0.00", "49.00"]


def test_a_trace_too_short_to_measure(simtrace):
    simtrace.write_text("\n".join(simtrace.read_text().splitlines()[:10]))
    with pytest.raises(InputError, match="no episode that drives on for 1 s"):
        replay(simtrace)
