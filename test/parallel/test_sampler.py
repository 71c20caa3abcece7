import os
import random
import signal
from copy import deepcopy

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from parallel import pool_jobs as jobs
from parallel.toys import Counter, Reporter, Talker, Walk, wander

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.paths import truncate_paths
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.sampler import Sampler
from racecar_rl.parallel.transport import JobFailed


def identical(first, second):
    return data_equivalence(list(map(vars, first)), list(map(vars, second)), exact=True)


def recorded(paths, key):
    return {info[key] for path in paths for info in path.policy_infos}


def test_whole_episodes_are_collected_with_a_bounded_overshoot(any_pool):
    totals = []
    with Sampler(any_pool, Walk(), wander) as sampler:
        paths = sampler.sample_paths(1.0, 200, 8, on_progress=totals.append)
    assert 200 <= sum(map(len, paths)) == totals[-1] < 200 + any_pool.size * 8
    assert {path.terminated for path in paths} == {False, True}
    for path in paths:
        places, steps = path.observations["state"]
        assert path.terminated or len(path) == 8
        assert steps.tolist() == list(range(len(path)))
        assert len(path.actions) == len(path.policy_infos) == len(path.env_infos) == len(path)
        reached = np.append(places[1:], path.final_observation["state"][0])
        assert path.rewards.tolist() == (-abs(reached)).tolist()


def test_every_episode_has_the_parameters_just_sent(any_pool):
    with Sampler(any_pool, Counter, Reporter()) as sampler:
        for version, env_params, reward in [(1, None, 1), (2, {"reward": 5}, 5), (3, None, 5)]:
            paths = sampler.sample_paths(version, 40, 3, env_params=env_params, reset_arg={"start": version})
            assert recorded(paths, "parameters") == {version}
            assert recorded(paths, "step") == {1, 2, 3}
            assert len(recorded(paths, "process")) == any_pool.size
            assert {(path.observations[0, 0], path.rewards[0]) for path in paths} == {(version, reward)}
        with pytest.raises(JobFailed, match="rewrad"):
            sampler.sample_paths(4, 1, 1, env_params={"rewrad": 0})


def test_no_two_episodes_are_alike_across_workers_calls_tasks_and_seeds(any_pool):
    paths = []
    for seed in (0, 1):
        with Sampler(any_pool, Walk(), wander, seed=seed) as sampler:
            paths += sampler.sample_paths(1.0, 30, 3) + sampler.sample_paths(1.0, 30, 3)
            paths += [path for task in sampler.sample_tasks([1.0] * 2, [None] * 2, 30, 3) for path in task]
    assert len({path.observations["state"][0][0, 0] for path in paths}) == len(paths)
    assert len({path.actions[0, 0] for path in paths}) == len(paths)


def test_the_reproducible_mode_does_not_depend_on_workers_or_timing(any_pool):
    def sample(sampler):
        paths = [path for _ in range(2) for path in sampler.sample_paths(1.0, 60, 8, reproducible=True)]
        return paths + [
            path for task in sampler.sample_tasks([0.1, 1, 0.5], [None] * 3, 9, 8) for path in task
        ]

    expected = sample(Sampler(Pool(1), Walk(), wander, seed=3))
    with Sampler(any_pool, Walk(delay=0.002), wander, seed=4) as sampler:
        assert not identical(sample(sampler), expected)
        sampler.set_seed(3)
        assert identical(sample(sampler), expected)


def test_inline_sampling_uses_the_callers_objects_and_spares_its_generators():
    env, policy = Counter(), Reporter()
    random.seed(0), np.random.seed(0)
    expected = random.random(), np.random.random()
    random.seed(0), np.random.seed(0)
    with Sampler(Pool(1), env, policy) as sampler:
        sampler.sample_paths("new", 4, 4)
    sampler.terminate_task()
    assert (env.count, policy.parameters, env.closed, policy.closed) == (4, "new", 1, 1)
    assert (random.random(), np.random.random()) == expected


def test_each_task_has_its_own_parameters_reset_argument_and_threshold(any_pool):
    processes = [pid for _, pid, _ in any_pool.run_each(jobs.identify, [()] * any_pool.size)]
    with Sampler(any_pool, Counter, Reporter()) as sampler:
        tasks = sampler.sample_tasks("abcde", [{"start": 100 * task} for task in range(5)], 10, 4)
        with pytest.raises(ValueError, match="2 tasks need as many reset arguments, not 1"):
            sampler.sample_tasks("ab", [None], 10, 4)
    for task, paths in enumerate(tasks):
        assert recorded(paths, "parameters") == {"abcde"[task]}
        assert [path.observations[0, 0] for path in paths] == [100 * task] * 3
    assert [recorded(paths, "process") for paths in tasks[: any_pool.size]] == [{pid} for pid in processes]


def test_ending_one_scope_leaves_another_working(any_pool):
    with Sampler(any_pool, Counter, lambda action, *_: action, scope="evaluation") as evaluation:
        with Sampler(any_pool, Walk, wander, scope="training") as training:
            training.sample_paths(1.0, 5, 5)
        training.terminate_task()
        assert set(map(len, evaluation.sample_paths(1, 5, 5))) == {1}
        assert not any(any_pool.run_each(lambda worker: "training" in worker.state, [()] * any_pool.size))
        with pytest.raises(RacecarError, match="'training' is closed"):
            training.sample_paths(1.0, 5, 5)


def test_a_restarted_worker_has_its_hooks_scope_and_parameters_back():
    def note(worker):
        worker.state.setdefault("hooks", []).append("mine" in worker.state)

    with (
        Pool(2, restarts=1) as pool,
        Sampler(pool, Counter, Reporter(), scope="mine", before=note, after=note) as sampler,
    ):
        victims = recorded(sampler.sample_paths(1, 4, 2, env_params={"reward": 5}), "process")

        def kill_once(total):
            if total == 2:
                os.kill(min(victims), signal.SIGKILL)

        paths = sampler.sample_paths(2, 2000, 2, on_progress=kill_once)
        assert len(recorded(paths, "process") - victims) == 1
        assert recorded(paths, "parameters") == {2}
        assert {path.rewards[0] for path in paths} == {5}
        assert pool.run_each(lambda worker: worker.state["hooks"], [(), ()]) == [[False, True]] * 2


def test_truncation_is_exact_and_leaves_its_input():
    paths = Sampler(Pool(1), Walk, wander, seed=0).sample_paths(1.0, 40, 8)
    before, total = deepcopy(paths), sum(map(len, paths))
    assert truncate_paths(paths, 0) == []
    for samples in range(1, total + 2):
        *whole, last = kept = truncate_paths(paths, samples)
        original = paths[len(whole)]
        assert sum(map(len, kept)) == min(samples, total)
        assert identical(whole, paths[: len(whole)])
        series = last.observations["camera"], last.actions, last.policy_infos, last.env_infos
        assert set(map(len, series)) == {len(last)}
        assert last.final_observation["state"][1] == len(last)
        assert last.terminated == (original.terminated and len(last) == len(original))
    assert identical(paths, before)


def test_observations_of_no_fixed_size_are_listed():
    (path,) = truncate_paths(Sampler(Pool(1), Talker, Reporter()).sample_paths(None, 3, 3), 2)
    assert (path.observations, path.final_observation) == (["a", "aa"], "aaa")
