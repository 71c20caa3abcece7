"""What the physical car does with an archive: its converters, and the arithmetic of its navigation node."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from racecar_rl.policy.probes import probes
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.settings.actions import ContinuousActions, DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA as PPO
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA as SAC
from racecar_rl.settings.sensors import Sensor
from racecar_rl.store.archive import unpack
from racecar_rl.store.export import for_the_car
from racecar_rl.store.lookup import find_model
from support.data import real_frames
from support.models import random_model

CAMERA = "FRONT_FACING_CAMERA"
LOPSIDED = [
    replace(SAC, algorithm=algorithm, actions=ContinuousActions(low, high))
    for algorithm, low, high in (("ppo", (-30.0, 0.5), (15.0, 3.0)), ("sac", (-20.0, 1.0), (-5.0, 5.0)))
]


def unpacked(model, folder):
    """Leaves model.pb in the folder, and returns the metadata."""
    archive = unpack(for_the_car(model, "car", "model").files["car"], "car")
    (folder / "model.pb").write_bytes(archive.get("agent/model.pb"))
    return json.loads(archive.get("model_metadata.json"))


def servo(metadata, outputs):
    """[frame, 2]: the shares of full lock and of the console's throttle."""
    space, controls = metadata["action_space"], ("steering_angle", "speed")
    if metadata["action_space_type"] == "discrete":
        table = np.array([[action[key] for key in controls] for action in space])
        angle, speed = (table[outputs.argmax(axis=1)] / np.abs(table).max(axis=0)).T
    else:
        low, high = (np.array([space[key][end] for key in controls]) for end in ("low", "high"))
        angle, speed = ((low + (outputs.clip(-1, 1) + 1) / 2 * (high - low)) / high).T
    return np.column_stack([angle, np.minimum(2.2 * speed - 1.2 * speed**2, 1)])


def as_trained(model, frames):
    """The same shares, of the largest angle and speed that the simulated car obeys."""
    actions = model.manifest.metadata.actions
    ends = actions.choices if isinstance(actions, DiscreteActions) else (actions.low, actions.high)
    controls = OnnxPolicy(model).act({Sensor.CAMERA: frames}).controls
    return controls.clip((-30, 0.1), (30, 4)) / np.abs(np.clip(ends, (-30, 0.1), (30, 4))).max(axis=0)


def input_name(model):
    head = "policy" if model.manifest.metadata.algorithm == "sac" else "main"
    return f"main_level/agent/{head}/online/network_0/{CAMERA}/{CAMERA}"


def by_openvino(model, folder, frames):
    """With its weights rounded to 16 bits, as the car stores them."""
    sys.modules["openvino.tools.ovc"] = None  # importing this converter is what sends telemetry
    openvino = pytest.importorskip("openvino")
    core = openvino.Core()
    openvino.save_model(core.read_model(folder / "model.pb"), folder / "model.xml", compress_to_fp16=True)
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    assert 'element_type="f16"' in (folder / "model.xml").read_text()
    (outputs,) = core.compile_model(folder / "model.xml", "CPU", options)(
        {f"{input_name(model)}:0": frames}
    ).values()
    return outputs


def by_litert(model, folder, frames):
    """As a car with a Raspberry Pi converts it, to 16 bits."""
    tf = pytest.importorskip("tensorflow")
    name = input_name(model)
    output = name.replace(f"network_0/{CAMERA}/{CAMERA}", "network_1/ppo_head_0/policy")
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
        str(folder / "model.pb"), [name], [output], {name: [1, 120, 160, 1]}
    )
    converter.optimizations, converter.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], [tf.float16]
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    outputs = []
    for frame in frames:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], frame[None])
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    return np.array(outputs)


@pytest.mark.parametrize("run", [by_openvino, by_litert])
@pytest.mark.parametrize("metadata", LOPSIDED, ids=lambda metadata: metadata.algorithm)
def test_a_continuous_model_steers_and_brakes_as_it_trained(run, metadata, tmp_path):
    model, frames = random_model(metadata), np.concatenate([real_frames(), probes(metadata)[CAMERA]])
    wanted = as_trained(model, frames)
    assert wanted.std(axis=0).min() > 0.02
    np.testing.assert_allclose(
        servo(unpacked(model, tmp_path), run(model, tmp_path, frames)), wanted, atol=5e-3
    )


@pytest.mark.parametrize("run", [by_openvino, by_litert])
def test_the_bundled_driver_chooses_on_the_car_as_it_does_here(run, tmp_path):
    model, frames = find_model("pretrained", "best").checkpoint.model, real_frames()
    metadata, outputs = unpacked(model, tmp_path), run(model, tmp_path, frames)
    np.testing.assert_allclose(outputs, OnnxPolicy(model).outputs({CAMERA: frames}), atol=0.01)
    np.testing.assert_allclose(servo(metadata, outputs), as_trained(model, frames), atol=1e-3)


def test_each_discrete_speed_gets_its_share_of_the_throttle(tmp_path):
    speeds = (0.5, 1.0, 2.0, 3.9, 4.0)
    model = random_model(replace(PPO, actions=DiscreteActions(tuple((10.0, speed) for speed in speeds))))
    assert servo(unpacked(model, tmp_path), np.eye(5))[:, 1] == pytest.approx(np.divide(speeds, 4), abs=1e-3)


@pytest.mark.parametrize("metadata", [PPO, *LOPSIDED], ids=["discrete", "continuous", "sac"])
def test_an_archive_comes_back_with_the_actions_that_it_trained_with(metadata):
    model = random_model(metadata)
    back = for_the_car(model, "car", "model").model
    assert (back.manifest.metadata, back.graph == model.graph) == (metadata, True)


def test_a_lidar_model_tells_the_car_the_range_that_it_trained_with(tmp_path):
    config = unpacked(random_model(replace(PPO, sensors=(CAMERA, "LIDAR"))), tmp_path)["lidar_config"]
    counts = {"num_values": 64, "num_sectors": 64}
    ranges = {
        "min_angle": -150,
        "max_angle": 150,
        "min_distance": 0.15,
        "max_distance": 1,
        "clipping_distance": 1,
    }
    assert config == counts | ranges and all(isinstance(config[key], float) for key in ranges)
    assert "lidar_config" not in unpacked(
        random_model(replace(PPO, sensors=(CAMERA, "SECTOR_LIDAR"))), tmp_path
    )
