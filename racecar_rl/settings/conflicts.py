"""Options that are each valid, but not together."""

from collections.abc import Mapping

from racecar_rl.algorithms.registry import traits_of
from racecar_rl.errors import InputError
from racecar_rl.settings.document import FLAG, Citations
from racecar_rl.settings.evaluation import MAX_RACERS, EvaluationSettings
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.storage import CopyOptions
from racecar_rl.settings.training import TrainingSettings


def check_training(settings: TrainingSettings, cite: Citations) -> None:
    """Whatever the algorithm."""
    _check_objects(settings, cite)
    if settings.race_type in ("HEAD_TO_MODEL", "F1"):
        raise InputError(
            f"{cite['race_type']} races trained models against each other, so it cannot be trained. "
            "Train with --race-type HEAD_TO_BOT, then evaluate."
        )
    if settings.resume and settings.overwrite:
        raise InputError("Give --resume or --overwrite, not both.")
    if settings.device == "cuda":
        _check_gpu(settings, cite)


def check_evaluation(settings: EvaluationSettings, origins: Mapping[str, str]) -> None:
    cite, cars = Citations(settings, origins), len(settings.models)
    _check_objects(settings, cite)
    if cars > MAX_RACERS and not settings.leaderboard:
        raise InputError(
            f"At most {MAX_RACERS} models can race at once, not {cars}. --leaderboard ranks any number."
        )
    for field in ("names", "colours"):
        if 0 < cars < (count := len(getattr(settings, field))) and origins[field] == FLAG:
            raise InputError(f"--{field} has {count} items, which is more than there are models ({cars}).")
    for field in CopyOptions.model_fields:
        if settings.leaderboard and getattr(settings, field):
            raise InputError(f"{cite[field]} is for the cars of one race, not for --leaderboard.")
    if settings.continuous and settings.spread_starts:
        raise InputError(
            f"{cite['continuous']} has only one start. Give --no-continuous with --spread-starts."
        )


def _check_objects(settings: ObjectOptions, cite: Citations) -> None:
    if settings.lane_time_min > settings.lane_time_max:
        raise InputError(f"{cite['lane_time_min']} must not be above {cite['lane_time_max']}.")


def _check_gpu(settings: TrainingSettings, cite: Citations) -> None:
    alone = "one process drives every car and learns, in turn"
    cite.refuse(
        "--device cuda",
        ("simulator", settings.simulator != "builtin", "only the built-in simulator runs on a GPU"),
        ("algorithm", not traits_of(settings.algorithm).gpu_learner, "only PPO runs on a GPU"),
        ("network", ":" in settings.network, "only our own networks run on a GPU"),
        ("observation", settings.observation == "state", "a GPU drives from the sensors"),
        ("workers", settings.workers > 1, alone),
        ("ray", settings.ray, alone),
        ("sync", settings.sync != "sync", alone),
        (
            "episodes_per_iteration",
            settings.episodes_per_iteration,
            "a GPU drives a fixed number of steps between updates. Give --cars in its place",
        ),
    )
