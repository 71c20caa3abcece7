import os
import signal
import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit
from parallel.toys import Counter, Talker, Walk
from parallel.watching import Family, shared_batches

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.executor import Executor
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import JobFailed, WorkerLost
from support.commands import wait_until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="shared memory needs Linux")


def history(envs, seed):
    rng, count = np.random.default_rng(0), envs.num_envs
    results = [envs.reset(seed=seed)]
    for step in range(40):
        results.append(envs.step(rng.uniform(-1, 1, (count, 1)).astype(np.float32)))
        if step == 17:
            results.append(envs.reset(options={"reset_mask": np.arange(count) % 2 == 0}))
    envs.close()
    return results


def identical(first, second):
    return data_equivalence(first, second, exact=True)


@pytest.mark.parametrize("count", [3, 5, 10])
def test_results_are_those_of_the_serial_twin_whichever_worker_is_first(any_pool, count):
    expected = history(Executor(Pool(1), Walk(), count, 6), seed=1)
    assert identical(history(Executor(any_pool, Walk(delay=0.002), count, 6), seed=1), expected)
    assert not identical(history(Executor(Pool(1), Walk(), count, 6), seed=2), expected)
    steps = [result for result in expected if len(result) == 5]
    assert any(step[2].any() for step in steps) and any(step[3].any() for step in steps)


