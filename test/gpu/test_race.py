"""The GPU's kernels against the CPU's, step by step."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from racecar_rl.gpu.race import GpuRace
from racecar_rl.gpu.runtime import DEVICE, SIMULATED
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.status import Status
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.track.load import load_track
from support.records import assert_same_records
from support.scripted import rules_with

TRACKS = [load_track("oval"), replace(load_track("sprint"), look="Bowtie_track")]
CROWDED = {"obstacles": 2, "bots": 2, "random_obstacles": True, "random_bots": True, "lane_changes": True}


def both(worlds, steps, sensors=(), **options):
    """The two races after each step of the same erratic driving, with the CPU's rows."""
    rules, car = rules_with(seed=3, start_advance=0.38, alternate=True, **options), CarSpec(sensors=sensors)
    simulator, random = BuiltinSimulator(), np.random.default_rng(0)
    cpu = RaceEnv(simulator, "test", TRACKS, rules, worlds, [car])
    gpu = GpuRace(TRACKS, rules, worlds, car, first=5)
    with simulator.running():
        cpu.reset(5)
        for step in range(steps):
            controls = random.uniform((-30, 1), (30, 4), (worlds, 2))
            rows = cpu.step(controls[:, None], step).rows
            gpu.step(torch.tensor(controls, device=DEVICE), step)
            yield cpu, gpu, rows


@pytest.mark.parametrize("variation", ["randomise", "transfer"])
def test_the_cars_rules_and_objects_agree(variation):
    statuses, packed = set(), {"obstacles": 6, "obstacle_spacing": 1.0}
    for cpu, gpu, rows in both(
        6 if SIMULATED else 500, 45, jitter=True, **{variation: True}, **CROWDED | packed
    ):
        assert_same_records(gpu.state.rows.to_host(), rows)
        assert_same_records(gpu.state.objects.to_host(), cpu.objects)
        statuses.update(rows["status"].flat)
    assert statuses >= {Status.PREPARE, Status.IN_PROGRESS, Status.OFF_TRACK, Status.CRASHED}


@pytest.mark.parametrize(
    ("sensor", "variation"),
    [
        (Sensor.POOLED_CAMERA, {}),
        (Sensor.POOLED_CAMERA, {"transfer": True}),
        (Sensor.POOLED_STEREO, {"randomise": True}),
        (Sensor.CAMERA, {}),
        pytest.param(
            Sensor.STEREO, {"randomise": True}, marks=pytest.mark.skipif(SIMULATED, reason="needs a real GPU")
        ),
    ],
)
def test_the_cameras_agree(sensor, variation):
    size = (1 if sensor is Sensor.CAMERA else 2, 1) if SIMULATED else (100, 40)
    for cpu, gpu, _ in both(*size, (sensor,), obstacles=6, bots=6, **variation):
        expected = cpu.observations[0][sensor]
        assert expected.std() > 10
        # A GPU rounds a product and a sum once, so a sample on an edge can fall on its other side.
        assert (gpu.observation[sensor].numpy(force=True) != expected).mean() < 1e-3


def test_the_lidar_agrees_noise_and_all():
    for cpu, gpu, _ in both(2 if SIMULATED else 100, 4, (Sensor.LIDAR,), **CROWDED):
        ranges = gpu.observation[Sensor.LIDAR].numpy(force=True)
        np.testing.assert_allclose(ranges, cpu.observations[0][Sensor.LIDAR], atol=1e-4)
