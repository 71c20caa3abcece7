import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.util.tensor_util import make_tensor_proto

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import NetworkKind
from racecar_rl.policy.frozen.read import thaw
from racecar_rl.policy.frozen.write import freeze
from racecar_rl.policy.probes import probes
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.settings.actions import DiscreteActions
from racecar_rl.settings.metadata import DEFAULT_METADATA as PPO
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA as SAC
from racecar_rl.store.lookup import find_model
from support.data import real_frames
from support.models import random_model

CONTINUOUS, DEEP = replace(SAC, algorithm="ppo"), "DEEP_CONVOLUTIONAL_NETWORK_DEEP"
CASES = [
    *((kind, metadata) for kind in get_args(NetworkKind) for metadata in (PPO, SAC)),
    ("compact", replace(CONTINUOUS, sensors=("observation",), version=1)),
    ("compact", replace(PPO, sensors=("LEFT_CAMERA", "SECTOR_LIDAR"))),
    ("convolutional", replace(CONTINUOUS, sensors=("STEREO_CAMERAS", "LIDAR"))),
    ("declared", replace(PPO, sensors=("FRONT_FACING_CAMERA", "LIDAR"), network=DEEP)),
]
every_case = pytest.mark.parametrize(
    ("kind", "metadata"), CASES, ids=["-".join([kind, m.algorithm, *m.sensors]) for kind, m in CASES]
)


@pytest.fixture(scope="module")
def compile_model():
    sys.modules["openvino.tools.ovc"] = None  # importing this converter is what sends telemetry
    core = pytest.importorskip("openvino").Core()
    assert "openvino_telemetry" not in sys.modules
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return lambda path: core.compile_model(path, "CPU", options)


def on_the_car(compile_model, model, inputs, folder):
    """The graph's only output, for inputs under the names that the car's own code uses."""
    (folder / "model.pb").write_bytes(freeze(model, "model"))
    head = {"ppo": "main", "sac": "policy"}[model.manifest.metadata.algorithm]
    named = {f"main_level/agent/{head}/online/network_0/{name}/{name}:0": x for name, x in inputs.items()}
    ((output, values),) = compile_model(folder / "model.pb")(named).items()
    tail = {"main": "network_1/ppo_head_0", "policy": "network_0/sac_policy_head_0"}[head]
    assert f"main_level/agent/{head}/online/{tail}/policy:0" in output.names
    return values


@every_case
def test_openvino_computes_the_policy(kind, metadata, compile_model, tmp_path):
    model, inputs = random_model(metadata, kind), probes(metadata)
    expected = OnnxPolicy(model).outputs(inputs)
    if metadata.algorithm == "sac":  # the car clips, so the graph must do the simulator's squashing
        expected = np.tanh(expected)
    assert expected.std(axis=0).max() > 1e-3
    np.testing.assert_allclose(on_the_car(compile_model, model, inputs, tmp_path), expected, atol=1e-4)


def test_openvino_agrees_with_a_trained_policy_on_real_frames(compile_model, tmp_path, request):
    inputs = {"FRONT_FACING_CAMERA": real_frames()}
    model = find_model(str(request.getfixturevalue("trained_run")), "best").checkpoint.model
    expected = OnnxPolicy(model).outputs(inputs)
    assert len(set(expected.argmax(axis=1))) > 1
    np.testing.assert_allclose(on_the_car(compile_model, model, inputs, tmp_path), expected, atol=1e-4)


@every_case
def test_a_frozen_model_thaws_to_the_same_graph(kind, metadata):
    model = random_model(metadata, kind)
    thawed = thaw(freeze(model, "model"), metadata, "model.pb")
    assert (thawed.manifest.network, thawed.graph == model.graph) == (kind, True)


def edited(edit, metadata=PPO, kind="compact"):
    """`edit` gets the graph, and a function that finds a node by the end of its name."""
    graph = GraphDef.FromString(freeze(random_model(metadata, kind), "model"))
    edit(graph, lambda end: next(node for node in graph.node if node.name.endswith(end)))
    return graph.SerializeToString()


