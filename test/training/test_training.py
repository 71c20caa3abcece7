import csv
from dataclasses import replace

import numpy as np
import pytest

import racecar_rl
from racecar_rl.algorithms.model_free.training import ModelFree
from racecar_rl.algorithms.ppo.dense import DensePpo
from racecar_rl.errors import RacecarError
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.lookup import find_model
from racecar_rl.store.memory import MemoryStore
from racecar_rl.store.progress_log import TABLE
from racecar_rl.training.collector import MAX_LAG, WorkerCollector
from racecar_rl.training.evaluator import Evaluator
from racecar_rl.training.interface import Update
from racecar_rl.training.logger import Logger, Stopwatch
from racecar_rl.training.rollout import merged
from racecar_rl.training.rollout_worker import Delivery, RolloutWorker
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.schedule import Schedule, Tally
from racecar_rl.video.recorder import Recorder
from support.rollouts import rollout_of


class Scripted(WorkerCollector):
    """Each delivery is that of the next worker in `turns`, from the checkpoint given with it."""

    def __init__(self, job, turns):
        super().__init__(job)
        self.turns, self.model = turns, ModelFree(job, Stopwatch()).exploration_policy()

    def collect_with(self, number):
        manifest = self.model.manifest.model_copy(update={"checkpoint": number})
        return self.collect(self.model._replace(manifest=manifest))[0]

    def _receive(self):
        worker, number = self.turns.pop(0)
        self._accept(Delivery(worker, rollout_of([[worker]], checkpoint=number), {}, {}))

    _deal = conclude = lambda *_: None


def test_synchronous_workers_wait_for_the_next_checkpoint(tmp_path):
    with open_for_training({"out": str(tmp_path), "workers": 2}) as job:
        collector = Scripted(job, [(1, 0), (0, 0), (0, 0)])
        assert collector.collect_with(0).rewards.tolist() == [[0, 1]]
        assert collector._held_back == {0, 1}
        with pytest.raises(RacecarError, match="came from checkpoint 0, not 1"):
            collector.collect_with(1)


def test_an_asynchronous_worker_drives_on_and_stale_experience_is_dropped(tmp_path):
    with open_for_training({"out": str(tmp_path), "workers": 2, "sync": "async"}) as job:
        collector = Scripted(job, [(1, 1), (0, 0), (1, MAX_LAG + 1)])
        assert collector.collect_with(MAX_LAG + 1).rewards.tolist() == [[1, 1]]
        assert not collector._held_back


@pytest.mark.parametrize(
    ("flags", "drivers"),
    [({}, [0, 0, 1, 2]), ({"profile": True}, [0, 0, 1, 2]), ({"episodes_per_iteration": 2}, [0, 1, 2, 3])],
)
def test_ppo_drives_one_update_behind_except_under_a_quota(tmp_path, monkeypatch, flags, drivers):
    seen, learn = [], DensePpo.learn
    monkeypatch.setattr(
        DensePpo, "learn", lambda self, x, *a: seen.append(x.checkpoint) or learn(self, x, *a)
    )
    racecar_rl.train(out=tmp_path, cars=4, steps=600, final_video=False, **flags)
    assert seen[:4] == drivers


def test_the_first_rows_of_the_progress_log_come_sooner():
    store, schedule = MemoryStore("run", {}), Schedule(TrainingSettings())
    logger = Logger(store, schedule)
    for schedule.seconds in np.arange(1, 70) / 8:
        logger.add(Tally(progress=np.ones(1), seconds=np.ones(1)), {"loss": 1.0})
    rows = csv.DictReader(store.get(TABLE).decode().splitlines())
    assert [float(row["seconds"]) for row in rows] == [0.25, 0.5, 1, 2, 4, 6, 8]


def test_a_figure_that_first_comes_late_gets_its_column():
    store = MemoryStore("run", {})
    logger = Logger(store, Schedule(TrainingSettings()), due=lambda: True)
    logger.add(Tally(), {"critic": 1.0})
    logger.record({"critic": 2.0})
    logger.add(Tally(), {"critic": 4.0, "actor": 5.0})
    rows = csv.DictReader(store.get(TABLE).decode().splitlines())
    assert [(row["critic"], row["actor"]) for row in rows] == [("1", "nan"), ("3", "5")]


def test_a_last_checkpoint_that_was_only_lucky_loses_the_play_off(trained_run, tmp_path, monkeypatch):
    good = find_model(str(trained_run), "best").checkpoint.model
    with (
        open_for_training({"out": str(tmp_path), "final_video": False}) as job,
        Recorder() as recorder,
        RolloutWorker(job.for_worker(0), BuiltinSimulator(), recorder, {}) as worker,
    ):
        untrained = ModelFree(job, Stopwatch()).exploration_policy()
        late = untrained.manifest.model_copy(update={"checkpoint": 5, "steps": 10_000})  # so its test is long
        worker.rank(Update(good, "good"))
        drive, models = Evaluator._drive, iter([good])  # its short evaluation goes as well as the good one's
        monkeypatch.setattr(
            Evaluator, "_drive", lambda self, model, *a, **k: drive(self, next(models, model), *a, **k)
        )
        assert worker.conclude(Update(untrained._replace(manifest=late), "lucky")).checkpoint == "good"


def test_merged_segments_keep_each_steps_inputs_with_it():
    def seeing_its_rewards(rewards):
        rewards = np.array(rewards, float)
        return replace(
            rollout_of(rewards, inputs={"x": rewards[rewards > 0]}, next_inputs={"x": rewards[-1]}),
            valid=rewards > 0,
        )

    both = merged([seeing_its_rewards([[1, 0], [3, 4]]), seeing_its_rewards([[2], [0], [5]])])
    assert both.inputs["x"].tolist() == both.rewards[both.valid].tolist() == [1, 2, 3, 4, 5]
    assert (both.valid.shape, both.features.shape) == ((3, 3), (4, 3, 1))
