"""Each of GCG's periodic events happens as often as its option says, however many cars share a turn."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import racecar_rl
from racecar_rl.algorithms.gcg.algorithm import GcgAlgorithm
from racecar_rl.algorithms.gcg.collectors import OnlineCollector
from racecar_rl.algorithms.gcg.learner import GcgLearner
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.training.logger import Logger


@pytest.mark.parametrize(("cars", "every", "updates"), [(1, 0.25, 4 * 300), (3, 1, 300), (8, 4, 75)])
def test_no_stride_skips_an_event(cars, every, updates, tmp_path, monkeypatch):
    events = Counter()

    def counting(name, result=None):
        return lambda *_, **__: events.update([name]) or result

    monkeypatch.setattr(GcgLearner, "batch", lambda *_: SimpleNamespace(starts=np.zeros(1, int)))
    monkeypatch.setattr(GcgLearner, "update", counting("train", ({}, np.ones(1))))
    monkeypatch.setattr(GcgLearner, "copy_target", counting("copy_target"))
    monkeypatch.setattr(GcgLearner, "whiten", counting("whiten"))
    monkeypatch.setattr(GcgLearner, "reset", counting("reset"))
    monkeypatch.setattr(GcgAlgorithm, "held_out_losses", counting("evaluate", {}))
    monkeypatch.setattr(Logger, "flush", counting("log"))
    racecar_rl.train(
        **{"algorithm": "gcg", "track": "oval", "steps": 1200, "cars": cars, "warm_up_steps": 1200},
        **{"learn_after": 900, "train_every": every, "target_every": 70, "target_after": 300},
        **{"evaluate_every": 500, "evaluation_episodes": 0, "log_every": 11, "reset_every": 400},
        **{"readings": "speed", "whiten_every": 130},
        **{"candidates": 2, "min_eval_trials": 1, "final_video": False, "out": tmp_path},
    )
    # The first reset makes the weights, the first update brings a whitening, and
    # the last row is written when the run ends.
    assert events == {
        "train": updates,
        "evaluate": 2,
        "copy_target": 17 - 4,
        "log": 109 + (cars == 1),
        "reset": 3,
        "whiten": 1 + 3,
    }


def test_an_evaluation_that_is_due_waits_for_the_end_of_the_training_episode(tmp_path, monkeypatch):
    ends, evaluations, keep = [], [], OnlineCollector.keep
    monkeypatch.setattr(OnlineCollector, "keep", lambda self, *x: ends.append(bool(x[0])) or keep(self, *x))
    monkeypatch.setattr(GcgAlgorithm, "held_out_losses", lambda _: evaluations.append(len(ends)) or {})
    racecar_rl.train(
        **{"algorithm": "gcg", "track": "oval", "steps": 100, "evaluate_every": 2, "candidates": 2},
        **{"min_eval_trials": 1, "final_video": False, "out": tmp_path},
    )
    assert evaluations == (1 + np.flatnonzero(ends[:100])).tolist() != []


@pytest.mark.parametrize(
    ("preset", "horizon", "label_steps", "has_target"),
    [
        ("cues", 14, 14, False),
        ("collision", 16, 16, False),
        ("value", 6, 6, True),
        ("double-q", 1, 1, True),
        ("double-q-5", 1, 5, True),
    ],
)
def test_each_preset_has_its_horizons_and_target_network(preset, horizon, label_steps, has_target):
    settings = resolve_training({"algorithm": "gcg", "preset": preset}).settings
    assert (settings.horizon, settings.label_steps or settings.horizon) == (horizon, label_steps)
    assert bool(settings.target_every) == has_target
