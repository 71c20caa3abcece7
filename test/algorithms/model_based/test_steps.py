"""One step of each kind of worker."""

from dataclasses import replace

import numpy as np
import pytest

from racecar_rl.algorithms.model_based.data_worker import DataWorker
from racecar_rl.algorithms.model_based.learning_workers import ImaginedWorld, ModelWorker, PolicyWorker
from racecar_rl.algorithms.model_based.messages import Fitted, Improved, Origin, manifest_of
from racecar_rl.algorithms.model_based.replay_buffer import joined
from racecar_rl.policy.model import Model
from racecar_rl.policy.state.imagination import INPUTS, Imagination
from racecar_rl.policy.state.perception import CHANGES, MOTION, VIEW
from racecar_rl.policy.state.perceptron import Dynamics, perceptron_graph
from racecar_rl.policy.state.policies import Mpc
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.training.run_setup import open_for_training

SMALL = {"track": "oval", "episode_steps": 20, "imagined_rollouts": 8, "imagined_steps": 5, "model_epochs": 3}


@pytest.fixture(scope="module")
def job_with(tmp_path_factory):
    with open_for_training(
        SMALL | {"algorithm": "me-trpo", "out": str(tmp_path_factory.mktemp("run"))}
    ) as job:
        yield lambda **options: replace(job, settings=job.settings.model_copy(update=options))


def driver(job):
    return DataWorker(job, Origin(), BuiltinSimulator())


def steering(share):
    """A policy's graph that always steers by that share of the range, at the middle speed."""
    return perceptron_graph({"0.weight": np.zeros((VIEW, 2)), "0.bias": np.array([[share, 0.0]])}, "tanh")


def angles(result):
    """Of each episode's last step, in degrees."""
    return [round(float(lap.rows["steering_deg"][-1])) for lap in result.laps]


def constant_members(forward):
    """An ensemble whose member i always moves the car `forward[i]` metres."""
    bias = np.zeros((len(forward), 1, CHANGES))
    bias[:, 0, 0] = forward
    graph = perceptron_graph({"0.weight": np.zeros((len(forward), INPUTS, CHANGES)), "0.bias": bias}, "silu")
    return Fitted(graph, np.ones((1, len(MOTION))), np.array([[0, 3]]))


def test_a_data_worker_drives_its_episodes_with_the_last_policy_that_came(job_with):
    worker = driver(job_with(episodes_per_iteration=2))
    left, right = (Improved(steering(share), (0.0, 0.0)) for share in (0.1, -0.1))
    results = [worker.step(weights, 100) for weights in (left, None, right)]
    assert list(map(angles, results)) == [[3, 3], [3, 3], [-3, -3]]
    inputs, changes, starts = results[-1].message
    assert (inputs.shape[1], changes.shape, len(starts)) == (INPUTS, (len(inputs), CHANGES), 2)
    assert inputs[:, -2] == pytest.approx(-3) and changes[:, 0].sum() > 1  # the command, and metres forward


def test_mb_mpo_drives_a_random_subset_of_its_tasks_and_none_twice(job_with):
    worker = driver(job_with(episodes_per_iteration=3))
    policies = Improved(steering(0), (0.0, 0.0), [steering(task / 30) for task in (1, 2, 3, 4)])
    subsets = {frozenset(angles(worker.step(policies, 100))) for _ in range(6)}
    assert len(subsets) > 1 and all(len(subset) == 3 and subset < {1, 2, 3, 4} for subset in subsets)


@pytest.mark.parametrize("kind", ["random", "sinusoid"])
def test_a_warm_up_moves_both_actions_and_is_the_same_in_parts(job_with, kind):
    whole = driver(job_with(warm_up=kind)).step(None, 100, warm_up=100).message
    worker, parts, left = driver(job_with(warm_up=kind)), [], 100
    while left:
        parts.append(worker.step(None, left, warm_up=20))
        left -= parts[-1].figures["real_steps"]
    assert len(parts) > 2 and np.array_equal(joined([x.message for x in parts], 100).inputs, whole.inputs)
    assert (np.ptp(whole.inputs[:, -2:], axis=0) > (50, 0.9)).all()  # of 60 degrees and 1 m/s


@pytest.mark.parametrize("pace", [0, 1000])
def test_pacing_sleeps_for_what_is_left_of_the_steps_really_driven(job_with, monkeypatch, pace):
    worker, sleeps = driver(job_with(pace=pace, episode_steps=200)), []
    monkeypatch.setattr(worker.cancelled, "wait", sleeps.append)
    result = worker.step(Improved(steering(1), (0.0, 0.0)), 200)
    steps = result.figures["real_steps"]
    assert steps < 50  # it left the track
    assert sleeps == [pytest.approx(pace * steps / 15 - result.seconds["step"] if pace else 0)]


