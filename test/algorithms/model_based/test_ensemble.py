import numpy as np
import pytest
import torch

from racecar_rl.algorithms.model_based.ensemble import EarlyStop, Ensemble
from racecar_rl.algorithms.model_based.replay_buffer import SplitBuffer, Transitions
from racecar_rl.policy.state.perceptron import Dynamics
from racecar_rl.settings.training import TrainingSettings

SYSTEM = np.array([[0.5, -20.0], [0.1, 3.0], [-0.3, 7.0]])


def linear(count, seed):
    inputs = np.random.default_rng(seed).uniform(4, 6, (count, 3)).astype(np.float32)
    return Transitions(inputs, (inputs @ SYSTEM).astype(np.float32), np.zeros((1, 2)))


def fresh(**options):
    ensemble = Ensemble(TrainingSettings(lr=0.01, batch_size=64, **options), 3, 2, np.random.default_rng(0))
    ensemble.add([linear(400, 0)])
    return ensemble


def fitted(**options):
    ensemble = fresh(model_epochs=30, **options)
    while ensemble.stop.training.any():
        ensemble.epoch()
    return Dynamics(ensemble.graph())


@pytest.mark.parametrize("loss", ["squared", "norm"])
def test_it_learns_a_linear_system_and_disagrees_far_from_the_data(loss):
    dynamics, (inputs, changes, _) = fitted(model_loss=loss), linear(500, 1)
    assert (((dynamics.all(inputs) - changes) ** 2).mean(axis=1) < 0.01 * changes.var(axis=0)).all()
    far = 5 + 6 * (inputs - 5)
    assert dynamics.deviation(far)[:, 0].mean() > 5 * dynamics.deviation(inputs)[:, 0].mean()


def test_each_way_to_predict_takes_the_members_that_it_names():
    dynamics, inputs = Dynamics(fresh().graph()), linear(200, 1).inputs
    every = dynamics.all(inputs)
    assert np.allclose(dynamics.blockwise(inputs, 4), every[np.arange(200) // 50, np.arange(200)], atol=1e-4)
    assert np.allclose(dynamics.mean(inputs), sum(every) / 4, atol=1e-4)
    drawn = (dynamics.sampled(inputs, np.random.default_rng(0)) == every).all(axis=2)
    assert (drawn.sum(axis=0) == 1).all() and drawn.sum(axis=1).min() > 30
    assert np.abs(dynamics.all(1e6 * inputs)).max() == 100


def test_a_member_stops_when_its_average_rises_and_a_flat_loss_meets_the_cap():
    stop, averages, training = EarlyStop(2, persistence=0.5, most_epochs=6), [], []
    for loss in (1.0, 0.8, 0.9, 1.1, 0.1, 0.1):
        stop.record(np.array([loss, 1.0]))
        averages.append(stop.average[0])
        training.append(stop.training.tolist())
    assert averages[:4] == pytest.approx([1.25, 1.025, 0.9625, 1.03125])
    assert training == [[True, True]] * 3 + [[False, True]] * 2 + [[False, False]]


def test_a_stopped_members_weights_stay_until_new_data_revives_it():
    ensemble = fresh()

    def moves():
        before = ensemble.weights.detach().clone()
        ensemble.epoch()
        return [not torch.equal(*pair) for pair in zip(before, ensemble.weights, strict=True)]

    assert all(moves())
    ensemble.stop.training[1] = False
    assert moves() == [True, False, True, True]
    ensemble.add([linear(50, 2)])
    assert ensemble.stop.epochs == 0 and all(moves())


def test_each_epoch_deals_the_steps_into_new_batches(monkeypatch):
    ensemble, batches = fresh(), []
    losses = ensemble._losses
    monkeypatch.setattr(ensemble, "_losses", lambda x, y: batches.append(x[0, :, 0]) or losses(x, y))
    ensemble.epoch(), ensemble.epoch()
    assert len({frozenset(batch.tolist()) for batch in batches if len(batch) == 64}) == 2 * 320 // 64


def test_the_buffer_keeps_the_newest_steps_and_none_changes_sides():
    random, sides, total = np.random.default_rng(0), {}, 0
    buffer = SplitBuffer(members=3, size=100, random=random)
    for count in [23, *random.integers(0, 40, 20), 250]:
        numbers, total = np.arange(total, total + count)[:, None], total + count
        buffer.add([Transitions(numbers, numbers, np.zeros((1, 2)))])
        kept, (training, validation) = buffer.data.inputs[:, 0], buffer.split()
        assert kept.tolist() == list(range(total - len(kept), total)) and min(total, 96) <= len(kept) <= 100
        assert training.shape[1] == 4 * validation.shape[1] > 0.8 * (len(kept) - 5)
        for side, rows in enumerate((training, validation)):
            assert all(sides.setdefault((m, n), side) == side for m in range(3) for n in kept[rows[m]])
    assert not np.array_equal(validation[0], validation[1])
