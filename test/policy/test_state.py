import numba
import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.evaluation.trials import play
from racecar_rl.exporting import Exporter
from racecar_rl.policy.kinds import checked_policy, sensing_policy
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.planner import Search
from racecar_rl.policy.state.imagination import INPUTS, Imagination
from racecar_rl.policy.state.perception import CHANGES, NOISE, VIEW, changes_between, perceive
from racecar_rl.policy.state.perceptron import perceptron_graph
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS, BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.car import car_model, drive
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.interface import CAR_STATE, CarSpec
from racecar_rl.sim.motion import OBEYED
from racecar_rl.store.checkpoint import Checkpoint
from racecar_rl.store.lookup import FoundModel
from racecar_rl.track.load import load_track
from support.models import random_model


@numba.njit
def _drive_all(cars, models, conditions, commands):
    for i in range(len(cars)):
        drive(cars[i], models[0], conditions[0], commands[i], commands[i])


class TrueCar:
    """Exact for an older car. Today's also has jolts, a delay and a slide, which no model of it is given."""

    def __init__(self, name):
        self._models, self._smooth = car_model(name)[None], NOMINAL.copy()
        self._smooth["shake"] = 0

    def mean(self, inputs):
        states = np.pad(inputs[:, :3].astype(float), ((0, 0), (3, 1)))
        cars, commands = states.view(CAR_STATE).ravel(), np.zeros(len(inputs), OBEYED)
        cars["slide"] = cars["yaw_rate"] * self._models["pivot"]
        commands["steering"], commands["speed"] = np.radians(inputs[:, -2]), inputs[:, -1]
        _drive_all(cars, self._models, self._smooth, commands)
        return states[:, :-1] - np.pad(inputs[:, :3], ((0, 0), (3, 0)))


def idle_model(kind, **changes):
    shape = (1, INPUTS, CHANGES) if kind == "mpc" else (VIEW, 2)
    graph = perceptron_graph({"0.weight": np.zeros(shape), "0.bias": np.zeros(shape[-1])}, "tanh")
    manifest = {"metadata": DEFAULT_SAC_METADATA, "network": "compact", "search": Search(capped=False)}
    return Model(Manifest(kind=kind, **manifest | changes), graph)


def race(worlds=1, cars=None):
    simulator, rules = BuiltinSimulator(), Rules(start_advance=1 / worlds)
    simulator.unpause()
    return RaceEnv(simulator, "race", [load_track("oval")], rules, worlds, cars or [CarSpec()])


@pytest.mark.parametrize("reward", BUILTIN_REWARDS)
def test_given_the_true_car_imagination_has_the_real_rewards_and_endings(reward):
    env, car = race(8, [CarSpec("deepracer-v5")]), TrueCar("deepracer-v5")
    controls = np.column_stack([np.linspace(-30, 30, 8), np.full(8, 2.0)])
    env.reset(0, 8)
    env.step(controls[:, None])  # spent on the grid
    imagination = Imagination(env.courses, reward)
    imagination.start_from(env.racers[:, 0])
    env.step(controls[:, None])  # a step is judged by the pose from before it
    real = Steps.stack([env.step(controls[:, None]) for _ in range(80)])
    rewards, done = zip(*(imagination.step(controls, car.mean) for _ in range(80)), strict=True)
    assert np.allclose(rewards, BuiltinReward(reward, env.tracks)(real)[..., 0], atol=1e-3)
    assert done[-1].all() and np.array_equal(done, real.rows["last"][..., 0].cumsum(axis=0) > 0)


def test_given_the_true_car_mpc_finishes_a_lap():
    env, policy = race(), checked_policy(idle_model("mpc"), "model")
    policy.dynamics = TrueCar("deepracer")
    (trial,) = play(env, [policy], BuiltinReward("progress", env.tracks), 1)
    lap = Lap(trial.rows[:, 0])
    assert lap.complete and env.tracks[0].length / lap.seconds > 1.7


def test_noise_has_its_stated_size_and_never_touches_the_real_car():
    env = race(2000)
    env.reset()
    true = env.racers[:, 0].copy()
    errors = changes_between(true, perceive(env.courses, env.racers[:, 0], 2.0, np.random.default_rng(0)))
    assert errors.std(axis=0) == pytest.approx(2 * NOISE, rel=0.06)
    assert np.array_equal(true, env.racers[:, 0])


def test_a_camera_policy_that_races_a_state_policy_is_given_its_frames_and_nothing_else():
    state, camera = (checked_policy(model, "model") for model in (idle_model("state"), random_model()))
    env, given, act = race(cars=[CarSpec(sensors=p.sensors) for p in (state, camera)]), set(), camera.act
    camera.act = lambda observation: given.update(observation) or act(observation)
    list(play(env, [state, camera], BuiltinReward("progress", env.tracks), 1))
    assert given == {Sensor.CAMERA} and not any(
        isinstance(x, np.ndarray) and x.dtype.names for x in vars(camera).values()
    )


def exporter(model, source):
    return Exporter(FoundModel(source, "1_Step-1.ckpt", Checkpoint(model, {})), "car", None, None)


@pytest.mark.parametrize("kind", ["state", "mpc"])
@pytest.mark.parametrize("use", [exporter, sensing_policy])
def test_what_has_only_a_cars_sensors_refuses_these_kinds(kind, use):
    with pytest.raises(InputError, match=r"runs/a cannot .* the car's state.*--distill"):
        use(idle_model(kind), "runs/a")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (idle_model("state")._replace(graph=b"junk"), "does not run"),
        (idle_model("mpc")._replace(graph=idle_model("state").graph), "does not run"),
        (idle_model("mpc", search=None), "how to plan"),
        (idle_model("state", metadata=DEFAULT_METADATA), "continuous actions"),
    ],
)
def test_a_damaged_model_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        checked_policy(model, "runs/a")
