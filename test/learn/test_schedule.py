import numpy as np
from pytest import approx

from racecar_rl.learn.schedule import COOLING, PATIENCE, Limits, Schedule
from support.segments import segment_of

WINDOW = 40_000


def steps_until_stop(reward_at, incidents_at=lambda steps: 0):
    schedule = Schedule(Limits(), discount=0.97, window=WINDOW)
    while schedule.annealing > 0:
        ended = np.arange(4000).reshape(40, 100) < incidents_at(schedule.steps)
        schedule.count(segment_of(np.full((40, 100), reward_at(schedule.steps)), terminated=ended), 0)
        assert schedule.steps < 20_000_000
    return schedule.steps


def test_the_nearest_limit_sets_the_annealing():
    schedule = Schedule(Limits(seconds=10, steps=100, episodes=4), discount=0.97, window=WINDOW)
    assert schedule.annealing == 1
    schedule.count(segment_of(np.zeros((5, 4))), seconds=1)
    assert schedule.annealing == approx(0.8)
    schedule.count(segment_of(np.zeros((5, 4)), progress=np.zeros(3)), seconds=2)
    assert schedule.annealing == approx(0.25)
    schedule.count(segment_of(np.zeros((1, 1))), seconds=11)
    assert schedule.annealing == 0


def test_without_a_limit_a_flat_score_anneals_and_stops():
    assert steps_until_stop(lambda steps: 1.0) == approx(WINDOW * (1 + PATIENCE) * (1 + COOLING), abs=4000)


def test_without_a_limit_training_goes_on_while_it_improves():
    assert 1_000_000 < steps_until_stop(lambda steps: min(steps, 1e6) * 1e-9 - 5) < 2_500_000
    assert steps_until_stop(lambda steps: 1.0, lambda steps: max(100 - steps / 10_000, 0)) > 1_000_000
