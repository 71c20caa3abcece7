import csv
from dataclasses import replace

import numpy as np
import pytest

from racecar_rl.errors import RacecarError
from racecar_rl.learn.schedule import Limits, Schedule
from racecar_rl.learn.segment import merged
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.lookup import find_model
from racecar_rl.store.memory import MemoryStore
from racecar_rl.store.progress_log import TABLE
from racecar_rl.workers.channel import Update
from racecar_rl.workers.opening import open_for_training
from racecar_rl.workers.progress import Progress
from racecar_rl.workers.recorder import Recorder
from racecar_rl.workers.rollout import RolloutWorker
from racecar_rl.workers.selection import Selection
from racecar_rl.workers.training import MAX_LAG, Trainer
from support.segments import segment_of


@pytest.fixture
def team(tmp_path, sync):
    flags = {"out": str(tmp_path), "workers": 2, "cars": 5, "sync": sync}
    with open_for_training(flags) as job, Trainer(job) as trainer, Recorder() as recorder:
        yield trainer, [RolloutWorker(job.for_worker(k), BuiltinSimulator(), recorder, {}) for k in range(2)]


def deliver(trainer, workers, k, model=None):
    delivery = workers[k].drive(model or trainer.update_for(k).model)
    trainer.accept(delivery)
    return delivery


@pytest.mark.parametrize("sync", ["sync"])
def test_a_synchronous_worker_waits_for_the_next_checkpoint(team):
    trainer, workers = team
    assert deliver(trainer, workers, 0).segment.valid.shape == (16, 3)
    assert (trainer.holds_back(0), trainer.holds_back(1), trainer.can_learn) == (True, False, False)
    stale = deliver(trainer, workers, 1)
    assert stale.segment.valid.shape == (16, 2)
    trainer.learn()
    assert not trainer.holds_back(0)
    for k in range(2):
        deliver(trainer, workers, k)
    trainer.learn()
    assert trainer.update_for(0).model.manifest.checkpoint == 1
    with pytest.raises(RacecarError, match="came from checkpoint 0, not 1"):
        trainer.accept(stale)


@pytest.mark.parametrize(
    ("flags", "drivers"),
    [({}, [0, 0, 1, 2]), ({"profile": True}, [0, 0, 1, 2]), ({"episodes_per_iteration": 2}, [0, 1, 2, 3])],
)
def test_ppo_drives_one_update_behind_except_under_a_quota(tmp_path, flags, drivers):
    with (
        open_for_training({"out": str(tmp_path), "cars": 4} | flags) as job,
        Trainer(job) as trainer,
        Recorder() as recorder,
        RolloutWorker(job.for_worker(0), BuiltinSimulator(), recorder, {}) as worker,
    ):
        for number in drivers:
            assert deliver(trainer, [worker], 0).segment.checkpoint == number
            trainer.learn()


def test_the_first_rows_of_the_progress_log_come_sooner():
    store, schedule = MemoryStore("run", {}), Schedule(Limits(), 0.9, 100)
    progress = Progress(store, schedule)
    for schedule.seconds in np.arange(1, 70) / 8:
        progress.add(replace(segment_of(np.ones((2, 2))), progress=np.ones(1), seconds=np.ones(1)), {})
    rows = csv.DictReader(store.get(TABLE).decode().splitlines())
    assert [float(row["seconds"]) for row in rows] == [0.25, 0.5, 1, 2, 4, 6, 8]


@pytest.mark.parametrize("sync", ["async"])
def test_an_asynchronous_worker_drives_on_with_the_newest_and_stale_experience_is_dropped(team):
    trainer, workers = team
    first = trainer.update_for(0).model
    for number in range(MAX_LAG + 1):
        assert [deliver(trainer, workers, 1).segment.checkpoint for _ in range(2)] == [number] * 2
        assert not trainer.holds_back(1)
        trainer.learn()
    deliver(trainer, workers, 1)
    deliver(trainer, workers, 0, first)
    assert not trainer.can_learn


def test_merged_segments_keep_each_steps_inputs_with_it():
    def seeing_its_rewards(rewards):
        rewards = np.array(rewards, float)
        return replace(
            segment_of(rewards, inputs={"x": rewards[rewards > 0]}, next_inputs={"x": rewards[-1]}),
            valid=rewards > 0,
        )

    both = merged([seeing_its_rewards([[1, 0], [3, 4]]), seeing_its_rewards([[2], [0], [5]])])
    assert both.inputs["x"].tolist() == both.rewards[both.valid].tolist() == [1, 2, 3, 4, 5]
    assert (both.valid.shape, both.features.shape) == ((3, 3), (4, 3, 1))


def test_a_last_checkpoint_that_was_only_lucky_loses_the_play_off(trained_run, tmp_path, monkeypatch):
    good = find_model(str(trained_run), "best").checkpoint.model
    with open_for_training({"out": str(tmp_path), "final_video": False}) as job, Trainer(job) as trainer:
        untrained = trainer.update_for(0).model
        late = untrained.manifest.model_copy(update={"checkpoint": 5, "steps": 10_000})  # so its test is long
        untrained = untrained._replace(manifest=late)
        with (
            Recorder() as recorder,
            RolloutWorker(job.for_worker(0), BuiltinSimulator(), recorder, {}) as worker,
        ):
            worker.evaluate(Update(good, "good"))
            drive, models = (
                Selection.drive,
                iter([good]),
            )  # its short evaluation goes as well as the good one's
            monkeypatch.setattr(
                Selection, "drive", lambda self, model, *a, **k: drive(self, next(models, model), *a, **k)
            )
            assert worker.finish(Update(untrained, "lucky", finished=True)).checkpoint == "good"
