"""Reward files that read DeepRacer's environment, import their neighbours, or are costly to copy."""

import json
import shutil
import textwrap

import pytest

from racecar_rl.errors import InputError
from support.commands import in_process, train

QUICK = ("--steps", 256, "--cars", 4, "--segment-steps", 32)


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(source, name="reward.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip())
        return path

    return write


def trial(reward, *arguments):
    return in_process("check", "--track", "oval", "--reward", reward, *arguments)["trial"]


@pytest.fixture
def witness(write, tmp_path):
    """A reward, and a function that reads what its copies saw in their calls."""
    seen = tmp_path / "seen.txt"
    reward = write(f"""
        import json, os
        AT_IMPORT, told = os.environ.get("WORLD_NAME"), set()
        def reward_function(params):
            names = "WORLD_NAME", "ROLLOUT_IDX", "SAGEMAKER_SHARED_S3_PREFIX"
            line = json.dumps([round(params["track_length"], 1), AT_IMPORT, *map(os.environ.get, names)])
            if line not in told:
                told.add(line)
                with open({str(seen)!r}, "a") as file:
                    file.write(line + "\\n")
            return params["speed"]
    """)
    return reward, lambda: {tuple(json.loads(line)) for line in seen.read_text().splitlines()}


def test_each_car_finds_its_own_track_in_the_environment(witness, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_NAME", "left_over_in_the_shell")
    reward, seen = witness
    tracks = ("--track", "oval", "--track", "harbour")
    lengths = {each["name"]: round(each["length_m"], 1) for each in in_process("check", *tracks)["tracks"]}
    train(tmp_path / "run", *tracks, *QUICK, "--reward", reward, "--name", "demo", "--trace", "all")
    assert seen() == {(length, name, name, "0", "demo") for name, length in lengths.items()}


def test_a_replayed_trace_has_its_track_in_the_environment(write, tmp_path):
    train(tmp_path / "run", "--track", "oval", "--steps", 256, "--episodes-per-iteration", 4)
    trace = min((tmp_path / "run").rglob("training-simtrace/*.csv"))
    reward = write("import os\nreward_function = lambda params: os.environ.get('WORLD_NAME') == 'oval'")
    scores = in_process("replay", trace, "--track", "oval", "--reward", reward)["rewards"]
    assert min(score["new_reward"] for score in scores) > 0


def test_each_worker_has_its_own_rollout_index(witness, tmp_path):
    reward, seen = witness
    train(tmp_path / "run", "--track", "oval", *QUICK, "--reward", reward, "--workers", 2)
    assert {index for *_, index, _ in seen()} == {"0", "1"}


def test_training_parameters_come_from_rospy_as_in_deepracer(write):
    reward = write("""
        import os, rospy
        assert (rospy.get_param("WORLD_NAME"), rospy.get_param("/RACE_TYPE")) == ("oval", "OBJECT_AVOIDANCE")
        assert rospy.get_param("NOTHING", None) is None and "RACE_TYPE" not in os.environ
        reward_function = lambda params: float(rospy.get_param("NUMBER_OF_OBSTACLES", 0))
    """)
    assert trial(reward, "--race-type", "OBJECT_AVOIDANCE", "--obstacles", 2)["overall"]["max"] == 2


def test_relative_imports_give_each_car_its_own_modules(write):
    write("ONE = 1", "mine/__init__.py")
    write("from ..numbers import TEN\nfrom .. import reward\ncalls = []", "mine/parts/lane.py")
    write("TEN = 10", "mine/numbers.py")  # also the name of a standard module
    reward = write(
        """
        from . import ONE
        from .parts import lane
        from custom_files.parts.lane import calls as same
        calls = []
        def reward_function(params):
            calls.append(1), same.append(1)
            return ONE + lane.TEN + len(lane.calls) - len(lane.reward.calls)
        """,
        "mine/reward.py",
    )
    overall = trial(reward, "--track", "harbour")["overall"]
    assert overall["min"] == overall["max"] == 11


def test_the_files_that_a_reward_lists_are_all_that_its_copy_needs(write, tmp_path, monkeypatch):
    write("GAIN = 2", "project/mine/parts/gain.py")
    write("3", "project/mine/beside.txt")
    write("5", "project/data/speed.txt")
    write("7", "project/mine/.secret")
    write("unused", "project/mine/notes.txt")
    reward = write(
        """
        import os, pathlib, numpy, shapely
        from .parts.gain import GAIN
        here = pathlib.Path(__file__).parent
        if (here / ".secret").exists():
            (here / ".secret").read_text()
        (here / "scratch.txt").write_text("1")
        value = GAIN * int((here / "beside.txt").read_text()) * int((here / "scratch.txt").read_text())
        reward_function = lambda params: value * numpy.loadtxt("data/speed.txt")
        """,
        "project/mine/reward.py",
    )
    monkeypatch.chdir(tmp_path / "project")
    files = trial(reward)["files"]
    assert list(files) == ["_working_directory/data/speed.txt", "beside.txt", "parts/gain.py"]
    for name, path in (files | {"reward_function.py": reward}).items():
        shutil.copy(path, write("", f"copy/{name}"))
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(tmp_path / "project")
    again = trial(tmp_path / "copy/reward_function.py")
    assert (again["overall"]["min"], list(again["files"])) == (30, list(files))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("params['distance_from_centre']", "Did you mean distance_from_center?"),
        ("len(os.environ['DR_WORLD_NAME'])", "Did you mean WORLD_NAME?"),
    ],
)
def test_a_misspelt_key_gets_a_close_match(write, line, hint):
    with pytest.raises(InputError, match="line 3: KeyError") as raised:
        trial(write(f"import os\ndef reward_function(params):\n    return {line}"))
    assert hint in str(raised.value)


