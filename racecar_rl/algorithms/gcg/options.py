"""The options, defaults and checks of GCG, which learns what a sequence of actions will lead to."""

import operator
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator

from racecar_rl.algorithms.declaration import Declaration
from racecar_rl.algorithms.model_based.options import PlanningOptions
from racecar_rl.policy.gcg.design import Cell, GoalInput, ReadingName, Weighting
from racecar_rl.settings.actions import ContinuousActions
from racecar_rl.settings.document import Citations
from racecar_rl.settings.learning import MAX_CARS
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.option import Options, option

if TYPE_CHECKING:
    from racecar_rl.settings.training import TrainingSettings

Sampling = Literal["uniform", "crashes", "prioritised"]
Points = tuple[tuple[float, float], ...]
"""A step and a value, with straight lines between one and the next."""
BATCHES_AHEAD = 4
"""How many batches the producers may have ready or under way."""


def _rising_shares(points: Points) -> Points:
    steps = [step for step, _ in points]
    if not points or steps != sorted(set(steps)) or not all(0 <= share <= 1 for _, share in points):
        raise ValueError("it should be like '0,0.25;4000,0.05', with rising steps and shares from 0 to 1")
    return points


_Shares = Annotated[Points, AfterValidator(_rising_shares)]

_DEFAULTS = {"lr": 2e-3, "batch_size": 32, "discount_factor": 0.95, "cars": 1, "knots": 3}
_DEFAULTS |= {"warm_up_steps": 1000, "buffer_size": 1_000_000, "worker_timeout": 3600.0}
_BOOTSTRAPPED = {"target_every": 100, "horizon_weights": "final"}
_TOLD_GOALS = {"discount_factor": 0.8}
"""In a longer return, the chance of a crash drowns what a goal changes."""
_PRESETS: dict[str, dict[str, Any]] = {
    "cues": {"horizon": 14},
    "collision": {"horizon": 16},
    "value": {"horizon": 6, **_BOOTSTRAPPED},
    "double-q": {"horizon": 1, **_BOOTSTRAPPED},
    "double-q-5": {"horizon": 1, "label_steps": 5, **_BOOTSTRAPPED},
}


def _defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """Of the options that other algorithms share, and of those that a preset sets."""
    limited = any(given.get(name) for name in ("seconds", "max_episodes", "max_updates"))
    offline = given.get("collect") == "never"
    return (
        _DEFAULTS
        | _PRESETS[given.get("preset", "cues")]
        | (_TOLD_GOALS if given.get("goal_inputs") else {})
        | ({} if limited else {"steps": 3000 if offline else 5000})
        | ({"steps": given["max_updates"]} if offline and given.get("max_updates") else {})
        | ({"save_every": 200} if given.get("collect") == "apart" else {})
        | ({"candidates": 256} if given.get("planner") == "shooting" else {})
    )


class GcgOptions(Options):
    """GCG."""

    preset: Literal["cues", "collision", "value", "double-q", "double-q-5"] = option(
        "cues", "What it predicts: five cues (CAPs), crashes alone, or returns."
    )
    cues: Path | None = option(None, "A Python file that declares further cues, and may label them.")
    label_steps: int | None = option(
        None, "The recorded steps behind a return's label. By default, the horizon.", ge=1, le=256
    )
    horizon_weights: Weighting = option("mean", "How the steps of a sequence count, in losses and scores.")
    frames: int = option(1, "How many of the newest frames it sees.", ge=1, le=8)
    readings: tuple[ReadingName, ...] = option((), "What it reads from the car's odometry with each frame.")
    whiten_every: int = option(1000, "Steps between fits of the readings' whitening; 0 for none.", ge=0)
    goal_inputs: tuple[GoalInput, ...] = option(
        (), "For a preset that predicts returns: the goals that it is told, so that --goal can set them."
    )
    cell: Cell = option("gru", "The recurrent cell.")
    mirror: bool = option(True, "Learn from mirror images of the driving too.")
    sgd: bool = option(False, "Learn by plain gradient descent, instead of Adam.")
    parent_part: Literal["all", "encoder"] = option("all", "Which weights --from takes.")

    collect: Literal["here", "apart", "never"] = option(
        "here", "Who drives: this process, a driver that shares the run's files, or nobody (offline)."
    )
    rollouts: tuple[str, ...] = option((), "Runs or folders of rollouts to learn from as well.")
    rollout_steps: int | None = option(None, "The most steps to take from those.", ge=1)
    sampling: Sampling = option(
        "uniform", "Which steps it learns from: any, half of them just before a crash, or by their errors."
    )
    batch_producers: int = option(
        0, "Threads that prepare batches in the background; 0 for none.", ge=0, le=BATCHES_AHEAD
    )
    action_noise: _Shares = option(
        ((0, 0.2),), "The deviation of exploring, as a share of each action's range, as 'step,share;...'."
    )
    random_actions: _Shares = option(((0, 0.0),), "The share of random actions after the warm-up, likewise.")

    drive_after: int = option(0, "Steps that pass before the car drives, to learn from --rollouts.", ge=0)
    learn_after: int = option(500, "Steps before the first update.", ge=0)
    train_every: float = option(2.0, "Steps for each update. 0.25 is four updates a step.", ge=0.01)
    evaluate_every: int = option(1000, "Steps between evaluations; 0 for none.", ge=0)
    evaluation_episodes: int = option(1, "The episodes in each; 0 for hold-out losses alone.", ge=0, le=64)
    target_every: int = option(0, "Steps between copies to the target network; 0 for none.", ge=0)
    target_after: int = option(0, "Steps before the first copy.", ge=0)
    reset_every: int = option(0, "Steps between fresh starts of the weights; 0 for none.", ge=0)
    save_every: int = option(1000, "Steps between saves of a checkpoint and rollouts.", ge=1)
    log_every: int = option(250, "Steps between rows of the progress log.", ge=1)
    max_updates: int | None = option(None, "Stop after this many updates.", ge=1)
    save_rollouts: bool = option(True, "Store the driving, which --resume learns from again.")
    save_frames: bool = option(True, "Store its frames, without which nothing can learn from it.")
    save_infos: bool = option(True, "Store its poses and statuses, for relabelling and traces.")
    background_saves: bool = option(
        False, "Compress and write rollouts on a thread, while the car drives on."
    )