def test_results_are_those_of_gymnasium(any_pool):
    make = partial(gymnasium.make, "Pendulum-v1")
    theirs = SyncVectorEnv([lambda: TimeLimit(make(), 6)] * 3, autoreset_mode=AutoresetMode.SAME_STEP)
    ours = Executor(any_pool, make, 3, 6)
    for name in ("observation_space", "action_space", "single_observation_space", "single_action_space"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
    assert identical(history(ours, [4, 5, 6]), history(theirs, [4, 5, 6]))


@pytest.mark.parametrize(("count", "blocks"), [(10, [3, 3, 3, 1]), (5, [2, 2, 1])])
@pytest.mark.parametrize("any_pool", [4], indirect=True)
def test_blocks_are_contiguous(any_pool, count, blocks):
    with Executor(any_pool, Counter, count) as envs:
        processes = envs.call("process")
    assert list(processes) == list(np.repeat(list(dict.fromkeys(processes)), blocks))


def test_no_two_environments_share_a_stream(any_pool):
    (env := Walk()).reset(seed=0)
    starts = []
    for seed in (None, None, 7, 8):
        with Executor(any_pool, env, 4) as envs:
            starts += envs.reset(seed=seed)[1]["start"].tolist()
    assert len(set(starts)) == 16


def test_the_limit_fires_on_its_step_as_truncated_with_the_final_observation(any_pool):
    with Executor(any_pool, Counter, 2, max_path_length=3) as envs:
        envs.reset()
        steps = [envs.step([0, int(step == 0)]) for step in range(6)]
    observations, _, terminated, truncated, infos = zip(*steps, strict=True)
    assert np.hstack(observations).tolist() == [[1, 2, 0, 1, 2, 0], [0, 1, 2, 0, 1, 2]]
    assert np.argwhere(terminated).tolist() == [[0, 1]]
    assert np.argwhere(truncated).tolist() == [[2, 0], [3, 1], [5, 0]]
    assert [infos[step]["final_obs"][env] for step, env in [(0, 1), (2, 0), (3, 1)]] == [1, 3, 3]
    assert infos[1] == {}


def test_the_final_observation_survives_an_environment_that_reuses_its_buffers(any_pool):
    with Executor(any_pool, Walk, 2, max_path_length=1) as envs:
        envs.reset()
        _, rewards, _, _, infos = envs.step(np.zeros((2, 1), np.float32))
    assert [-abs(final["state"][0][0]) for final in infos["final_obs"]] == rewards.tolist()


def test_a_masked_reset_leaves_the_others_and_their_counters(any_pool):
    with Executor(any_pool, Counter, 3, max_path_length=2) as envs:
        envs.reset()
        envs.step([0, 0, 0])
        observations, _ = envs.reset(options={"reset_mask": [False, True, False], "start": 50})
        assert observations.ravel().tolist() == [1, 50, 1]
        assert envs.step([0, 0, 0])[3].tolist() == [True, False, True]


def test_observations_of_no_fixed_size_are_sent(any_pool):
    with Executor(any_pool, Talker, 3) as envs:
        envs.reset()
        assert envs.step([0, 1, 0])[0] == ("aa", "a", "aa")


def test_misuse_is_refused_and_spares_the_pool(any_pool):
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        Executor(any_pool, lambda: 1 / 0, 2, scope="mine")
    with Executor(any_pool, Counter, 2, scope="mine") as envs:
        with pytest.raises(ValueError, match="'mine' is in use"):
            Executor(any_pool, Counter, 2, scope="mine")
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step([0, 0])
        with pytest.raises(ValueError, match="2 booleans"):
            envs.reset(options={"reset_mask": [0, 1]})
        envs.reset()
        with pytest.raises(ValueError, match="as many actions, not 3"):
            envs.step([0, 0, 0])
    with pytest.raises(RacecarError, match="closed"):
        envs.reset()


@on_linux
def test_observations_are_in_shared_memory_until_close():
    with Pool(2) as pool:
        with Executor(pool, Counter, 2) as envs:
            envs.reset()
            holders = ["self", *envs.call("process")]
            assert all(map(shared_batches, holders))
        assert not any(map(shared_batches, holders))


@on_linux
def test_a_killed_worker_raises_and_leaks_nothing():
    with Executor(Pool(2, timeout=None), Counter, 4) as envs:
        envs.reset()
        processes = envs.call("process")
        os.kill(processes[-1], signal.SIGKILL)
        with pytest.raises(WorkerLost, match="Worker 1 ended with signal 9"):
            envs.step([0] * 4)
    assert not shared_batches()
    for process in processes:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_restarted_worker_truncates_its_own_episodes_only():
    with Pool(2, restarts=1) as pool, Executor(pool, Counter, 4) as envs:
        envs.reset(options={"start": 10})
        os.kill(envs.call("process")[-1], signal.SIGKILL)
        observations, rewards, _, truncated, infos = envs.step([0] * 4)
        assert observations.ravel().tolist() == [11, 11, 0, 0]
        assert rewards.tolist() == [1, 1, 0, 0]
        assert truncated.tolist() == infos["worker_restarted"].tolist() == [False, False, True, True]
        assert infos["final_obs"].tolist() == [None, None, 10, 10]
        assert envs.step([0] * 4)[0].ravel().tolist() == [12, 12, 1, 1]
        os.kill(envs.call("process")[0], signal.SIGKILL)
        with pytest.raises(WorkerLost, match="Worker 0"):
            envs.step([0] * 4)


SCRIPT = """
import enum, signal, gymnasium, numpy as np
from racecar_rl.parallel.executor import Executor
from racecar_rl.parallel.pool import Pool

signal.signal(signal.SIGINT, signal.default_int_handler)
Mood = enum.Enum("Mood", "CALM")

class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(0, 1, (1,))
    def reset(self, seed=None, options=None):
        return np.float32([0]), {"mood": Mood.CALM}
    def step(self, action):
        return action, 0, False, False, {}

with Pool(2) as pool, Executor(pool, lambda: Mine(), 2) as envs:
    print(envs.reset()[1]["mood"][1] is Mood.CALM, flush=True)
    while True:
        envs.step(envs.action_space.sample())
"""


@on_linux
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_script_runs_its_own_classes_and_leaves_nothing_however_it_ends(tmp_path, how):
    family = Family()
    with family.script(tmp_path, SCRIPT) as script:
        assert script.stdout.readline() == "True\n"
        assert len(family.living()) == 4  # with the guardian
        assert (
            sum(bool(shared_batches(pid)) for pid in family.living()) == 3
        )  # which has no name, so it goes with them
        script.send_signal(how)
        wait_until(lambda: not family.living())


def test_arrays_are_writable_on_both_sides(any_pool):
    (result,) = any_pool.run_map(lambda _, array: np.add(array, 1, out=array), [(np.zeros(10**6),)])
    result += 1
    assert result.sum() == 2 * 10**6
