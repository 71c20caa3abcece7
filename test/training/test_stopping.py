import itertools
import logging
import threading

import pytest

from racecar_rl.race.env import RaceEnv
from racecar_rl.training import checkpointer
from racecar_rl.training.logger import Logger
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.runner import train

BRIEF = {"track": "oval", "warm_up_steps": 20, "candidates": 4, "min_eval_trials": 1, "final_video": False}


@pytest.mark.parametrize(
    "flags",
    [
        {"algorithm": "gcg", "learn_after": 20},
        {"algorithm": "mpc", "episode_steps": 20, "model_epochs": 2, "horizon": 2, "snapshot_gap": 0},
    ],
)
def test_ctrl_c_stores_a_checkpoint_from_which_the_run_goes_on(flags, tmp_path, monkeypatch, caplog):
    calls, step = itertools.count(), RaceEnv.step

    def interrupted_once(*arguments):
        if next(calls) == 50:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(RaceEnv, "step", interrupted_once)
    caplog.set_level(logging.INFO, "racecar_rl")
    flags = BRIEF | flags | {"steps": 60, "out": tmp_path}
    with pytest.raises(KeyboardInterrupt), open_for_training(flags) as job:
        train(job)
    (name,) = job.run.checkpoints().values()
    assert f"Checkpoint {name} is kept" in caplog.text
    with open_for_training(flags | {"resume": True}) as job:
        assert 30 < job.resumed.model.manifest.steps <= 50
        assert train(job).checkpoint == "2_Step-60.ckpt"


def test_a_ctrl_c_that_a_library_turns_into_another_error_still_stores_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpointer, "interrupted", pressed := threading.Event())

    def disguised(*arguments):
        pressed.set()
        raise RuntimeError("Unable to convert call argument")

    monkeypatch.setattr(Logger, "add", disguised)
    with pytest.raises(RuntimeError), open_for_training({"seconds": 600, "out": tmp_path}) as job:
        train(job)
    assert sorted(job.run.checkpoints()) == [0, 1]
