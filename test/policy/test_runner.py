from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.policy.runner import OnnxPolicy, checked_network
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.sensors import LidarConfig, Sensor, prepare

THREE = replace(DEFAULT_METADATA, actions=DiscreteActions(((-20.0, 1.0), (0.0, 3.0), (20.0, 1.0))))
CONTINUOUS = replace(DEFAULT_SAC_METADATA, algorithm="ppo")
BLANK = {Sensor.POOLED_CAMERA: np.zeros((4000, 22, 40, 1), np.uint8)}


def constant_model(metadata, outputs, **manifest):
    layers = architecture(metadata, "compact")
    weights = {
        name: np.zeros(value.shape, np.float32) for name, value in PolicyNetwork(layers).state_dict().items()
    }
    weights["head.bias"] = np.array(outputs, np.float32)
    return Model(Manifest(metadata=metadata, network="compact", **manifest), build_graph(layers, weights))


def constant_policy(*arguments, **manifest):
    return OnnxPolicy(constant_model(*arguments, **manifest), shortcut=True)


def test_a_discrete_policy_races_its_likeliest_action_and_explores_by_its_probabilities():
    policy = constant_policy(THREE, np.log([0.2, 0.5, 0.3]))
    assert policy.act(BLANK).controls[0].tolist() == [0.0, 3.0]
    sample = policy.explore(BLANK, np.random.default_rng(0))
    assert np.bincount(sample.actions) / 4000 == approx([0.2, 0.5, 0.3], abs=0.03)
    assert np.exp(sample.log_probabilities) == approx(np.array([0.2, 0.5, 0.3])[sample.actions], abs=1e-6)


def test_e_greedy_takes_the_best_action_or_any():
    sample = constant_policy(THREE, [0, 1, 0], epsilon=0.3).explore(BLANK, np.random.default_rng(0))
    assert np.bincount(sample.actions) / 4000 == approx([0.1, 0.8, 0.1], abs=0.03)


def test_ppo_clips_a_continuous_action_and_sac_squashes_it():
    assert constant_policy(CONTINUOUS, [0.5, 3]).act(BLANK).controls[0] == approx([15, 2])
    squashed = [30 * np.tanh(0.5), 1.5 + np.tanh(3) / 2]
    assert constant_policy(DEFAULT_SAC_METADATA, [0.5, 3]).act(BLANK).controls[0] == approx(squashed)


def test_continuous_exploration_is_gaussian():
    sample = constant_policy(CONTINUOUS, [0.5, -0.2], deviation=(0.3, 0.1)).explore(
        BLANK, np.random.default_rng(0)
    )
    assert sample.actions.std(axis=0) == approx([0.3, 0.1], rel=0.05)
    density = stats.norm.logpdf(sample.actions, [0.5, -0.2], [0.3, 0.1]).sum(axis=1)
    assert sample.log_probabilities == approx(density, abs=1e-4)


def test_each_kind_of_lidar_is_prepared_as_in_deepracer():
    ranges = np.full((1, 64), np.inf, np.float32)
    ranges[0, [0, 9, 40]] = 0.3, 0.7, 1.9

    def prepared(name, **more):
        return prepare({Sensor.LIDAR: ranges}, replace(DEFAULT_METADATA, sensors=(name,), **more))[name][0]

    assert prepared("LIDAR")[[0, 9, 40, 1]] == approx([0.3, 0.7, 1, 1])
    assert prepared("SECTOR_LIDAR").tolist() == [1, 0, 0, 0, 0, 0, 0, 0]
    one_hot = prepared("DISCRETIZED_SECTOR_LIDAR", lidar=LidarConfig(4, 2, 2.0))
    assert one_hot.tolist() == [1, 0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    "model",
    [
        constant_model(THREE, [0, 0, 0])._replace(graph=b"not a graph"),
        constant_model(THREE, [0, np.nan, 0]),
        constant_model(THREE, [0, 0, 0])._replace(
            manifest=Manifest(metadata=DEFAULT_METADATA, network="compact")
        ),
    ],
)
def test_a_graph_that_does_not_fit_its_manifest_is_refused(model):
    with pytest.raises(InputError, match=r"entry\.ckpt: its ONNX graph"):
        checked_network(model, "entry.ckpt")
