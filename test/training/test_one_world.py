"""Training on a simulator that, like Gazebo, has one world."""

import pytest

from racecar_rl.algorithms.model_free.training import ModelFree
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.training.logger import Stopwatch
from racecar_rl.training.rollout_worker import RolloutWorker
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.video.recorder import Recorder
from support.commands import train


@pytest.fixture(autouse=True)
def one_world(monkeypatch):
    monkeypatch.setattr(BuiltinSimulator, "max_worlds", 1)
    monkeypatch.setattr("racecar_rl.training.cadence.Cadence.gap", lambda self, steps: 0)


def first_segment(folder, **flags):
    with open_for_training({"out": str(folder), **flags}) as job, Recorder() as recorder:
        worker = RolloutWorker(job.for_worker(0), BuiltinSimulator(), recorder, {})
        return worker.drive(ModelFree(job, Stopwatch()).exploration_policy()).rollout


def test_an_update_has_as_many_steps_as_with_a_world_for_each_car(tmp_path):
    assert first_segment(tmp_path, cars=5, segment_steps=8).valid.shape == (40, 1)


def test_a_quota_of_episodes_is_driven_one_after_another(tmp_path):
    rollout = first_segment(tmp_path, episodes_per_iteration=6)
    assert len(rollout.progress) == (rollout.terminated | rollout.truncated).sum() == 6


def test_evaluation_takes_fewer_steps_than_training(tmp_path, monkeypatch):
    scenes, step = [], BuiltinSimulator.step
    monkeypatch.setattr(
        BuiltinSimulator, "step", lambda self, name, *rest: scenes.append(name) or step(self, name, *rest)
    )
    train(tmp_path, "--cars", 2, "--steps", 3000)
    while scenes[-1] == "evaluation":  # the final play-off's length depends on how far the car now gets
        scenes.pop()
    assert 0 < scenes.count("evaluation") < 0.7 * scenes.count("training")
