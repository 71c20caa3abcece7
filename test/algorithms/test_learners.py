"""Problems whose answers are known. A one-value sensor stands in for the camera."""

import numpy as np
import pytest
import torch
from pytest import approx

from racecar_rl.algorithms.model_free.replay_buffer import ReplayBuffer, transitions
from racecar_rl.algorithms.ppo.dense import DensePpo
from racecar_rl.algorithms.ppo.learner import Ppo, advantages
from racecar_rl.algorithms.sac.learner import Sac
from racecar_rl.errors import RacecarError
from racecar_rl.policy.architecture import Architecture, Branch, architecture
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.training.rollout import Rollout
from support.rollouts import rollout_of

STEPS, CARS = 4, 64
SIGNS = torch.tensor([[-1.0], [1.0]])
both_ppos = pytest.mark.parametrize("method", [Ppo, DensePpo])


def learner_of(method, discrete=False, **options):
    torch.manual_seed(0)
    layers = Architecture((Branch("sign", (1,)),), (32,), 2, discrete)
    settings = TrainingSettings(**{"batch_size": 128, "lr": 5e-3, **options})
    return method(settings, layers if method is DensePpo else PolicyNetwork(layers), 1)


def outputs_of(learner, signs):
    return torch.as_tensor(
        learner.actor({"sign": signs.numpy() if isinstance(learner, DensePpo) else signs})
    ).detach()


def practise(learner, reward, updates, ending="terminated"):
    """Every step is an episode of its own, in which the car sees -1 or 1."""
    random = np.random.default_rng(0)
    for update in range(updates):
        signs = random.choice(np.float32([-1, 1]), (STEPS + 1, CARS, 1))
        with torch.no_grad():
            outputs = outputs_of(learner, torch.from_numpy(signs[:-1]).flatten(0, 1)).reshape(STEPS, CARS, 2)
            if not learner.deviation():
                policy = torch.distributions.Categorical(logits=outputs)
            else:
                policy = torch.distributions.Independent(
                    torch.distributions.Normal(outputs, torch.tensor(learner.deviation())), 1
                )
            actions = policy.sample()
        rollout = rollout_of(
            reward(signs[:-1, :, 0], actions.numpy()),
            inputs={"sign": signs[:-1].reshape(-1, 1)},
            next_inputs={"sign": signs[-1]},
            features=signs,
            actions=actions.numpy(),
            log_probabilities=policy.log_prob(actions).numpy(),
            **{ending: np.ones((STEPS, CARS), bool)},
        )
        learner.learn(rollout, 1 - update / updates, update)
    return outputs_of(learner, SIGNS)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e4])
@both_ppos
def test_discrete_ppo_finds_the_paying_action_whatever_the_rewards_scale(method, scale):
    logits = practise(
        learner_of(method, discrete=True), lambda sign, action: scale * (action == (sign > 0)), 25
    )
    assert logits.softmax(dim=1).diagonal().min() > 0.95


@both_ppos
def test_continuous_ppo_finds_the_best_action(method):
    means = practise(
        learner_of(method), lambda sign, a: -((a[..., 0] - sign / 2) ** 2) - (a[..., 1] - 0.3) ** 2, 80
    )
    assert means.numpy() == approx(np.array([[-0.5, 0.3], [0.5, 0.3]]), abs=0.1)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_sac_finds_the_best_action_whatever_the_rewards_scale(scale):
    def reward(sign, action):
        return -scale * ((np.tanh(action[..., 0]) - sign / 2) ** 2 + (np.tanh(action[..., 1]) - 0.3) ** 2)

    means = practise(learner_of(Sac, sac_alpha=0.02), reward, 8)
    assert means.tanh().numpy() == approx(np.array([[-0.5, 0.3], [0.5, 0.3]]), abs=0.1)


@pytest.mark.parametrize(("ending", "worth"), [("truncated", 5.0), ("terminated", 1.0)])
def test_a_truncated_episode_is_bootstrapped_and_a_terminated_one_is_not(ending, worth):
    ppo = learner_of(Ppo, discount_factor=0.8)
    sac = learner_of(Sac, discount_factor=0.8, sac_alpha=0)
    practise(ppo, lambda sign, action: np.ones_like(sign), 120, ending)
    practise(sac, lambda sign, action: np.ones_like(sign), 20, ending)
    assert ppo.values(SIGNS).numpy() == approx([worth, worth], rel=0.05)
    assert sac.values(sac.critics, SIGNS, torch.zeros(2, 2)).detach().numpy() == approx(worth, rel=0.05)


@both_ppos
def test_ppo_passes_over_a_segment_in_which_no_car_drove(method):
    ppo = learner_of(method)
    before = ppo.actor.graph()
    ppo.learn(rollout_of([[0.0, 0.0]], valid=[[False, False]]), 1.0, 0)
    assert ppo.actor.graph() == before
    assert np.isfinite(ppo.save()["return_scale"]).all()


