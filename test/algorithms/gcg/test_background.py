"""Batches that are prepared, and rollouts that are written, on threads."""

import threading

import numpy as np
import pytest

from racecar_rl.algorithms.gcg.learner import GcgLearner
from racecar_rl.algorithms.gcg.options import BATCHES_AHEAD, GCG, GcgOptions
from racecar_rl.algorithms.gcg.producers import BatchProducers
from racecar_rl.algorithms.gcg.replay_buffer import UnsavedEpisodes
from racecar_rl.errors import RacecarError
from racecar_rl.policy.gcg.design import CUES, PRESET_CUES, Design
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import Rollouts
from support.episodes import episode, pool_of


def learner_of(cues):
    settings = TrainingSettings(batch_size=4, lr=2e-3, sampling="prioritised")
    return GcgLearner(Design(cues=cues, horizon=1), GCG.metadata.actions, settings, 0)


def running():
    return [thread for thread in threading.enumerate() if thread.name.startswith("gcg-")]


def test_producers_keep_a_bounded_number_of_batches_ahead_and_stop_when_closed(monkeypatch):
    makers, batch = [], GcgLearner.batch
    monkeypatch.setattr(
        GcgLearner, "batch", lambda *x: makers.append(threading.current_thread()) or batch(*x)
    )
    producers = BatchProducers(learner_of(CUES), pool_of(episode(0, 200)), 2)
    starts = {tuple(producers.take(1.0).starts) for _ in range(3)}
    producers.close()
    assert (len(starts), len(makers), running()) == (3, 3 + BATCHES_AHEAD, [])
    assert threading.current_thread() not in makers


def test_the_number_of_producers_changes_no_weight_while_the_pool_and_the_target_change():
    def trained(threads):
        learner, pool = learner_of(PRESET_CUES["value"]), pool_of(episode(0, 9), capacity=30)
        producers = BatchProducers(learner, pool, threads)
        for update in range(12):
            pool.prioritise((batch := producers.take(1.0)).starts, learner.update(batch, 1.0)[1])
            if update % 3 == 0:
                pool.add(episode(10 * update, 9))
                learner.copy_target()
        producers.close()
        return learner.weights

    np.testing.assert_equal(trained(1), trained(3))


def test_a_producers_error_reaches_the_learner(monkeypatch):
    monkeypatch.setattr(GcgLearner, "batch", lambda *_: 1 / 0)
    producers = BatchProducers(learner_of(CUES), pool_of(episode(0, 9)), 1)
    with pytest.raises(ZeroDivisionError):
        producers.take(1.0)
    producers.close()


def test_a_background_save_returns_before_its_file_is_written_and_closing_waits_for_it(tmp_path, monkeypatch):
    store, may_write, put = LocalStore(tmp_path), threading.Event(), LocalStore.put
    monkeypatch.setattr(LocalStore, "put", lambda *x: may_write.wait(60) and put(*x))
    unsaved = UnsavedEpisodes(store, GcgOptions(background_saves=True))
    for steps in (2, 3):
        unsaved.episodes["training"].append(episode(0, steps))
        unsaved.save()
        assert may_write.is_set() or not store.list()
        may_write.set()
    unsaved.close()
    assert ([file[0].steps for file in Rollouts(store).news()], running()) == ([2, 3], [])


def test_a_background_save_that_fails_is_an_error(tmp_path):
    (tmp_path / "rollouts").touch()
    unsaved = UnsavedEpisodes(LocalStore(tmp_path), GcgOptions(background_saves=True))
    unsaved.episodes["training"].append(episode(0, 2))
    unsaved.save()
    with pytest.raises(RacecarError, match="Cannot write"):
        unsaved.close()
