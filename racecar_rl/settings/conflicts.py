"""Options that are each valid, but not together."""

from collections.abc import Mapping
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.settings.document import FLAG
from racecar_rl.settings.evaluation import MAX_RACERS, EvaluationSettings
from racecar_rl.settings.learning import MAX_CARS, MAX_GPU_SEGMENT, MAX_SEGMENT
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.storage import CopyOptions
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell


def check_training(settings: TrainingSettings, origins: Mapping[str, str]) -> None:
    cite = _Citations(settings, origins)
    _check_objects(settings, cite)
    if settings.race_type in ("HEAD_TO_MODEL", "F1"):
        raise InputError(
            f"{cite['race_type']} races trained models against each other, so it cannot be trained. "
            "Train with --race-type HEAD_TO_BOT, then evaluate."
        )
    if settings.algorithm == "ppo" and settings.exploration_type == "additive_noise":
        raise InputError(
            f"{cite['exploration_type']} is SAC's, and this model learns by PPO. "
            "Choose categorical or e-greedy, or give --algorithm sac."
        )
    shared = "episodes_per_iteration" if settings.episodes_per_iteration else "cars"
    if settings.workers > getattr(settings, shared):
        raise InputError(
            f"{cite['workers']} is more than {cite[shared]}, so a worker would have nothing to drive."
        )
    if settings.resume and settings.overwrite:
        raise InputError("Give --resume or --overwrite, not both.")
    if settings.device == "cuda":
        _check_gpu(settings, cite)
    elif settings.cars > MAX_CARS:
        raise InputError(f"{cite['cars']} must be at most {MAX_CARS:,}, except with --device cuda.")
    most = MAX_GPU_SEGMENT if settings.device == "cuda" else MAX_SEGMENT
    if settings.episodes_per_iteration is None and not 2 <= settings.cars * settings.segment_steps <= most:
        raise InputError(
            f"{cite['cars']} times {cite['segment_steps']} must be from 2 to {most:,} steps an update."
        )


def check_evaluation(settings: EvaluationSettings, origins: Mapping[str, str]) -> None:
    cite, cars = _Citations(settings, origins), len(settings.models)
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


class _Citations:
    """Each option with its value, under the name by which the user knows it."""

    def __init__(self, settings: Any, origins: Mapping[str, str]) -> None:
        self._settings, self._origins = settings, origins

    def __getitem__(self, field: str) -> str:
        origin, value = self._origins[field], spell(getattr(self._settings, field))
        return f"{origin} ({value})" if ": " in origin else f"--{field.replace('_', '-')} ({value})"


def _check_gpu(settings: TrainingSettings, cite: _Citations) -> None:
    alone = "one process drives every car and learns, in turn"
    for field, is_given, reason in (
        ("simulator", settings.simulator != "builtin", "only the built-in simulator runs on a GPU"),
        ("algorithm", settings.algorithm != "ppo", "only PPO runs on a GPU"),
        ("workers", settings.workers > 1, alone),
        ("ray", settings.ray, alone),
        ("sync", settings.sync != "sync", alone),
        (
            "episodes_per_iteration",
            settings.episodes_per_iteration,
            "a GPU drives a fixed number of steps between updates. Give --cars in its place",
        ),
    ):
        if is_given:
            raise InputError(f"{cite[field]} cannot be used with --device cuda: {reason}.")


def _check_objects(settings: ObjectOptions, cite: _Citations) -> None:
    if settings.lane_time_min > settings.lane_time_max:
        raise InputError(f"{cite['lane_time_min']} must not be above {cite['lane_time_max']}.")
