"""Our networks inside DeepRacer's, and the TensorFlow checkpoints that hold those."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import DEEP, SHALLOW
from racecar_rl.policy.bundle import DATA, INDEX, read_bundle, write_bundle
from racecar_rl.policy.embedding import can_embed, embed
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.policy.probes import answers, probes
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.policy.variables import model_of, variables_of
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA as PPO
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA as SAC
from support.data import real_frames, shared_data
from support.models import random_model

CAMERA, STEREO = "FRONT_FACING_CAMERA", "STEREO_CAMERAS"
CONTINUOUS = replace(SAC, algorithm="ppo")
KNOWN = {
    "ppo": ("shallow", PPO),
    "cont": ("shallow", CONTINUOUS),
    "sac": ("compact", SAC),
    "stereo": ("shallow", replace(PPO, sensors=(STEREO, "SECTOR_LIDAR"))),
    "camlidar": ("shallow", replace(PPO, sensors=(CAMERA, "SECTOR_LIDAR"))),
    "deep": ("compact", PPO),
    "five": ("declared", replace(PPO, network="DEEP_CONVOLUTIONAL_NETWORK")),
}
"""By the names under which the variables of DeepRacer's own graphs are listed."""


@pytest.mark.parametrize(
    ("kind", "metadata", "network"),
    [
        ("compact", PPO, DEEP),
        ("compact", replace(CONTINUOUS, sensors=(CAMERA, "LIDAR")), DEEP),
        ("compact", replace(PPO, sensors=(STEREO,)), DEEP),
        ("compact", replace(SAC, sensors=(STEREO, "DISCRETIZED_SECTOR_LIDAR"), network=DEEP), SHALLOW),
        ("shallow", replace(PPO, sensors=(CAMERA, "SECTOR_LIDAR")), SHALLOW),
        ("shallow", SAC, SHALLOW),
    ],
)
def test_deepracers_network_computes_what_ours_does(kind, metadata, network):
    whole = embed(model := random_model(metadata, kind), "model")
    assert (whole.manifest.network, whole.manifest.metadata.network) == ("declared", network)
    assert answers(model, "ours").std(axis=0).max() > 1e-3
    np.testing.assert_allclose(answers(whole, "theirs"), answers(model, "ours"), atol=1e-5)


def test_what_sees_too_much_or_has_too_many_layers_does_not_fit():
    def fits(kind, metadata=PPO, **changes):
        manifest = random_model(metadata, kind).manifest.model_copy(update=changes)
        return can_embed(manifest, shallow=False), can_embed(manifest, shallow=True)

    assert fits("shallow") == fits("compact", SAC) == fits("declared") == (True, True)
    assert fits("compact") == fits("declared", replace(PPO, network=DEEP)) == (True, False)
    assert fits("compact", cropped=False) == fits("convolutional") == (False, False)


def test_the_free_units_can_join_in_when_training_goes_on():
    """A unit that is never active would get no gradient, and neither would the weights that listen to it."""
    whole = embed(random_model(), "model")
    network = PolicyNetwork(whole.manifest.architecture)
    network.load_state_dict({name: torch.tensor(x) for name, x in weights_of(whole.graph).items()})
    network({CAMERA: torch.tensor(real_frames())}).square().sum().backward()
    for layer, used in ((network.head, 64), (network.middle[1], 128)):
        assert (layer.weight.grad[:, used:].abs().sum(dim=0) > 0).float().mean() > 0.4


@pytest.mark.parametrize("name", KNOWN)
def test_the_variables_are_those_of_deepracers_own_graph(name):
    theirs = json.loads(shared_data("checkpoint-variables.json").read_text())[name]
    kind, metadata = KNOWN[name]
    if isinstance(metadata.actions, DiscreteActions):
        (count,) = next(shape for key, shape in theirs.items() if key.endswith("policy_fc/bias"))
        metadata = replace(metadata, actions=DiscreteActions(tuple((i, 1.0) for i in range(count))))
    ours = variables_of(embed(random_model(metadata, kind), "model"))
    assert {key: list(x.shape) for key, x in ours.items()} == theirs


