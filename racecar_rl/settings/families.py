"""The families of algorithms, and what the options mean to each. workers/families.py has their loops."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from racecar_rl.errors import InputError
from racecar_rl.settings.actions import ContinuousActions, DiscreteActions
from racecar_rl.settings.conflicts import Citations, check_gcg, check_model_based, check_model_free
from racecar_rl.settings.gcg import GcgOptions, gcg_defaults
from racecar_rl.settings.learning import (
    DECLARED_CHILD_DEFAULTS,
    FINE_TUNING_DEFAULTS,
    RACING_DEFAULTS,
    LearningOptions,
    learning_defaults,
)
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA, ModelMetadata
from racecar_rl.settings.model_based import ModelBasedOptions
from racecar_rl.settings.planning import PlanningOptions
from racecar_rl.settings.training import RewardOptions, TrainingSettings

_MODEL_FREE = {*LearningOptions.model_fields, *RewardOptions.model_fields} - {"algorithm"}
_MODEL_FREE |= {"hyperparameters", "trace", "best_model_metric", "worker_restarts"}
OPTIONAL = _MODEL_FREE | {
    *ModelBasedOptions.model_fields,
    *PlanningOptions.model_fields,
    *GcgOptions.model_fields,
}
"""The options that mean nothing to some algorithm."""


class Family(NamedTuple):
    algorithms: tuple[str, ...]
    metadata: ModelMetadata
    """Without a file. If its actions are continuous, a file's must be too."""
    defaults: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    """From the algorithm and the given options to the defaults that differ from those declared."""
    uses: Callable[[TrainingSettings], set[str]]
    """Those of OPTIONAL that have an effect. The user is told of any other that was given."""
    check: Callable[[TrainingSettings, ModelMetadata, Citations], None]


def _model_free_defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
    defaults = learning_defaults(given["algorithm"], given.get("network"), given.get("device"))
    reward = re.sub(r"^lap.?time$", "lap-time", given.get("reward", "progress").lower())
    if given["algorithm"] == "ppo" and reward == "lap-time":
        defaults = RACING_DEFAULTS | defaults
    if given.get("parent") and given.get("network") == "declared":
        defaults = defaults | DECLARED_CHILD_DEFAULTS
    if given["algorithm"] == "ppo" and given.get("parent") and given.get("simulator") == "gazebo":
        defaults = defaults | FINE_TUNING_DEFAULTS
    # By progress alone, an early and slow checkpoint that never leaves the road would be the best.
    pays_for_speed = reward in ("progress", "lap-time")
    return defaults | ({"best_model_metric": "racetime"} if pays_for_speed else {})


def _model_based_defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
    several = any(given.get(name, 1) > 1 for name in ("workers", "model_workers", "policy_workers"))
    return (
        {"lr": 1e-2, "batch_size": 32, "sync": "async" if several or given.get("ray") else "sync"}
        | ({"discount_factor": 1.0} if given["algorithm"] == "mpc" else {})
        | ({"updates": (20, 5)} if given["algorithm"] == "mb-mpo" else {})
        | ({"candidates": 256} if given.get("planner") == "shooting" else {})
    )


def _model_based_uses(settings: TrainingSettings) -> set[str]:
    algorithm, planning = settings.algorithm, {*PlanningOptions.model_fields, "particles"}
    imagining = {"imagined_rollouts", "imagined_steps", "imagined_starts", "advantages"}
    idle_if = (
        (algorithm != "mpc", planning),
        (algorithm == "mpc", imagining | {"updates", "max_kl", "policy_workers"}),
        (algorithm != "me-trpo", {"optimiser"}),
        (algorithm == "me-trpo" and settings.optimiser == "ppo", {"max_kl"}),
        (algorithm != "mb-mpo", {"tasks_per_member", "inner_rate", "inner_objective", "drive_adapted"}),
        (settings.planner == "shooting", {"rounds"}),
        (settings.sync == "sync", {"push"}),
        (settings.sync == "async", {"updates"}),
        (not settings.distill, {"network", "distill_steps"}),
    )
    shared = {"network", "lr", "batch_size", "discount_factor", "episodes_per_iteration", "max_episodes"}
    idle = (names for applies, names in idle_if if applies)
    return (shared | planning | set(ModelBasedOptions.model_fields)).difference(*idle)


def _gcg_uses(settings: TrainingSettings) -> set[str]:
    driving = {
        "warm_up_steps",
        "action_noise",
        "random_actions",
        "learn_after",
        "train_every",
        "max_episodes",
    }
    driving |= {"evaluation_episodes", "save_rollouts", "save_frames", "save_infos"}
    idle_if = (
        (settings.collect == "never", driving),
        (settings.collect != "here", {"cars", "drive_after"}),
        (settings.planner == "shooting", {"rounds"}),
        (not settings.parent, {"parent_part"}),
        (not settings.rollouts, {"rollout_steps"}),
        (not settings.target_every, {"target_after"}),
    )
    shared = {"network", "lr", "batch_size", "discount_factor", "cars", "buffer_size", *driving}
    idle = (names for applies, names in idle_if if applies)
    return (shared | {*PlanningOptions.model_fields, *GcgOptions.model_fields}).difference(*idle)


MODEL_FREE = Family(
    ("ppo", "sac"), DEFAULT_METADATA, _model_free_defaults, lambda _: _MODEL_FREE, check_model_free
)
MODEL_BASED = Family(
    ("me-trpo", "mb-mpo", "mpc"),
    replace(DEFAULT_SAC_METADATA, algorithm="ppo"),
    _model_based_defaults,
    _model_based_uses,
    check_model_based,
)
GCG = Family(
    ("gcg",),
    ModelMetadata(ContinuousActions(low=(-30.0, 0.6), high=(30.0, 2.0))),
    gcg_defaults,
    _gcg_uses,
    check_gcg,
)
FAMILIES = (MODEL_FREE, MODEL_BASED, GCG)


def family_of(algorithm: str) -> Family:
    return next(family for family in FAMILIES if algorithm in family.algorithms)


def suits(algorithm: str, metadata: ModelMetadata) -> bool:
    """Only PPO chooses among discrete actions."""
    return algorithm == "ppo" or not isinstance(metadata.actions, DiscreteActions)


def metadata_for(algorithm: str, read: ModelMetadata | None, source: object) -> ModelMetadata:
    """The model that an algorithm trains. DeepRacer's format knows only PPO and SAC, so the rest say PPO."""
    default = DEFAULT_SAC_METADATA if algorithm == "sac" else family_of(algorithm).metadata
    if read and not suits(algorithm, read):
        raise InputError(
            f"--algorithm {algorithm} needs a continuous action_space, and that of {source} is discrete."
        )
    return replace(read or default, algorithm=default.algorithm)
