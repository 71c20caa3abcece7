"""The weights that an architecture has, for models that come from a file."""

import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.policy.architecture import Architecture
from racecar_rl.policy.graph import build_graph, weights_of
from racecar_rl.policy.model import Model
from racecar_rl.settings.actions import ActionSpace, DiscreteActions

_SPEED_PER_DEGREE = 0.1
"""Between two actions, a degree of steering counts as this many m/s."""
_ADDED_HANDICAP = 1.0
"""An added action is at first e times less likely than the one that it starts from."""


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


def nearest_actions(old: ActionSpace, new: ActionSpace) -> np.ndarray | None:
    """For each new action, the number of the old one that it starts from. None if each keeps its own number.

    They do so where speeds or angles have only been stretched, since the slowest is then still the slowest.
    """
    if not (isinstance(old, DiscreteActions) and isinstance(new, DiscreteActions)):
        return None
    before, after = old.commands, new.commands
    if np.array_equal(np.sign(before[:, None] - before), np.sign(after[:, None] - after)):
        return None
    return _distances(before, after).argmin(axis=1)


def graph_for_actions(model: Model, layers: Architecture, actions: ActionSpace) -> bytes:
    """With a head for other actions. Of those that share a start, the nearest is preferred."""
    old = model.manifest.metadata.actions
    if (origins := nearest_actions(old, actions)) is None:
        return model.graph
    assert isinstance(old, DiscreteActions) and isinstance(actions, DiscreteActions)
    distances = _distances(old.commands, actions.commands).min(axis=1)
    is_added = [
        distance > distances[origins == k].min() for k, distance in zip(origins, distances, strict=True)
    ]
    weights = weights_of(model.graph)
    weights["head.weight"] = weights["head.weight"][origins]
    weights["head.bias"] = weights["head.bias"][origins] - _ADDED_HANDICAP * np.array(is_added, np.float32)
    return build_graph(layers, weights)


def _distances(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.hypot(*np.moveaxis((new[:, None] - old) * (_SPEED_PER_DEGREE, 1), -1, 0))
