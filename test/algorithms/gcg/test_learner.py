import numpy as np
import pytest
import torch

from racecar_rl.algorithms.gcg.learner import DECAY, MAX_NORM, TORCH, GcgLearner, Optimiser
from racecar_rl.algorithms.gcg.losses import Inputs, labels_of, target_values
from racecar_rl.errors import RacecarError
from racecar_rl.policy.gcg.design import CUES, Cue, Design, step_weights
from racecar_rl.policy.gcg.network import FRAME, Network
from racecar_rl.settings.actions import ContinuousActions
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.rollouts import Episode
from support.episodes import episode, pool_of

ACTIONS = ContinuousActions((-1.0, -1.0), (1.0, 1.0))
VALUE = {"gain": Cue(transform="value", loss="squared", goal="most")}


def learner_of(design, seed=0, **settings):
    return GcgLearner(design, ACTIONS, TrainingSettings(**{"batch_size": 32, "lr": 2e-3} | settings), seed)


def inputs(design, count, random):
    frames = random.integers(256, size=(count, design.frames, *FRAME), dtype=np.uint8)
    return frames, random.uniform(-1, 1, (count, 8, 2)), random.uniform(-1, 1, (count, design.horizon, 2))


@pytest.mark.parametrize("cell", ["gru", "lstm", "multiplicative-lstm", "rnn"])
def test_what_races_is_what_trained_and_no_step_sees_a_later_action(cell):
    cues = CUES | VALUE | {"collision": Cue(transform="sigmoid", never_falls=True)}
    design = Design(cues=cues, cell=cell, frames=2, convolutional="lstm" in cell, horizon=4)
    weights = learner_of(design).weights
    frames, past, actions = inputs(design, 3, np.random.default_rng(0))
    racing, training = (
        Network(design, weights),
        Network(design, {n: torch.tensor(x) for n, x in weights.items()}, TORCH),
    )
    raced, trained = (
        network.predict(network.encode(frames, past), actions) for network in (racing, training)
    )
    actions[:, 2:] *= -1
    changed = racing.predict(racing.encode(frames, past), actions)
    for name in cues:
        np.testing.assert_allclose(raced[name], trained[name], atol=1e-5)
        np.testing.assert_array_equal(raced[name][:, :2], changed[name][:, :2])
    assert not np.allclose(raced["lane"][:, 2:], changed["lane"][:, 2:])
    assert (np.diff(raced["collision"]) >= 0).all()


def test_one_step_labels_are_the_textbook_double_q_target():
    design = Design(cues=VALUE, horizon=1, discount=0.9)
    online, target = (Network(design, learner_of(design, seed).weights) for seed in (1, 2))
    frames, past, _ = inputs(design, 4, random := np.random.default_rng(0))
    actions = random.uniform(-1, 1, (20, 1, 2))
    q_online, q_target = (
        np.array(
            [q.predict(state[None].repeat(20, 0), actions)["gain"][:, 0] for state in q.encode(frames, past)]
        )
        for q in (online, target)
    )
    assert (q_online.argmax(1) != q_target.argmax(1)).any()
    driven = episode(1, 5)._replace(cues={"gain": np.arange(5.0)})
    beyond = target_values(online, target, Inputs(frames, past), actions)
    labels = labels_of(design, pool_of(driven).windows(np.arange(4), 1), beyond)["gain"][:, 0]
    np.testing.assert_allclose(
        labels, np.arange(1, 5) + 0.9 * q_target[range(4), q_online.argmax(1)], rtol=1e-4
    )


def test_labels_bootstrap_only_after_the_first_copy_and_from_that_copy():
    learner = learner_of(Design(cues=VALUE, horizon=1), batch_size=2, mirror=False)
    pool, labels = pool_of(episode(1, 2)._replace(cues={"gain": np.full(2, 3.0)})), []
    learner.weights["head.gain.1.weight"][:] = 0
    for value, copies in ((10, False), (20, True), (40, False)):
        learner.weights["head.gain.1.bias"][:] = value
        if copies:
            learner.copy_target()
        labels.append(learner.batch(pool).labels["gain"][0, 0])
    assert labels == pytest.approx([3, 3 + 0.95 * 20, 3 + 0.95 * 20])


@pytest.mark.parametrize(("loss", "expected"), [("squared", (9 + 0.25) / 2), ("huber", (2.5 + 0.125) / 2)])
def test_the_loss_sums_each_cues_weighted_mean_over_its_labels(loss, expected):
    cues = {"a": Cue(loss=loss, scale=2, loss_weight=3), "b": Cue(transform="tanh", loss="squared")}
    learner = learner_of(Design(cues=cues, horizon=3), batch_size=2, mirror=False)
    for x in learner.weights.values():
        x[...] = 0
    learner.weights["head.b.1.bias"][:] = np.arctanh(0.5)
    driven = episode(1, 4)._replace(cues={"a": np.zeros(4), "b": np.zeros(4)})
    labels = {"a": np.float32([[6, np.nan, 1]] * 2), "b": np.zeros((2, 3), np.float32)}
    figures = learner.judge(learner.batch(pool_of(driven))._replace(labels=labels))
    assert figures == pytest.approx({"loss": 3 * expected + 0.25, "a_loss": expected, "b_loss": 0.25})