def test_a_misspelt_key_that_raises_nothing_is_named(write):
    reward = write("""
        def reward_function(p):
            p["speeds"] = [p["speed"]]
            if p["x"] > 1000:
                return p["is_off_track"]
            return p["speeds"][0] + p.get("Progress", 0) + p.get("my_own_bonus", 0)
    """)
    assert [note for note in in_process("check", "--reward", reward)["notes"] if "params" in note] == [
        "reward.py, line 4 reads 'is_off_track', which params never has. Did you mean is_offtrack?",
        "reward.py, line 5 reads 'Progress', which params never has. Did you mean progress?",
    ]


@pytest.mark.parametrize(
    ("setup", "call", "tracks", "cars"),
    [
        ("import scipy.interpolate", "1", (), None),
        ("table = b'x' * 24_000_000", "1", (), 16),
        ("table = b'x' * 24_000_000", "1", ("--track", "harbour"), 8),
        ("import functools; table = functools.cache(lambda: b'x' * 24_000_000)", "table()[0]", (), 16),
    ],
)
def test_the_trial_finds_how_many_copies_fit_in_memory(write, setup, call, tracks, cars):
    assert trial(write(f"{setup}\nreward_function = lambda params: {call}"), *tracks)["cars"] == cars


def test_a_slow_import_limits_the_cars(write):
    reward = write("""
        import time
        began = time.process_time()
        while time.process_time() < began + 0.16:
            pass
        reward_function = lambda params: 1
    """)
    settings = in_process("check", "--reward", reward)["settings"]
    assert (settings["cars"], settings["segment_steps"]) == (64, 32)


def test_training_and_its_evaluations_make_only_the_copies_that_fit(write, tmp_path):
    scored = tmp_path / "scored.txt"
    reward = write(f"""
        table, calls = b"x" * 6_000_000, 0
        def reward_function(params):
            global calls
            if (calls := calls + 1) == 2:  # a copy that is only measured gets one call
                with open({str(scored)!r}, "a") as file:
                    file.write("x")
            return params["speed"]
    """)
    options = ("--steps", 64, "--segment-steps", 4, "--min-eval-trials", 70, "--reward-processes", 1)
    train(tmp_path / "run", "--track", "oval", "--reward", reward, *options)
    assert len(scored.read_text()) == 1 + 64 + 64  # the trial, training and evaluation
