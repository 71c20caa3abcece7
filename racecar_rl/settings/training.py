"""The options of `racecar train` and training.launch.py."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from racecar_rl.algorithms.registry import AlgorithmOptions
from racecar_rl.settings.learning import MAX_CARS
from racecar_rl.settings.objects import POOL, SELF, ObjectOptions
from racecar_rl.settings.option import Options, option
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.tracks import MAX_TRACKS, SeededTracks
from racecar_rl.settings.world import CarName, CarOrFile, WorldOptions, older_car

DEFAULT_TRACK = "harbour"
MAX_SEED = 2**32 - 1


def _checkpoint(choice: str) -> str:
    if not re.fullmatch(r"best|last|[0-9]{1,9}", choice.lower()):
        raise ValueError("it should be best, last or a number")
    return choice.lower()


CheckpointChoice = Annotated[str, AfterValidator(_checkpoint)]


class TrainingFiles(SeededTracks):
    """Files."""

    track: tuple[str, ...] = option(
        (DEFAULT_TRACK,),
        "A file, a built-in name, a name in RACECAR_TRACKS' folders, or generated tracks: random, random:7 "
        "or random:0-199, or painted in place of random. Repeat it to train on several.",
        yaml="WORLD_NAME",
        env="DR_WORLD_NAME",
        min_length=1,
        max_length=MAX_TRACKS,
    )
    reward: str = option(
        "progress", "A reward_function.py, or a built-in reward: progress, centre-line or lap-time."
    )
    model_metadata: Path | None = option(None, "A model_metadata.json: the actions, sensors and car.")
    hyperparameters: Path | None = option(None, "A hyperparameters.json.")
    params: Path | None = option(None, "A run.env or training_params.yaml, or a folder that holds one.")


class JobOptions(Options):
    """The job."""

    seconds: float | None = option(
        None,
        "Stop after this much training time. With no limit, training stops when it stops improving.",
        gt=0,
    )
    steps: int | None = option(None, "Stop after this many steps.", ge=1)
    seed: int = option(0, "The seed of every random stream.", ge=0, le=MAX_SEED)
    parent: str | None = option(None, "Start from this model's weights and settings.", alias="from")
    parent_checkpoint: CheckpointChoice = option(
        "last",
        "Which of that model's checkpoints: best, last or a number.",
        env="DR_LOCAL_S3_PRETRAINED_CHECKPOINT",
    )
    name: str | None = option(
        None,
        "A name by which later jobs can find this run under ./runs.",
        yaml="SAGEMAKER_SHARED_S3_PREFIX",
        env="DR_LOCAL_S3_MODEL_PREFIX",
    )
    out: str | None = option(None, "The run's folder or s3:// address. By default, runs/<time>.")
    resume: bool = option(False, "Go on with the run in that folder, or with the newest under ./runs.")
    overwrite: bool = option(False, "Replace a run that is already in that folder.")
    trace: Literal["sample", "all"] = option("sample", "Trace a sample of the episodes, or all of them.")
    video: bool = option(False, "Film evaluation laps during training.")
    final_video: bool = option(True, "Film a lap of the best checkpoint at the end.")
    profile: bool = option(False, "Store each worker's profile in the run.")
    curve_trials: int = option(
        0,
        "Log a learning curve from this many test laps, driven each time the steps have grown by a third.",
        ge=0,
        le=1000,
    )
    min_eval_trials: int = option(
        5,
        "The fewest evaluation episodes for each stored checkpoint. More are driven when they cost little.",
        yaml="MIN_EVAL_TRIALS",
        env="DR_TRAIN_MIN_EVAL_TRIALS",
        ge=1,
        le=MAX_CARS,
    )
    best_model_metric: Literal["progress", "reward", "laptime", "racetime"] = option(
        "progress",
        "What makes a checkpoint the best. With the built-in progress and lap-time rewards the default is "
        "racetime: the time to cover a lap's length, with 10 s added for each failure on the way.",
        yaml="BEST_MODEL_METRIC",
        env="DR_TRAIN_BEST_MODEL_METRIC",
    )


class CarOptions(Options):
    """The car."""

    car: CarOrFile | None = option(
        None,
        "The car to train, or a car.yaml. By default the parent's, or else that of the metadata's version.",
    )
    transfer: bool | None = option(
        None,
        "Vary each episode's car, delay and colours as much as DeepRacer's simulator may differ from ours. "
        "By default, for PPO and SAC with today's car in the built-in simulator.",
    )

    def car_of(self, version: int) -> CarName:
        """Of a stored run. One of format version 1 names none, and had the car of its metadata's version."""
        return self.car or older_car(version)


