"""A compiled reward gives what Python gives. One that cannot be compiled says which line is in the way."""

from pathlib import Path

import numpy as np
import pytest

from racecar_rl.policy.graph import weights_of
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.rewards.params import KEYS
from racecar_rl.race.rewards.trial_drive import drive_trial
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.lookup import find_model
from racecar_rl.training.job import training_rules
from support.commands import in_process, train

ROOT = Path(__file__).parents[3]
RACING_LINE = (ROOT / "examples/racing_line.py").read_text()
COUNTER = """
    calls = 0
    def reward_function(params):
        global calls
        calls += 1
        {}
        return calls + params["x"]
"""


@pytest.fixture
def compiled(load, drive):
    def compiled(source):
        reward = load(source)
        assert reward.compile(drive(steps=8, worlds=1)) == ""
        return reward

    return compiled


@pytest.mark.parametrize(
    "source",
    [
        RACING_LINE,
        """
        import numpy as np
        from math import hypot as length
        SEEN, WEIGHTS = {"speed": None, "best": 0}, np.array([1.0, -2.5])
        def reward_function(params):
            def change(now, scale=-2):
                return (now - SEEN["speed"]) * scale ** 2 + x
            x = params.get("x")
            change = 0 if SEEN["speed"] is None else change(now=params["speed"])
            SEEN["speed"] = None if params["steps"] % 4 == 0 else params["speed"]
            SEEN["best"] = max(SEEN["best"], params["progress"])
            try:
                share = 1 / (params["steps"] - 5)
            except ZeroDivisionError as error:
                share = 7
            return change + share + SEEN["best"] + length(*params["waypoints"][-2]) * WEIGHTS[1]
        """,
    ],
    ids=["racing line", "habits"],
)
def test_each_car_keeps_its_own_state_and_gets_pythons_values(source, compiled, load, drive, caplog):
    fast, plain, steps = compiled(source), load(source), drive(steps=25)
    for _ in range(2):
        assert fast(steps) == pytest.approx(plain(steps), rel=1e-9)
    assert not caplog.text


def test_every_key_of_params_is_the_same_when_compiled(load, oval):
    terms = {key: f'params["{key}"]' for key in sorted(KEYS)}
    terms |= {
        key: f"{x}[-1]" for key, x in terms.items() if key.startswith(("objects", "closest", "waypoints"))
    }
    terms |= {key: f"{terms[key]}[1]" for key in ("objects_location", "waypoints")}
    total = " + ".join(f"{n} * {term}" for n, term in enumerate(terms.values(), 1))
    rules = training_rules(TrainingSettings(race_type="HEAD_TO_BOT", bots=2, alternate=True), [oval])
    reward = load(f"def reward_function(params):\n    return {total}")
    assert reward.compile(drive_trial(DEFAULT_METADATA, [oval], rules)) == ""


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("import random; calls += random.random()", "line 5: random.random cannot be compiled"),
        ("mixed = [1, 'a'][calls % 2]", "line 5: numba cannot compile it"),
        ("calls += 10 ** int(params['steps']) * 10**18 % 7", "other values than Python"),
    ],
)
def test_what_cannot_be_compiled_runs_in_python(line, reason, load, drive):
    reward, steps = load(COUNTER.format(line)), drive()
    assert reason in reward.compile(steps)
    assert np.array_equal(reward(steps), load(COUNTER.format(line))(steps))


def test_python_takes_over_with_each_cars_state_when_a_later_value_differs(compiled, load, drive, caplog):
    source = COUNTER.format("if calls > 25: calls += 10 ** int(params['steps']) * 10**18 % 7")
    fast, plain, steps = compiled(source), load(source), drive()
    for is_late in (False, True, True):
        assert np.array_equal(fast(steps), plain(steps))
        assert ("Python takes over" in caplog.text) == is_late


def test_a_later_error_is_pythons_own(compiled, drive):
    reward = compiled(
        COUNTER.format("if calls > 12 and params['projection_distance'] > 4: params['waypoints'][999]")
    )
    with pytest.raises(RewardError, match="line 5: IndexError"):
        reward(drive())


def test_check_says_whether_it_compiles_and_training_gives_the_same_model(tmp_path):
    reward, slow = ("--reward", ROOT / "examples/racing_line.py"), ROOT / "examples/look_ahead.py"
    assert in_process("check", *reward)["compiling"] == "The reward is compiled."
    assert "look_ahead.py, line 40" in in_process("check", "--reward", slow)["compiling"]
    flags = ("--compile-reward", "--no-compile-reward")
    for flag in flags:
        train(tmp_path / flag, *reward, flag, "--steps", 256, "--cars", 4)
    fast, plain = (
        weights_of(find_model(str(tmp_path / flag), "last").checkpoint.model.graph) for flag in flags
    )
    assert fast["head.weight"] == pytest.approx(plain["head.weight"], abs=1e-6)
