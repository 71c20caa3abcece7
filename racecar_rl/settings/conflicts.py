"""Options that are each valid, but not together."""

import operator
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.settings.actions import ContinuousActions
from racecar_rl.settings.document import FLAG, PARENT
from racecar_rl.settings.evaluation import MAX_RACERS, EvaluationSettings
from racecar_rl.settings.learning import MAX_CARS, MAX_GPU_SEGMENT, MAX_SEGMENT
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.model_based import FEWEST_STEPS
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.storage import CopyOptions
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell

_WORKERS = ("workers", "model_workers", "policy_workers")


class Citations:
    """Each option with its value, under the name by which the user knows it."""

    def __init__(self, settings: Any, origins: Mapping[str, str]) -> None:
        self._settings, self._origins = settings, origins

    def __getitem__(self, field: str) -> str:
        origin, value = self._origins[field], spell(getattr(self._settings, field))
        whose = "the parent's " if origin == PARENT else ""
        return f"{origin} ({value})" if ": " in origin else f"{whose}--{field.replace('_', '-')} ({value})"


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


def check_model_free(settings: TrainingSettings, metadata: ModelMetadata, cite: Citations) -> None:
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
    if settings.device == "cpu" and settings.cars > MAX_CARS:
        raise InputError(f"{cite['cars']} must be at most {MAX_CARS:,}, except with --device cuda.")
    most = MAX_GPU_SEGMENT if settings.device == "cuda" else MAX_SEGMENT
    if settings.episodes_per_iteration is None and not 2 <= settings.cars * settings.segment_steps <= most:
        raise InputError(
            f"{cite['cars']} times {cite['segment_steps']} must be from 2 to {most:,} steps an update."
        )


def check_model_based(settings: TrainingSettings, metadata: ModelMetadata, cite: Citations) -> None:
    empty_road = "it imagines an empty road"
    in_turn = "--sync sync has one worker of each kind, and they take turns. Give --sync async"
    shared, sync = settings.episodes_per_iteration, settings.sync == "sync"
    for field, is_given, reason in (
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
            len(metadata.sensors) > 1 and not settings.distill,
            "it drives from the car's state, and would ignore the lidar. Add --distill",
        ),
        (
            "model_metadata",
            "STEREO_CAMERAS" in metadata.sensors and not settings.distill,
            "it drives from the car's state, and would ignore a second camera. Add --distill",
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
        ("ray", sync and settings.ray, in_turn),
        *((name, sync and getattr(settings, name) > 1, in_turn) for name in _WORKERS),
    ):
        if is_given:
            raise InputError(f"{cite[field]} cannot be used with --algorithm {settings.algorithm}: {reason}.")


def check_gcg(settings: TrainingSettings, metadata: ModelMetadata, cite: Citations) -> None:
    alone = "one process learns. For drivers in other processes, give --collect apart"
    has_value, labels = settings.preset not in ("cues", "collision"), settings.label_steps or settings.horizon
    one_camera = len(metadata.sensors) == 1 and not re.search("STEREO|LIDAR", metadata.sensors[0])
    actions, apart = metadata.actions, settings.collect == "apart"
    fixed = isinstance(actions, ContinuousActions) and any(map(operator.eq, actions.low, actions.high))
    for field, is_given, reason in (
        (
            "reward",
            settings.reward != "progress",
            "it drives by goals, and --cues adds to what they can name",
        ),
        ("model_metadata", not one_camera, "it drives from one camera"),
        ("model_metadata", fixed, "it needs a range of steering and a range of speed"),
        ("network", settings.network in ("shallow", "declared"), "its encoder is compact or convolutional"),
        ("label_steps", labels < settings.horizon, f"it is less than {cite['horizon']}"),
        ("label_steps", labels > settings.horizon and not has_value, "only a return looks past the horizon"),
        ("target_every", has_value and not settings.target_every, "a return needs a target network"),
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
    ):
        if is_given:
            raise InputError(f"{cite[field]} cannot be used with --algorithm gcg: {reason}.")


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


def _check_gpu(settings: TrainingSettings, cite: Citations) -> None:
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


def _check_objects(settings: ObjectOptions, cite: Citations) -> None:
    if settings.lane_time_min > settings.lane_time_max:
        raise InputError(f"{cite['lane_time_min']} must not be above {cite['lane_time_max']}.")
