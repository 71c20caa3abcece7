"""What a user's reward file can rely on."""

import logging
import os

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.host.output import MAX_OUTPUT
from racecar_rl.race.rewards.interface import RewardError

COUNTER = """
calls = 0
def reward_function(params):
    global calls
    calls += 1
    return calls
"""
EIGHTEEN_CALLS = [list(range(1, 19))] * 3


def returning(expression, preamble=""):
    return f"{preamble}\ndef reward_function(params):\n    return {expression}\n".encode()


def test_each_car_keeps_its_own_instance_across_episodes(score):
    assert score(COUNTER).tolist() == EIGHTEEN_CALLS


def test_scenes_and_tracks_have_instances_of_their_own(load, drive, oval):
    reward = load(COUNTER, tracks=[oval, oval])
    steps = drive(30, worlds=1, tracks=[oval, oval])
    assert reward(steps)[9::10].ravel().tolist() == [9, 9, 18]
    assert reward(steps, "evaluation")[9::10].ravel().tolist() == [9, 9, 18]
    assert reward(steps)[9::10].ravel().tolist() == [27, 18, 36]


@pytest.mark.parametrize("first_step", [2, 1, 0])
def test_one_call_for_each_driven_step_in_order(score, first_step):
    episode = list(range(first_step, first_step + 9))
    assert score(returning("params['steps']"), first_step=first_step).tolist() == [episode * 2] * 3


def test_a_batch_with_nothing_driven_scores_nothing(load, drive):
    assert not load(COUNTER)(drive(1)).any()


def test_writing_into_params_affects_no_other_call(score, oval):
    source = """
    def reward_function(params):
        size = len(params) + len(params["waypoints"]) + len(params["objects_speed"])
        params["waypoints"].pop(), params["objects_speed"].append(1), params.pop("x")
        return size
    """
    assert (score(source) == 27 + len(oval.rows)).all()


def test_files_beside_it_are_imported_for_each_instance(save, score):
    save(COUNTER.replace("\n", "\r\n").encode("utf-16"), "counter.py")
    save(COUNTER, "lib/late.py")
    source = """
    import counter
    def reward_function(params):
        from lib import late
        return (counter.reward_function(params) + late.reward_function(params)) / 2
    """
    assert score(source).tolist() == EIGHTEEN_CALLS


def test_libraries_and_dataclasses_work(score):
    preamble = "import dataclasses, shapely.geometry as g\n@dataclasses.dataclass\nclass A:\n    b: 'int' = 2"
    assert (score(returning("g.Point(0, 0).distance(g.Point(3, 4)) * A().b", preamble)) == 10).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_editors_file(score, encoding):
    assert score(f"# 30\xb0{COUNTER}".replace("\n", "\r\n").encode(encoding)).tolist() == EIGHTEEN_CALLS


@pytest.mark.parametrize(
    ("preamble", "now"),
    [
        ("import time", "time.sleep(600) or time.time() - 1.7e9"),
        ("from time import time", "time() - 1.7e9"),
        ("import time as t", "(t.monotonic() + t.perf_counter_ns() / 1e9) / 2"),
        ("from datetime import datetime", "datetime.now().timestamp() - 1.7e9"),
        ("import rospy", "rospy.get_time()"),
    ],
)
def test_time_is_simulated(score, preamble, now):
    steps = np.array([*range(2, 11), *range(12, 21)])
    assert score(returning(now, preamble)) == pytest.approx(np.tile(steps / 15, (3, 1)), abs=1e-5)


def test_two_readings_of_the_clock_differ(score):
    assert (score(returning("-time.time() + time.time()", "import time")) > 0).all()


def test_time_goes_on_when_a_scene_restarts_with_other_cars(load, drive):
    reward = load(returning("params['sim_time']"))
    times = np.concatenate([reward(drive(10, worlds), "evaluation")[1:, 0, 0] for worlds in (2, 5, 1)])
    assert np.diff(times) == pytest.approx(1 / 15)


RANDOM = returning(
    "start + random.gauss(0, 1) + np.random.rand() + stream.random()",
    "import random, numpy as np\nstart, stream = random.random(), np.random.default_rng()",
)


def test_random_streams_follow_the_seed_and_the_car_only(score):
    alone = score(RANDOM)
    assert len(np.unique(alone)) == alone.size
    assert np.array_equal(score(RANDOM, reward_processes=2), alone)
    assert not np.isin(score(RANDOM, seed=1), alone).any()


def test_batches_may_be_cut_anywhere(load, drive):
    steps, reward = drive(), load(RANDOM)
    parts = [reward(Steps(steps.rows[part], steps.objects[part])) for part in (np.s_[:7], np.s_[7:])]
    assert np.array_equal(np.concatenate(parts), load(RANDOM)(steps))


