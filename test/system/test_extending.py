"""Algorithms, networks, cars and policies from outside the package."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch

import racecar_rl
from racecar_rl.errors import InputError
from racecar_rl.gym.sb3 import Sb3VecEnv
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.network import CustomNetwork
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.report.dashboard.driver import LapDriver
from racecar_rl.report.dashboard.server import make_app
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.store.lookup import find_model
from support.commands import in_process, racecar, racecar_json, train

ROOT = Path(__file__).parents[2]
TD3 = "--algorithm", "my_td3:Td3", "--track", "oval", "--min-eval-trials", 1


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's folder, with the example in it."""
    shutil.copy(ROOT / "examples/td3.py", tmp_path / "my_td3.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


def graph(run):
    return find_model(str(run), "last").checkpoint.model.graph


@pytest.mark.slow
def test_td3_learns_to_lap(home):
    result = train(home / "runs/lapping", *TD3, "--steps", 12_000)
    assert result["evaluation"]["completed"] >= 0.8 * result["evaluation"]["trials"]
    (home / "my_td3.py").write_text("raise SystemExit('its code ran')")
    (car,) = racecar_json("evaluate", "runs/lapping", "--trials", 1, cwd=home)["cars"]
    assert car["summary"]["completed"] == 1


def test_td3_is_raced_and_shown_without_its_code(home):
    train(home / "runs/td3", *TD3, "--steps", 1000)
    (home / "my_td3.py").write_text("raise SystemExit('its code ran')")
    (car,) = racecar_json("evaluate", "runs/td3", "--trials", 1, "--resets", 0, cwd=home)["cars"]
    assert car["laps"][0]["progress"] > 0
    refused = racecar("train", "--resume", "--out", "runs/td3", "--steps", 13_000, cwd=home)
    assert (refused.returncode, "my_td3:Td3 cannot be imported" in refused.stderr) == (2, True)
    page = make_app((home / "runs").resolve, LapDriver()).test_client().get("/api/entry?id=td3").json
    assert (page["run"]["state"], page["run"]["algorithm"]) == ("finished", "my_td3:Td3")
    assert {"reward", "completion"} <= {chart["key"] for chart in page["charts"]}


def test_a_users_algorithm_resumes_exactly_and_can_be_continued(home, monkeypatch):
    options = *TD3, "--steps", 1000, "--algorithm-options", "reuse=4", "--algorithm-options", "noise=0.3"
    train(home / "whole", *options)
    learn = racecar_rl.Learner.learn

    def interrupted(self, rollout, remaining, number):
        if number == 2:
            raise KeyboardInterrupt
        return learn(self, rollout, remaining, number)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(racecar_rl.Learner, "learn", interrupted)
        racecar_rl.train(
            algorithm="my_td3:Td3",
            track="oval",
            steps=1000,
            out="cut",
            algorithm_options={"reuse": 4, "noise": 0.3},
        )
    racecar_rl.train(resume=True, out="cut", final_video=False)
    assert graph("cut") == graph("whole")
    train(home / "child", "--from", "whole", "--steps", 100)
    assert find_model("child", "last").checkpoint.model.manifest.deviation == (0.3, 0.3)


def test_an_entry_point_gives_a_short_name(home):
    (info := home / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[racecar_rl.algorithms]\ntd3 = my_td3:Td3\n")
    sys.path.append(str(home))
    settings = in_process("check", "--algorithm", "td3")["settings"]
    assert (settings["algorithm"], settings["network"], settings["cars"]) == (
        "my_td3:Td3",
        "my_td3:Network",
        16,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "pop"}, "Did you mean ppo"),
        ({"algorithm": "absent:Td3"}, "No module named 'absent'"),
        ({"algorithm": "os:getcwd"}, "is not a class"),
        ({"algorithm": "my_td3:Network"}, "is not a racecar_rl.Learner"),
        ({"algorithm": "my_td3:Td3", "algorithm_options": "nois=1"}, "Did you mean noise"),
        ({"algorithm": "my_td3:Td3", "algorithm_options": "noise=-1"}, "greater than 0"),
        ({"network": "my_td3:Td3Options"}, "is not a torch.nn.Module"),
        ({"network": "torch.nn:ReLU"}, "cannot be used: TypeError"),
        ({"network": "my_td3:Network", "algorithm": "gcg"}, "compact or convolutional"),
        ({"observation": "state", "bots": 1}, "empty road"),
    ],
)
def test_what_cannot_train_is_refused_before_anything_is_written(home, options, message):
    with pytest.raises(InputError, match=message):
        racecar_rl.train(out="run", **options)
    assert not (home / "run").exists()


