from types import SimpleNamespace

import numpy as np
from pytest import approx

from racecar_rl.settings.training import TrainingSettings
from racecar_rl.training.schedule import COOLING, PATIENCE, Schedule
from support.rollouts import rollout_of

WINDOW = 40_000


def steps_until_stop(reward_at, incidents_at=lambda steps: 0):
    schedule = Schedule(TrainingSettings(), WINDOW)
    while schedule.remaining > 0:
        ended = np.arange(4000).reshape(40, 100) < incidents_at(schedule.steps)
        schedule.count(rollout_of(np.full((40, 100), reward_at(schedule.steps)), terminated=ended).tally())
        assert schedule.steps < 20_000_000
    return schedule.steps


def test_the_nearest_limit_sets_the_annealing(monkeypatch):
    schedule = Schedule(TrainingSettings(seconds=10, steps=100, max_episodes=4))
    clock = SimpleNamespace(monotonic=iter([100, 100, 102, 111]).__next__)
    monkeypatch.setattr("racecar_rl.training.schedule.time", clock)
    assert schedule.remaining == 1
    schedule.count(rollout_of(np.zeros((5, 4))).tally())
    assert schedule.remaining == approx(0.8)
    schedule.count(rollout_of(np.zeros((5, 4)), progress=np.zeros(3)).tally())
    assert schedule.remaining == approx(0.25)
    schedule.count(rollout_of(np.zeros((1, 1))).tally())
    assert schedule.remaining == 0


def test_without_a_limit_a_flat_score_anneals_and_stops():
    assert steps_until_stop(lambda steps: 1.0) == approx(WINDOW * (1 + PATIENCE) * (1 + COOLING), abs=4000)


def test_without_a_limit_training_goes_on_while_it_improves():
    assert 1_000_000 < steps_until_stop(lambda steps: min(steps, 1e6) * 1e-9 - 5) < 2_500_000
    assert steps_until_stop(lambda steps: 1.0, lambda steps: max(100 - steps / 10_000, 0)) > 1_000_000
