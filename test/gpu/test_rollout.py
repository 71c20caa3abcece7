"""The GPU's experience against what the CPU makes of the same actions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx

from racecar_rl.gpu.policy import GpuPolicy
from racecar_rl.gpu.race import GpuRace
from racecar_rl.gpu.runtime import DEVICE
from racecar_rl.policy.architecture import architecture
from racecar_rl.policy.graph import build_graph
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.network import PolicyNetwork
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.features import critic_features
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS, BuiltinReward
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.status import INCIDENTS
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.sensors import SENSOR_SHAPES, Sensor, prepare
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.track.load import load_track
from racecar_rl.training.gpu_driver import GpuSampler
from support.records import assert_same_records
from support.scripted import rules_with

TRACKS, WORLDS, STEPS = [load_track("oval")], 3, 12
DISCRETE = replace(DEFAULT_METADATA, sensors=("LIDAR",))
CONTINUOUS = replace(DEFAULT_SAC_METADATA, sensors=("LIDAR",), algorithm="ppo")


def model_of(metadata, network="compact", **manifest):
    """Untrained, but with opinions."""
    torch.manual_seed(0)
    layers = architecture(metadata, network)
    weights = {name: x.numpy() for name, x in PolicyNetwork(layers).state_dict().items()}
    weights["head.weight"] *= 100
    deviation = () if layers.discrete else (0.5, 0.2)
    manifest = Manifest(metadata=metadata, network=network, deviation=deviation, **manifest)
    return Model(manifest, build_graph(layers, weights))


def policy_of(model):
    policy = GpuPolicy(model.manifest)
    policy.load(model)
    return policy


class OnTheHost(Reward):
    def __call__(self, steps, scene="training"):
        return steps.rows["x"] + steps.objects["arc"]


@pytest.mark.parametrize("metadata", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
def test_a_segment_is_what_the_cpu_makes_of_its_actions(metadata):
    model, car = model_of(metadata), CarSpec(sensors=(Sensor.LIDAR,))
    rules, simulator = rules_with(bots=1, start_advance=0.3, max_steps=27), BuiltinSimulator()
    rollout = GpuSampler(GpuRace(TRACKS, rules, WORLDS, car), GpuPolicy(model.manifest), STEPS)
    cpu, ended = RaceEnv(simulator, "test", TRACKS, rules, WORLDS, [car]), 0
    simulator.unpause()
    cpu.reset()
    for number in range(3):  # on a GPU: run, captured, and replayed
        rollout.drive(model, np.random.default_rng(number))
        segment, seen, taken = rollout.rollout(number), [], []
        for actions in segment.actions.numpy(force=True):
            seen.append(prepare(cpu.observations[0], metadata)["LIDAR"])
            numbers = actions[:, None] if metadata is DISCRETE else -1
            taken.append(cpu.step(metadata.actions.controls(actions)[:, None], numbers))
        steps, with_next = Steps.stack(taken), Steps.stack([*taken, Steps(cpu.racers, cpu.objects)])
        rows = steps.rows[..., 0]
        for reward in (*(BuiltinReward(name, TRACKS) for name in BUILTIN_REWARDS), OnTheHost()):
            rollout.score(reward)
            steps.rows["reward"] = reward(steps)
            assert segment.rewards.numpy(force=True) == approx(rows["reward"], abs=1e-6)
        assert_same_records(rollout.rows(2), rows[:, :2])
        assert segment.inputs["LIDAR"].numpy(force=True) == approx(np.array(seen)[rows["driven"]], abs=1e-4)
        assert segment.features.numpy(force=True) == approx(critic_features(cpu.courses, with_next), abs=1e-4)
        assert segment.terminated.tolist() == np.isin(rows["status"], INCIDENTS).tolist()
        assert (segment.terminated ^ segment.truncated).tolist() == rows["last"].tolist()
        assert segment.progress == approx(rows["progress"][rows["last"]])
        ended += len(segment.progress)
    assert ended >= WORLDS


@pytest.mark.parametrize("sensor", ["LIDAR", "SECTOR_LIDAR", "DISCRETIZED_SECTOR_LIDAR"])
def test_lidar_inputs_are_the_cpus(sensor):
    metadata = replace(DEFAULT_METADATA, sensors=(sensor,))
    ranges = np.random.default_rng(0).uniform(0.1, 4, (20, 64)).astype(np.float32)
    ranges[0] = np.inf
    inputs = policy_of(model_of(metadata)).prepare({Sensor.LIDAR: torch.tensor(ranges, device=DEVICE)})
    assert inputs[sensor].tolist() == prepare({Sensor.LIDAR: ranges}, metadata)[sensor].tolist()


@pytest.mark.parametrize("network", ["compact", "convolutional", "declared"])
def test_actions_have_the_probabilities_that_the_onnx_graph_gives(network):
    model = model_of(DEFAULT_METADATA, network)
    policy = policy_of(model)
    (sensor,) = policy.sensors
    images = np.random.default_rng(0).integers(256, size=(8, *SENSOR_SHAPES[sensor]), dtype=np.uint8)
    choice = policy.explore({"FRONT_FACING_CAMERA": torch.tensor(images, device=DEVICE)})
    expected = OnnxPolicy(model, shortcut=True).outputs({"FRONT_FACING_CAMERA": images})[
        range(8), choice.actions.tolist()
    ]
    assert choice.log_probabilities.tolist() == approx(np.log(expected), abs=0.05)


@pytest.mark.parametrize("epsilon", [None, 0.3])
def test_discrete_actions_are_drawn_in_their_shares(epsilon):
    model, ranges = model_of(DISCRETE, epsilon=epsilon), np.full((20_000, 64), 0.8, np.float32)
    shares = OnnxPolicy(model).outputs({"LIDAR": ranges[:1]})[0]
    if epsilon:
        shares = epsilon / len(shares) + (1 - epsilon) * (shares == shares.max())
    actions = policy_of(model).explore({"LIDAR": torch.tensor(ranges, device=DEVICE)}).actions
    assert (actions.bincount(minlength=len(shares)) / len(ranges)).tolist() == approx(shares, abs=0.015)


def test_continuous_actions_are_normal_about_the_graphs_mean():
    model, ranges = model_of(CONTINUOUS), np.full((20_000, 64), 0.8, np.float32)
    mean = OnnxPolicy(model).outputs({"LIDAR": ranges[:1]})[0]
    choice = policy_of(model).explore({"LIDAR": torch.tensor(ranges, device=DEVICE)})
    law = torch.distributions.Normal(torch.tensor(mean), torch.tensor([0.5, 0.2]))
    assert choice.actions.std(dim=0).tolist() == approx([0.5, 0.2], rel=0.03)
    assert choice.log_probabilities.tolist() == approx(
        law.log_prob(choice.actions.cpu()).sum(1).tolist(), abs=0.05
    )