class Normalised(torch.nn.Module):
    """Its graph must hold buffers too, and differs between training and driving."""

    pooled = False

    def __init__(self, shapes, outputs):
        super().__init__()
        layers = (
            torch.nn.Conv2d(1, 2, 20, 20),
            torch.nn.BatchNorm2d(2),
            torch.nn.Flatten(),
            torch.nn.Dropout(),
        )
        self.layers = torch.nn.Sequential(*layers, torch.nn.Linear(96, outputs))

    def forward(self, inputs):
        return self.layers(inputs["FRONT_FACING_CAMERA"].permute(0, 3, 1, 2))


def test_a_networks_graph_computes_what_its_module_does(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(Normalised=Normalised))
    actor = CustomNetwork("mine:Normalised", DEFAULT_METADATA)
    frames = {"FRONT_FACING_CAMERA": 255 * torch.rand(3, 120, 160, 1)}
    actor(frames)  # which moves the batch norm's statistics
    outputs = OnnxPolicy(Model(Manifest(metadata=DEFAULT_METADATA, network="custom"), actor.graph())).outputs(
        frames
    )
    assert outputs == pytest.approx(actor.eval()(frames).softmax(dim=1).numpy(force=True), abs=1e-4)


@pytest.mark.parametrize(
    ("sizes", "distilled"), [pytest.param("48,32,16", True, marks=pytest.mark.slow), ("96,32", False)]
)
def test_other_hidden_sizes_train_and_export(tmp_path, monkeypatch, sizes, distilled):
    monkeypatch.setattr("racecar_rl.exporting.DISTILLING_STEPS", 500)
    monkeypatch.setattr("racecar_rl.algorithms.dagger.UPDATES", 2)
    train(run := tmp_path / "run", "--hidden-sizes", sizes, "--steps", 100, "--min-eval-trials", 1)
    widths = [len(x) for name, x in weights_of(graph(run)).items() if name.endswith("bias")]
    assert widths == [*map(int, sizes.split(",")), 10]
    assert in_process("export", run, "--out", tmp_path / "car.tar.gz", "--trials", 0)["agreement"] is None
    folder = in_process("export", run, "--format", "deepracer", "--out", tmp_path / "folder", "--trials", 0)
    assert (folder["agreement"] is not None) == distilled


@pytest.mark.parametrize("algorithm", ["ppo", "sac"])
def test_ppo_and_sac_learn_from_the_state(tmp_path, algorithm):
    options = "--algorithm", algorithm, "--observation", "state", "--track", "oval"
    train(tmp_path, *options, "--steps", {"ppo": 60_000, "sac": 5000}[algorithm])
    assert racecar_rl.evaluate(tmp_path, trials=5, resets=0).cars[0].summary.completed >= 4
    with pytest.raises(InputError, match="drives from the car's state"):
        racecar_rl.load_policy(tmp_path)


def test_a_car_from_a_file_moves_as_written_and_stays_with_its_model(tmp_path):
    (car := tmp_path / "kart.yaml").write_text("wheelbase: 0.5\ntop_speed: '0.8'\n")
    with gymnasium.make("racecar_rl.gym:Racecar-v0", car=car, observation="state", info="pose") as env:
        env.reset(seed=0)
        *_, a, b = (env.step(7)[4] for _ in range(13))  # 15 degrees at 2 m/s
    assert 15 * (b["yaw"] - a["yaw"]) == pytest.approx(0.8 * np.tan(np.radians(15)) / 0.5, rel=0.03)
    train(tmp_path / "run", "--car", car, "--steps", 100, "--min-eval-trials", 1)
    car.unlink()
    assert (
        racecar_rl.evaluate(tmp_path / "run", trials=1, resets=0).car == "kart(wheelbase=0.5; top_speed=0.8)"
    )
    assert train(tmp_path / "run", "--resume", "--steps", 3000)["steps"] >= 3000