def test_the_learning_rate_holds_for_half_of_training_and_then_falls_in_a_line(monkeypatch):
    rates, learner = [], learner_of(Design(cues=CUES, horizon=1), lr=1.0)
    monkeypatch.setattr(Optimiser, "step", lambda self, loss, rate: rates.append(rate))
    for remaining in (1.0, 0.5, 0.25, 0.0):
        learner.update(learner.batch(pool_of(episode(0, 9))), remaining)
    assert rates == pytest.approx([1, 1, 0.525, 0.05])


def test_one_step_q_learning_finds_the_values_of_a_chain():
    """Each of three steps gains 1, less the square of its steering. The driving is random."""
    random, frames, episodes = np.random.default_rng(0), np.full((4, *FRAME), 128, np.uint8), []
    frames[range(4), range(4), :8] = 255
    for controls in random.uniform(-1, 1, (300, 4, 2)):
        episodes.append(Episode(frames, controls, {"gain": np.roll(1 - controls[:, 0] ** 2, 1)}, "crash"))
    design, pool = Design(cues=VALUE, horizon=1, discount=0.5), pool_of(*episodes, capacity=1200)
    learner, updates = learner_of(design, mirror=False, lr=4e-3), 600
    for update in range(updates):
        learner.update(learner.batch(pool), 1 - update / updates)
        if update % 40 == 39:
            learner.copy_target()
    network, places = Network(design, learner.weights), np.arange(1200).reshape(-1, 4)[:, :3]
    values = network.predict(network.encode(*pool.history(places.ravel(), 1, 8)), np.zeros((900, 1, 2)))[
        "gain"
    ]
    assert values.reshape(-1, 3).mean(axis=0) == pytest.approx([1.75, 1.5, 1.0], rel=0.02)


def test_a_mirror_image_turns_the_other_way_and_hides_a_cue_that_may_not_be_symmetric():
    driven = episode(1, 2)
    driven.frames[:, :, 0] = 99
    learner = learner_of(Design(cues=CUES | {"heading": Cue()}, horizon=1), batch_size=2)
    batch = learner.batch(pool_of(driven))
    assert batch.inputs.frames[:, 0, 0, [0, -1]].tolist() == [[1, 99], [99, 1]]
    assert batch.actions[:, 0].tolist() == [[-1, 1], [1, 1]]
    labels = [batch.labels[name][:, 0] for name in ("lane", "speed", "heading")]
    np.testing.assert_array_equal(labels, [[-2, 2], [2, 2], [np.nan, 2]])


@pytest.mark.parametrize(
    ("fields", "chance"), [({}, 0.25), ({"positive_weight": 3}, 0.5), ({"positive_share": 0.8}, 0.8)]
)
def test_crashes_can_be_given_more_weight(fields, chance):
    design = Design(cues={"collision": CUES["collision"].model_copy(update=fields)}, horizon=1)
    pool = pool_of(episode(160, 2, "crash"), *[episode(160, 2)] * 3)
    learner = learner_of(design, mirror=False, batch_size=16)
    batch = learner.batch(pool)._replace(actions=np.zeros((16, 1, 2)))
    batch.labels["collision"][:, 0] = np.arange(16) < 4
    for update in range(40):
        priorities = learner.update(batch, 1 - update / 40)[1]
    assert priorities[[0, -1]] / 4 == pytest.approx([1 - chance, chance], abs=0.04)


def test_a_saved_learner_goes_on_exactly_and_a_loss_that_is_not_finite_is_an_error():
    design = Design(cues=CUES, horizon=2)
    first, second = learner_of(design), learner_of(design, 1)
    first.update(batch := first.batch(pool_of(episode(0, 9))), 1.0)
    second.restore(first.weights, first.save())
    for learner in (first, second):
        learner.update(batch, 1.0)
    np.testing.assert_equal(first.weights, second.weights)
    batch.inputs.past[:] = np.nan
    with pytest.raises(RacecarError, match="no longer finite"):
        first.update(batch, 1.0)


@pytest.mark.parametrize("sgd", [False, True])
def test_the_optimiser_takes_the_textbook_steps(sgd):
    optimiser, x, mean, square = Optimiser({"x": (2,)}, sgd), np.zeros(2), 0.0, 0.0
    for step in range(1, 6):
        optimiser.step(((optimiser.tensors["x"] - torch.tensor([9.0, -1.0])) ** 2).sum(), 0.1)
        gradient = 2 * (x - [9, -1])
        gradient = gradient * min(MAX_NORM / np.hypot(*gradient), 1) + DECAY * x
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        x -= 0.1 * (gradient if sgd else mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step)))
    np.testing.assert_allclose(optimiser.arrays["x"], x, rtol=1e-4)


def test_the_weights_of_a_sequences_steps():
    assert step_weights("final", 3).tolist() == [0, 0, 1]
    assert step_weights("exponential", 3) == pytest.approx([0.1, 0.09, 0.81])
