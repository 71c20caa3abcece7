"""Readings and goals as inputs of the network, and the readings' whitening."""

import json

import numpy as np
import pytest

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.cars import SimulatedCars
from racecar_rl.algorithms.gcg.learner import GcgLearner
from racecar_rl.algorithms.gcg.losses import ALIVE
from racecar_rl.algorithms.gcg.options import GCG
from racecar_rl.api import LoadedPolicy
from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.design import CUES, PRESET_CUES, Design
from racecar_rl.policy.gcg.network import FRAME, WHITENING, Network
from racecar_rl.policy.gcg.policy import Gcg
from racecar_rl.policy.model import Manifest
from racecar_rl.policy.planner import Search
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import RACER
from racecar_rl.settings.goals import goals_of
from racecar_rl.settings.sensors import Sensor
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.checkpoint import manifest_json, parse_manifest
from racecar_rl.store.rollouts import decode, encode
from racecar_rl.track.load import load_track
from support.episodes import episode, pool_of

READING = Design(cues=CUES, horizon=2, frames=2, readings=("speed", "yaw_rate"))
TOLD = Design(cues=PRESET_CUES["value"], horizon=1, goal_inputs={"lane": (-0.25, 0.25), "speed": (0.6, 2)})
BLANK = {Sensor.POOLED_CAMERA: np.zeros((2, *FRAME, 1), np.uint8)}


def learner_of(design, **settings):
    return GcgLearner(design, GCG.metadata.actions, TrainingSettings(batch_size=32, lr=4e-3, **settings), 0)


def manifest_of(design):
    search = Search(horizon=design.horizon, candidates=2, rounds=1)
    return Manifest(kind="gcg", metadata=GCG.metadata, network="compact", search=search, gcg=design)


def policy_of(design):
    return Gcg(manifest_of(design), learner_of(design).weights, pooled=True)


def with_odometry(speeds, yaw_rates):
    """Nothing else in the episode varies, and the speed cue is the reading of the step before."""
    rows, driven = np.zeros(len(speeds), RACER), episode(0, len(speeds))
    rows["measured_speed"], rows["yaw_rate"] = speeds, yaw_rates
    driven.frames[:], driven.controls[:] = 128, 1
    return driven._replace(rows=rows, cues={"speed": np.roll(speeds, 1)})


@pytest.fixture
def encoded(monkeypatch):
    calls, encode = [], Network.encode
    monkeypatch.setattr(
        Network, "encode", lambda self, *x: calls.append([*map(np.copy, x)]) or encode(self, *x)
    )
    return calls


def test_a_driver_reads_the_odometry_that_its_stored_episodes_give_the_learner(encoded):
    explorer = NoisyPolicy(policy_of(READING), GCG.metadata.actions, np.random.default_rng(0))
    explorer.epsilon, simulator, driven = 1.0, BuiltinSimulator(), []
    env = RaceEnv(
        simulator, "training", [load_track("oval")], Rules(), 1, [CarSpec(sensors=explorer.sensors)]
    )
    with simulator.running():
        env.reset()
        cars = SimulatedCars(env)
        while len(driven) < 2:
            driven += cars.step(explorer)
    pool, read = pool_of(*decode(encode(driven), "file")), np.concatenate([call[2] for call in encoded])
    np.testing.assert_array_equal(read, pool.odometry_history(np.arange(pool.end), 2))
    assert read.std(axis=0).min() > 0.1


def test_a_model_with_readings_never_drives_on_stale_ones(encoded):
    policy, frame = LoadedPolicy(Gcg(manifest_of(READING), learner_of(READING).weights)), np.zeros((120, 160))
    policy.act(frame, odometry=(1.5, -2))
    assert encoded[0][2].tolist() == [[[0, 0], [1.5, -2]]]
    with pytest.raises(InputError, match="reads speed and yaw_rate from the car's odometry"):
        policy.act(frame)
    with pytest.raises(InputError, match="two finite numbers"):
        policy.act(frame, odometry=(1, np.nan))