class StartOptions(Options):
    """Starts."""

    change_start: bool = option(
        True,
        "Move the start after each episode.",
        yaml="CHANGE_START_POSITION",
        env="DR_TRAIN_CHANGE_START_POSITION",
    )
    start_advance: float = option(
        0.381966,  # 1 - 1 / the golden ratio, whose multiples cover a lap most evenly
        "How far the start moves, as a fraction of the lap.",
        yaml="ROUND_ROBIN_ADVANCE_DIST",
        env="DR_TRAIN_ROUND_ROBIN_ADVANCE_DIST",
        fallback=0.05,
        ge=0,
        le=1,
    )
    start_offset: float = option(
        0.0,
        "The first start, as a fraction of the lap.",
        yaml="START_POSITION_OFFSET",
        env="DR_TRAIN_START_POSITION_OFFSET",
        ge=0,
        le=1,
    )
    reverse: bool = option(
        False,
        "Drive against the order of the waypoints.",
        yaml="REVERSE_DIR",
        env="DR_TRAIN_REVERSE_DIRECTION",
    )
    alternate: bool = option(
        False,
        "Change direction after each episode.",
        yaml="ALTERNATE_DRIVING_DIRECTION",
        env="DR_TRAIN_ALTERNATE_DRIVING_DIRECTION",
    )


class OpponentOptions(Options):
    """Other racers."""

    opponent: tuple[str, ...] = option(
        (SELF, POOL),
        "Who drives the other cars in HEAD_TO_MODEL and F1: a model, self for the learner as it is, or pool "
        "for its earlier checkpoints. Repeat it to meet several.",
        min_length=1,
        max_length=32,
    )

    @property
    def opponent_models(self) -> list[str]:
        return [name for name in self.opponent if name not in (SELF, POOL)]


class TeamOptions(Options):
    """Rollout workers."""

    workers: int = option(
        1,
        "How many rollout workers share the cars or episodes.",
        yaml="NUM_WORKERS",
        env="DR_WORKERS",
        ge=1,
        le=1024,
    )
    sync: Literal["sync", "async"] = option(
        "sync", "Whether a worker waits for the next checkpoint, or drives on with the newest."
    )
    ray: str | None = option(
        None, "Put the workers on the Ray cluster at this address, or on a new one with 'local'."
    )
    split_tracks: bool = option(
        False, "Deal the tracks out among the workers, instead of giving each all of them."
    )
    multi_config: bool = option(
        False,
        "Give worker 2 onwards the track, starts and objects of worker-<k>.env, beside run.env.",
        env="DR_TRAIN_MULTI_CONFIG",
    )
    worker_timeout: float = option(
        60.0, "Seconds without a result after which a worker counts as hung.", gt=0
    )
    worker_restarts: int = option(5, "How many times in a run a dead or hung worker is replaced.", ge=0)


class RewardOptions(Options):
    """Reward functions."""

    first_step: int = option(
        2,
        "The value of params['steps'] in an episode's first call. Older reward files wait for 1 or 0.",
        ge=0,
        le=2,
    )
    waypoints: Literal["file", "unique"] = option(
        "file", "Number the waypoints as the track file does, or without its repeated rows."
    )
    sandbox: bool = option(
        False,
        "Run the reward file in a sandbox, with no files, network or NumPy. For someone else's reward.",
    )
    compile_reward: bool | None = option(
        None, "Compile a reward file, if that gives the same values. By default, in all but short runs."
    )
    reward_processes: int | None = option(
        None, "How many processes share a reward function's calls. By default, as many as pays.", ge=1, le=256
    )


class TrainingSettings(
    OpponentOptions,
    ObjectOptions,
    StorageOptions,
    RewardOptions,
    TeamOptions,
    StartOptions,
    AlgorithmOptions,
    CarOptions,
    WorldOptions,
    JobOptions,
    TrainingFiles,
):
    """Everything that a training job was asked for."""
