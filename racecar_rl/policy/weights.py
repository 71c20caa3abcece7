"""The weights that an architecture has, for models that come from a file."""

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import Architecture
from racecar_rl.policy.graph import weights_of
from racecar_rl.policy.model import Model


def weight_shapes(layers: Architecture) -> dict[str, tuple[int, ...]]:
    """By the names of network.PolicyNetwork, from the first branch's first layer to the head."""
    shapes: dict[str, tuple[int, ...]] = {}

    def add(name: str, outputs: int, *inputs: int) -> int:
        shapes[f"{name}.weight"], shapes[f"{name}.bias"] = (outputs, *inputs), (outputs,)
        return outputs

    def add_dense(path: str, width: int, sizes: tuple[int, ...]) -> int:
        for i, size in enumerate(sizes):
            width = add(f"{path}.{i}", size, width)
        return width

    joined = 0
    for number, branch in enumerate(layers.branches):
        channels = branch.shape[-1]
        for i, (filters, size, _) in enumerate(branch.convolutions):
            channels = add(f"branches.{number}.convolutions.{i}", filters, channels, size, size)
        joined += add_dense(f"branches.{number}.dense", branch.flat_size, branch.dense)
    add("head", layers.outputs, add_dense("middle", joined, layers.middle))
    return shapes


def checked_weights(model: Model, source: str) -> dict[str, np.ndarray]:
    """A graph that another tool has rewritten may still drive, but cannot be trained or frozen."""
    manifest, weights = model.manifest, weights_of(model.graph)
    shapes = {name: weight.shape for name, weight in weights.items()}
    if manifest.is_custom or shapes != weight_shapes(manifest.architecture):
        raise InputError(f"{source}: its graph does not hold the weights of the {manifest.network} network.")
    return weights