def test_deepracers_own_spelling_is_read():
    """It divides by 255, flattens by the batch's size, scales gradients, and leaves SAC's tanh out."""

    def respell(graph, node):
        def add(operation, *inputs):
            return graph.node.add(op=operation, name=f"added_{len(graph.node)}", input=inputs).name

        def constant(value, kind=np.int32):
            name = add("Const")
            node(name).attr["value"].tensor.CopyFrom(make_tensor_proto(np.array(value, kind)))
            return add("Identity", name)

        def first(x):
            name = add("StridedSlice", x, constant([0]), constant([1]), constant([1]))
            node(name).attr["shrink_axis_mask"].i = 1
            return name

        node("/mul").op, node("/mul").input[1] = "RealDiv", constant(255, np.float32)
        node("/flatten").input[1] = add("Pack", first(add("Shape", node("/flatten").input[0])), constant(-1))
        head = node("policy_mean/MatMul")
        packed, one = add("Pack", head.input[0]), constant(1, np.float32)
        stopped = add("Mul", add("Sub", one, one), add("StopGradient", packed))
        head.input[0] = first(add("AddV2", stopped, add("Mul", one, packed)))
        node("/policy").op = "Identity"

    assert thaw(edited(respell, SAC, "declared"), SAC, "f").graph == random_model(SAC, "declared").graph


@pytest.mark.parametrize(
    ("end", "field", "value", "reason"),
    [
        ("/Relu", "op", "Elu", "uses Elu, at .*Dense_0/Relu"),
        ("/Relu", "op", "Tanh", "computes something else"),
        ("/policy", "op", "Identity", "computes something else"),
        ("/policy", "name", "other", "has no tensor .*ppo_head_0/policy"),
        ("/kernel", "op", "VariableV2", "uses VariableV2"),
        ("/kernel", "op", "Placeholder", "which is no sensor"),
        ("/kernel", "name", "other", "cannot be computed"),
        ("/pool", "op", "MatMul", r"cannot be run at .*pool \(MatMul\)"),
    ],
)
def test_an_unsupported_graph_is_refused_with_the_reason(end, field, value, reason):
    with pytest.raises(InputError, match=f"^model.pb .*{reason}"):
        thaw(edited(lambda _, node: setattr(node(end), field, value)), PPO, "model.pb")


def test_loops_and_vast_tensors_are_refused():
    with pytest.raises(InputError, match="cannot be computed"):
        thaw(edited(lambda _, node: node("/sub").input.append(node("/mul").name)), PPO, "f")
    with pytest.raises(InputError, match=r"more than [\d,]+ values"):
        thaw(edited(lambda _, n: n("/sub/y").attr["value"].tensor.tensor_shape.dim.add(size=2**40)), PPO, "f")


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        (
            replace(PPO, actions=DiscreteActions(((0, 1),) * 3)),
            "3 outputs. The widths of its layers are: 128, 64, 10",
        ),
        (replace(PPO, sensors=("STEREO_CAMERAS",)), "has no tensor .*STEREO_CAMERAS"),
        (SAC, "has no tensor .*agent/policy/"),
    ],
)
def test_another_models_metadata_is_refused(metadata, reason):
    with pytest.raises(InputError, match=reason):
        thaw(freeze(random_model(), "model"), metadata, "model.pb")


FROZEN = freeze(random_model(), "model")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(-600, 2000), st.binary(min_size=1, max_size=3), st.booleans())
def test_a_damaged_graph_is_refused_or_drives(at, junk, cut):
    at %= len(FROZEN)  # the operations are at the ends, and the weights between them
    try:
        model = thaw(FROZEN[:at] + junk + (b"" if cut else FROZEN[at + len(junk) :]), PPO, "model.pb")
    except InputError as error:
        assert "model.pb" in str(error)
    else:
        assert np.isfinite(OnnxPolicy(model).outputs(probes(PPO))).all()
