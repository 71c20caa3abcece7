"""Problems whose answers are known, as for the CPU's learners."""

import numpy as np
import pytest
import torch

from racecar_rl.algorithms.ppo.gpu import GpuPpo
from racecar_rl.errors import RacecarError
from racecar_rl.gpu.runtime import DEVICE
from racecar_rl.policy.architecture import Architecture, Branch
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.training.rollout import Rollout

STEPS, CARS = 4, 64


def learner():
    options = TrainingSettings(cars=CARS, segment_steps=STEPS, batch_size=100, lr=5e-3)
    torch.manual_seed(0)
    return GpuPpo(options, PolicyNetwork(Architecture((Branch("sign", (1,)),), (32,), 2, discrete=True)), 1)


@torch.no_grad()
def rollout(ppo, seed, pay=1.0):
    """Every step is an episode, which pays for naming the sign that the car sees. A few are not driven."""
    torch.manual_seed(seed)
    signs = torch.randint(2, (STEPS + 1, CARS, 1), device=DEVICE) * 2.0 - 1
    policy = torch.distributions.Categorical(
        logits=ppo.actor({"sign": signs[:-1].flatten(0, 1)}).view(STEPS, CARS, 2)
    )
    actions, valid = policy.sample(), torch.rand(STEPS, CARS, device=DEVICE) < 0.9
    rewards = pay * (actions == (signs[:-1, :, 0] > 0)).double()
    steps = signs, actions, policy.log_prob(actions), rewards, valid, valid, valid & False
    return Rollout(0, {"sign": signs[:-1][valid]}, {}, *steps, *np.zeros((3, 0)))


def practise(ppo, updates, remaining=1.0):
    for number in updates:
        ppo.learn(rollout(ppo, number), remaining, number)
    return ppo


def test_it_finds_the_paying_action():
    logits = practise(learner(), range(25)).actor({"sign": torch.tensor([[-1.0], [1.0]], device=DEVICE)})
    assert logits.softmax(dim=1).diagonal().min() > 0.95


def test_annealing_reaches_a_replayed_step():
    ppo = practise(learner(), range(3))
    assert ppo.actor.graph() == practise(ppo, range(3, 5), remaining=0.0).actor.graph()


def test_a_restored_learner_goes_on_as_the_first_would():
    first, second = practise(learner(), range(3)), learner()
    second.restore(first.actor.graph(), first.save())
    mine, theirs = (weights_of(practise(ppo, range(3, 5)).actor.graph()) for ppo in (first, second))
    for name in mine:
        np.testing.assert_allclose(mine[name], theirs[name], atol=1e-4)


def test_divergence_is_found_before_it_becomes_a_checkpoint():
    ppo = learner()
    ppo.learn(rollout(ppo, 0, pay=np.nan), 1.0, 0)
    with pytest.raises(RacecarError, match="diverged"):
        ppo.actor.graph()