@pytest.mark.parametrize(("work", "processes"), [(0, 1), (100_000, 2)])
def test_only_a_slow_function_is_spread(load, drive, monkeypatch, work, processes):
    monkeypatch.setattr("racecar_rl.race.rewards.file.usable_cores", lambda: 2)
    monkeypatch.setattr("racecar_rl.race.rewards.file._WORTH_A_PROCESS", 2e-4)
    source = COUNTER.replace("global calls", f"global calls; sum(range({work}))")
    reward = load(source, reward_processes=None)
    assert reward(drive(40))[-1].ravel().tolist() == [36] * 3
    assert reward.processes == processes


def test_its_processes_are_light_and_end_on_close(load, drive):
    reward = load(
        returning("os.getpid() / 1e3 * ('numba' not in sys.modules)", "import os, sys"), reward_processes=2
    )
    first, second, third = np.rint(1e3 * reward(drive())[-1].ravel()).astype(int)
    assert 0 < first == third != second
    reward.close()
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)


def test_one_cars_output_is_kept_and_tagged(load, drive, capfd):
    source = """
    import logging, sys
    logging.basicConfig(level=logging.DEBUG, format="%(message)s", force=True)
    log = logging.getLogger("mine")
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.propagate = False
    print("hello")
    def reward_function(params):
        sys.stderr.write("a\\n"), logging.debug("b"), log.info("c")
        return 1
    """
    reward, level = load(source), logging.root.level
    reward(drive(3))
    calls = [f"[episode 0, step {step}] {letter}" for step in (2, 3) for letter in "abc"]
    assert reward.take_output().splitlines() == ["[import] hello", *calls]
    reward(drive(3), "evaluation")
    assert reward.take_output() == ""
    assert (capfd.readouterr(), logging.root.level) == (("", ""), level)


def test_output_is_capped(load, drive):
    reward = load(returning("print('x' * 100_000) or 1"))
    reward(drive())
    output = reward.take_output()
    assert 0.9 * MAX_OUTPUT < len(output) < MAX_OUTPUT + 100
    assert "dropped" in output.splitlines()[-1]
    reward(drive())
    assert reward.take_output() == ""


def test_a_file_may_close_its_streams(score):
    assert (score(returning("1", "import sys; sys.stdout.close(); sys.stderr = None")) == 1).all()


@pytest.mark.parametrize(("result", "value"), [("True", 1), ("np.float32(0.5)", 0.5), ("-1e5", -1e5)])
def test_results_pass_through_float(score, result, value):
    assert (score(returning(result, "import numpy as np")) == value).all()


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("params['sped']", "KeyError: 'sped'"),
        ("return None", "It returned None"),
        ("return float('nan')", "It returned nan"),
        ("return 100_001", "It returned 100001, not a number from -100,000 to 100,000"),
        ("return 10**400", "It returned 1000"),
        ("return [1]", "It returned [1]"),
        ("raise SystemExit(3)", "It called sys.exit(3)"),
        ("input()", "EOFError"),
        ("while True: pass", "It was still running after 0.5 s"),
        ("__import__('threading').Event().wait()", "It was still running after 0.5 s"),
    ],
)
def test_a_failure_names_the_line_the_cause_and_the_place(load, drive, statement, cause):
    source = f"""
    def reward_function(params):
        if params.pop("steps") == 5:
            {statement}
        return 1
    """
    with pytest.raises(RewardError) as caught:
        load(source, patience=0.5)(drive())
    message = str(caught.value)
    assert f"reward.py, line 3: {cause}" in message
    assert statement in message
    assert "of oval, at step 5 of episode 0" in message
    assert (caught.value.params["steps"], len(caught.value.params)) == (5, 27)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\ndef reward_function(params)\n    return 1", "line 2: SyntaxError"),
        ("import no_such_module", "line 1: ModuleNotFoundError"),
        ("import broken", r"(?s)broken.py, line 1: ZeroDivisionError.*called from .*reward.py, line 1"),
        ("import sys\nsys.exit()", "line 2: It called sys.exit"),
        ("while True: pass", "line 1: It was still running"),
        ("def reward_funtion(params): return 1", "no function reward_function.*reward_funtion"),
        ("", "no function reward_function"),
        ("def reward_function(): return 1", "takes 0 positional arguments"),
        ("import os\nos._exit(9)", "reward.py: the process that ran it ended with exit status 9"),
        (b"\x80\x04\x00\x00", "not a text file"),
    ],
)
def test_a_file_that_cannot_run(save, load, drive, source, message):
    save("1 / 0", "broken.py")
    with pytest.raises(InputError, match=message):
        load(source, patience=0.5)(drive())


def test_a_hang_that_catches_everything_is_ended_too(load, drive, capfd):
    source = """
    import threading
    def reward_function(params):
        while True:
            try: threading.Event().wait()
            except: pass
    """
    with pytest.raises(RewardError, match="hung where it could not be interrupted"):
        load(source, patience=0.5)(drive())
    assert 'reward.py", line 4' in capfd.readouterr().err