def test_a_checkpoint_gives_its_model_and_deviation_back():
    model = random_model(replace(CONTINUOUS, network=DEEP), "declared")
    model = model._replace(manifest=model.manifest.model_copy(update={"deviation": (0.5, 0.25)}))
    files = write_bundle(variables_of(model))
    back = model_of(read_bundle(files[INDEX], files[DATA], "", "x"), model.manifest.metadata, "x")
    assert back.graph == model.graph and back.manifest.deviation == pytest.approx((0.5, 0.25))
    with pytest.raises(InputError, match=r"not the network of its model_metadata\.json.*Conv2d_2"):
        model_of(variables_of(model), CONTINUOUS, "x")


@cache
def small_bundle():
    return write_bundle({"a/kernel": np.arange(6.0).reshape(2, 3), "b": np.array(1.0)})


@settings(max_examples=200, deadline=None)
@given(st.sampled_from([INDEX, DATA]), st.integers(0, 999), st.integers(1, 255), st.booleans())
def test_a_damaged_checkpoint_is_refused_or_read_rightly(suffix, place, change, cut):
    files = dict(small_bundle())
    damaged = bytearray(files[suffix])
    damaged[place % len(damaged)] ^= change
    files[suffix] = bytes(damaged[: place % len(damaged)] if cut else damaged)
    try:
        tensors = read_bundle(files[INDEX], files[DATA], "", "x")
    except InputError as error:
        assert "x is damaged" in str(error)
    else:  # the footer has padding
        assert {name: x.tolist() for name, x in tensors.items()} == {
            "a/kernel": [[0, 1, 2], [3, 4, 5]],
            "b": 1,
        }


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def test_tensorflow_restores_the_checkpoint_and_its_layers_agree(tf, tmp_path):
    model, frames = random_model(), real_frames()
    for suffix, data in write_bundle(variables_of(embed(model, "model"))).items():
        (tmp_path / f"1.ckpt{suffix}").write_bytes(data)
    reader = tf.train.load_checkpoint(str(tmp_path / "1.ckpt"))

    def layer(name):
        return [
            reader.get_tensor(f"main_level/agent/main/online/network_1/{name}/{x}")
            for x in ("kernel", "bias")
        ]

    x = frames / 255
    for number, stride in ((0, 4), (2, 2), (4, 2), (6, 1)):
        kernel, bias = layer(f"{CAMERA}/Conv2d_{number}")
        x = tf.nn.relu(tf.nn.conv2d(x, kernel, stride, "VALID") + bias)
    for name in (
        f"{CAMERA}/Dense_8",
        f"{CAMERA}/Dense_10",
        "middleware_fc_embedder/Dense_0",
        "middleware_fc_embedder/Dense_2",
    ):
        kernel, bias = layer(name)
        x = tf.nn.relu((x if CAMERA in name else tf.reshape(x, (len(frames), -1))) @ kernel + bias)
    kernel, bias = layer("ppo_head_0/policy_fc")
    expected = OnnxPolicy(model).outputs({CAMERA: frames})
    np.testing.assert_allclose(tf.nn.softmax(x @ kernel + bias), expected, atol=1e-5)


def test_a_checkpoint_that_tensorflow_wrote_is_read(tf, tmp_path):
    """Its index has several blocks, and keys that share their beginnings."""
    tensors = {f"agent/{'layer' * 400}{i}": np.full((i % 3, 2), i, np.float32) for i in range(3000)}
    tensors["agent/frame"] = probes(PPO)[CAMERA]
    everything = tensors | {"agent/steps": np.array(7), "other": np.float32(1)}
    names = list(everything)
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "1.ckpt"),
        tensor_names=names,
        shape_and_slices=[""] * len(names),
        tensors=list(everything.values()),
    )
    read = read_bundle(*((tmp_path / f"1.ckpt{x}").read_bytes() for x in (INDEX, DATA)), "agent/", "x")
    assert read.keys() == tensors.keys() and all(np.array_equal(read[x], tensors[x]) for x in read)