@pytest.mark.parametrize(
    ("text", "message"), [("gripp: 3", "Did you mean grip"), ("delay: 9", "delay cannot be '9'")]
)
def test_a_wrong_car_is_refused_by_its_key(tmp_path, text, message):
    (tmp_path / "car.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve_training({"car": tmp_path / "car.yaml"})


def exported(module, folder, shape, metadata=DEFAULT_METADATA, batch=True):
    (folder / "m.json").write_text(json.dumps(metadata.to_json()))
    axes = {"x": {0: "batch"}} if batch else None
    torch.onnx.export(
        module, torch.zeros(1, *shape), folder / "m.onnx", input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    return folder / "m.onnx", folder / "m.json"


class Greedy(torch.nn.Module):
    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, frames):
        return self.policy(frames, deterministic=True)


@pytest.mark.parametrize(
    ("kind", "observation", "metadata"),
    [("MlpPolicy", "pooled_camera", DEFAULT_METADATA), ("CnnPolicy", "camera", DEFAULT_SAC_METADATA)],
)
def test_a_stable_baselines3_policy_races_as_it_predicts(tmp_path, kind, observation, metadata):
    (tmp_path / "m.json").write_text(json.dumps(metadata.to_json()))
    keywords = {"observation": observation, "model_metadata": tmp_path / "m.json"}
    model = stable_baselines3.PPO(
        kind, Sb3VecEnv(gymnasium.make_vec("racecar_rl.gym:Racecar-v0", 2, **keywords)), seed=0
    )
    model.policy.action_net.weight.data *= 100  # so that its actions depend on what it sees
    file, json_file = exported(Greedy(model.policy), tmp_path, model.observation_space.shape, metadata)
    policy = racecar_rl.load_policy(file, model_metadata=json_file)
    for grey in range(0, 256, 50):
        frame = np.full((120, 160, 1), grey, np.uint8)
        frame[:, :80] = 255 - grey
        seen = frame if observation == "camera" else frame[32::4, ::4]
        action = model.predict(seen, deterministic=True)[0]
        assert policy.act(frame) == pytest.approx(metadata.actions.controls(action), abs=0.01)
    race = {"trials": 2, "resets": 0, "out": tmp_path / "race"}
    theirs = racecar_rl.evaluate(lambda x: model.predict(x, deterministic=True)[0], **keywords, **race)
    ours = racecar_rl.evaluate(file, model_metadata=json_file, **race)
    assert ours.cars[0].summary.mean_progress == pytest.approx(theirs.cars[0].summary.mean_progress, rel=0.1)


@pytest.mark.parametrize(
    ("shape", "outputs", "batch", "message"),
    [
        (
            (84, 84, 1),
            10,
            True,
            r"has the shape \['batch', 84, 84, 1\], and it must be \['batch', 120, 160, 1\]",
        ),
        ((22, 40, 1), 7, True, r"has the shape \['batch', 7\].* must be \['batch', 10\]"),
        ((22, 40, 1), 10, False, "a batch of exactly 1"),
    ],
)
def test_a_graph_that_does_not_fit_is_told_why(tmp_path, shape, outputs, batch, message):
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(np.prod(shape), outputs))
    file, metadata = exported(module, tmp_path, shape, batch=batch)
    with pytest.raises(InputError, match=message):
        racecar_rl.evaluate(file, model_metadata=metadata, out=tmp_path / "race")
    with pytest.raises(InputError, match="--model-metadata"):
        racecar_rl.evaluate(file, out=tmp_path / "race")