def test_what_only_a_reading_shows_is_learned_with_it_and_sooner_once_it_is_whitened():
    pool = pool_of(with_odometry(np.random.default_rng(0).uniform(1, 1.4, 200), 0))

    def loss(readings, whitened):
        learner = learner_of(Design(cues={"speed": CUES["speed"]}, horizon=1, readings=readings))
        if whitened:
            learner.whiten(pool)
        for update in range(60):
            learner.update(learner.batch(pool), 1 - update / 60)
        return learner.judge(learner.batch(pool, held_out=256))["loss"]

    assert loss(("speed",), True) < 0.2 * min(loss(("speed",), False), loss((), False))


def test_whitening_decorrelates_the_readings_and_a_new_fit_changes_no_prediction():
    random, learner = np.random.default_rng(0), learner_of(READING, mirror=False)
    network, speeds = Network(READING, learner.weights), random.uniform(1, 2, 200)
    pool = pool_of(with_odometry(speeds, 2 * speeds + random.normal(0, 0.3, 200)))
    learner.whiten(pool)
    learner.update(batch := learner.batch(pool_of(episode(0, 200)._replace(rows=np.zeros(200, RACER)))), 1.0)
    before = network.encode(*batch.inputs)
    pool.add(with_odometry(speeds + 1, speeds))
    learner.whiten(pool)
    white = READING.scaled_readings(pool.odometry) @ learner.weights[f"{WHITENING}.weight"]
    white += learner.weights[f"{WHITENING}.bias"]
    np.testing.assert_allclose([white.mean(axis=0), *np.cov(white.T)], [[0, 0], [1, 0], [0, 1]], atol=0.01)
    np.testing.assert_allclose(network.encode(*batch.inputs), before, atol=1e-4)


def test_each_window_is_rewarded_for_the_goals_that_it_is_told_and_mirrored_with_them():
    driven = with_odometry(np.ones(2), 3)._replace(cues={name: np.zeros(2) for name in CUES})
    driven.cues["lane"][:], driven.cues["speed"][:] = 0.1, 1.5
    batch = learner_of(TOLD.model_copy(update={"readings": ("yaw_rate",)})).batch(pool_of(driven))
    (lanes, speeds), sides = batch.inputs.goals.T, np.tile([-1, 1], 16)
    rewards = ALIVE - 3 * np.abs(0.1 * sides - lanes) - 2 * np.abs(1.5 - speeds)
    np.testing.assert_allclose(batch.labels["reward"][:, 0], rewards, atol=1e-5)
    np.testing.assert_array_equal(batch.inputs.odometry[:, 0], np.column_stack([np.ones(32), 3 * sides]))
    assert np.ptp(lanes) > 0.3 and np.ptp(speeds) > 1


def test_exploring_episodes_have_goals_of_their_own_and_others_have_the_users(encoded):
    explorer = NoisyPolicy(policy := policy_of(TOLD), GCG.metadata.actions, np.random.default_rng(0))
    policy.act(BLANK)
    policy.aim(goals_of(["lane=0.1"]))
    explorer.follow(TrainingSettings(goal_inputs=("lane", "speed")), 10**6)
    explorer.reset(np.array([True, False]))
    policy.act(BLANK)
    policy.reset(np.ones(2, bool))
    policy.act(BLANK)
    default, exploring, aimed = (call[3].tolist() for call in encoded)
    assert (default, aimed) == ([[0, 2]] * 2, [[0.1, 2]] * 2)
    assert exploring[0] != exploring[1] == aimed[1]


@pytest.mark.parametrize(
    ("goal", "reason"),
    [("lane=0.3", "from -0.25 to 0.25"), ("speed=1:5", "fixed"), ("heading=0", "no heading")],
)
def test_a_goal_that_it_did_not_learn_is_refused(goal, reason):
    with pytest.raises(InputError, match=reason):
        policy_of(TOLD).aim(goals_of([goal]))


@pytest.mark.parametrize(("design", "version"), [(Design(cues=CUES), 2), (READING, 3), (TOLD, 3)])
def test_only_a_model_with_such_inputs_has_the_newer_format(design, version):
    stored = json.loads(text := manifest_json(manifest_of(design)))
    assert (stored["format_version"], parse_manifest(text).gcg) == (version, design)
    assert bool(stored["gcg"].keys() & {"readings", "goal_inputs"}) == (version == 3)