@pytest.mark.parametrize(
    ("flags", "sync"),
    [({}, "sync"), ({"pace": 0.5}, "sync"), ({"pace": 1}, "async"), ({"pace": 1, "sync": "sync"}, "sync")],
)
def test_driving_in_real_time_makes_asynchronous_learning_the_default(flags, sync):
    assert resolve_training({"algorithm": "mpc"} | flags).settings.sync == sync


def test_a_model_worker_takes_all_that_waits_and_trains_an_epoch_a_step_until_it_blocks(job_with):
    data, worker = driver(job_with()), ModelWorker(job_with(), Origin())
    batches = [data.step(None, 40, warm_up=40).message for _ in range(2)]
    results = [worker.step(batches, push=True), worker.step(None, push=False), worker.step(None, push=False)]
    assert results[0].figures["received"] == sum(len(batch.inputs) for batch in batches)
    assert [x.figures["reuse"] for x in results] == pytest.approx([0.8, 1.6, 2.4], rel=0.07)
    assert [(x.message is not None, x.blocked) for x in results] == [
        (True, False),
        (False, False),
        (True, True),
    ]
    assert not worker.step(batches[:1], push=False).blocked


def test_the_pushed_ensemble_carries_the_scale_of_the_newest_data(job_with):
    batch, worker = driver(job_with()).step(None, 40, warm_up=40).message, ModelWorker(job_with(), Origin())
    for offset, mean in ((0, 0), (20, 10)):
        graph = worker.step([batch._replace(changes=batch.changes + offset)], push=True).message.graph
        assert Dynamics(graph).mean(batch.inputs).mean() == pytest.approx(mean, abs=3)


def test_a_policy_worker_makes_one_update_a_step_in_the_last_ensemble_that_came(job_with):
    worker = PolicyWorker(job_with(), Origin())
    fitted = constant_members([0.01] * 4), None, constant_members([0.03] * 4)
    results = [worker.step(each, push=True) for each in fitted]
    first, second, third = (result.figures["imagined_return"] for result in results)
    assert third > max(first, second) + abs(first - second)
    assert len({result.message.graph for result in results}) == 3
    assert all(0 < result.figures["kl_after"] <= 0.02 and not result.blocked for result in results)


@pytest.mark.parametrize("algorithm", ["me-trpo", "mb-mpo"])
def test_imagined_cars_change_members_at_each_step_except_in_mb_mpo(job_with, algorithm):
    world = ImaginedWorld(job_with(algorithm=algorithm, imagined_starts="episodes"), np.random.default_rng(0))
    world.adopt(constant_members([0.01, 0.02, 0.03, 0.04]))
    world.reset(8)
    cars, moves = world._imagination.cars, []
    assert cars["arc"] == pytest.approx(3, abs=0.15)  # where the real episode began, but at the nose
    for _ in range(5):
        x, y = cars["x"].copy(), cars["y"].copy()
        world.step(np.zeros((8, 2)))
        moves.append(np.rint(100 * np.hypot(cars["x"] - x, cars["y"] - y)))
    assert set(np.ravel(moves)) == {1, 2, 3, 4}
    assert (np.array(moves) == [1, 1, 2, 2, 3, 3, 4, 4]).all() == (algorithm == "mb-mpo")


def test_mpc_discounts_a_plans_rewards_and_averages_them_over_its_particles(job_with):
    world = ImaginedWorld(job_with(imagined_starts="episodes"), np.random.default_rng(0))
    world.adopt(fitted := constant_members([0.01, 0.02, 0.03, 0.04]))
    world.reset(1)
    car = world._imagination.cars

    def scores(steps=2, **options):
        """Of 200 equal plans."""
        policy = Mpc(Model(manifest_of(job_with(algorithm="mpc", **options)), fitted.graph))
        return policy._score(Imagination(world._courses, "progress"), car, np.zeros((1, 200, steps, 2)))[0]

    first, both = scores(1)[0], scores(discount_factor=1)[0]
    assert both > first > 0 and scores(discount_factor=0.5) == pytest.approx(first + (both - first) / 2)
    few, many = (scores(discount_factor=1, particles=count) for count in (2, 32))
    assert many.mean() == pytest.approx(both, rel=0.02) and few.std() > 2 * many.std() > 0
