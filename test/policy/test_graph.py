import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.graph import body_of, build_graph, weights_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.race.driving import side_by_side
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.sensors import Sensor, input_shape
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.lookup import find_model
from support.commands import environment

SHALLOW, MIDDLE, DEEP = (f"DEEP_CONVOLUTIONAL_NETWORK{end}" for end in ("_SHALLOW", "", "_DEEP"))
CAMERA, STEREO = "FRONT_FACING_CAMERA", "STEREO_CAMERAS"


def metadata_of(network, *sensors):
    return replace(DEFAULT_METADATA, network=network, sensors=sensors)


@pytest.mark.parametrize(
    ("kind", "metadata"),
    [
        ("compact", DEFAULT_METADATA),
        ("compact", DEFAULT_SAC_METADATA),
        ("compact", metadata_of(SHALLOW, STEREO, "LIDAR")),
        ("compact", metadata_of(SHALLOW, "LEFT_CAMERA", "DISCRETIZED_SECTOR_LIDAR")),
        ("convolutional", metadata_of(SHALLOW, STEREO, "LIDAR")),
        ("declared", DEFAULT_SAC_METADATA),
        ("declared", metadata_of(SHALLOW, STEREO, "SECTOR_LIDAR")),
        ("declared", metadata_of(DEEP, CAMERA, "LIDAR")),
    ],
)
def test_the_graph_computes_what_the_network_does(kind, metadata):
    torch.manual_seed(0)
    random, layers = np.random.default_rng(0), architecture(metadata, kind)
    network = PolicyNetwork(layers).requires_grad_(False)
    network.head.weight.mul_(100)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(std=0.1)
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    graph = build_graph(layers, weights)
    onnx.checker.check_model(graph, full_check=True)
    onnx.checker.check_model(body_of(graph), full_check=True)

    whole, seen = {}, {}
    for name in metadata.sensors:
        x = random.uniform(0, 1 if "LIDAR" in name else 255, (3, *input_shape(name, metadata))).astype(
            np.float32
        )
        pooled = kind != "declared" and x.ndim == 4
        whole[name], seen[name] = x, x[:, 32:].reshape(3, 22, 4, 40, 4, -1).mean(axis=(2, 4)) if pooled else x
    expected = network({name: torch.from_numpy(x) for name, x in seen.items()})
    expected = (expected.softmax(dim=1) if layers.discrete else expected).numpy()

    model = Model(Manifest(metadata=metadata, network=kind), graph)
    assert expected.std() > 1e-3
    np.testing.assert_allclose(OnnxPolicy(model).outputs(whole), expected, atol=1e-4)
    np.testing.assert_allclose(OnnxPolicy(model, shortcut=True).outputs(seen), expected, atol=1e-4)
    np.testing.assert_equal(weights_of(graph), weights)


@pytest.mark.parametrize(
    ("network", "sensor", "flattened", "middle"),
    [
        (SHALLOW, CAMERA, 11264, (512,)),
        (SHALLOW, STEREO, 11264, (512,)),
        (MIDDLE, CAMERA, 56000, (512,)),
        (DEEP, CAMERA, 9216, (256, 128)),
        (MIDDLE, STEREO, 112000, (512,)),
        (DEEP, STEREO, 112000, (256, 128)),
        (MIDDLE, "observation", 11264, (512,)),
    ],
)
def test_declared_networks_have_deepracers_sizes(network, sensor, flattened, middle):
    layers = architecture(metadata_of(network, sensor), "declared")
    assert (layers.branches[0].flat_size, layers.middle) == (flattened, middle)


def test_the_pooled_shortcut_agrees_with_the_whole_graph(trained_run):
    found, simulator = find_model(str(trained_run), "best"), BuiltinSimulator()
    whole, body = OnnxPolicy(found.checkpoint.model), OnnxPolicy(found.checkpoint.model, shortcut=True)
    assert (whole.sensors, body.sensors) == ((Sensor.CAMERA,), (Sensor.POOLED_CAMERA,))
    car = CarSpec(sensors=whole.sensors + body.sensors)
    env, gaps = RaceEnv(simulator, "test", found.tracks(), Rules(start_advance=1 / 16), 16, [car]), []
    with simulator.running():
        env.reset()
        for _ in range(60):
            seen = env.observations[0]
            gaps.append(
                np.abs(whole.outputs(whole.prepare(seen)) - body.outputs(body.prepare(seen))).sum(axis=1) / 2
            )
            env.step(*side_by_side([whole.act(seen)]))
    assert np.mean(gaps) < 0.06  # the share of probability that the two give to different actions


def test_racing_and_rolling_out_never_import_torch(trained_run, tmp_path):
    script = (
        "import sys, racecar_rl.training.rollout_worker; from racecar_rl.cli.main import racecar;"
        f"racecar(['evaluate', {str(trained_run)!r}, '--out', {str(tmp_path)!r}], standalone_mode=False);"
        "print('torch' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-P", "-c", script], env=environment(), capture_output=True, text=True
    )
    assert "3 of 3 laps" in result.stdout
    assert result.stdout.split()[-1] == "False"
