"""`--from RUN --simulator gazebo` starts gently, so that a trained model is not wrecked."""

from dataclasses import replace

import numpy as np
import pytest

from racecar_rl.algorithms.model_free.training import ModelFree
from racecar_rl.state_dict import part
from racecar_rl.store.lookup import find_model
from racecar_rl.training.job import TrainingJob
from racecar_rl.training.logger import Stopwatch
from racecar_rl.training.plan import settings_in_force


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"simulator": "gazebo"}, (64, 5e-5)),
        ({"simulator": "gazebo", "lr": 1e-3}, (64, 1e-3)),
        ({}, (128, 1.5e-3)),
    ],
)
def test_only_a_child_in_gazebo_has_the_gentle_defaults(trained_run, flags, expected):
    settings = settings_in_force({"from": str(trained_run)} | flags)
    assert (settings.cars, settings.lr) == expected


def test_a_new_model_in_gazebo_learns_at_the_usual_rate():
    assert settings_in_force({"simulator": "gazebo"}).lr == settings_in_force({}).lr


@pytest.mark.parametrize(("simulator", "kept"), [("gazebo", True), ("builtin", False)])
def test_in_gazebo_a_child_goes_on_with_its_parents_optimiser(trained_run, simulator, kept):
    found = find_model(str(trained_run), "last")
    job = TrainingJob.stored_in(found.run)
    settings = job.settings.model_copy(update={"simulator": simulator})
    algorithm = ModelFree(replace(job, settings=settings, parent=found.checkpoint), Stopwatch())
    ours, theirs = part("adam_0", algorithm.learner.save()), part("learner/adam_0", found.checkpoint.state)
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs) == kept
