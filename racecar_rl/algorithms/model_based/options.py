"""The options, defaults and checks of ME-TRPO, MB-MPO and MPC."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from racecar_rl.algorithms.declaration import Declaration
from racecar_rl.settings.document import Citations
from racecar_rl.settings.learning import Width
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA, ModelMetadata
from racecar_rl.settings.option import Options, option

if TYPE_CHECKING:
    from racecar_rl.settings.training import TrainingSettings

_WORKERS = ("workers", "model_workers", "policy_workers")
FEWEST_STEPS = 20
"""Enough for every member to have data to train on and data to validate with."""

_Updates = Annotated[int, Field(ge=1, le=10_000)]


class ModelBasedOptions(Options):
    """Model-based learning."""

    distill: bool = option(False, "End by teaching a camera policy to drive like the result.")
    distill_steps: int = option(
        16_000, "The further steps that the camera policy drives to learn.", ge=100, le=200_000
    )
    state_noise: float = option(
        0.0,
        "Noise on the state. 1 is 1 cm, 0.01 rad, 0.05 m/s, 0.02 rad of steering and 0.1 rad/s.",
        ge=0,
        le=100,
    )
    caution: float = option(
        0.1, "What each wheel off the road costs an imagined step, beyond the reward.", ge=0, le=100
    )
    pace: float | None = option(
        None,
        "Wall seconds for each second of driving, at least. By default 1 with --sync async, else 0. "
        "1 or more makes async the default.",
        ge=0,
        le=10,
    )
    warm_up: Literal["random", "sinusoid", "policy"] = option(
        "random", "What drives the first steps. MPC has a policy by then only with --from."
    )
    warm_up_steps: int = option(100, "How many steps the warm-up takes.", ge=FEWEST_STEPS, le=10_000)
    episode_steps: int = option(200, "The most steps in a real episode.", ge=FEWEST_STEPS, le=10_000)
    model_workers: int = option(1, "How many workers fit ensembles.", ge=1, le=64)
    policy_workers: int = option(1, "How many workers improve policies.", ge=1, le=64)
    push: Literal["every-step", "on-request"] = option(
        "every-step", "When a worker sends its weights: always, or once a reader has asked again."
    )
    snapshots: Literal["last", "all"] = option("last", "Keep the newest few checkpoints, or all.")
    snapshot_gap: int = option(1, "Collections between checkpoints; 0 stores only the final one.", ge=0)

    members: int = option(4, "The networks in the dynamics ensemble.", ge=1, le=32)
    model_layers: tuple[Width, ...] = option(
        (32, 32), "The width of each one's hidden layers.", min_length=1, max_length=8
    )
    model_loss: Literal["squared", "norm"] = option("squared", "Mean squared error, or the mean L2 norm.")
    buffer_size: int = option(
        10_000, "How many of the newest real steps it learns from.", ge=FEWEST_STEPS, le=1_000_000
    )
    persistence: float = option(
        0.95, "The memory of the average validation loss, whose rise stops a member.", ge=0, lt=1
    )
    model_epochs: int = option(50, "The most epochs after each arrival of data.", ge=1, le=10_000)
    particles: int = option(
        1, "MPC: rollouts in random members for each candidate; 1 uses the members' mean.", ge=1, le=32
    )

    optimiser: Literal["trpo", "ppo"] = option("trpo", "With me-trpo: ppo makes it ME-PPO.")
    updates: tuple[_Updates, ...] = option(
        (25, 10),
        "With --sync sync: policy updates after each collection, or that number at the start and at the end.",
        min_length=1,
        max_length=2,
    )
    max_kl: float = option(0.02, "The most that one TRPO step changes the policy.", gt=0, le=1)
    imagined_rollouts: int = option(
        64, "The rollouts for each update. MB-MPO's tasks share them.", ge=1, le=4096
    )
    imagined_steps: int = option(50, "The steps in each.", ge=2, le=1000)
    imagined_starts: Literal["anywhere", "episodes"] = option(
        "anywhere", "Where they start: anywhere on the road and moving, or where real episodes did."
    )
    advantages: Literal["standardised", "positive", "raw"] = option(
        "standardised", "Scale an update's advantages, also shift them to be positive, or leave them."
    )
    tasks_per_member: int = option(1, "MB-MPO: its tasks for each member.", ge=1, le=32)
    inner_rate: float = option(0.001, "MB-MPO: the size of the step that adapts to a task.", ge=0, le=10)
    inner_objective: Literal["log-probability", "ratio"] = option(
        "log-probability", "MB-MPO: what that step weights by the advantage."
    )
    drive_adapted: bool = option(True, "MB-MPO: collect with random tasks' policies, not the shared one.")


class PlanningOptions(Options):
    """Planning."""

    planner: Literal["cem", "shooting"] = option(
        "cem", "How to search: the cross-entropy method, or one round of random shooting."
    )
    horizon: int = option(15, "The steps in a planned sequence.", ge=1, le=256)
    knots: int = option(5, "How many actions are drawn for a sequence.", ge=1, le=256)
    candidates: int = option(64, "The sequences tried in each round.", ge=2, le=8192)
    rounds: int = option(2, "CEM's rounds for each decision.", ge=1, le=100)


def _defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
    several = any(given.get(name, 1) > 1 for name in _WORKERS)
    is_real_time = (given.get("pace") or 0) >= 1  # taking turns would only add the learning to the wait
    at_once = several or is_real_time or given.get("ray")
    return (
        {"lr": 1e-2, "batch_size": 32, "sync": "async" if at_once else "sync"}
        | ({"discount_factor": 1.0} if given["algorithm"] == "mpc" else {})
        | ({"updates": (20, 5)} if given["algorithm"] == "mb-mpo" else {})
        | ({"candidates": 256} if given.get("planner") == "shooting" else {})
    )


def _uses(settings: "TrainingSettings") -> set[str]:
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


def _check(settings: "TrainingSettings", metadata: ModelMetadata, cite: Citations) -> None:
    empty_road = "it imagines an empty road"
    in_turn = "--sync sync has one worker of each kind, and they take turns. Give --sync async"
    shared, sync = settings.episodes_per_iteration, settings.sync == "sync"
    cite.refuse(
        f"--algorithm {settings.algorithm}",
        (
            "reward",
            Path(settings.reward).is_absolute(),  # as every file's path is by now
            "it scores thousands of imagined steps for each real one, and so needs a built-in reward",
        ),
        ("race_type", settings.race_type != "TIME_TRIAL", empty_road),
        ("obstacles", settings.obstacles, empty_road),
        ("bots", settings.bots, empty_road),
        ("multi_config", settings.multi_config, "every worker drives and imagines under the same rules"),
        (
            "model_metadata",
            not metadata.has_one_camera and not settings.distill,
            "it drives from the car's state, and would ignore a lidar or a second camera. Add --distill",
        ),
        ("steps", (settings.steps or FEWEST_STEPS) < FEWEST_STEPS, f"it needs {FEWEST_STEPS} at least"),
        (
            "warm_up",
            settings.warm_up == "policy" and settings.algorithm == "mpc" and not settings.parent,
            "it has no model to plan in yet, except with --from",
        ),
        (
            "workers",
            shared and settings.workers > shared,
            f"there are more than {cite['episodes_per_iteration']}",
        ),
        ("network", ":" in settings.network, "it distils into our own networks"),
        ("ray", sync and settings.ray, in_turn),
        *((name, sync and getattr(settings, name) > 1, in_turn) for name in _WORKERS),
    )


MODEL_BASED = Declaration(
    "racecar_rl.algorithms.model_based.training",
    replace(DEFAULT_SAC_METADATA, algorithm="ppo"),
    _defaults,
    _uses,
    _check,
    per_job={"model_workers", "policy_workers", "pace", "push", "snapshots", "snapshot_gap"},
    changeable={"distill", "distill_steps", "pace", "push", "snapshots", "snapshot_gap"},
)
