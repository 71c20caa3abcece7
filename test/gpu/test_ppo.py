"""Problems whose answers are known, as for the CPU's learners."""

import numpy as np
import pytest
import torch

from racecar_rl.errors import RacecarError
from racecar_rl.gpu.ppo import GpuPpo
from racecar_rl.gpu.runtime import DEVICE
from racecar_rl.learn.segment import Segment
from racecar_rl.policy.architecture import Architecture, Branch
from racecar_rl.policy.graph import weights_of
from racecar_rl.settings.learning import LearningOptions

STEPS, CARS = 4, 64


def learner():
    options = LearningOptions(cars=CARS, segment_steps=STEPS, batch_size=100, lr=5e-3)
    return GpuPpo(options, Architecture((Branch("sign", (1,)),), (32,), 2, discrete=True), features=1, seed=0)


@torch.no_grad()
def segment(ppo, seed, pay=1.0):
    """Every step is an episode, which pays for naming the sign that the car sees. A few are not driven."""
    torch.manual_seed(seed)
    signs = torch.randint(2, (STEPS + 1, CARS, 1), device=DEVICE) * 2.0 - 1
    policy = torch.distributions.Categorical(
        logits=ppo.actor({"sign": signs[:-1].flatten(0, 1)}).view(STEPS, CARS, 2)
    )
    actions, valid = policy.sample(), torch.rand(STEPS, CARS, device=DEVICE) < 0.9
    rewards = pay * (actions == (signs[:-1, :, 0] > 0)).double()
    steps = signs, actions, policy.log_prob(actions), rewards, valid, valid, valid & False
    return Segment(0, {"sign": signs[:-1][valid]}, {}, *steps, *np.zeros((3, 0)))


def practise(ppo, updates, annealing=1.0):
    for number in updates:
        ppo.learn(segment(ppo, number), annealing, number)
    return ppo


def test_it_finds_the_paying_action():
    logits = practise(learner(), range(25)).actor({"sign": torch.tensor([[-1.0], [1.0]], device=DEVICE)})
    assert logits.softmax(dim=1).diagonal().min() > 0.95


def test_annealing_reaches_a_replayed_step():
    ppo = practise(learner(), range(3))
    assert ppo.graph() == practise(ppo, range(3, 5), annealing=0.0).graph()


def test_a_restored_learner_goes_on_as_the_first_would():
    first, second = practise(learner(), range(3)), learner()
    second.restore(first.graph(), first.save())
    mine, theirs = (weights_of(practise(ppo, range(3, 5)).graph()) for ppo in (first, second))
    for name in mine:
        np.testing.assert_allclose(mine[name], theirs[name], atol=1e-4)


def test_divergence_is_found_before_it_becomes_a_checkpoint():
    ppo = learner()
    ppo.learn(segment(ppo, 0, pay=np.nan), 1.0, 0)
    with pytest.raises(RacecarError, match="diverged"):
        ppo.graph()
