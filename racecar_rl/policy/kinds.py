"""From the `kind` in a model's manifest to the policy that drives it. No kind imports PyTorch."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.policy.dense import DensePolicy
from racecar_rl.policy.gcg.policy import Gcg, checked_gcg
from racecar_rl.policy.model import Model, ModelKind
from racecar_rl.policy.runner import OnnxPolicy, checked_network
from racecar_rl.policy.state.policies import (
    Mpc,
    Reactive,
    StateNetwork,
    checked_mpc,
    checked_reactive,
    checked_state_network,
)
from racecar_rl.race.driving import Policy, StatePolicy
from racecar_rl.settings.goals import goals_of


class Kind(NamedTuple):
    policy: Callable[[Model, bool], Policy]
    """From a model, and whether it may take the pooled images of training's shortcut."""
    checked: Callable[[Model, str], Policy]
    """From a model that came from a file, and that file's name. Raises InputError if it cannot drive."""
    unlike_a_network: str = ""
    """What keeps it from being exported, or trained further by PPO or SAC, and what to do instead."""


_NO_CAMERA = "it drives from the car's state and a map of the track, not from a camera."
_FROM_STATE = _NO_CAMERA + (
    " `racecar train --resume --distill --out RUN` teaches a camera policy to drive like it."
)
_SEARCHES = (
    "it searches for each action with a recurrent model, and is not one network from a frame to an action. "
    "The policy_driver node drives a ROS 2 car with it."
)
KINDS: dict[ModelKind, Kind] = {
    "onnx": Kind(OnnxPolicy, checked_network),
    "onnx-state": Kind(StateNetwork, checked_state_network, _NO_CAMERA),
    "state": Kind(lambda model, _: Reactive(model), checked_reactive, _FROM_STATE),
    "mpc": Kind(lambda model, _: Mpc(model), checked_mpc, _FROM_STATE),
    "gcg": Kind(Gcg.of, checked_gcg, _SEARCHES),
}


def policy_of(model: Model, shortcut: bool = False) -> Policy:
    return KINDS[model.manifest.kind].policy(model, shortcut)


def checked_policy(model: Model, source: str) -> Policy:
    return KINDS[model.manifest.kind].checked(model, source)


def sensing_policy(model: Model, source: str) -> Policy:
    """A checked policy for a driver that has only the car's sensors."""
    if isinstance(policy := checked_policy(model, source), StatePolicy):
        raise InputError(
            f"{source} cannot drive from a car's topics: {KINDS[model.manifest.kind].unlike_a_network}"
        )
    return policy


def aim(policy: Policy, goals: Iterable[str], source: str) -> None:
    try:
        policy.aim(goals_of(goals))
    except InputError as error:
        raise InputError(f"{source} cannot follow that goal: {error}") from error


def require_network(model: Model, source: str, purpose: str) -> None:
    """Refuse any model but one network from the car's sensors to its actions."""
    if reason := KINDS[model.manifest.kind].unlike_a_network:
        raise InputError(f"{source} cannot be {purpose}: {reason}")


def training_policy(model: Model) -> Policy:
    """The quickest way to drive a model that training has just made."""
    manifest = model.manifest
    is_dense = manifest.kind == "onnx" and not manifest.is_custom and manifest.architecture.is_dense
    return DensePolicy(model) if is_dense else policy_of(model, shortcut=True)
