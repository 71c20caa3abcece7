"""The compiled update, whose gradients are worked out by hand, against PyTorch's."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from racecar_rl.algorithms.ppo.dense import DensePpo
from racecar_rl.algorithms.ppo.learner import Ppo
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.training import TrainingSettings
from support.rollouts import rollout_of

STEPS, CARS, FEATURES = 10, 45, 7


def experience(random, ppo):
    valid, ending = random.random((STEPS, CARS)) > 0.1, random.random((STEPS, CARS))
    inputs = {
        "FRONT_FACING_CAMERA": random.integers(256, size=(valid.sum(), 22, 40, 1), dtype=np.uint8),
        "LIDAR": random.random((valid.sum(), 64), np.float32),
    }
    is_discrete = ppo.actor.discrete
    actions = random.integers(5, size=valid.shape) if is_discrete else random.normal(size=(*valid.shape, 2))
    outputs = ppo.actor({name: torch.from_numpy(x) for name, x in inputs.items()})
    log_probabilities = random.choice(np.float32([-0.5, -0.1, 0.1, 0.5]), valid.shape)  # so that some clip
    log_probabilities[valid] += ppo._score(outputs, torch.from_numpy(actions[valid]))[0].numpy(force=True)
    return rollout_of(
        random.exponential(size=valid.shape) ** 2 * valid,
        inputs=inputs,
        features=random.standard_normal((STEPS + 1, CARS, FEATURES), np.float32),
        actions=actions if is_discrete else actions.astype(np.float32),
        log_probabilities=log_probabilities,
        valid=valid,
        terminated=valid & (ending < 0.1),
        truncated=valid & (ending > 0.9),
    )


@pytest.mark.parametrize(
    ("kind", "discrete", "options"),
    [
        ("compact", True, {"batch_size": 200}),
        ("shallow", False, {"batch_size": 50, "loss_type": "huber", "critic_sizes": (20, 9, 33)}),
    ],
)
def test_it_takes_the_same_steps_and_saves_the_same_state(kind, discrete, options):
    layers = architecture(replace(DEFAULT_METADATA, sensors=("FRONT_FACING_CAMERA", "LIDAR")), kind)
    layers = replace(layers, discrete=discrete, outputs=5 if discrete else 2)
    settings, random = TrainingSettings(entropy=0.3, lr=1e-4, **options), np.random.default_rng(0)
    dense, plain = DensePpo(settings, layers, FEATURES), Ppo(settings, PolicyNetwork(layers), FEATURES)
    plain.restore(dense.actor.graph(), dense.save())

    def state(learner):
        return {name: np.array(x) for name, x in (learner.save() | weights_of(learner.actor.graph())).items()}

    before = state(dense)
    for number in range(2):
        rollout = experience(random, plain)
        figures = plain.update(rollout, 0.5, np.random.default_rng([settings.seed, number]))
        assert dense.learn(rollout, 0.5, number) == pytest.approx(figures, rel=1e-3)
    ours, theirs = state(dense), state(plain)
    assert ours.keys() == theirs.keys()
    for name, right in theirs.items():
        assert np.linalg.norm(ours[name] - right) <= 0.01 * np.linalg.norm(right - before[name]), name

    again = DensePpo(settings, layers, FEATURES)
    again.restore(plain.actor.graph(), plain.save())
    np.testing.assert_equal(state(again), theirs)