def test_advantages_by_hand():
    rollout = rollout_of(
        [[1], [2], [0], [3], [4]],
        terminated=[[False], [True], [False], [False], [False]],
        valid=[[True], [True], [False], [True], [True]],
        truncated=[[False], [False], [False], [True], [False]],
    )
    values = torch.tensor([[10.0], [20], [30], [40], [50], [60]]).double()
    errors = [1 + 10 - 10, 2 - 20, 0, 3 + 20 - 40, 4 + 30 - 50]
    estimates = advantages(rollout, values, discount=0.5, decay=0.5).numpy()[rollout.valid]
    assert estimates == approx([errors[0] + errors[1] / 4, errors[1], errors[3], errors[4]])


def test_transitions_never_cross_an_episodes_end():
    rollout = rollout_of(
        [[1, 5], [2, 0], [3, 6]],
        valid=[[True, True], [True, False], [True, True]],
        terminated=[[False, True], [False, False], [False, False]],
        truncated=[[False, False], [False, False], [True, False]],
        inputs={"x": np.array([10, 50, 20, 30, 60])},
        next_inputs={"x": np.array([99, 70])},
    )
    arrays = transitions(rollout)
    assert arrays["rewards"].tolist() == [1, 5, 2, 3, 6]
    assert arrays["next_x"].tolist() == [20, 50, 30, 30, 70]
    assert arrays["continues"].tolist() == [1, 0, 1, 1, 1]


def test_the_replay_forgets_the_oldest(monkeypatch):
    monkeypatch.setattr("racecar_rl.algorithms.model_free.replay_buffer.MAX_TRANSITIONS", 4)
    replay = ReplayBuffer()
    for first in (0, 3):
        replay.add({"rewards": np.arange(first, first + 3)}, first)
    assert set(replay.sample(200, np.random.default_rng(0))["rewards"].tolist()) == {2, 3, 4, 5}


def test_a_segment_survives_being_sent():
    rollout = rollout_of(
        [[1, 2]], checkpoint=7, inputs={"A": np.ones(2), "B": np.zeros(2)}, next_inputs={"A": np.ones(1)}
    )
    np.testing.assert_equal(vars(Rollout.from_arrays(7, rollout.to_arrays())), vars(rollout))


@pytest.mark.parametrize("method", [Ppo, DensePpo, Sac])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_loss_that_is_not_finite_stops_training(method):
    with pytest.raises(RacecarError, match="diverged"):
        practise(learner_of(method), lambda sign, action: sign * np.nan, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"lr": 1e-3},
        {"batch_size": 32},
        {"epochs": 3},
        {"entropy": 0.5},
        {"discount_factor": 0.5},
        {"loss_type": "huber"},
        {"max_steps_per_iteration": 64},
        {"clip_range": 0.001},
        {"critic_sizes": (8,)},
    ],
    ids=str,
)
@both_ppos
def test_each_hyperparameter_has_an_effect(method, change):
    def weights(**options):
        learner = learner_of(method, discrete=True, **options)
        practise(learner, lambda sign, action: (action == 1) * (sign + 2) ** 3, 3, "truncated")
        return learner.actor.graph()

    assert weights() == weights() != weights(**change)


@both_ppos
def test_a_child_inherits_what_fits(method):
    parent, child = learner_of(method), learner_of(method)
    means = practise(parent, lambda sign, action: action[..., 0], 3)
    child.inherit(
        parent.actor.graph(), dict(parent.save()) | {"critic.head.bias": np.zeros(9), "unknown": np.zeros(1)}
    )
    assert torch.equal(outputs_of(child, SIGNS), means)
    assert child.deviation() == parent.deviation()


@both_ppos
def test_a_childs_policy_starts_gently_while_its_critic_learns_at_once(method):
    def reward(sign, action):
        return 1.0 * (action == (sign > 0))

    def watched(learner):
        return weights_of(learner.actor.graph())["head.weight"], np.array(
            learner.save()["critic.body.0.weight"]
        )

    def moves(learner):
        before = watched(learner)
        practise(learner, reward, 1)
        return [np.abs(a - b).max() for a, b in zip(watched(learner), before, strict=True)]

    new, child = learner_of(method, discrete=True), learner_of(method, discrete=True)
    child.inherit(new.actor.graph(), {})
    (policy, critic), (childs_policy, childs_critic) = moves(new), moves(child)
    assert childs_policy < 0.001 * policy and childs_critic > 0.5 * critic
    assert practise(child, reward, 50).softmax(dim=1).diagonal().min() > 0.9


def test_a_bright_floor_changes_nothing_for_the_compact_network():
    network = PolicyNetwork(architecture(DEFAULT_METADATA, "compact"))
    frames = torch.randint(100, (4, 22, 40, 1))
    dark, bright = (network({"FRONT_FACING_CAMERA": frames + grey}) for grey in (0, 120))
    assert dark.std(dim=0).min() > 1e-4 and torch.allclose(dark, bright, atol=1e-5)
