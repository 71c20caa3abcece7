"""Between a model with the declared network and the variables of DeepRacer's own checkpoints.

DeepRacer builds a tower of layers for the policy and one for each critic, and restores all of them by name.
"""

from collections.abc import Mapping

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.policy.frozen.names import head_scope, layers_scope
from racecar_rl.policy.graph import build_graph, weights_of
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.policy.weights import weight_shapes
from racecar_rl.settings.metadata import ModelMetadata

Variables = dict[str, np.ndarray]

_MIDDLE = "middleware_fc_embedder"
_RESCALER = "gradients_from_head_0-0_rescalers"
_SAC_DEVIATION = "dense_1_1"
_Q_WIDTH = 256


def variables_of(model: Model) -> Variables:
    """The critics start with the policy's view of the sensors, and value every state at nothing."""
    manifest, weights = model.manifest, weights_of(model.graph)
    metadata, layers = manifest.metadata, manifest.architecture
    tower, head = layers_scope(metadata), head_scope(metadata)
    policy: Variables = {}
    for ours, theirs in _layer_names(manifest).items():
        weight = weights[f"{ours}.weight"]
        kernel = weight.transpose(2, 3, 1, 0) if "Conv2d" in theirs else weight.reshape(len(weight), -1).T
        policy |= {f"{theirs}/kernel": kernel, f"{theirs}/bias": weights[f"{ours}.bias"]}
    policy[f"{tower}/{_RESCALER}"] = np.ones(())
    body = {name.removeprefix(tower): x for name, x in policy.items() if not name.startswith(head)}
    log_deviation = np.log(manifest.deviation or (0.3, 0.3))

    if metadata.algorithm == "ppo":
        critics = _value_tower("main", body, layers.middle[-1])
        return policy | critics | ({} if layers.discrete else {f"{head}/policy_log_std": log_deviation[None]})
    policy |= _layer(f"{head}/{_SAC_DEVIATION}", np.zeros((layers.middle[-1], 2)), log_deviation)
    seen = weights["middle.0.weight"].shape[1]
    return policy | _value_tower("v", body, layers.middle[-2]) | _q_tower(body, seen + layers.outputs)


def policy_prefix(metadata: ModelMetadata) -> str:
    return f"{layers_scope(metadata)}/"


def model_of(variables: Mapping[str, np.ndarray], metadata: ModelMetadata, source: str) -> Model:
    """From the variables under `policy_prefix`."""
    manifest = Manifest(metadata=metadata, network="declared", obstacles=None, bots=None)
    shapes, weights = weight_shapes(manifest.architecture), {}
    for ours, theirs in _layer_names(manifest).items():
        for part, their_part in (("weight", "kernel"), ("bias", "bias")):
            found, shape = variables.get(f"{theirs}/{their_part}"), shapes[f"{ours}.{part}"]
            if found is not None:
                found = found.transpose(3, 2, 0, 1) if found.ndim == 4 else found.T
            if found is None or shape not in (found.shape, (*found.shape, 1, 1)):
                raise InputError(
                    f"{source} is not the network of its model_metadata.json, {metadata.network} with "
                    f"{metadata.actions.size} outputs: {theirs}/{their_part} is missing or misshapen."
                )
            weights[f"{ours}.{part}"] = found.reshape(shape).astype(np.float32)
    log_deviation = variables.get(f"{head_scope(metadata)}/policy_log_std", np.zeros(0))
    if log_deviation.shape == (1, metadata.actions.size) and np.isfinite(log_deviation).all():
        deviation = tuple(np.exp(log_deviation[0].clip(-20, 3)).tolist())
        manifest = manifest.model_copy(update={"deviation": deviation})
    return Model(manifest, build_graph(manifest.architecture, weights))


def _layer_names(manifest: Manifest) -> dict[str, str]:
    """DeepRacer's name for each of ours. It numbers the activations too."""
    layers = manifest.architecture
    tower = layers_scope(manifest.metadata)
    head = head_scope(manifest.metadata)
    names = {}
    for number, branch in enumerate(layers.branches):
        for i, convolution in enumerate(branch.convolutions):
            kind = "Dense" if convolution.size == 1 else "Conv2d"
            names[f"branches.{number}.convolutions.{i}"] = f"{tower}/{branch.name}/{kind}_{2 * i}"
        for i in range(len(branch.dense)):
            names[f"branches.{number}.dense.{i}"] = f"{tower}/{branch.name}/Dense_{2 * i}"
    for i in range(len(layers.middle)):
        names[f"middle.{i}"] = f"{tower}/{_MIDDLE}/Dense_{2 * i}"
    if manifest.metadata.algorithm == "sac":
        names[f"middle.{len(layers.middle) - 1}"] = f"{head}/dense"
    return names | {"head": f"{head}/policy_{'fc' if layers.discrete else 'mean'}"}


def _value_tower(name: str, body: Variables, width: int) -> Variables:
    tower = f"main_level/agent/{name}/online/network_0"
    output = _layer(f"{tower}/v_values_head_0/output", np.zeros((width, 1)))
    return {tower + key: x for key, x in body.items()} | output


def _q_tower(body: Variables, inputs: int) -> Variables:
    tower, random = "main_level/agent/q/online/network_0", np.random.default_rng(0)
    variables = {tower + key: x for key, x in body.items() if _MIDDLE not in key}
    for twin in (1, 2):
        head = f"{tower}/q_values_head_0/q{twin}_head"
        for number, width in enumerate((inputs, _Q_WIDTH), start=2 * twin):
            kernel = random.standard_normal((width, _Q_WIDTH), np.float32) * (2 / (width + _Q_WIDTH)) ** 0.5
            variables |= _layer(f"{head}/dense_{number}", kernel)
        variables |= _layer(f"{head}/q{twin}_output", np.zeros((_Q_WIDTH, 1)))
    return variables


def _layer(name: str, kernel: np.ndarray, bias: np.ndarray | None = None) -> Variables:
    return {f"{name}/kernel": kernel, f"{name}/bias": np.zeros(kernel.shape[1]) if bias is None else bias}
