import numpy as np
import pytest
import torch

from racecar_rl.algorithms.model_based.improvers import conjugate_gradient, improver_for, trpo_step
from racecar_rl.algorithms.model_based.rollouts import GAE_LAMBDA, GaussianActor, advantages
from racecar_rl.settings.training import TrainingSettings

STEPS, PUSH, EFFORT = 10, 0.5, 0.5


class Line:
    """x moves by PUSH * (action + its block's bias), at a cost of x^2 + EFFORT * action^2."""

    def __init__(self, biases=(0.0,)):
        self._biases, self._random = np.array(biases), np.random.default_rng(0)

    def reset(self, count):
        self._x = self._random.uniform(-1, 1, (count, 1))
        return self._x.astype(np.float32)

    def step(self, actions):
        cost = self._x**2 + EFFORT * actions**2
        self._x = self._x + PUSH * (actions + self._biases.repeat(len(actions) // len(self._biases))[:, None])
        return self._x.astype(np.float32), -cost[:, 0], np.zeros(len(actions), bool)


def improver(**options):
    defaults = {
        "algorithm": "me-trpo",
        "imagined_rollouts": 128,
        "imagined_steps": STEPS,
        "discount_factor": 1,
    }
    return improver_for(TrainingSettings(**defaults | options), GaussianActor(1, 1), np.random.default_rng(0))


def cost_of(actor, weights, bias=0.0):
    """Of the mean action, and the mean square of the starts."""
    world, total = Line([bias]), 0.0
    view = starts = world.reset(500)
    for _ in range(STEPS):
        view, rewards, _ = world.step(actor(weights, torch.tensor(view)).mean.numpy())
        total -= rewards.mean()
    return total, (starts**2).mean()


def test_conjugate_gradient_matches_a_dense_solve():
    random = np.random.default_rng(0)
    root, b = torch.tensor(random.normal(size=(8, 8))), torch.tensor(random.normal(size=8))
    matrix = root @ root.T + torch.eye(8)
    assert torch.allclose(conjugate_gradient(lambda x: matrix @ x, b), torch.linalg.solve(matrix, b))


@pytest.mark.parametrize("optimiser", ["trpo", "ppo"])
def test_the_cost_of_a_linear_quadratic_task_is_within_five_percent_of_riccatis(optimiser):
    learner, world, riccati = improver(optimiser=optimiser), Line(), 0.0
    steps = [learner.update(world) for _ in range(30)]
    for _ in range(STEPS):
        riccati = 1 + riccati - (PUSH * riccati) ** 2 / (EFFORT + PUSH**2 * riccati)
    cost, square = cost_of(learner.actor, learner.weights)
    assert riccati * square <= cost < 1.05 * riccati * square
    assert all(step["objective_after"] > step["objective_before"] for step in steps)
    assert optimiser == "ppo" or all(0 < step["kl_after"] <= 0.02 for step in steps)


@pytest.mark.parametrize(
    "measure",
    [
        lambda w: (w.sum() - 1e9 * w.square().sum(), w.square().sum()),  # every step is worse
        lambda w: (w.sum(), w.square().sum() + 1e12 * w.pow(4).sum()),  # every step is too far
        lambda w: (0 * w.sum(), w.square().sum()),  # there is no direction
    ],
)
def test_the_old_weights_return_when_no_step_is_acceptable(measure):
    assert trpo_step(torch.zeros(3), measure, 0.01)[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("advantage", [1.0, -1.0])
def test_me_ppo_gains_nothing_from_a_ratio_beyond_its_clip(advantage):
    learner = improver(optimiser="ppo")
    before, batch = learner.weights, learner.imagine(Line(), learner.weights[None])
    vague = batch.drawn_from._replace(deviation=1e6 * batch.drawn_from.deviation)  # every ratio is huge
    learner._improve(
        batch._replace(drawn_from=vague, advantages=torch.full_like(batch.advantages, advantage))
    )
    assert torch.equal(learner.weights, before) == (advantage > 0)


def test_advantages_are_gae_against_the_mean_return_where_the_view_says_nothing():
    rewards, discount = np.array([[1.0, 4.0], [3.0, 0.0], [2.0, 2.0], [6.0, 0.0]]), 0.5
    valid = np.array([[True, True]] * 3 + [[True, False]])
    first, second = (rewards[:, 0] + discount * rewards[:, 1]).mean(), rewards[:3, 1].mean()
    late = (rewards[:, 1] - second) * valid[:, 1]
    early = rewards[:, 0] + discount * second * valid[:, 1] - first + discount * GAE_LAMBDA * late
    expected = np.column_stack([early, late])[valid]
    for form, zero, scale in (
        ("raw", 0, 1),
        ("standardised", expected.mean(), expected.std()),
        ("positive", expected.min(), expected.std()),
    ):
        settings = TrainingSettings(discount_factor=discount, advantages=form)
        found = advantages(np.zeros((4, 2, 1)), rewards, valid, settings)
        assert found[valid] == pytest.approx((expected - zero) / scale, abs=0.1) and found[3, 1] == 0


@pytest.mark.parametrize("inner", ["log-probability", "ratio"])
def test_the_meta_gradient_matches_finite_differences_and_is_not_the_first_order_one(inner):
    learner = improver(algorithm="mb-mpo", members=2, inner_rate=0.3, inner_objective=inner)
    world = Line([-0.5, 0.5])
    weights = learner.weights + 0.1 * torch.tensor(np.random.default_rng(1).normal(size=len(learner.weights)))
    learner.weights = weights.float()
    before = learner.imagine(world, learner.weights.expand(2, -1))
    after = learner.imagine(world, learner.adapt(learner.weights, before))
    before, after = (batch._replace(views=batch.views.double()) for batch in (before, after))

    def objective(at):
        return learner.measure(learner.adapt(at, before), after)[0]

    start, adapted = weights.clone().requires_grad_(), learner.adapt(weights, before).requires_grad_()
    (exact,) = torch.autograd.grad(objective(start), start)
    first_order = torch.autograd.grad(learner.measure(adapted, after)[0], adapted)[0].sum(dim=0)
    for direction in 1e-6 * torch.tensor(np.random.default_rng(2).normal(size=(5, len(weights)))):
        difference = (objective(weights + direction) - objective(weights - direction)) / 2
        assert difference.item() == pytest.approx((exact @ direction).item(), rel=1e-4)
    assert (exact - first_order).norm() > 0.1 * exact.norm()


def test_adapting_raises_the_return_in_members_of_opposite_bias():
    learner, world = (
        improver(algorithm="mb-mpo", members=2, inner_rate=0.03, imagined_rollouts=256),
        Line([-0.5, 0.5]),
    )
    for _ in range(8):
        learner.update(world)
    adapted = learner.adapt(learner.weights, learner.imagine(world, learner.weights.expand(2, -1)))
    for weights, bias in zip(adapted, (-0.5, 0.5), strict=True):
        assert (
            cost_of(learner.actor, weights, bias)[0] < 0.9 * cost_of(learner.actor, learner.weights, bias)[0]
        )
