"""The options of `racecar evaluate` and evaluation.launch.py."""

from pathlib import Path
from typing import Literal

from racecar_rl.settings.goals import GoalOptions
from racecar_rl.settings.objects import RACERS, ObjectOptions
from racecar_rl.settings.option import Options, option
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.tracks import SeededTracks
from racecar_rl.settings.training import MAX_SEED, CheckpointChoice
from racecar_rl.settings.world import CarOrFile, WorldOptions

MAX_RACERS = 10

Colour = Literal[
    "Red", "Blue", "Orange", "Purple", "Green", "Yellow", "Cyan", "Pink", "Grey", "Black", "White"
]


class EvaluationJob(SeededTracks):
    """The race."""

    models: tuple[str, ...] = option(
        (),
        "Runs, exports or DeepRacer's models, one a car. By default, the newest run, or else a bundled one.",
        yaml="MODEL_S3_PREFIX",
        env="DR_LOCAL_S3_MODEL_PREFIX",
    )
    track: str | None = option(
        None,
        "The track. By default, the one that most of the models trained on.",
        yaml="WORLD_NAME",
        env="DR_WORLD_NAME",
    )
    params: Path | None = option(None, "A run.env or evaluation_params.yaml.")
    model_metadata: Path | None = option(
        None, "The sensors and actions of an ONNX file that `racecar export` did not write."
    )
    checkpoint: CheckpointChoice = option(
        "best",
        "Which checkpoint of each run: best, last or a number.",
        yaml="EVAL_CHECKPOINT",
        env="DR_EVAL_CHECKPOINT",
    )
    trials: int = option(
        3,
        "How many trials, or laps of a continuous race.",
        yaml="NUMBER_OF_TRIALS",
        env="DR_EVAL_NUMBER_OF_TRIALS",
        fallback=10,
        ge=1,
        le=100_000,
    )
    continuous: bool = option(
        False, "Drive all laps without stopping.", yaml="IS_CONTINUOUS", env="DR_EVAL_IS_CONTINUOUS"
    )
    spread_starts: bool = option(False, "Start trial k of N at k/N of a loop.", yaml="SPREAD_STARTS")
    reverse: bool | None = option(
        None,
        "Drive against the order of the waypoints. By default, as most of the models trained.",
        yaml="REVERSE_DIR",
        env="DR_EVAL_REVERSE_DIRECTION",
        fallback=False,
    )
    car: CarOrFile | None = option(
        None,
        "The car that every model drives, or a car.yaml. By default, the one that most of them trained in.",
        yaml="CAR_MODEL",
    )
    seed: int = option(
        0,
        "The seed of the differences between trials, the objects' places and the lidar's noise.",
        yaml="EVAL_SEED",
        ge=0,
        le=MAX_SEED,
    )
    out: str | None = option(
        None, "Where the traces, metrics and videos go. By default, each model's run folder."
    )
    video: bool = option(False, "Film the race.", env="DR_EVAL_SAVE_MP4")
    leaderboard: bool = option(False, "Give each model the same trials, alone, and rank them.")
    tournament: bool = option(False, "Race every pair of models from both grid places, and rate them.")
    workers: int = option(1, "How many processes share a leaderboard's models.", ge=1, le=1024)


class PenaltyOptions(Options):
    """Incidents and penalties."""

    resets: int = option(
        100,
        "Incidents forgiven in each trial. The next one ends it.",
        yaml="NUMBER_OF_RESETS",
        env="DR_EVAL_MAX_RESETS",
        fallback=0,
        ge=0,
        le=2**31 - 1,
    )
    off_track_penalty: float = option(
        2.0,
        "Seconds for leaving the track or driving the wrong way.",
        yaml="OFF_TRACK_PENALTY",
        env="DR_EVAL_OFF_TRACK_PENALTY",
        ge=0,
        le=3600,
    )
    collision_penalty: float = option(
        5.0,
        "Seconds for a crash.",
        yaml="COLLISION_PENALTY",
        env="DR_COLLISION_PENALTY DR_EVAL_COLLISION_PENALTY",
        ge=0,
        le=3600,
    )
    reset_behind: float = option(
        1.0,
        "How far behind an obstacle a car is put back, in metres.",
        yaml="RESET_BEHIND_DIST",
        env="DR_EVAL_RESET_BEHIND_DIST",
        ge=0,
        le=100,
    )
    mercy: bool = option(
        True, "Put a car past an object that it keeps hitting.", yaml="ENABLE_MERCY_RESET", fallback=False
    )
    mercy_after: int = option(
        3, "Which reset in a row at one object does so.", yaml="MAX_RESETS_AFTER_CRASH", ge=1, le=1000
    )
    reset_ahead: float = option(1.0, "How far past it, in metres.", yaml="RESET_AHEAD_DIST", ge=0, le=100)
    reverse_steps: int = option(
        15,
        "Steps of falling progress that count as driving the wrong way.",
        yaml="NUMBER_OF_REVERSE_COUNTS",
        ge=1,
        le=100_000,
    )


class GridOptions(Options):
    """Several cars."""

    names: tuple[str, ...] = option(
        (),
        "Each car's name. By default, its run's.",
        yaml="DISPLAY_NAME RACER_NAME",
        env="DR_DISPLAY_NAME DR_RACER_NAME",
    )
    colours: tuple[Colour, ...] = option((), "Each car's colour.", yaml="CAR_COLOR", env="DR_CAR_COLOR")
    grid_gap: float = option(
        0.75, "Metres between cars on the starting grid.", yaml="START_POS_OFFSET", ge=0, le=1
    )
    done_condition: Literal["any", "all"] = option(
        "all", "End a trial when any car is done, or when all are.", yaml="DONE_CONDITION", fallback="any"
    )
    park_positions: tuple[tuple[float, float], ...] = option(
        (),
        "Where cars park in finishing order, as 'x,y;x,y'. By default, along a wall.",
        yaml="PARK_POSITIONS",
    )
    park_location: Literal["bottom", "right", "top", "left"] = option(
        "bottom",
        "The side of the track that they park on, which sets the way they face.",
        yaml="PARK_LOCATION",
    )


class EvaluationSettings(
    ObjectOptions, StorageOptions, GridOptions, PenaltyOptions, GoalOptions, WorldOptions, EvaluationJob
):
    """Everything that a race was asked for."""


def grid_size(settings: EvaluationSettings) -> int:
    """How many cars race together. A lone model in a race for several meets copies of itself."""
    if settings.leaderboard:
        return 1
    if settings.tournament:
        return 2
    if len(settings.models) > 1:
        return len(settings.models)
    return RACERS.get(settings.race_type, 1)


def car_names(count: int) -> list[str]:
    """As in topics, services and folders."""
    return ["racecar"] if count == 1 else [f"racecar_{k}" for k in range(count)]