def _uses(settings: "TrainingSettings") -> set[str]:
    driving = {
        "warm_up_steps",
        "action_noise",
        "random_actions",
        "learn_after",
        "train_every",
        "max_episodes",
    }
    driving |= {"evaluation_episodes", "save_rollouts", "save_frames", "save_infos", "background_saves"}
    idle_if = (
        (settings.collect == "never", driving),
        (settings.collect != "here", {"cars", "drive_after"}),
        (settings.planner == "shooting", {"rounds"}),
        (not settings.parent, {"parent_part"}),
        (not settings.rollouts, {"rollout_steps"}),
        (not settings.target_every, {"target_after"}),
        (not settings.readings, {"whiten_every"}),
    )
    shared = {"network", "lr", "batch_size", "discount_factor", "cars", "buffer_size", *driving}
    idle = (names for applies, names in idle_if if applies)
    return (shared | {*PlanningOptions.model_fields, *GcgOptions.model_fields}).difference(*idle)


def _check(settings: "TrainingSettings", metadata: ModelMetadata, cite: Citations) -> None:
    alone = "one process learns. For drivers in other processes, give --collect apart"
    has_value, labels = settings.preset not in ("cues", "collision"), settings.label_steps or settings.horizon
    actions, apart = metadata.actions, settings.collect == "apart"
    fixed = isinstance(actions, ContinuousActions) and any(map(operator.eq, actions.low, actions.high))
    cite.refuse(
        "--algorithm gcg",
        (
            "reward",
            settings.reward != "progress",
            "it drives by goals, and --cues adds to what they can name",
        ),
        ("sandbox", settings.sandbox and settings.cues, "a cues file needs all of Python"),
        ("model_metadata", not metadata.has_one_camera, "it drives from one camera"),
        ("model_metadata", fixed, "it needs a range of steering and a range of speed"),
        (
            "network",
            settings.network not in ("compact", "convolutional"),
            "its encoder is compact or convolutional",
        ),
        ("label_steps", labels < settings.horizon, f"it is less than {cite['horizon']}"),
        ("label_steps", labels > settings.horizon and not has_value, "only a return looks past the horizon"),
        ("target_every", has_value and not settings.target_every, "a return needs a target network"),
        (
            "goal_inputs",
            bool(settings.goal_inputs) and not has_value,
            "only a return depends on goals. Give --preset value, or leave this out: cues follow any --goal",
        ),
        ("save_infos", bool(settings.readings) and not settings.save_infos, "they hold the --readings"),
        (
            "collect",
            settings.collect == "never" and not settings.rollouts,
            "it needs --rollouts to learn from",
        ),
        (
            "collect",
            settings.collect == "never" and not (settings.steps or settings.seconds),
            "it needs --steps",
        ),
        (
            "save_rollouts",
            apart and not settings.save_rollouts,
            "a driver's files are all that it learns from",
        ),
        ("save_frames", apart and not settings.save_frames, "a driver's files are all that it learns from"),
        ("cars", settings.cars > MAX_CARS, f"it drives {MAX_CARS:,} at most"),
        ("workers", settings.workers > 1, alone),
        ("ray", settings.ray, alone),
        ("sync", settings.sync != "sync", alone),
        ("multi_config", settings.multi_config, alone),
    )


GCG = Declaration(
    "racecar_rl.algorithms.gcg.training",
    ModelMetadata(ContinuousActions(low=(-30.0, 0.6), high=(30.0, 2.0))),
    _defaults,
    _uses,
    _check,
    per_job={"parent_part", "save_rollouts", "save_frames", "save_infos", "background_saves"}
    | {"batch_producers", "collect", "rollouts", "rollout_steps", "drive_after", "max_updates"},
    changeable={"rollouts", "max_updates", "evaluate_every", "save_every", "log_every"}
    | {"batch_producers", "background_saves"},
)
