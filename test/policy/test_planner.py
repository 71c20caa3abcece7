import numpy as np
import pytest

from racecar_rl.policy.planner import Planner, Search

TARGET = np.array([0.6, -0.4])
FULL = {"start": "uniform", "covariance": "full", "first_candidates": 1024, "inertia": 0.0}


def towards(target):
    return lambda sequences: -((sequences - target) ** 2).sum(axis=(2, 3))


def double_integrator(pushes):
    """The residuals whose squares are the cost of pushes [..., step], from 1 m out and at rest."""
    speeds = 0.3 * np.cumsum(pushes, axis=-1)
    return np.concatenate([1 + 0.3 * np.cumsum(speeds, axis=-1), 0.3 * speeds, pushes], axis=-1)


def test_cem_is_within_two_percent_of_a_double_integrators_optimum_and_beats_shooting():
    offset = double_integrator(np.zeros(10))
    optimum = np.linalg.lstsq((double_integrator(np.eye(10)) - offset).T, -offset, rcond=None)[1][0]

    def cost(**search):
        def score(sequences):
            return -(double_integrator(sequences[..., 0]) ** 2).sum(axis=-1)

        planner = Planner(Search(horizon=10, knots=10, low=(-2,), high=(2,), **search))
        return -score(planner.plan(score, 1).sequence)[0]

    cem = cost(candidates=1024, rounds=8)
    assert optimum <= cem < 1.02 * optimum
    assert cost(method="shooting", candidates=8 * 1024) > 1.05 * cem


@pytest.mark.parametrize("search", [{}, FULL, FULL | {"choice": "best"}])
def test_cem_finds_each_worlds_optimum_away_from_zero_and_its_variance_shrinks(search):
    targets = np.stack([TARGET, -TARGET])[:, None, None]
    planner = Planner(Search(horizon=6, knots=2, candidates=256, rounds=6, **search))
    plan = planner.plan(towards(targets), 2, debug=True)
    assert np.abs(plan.sequence - targets[:, 0]).max() < 0.03
    assert plan.rounds[-1].variance.max() < 0.02 * plan.rounds[0].variance.max()
    assert [each.scores.shape[1] for each in plan.rounds] == [search.get("first_candidates", 256)] + [256] * 5


def test_a_full_covariance_follows_a_narrow_diagonal_valley():
    def valley(sequences):
        a, b = sequences[:, :, 0, 0], sequences[:, :, 0, 1]
        return -1000 * (a - b) ** 2 - (a + b) ** 2 / 100

    def correlation(covariance):
        search = Search(horizon=1, candidates=512, start="uniform", covariance=covariance)
        return np.corrcoef(Planner(search).plan(valley, 1, debug=True).rounds[1].candidates[0, :, 0].T)[0, 1]

    assert correlation("full") > 0.9 > 0.2 > abs(correlation("diagonal"))


def test_shooting_takes_its_best_candidate_and_never_one_without_a_score():
    def score(sequences):
        return np.where(sequences[:, :, 0, 0] > 0, np.nan, towards(TARGET)(sequences))

    plan = Planner(Search(method="shooting")).plan(score, 1, debug=True)
    ((candidates, _, _),) = plan.rounds
    assert np.array_equal(plan.sequence[0], candidates[0, np.nanargmax(score(candidates))])


@pytest.mark.parametrize("search", [{}, FULL, {"method": "shooting"}, {"capped": False}])
def test_candidates_stay_within_narrower_bounds(search):
    planner = Planner(Search(low=(-0.2, 0.1), high=(0.3, 0.5), between="interpolate", **search))
    for _ in range(5):
        for each in planner.plan(towards(TARGET), 2, debug=True).rounds:
            assert np.allclose(each.candidates, np.clip(each.candidates, (-0.2, 0.1), (0.3, 0.5)))
    with pytest.raises(ValueError, match="low below its high"):
        Search(low=(0, 1), high=(1, 1))


def test_knots_are_held_or_joined_by_lines():
    def sequence(between, horizon):
        search = Search(method="shooting", horizon=horizon, knots=3, between=between)
        return Planner(search).plan(towards(TARGET), 1).sequence[0, :, 0]

    held, joined = sequence("hold", 6), sequence("interpolate", 5)
    assert np.array_equal(held[::2], held[1::2]) and len(set(held)) == 3
    assert np.allclose(joined[1::2], (joined[:-1:2] + joined[2::2]) / 2) and len(set(joined)) == 5


@pytest.mark.parametrize("search", [{}, FULL])
def test_a_warm_start_is_the_last_plan_one_step_on_until_its_world_is_reset(search):
    planner = Planner(Search(horizon=4, **search))
    first = planner.plan(towards(TARGET), 2).sequence
    planner.reset(np.array([False, True]))
    second = planner.plan(towards(TARGET), 2, debug=True)
    assert np.allclose(second.rounds[0].candidates[0, 0], first[0, [1, 2, 3, 3]])
    assert np.array_equal(second.sequence[1], first[1])


def test_a_worlds_plans_do_not_depend_on_the_rest_of_the_batch():
    alone, together = Planner(Search()), Planner(Search())
    for _ in range(3):
        together.reset(np.array([True, False, False]))
        expected = alone.plan(towards(TARGET), 1).sequence[0]
        assert np.allclose(together.plan(towards(TARGET), 3).sequence[2], expected)
