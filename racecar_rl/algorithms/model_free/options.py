"""The defaults and checks that every model-free algorithm has."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from racecar_rl.algorithms.declaration import Declaration
from racecar_rl.errors import InputError
from racecar_rl.settings.document import Citations
from racecar_rl.settings.learning import MAX_CARS, MAX_GPU_SEGMENT, MAX_SEGMENT, LearningOptions
from racecar_rl.settings.metadata import ModelMetadata

if TYPE_CHECKING:
    from racecar_rl.settings.training import TrainingSettings

WARM_UP_UPDATES = 24
"""From a parent, the policy's learning rate rises for this many updates, or for one `window` if sooner."""
DECLARED_DEFAULTS = {"cars": 32, "segment_steps": 32, "batch_size": 128, "lr": 3e-4}
"""For DeepRacer's own networks, which are much wider than ours."""
DECLARED_CHILD_DEFAULTS = {"lr": 3e-5}
"""The same from a trained one of those, which the rate that a new one needs would wreck."""
MODEL_FREE_OPTIONS = {
    *LearningOptions.model_fields,
    "first_step",
    "waypoints",
    "reward_processes",
    "compile_reward",
}
MODEL_FREE_OPTIONS |= {"hyperparameters", "trace", "best_model_metric", "worker_restarts"}


def model_free(
    learner: str,
    metadata: ModelMetadata,
    options: Iterable[str],
    defaults: Callable[[Mapping[str, Any]], Mapping[str, Any]],
    check: Callable[["TrainingSettings", Citations], None] = lambda settings, cite: None,
    **traits: Any,
) -> Declaration:
    """From what is the algorithm's own."""

    def all_defaults(given: Mapping[str, Any]) -> Mapping[str, Any]:
        # By progress alone, an early and slow checkpoint that never leaves the road would be the best.
        ranking = {"best_model_metric": "racetime"} if reward_of(given) in ("progress", "lap-time") else {}
        return {**ranking, **defaults(given)}

    def uses(settings: "TrainingSettings") -> set[str]:
        idle = {"hidden_sizes"} if settings.network == "declared" or ":" in settings.network else set()
        return {*MODEL_FREE_OPTIONS, *options, *["state_noise"] * (settings.observation == "state")} - idle

    def check_all(settings: "TrainingSettings", _: ModelMetadata, cite: Citations) -> None:
        check(settings, cite)
        _check(settings, cite)

    training = "racecar_rl.algorithms.model_free.training"
    return Declaration(training, metadata, all_defaults, uses, check_all, learner=learner, **traits)


def warming(steps: int, window: int) -> float:
    """The share of that warm-up that an update from so many steps is."""
    return max(1 / WARM_UP_UPDATES, steps / window)


def reward_of(given: Mapping[str, Any]) -> str:
    return re.sub(r"^lap.?time$", "lap-time", given.get("reward", "progress").lower())


def network_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    if given.get("network") != "declared":
        return {}
    return DECLARED_DEFAULTS | (DECLARED_CHILD_DEFAULTS if given.get("parent") else {})


def _check(settings: "TrainingSettings", cite: Citations) -> None:
    if settings.observation == "state":
        cite.refuse(
            "--observation state",
            ("network", settings.network not in ("compact", "shallow"), "the state is not an image"),
            *((name, getattr(settings, name), "it shows an empty road") for name in ("obstacles", "bots")),
        )
    shared = "episodes_per_iteration" if settings.episodes_per_iteration else "cars"
    if settings.workers > getattr(settings, shared):
        raise InputError(
            f"{cite['workers']} is more than {cite[shared]}, so a worker would have nothing to drive."
        )
    if settings.device == "cpu" and settings.cars > MAX_CARS:
        raise InputError(f"{cite['cars']} must be at most {MAX_CARS:,}, except with --device cuda.")
    most = MAX_GPU_SEGMENT if settings.device == "cuda" else MAX_SEGMENT
    if settings.episodes_per_iteration is None and not 2 <= settings.cars * settings.segment_steps <= most:
        raise InputError(
            f"{cite['cars']} times {cite['segment_steps']} must be from 2 to {most:,} steps an update."
        )
