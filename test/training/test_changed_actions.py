"""A clone may add, drop and reorder its parent's actions."""

import json

import numpy as np
import pytest

from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.policy.weights import nearest_actions
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.sensors import Sensor
from racecar_rl.store.lookup import find_model
from support.commands import train

OLD = DEFAULT_METADATA.actions


@pytest.mark.parametrize(
    ("new", "origins"),
    [
        ([(angle, 2 * speed) for angle, speed in OLD.choices], None),
        (OLD.choices[::-1], list(range(9, -1, -1))),
        ([(0, 3.5), (-25, 1.2), (10, 1.9)], [5, 0, 7]),
    ],
)
def test_each_starts_from_the_nearest(new, origins):
    found = nearest_actions(OLD, DiscreteActions(tuple(new)))
    assert (found if found is None else found.tolist()) == origins


def test_a_clone_with_more_actions_in_another_order_starts_by_driving_as_its_parent(trained_run, tmp_path):
    old = find_model(str(trained_run), "last").checkpoint.model.manifest.metadata.actions
    actions = [{"steering_angle": a, "speed": v} for a, v in [(0, 3), *old.choices[::-1], (7, 2)]]
    (path := tmp_path / "actions.json").write_text(
        json.dumps(DEFAULT_METADATA.to_json() | {"action_space": actions})
    )
    train(tmp_path / "child", "--from", trained_run, "--model-metadata", path, "--steps", 1)
    frames = {
        Sensor.CAMERA: np.random.default_rng(0)
        .integers(256, size=(200, 15, 20, 1), dtype=np.uint8)
        .repeat(8, 1)
        .repeat(8, 2)
    }
    parent, child = (
        OnnxPolicy(find_model(str(run), which).checkpoint.model).act(frames).controls
        for run, which in ((trained_run, "last"), (tmp_path / "child", "0"))
    )
    assert np.array_equal(parent, child) and len(np.unique(parent, axis=0)) > 2
